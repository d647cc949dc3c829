"""The effect record: its order, its caches, replaced nodes, keep-alive and reset."""

import types

import pytest
from recording import recorded

import sideeffect
from sideeffect.graph.nodes import Op, Write, const

COUNT = 0


class Box:
    pass


class Slotted:
    __slots__ = ("x",)


def loads(graph, *ops):
    return [node for node in graph.nodes if node.op in ops]


def test_every_kind_of_write_has_its_place_in_one_order():
    cell = 0

    def f(box, xs, table):
        global COUNT
        nonlocal cell
        box.z = 1
        xs.append(2)
        COUNT = 3
        table["k"] = 4
        box.a = 5
        cell = 6
        del table["k"], box.z, cell, COUNT

    effects = sideeffect.capture(f, Box(), [], {}).effects
    assert [(effect.kind, effect.target) for effect in effects] == [
        ("set_attr", "box.z"),
        ("call", "xs"),
        ("set_global", "COUNT"),
        ("set_item", "table['k']"),
        ("set_attr", "box.a"),
        ("set_cell", "cell"),
        ("del_item", "table['k']"),
        ("del_attr", "box.z"),
        ("del_cell", "cell"),
        ("del_global", "COUNT"),
    ]
    assert [effect.location.line - f.__code__.co_firstlineno for effect in effects[:3]] == [3, 4, 5]
    assert (effects[2].old, effects[2].new, effects[0].old) == (0, 3, sideeffect.MISSING)


def test_the_three_forms_of_a_method_call_are_one_effect():
    def f(xs):
        append = xs.append
        xs.append(1)
        list.append(xs, 1)
        append(1)

    assert [str(effect) for effect in sideeffect.capture(f, []).effects] == ["xs.append(1)"] * 3


def test_writes_to_new_objects_are_no_effects():
    def f(box):
        inner = Box()
        inner.items = []
        inner.items.append(1)
        box.inner = inner

    assert [effect.target for effect in sideeffect.capture(f, Box()).effects] == ["box.inner"]


@pytest.mark.parametrize("kind", [Box, Slotted])
def test_a_load_after_a_store_is_the_stored_node_through_any_alias(kind):
    def f(first, second, value):
        first.x = value
        return second.x

    box = kind()
    graph = sideeffect.capture(f, box, box, object()).graph
    assert graph.outputs[0] is graph.inputs[2]
    assert [node for node in loads(graph, Op.ATTR) if node.inputs[0].value is box] == []


@pytest.mark.parametrize(
    "body",
    [
        "module.x = value; return x",
        "global x; x = value; return module.x",
        "vars(module)['x'] = value; return x",
        "module.x = value; return globals()['x']",
        "box.x = value; return vars(box)['x']",
        "box.__dict__['x'] = value; return box.x",
    ],
)
def test_attributes_globals_and_their_dicts_share_one_cache(body):
    module = types.ModuleType("shared")
    exec(f"def f(module, box, value): {body}", vars(module))
    graph = sideeffect.capture(module.f, module, Box(), object()).graph
    assert graph.outputs[0] is graph.inputs[2]


def test_a_second_load_adds_no_node():
    box = Box()
    box.x = 1
    graph = sideeffect.capture(lambda box: (box.x, box.x, COUNT, COUNT), box).graph
    assert [node.detail for node in loads(graph, Op.ATTR, Op.GLOBAL)] == ["x", "COUNT"]


def test_a_load_after_a_delete_fails():
    def f(box):
        box.x
        del box.x
        return box.x

    box = Box()
    box.x = 1
    assert type(sideeffect.capture(f, box).exception) is AttributeError


def test_a_write_that_the_cache_did_not_see_is_not_hidden_by_it():
    def f(box):
        box.x = 1
        vars(box).update((name, 2) for name in "x")
        return box.x

    assert sideeffect.capture(f, Box()).result == 2


def test_a_mutated_container_gets_a_node_that_leads_back_to_its_source():
    def f(xs):
        before = sum(xs)
        xs.append(1)
        xs.append(2)
        return before, sum(xs), max(xs)

    m = recorded(f, [0])
    (source,) = loads(m, Op.INPUT)
    before, after, again = (node.inputs[1] for node in loads(m, Op.CALL))
    assert before is source
    assert after is again
    assert (after.op, after.inputs[1]) == (Op.CHANGED, m.record.writes[-1])
    assert m.record.source(after) is m.record.source(source) is source


def test_keep_alive_holds_what_the_effects_need_and_nothing_else():
    def f(box, needed, unused):
        box.x = needed + 1
        scratch = [unused * 2]
        scratch.append(unused)

    m = recorded(f, Box(), 10, 20)
    alive = m.record.keep_alive()
    assert [node.detail for node in m.nodes if node in alive] == ["box", "needed", "+"]


def test_a_swap_stores_the_values_that_were_loaded_first():
    def f(box):
        box.a, box.b = box.b, box.a
        box.a.append(1)

    box = Box()
    first, second = box.a, box.b = [], []
    sideeffect.capture(f, box).commit()
    assert (box.a is second, box.b is first, second) == (True, True, [1])


def test_an_attribute_that_only_the_call_had_is_not_deleted_by_the_commit():
    def f(box):
        box.temporary = 1
        del box.temporary

    box = Box()
    sideeffect.capture(f, box).commit()
    assert vars(box) == {}


def test_a_reset_takes_back_the_later_writes_and_refills_the_caches():
    def f(box, slotted, xs, first, second):
        box.x = slotted.x = first
        xs.append(first)
        box.x = slotted.x = second + 1
        xs.append(second)

    m = recorded(f, Box(), Slotted(), [], 1, 2)
    box, slotted, xs, first, _ = loads(m, Op.INPUT)
    m.record.reset(m.nodes.index(*loads(m, Op.BINARY)))
    assert [write.inputs[-1] for write in m.record.writes] == [first] * 3
    assert [node for node in m.nodes if isinstance(node, Write)] == m.record.writes
    assert m.record.logs[id(vars(box.value))].nodes == {"x": first}
    assert m.record.members[id(slotted.value)].nodes == {Slotted.x: first}
    assert m.record.current(xs, m.at).inputs[1] is m.record.writes[-1]


def test_after_a_reset_a_load_adds_its_node_again():
    box = Box()
    box.x = 1
    m = recorded(lambda: None)
    mark = m.record.mark()
    first = m.get_attr(const(box), "x")
    m.record.reset(mark)
    second = m.get_attr(const(box), "x")
    assert second is not first
    assert m.nodes[mark:] == [second]


def test_a_store_before_a_write_to_the_whole_dict_keeps_its_own_value():
    def f(box, copy):
        box.x = 1
        box.x = 2
        copy.update(vars(box))
        vars(box).update([("x", 3)])
        return box.x

    box, copy = Box(), {}
    sideeffect.capture(f, box, copy).commit()
    assert (copy, box.x) == ({"x": 2}, 3)
