"""What each pass removes, and what stops it."""

import collections
import decimal
import gc
import random
import weakref

import pytest
from pass_checks import Box, net, stores_and_calls

import sideeffect
from sideeffect.passes import DEFAULT_PASSES, Graph, Op, dead_nodes, liveness, run_passes
from sideeffect.view import view_of

COUNT = 0


def busy(box, items, table, rounds=500):
    for i in range(rounds):
        scratch = [i]
        scratch.append(1)
        box.total = sum(scratch)
        items.append(i)
        table["abcd"[i % 4]] = i


@pytest.mark.parametrize("passes", [None, DEFAULT_PASSES], ids=["default", "given"])
def test_a_loop_of_500_rounds_restores_with_six_stores_and_calls(passes):
    box, items, table = Box(), [], {}
    capture = sideeffect.Tracer(passes=passes).capture(busy, box, items, table)
    assert len(stores_and_calls(capture)) == 6
    assert len(capture.effects) == 1500
    assert [(step.name, step.writes_removed) for step in view_of(capture).pipeline().steps] == [
        ("liveness", 500),
        ("merge_changes", 499 + 496),
        ("dead_stores", 499),
        ("dead_nodes", 0),
    ]
    capture.commit()
    assert (box.total, items) == (500, list(range(500)))
    assert list(table.items()) == [("a", 496), ("b", 497), ("c", 498), ("d", 499)]
    capture.undo()
    assert (vars(box), items, table) == ({}, [], {})


def test_a_long_restore_is_a_loop_with_the_same_result():
    box, items, table = Box(), [], {}
    capture = sideeffect.Tracer(passes=[]).capture(busy, box, items, table)
    assert len(capture.restore.__code__.co_code) < 200
    capture.commit()
    assert (box.total, items, table["d"]) == (500, list(range(500)), 499)


def test_liveness_keeps_the_writes_to_what_escapes():
    def fn(box):
        scratch = []
        inner, outer, result = [], [], []
        scratch.append("scratch")
        inner.append("inner")
        outer.append(inner)
        box.kept = (outer, len(scratch))
        result.append("result")
        return result

    graph = sideeffect.Tracer(passes=[liveness]).capture(fn, Box())._pipeline.graph
    appended = [write.inputs[-1].value for write in graph.writes if write.op is Op.MUTATE]
    assert appended == ["inner", ["inner"], "result"]
    assert ["scratch"] not in [node.value for node in graph]


def test_dead_nodes_go_unless_they_can_raise():
    def fn(a, b, items):
        _ = [a + b, a * b < 3], a / b, items[0]
        return a - b

    graph = dead_nodes(sideeffect.capture(fn, 6, 3, [1]).graph)
    assert [node.detail for node in graph if node.op is Op.BINARY] == ["/", "-"]
    assert [node.op for node in graph if node.op in (Op.ITEM, Op.BUILD)] == [Op.ITEM]


def test_writes_stay_in_a_graph_that_will_run_on_other_values():
    graph = sideeffect.capture(busy, Box(), [], {}, 8).graph
    code = Graph(graph.name, graph.nodes, graph.outputs)
    assert run_passes(code).graph.writes == graph.writes


def test_append_then_pop_cancels():
    def fn(items):
        items.append(1)
        items += [2, 3]
        return items.pop() + items.pop(-1)

    items = [0]
    assert net(fn, items) == ["items.extend((1,))"]
    assert items == [0, 1]
    assert net(lambda items: (items.append(1), items.pop()), items) == []


def test_a_pop_does_not_cancel_an_item_that_was_stored_to():
    def fn(items):
        items.append(1)
        items[1] = 2
        items.pop()

    items = [0]
    assert len(net(fn, items)) == 3
    assert items == [0]


def test_a_pop_does_not_cancel_an_append_to_a_bounded_deque():
    queue = collections.deque([1, 2], maxlen=2)
    assert len(net(lambda q: (q.append(3), q.append(4), q.pop()), queue)) == 2
    assert list(queue) == [3]


def test_the_first_key_and_position_get_the_last_value():
    def fn(table):
        table[1.0] = "first"
        table["other"] = 0
        table[True] = "last"

    table = {}
    assert net(fn, table) == ["table[1.0]: <unset> -> 'last'", "table['other']: <unset> -> 0"]
    assert repr(table) == "{1.0: 'last', 'other': 0}"


def test_a_key_of_another_type_may_be_the_same_key():
    def fn(table, one):
        table[1] = "a"
        table[one] = "b"
        table[1] = "c"

    table = {}
    sideeffect.capture(fn, table, decimal.Decimal(1)).commit()
    assert table == {1: "c"}


def test_only_a_new_name_leaves_nothing_when_it_is_deleted():
    def fn(box):
        box.new = box.old = 1
        del box.new, box.old
        box.old = 2

    box = Box(old=0, other=0)
    assert len(net(fn, box)) == 2
    assert list(vars(box).items()) == [("other", 0), ("old", 2)]


def test_globals_cells_slots_and_class_counters(monkeypatch):
    monkeypatch.setitem(globals(), "COUNT", 0)

    class Slotted:
        __slots__ = ("x",)
        made = 0

    cell = 0

    def fn(slotted):
        global COUNT
        nonlocal cell
        for i in range(3):
            COUNT = cell = slotted.x = i
            Slotted.made += 1

    slotted = Slotted()
    assert len(net(fn, slotted)) == 4
    assert (COUNT, cell, slotted.x, Slotted.made) == (2, 2, 2, 3)


def test_two_slots_with_one_name_are_two_places():
    class Base:
        __slots__ = ("x",)

    class Derived(Base):
        __slots__ = ("x",)

    def fn(instance):
        Base.x.__set__(instance, "base")
        instance.x = "derived"

    instance = Derived()
    assert len(net(fn, instance)) == 2
    assert (Base.x.__get__(instance), instance.x) == ("base", "derived")


def test_a_merged_store_shows_the_values_as_they_were():
    def fn(box):
        box.items = [1]
        box.items = [2]
        box.items.append(3)

    assert net(fn, Box(items=0)) == ["box.items: 0 -> [2]"]


def test_nothing_moves_across_output():
    seen = []

    def report():
        seen.append((box.x, list(items)))

    def fn():
        for i in range(4):
            box.x = i
            items.append(i)
            if i == 1:
                report()

    box, items = Box(), []
    assert len(net(fn, rules={report: "deferred"})) == 5
    assert seen == [(1, [0, 1])]


def test_nothing_moves_across_the_step_of_an_older_iterator():
    def fn(items, iterator):
        items.append(1)
        next(iterator)
        items.pop()

    items = []
    iterator = iter(items)
    sideeffect.capture(fn, items, iterator).commit()
    items += [5, 6]
    assert list(iterator) == [6]


def test_nothing_moves_across_a_change_of_descriptor():
    class Base:
        x = property(lambda self: 0, lambda self, value: pytest.fail("the setter ran"))

    class Derived(Base):
        pass

    def fn(instance):
        Derived.x = None
        instance.x = 1
        del Derived.x

    instance = Derived()
    assert len(net(fn, instance)) == 3
    assert vars(instance) == {"x": 1}


def test_writes_that_are_not_replayed_stop_nothing():
    def fn(generator, items):
        for _ in range(500):
            items.append(generator.random())

    items = []
    capture = sideeffect.capture(fn, random.Random(1), items)
    assert len(stores_and_calls(capture)) == 3  # the generator's last state parts the appends
    capture.commit()
    expected = random.Random(1)
    assert items == [expected.random() for _ in range(500)]


def test_no_finalizer_sees_a_commit_half_done():
    seen = []

    class Watcher:
        def __del__(self):
            seen.append((box.x, box.y))

    def fn(box):
        box.y = 1
        box.x = box.watcher = None
        box.y = box.x = 2

    box = Box(x=Box(), y=0, watcher=Watcher())
    weakref.finalize(box.x, lambda: seen.append((box.x, box.y)))
    capture = sideeffect.capture(fn, box)
    capture.commit()
    gc.collect()
    assert seen == []
    del capture
    gc.collect()
    assert seen == [(2, 2), (2, 2)]


def test_a_stored_value_is_the_very_object():
    def fn(box, a, b):
        box.a = box.b = None
        box.a, box.b = a, b

    box, a, b = Box(), float("nan"), float("nan")
    sideeffect.Tracer(passes=DEFAULT_PASSES).capture(fn, box, a, b).commit()
    assert box.a is a
    assert box.b is b


def test_like_calls_share_their_code_and_not_their_values():
    def fn(box, value):
        box.x = value

    first, second = Box(), Box()
    captures = [sideeffect.capture(fn, first, 1), sideeffect.capture(fn, second, True)]
    assert captures[0]._generated[0].__code__ is captures[1]._generated[0].__code__
    assert [c.restore.__code__.co_freevars for c in captures] == [("1", "box"), ("True", "box")]
    for capture in captures:
        capture.commit()
    assert (repr(first.x), repr(second.x)) == ("1", "True")
