"""Targets are paths in the user's names, and values are shown as they were."""

import collections
import copy
import heapq
import itertools
import random
import types
import weakref

import pytest

import sideeffect


class Box:
    shared = []

    def __init__(self, n=0):
        self.n = n
        self.xs = []

    def __lt__(self, other):
        return self.n < other.n

    @property
    def view(self):
        return self.xs


Pair = collections.namedtuple("Pair", "left right")


def arguments():
    return {
        "o": Box(),
        "xs": [Box(1), Box(2)],
        "d": {"a": Box(), "b": Box()},
        "members": {Box()},
        "keyed": {Box(): 1},
        "pair": Pair([], []),
        "queue": collections.deque([Box(), Box()]),
        "grid": [[Box()], [Box()]],
    }


def run(body):
    other = types.ModuleType("other")
    exec("N = 0\nL = []\ndef bump():\n global N\n N += 1\n L.append(N)", vars(other))
    space = {"other": other, "G": [Box()], "Box": Box}
    exec("import heapq as h\ndef leak(): return M\ndef library(): return h", vars(other))
    other.M = space["G"]
    space |= {module.__name__: module for module in (copy, heapq, itertools, random)}
    given = arguments()
    exec(f"def f({', '.join(given)}, spare=[], *, named=[]):\n {body}", space)
    return sideeffect.capture(space["f"], *given.values())


BOTH, VALUES = "xs[0].n xs[1].n", "d['a'].n d['b'].n"
TARGETS = {
    "for x in xs: x.n = 1": BOTH,
    "for i, x in enumerate(xs): x.xs.append(i)": "xs[0].xs xs[1].xs",
    "for a, b in zip(xs, d.values()): a.n = b.n = 2": "xs[0].n d['a'].n xs[1].n d['b'].n",
    "for k, v in d.items(): v.n = 3": VALUES,
    "for k in d: d[k].n = 3": VALUES,
    "for k, v in sorted(d.items()): v.n = 3": VALUES,
    "for x in reversed(xs): x.n = 1": "xs[1].n xs[0].n",
    "for x in xs[1:]: x.n = 1": "xs[1].n",
    "for x in (x for x in xs): x.n = 1": BOTH,
    "for x in itertools.chain(xs, G): x.n = 1": f"{BOTH} G[0].n",
    "for x in members: x.n = 1": "members[*].n",
    "for x in keyed: x.n = 1": "keyed.keys()[*].n",
    "for row in zip(*grid): row[1].n = 1": "grid[1][0].n",
    "for row in reversed(grid): max(row).n = 1": "grid[1][0].n grid[0][0].n",
    "first, *rest = xs; rest[0].n = 1": "xs[1].n",
    "list(map(lambda x: x.xs.append(1), xs))": "xs[0].xs xs[1].xs",
    "max(xs).n = 9": "xs[1].n",
    "xs.pop(0).n = 9; xs.pop(0).n = 9": "xs xs[0].n xs xs[1].n",
    "heapq.heappop(xs).n = 9": "xs xs[0].n",
    "while queue: queue.popleft().n = 9": "queue queue[0].n queue queue[1].n",
    "d.popitem()[1].n = 9": "d d['b'].n",
    "d.get('a').n = 1; d.pop('b').n = 1": "d['a'].n d d['b'].n",
    "d.get('absent', max(xs)).n = 1": "xs[1].n",
    "dict(d)['a'].n = 1; {**d}['b'].n = 1": VALUES,
    "o.__dict__['n'] = 5; vars(o)['xs'].append(1); del vars(o)['n']": "o.n o.xs o.n",
    "vars(o).update(n=5)": "o.__dict__",
    "setattr(o, 'a b', 1)": "o.__dict__['a b']",
    "o.view.append(1); copy.copy(o).xs.append(1)": "o.xs o.xs",
    "o.shared.append(1)": "Box.shared",
    "other.bump(); other.N = 7; vars(other)['N'] = 8": "other.N other.L other.N other.N",
    "globals()['Z'] = 1; globals()['G'].append(1)": "Z G",
    "spare.append(1); named.append(1)": "spare named",
    "pair.left.append(1); pair[1].append(1)": "pair.left pair.right",
    "d[o] = 1; d[1, 2] = 1": "d[o] d[(1, 2)]",
    "other.leak().append(1); other.leak().append(G)": "G G",
    "other.library().extra = 1; del other.library().extra": "heapq.extra heapq.extra",
    "random.random()": "random._inst",
    "print(1)": "sys.stdout",
}


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("body", TARGETS)
def test_targets(body, committed):
    capture = run(body)
    if committed:
        capture.commit()
    try:
        assert " ".join(effect.target for effect in capture.effects) == TARGETS[body]
    finally:
        if committed:
            capture.undo()


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ("o.xs += [1]", ["o.xs += [1]", "o.xs: [1] -> [1]"]),
        ("o.n = xs = [1]; xs.append(2)", ["o.n: 0 -> [1]"]),
        (
            "o.xs.append(1); o.n = o.xs; o.xs.pop()",
            ["o.xs.append(1)", "o.n: 0 -> [1]", "o.xs.pop()"],
        ),
        ("o.n = o", ["o.n: 0 -> o"]),
        ("del d['a']", ["d['a']: Box(n=0, xs=[]) -> <unset>"]),
        ("o.xs.sort(reverse=True)", ["o.xs.sort(reverse=True)"]),
        ("heapq.heappush(o.xs, 3)", ["heappush(o.xs, 3)"]),
        ("o.xs[:] = 'ab'", ["o.xs[:]: [] -> 'ab'"]),
    ],
)
def test_texts(body, texts):
    assert list(map(str, run(body).effects)) == texts


def test_parts_of_an_array_never_show_a_wrong_old_value():
    numpy = pytest.importorskip("numpy")

    def fill(a):
        a[0] = 1
        a[1:, 0] = 2

    row, column = sideeffect.capture(fill, numpy.zeros((2, 2))).effects
    assert (row.target, column.target) == ("a[0]", "a[1:, 0]")
    assert row.old_text == "array([0.0, 0.0])"
    assert column.old_text == "array([0.0])"


def test_a_long_path_keeps_its_ends():
    head = node = Box()
    for _ in range(5000):
        node.next = node = Box()
    node.next = None

    def last(node):
        while node.next is not None:
            node = node.next
        node.n = 1

    [effect] = sideeffect.capture(last, head).effects
    assert effect.target == "node" + ".next" * 5 + ".<...>" + ".next" * 5 + ".n"


def test_what_only_a_call_leads_to_goes_by_that_call():
    box = Box()

    def poke(reference):
        reference().n = 1

    [effect] = sideeffect.capture(poke, weakref.ref(box)).effects
    assert effect.target == "reference().n"
