"""`python -m sideeffect`."""

import sys

from sideeffect.cli import main

if __name__ == "__main__":
    sys.exit(main())
