"""Finds what the user's code can reach when a library runs it, with no tracer watching.

Flax calls a module's methods, and JAX the `tree_flatten` of a class. Before they do, that code is
read: each global, cell and attribute that it names is guarded, and code that could act on the
outside or change an old object is refused. The search goes by names, so it errs towards too much.
"""

import sys
from argparse import Namespace
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import cached_property, partial
from itertools import pairwise
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import TYPE_CHECKING, Any

import numpy as np

from sideeffect.backends.jax_callables import (
    CUSTOM_DERIVATIVES,
    FRAMEWORKS,
    JITTED,
    LIBRARIES,
    is_description,
    is_users,
    package_of,
)
from sideeffect.backends.jax_operations import ARRAYS, REF
from sideeffect.backends.jax_trees import (
    fields_of,
    is_compiled_by_flax,
    is_module,
    registration_of,
    slots_of,
)
from sideeffect.compiler.places import ANY
from sideeffect.compiler.runtime import is_of
from sideeffect.compiler.symbolic_calls.caches import WRAPPER
from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, const
from sideeffect.graph.preview import IMMUTABLE_TYPE, flags_of, name_of_type
from sideeffect.interpreter.frames import program_of
from sideeffect.record.logs import read_member, real_dict
from sideeffect.record.record import CELL_CONTENTS

if TYPE_CHECKING:
    from sideeffect.backends.jax_machine import JaxTracing

_PURE = LIBRARIES | frozenset(
    "builtins math cmath operator _operator functools _functools itertools typing abc enum string "
    "typing_extensions dataclasses collections contextlib copy types re numbers".split()
)
_ACTING_BUILTINS = frozenset("print open input exec eval globals breakpoint __import__".split())
_ACTING_NUMPY = frozenset("random load loadtxt save savez savetxt fromfile".split())
_MUTATORS = frozenset(
    "append extend insert pop remove clear sort reverse update setdefault popitem add discard fill "
    "__setitem__ __delitem__ __next__".split()
)
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__")
_NOT_CALLED = frozenset(
    (*_CONSTRUCTORS, "__repr__", "__str__", "__init_subclass__", "__annotate__")
)
_FLATTENERS = ("tree_flatten", "tree_flatten_with_keys", "tree_unflatten")
_LARGEST_TABLE = 1 << 20
"""In bytes: a NumPy array that is reached is compared whole in every call."""
_INSIDES: dict[type, Callable[[Any], Iterable[object]]] = {
    MethodType: lambda method: (method.__func__, method.__self__),
    staticmethod: lambda method: (method.__func__,),
    classmethod: lambda method: (method.__func__,),
    property: lambda attribute: (attribute.fget,),
    cached_property: lambda attribute: (attribute.func,),
    partial: lambda call: (call.func, call.args, *call.keywords.values()),
    MappingProxyType: lambda proxy: proxy.values(),
    **dict.fromkeys((JITTED, WRAPPER), lambda wrapper: (wrapper.__wrapped__,)),
    **dict.fromkeys(CUSTOM_DERIVATIVES, lambda function: vars(function).values()),
}


class Reach:
    """The search for one call. It changes nothing, and adds no guard until `guard` is called."""

    def __init__(self, m: "JaxTracing") -> None:
        self.m = m
        self.has_users_code = False
        self.codes: set[CodeType] = set()
        self.acts = ""
        """What the code uses that may act on the outside, or that cannot be guarded."""
        self.writes = ""
        """What the code may change."""
        self._slots: list[tuple[int, object, str, Callable[[], object]]] = []
        """What is read: the number of its place, its key, its name, and what guards it."""
        self._seen: dict[int, object] = {}
        self._names: set[str] = set()
        self._stored: set[str] = set()
        self._spaces: list[tuple[object, dict[Any, Any]]] = []
        """Classes, modules and plain instances, each with its fields that no name has led to."""
        self._fields: set[str] = set()
        self._changes_items = self._has_containers = self._has_instances = False
        self._stores_anywhere = False

    # Where the search starts

    def add(self, value: Any, trusted: bool = False) -> None:
        """A `trusted` value is inside a library's function. It matters if it is the user's."""
        kind = type(value)
        if kind in ATOMS or kind in ARRAYS or kind is REF or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if is_of(value, Enum | np.generic | frozenset | MemberDescriptorType) or is_description(
            value
        ):
            return
        if kind in _INSIDES or is_of(value, tuple | partial):
            inside = _INSIDES.get(partial if is_of(value, partial) else kind, iter)
            for part in inside(value):
                self.add(part, trusted or kind in CUSTOM_DERIVATIVES)
        elif kind is FunctionType:
            self._add_function(value, trusted)
        elif kind in (dict, list, OrderedDict, defaultdict, set, np.ndarray):
            self._add_container(value, trusted)
        elif is_of(value, type):
            self._add_class(value, _CONSTRUCTORS)
        else:
            self._add_object(value, trusted)

    def add_module_class(self, cls: type, is_called: bool) -> None:
        """A class whose instances the library is given. `is_called`: it may use their methods."""
        if not any(package_of(base) in FRAMEWORKS for base in cls.__mro__):
            if (registration := registration_of(cls)) is None:
                self.acts = self.acts or f"the pytree registration of {name_of_type(cls)}"
            for part in registration or ():
                self.add(part, trusted=True)
            self._add_class(cls, (*_FLATTENERS, *_CONSTRUCTORS), is_called)
        elif is_called:
            self._add_class(cls, ())

    def add_name(self, name: str) -> None:
        self._names.add(name)

    # The kinds of value

    def _add_function(self, function: FunctionType, trusted: bool) -> None:
        code = function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if not is_users(function) or code.co_filename == "<string>":  # as dataclasses write
            if not (trusted or package_of(function) in _PURE or code.co_filename == "<string>"):
                self.acts = self.acts or code.co_qualname
            for cell in cells.values():
                self.add(read_member(CELL_CONTENTS, cell), trusted=True)
            return
        self.has_users_code = True
        self.codes.add(code)
        m, space = self.m, function.__globals__
        self._slots.append((0, None, "", partial(m.open, const(function))))
        self.add((function.__defaults__, *(function.__kwdefaults__ or {}).values()))
        values = {name: read_member(CELL_CONTENTS, cell) for name, cell in cells.items()}
        for name in self._read(code):
            load = partial(m.load, Op.GLOBAL, m.namespace(space), space, name)
            self._slots.append((id(space), name, name, partial(_pin, m, load)))
            values.setdefault(name, space.get(name, MISSING))
            if name in space:
                self.add(space[name])
            elif name in _ACTING_BUILTINS:
                self.acts = self.acts or name
            elif name in ("getattr", "vars", "setattr"):
                self._names.add("*")
                self._stores_anywhere |= name == "setattr"
        for name, cell in cells.items():
            if name != "__class__":
                load = partial(m.load_member, const(cell, name), CELL_CONTENTS, name, Op.CELL)
                self._slots.append((-id(cell), CELL_CONTENTS, name, partial(_pin, m, load)))
                self.add(values[name])
        for name, attribute in _dotted(code):
            if values.get(name) is np and attribute in _ACTING_NUMPY:
                self.acts = self.acts or f"numpy.{attribute}"

    def _read(self, code: CodeType) -> list[str]:
        """Note what some code does. Gives the globals that it loads."""
        found = []
        for inner in _with_nested(code):
            routine = program_of(inner).routine
            self._names.update(inner.co_names, (x for x in inner.co_consts if type(x) is str))
            self._changes_items |= not _MUTATORS.isdisjoint(inner.co_names)
            for last, op in pairwise((None, *routine.instructions)):
                if isinstance(op, ins.LoadGlobal | ins.LoadName):
                    found.append(op.name)
                elif isinstance(op, ins.StoreAttr | ins.DeleteAttr):
                    self._stored.add(op.name)
                    owner = last.cell if isinstance(last, ins.LoadCell) else op.owner
                    self._stores_anywhere |= owner != 0  # which is `self`
                elif isinstance(op, ins.StoreItem | ins.DeleteItem):
                    self._changes_items = True
                elif isinstance(op, ins.StoreGlobal | ins.DeleteGlobal):
                    self.writes = op.name
                elif isinstance(op, ins.StoreCell) and routine.names[op.cell] in code.co_freevars:
                    self.writes = routine.names[op.cell]
                elif isinstance(op, ins.Import) and op.name.partition(".")[0] not in _PURE:
                    self.acts = self.acts or op.name
        return list(dict.fromkeys(found))

    def _add_container(self, value: Any, trusted: bool) -> None:
        kind = type(value)
        if kind is np.ndarray and (value.nbytes > _LARGEST_TABLE or value.dtype.hasobject):
            self.acts = self.acts or "a large NumPy array"
        if not trusted or kind is np.ndarray:
            self._has_containers |= not trusted
            guard = partial(_pin_contents, self.m, const(value))
            self._slots.append((id(value), ANY, name_of_type(kind), guard))
        if kind is not np.ndarray:
            for item in list(value.values() if isinstance(value, dict) else value):
                self.add(item, trusted)

    def _add_class(self, cls: type, first: Iterable[str], is_called: bool = True) -> None:
        """Python and the frameworks call special methods, and those that they define themselves."""
        own = [base for base in cls.__mro__ if not _is_known(base)]
        inherited = [real_dict(base) for base in cls.__mro__ if package_of(base) in FRAMEWORKS]
        for base in own:
            fields = {k: x for k, x in real_dict(base).items() if not k.startswith("_abc")}
            for name, item in list(fields.items()):
                is_hook = name.startswith("__") or any(name in space for space in inherited)
                is_code = type(item) is FunctionType and name not in _NOT_CALLED
                if name in first or (is_called and is_hook and is_code):
                    self._take(base, fields, name)
            self._fields.update(fields)
            self._spaces.append((base, {k: x for k, x in fields.items() if k[:2] != "__"}))

    def _add_object(self, value: Any, trusted: bool) -> None:
        kind = type(value)
        home = value.__name__ if kind is ModuleType else kind.__module__
        if kind is BuiltinFunctionType:
            home = value.__module__ or "a C method"
            if value.__name__ in _ACTING_BUILTINS and not trusted:
                self.acts = self.acts or value.__name__
        is_known = home.partition(".")[0] in _PURE and not home.startswith("numpy.random")
        is_standard = home.partition(".")[0] in sys.stdlib_module_names and kind is not Namespace
        if is_module(value) and not (trusted and is_known):
            self._add_fields(value, fields_of(value) or {}, by_name=False)
            self._add_class(kind, ())
        elif is_compiled_by_flax(kind):
            self.add(tuple(vars(value).values()), trusted=True)
        elif kind is ModuleType and not is_known and not is_standard:
            self._add_fields(value, dict(vars(value)), by_name=True)
        elif kind is SimpleNamespace or not (is_known or is_standard or _is_known(kind)):
            is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
            self.has_users_code = True
            self._has_instances |= not is_frozen
            slots = {slot: read_member(slot, value) for slot in slots_of(kind)}
            self._add_fields(value, slots | getattr(value, "__dict__", {}), by_name=True)
            self._add_class(kind, ())
        elif not (is_known or trusted):
            self.acts = self.acts or getattr(value, "__name__", name_of_type(kind))

    def _add_fields(self, owner: object, fields: dict[Any, Any], by_name: bool) -> None:
        if by_name:
            self._fields.update(map(_name_of, fields))
            self._spaces.append((owner, fields))
        for key in () if by_name else list(fields):
            self._take(owner, fields, key)

    def _take(self, owner: Any, fields: dict[Any, Any], key: Any) -> None:
        m, name = self.m, _name_of(key)
        load: Callable[[], Node | None]
        if type(key) is not str:
            number, load = -id(owner), partial(m.load_member, const(owner), key, name)
        elif is_of(owner, type):
            number, load = (
                id(real_dict(owner)),
                partial(m.find_in_class, owner, real_dict(owner), key),
            )
        else:
            space = object.__getattribute__(owner, "__dict__")
            number, load = id(space), partial(m.load, Op.ATTR, const(owner), space, key)
        self._slots.append((number, key, name, partial(_pin, m, load)))
        self.add(fields.pop(key))

    # The outcome

    def finish(self) -> None:
        """Follow the names that have been found, until they lead to nothing new."""
        while found := [
            (owner, fields, key)
            for owner, fields in self._spaces
            for key in fields
            if _name_of(key) in self._names
            or ("*" in self._names and not is_of(owner, type | ModuleType))
        ]:
            for owner, fields, key in found:
                self._take(owner, fields, key)
        stored = self._stored & self._fields
        self.writes = self.writes or min(stored, default="")
        if self._has_instances and self._stores_anywhere:
            self.writes = self.writes or "an attribute"
        if self._changes_items and self._has_containers:
            self.writes = self.writes or "a container"

    def clash(self, with_reads: bool = False) -> str:
        """The name of something that is reached, and that the segment has written, or read."""
        for number, key, name, _ in self._slots:
            if (place := self.m.places.get(number)) is not None:
                used = place.read if with_reads else place.written
                if key in used or ANY in used or (key is ANY and used):
                    return name
        return ""

    def guard(self) -> None:
        for *_, guard in self._slots:
            guard()


def _is_known(cls: type) -> bool:
    return bool(flags_of(cls) & IMMUTABLE_TYPE) or package_of(cls) in _PURE


def _name_of(key: Any) -> str:
    return key if type(key) is str else str(key.__name__)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if type(inner) is CodeType:
            yield from _with_nested(inner)


def _dotted(code: CodeType) -> Iterator[tuple[str, str]]:
    """Each global or free variable that an attribute is loaded from, with that attribute."""
    for inner in _with_nested(code):
        routine = program_of(inner).routine
        for first, second in pairwise(routine.instructions):
            if isinstance(second, ins.LoadAttr) and isinstance(first, ins.LoadGlobal):
                yield first.name, second.name
            elif isinstance(second, ins.LoadAttr) and isinstance(first, ins.LoadCell):
                yield routine.names[first.cell], second.name


def _pin(m: "JaxTracing", load: Callable[[], Node | None]) -> None:
    if (node := load()) is not None:
        m.pin(node)


def _contents(table: Any) -> object:
    return frozenset(table) if type(table) is set else (table.shape, table.dtype, table.tobytes())


def _pin_contents(m: "JaxTracing", node: Node) -> None:
    if type(node.value) in (set, np.ndarray):
        contents = m.ask(_contents, node)
        m.holds(contents, "==", const(contents.value))
    else:
        is_list = type(node.value) is list
        for item in m.elements(node) if is_list else (item for _, item in m.entries(node)):
            m.pin(item)
