"""Slots and helpers of the object model, which look only at classes."""

import _abc  # type: ignore[import-not-found]
import copyreg
import math
from functools import partial
from operator import index as as_index
from operator import methodcaller
from types import FunctionType, GetSetDescriptorType, SimpleNamespace
from typing import TYPE_CHECKING

from sideeffect.compiler import runtime
from sideeffect.compiler.call_table import follows, substitutes
from sideeffect.compiler.places import copier_of
from sideeffect.compiler.runtime import CFunction
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.graph.operators import ARITHMETIC
from sideeffect.interpreter.language.operators import NOT_IMPLEMENTED
from sideeffect.interpreter.shapes import is_subclass

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine


@follows(as_index)
def _as_index(m: "JitMachine", _: object, number: Node, /) -> Node | None:
    return number if m.type_of(number) is int else None


@follows(id)
def _address(m: "JitMachine", _: object, subject: Node, /) -> None:
    if type(subject.value) is tuple and id(subject.value) in m.transient:
        m.unguarded("takes the `id` of a new tuple, where CPython may use one tuple again")


@follows(GetSetDescriptorType.__get__)
def _field(m: "JitMachine", function: CFunction, descriptor: Node, owner: Node, /) -> Node | None:
    """The getter of a stream or a deque reads what the segment may have changed."""
    if descriptor.value.__name__ in ("__annotations__", "__annotate__", "__value__"):
        m.unguarded(f"reads `{descriptor.value.__name__}`, which may be computed by Python code")
    if copier_of(m.registry, m.type_of(owner)) is None:
        return None
    view = m.place(owner).view()
    if view.value is not owner.value:
        if descriptor.value.__name__ == "newlines" or type(view.value) is not type(owner.value):
            m.unguarded(f"reads `{descriptor.value.__name__}` of an object that it has changed")
    return m.natively(function, descriptor, view)


_UNION = type(int | str)


@follows(type.__or__, type.__ror__, _UNION.__or__, _UNION.__ror__)
def _union(m: "JitMachine", function: CFunction, left: Node, right: Node, /) -> Node | None:
    kinds = [m.type_of(node) for node in (left, right)]
    if not all(kind in (_UNION, type(None)) or _compares_plainly(m, kind) for kind in kinds):
        return None
    return const(function(m.pin(left), m.pin(right)))


def _compares_plainly(m: "JitMachine", meta: type) -> bool:
    """Whether it is a metaclass whose classes a union can hash and compare with no Python code."""
    return is_subclass(meta, type) and all(
        (m.lookup(m.shape(meta), name) or NONE).value is vars(object)[name]
        for name in ("__eq__", "__hash__")
    )


@follows(SimpleNamespace.__eq__, SimpleNamespace.__ne__)
def _same_names(m: "JitMachine", function: CFunction, left: Node, right: Node, /) -> Node | None:
    if not m.type_of(left) is m.type_of(right) is SimpleNamespace:
        return None
    spaces = [m.get_attr(node, "__dict__") for node in (left, right)]
    return m.call(const(getattr(dict, function.__name__)), spaces)


@follows(partial)
def _partial(m: "JitMachine", _: object, inner: Node, /, *args: Node, **named: Node) -> None:
    """A partial of a partial copies the keywords of that one."""
    if is_subclass(m.type_of(inner), partial):
        held = m.get_attr(inner, "keywords")
        own = [place for place in m.places.values() if place.node.value is inner.value]
        if m.place(held).view().value is not held.value or any(p.written for p in own):
            m.unguarded("makes a partial of one that it has changed")


@substitutes(methodcaller.__call__)
def _call_method(m: "JitMachine", _: object, caller: Node, owner: Node, /) -> Node:
    if caller.op is Op.CALL and caller.inputs[0].value is methodcaller:
        given, keywords = list(caller.inputs[1:]), caller.detail
    else:
        make, args = m.pin(caller).__reduce__()
        named = make.keywords if type(make) is partial else {}
        given = list(map(const, (*getattr(make, "args", ()), *args, *named.values())))
        keywords = tuple(named)
    name, *positional = given[: len(given) - len(keywords)]
    kwargs = dict(zip(keywords, given[len(positional) + 1 :], strict=True))
    return m.call(m.call(const(getattr), (owner, name)), positional, kwargs)


@follows(BaseExceptionGroup.split, BaseExceptionGroup.subgroup)
def _subgroup(m: "JitMachine", function: CFunction, group: Node, test: Node, /) -> Node | None:
    """The parts take their tracebacks, causes and notes from the real groups."""
    by_function = function is BaseExceptionGroup.subgroup and m.type_of(test) is FunctionType
    kept = []

    def walk(error: Node) -> None:
        if by_function and m.truth(m.call(test, (error,))):
            kept.append(error)
        elif m.is_a(error, BaseExceptionGroup):
            places = (m.members(error), m.place(m.get_attr(error, "__dict__")))
            if type(error.value) not in _GROUPS or any(p.written and not p.is_new for p in places):
                m.unguarded("splits an exception group that is not builtin, or has changed")
            for place in places:
                place.touch()
            for inner in m.elements(m.get_attr(error, "exceptions")):
                walk(inner)

    walk(group)
    if not by_function:
        return None
    return m.check("fails to split an exception group", runtime.subgroup_of, group, *kept)


_GROUPS = (BaseExceptionGroup, ExceptionGroup)


@follows(abs, round, float, int, math.ceil, math.floor, math.trunc)
def _convert(m: "JitMachine", function: CFunction, number: Node, /) -> Node | None:
    """These do nothing but call one special method."""
    method = m.lookup(m.shape_of(number), f"__{function.__name__}__")
    if method is None or type(method.value) is not FunctionType:
        return None
    result = m.call_special(method, number)
    if type(function) is type and m.type_of(result) is not function:
        m.unguarded("has a special method that returns an unusual type")
    return result


@follows(_abc._abc_instancecheck, _abc._abc_subclasscheck)
def _is_virtual_subclass(
    m: "JitMachine", function: CFunction, cls: Node, subject: Node, /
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
def _declines(m: "JitMachine", function: CFunction, left: Node, right: Node, /) -> Node | None:
    """These look at nothing but the type of an operand that is no builtin."""
    if any(sum(fixed for _, _, fixed in m.shape_of(node).bases) == 1 for node in (left, right)):
        if m.evaluate(function, (left, right))[0] == [NotImplemented]:
            return NOT_IMPLEMENTED
    return None


_PICKLING = ("__reduce__", "__getstate__", "__getattribute__")
_ABSENT_HOOKS = ("__getnewargs__", "__getnewargs_ex__", "__slots__", "__getattr__")


@substitutes(object.__reduce_ex__)
def _reduce_instance(m: "JitMachine", function: CFunction, owner: Node, protocol: Node, /) -> Node:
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
    m: "JitMachine", function: CFunction, owner: Node, /, *args: Node, **named: Node
) -> Node | None:
    """Whether it takes more arguments depends on which of these two the class has replaced."""
    for name in ("__new__", "__init__"):
        m.lookup(m.shape_of(owner), name)
    error = m.evaluate(function, (owner, *args, *named.values()), tuple(named))[1]
    return NONE if error is None else None
