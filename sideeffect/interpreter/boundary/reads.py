"""Prepares for C code that may read all of a value.

The walk logs the containers in it, so that a commit can tell if they have changed, and patches
the special methods that C may call on what they hold. Each object is walked once in a run.
"""

from collections.abc import Sequence
from gc import get_referents
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodWrapperType,
    ModuleType,
)
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, const
from sideeffect.graph.preview import full_name, name_of_type
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary.callbacks import expect
from sideeffect.interpreter.shapes import Shape, is_subclass
from sideeffect.rules import Action
from sideeffect.rules.c_types import Held
from sideeffect.rules.readings import names_of_class, rely_on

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
_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or".split()
_OTHER_HOOKS = "neg pos abs invert round trunc floor ceil complex bytes fspath contains call reduce"
_ALL_HOOKS = sorted(
    _USUAL_HOOKS
    | {f"__{side}{name}__" for name in _OPERATORS for side in ("", "r")}
    | {f"__{name}__" for name in (*_OTHER_HOOKS.split(), "reduce_ex", "getstate", "module")}
)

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
    shape.asked += _ALL_HOOKS  # one that is missing may be added before the commit
    rely_on(m, const(shape.target), names_of_class, ".__name__")
    for base, space, fixed in shape.bases:
        for name, hook in () if fixed else list(space.items()):
            if name in _USUAL_HOOKS:
                m.lookup(shape, name)
                expect(m, hook)
            if (
                type(name) is str
                and name[:2] == "__"
                and name != "__new__"
                and _hides_write(m, hook)
            ):
                m.refuse(
                    Code.UNTRACED_CALLBACK,
                    f"{name_of_type(base)}.{name} is C code that may write, and C code may call it",
                    "Define it as a Python method.",
                )


def _hides_write(m: "Machine", hook: Any) -> bool:
    if type(hook) is staticmethod:
        hook = hook.__func__
    if type(hook) in (BuiltinFunctionType, MethodWrapperType):
        rule = m.registry.rule_for(hook)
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
        if not shape.fixed and id(value) not in m.classed:
            m.note_class(node if node.value is value else const(value))
        is_ordinary = len(c_bases(shape)) == 1
        if is_ordinary:  # C reads it only through its own methods
            continue
        old = id(value) not in record.new
        iterator = is_c_iterator(m, value) or type(value) in GENERATORS
        if iterator and old:
            if iterates or id(value) in m.copies:
                m.refuse_iterator(value)
            continue
        walked[id(value)] = value
        holds: Held | None = get_referents if iterator and type(value) not in GENERATORS else None
        for c_type in m.registry.c_types(type(value)):
            holds = holds or c_type.holds
            if c_type.sighted is not None:
                c_type.sighted(m, value)
        if (log := record.log_of(value, node)) is not None:
            log.whole = True
        if holds is not None:
            inside = holds(value)
            m.fuel -= len(inside) >> 4
            if not ATOMS.issuperset(map(type, inside)):
                pending += [item for item in inside if not issubclass(type(item), type)]
                pending += [item for item in inside if _has_own_metaclass(item, value)]


def _has_own_metaclass(item: object, holder: object) -> bool:
    return type(item) is not type and issubclass(type(item), type) and item is not type(holder)


def read_attributes(m: "Machine", owner: Node) -> None:
    """Log that C code reads all of an instance's attributes, in its dict and in its slots."""
    shape = m.shape_of(owner)
    if not is_subclass(shape.target, type) and (space := m.space_of(owner, shape)) is not None:
        m.attribute_log(Op.ATTR, owner, space).whole = True
    for _, members, fixed in shape.bases:
        for name, slot in () if fixed else list(members.items()):
            if type(slot) is MemberDescriptorType:
                m.load_member(owner, slot, name)


def read_deeply(m: "Machine", node: Node, hooks: Sequence[str]) -> None:
    """As `read_all`, for C code that also reads the attributes of ordinary instances."""
    pending, seen = [node.value], set()
    while pending:
        item = pending.pop()
        kind = type(item)
        if kind in ATOMS or id(item) in seen or kind is FunctionType or kind is ModuleType:
            continue
        seen.add(id(item))
        if is_subclass(kind, type):
            continue
        holder = m.foreign(item, "read", node)
        read_all(m, holder)
        for name in hooks:
            hook = (m.special(kind, name) or NONE).value
            expect(m, hook)
            if type(hook) in METHOD_TYPES:
                m.resolve(hook).require(m)
        read_attributes(m, holder)
        if not m.is_c_iterator(item) and kind not in GENERATORS:
            pending += get_referents(item)
        m.spend(0)
