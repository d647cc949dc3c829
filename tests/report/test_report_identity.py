"""Two things never look like one: targets name one object each, and values that differ show it."""

import collections
import copy
import dataclasses
import re
from types import SimpleNamespace as Row

import pytest

import sideeffect
from sideeffect.testing import assert_effects


class Node:
    def __init__(self):
        self.n = 0


@dataclasses.dataclass
class Column:
    default: list


class Form:
    declared = {"tags": Column([])}
    seen = {}


def counter():
    count, log = 0, []

    def bump():
        nonlocal count
        count += 1
        log.append(1)

    return bump


def spare(column=Column([])):  # noqa: B008
    return copy.copy(column)


def run(body):
    given = {
        "xs": [Node(), Node(), Node()],
        "queue": collections.deque([Node(), Node()]),
        "members": {Node(), Node()},
        "long": {"k" * 200 + end: Node() for end in "ab"},
        "bumps": [counter(), counter()],
        "table": {},
        "named": {"a": Node(), "b": Node()},
    }
    space = globals().copy()
    exec(f"def f({', '.join(given)}):\n {body}", space)
    return sideeffect.capture(space["f"], *given.values())


TARGETS = {
    "a = xs.pop(0); xs[0].n = 1; a.n = 2": "xs xs[1].n xs[0].n",
    "xs[-1].n = 1; xs.pop(); xs[-1].n = 2": "xs[-1].n xs xs[1].n",
    "xs[0].n = 1; xs.reverse(); xs[0].n = 2": "xs[0].n xs xs[2].n",
    "del xs[0]; xs[0].n = 1": "xs[0] xs[1].n",
    "xs.insert(0, None); xs[1].n = 1": "xs xs[0].n",
    "xs.append(None); xs[0].n = 1": "xs xs[0].n",
    "queue[0].n = 1; queue.rotate(); queue[0].n = 2": "queue[0].n queue queue[1].n",
    "named.update(zip('ba', [*named.values()])); named['a'].n = 1": "named named['b'].n",
    "named['a'].n = 1; named.update(a=xs[0]); named['a'].n = 2": "named['a'].n named xs[0].n",
    "for x in members: x.n = 1": "members[*].n members[*]#2.n",
    "for bump in bumps: bump()": "count log count#2 log#2",
    "table[Node()] = 1; table[Node()] = 2": "table[Node(n=0)] table[Node(n=0)]#2",
    "table[1, 2] = 1; table[tuple([1, 2])] = 2": "table[(1,2)] table[(1,2)]",
    "[copy.copy(c) for c in Form().declared.values()][0].default.append(1)": (
        "Form.declared['tags'].default"
    ),
    "Form.__dict__.get('seen')[1] = 2": "Form.seen[1]",
    "vars(type(Form())).get('seen')[1] = 2": "Form.seen[1]",
    "dict(vars(Form))['seen'][1] = 2": "Form.seen[1]",
}


@pytest.mark.parametrize("body", TARGETS)
def test_targets(body):
    backwards = [effect.target.replace(" ", "") for effect in reversed(run(body).effects)]
    assert backwards[::-1] == TARGETS[body].split()


@pytest.mark.parametrize("body", list(TARGETS)[:7])
def test_a_commit_changes_no_target(body):
    capture = run(body)
    capture.commit()
    assert [effect.target for effect in capture.effects] == TARGETS[body].split()


def test_a_default_that_a_copy_shares():
    assert run("spare().default.append(1)").effects[0].target.endswith(".default")


def test_a_pattern_allows_namesakes():
    def touch(members):
        for member in members:
            member.n = 1
        return "done"

    assert assert_effects(touch, {Node(), Node()}, only=["members[*].n"]) == "done"


def test_long_keys():
    capture = run("for x in long.values(): x.n = 1")
    assert len({effect.target for effect in capture.effects}) == 2


def store(row, value):
    row.value = value


def change(old, new):
    capture = sideeffect.capture(store, Row(value=old), new)
    (effect,) = capture.effects
    cells = re.search(r"row\.value +(.*) -> (.*)", str(capture)).groups()
    return (effect.old_text, effect.new_text), cells


@pytest.mark.parametrize(
    "make",
    [
        lambda mark: "x" * 50 + mark + "x" * 50,
        lambda mark: "x" * 500 + mark + "x" * 500,
        lambda mark: b"x" * 500 + mark.encode(),
        lambda mark: [*range(50), mark, *range(50)],
        lambda mark: (*range(50), mark),
        lambda mark: {**dict.fromkeys(range(50)), "key": mark},
        lambda mark: {**dict.fromkeys(range(50)), mark: 0},
        lambda mark: [[[[[mark]]]]],
        lambda mark: Column([*range(50), "x" * 500 + mark]),
    ],
)
def test_long_values_show_where_they_differ(make):
    for old, new in change(make("@"), make("%")):
        assert "@" in old and "%" in new


def test_arrays_show_where_they_differ():
    np = pytest.importorskip("numpy")
    old, new = np.zeros((5, 5)), np.zeros((5, 5))
    new[3, 2] = 7
    assert change(old, new)[0] == ("<ndarray with [3, 2] = 0.0>", "<ndarray with [3, 2] = 7.0>")


def test_compiled_functions_go_by_their_names():
    np = pytest.importorskip("numpy")
    assert change(np.add, np.random.default_rng)[0] == ("<function add>", "<function default_rng>")
    capture = sideeffect.capture(lambda rng, xs: rng.shuffle(xs), np.random.default_rng(0), [1, 2])
    assert "shuffle" in str(capture) and "cython" not in f"{capture}{capture.graph}"
    assert sideeffect.capture(np.random.default_rng, 0).graph.name == "default_rng"
