"""The methods of lists and tuples."""

from typing import TYPE_CHECKING, Any

from sideeffect.compiler.call_table import follows
from sideeffect.compiler.runtime import CFunction, CMethod
from sideeffect.compiler.sequences import ListPlace
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.interpreter.language.iteration import drain
from sideeffect.interpreter.shapes import is_subclass

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine


@follows(tuple.__len__)
def _tuple_length(m: "JitMachine", function: CFunction, items: Node, /) -> Node:
    if items.op in (Op.BUILD, Op.CONST) or items in m.tuples:
        return const(function(items.value))
    return m.ask(len if type(items.value) is tuple else function, items)


@follows(tuple.__getitem__)
def _tuple_item(m: "JitMachine", _: object, items: Node, index: Node, /) -> Node | None:
    size = tuple.__len__(items.value)
    if m.type_of(index) is int and -size <= index.value < size:
        return m.tuple_item(items, index)
    return _sliced(m, items, index)


def _indexed(m: "JitMachine", items: Node, index: Node) -> ListPlace | None:
    place = m.place_as(ListPlace, items)
    return place if m.type_of(index) is int and place.reaches(index) else None


@follows(list.__getitem__)
def _list_item(m: "JitMachine", _: object, items: Node, index: Node, /) -> Node | None:
    place = _indexed(m, items, index)
    return _sliced(m, items, index) if place is None else place.at(index)


@follows(list.__setitem__)
def _store_item(
    m: "JitMachine", _: object, items: Node, index: Node, value: Node, /
) -> Node | None:
    place = _indexed(m, items, index)
    if place is None:
        return None
    place.put(index, value)
    return NONE


@follows(list.append)
def _append(m: "JitMachine", _: object, items: Node, value: Node, /) -> Node:
    m.place_as(ListPlace, items).append(value)
    return NONE


@follows(list.pop)
def _pop_last(m: "JitMachine", _: object, items: Node, /) -> Node | None:
    place = m.place_as(ListPlace, items)
    return place.pop() if place.length() else None


def is_known(m: "JitMachine", node: Node) -> bool:
    """Whether the items of a list or tuple can be listed with no guard on its length."""
    if m.type_of(node) is list:
        return m.place_as(ListPlace, node).complete
    return type(node.value) is tuple and node.op in (Op.BUILD, Op.CONST)


@follows(list.extend, list.__iadd__)
def _extend(m: "JitMachine", function: CFunction, items: Node, source: Node, /) -> Node | None:
    place = m.place_as(ListPlace, items)
    if is_known(m, source):
        for item in list(m.elements(source)):
            place.append(item)
    elif m.is_virtual(source) or not m.iterates_natively(source):
        for item in m.items_for_c(source):
            place.append(item)
    else:
        return None
    return NONE if function is list.extend else items


@follows(list, tuple)
def _collect(m: "JitMachine", function: Any, source: Node, /) -> Node | None:
    if function is tuple and m.type_of(source) is tuple:
        return source
    if is_known(m, source) or m.is_virtual(source):
        return m.build(function, drain(m, source))
    return None


@follows(tuple.__new__)
def _named_tuple(m: "JitMachine", function: CFunction, cls: Node, source: Node, /) -> Node | None:
    if not is_subclass(m.type_of(cls), type) or not (is_known(m, source) or m.is_virtual(source)):
        return None
    if not is_subclass(m.pin(cls), tuple) or cls.value.__dictoffset__:
        return None
    items = list(drain(m, source))
    node = m.make(function, const(cls.value), m.build(tuple, items))
    m.typed.add(node)
    m.tuples[node] = items
    return node


def _sliced(m: "JitMachine", items: Node, part: Node) -> Node | None:
    is_fixed = m.is_fixed(part) or (part.op is Op.BUILD and all(map(m.is_fixed, part.inputs)))
    if type(part.value) is not slice or not is_fixed or not is_known(m, items):
        return None
    bounds = (part.value.start, part.value.stop, part.value.step)
    if part.value.step == 0 or not {*map(type, bounds)} <= {int, type(None)}:
        return None
    listed = m.elements(items)
    if (
        type(items.value) is tuple
        and len(listed[part.value]) == len(listed)
        and bounds[2] in (None, 1)
    ):
        return items
    return m.build(type(items.value), listed[part.value])


@follows(list.__add__, tuple.__add__, list.copy)
def _joined(m: "JitMachine", function: CMethod, /, *parts: Node) -> Node | None:
    kind = function.__objclass__
    if len(parts) != 1 + (function is not list.copy):
        return None
    if not all(m.type_of(part) is kind and is_known(m, part) for part in parts):
        return None
    return m.build(kind, [item for part in parts for item in m.elements(part)])
