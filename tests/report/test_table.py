"""The table, JSON and DOT."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

import sideeffect
from sideeffect import report


def rows(capture, **options):
    """The cells of each row, but for the line."""
    lines = report.table(capture, **options).splitlines()[2:-1]
    return [" ".join([line.split()[0], *line.split()[2:]]) for line in lines]


def restock(shop, items):
    shop.visits += 1
    items.append(7)
    del shop.closed
    print("done")
    return items


def capture_restock():
    return sideeffect.capture(restock, SimpleNamespace(visits=0, closed=True), [1])


def test_the_table():
    line = restock.__code__.co_firstlineno
    head, *rest = str(capture_restock()).splitlines()
    assert head.startswith("restock (")
    assert head.endswith(f"test_table.py:{line}) returned items")
    assert rest == [
        "#  line  kind      target       old -> new",
        f"1  {line + 1}    set_attr  shop.visits  0 -> 1",
        f"2  {line + 2}    call      items        items.append(7)",
        f"3  {line + 3}    del_attr  shop.closed  True -> <unset>",
        f"4  {line + 4}    output    sys.stdout   'done\\n'",
        "4 effects: 3 writes taken back, 1 output deferred",
    ]


def test_the_table_stays_the_same_after_a_commit():
    capture = capture_restock()
    capture.commit()
    assert rows(capture) == rows(capture_restock())
    assert str(capture).endswith("3 writes committed, 1 output written")


def test_no_effects_and_an_exception():
    head, last = str(sideeffect.capture(lambda: {}["k"])).splitlines()
    assert head.endswith("raised KeyError('k')")
    assert last == "no effects"


def test_the_effects_of_a_loop_fold():
    def train(self, log):
        for name in self.params:
            self.params[name] -= 1
            self.steps += 1
            if name != "b":
                log.append(name)
        self.done = True

    model = SimpleNamespace(params=dict.fromkeys("abcd", 5), steps=0)
    capture = sideeffect.capture(train, model, [])
    assert rows(capture) == [
        "1-9 set_item self.params[*] 4 items: 5 -> 4, 5 -> 4, 5 -> 4, 5 -> 4",
        "2-10 set_attr self.steps 0 -> 4 (4 times)",
        "3 call log log.append('a')",
        "8 call log log.append('c')",
        "11 call log log.append('d')",
        "12 set_attr self.done <unset> -> True",
    ]
    assert len(rows(capture, fold=False)) == 12


def test_a_helper_called_from_several_lines_does_not_fold():
    def note(log, text):
        log.append(text)

    def work(log):
        note(log, 1)
        note(log, 2)
        note(log, 3)
        note(log, 4)

    assert len(rows(sideeffect.capture(work, []))) == 4


def test_a_walk_folds_to_the_ends_of_its_paths():
    def mark(node):
        while node:
            node.seen, node = True, node.next

    node = None
    for _ in range(5):
        node = SimpleNamespace(next=node)
    [row] = rows(sideeffect.capture(mark, node))
    assert row.startswith("1-5 set_attr node.*.seen 5 items")


def test_a_new_object_is_shown_as_it_was_and_as_it_ends():
    def group(groups):
        groups.setdefault("k", []).append(1)

    assert rows(sideeffect.capture(group, {})) == [
        "1 call groups groups.setdefault('k', []) (later [1])"
    ]


def test_an_effect_in_another_file_has_both_lines():
    space = {}
    exec(compile("def push(xs):\n    xs.append(1)", "lib/helper.py", "exec"), space)

    def work(xs):
        space["push"](xs)

    assert f"{work.__code__.co_firstlineno + 1} > helper.py:2" in str(sideeffect.capture(work, []))


def test_long_values_are_cut_and_still_differ():
    def grow(box):
        box.xs = [*box.xs, "new"]

    table = report.table(sideeffect.capture(grow, SimpleNamespace(xs=["word" * 5] * 99)), width=90)
    row = table.splitlines()[2]
    assert len(row) <= 90
    assert "95 more] -> " in row or "96 more] -> " in row


NASTY = '\x1b[2J\n"\\N &amp; <b> \ud800'


def capture_nasty():
    def poke(box):
        setattr(box, NASTY, box.kind())
        box.text = NASTY
        return '"\\N &amp; <b>\x1b'

    poke.__name__ = NASTY[:-1]
    return sideeffect.capture(poke, SimpleNamespace(kind=type(NASTY[:-1], (), {})))


def test_users_text_cannot_steer_a_terminal():
    capture = capture_nasty()
    lines = str(capture).split("\n")
    assert len(lines) == 5
    assert all(line.isprintable() for line in [*lines, *str(capture.graph).split("\n")])


def test_json():
    data = json.loads(report.to_json(capture_restock()))
    assert (data["version"], data["outcome"], data["value"]) == (1, "returned", "items")
    assert data["counts"] == {"writes": 3, "outputs": 1, "imports": 0}
    assert [(e["kind"], e["target"], e["old"], e["new"]) for e in data["effects"]] == [
        ("set_attr", "shop.visits", "0", "1"),
        ("call", "items", None, "items.append(7)"),
        ("del_attr", "shop.closed", "True", None),
        ("output", "sys.stdout", None, "'done\\n'"),
    ]
    place = data["effects"][0]["location"]
    assert (place["file"], place["line"]) == (__file__, restock.__code__.co_firstlineno + 1)


def test_json_of_a_refusal_has_no_list_of_effects():
    with pytest.raises(sideeffect.CaptureError) as refusal:
        sideeffect.capture(lambda: os.system("true"))
    data = json.loads(report.to_json(refusal.value))
    assert (data["outcome"], data["effects"]) == ("refused", None)
    assert data["diagnostics"][0]["error_code"] == "ERROR_BARRIER"


def test_dot_orders_the_effects():
    dot = report.to_dot(capture_restock())
    assert (dot.count("fillcolor"), dot.count("dashed")) == (4, 3)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_users_text_as_text():
    dot = report.to_dot(capture_nasty()).encode()
    done = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, check=True)
    texts = [node.text for node in ElementTree.fromstring(done.stdout).findall(".//{*}text")]
    assert r"""return '"\\N &amp; <b>\x1b'""" in texts
