"""The page, in a real browser."""

import collections
import heapq
import logging
import os
import sys
from types import SimpleNamespace

import pytest
from headless import CHROMIUM, Browser

import sideeffect
from sideeffect import report
from sideeffect.report import page

pytestmark = pytest.mark.sideeffect_allow("browser.count", "browser.events")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if CHROMIUM is None or os.name != "posix":
        pytest.skip("needs Chromium")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    def show(markup, **options):
        path = tmp_path / "page.html"
        path.write_text(markup, "utf-8")
        browser.open(path, **options)

    yield show
    assert browser.heard("Runtime.exceptionThrown") == browser.heard("Log.entryAdded") == []
    requests = [event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith(("file:", "data:", "about:"))] == []


def deposit(account, log):
    account.balance += 5
    log.append("in")
    account.balance += 1


def capture_deposit():
    return sideeffect.capture(deposit, SimpleNamespace(balance=1), [])


def lit(browser):
    panes = ("source", "effects", "graph", "restore")
    return [" | ".join(browser.texts(f"#{pane} .lit")) for pane in panes]


def assert_append_is_lit(browser):
    source, effects, graph, restore = lit(browser)
    assert source.endswith('log.append("in")') and "|" not in source
    assert effects.endswith("log.append('in')") and "|" not in effects
    assert graph == "log.append('in')"
    assert "append" in restore and "balance" not in restore


@pytest.mark.parametrize("row", ["#s2", "#e1", "#graph .effect:is([data-to=s2])", "#r1"])
def test_pointing_at_a_row_lights_its_counterparts(browser, show, row):
    show(report.to_html(capture_deposit()))
    assert lit(browser) == [""] * 4
    browser.point_at(row)
    assert_append_is_lit(browser)


def test_a_merged_store_lights_all_its_effects(browser, show):
    show(report.to_html(capture_deposit()))
    browser.point_at("#r0")
    assert browser.texts("#effects .lit .n") == ["1", "3"]


def test_the_keyboard(browser, show):
    show(report.to_html(capture_deposit()))
    for _ in range(3):
        browser.press("Tab")
    assert_append_is_lit(browser)
    browser.press("ArrowRight")
    browser.press("ArrowDown")
    assert browser.run("document.activeElement.id") == "e2"
    assert lit(browser)[0].endswith("+= 1")
    browser.press("Escape")
    assert lit(browser) == [""] * 4


def test_a_click_holds_the_light(browser, show):
    show(report.to_html(capture_deposit()))
    browser.point_at("#e1", click=True)
    browser.point_at("#e0")
    assert_append_is_lit(browser)


def test_light_and_dark(browser, show):
    def brightness(scheme):
        show(report.to_html(capture_deposit()), scheme=scheme)
        style = "getComputedStyle(document.body)"
        colours = browser.run(f"[{style}.color, {style}.backgroundColor]")
        return [int(colour[4:].split(",")[0]) > 128 for colour in colours]

    assert (brightness("light"), brightness("dark")) == ([False, True], [True, False])


MARKUP = '</script><img src="x" onerror="document.title = 1"> $style &lt;'


def poke(box):
    box["</div><img src=x>"] = box["kind"](MARKUP)


def test_users_text_stays_text(browser, show):
    show(report.to_html(sideeffect.capture(poke, {"kind": type("<img src=y>", (str,), {})})))
    assert browser.run("document.images.length + document.scripts.length") == 1
    assert browser.texts("#e0 .target") == ["box['</div><img src=x>']"]
    assert browser.texts("#e0 .new") == [f"<img src=y>({MARKUP!r})"]
    assert "</div><img src=x>" in browser.texts("#s1")[0]


def test_a_refusal(browser, show):
    def wipe():
        os.system("true")

    with pytest.raises(sideeffect.CaptureError) as refusal:
        sideeffect.capture(wipe)
    show(report.to_html(refusal.value))
    browser.point_at("#e0")
    assert browser.texts("#refusal .kind") == ["BARRIER"]
    assert lit(browser)[0].endswith('os.system("true")')


def fill(table, count):
    for key in range(count):
        table[key] = key * 2 + 1 - 1


def test_ten_thousand_effects(browser, show):
    show(report.to_html(sideeffect.capture(fill, {}, 10_000)))
    browser.point_at("#e9999")
    assert browser.texts("#effects .lit .target") == ["table[9999]"]
    top = browser.run("document.querySelector('#graph .lit').getBoundingClientRect().top")
    assert 0 < top < 700
    browser.run("document.querySelector('input').focus()")
    browser.send("Input.insertText", text="[777")
    assert browser.texts("#effects .count") == ["11 of 10,000"]
    assert browser.texts("#effects .row:not([hidden]) .target")[0] == "table[777]"


def test_a_notebook_cell_is_live_and_keeps_to_its_frame(browser, show, tmp_path):
    show(f"<p class=row>text</p>{capture_deposit()._repr_html_()}")
    assert browser.run("document.styleSheets.length + document.scripts.length") == 0
    before, after = tmp_path / "before.png", tmp_path / "after.png"
    browser.screenshot(before)
    for _ in range(100):  # the frame has a process of its own, which may still be loading
        browser.send("Input.dispatchMouseEvent", type="mouseMoved", x=200, y=205)
        browser.settle()
        browser.screenshot(after)
        if after.read_bytes() != before.read_bytes():
            break
    assert after.read_bytes() != before.read_bytes()
    assert browser.texts("pre") == [str(capture_deposit())]


def test_a_notebook_cell_says_what_it_leaves_out():
    cell = sideeffect.capture(fill, {}, page.MOST_IN_NOTEBOOK + 5)._repr_html_()
    assert "5 more effects not shown" in cell


def left_of(browser, text):
    """Where the first phrase with this text is drawn."""
    phrases = "[...document.querySelectorAll('#effects bdi')]"
    return browser.run(
        f"{phrases}.find((e) => e.textContent == '{text}').getBoundingClientRect().x"
    )


def test_right_to_left_values_keep_their_order(browser, show):
    old, new = "\u05d9\u05e9\u05df", "\u062c\u062f\u064a\u062f"
    show(report.to_html(sideeffect.capture(setattr, SimpleNamespace(a=old), "a", new)))
    assert left_of(browser, old) < left_of(browser, new)


def ship(order, log):
    log.warning("first")
    order.balance -= 12
    log.warning("second")
    order.note = "x" * 300 + " the end"
    heapq.heappush(order.queue, 1)
    order.settings_of_the_customer["theme"] = "dark"
    raise ValueError("y" * 300 + " the cause")


@pytest.fixture
def shipping(show, capsys):
    log = logging.Logger("shipping")
    log.addHandler(logging.StreamHandler(sys.stdout))
    order = SimpleNamespace(balance=100, queue=[], settings_of_the_customer=collections.UserDict())
    show(report.to_html(sideeffect.capture(ship, order, log)), width=1280, height=500)


def test_a_target_in_another_file_has_room(browser, shipping):
    box = browser.run("document.querySelector('#e5 .target').getBoundingClientRect().toJSON()")
    assert box["width"] > 150 and box["height"] < 45


def test_a_log_call_lights_its_own_bytecode_and_line(browser, shipping):
    for row, own, other in (("#e0", "first", "second"), ("#e2", "second", "first")):
        browser.point_at(row)
        assert own in lit(browser)[3] and other not in lit(browser)[3]
        top = browser.run("document.querySelector('#source .home.lit').getBoundingClientRect().top")
        assert 60 < top < 480


def test_where_it_raised_and_the_whole_message(browser, shipping):
    browser.run("document.querySelector('header a').click()")
    assert "raise ValueError" in lit(browser)[0]
    for row, end in (("#e-raised", "the cause"), ("#e3", "the end")):
        browser.point_at(f"{row} summary", click=True)
        assert browser.texts(f"{row} details[open] pre")[0].endswith(end)


def test_the_filter_finds_what_is_on_the_screen_also_after_back(browser, shipping, tmp_path):
    def shown():
        return browser.texts("#effects .row:not([hidden], .ending) .target")

    for words in (f"line {ship.__code__.co_firstlineno + 2}", "100 -> 88"):
        browser.run("document.querySelector('input').select()")
        browser.send("Input.insertText", text=words)
        assert shown() == ["order.balance"]
    (tmp_path / "other.html").write_text("other")
    browser.open(tmp_path / "other.html")
    browser.events.clear()
    history = browser.send("Page.getNavigationHistory")  # a script would race its own page's end
    browser.send("Page.navigateToHistoryEntry", entryId=history["entries"][-2]["id"])
    while not browser.heard("Page.frameNavigated"):
        browser.receive()
    browser.run("new Promise((go) => document.readyState == 'complete' ? go() : onpageshow = go)")
    browser.settle()
    assert browser.run("document.querySelector('input').value") == "100 -> 88"
    assert shown() == ["order.balance"]
