"""The fast handlers leave the same record as the general ones."""

import inspect
from contextlib import nullcontext
from functools import partial

import pytest
from differential import as_cpython
from hypothesis import example, given
from recording import hot, trace

from programs import Program, World, programs
from sideeffect.graph.nodes import ATOMS, Op
from sideeffect.interpreter import fast_paths
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.session import call_root
from sideeffect.interpreter.shapes import Shape
from sideeffect.interpreter.signals import Barrier
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.logs import DictLog, MemberLog

HOOKS = ("__getattr__", "__getattribute__", "__setattr__")


class General(Machine):
    __slots__ = ()
    fast_paths = False


def shown(value):
    """The same for corresponding values of two worlds."""
    if type(value) is dict:
        return value.get("__name__", "dict")
    return repr(value) if type(value) in ATOMS else getattr(value, "__name__", type(value).__name__)


def read_set(log):
    if isinstance(log, Shape):
        return set(log.asked)
    if isinstance(log, MemberLog):
        return set(map(shown, log.read_set))
    if log.whole:
        return {"(all)"}
    if isinstance(log, DictLog):
        return set(map(shown, log.read_set)) | ({len} if log.sized else set())
    if isinstance(log, SetLog):
        return set(map(shown, log.keys)) | ({len} if log.sized else set())
    if isinstance(log, ListLog):
        return {*log.indexes, *range(log.reach)} | ({len} if log.sized else set())
    return set()


def record_of(program, machine):
    world = World(program)
    try:
        m, _ = trace(
            partial(call_root, function=world.main, args=world.arguments, kwargs={}), machine
        )
    except Barrier as barrier:
        return {"refusal": barrier.diagnostic.code}
    positions = {node: index for index, node in enumerate(m.nodes)}

    def name(node):
        return shown(node.value) if node.op is Op.CONST else positions[node]

    return {
        "nodes": [
            (node.op, shown(node.detail), node.location, list(map(name, node.inputs)))
            for node in m.nodes
        ],
        "writes": [
            (name(write), name(write.owner), write.traits, shown(write.old), write.site)
            for write in m.record.writes
        ],
        "reads": {
            (shown(log.target), name(log.node_at(0)), str(key))
            for log in m.record.journal.logs
            for key in read_set(log)
        },
        "functions": sorted(shown(node.value) for node in m.functions.values()),
    }


def both_ways_agree(program, compiled=False):
    with hot() if compiled else nullcontext():
        fast = record_of(program, Machine)
    general = record_of(program, General)
    fast_reads, general_reads = fast.pop("reads", set()), general.pop("reads", set())
    assert fast == general
    assert general_reads - fast_reads == set()
    # A fast path rules out all of a class's hooks at once, whichever it could have met.
    assert {read for read in fast_reads - general_reads if read[-1] not in HOOKS} == set()


EVERY_READ = Program(
    """
class Plain:
    def method(self): return 0
    field = property(lambda self: 1)
    default = shadowed = 0

class Made:
    def __init__(self, size=2): self.size = size

def star(first, *rest): return rest

box = Plain()
box.loaded = 1
tables = [{"k": 1} for _ in range(9)]
lists = [[1, 2] for _ in range(6)]
(t0, t1, t2, t3, t4, t5, t6, t7, t8), (l0, l1, l2, l3, l4, l5) = tables, lists
s0, s1 = {1}, {1}

def main(*_):
    box.stored = box.loaded, box.method(), box.field
    box.shadowed = box.default
    t0["k"], "k" in t1, t2.get("k"), t3.pop("k"), len(t4), next(iter(t5))
    t6["k"] = l0[1] = l1[0]
    del t7["k"]
    l2.append(len(l3))
    for _ in l4:
        pass
    list(t8), l5.pop(), s0.add(2), 3 in s1, star(1, 2), isinstance(Made(), Plain)
    for index, word in enumerate(" a b"[1:].title().split()):
        if word and index < 0.5 and word in "AB":
            {word: int("3") % 2}, {w: 1 for w in word}, abs(index >> 1), f"{index}"
    t0[1, "a"] = f"{0.5:.1f}"
    s0.add((1, 2)), (1, 2) in s1, t0[1, "a"], t0.get((2,))
"""
)


@given(programs())
@example(EVERY_READ)
def test_both_ways_agree(program):
    both_ways_agree(program)


@given(programs())
@example(EVERY_READ)
def test_compiled_routines_agree(program):
    both_ways_agree(program, compiled=True)


NOTES_A_READ = (
    *(
        "read_set[",
        ".read_key(",
        ".sized =",
        ".whole =",
        ".read_index(",
        ".save(",
        ".save_key(",
        ".save_from(",
    ),
    *(".asked", ".functions.setdefault("),
)


def read_tracking():
    """Each statement with which a fast path notes a read: its function, and its line in that."""
    for module in map(partial(getattr, fast_paths), fast_paths.__all__):
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                for index, line in enumerate(inspect.getsourcelines(function)[0]):
                    if any(word in line for word in NOTES_A_READ):
                        yield pytest.param(function, index, id=f"{function.__name__}+{index}")


@pytest.mark.parametrize(("function", "index"), list(read_tracking()))
def test_the_ways_differ_with_a_read_left_out(function, index, monkeypatch):
    both_ways_agree(EVERY_READ)
    lines = inspect.getsourcelines(function)[0]
    lines[index] = lines[index].replace(lines[index].strip(), "pass")
    constants = compile("".join(lines), "<without a read>", "exec").co_consts
    monkeypatch.setattr(function, "__code__", next(filter(inspect.iscode, constants)))
    with pytest.raises(AssertionError):
        both_ways_agree(EVERY_READ)


@as_cpython
def test_one_instruction_follows_an_instance_that_changes_its_class_and_dict():
    class Plain:
        def __init__(self):
            self.count = 0

    class Fixed:
        count = property(lambda self: 100, lambda self, value: seen.append(value))

    seen, first = [], Plain()
    aliases = [first]

    def f():
        for name, value in [("__class__", Fixed), ("__class__", Plain), ("__dict__", {"count": 7})]:
            first.count += 1
            setattr(aliases[0], name, value)
            first.count += 1
            seen.append(first.count)

    return f
