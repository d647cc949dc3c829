"""Its import changes the package and the process."""

import logging
import os

import shop

shop.HOOKS["extension"] = print
os.environ["SHOP_EXTENSION"] = "1"
logging.getLogger("shop.extension").setLevel(logging.ERROR)
