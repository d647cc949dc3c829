"""Tests for the plugin to judge. The labels are model-written, and a test checks them.

The docstring of `test_leak_X` is part of the target that it leaves changed, `test_victim_X` fails
after it, and `test_clean_*` leave at most cache fills.
"""

import asyncio
import copy
import decimal
import gc
import importlib
import logging
import os
import random
import signal
import sys
import threading
import time
import types
import warnings
import weakref
from unittest import mock

import pytest
import shop

SEEN = []


@pytest.fixture(scope="session")
def database():
    shop.HOOKS["database"] = print
    yield types.SimpleNamespace(rows=[], closed=False)
    del shop.HOOKS["database"]


@pytest.fixture(scope="module")
def staging():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHOP_STAGE", "1")
        patch.syspath_prepend("/nowhere")
        yield patch


@pytest.fixture(scope="module", params=[1, 2])
def tier(request):
    shop.HOOKS["tier"] = request.param
    yield
    del shop.HOOKS["tier"]


@pytest.fixture
def saved_config():
    saved = copy.deepcopy(shop.CONFIG)
    yield
    shop.CONFIG.clear()
    shop.CONFIG.update(saved)


@pytest.fixture
def untidy():
    shop.HOOKS["untidy"] = print  # leak


def test_clean_first_import_under_a_patch(monkeypatch):
    monkeypatch.setattr(shop, "ORDERS", [])
    monkeypatch.setenv("SHOP_KEY", "x")
    importlib.import_module("shop.extension")
    importlib.import_module("xml.dom.minidom")
    shop.ORDERS.append(1)


def test_clean_copy_put_back(saved_config):
    shop.CONFIG["tax"]["rate"] = 0


def test_clean_reset_to_empty():
    shop.ORDERS.append(1)
    shop.ORDERS = []


def test_clean_wider_fixtures(database, staging):
    database.rows.append(database.rows.clear())
    database.rows.pop()


def test_clean_fixture_with_parameters(tier):
    assert shop.HOOKS["tier"]


def test_clean_random_draws():
    assert len(random.sample(range(10_000), 5_000)) == 5_000


def test_clean_caches():
    assert shop.square(3) == 9 and shop.show(1) == "thing"


def test_clean_pytest_fixtures(tmp_path_factory, monkeypatch, caplog, capfd, recwarn, request):
    monkeypatch.chdir(tmp_path_factory.mktemp("a"))
    caplog.set_level(logging.DEBUG, logger="shop")
    logging.getLogger("shop.new").debug("hello")
    warnings.simplefilter("always")
    warnings.warn("hello", stacklevel=1)


@pytest.mark.parametrize("items", [[]])
def test_clean_own_parameter(items):
    items.append(1)


def test_clean_threads_and_loops():
    thread = threading.Thread(target=shop.square, args=[4])
    thread.start()
    thread.join()
    asyncio.run(asyncio.sleep(0))


def test_clean_arithmetic():
    assert decimal.Decimal(1) / 3


def test_clean_weak_entry(request):
    request.node.cart = shop.Cart()
    shop.LIVE.add(request.node.cart)


def test_clean_nothing_kept_alive():
    cart = shop.HOOKS["cart"] = shop.Cart()
    reference = weakref.ref(cart)
    del cart, shop.HOOKS["cart"]
    gc.collect()
    assert reference() is None


def test_clean_imported_and_removed():
    importlib.import_module("colorsys")
    del sys.modules["colorsys"]


def test_clean_library_sets_itself_up():
    assert importlib.import_module("mimetypes").guess_type("a.txt")[0] == "text/plain"


def test_clean_compiled_on_first_use():
    assert shop.twice(2) == 4


def test_clean_module_bound_late():
    global fractions
    fractions = pytest.importorskip("fractions")


def test_clean_thread_on_its_way_out():
    threading.Thread(target=time.sleep, args=[0.001]).start()


def test_clean_token():
    shop.USER.reset(shop.USER.set("ann"))


def test_leak_rebound_global():
    """shop.mode"""
    shop.set_mode("test")


def test_leak_closure():
    """next_id"""
    shop.next_id()


def test_leak_keyword_default():
    """Cart.note"""
    shop.Cart().note("a")


def test_leak_class_counter():
    """Cart.made"""
    shop.Cart.counted()


def test_leak_singleton():
    """Client.instance"""
    shop.Client.get("test")


def test_leak_subclass():
    """Base.kinds"""

    class Gift(shop.Base):
        pass


def test_leak_method():
    """Cart.total"""
    shop.Cart.total = lambda self: 1  # leak


def test_leak_slot():
    """LIMITS.most"""
    shop.LIMITS.most = 0  # leak


def test_leak_containers():
    """FLAGS"""
    shop.FLAGS.add("beta")  # leak


def test_leak_deque():
    """RECENT"""
    shop.RECENT.append(1)  # leak


def test_leak_cached_result():
    """prices"""
    shop.prices()["tea"] = 0  # leak


def test_leak_cache_under_a_patch():
    """postage"""
    with mock.patch.dict(shop.CONFIG, post=0):
        shop.postage()  # leak


def test_leak_dispatch():
    """show"""
    shop.show.register(int, lambda value: "number")  # leak


def test_leak_module_imported_here():
    """late.TABLE"""
    from shop import late

    late.TABLE["a"] = 2  # leak


def test_leak_test_module():
    """SEEN"""
    SEEN.append(1)  # leak


def test_leak_session_fixture(database):
    """database.rows"""
    database.rows.append(1)  # leak


def test_leak_in_a_fixture(untidy):
    """HOOKS['untidy']"""


def test_leak_long_work():
    """CONFIG['regions']"""
    shop.work_then_change()


def test_leak_thread_local():
    """LOCAL.user"""
    shop.LOCAL.user = "ann"  # leak


def test_leak_lock():
    """LOCK"""
    shop.LOCK.acquire()  # leak


def test_leak_library_patched():
    """time.tzname"""
    time.tzname = ("X", "X")  # leak


def test_leak_submodule_patched():
    """os.path.ismount"""
    mock.patch("os.path.ismount", return_value="yes").start()  # leak


def test_leak_unmentioned_library_patched():
    """quopri"""
    mock.patch("quopri.encodestring", None).start()  # leak


def test_leak_builtin():
    """builtins.shop_debug"""
    sys.modules["builtins"].shop_debug = True  # leak


def test_leak_fake_module():
    """sys.modules"""
    sys.modules["payments"] = mock.Mock()  # leak


def test_leak_path():
    """sys.path"""
    sys.path.append("/elsewhere")  # leak


def test_leak_handler():
    """handlers"""
    logging.getLogger().addHandler(logging.Handler(99))  # leak


def test_leak_seed():
    """random"""
    random.seed(1)  # leak


def test_leak_decimal():
    """prec"""
    decimal.getcontext().prec = 3  # leak


def test_leak_signal():
    """SIGTERM"""
    signal.signal(signal.SIGTERM, print)  # leak


def test_leak_context_variable():
    """user"""
    shop.USER.set("ann")  # leak


def test_leak_counter():
    """NUMBERS"""
    next(shop.NUMBERS)  # leak


def test_victim_rebound_global():
    assert shop.mode == "live"


def test_victim_closure():
    assert shop.next_id() == 1


def test_victim_keyword_default():
    assert list(shop.Cart().note("b")) == ["b"]


def test_victim_class_counter():
    assert shop.Cart.made == 0


def test_victim_singleton():
    assert shop.Client.get("live") == "live"


def test_victim_subclass():
    assert not shop.Base.kinds


def test_victim_method():
    assert shop.Cart().total() == 0


def test_victim_slot():
    assert shop.LIMITS.most


def test_victim_containers():
    assert not shop.FLAGS


def test_victim_deque():
    assert not shop.RECENT


def test_victim_cached_result():
    assert shop.prices()["tea"] == 3


def test_victim_cache_under_a_patch():
    assert shop.postage() == 3


def test_victim_dispatch():
    assert shop.show(1) == "thing"


def test_victim_module_imported_here():
    from shop import late

    assert late.TABLE == {"a": 1}


def test_victim_test_module():
    assert not SEEN


def test_victim_session_fixture(database):
    assert not database.rows and "database" in shop.HOOKS


def test_victim_in_a_fixture():
    assert "untidy" not in shop.HOOKS


def test_victim_long_work():
    assert shop.CONFIG["regions"] == ["north"]


def test_victim_thread_local():
    assert not hasattr(shop.LOCAL, "user")


def test_victim_lock():
    assert not shop.LOCK.locked()


def test_victim_library_patched():
    assert time.tzname != ("X", "X")


def test_victim_submodule_patched():
    assert os.path.ismount("nothing") is False


def test_victim_unmentioned_library_patched():
    assert importlib.import_module("quopri").encodestring


def test_victim_builtin():
    assert not hasattr(sys.modules["builtins"], "shop_debug")


def test_victim_fake_module():
    assert "payments" not in sys.modules


def test_victim_path():
    assert "/elsewhere" not in sys.path


def test_victim_handler():
    assert all(handler.level != 99 for handler in logging.getLogger().handlers)


def test_victim_seed():
    assert random.random() != random.Random(1).random()


def test_victim_decimal():
    assert len(str(decimal.Decimal(1) / 3)) > 10


def test_victim_signal():
    assert signal.getsignal(signal.SIGTERM) is not print


def test_victim_context_variable():
    assert shop.USER.get() is None


def test_victim_counter():
    assert next(shop.NUMBERS) == 1
