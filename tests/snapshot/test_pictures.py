"""A picture, as a test runner uses it: kept for long, brought up to date, and put back in part."""

import logging
import os
import sys
import types

import pytest

from sideeffect.libraries import CATALOG
from sideeffect.snapshot import Picture, Root, Scope
from sideeffect.snapshot.restoring import restore

SOURCE = """
import functools
SETTINGS = {"tax": {"rate": 20}, "post": 3}
class Plugins:
    names = []
def tags(base=[]):
    base.append(1)
@functools.lru_cache
def postage(zone):
    return [SETTINGS["post"]]
"""


@pytest.fixture
def shop(monkeypatch):
    module = types.ModuleType("shop")
    monkeypatch.setitem(sys.modules, "shop", module)
    exec(SOURCE, vars(module))
    return module


def picture_of_shop(**options):
    picture = Picture(CATALOG.registry(), Scope(["shop"], uninstalled=False), **options)
    picture.add(picture.module_roots())
    return picture


def texts(picture):
    return sorted(map(str, picture.differences()))


def test_targets_start_at_the_module(shop):
    picture = picture_of_shop()
    shop.SETTINGS["tax"]["rate"] = 7
    shop.Plugins.names.append("csv")
    shop.tags()
    shop.postage(1)
    assert texts(picture) == [
        "shop.Plugins.names: [] -> ['csv']",
        "shop.SETTINGS['tax']['rate']: 20 -> 7",
        "shop.postage: 0 -> 1 cached results: 1 gives [3]",
        "shop.tags.__defaults__[0]: [] -> [1]",
    ]
    assert [each.target for each in picture.differences() if each.cache_fill] == ["shop.postage"]


def test_an_update_takes_in_new_objects_and_lets_go_of_old_ones(shop):
    picture = picture_of_shop()
    shop.SETTINGS["zones"] = zones = []
    picture.update()
    assert texts(picture) == []
    zones.append("north")
    assert texts(picture) == ["shop.SETTINGS['zones']: [] -> ['north']"]
    del shop.SETTINGS["zones"]
    picture.update()
    zones.append("south")
    assert texts(picture) == []


def test_any_subset_is_put_back_and_made_again(shop):
    picture = picture_of_shop()
    del shop.SETTINGS["tax"]
    shop.Plugins.flag = True
    result = shop.postage(2)
    found = {each.target: each for each in picture.differences()}
    assert restore([found["shop.SETTINGS['tax']"], found["shop.postage"]], picture.registry) == []
    assert (list(shop.SETTINGS), shop.Plugins.flag) == (["tax", "post"], True)
    assert texts(picture) == ["shop.Plugins.flag: <unset> -> True"]
    assert restore([found["shop.postage"]], picture.registry, forward=True) == []
    assert shop.postage(2) is result


def test_what_cannot_be_put_back_is_named_and_the_rest_is_done(shop):
    numbers, row = (n for n in range(3)), {"a": 1, "b": 1}
    picture = picture_of_shop()
    picture.add([Root("numbers", numbers), Root("row", row)])
    next(numbers)
    row.update(a=2, b=2)
    differences = picture.differences()
    row["b"] = 3
    left = restore(differences, picture.registry)
    assert {(each.difference.target, each.stale) for each in left if each.difference.listed} == {
        ("numbers", False),
        ("row['b']", True),
    }
    assert row == {"a": 1, "b": 3}


def test_a_root_can_be_given_up(shop):
    root = Root("rows", [])
    picture = picture_of_shop()
    picture.add([root])
    picture.remove([root])
    root.value.append(1)
    assert texts(picture) == []


def test_the_process_is_seen_and_put_back(shop, tmp_path):
    picture = picture_of_shop(process=True)
    os.environ["SHOP_MODE"] = "x"
    os.chdir(tmp_path)
    sys.path.append("nowhere")
    logging.getLogger("shop.audit").propagate = False
    logging.getLogger("shop.quiet")
    differences = picture.differences()
    assert restore(differences, picture.registry) == []
    assert [each.target for each in differences] == [
        "os.environ['SHOP_MODE']",
        "os.getcwd()",
        "sys.path",
        "logging.getLogger('shop.audit').propagate",
    ]
    assert texts(picture) == []
