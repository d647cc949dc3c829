"""The page, in a real browser."""

import os
from types import SimpleNamespace

import pytest
from headless import CHROMIUM, Browser

import sideeffect
from sideeffect import report
from sideeffect.report import page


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
        os.remove("absent")

    with pytest.raises(sideeffect.CaptureError) as refusal:
        sideeffect.capture(wipe)
    show(report.to_html(refusal.value))
    browser.point_at("#e0")
    assert browser.texts("#refusal .kind") == ["BARRIER"]
    assert lit(browser)[0].endswith('os.remove("absent")')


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
