"""Slots and helpers of the object model, which look only at classes."""

import _abc  # type: ignore[import-not-found]
import copyreg
from operator import index as as_index
from types import GetSetDescriptorType
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.following import follows
from sideeffect.compiler.places import copier_of
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.interpreter.operators import ARITHMETIC, NOT_IMPLEMENTED

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine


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


@follows(object.__init__)
def _initialize(
    m: "JitMachine", function: Any, owner: Node, /, *args: Node, **named: Node
) -> Node | None:
    """Whether it takes more arguments depends on which of these two the class has replaced."""
    for name in ("__new__", "__init__"):
        m.lookup(m.shape_of(owner), name)
    error = m.evaluate(function, (owner, *args, *named.values()), tuple(named))[1]
    return NONE if error is None else None
