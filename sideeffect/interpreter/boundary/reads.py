"""Prepares for C code that may read all of a value.

The walk logs the containers in it, so that a commit can tell if they have changed, and patches
the special methods that C may call on what they hold. Each object is walked once in a run.
"""

from collections.abc import Callable
from gc import get_referents
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CoroutineType,
    GeneratorType,
    MethodWrapperType,
)
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, Node
from sideeffect.graph.preview import full_name, name_of_type
from sideeffect.interpreter.boundary.callbacks import expect
from sideeffect.interpreter.shapes import Shape
from sideeffect.rules import Action, rule_for

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

GENERATORS = (GeneratorType, CoroutineType, AsyncGeneratorType)

_USUAL_HOOKS = frozenset(
    [
        "__hash__",
        "__eq__",
        "__ne__",
        "__lt__",
        "__le__",
        "__gt__",
        "__ge__",
        "__repr__",
        "__str__",
        "__format__",
        "__bool__",
        "__len__",
        "__iter__",
        "__next__",
        "__getitem__",
        "__index__",
        "__int__",
        "__float__",
        "__add__",
        "__radd__",
        "__getattr__",
        "__getattribute__",
        "__length_hint__",
        "__reversed__",
        "keys",
    ]
)
"""Patched in advance. Another one costs a fresh start of the run when C first calls it."""

VIEWS = frozenset(
    f"builtins.{name}"
    for name in [
        "dict_keys",
        "dict_values",
        "dict_items",
        "odict_keys",
        "odict_values",
        "odict_items",
        "mappingproxy",
    ]
)
_HOLDERS = VIEWS | {
    *(f"builtins.{name}" for name in ("list", "tuple", "dict", "set", "frozenset", "slice")),
    *(f"builtins.{name}" for name in ("BaseException", "method", "cell")),
    "collections.deque",
    "functools.KeyWrapper",
    "functools.partial",
    "types.SimpleNamespace",
    "types.GenericAlias",
}


SIGHTINGS: dict[str, Callable[["Machine", Any], None]] = {}
"""By the full name of a C type: what a model does when C code may reach an instance of it."""


def c_bases(shape: Shape) -> frozenset[str]:
    names = shape.plans.get("<c bases>")
    if names is None:
        names = frozenset(full_name(base) for base, _, fixed in shape.bases if fixed)
        shape.plans["<c bases>"] = names
    return names


def is_c_iterator(m: "Machine", value: object) -> bool:
    """Whether C code would advance this with no Python code of the program's own to trace."""
    for _, space, fixed in m.shape(type(value)).bases:
        if "__next__" in space:
            return fixed
    return False


def admit(m: "Machine", shape: Shape) -> None:
    """Make ready for C code to call the special methods of a class."""
    shape.admitted = True
    for base, space, fixed in shape.bases:
        for name, hook in () if fixed else list(space.items()):
            if name in _USUAL_HOOKS:
                m.lookup(shape, name)
                expect(m, hook)
            if type(name) is str and name[:2] == "__" and name != "__new__" and _hides_write(hook):
                m.refuse(
                    Code.UNTRACED_CALLBACK,
                    f"{name_of_type(base)}.{name} is C code that may write, and C code may call it",
                    "Define it as a Python method.",
                )


def _hides_write(hook: Any) -> bool:
    if type(hook) is staticmethod:
        hook = hook.__func__
    if type(hook) in (BuiltinFunctionType, MethodWrapperType):
        rule = rule_for(hook)
        return rule is None or rule.action is not Action.PURE
    return full_name(type(hook)) == "functools.partial"


def read_all(m: "Machine", node: Node, iterates: bool = False) -> None:
    """`iterates` says that C might also advance an iterator that it finds."""
    record, walked = m.record, m.walked
    pending = [node.value]
    if m.unread:
        pending += [item.value for item in m.unread]
        m.unread.clear()
    while pending:
        value = pending.pop()
        if id(value) in walked or type(value) in ATOMS:
            continue
        m.fuel -= 1
        shape = m.shape(type(value))
        if not (shape.fixed or shape.admitted):
            admit(m, shape)
        bases = c_bases(shape)
        if len(bases) == 1:  # an ordinary instance: C reads it only through its own methods
            continue
        old = id(value) not in record.new
        iterator = is_c_iterator(m, value) or type(value) in GENERATORS
        if iterator and old:
            if iterates or id(value) in m.copies:
                m.refuse_iterator(value)
            continue
        walked[id(value)] = value
        for name in SIGHTINGS.keys() & bases:
            SIGHTINGS[name](m, value)
        if (log := record.log_of(value, node)) is not None:
            log.whole = True
        if not _HOLDERS.isdisjoint(bases) or (iterator and type(value) not in GENERATORS):
            inside = get_referents(value)
            m.fuel -= len(inside) >> 4
            if not ATOMS.issuperset(map(type, inside)):
                pending += [item for item in inside if not issubclass(type(item), type)]
                pending += [item for item in inside if _has_own_metaclass(item, value)]
        elif "numpy.ndarray" in bases and value.dtype.hasobject:
            pending += value.ravel().tolist()


def _has_own_metaclass(item: object, holder: object) -> bool:
    return type(item) is not type and issubclass(type(item), type) and item is not type(holder)
