"""C callables that `jit` follows symbolically, so that they need few guards and no copy.

Each takes the machine, the callable and its arguments, and gives None to leave the call to
the general case.
"""

import _abc  # type: ignore[import-not-found]
import copyreg
from collections import OrderedDict
from collections.abc import Callable
from operator import index as as_index
from types import GetSetDescriptorType
from typing import TYPE_CHECKING, Any, TypeVar

from sideeffect.compiler.inert import require_key
from sideeffect.compiler.mappings import DictPlace, KeyedPlace
from sideeffect.compiler.places import UNKNOWN, copier_of
from sideeffect.compiler.sequences import ListPlace
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, const
from sideeffect.interpreter.callees import Model
from sideeffect.interpreter.iteration import drain
from sideeffect.interpreter.operators import ARITHMETIC, NOT_IMPLEMENTED
from sideeffect.interpreter.shapes import is_subclass

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

F = TypeVar("F", bound=Callable[..., Node | None])
FOLLOWED: dict[int, Model] = {}
"""By the `id` of the callable, which is a builtin and so lives for ever."""


def follows(*functions: object) -> Callable[[F], F]:
    def register(body: F) -> F:
        FOLLOWED.update(dict.fromkeys(map(id, functions), Model(body, True)))
        return body

    return register


def _keyed(m: "JitMachine", function: Any, container: Node, key: Node) -> Any:
    """The place of a dict or set, if the call touches just this key of it."""
    cls = m.type_of(container)
    writes = function.__name__ not in ("get", "__getitem__", "__contains__")
    if writes and is_subclass(cls, OrderedDict):
        if cls is not OrderedDict or function.__objclass__ is not OrderedDict:
            return None
    return m.place(container) if require_key(m, key) else None


@follows(dict.__getitem__)
def _subscript(m: "JitMachine", function: Any, mapping: Node, key: Node, /) -> Node | None:
    place = _keyed(m, function, mapping, key)
    if place is None:
        return None
    return place.find(key) or _missing(m, key)


def _missing(m: "JitMachine", key: Node) -> Node:
    raise m.error(KeyError, key)


@follows(dict.get)
def _get(
    m: "JitMachine", function: Any, mapping: Node, key: Node, default: Node = NONE, /
) -> Node | None:
    place: DictPlace | None = _keyed(m, function, mapping, key)
    if place is None:
        return None
    if type(default.value) in ATOMS and place.entry(key) is UNKNOWN:
        return place.base_get(key, default)
    return place.find(key) or default


@follows(dict.__contains__, set.__contains__)
def _contains(m: "JitMachine", function: Any, container: Node, key: Node, /) -> Node | None:
    place: KeyedPlace | None = _keyed(m, function, container, key)
    return place and place.has(key)


@follows(dict.__setitem__, OrderedDict.__setitem__)
def _put(m: "JitMachine", function: Any, mapping: Node, key: Node, value: Node, /) -> Node | None:
    place: DictPlace | None = _keyed(m, function, mapping, key)
    if place is None:
        return None
    place.put(key, value)
    return NONE


@follows(dict.pop, dict.__delitem__, OrderedDict.pop, OrderedDict.__delitem__)
def _pop(
    m: "JitMachine", function: Any, mapping: Node, key: Node, /, *default: Node
) -> Node | None:
    place: DictPlace | None = _keyed(m, function, mapping, key)
    if place is None or len(default) > (function.__name__ == "pop"):
        return None
    value = place.find(key)
    if value is None:
        return default[0] if default else _missing(m, key)
    place.put(key, None)
    return value if function.__name__ == "pop" else NONE


@follows(dict.setdefault, OrderedDict.setdefault)
def _setdefault(
    m: "JitMachine", function: Any, mapping: Node, key: Node, default: Node = NONE, /
) -> Node | None:
    place: DictPlace | None = _keyed(m, function, mapping, key)
    if place is None:
        return None
    value = place.find(key)
    if value is None:
        place.put(key, default)
    return value or default


@follows(OrderedDict.move_to_end)
def _move(
    m: "JitMachine", function: Any, mapping: Node, /, key: Node, last: Node | None = None
) -> Node | None:
    place: DictPlace | None = _keyed(m, function, mapping, key)
    if place is None or place.find(key) is None:
        return None
    place.moves += 1
    place.change(function, key, const(last is None or m.truth(last)))
    return NONE


@follows(dict.update)
def _update(
    m: "JitMachine", function: Any, mapping: Node, /, *sources: Node, **named: Node
) -> Node | None:
    if len(sources) > 1 or is_subclass(m.type_of(mapping), OrderedDict):
        return None
    if sources and not (m.type_of(sources[0]) is dict and m.place(sources[0]).complete):
        return None
    pairs = [
        *(m.entries(sources[0]) if sources else ()),
        *((const(k), v) for k, v in named.items()),
    ]
    for key, value in pairs:
        m.place(mapping).put(key, value)
    return NONE


@follows(set.add, set.discard, set.remove)
def _change_member(m: "JitMachine", function: Any, members: Node, member: Node, /) -> Node | None:
    place = _keyed(m, function, members, member)
    if place is None:
        return None
    if function is set.remove and not m.test(place.has(member)):
        _missing(m, member)
    place.put(set.add if function is set.add else set.discard, member)
    return NONE


@follows(dict.__len__, list.__len__, set.__len__)
def _length(m: "JitMachine", _: Any, container: Node, /) -> Node:
    return m.place(container).size()  # type: ignore[no-any-return]


@follows(tuple.__len__)
def _tuple_length(m: "JitMachine", function: Any, items: Node, /) -> Node:
    if items.op in (Op.BUILD, Op.CONST) or items in m.tuples:
        return const(function(items.value))
    return m.ask(len if type(items.value) is tuple else function, items)


@follows(tuple.__getitem__)
def _tuple_item(m: "JitMachine", _: Any, items: Node, index: Node, /) -> Node | None:
    size = tuple.__len__(items.value)
    if m.type_of(index) is int and -size <= index.value < size:
        return m.tuple_item(items, index)
    return None


def _indexed(m: "JitMachine", items: Node, index: Node) -> ListPlace | None:
    place: ListPlace = m.place(items)
    return place if m.type_of(index) is int and place.reaches(index) else None


@follows(list.__getitem__)
def _list_item(m: "JitMachine", _: Any, items: Node, index: Node, /) -> Node | None:
    place = _indexed(m, items, index)
    return place and place.at(index)


@follows(list.__setitem__)
def _store_item(m: "JitMachine", _: Any, items: Node, index: Node, value: Node, /) -> Node | None:
    place = _indexed(m, items, index)
    if place is None:
        return None
    place.put(index, value)
    return NONE


@follows(list.append)
def _append(m: "JitMachine", _: Any, items: Node, value: Node, /) -> Node:
    m.place(items).append(value)
    return NONE


@follows(list.pop)
def _pop_last(m: "JitMachine", _: Any, items: Node, /) -> Node | None:
    place: ListPlace = m.place(items)
    return place.pop() if place.length() else None


def is_known(m: "JitMachine", node: Node) -> bool:
    """Whether the items of a list or tuple can be listed with no guard on its length."""
    if m.type_of(node) is list:
        return m.place(node).complete  # type: ignore[no-any-return]
    return type(node.value) is tuple and node.op in (Op.BUILD, Op.CONST)


@follows(list.extend, list.__iadd__)
def _extend(m: "JitMachine", function: Any, items: Node, source: Node, /) -> Node | None:
    place: ListPlace = m.place(items)
    if is_known(m, source):
        for item in list(m.elements(source)):
            place.append(item)
    elif m.is_virtual(source):
        while (found := m.advance(source)) is not None:
            m.charge(1)
            place.append(found)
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
def _named_tuple(m: "JitMachine", function: Any, cls: Node, source: Node, /) -> Node | None:
    if not (is_subclass(m.type_of(cls), type) and is_known(m, source)):
        return None
    if not is_subclass(m.pin(cls), tuple) or cls.value.__dictoffset__:
        return None
    items = m.elements(source)
    node = m.make(function, const(cls.value), m.build(tuple, items))
    m.typed.add(node)
    m.tuples[node] = items
    return node


@follows(
    dict.keys, dict.values, dict.items, OrderedDict.keys, OrderedDict.values, OrderedDict.items
)
def _view(m: "JitMachine", function: Any, mapping: Node, /) -> Node | None:
    cls = m.type_of(mapping)
    if is_subclass(cls, OrderedDict) and (cls is not OrderedDict or function.__objclass__ is dict):
        return None
    node = m.ask(function, mapping, settled=False)
    m.views[node] = (function, mapping)
    return node


@follows(as_index)
def _as_index(m: "JitMachine", _: Any, number: Node, /) -> Node | None:
    return number if m.type_of(number) is int else None


@follows(GetSetDescriptorType.__get__)
def _field(m: "JitMachine", function: Any, descriptor: Node, owner: Node, /) -> Node | None:
    """The getter of a stream or a deque reads what the segment may have changed."""
    if descriptor.value.__name__ in ("__annotations__", "__annotate__", "__value__"):
        m.unguarded(f"reads `{descriptor.value.__name__}`, which may be computed by Python code")
    if copier_of(m.type_of(owner)) is None:
        return None
    return m.natively(function, descriptor, m.place(owner).view())


@follows(_abc._abc_instancecheck, _abc._abc_subclasscheck)
def _is_virtual_subclass(
    m: "JitMachine", function: Any, cls: Node, subject: Node, /
) -> Node | None:
    """An ABC caches its answer for a class, until some class is registered with any ABC."""
    if function is _abc._abc_subclasscheck:
        m.pin(subject)
    elif (m.lookup(m.shape_of(subject), "__class__") or NONE).value is not _CLASS:
        m.unguarded("asks an ABC about an object that has a `__class__` of its own")
    m.pin(cls)
    m.pin(m.ask(_abc.get_cache_token))
    box, error = m.evaluate(function, (cls, subject), (), m.resolve(function).rule.trusts)  # type: ignore[union-attr]
    if error is not None:
        m.unguarded("asks an ABC about something else than a class")
    return const(box[0])


_CLASS = object.__dict__["__class__"]


def _slots(kinds: tuple[type, ...], names: str) -> list[object]:
    found = (kind.__dict__.get(f"__{name}__") for kind in kinds for name in names.split())
    return [slot for slot in found if slot is not None]


_ORDERINGS = "eq ne lt le gt ge"
_NUMERIC = " ".join(side + name for name in ARITHMETIC.values() for side in ("", "r"))


@follows(*_slots((int, bool, float, complex), f"{_ORDERINGS} {_NUMERIC}"))
@follows(*_slots((str, dict, set, frozenset), _ORDERINGS))
def _declines(m: "JitMachine", function: Any, left: Node, right: Node, /) -> Node | None:
    """These look at nothing but the type of an operand that is no builtin."""
    if any(sum(fixed for _, _, fixed in m.shape_of(node).bases) == 1 for node in (left, right)):
        if m.evaluate(function, (left, right))[0] == [NotImplemented]:
            return NOT_IMPLEMENTED
    return None


_PICKLING = ("__reduce__", "__getstate__", "__getattribute__")
_ABSENT_HOOKS = ("__getnewargs__", "__getnewargs_ex__", "__slots__", "__getattr__")


def reduce_instance(m: "JitMachine", function: Any, owner: Node, protocol: Node, /) -> Node:
    """`object.__reduce_ex__` of a plain instance, as `copy` calls it."""
    shape = m.shape_of(owner)
    space = m.space_of(owner, shape) if len(shape.bases) > 1 else None
    if (
        space is None
        or sum(fixed for _, _, fixed in shape.bases) > 1
        or m.type_of(protocol) is not int
        or m.pin(protocol) < 2
        or any(
            (m.lookup(shape, name) or NONE).value is not vars(object)[name] for name in _PICKLING
        )
        or any(m.lookup(shape, name) for name in _ABSENT_HOOKS)
        or any(m.load(Op.ATTR, owner, space, name) for name in _PICKLING[:2])
    ):
        m.unguarded("copies or pickles an object that is not a plain instance")
    place = m.attributes(owner, space)
    state = place.own if m.truth(place.size()) else NONE
    maker = const(copyreg.__newobj__)  # type: ignore[attr-defined]
    return m.build(tuple, (maker, m.build(tuple, (const(shape.target),)), state, NONE, NONE))
