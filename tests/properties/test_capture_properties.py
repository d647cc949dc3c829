"""The promises of `capture` and of its record, on generated programs. None may be refused."""

import contextlib

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from recording import trace

import sideeffect
from programs import World, assert_same, changes, programs
from sideeffect.graph.nodes import Op, const
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import Memory
from sideeffect.interpreter.signals import Thrown
from sideeffect.record.containers import ListLog
from sideeffect.record.logs import DictLog
from sideeffect.record.record import Record


def capture_in(world):
    with world.printing():
        return sideeffect.capture(world.main, *world.arguments)


def changes_nothing(program):
    world = World(program)
    before = world.picture()
    capture = capture_in(world)
    assert_same(before, world.picture())
    del capture
    assert_same(before, world.picture())


def commit_equals_the_plain_call(program):
    plain, world = World(program), World(program)
    for _ in range(2):
        plain.call(plain.main)
        commit = capture_in(world).commit
        world.call(lambda *_, commit=commit: commit())
        assert_same(plain.picture(), world.picture())


def undo_equals_the_start(program):
    world = World(program)
    before = world.state()
    capture = capture_in(world)
    raised = () if capture.exception is None else type(capture.exception)
    with world.printing():
        with contextlib.suppress(raised):
            capture.commit()
        capture.undo()
    assert_same(before, world.state())


class Remembering(Machine):
    """Keeps its own note of the last store to each name, to compare each load with."""

    fast_paths = False

    def __init__(self, *args):
        super().__init__(*args)
        self.last, self.misses = {}, []

    def write(self, write):
        super().write(write)
        if write.op in (Op.SET_ATTR, Op.SET_GLOBAL, Op.SET_CELL):
            self.last.setdefault(write.place, {})[write.detail] = write.inputs[1]
        else:
            self.last.pop(write.place, None)

    def _compare(self, place, name, load, *args):
        count = len(self.nodes)
        node = load(*args)
        stored = self.last.get(place, {}).get(name)
        if stored is not None and (node is not stored or len(self.nodes) != count):
            self.misses.append(name)
        return node

    def load(self, op, owner, space, name):
        return self._compare(id(space), name, super().load, op, owner, space, name)

    def load_member(self, owner, descriptor, name, op=Op.ATTR):
        place = -id(owner.value) if op is Op.CELL or name in "xyz" else None
        return self._compare(place, name, super().load_member, owner, descriptor, name, op)


def call_main(m, world):
    with contextlib.suppress(Thrown):
        m.call(const(world.main), [m.node(Op.INPUT, value, (), "") for value in world.arguments])


def load_gives_the_stored_node(program):
    world = World(program)
    with world.printing():
        m, _ = trace(lambda m: call_main(m, world), Remembering)
    assert m.misses == []


def contents_of(record):
    """The nodes, the writes, and all that the caches would answer with a node that was stored."""
    stored = {id(write.inputs[-1]) for write in record.writes}
    caches = {
        (id(log), id(log.target), key): node
        for log in (*record.logs.values(), *record.members.values())
        for key, node in getattr(log, "nodes", {}).items()
        if node is not None
    }
    known = set(map(id, record.nodes)) | stored
    assert all(id(node) in known or node.op is Op.CONST for node in caches.values())
    return list(record.nodes), list(record.writes), dict(record.changed), dict(record.replaced)


def reset_equals_never_having_recorded(program):
    world = World(program)

    def work(m):
        call_main(m, world)
        mark, before = m.record.mark(), contents_of(m.record)
        answers = last_stores(m.record)
        call_main(m, world)
        m.record.reset(mark)
        return before, answers

    with world.printing():
        m, (before, answers) = trace(work)
    assert contents_of(m.record) == before
    assert answers.items() <= last_stores(m.record).items()


def last_stores(record):
    """What the attribute and global caches hold for the names that were stored last by name."""
    last = {write.place: write for write in record.writes}
    return {
        (place, write.detail): record.logs[place].nodes[write.detail]
        for place, write in last.items()
        if place > 0 and write.op in (Op.SET_ATTR, Op.SET_GLOBAL)
    }


PROPERTIES = [
    changes_nothing,
    commit_equals_the_plain_call,
    undo_equals_the_start,
    load_gives_the_stored_node,
    reset_equals_never_having_recorded,
]


@pytest.mark.parametrize("holds", PROPERTIES)
def test_property(holds):
    given(programs())(holds)()


@given(programs(), st.lists(changes(), min_size=1, max_size=2))
def test_a_commit_after_a_change_is_refused_or_equals_the_plain_call(program, between):
    plain, world = World(program), World(program)
    arguments = plain.arguments
    capture = capture_in(world)
    for change in between:
        plain.change(change)
        world.change(change)
    before = world.picture()
    world.call(lambda *_: capture.commit())
    if isinstance(world.outcomes[-1][1], sideeffect.CaptureError):
        assert world.outcomes.pop()[1].diagnostics[0].code.name == "STALE"
        assert_same(before, world.picture())
    else:
        plain.call(lambda *_: plain.main(*arguments))
        assert_same(plain.picture(), world.picture())


# The properties bite: each of these faults, put in on purpose, is found.


def replay_in_reverse(patch):
    patch(sideeffect.Capture, "_replayable", lambda capture, writes: writes[::-1])


def cache_the_first_store_only(patch):
    def load(m, op, owner, space, name, original=Memory.load):
        first = m.state(dict)
        if (id(space), name) not in first:
            first[id(space), name] = original(m, op, owner, space, name)
        return first[id(space), name]

    patch(Memory, "load", load)
    patch(Machine, "fast_paths", False)


def cache_no_store(patch):
    def store(m, op, owner, space, name, *rest, original=Memory.store):
        original(m, op, owner, space, name, *rest)
        m.record.logs[id(space)].nodes[name] = None

    patch(Memory, "store", store)
    patch(Machine, "fast_paths", False)


def undo_no_list(patch):
    patch(ListLog, "undo", lambda log: None)


def undo_no_order_of_keys(patch):
    def save_key(log, key, deleting, original=DictLog.save_key):
        original(log, key, False)

    patch(DictLog, "save_key", save_key)


def reset_no_cache(patch):
    patch(Record, "_refill_caches", lambda record: None)


@pytest.mark.parametrize(
    ("fault", "holds"),
    [
        (replay_in_reverse, commit_equals_the_plain_call),
        (cache_the_first_store_only, load_gives_the_stored_node),
        (cache_no_store, load_gives_the_stored_node),
        (undo_no_list, changes_nothing),
        (undo_no_order_of_keys, changes_nothing),
        (undo_no_order_of_keys, undo_equals_the_start),
        (reset_no_cache, reset_equals_never_having_recorded),
    ],
)
def test_a_fault_is_found(fault, holds, monkeypatch):
    fault(monkeypatch.setattr)
    search = settings(max_examples=1000, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError):
        search(given(programs())(holds))()
