"""Objects of this process as values: the function given to `analyze`, and the standard library.

Nothing here runs code of theirs, so objects are told apart by `type` and never by `isinstance`.
"""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from sideeffect.analysis.source import hints
from sideeffect.analysis.source.entities import (
    Class,
    Field,
    Function,
    Module,
    Native,
    Partial,
    Wrapped,
    memoised,
    nested_code,
)
from sideeffect.analysis.source.stdlib import is_library_file, is_standard
from sideeffect.analysis.source.terms import OPAQUE, Term
from sideeffect.analysis.source.values import ITEMS, Bound, Hint, Place, Value, union
from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.rules.names import CYTHON, is_c_type, owner_of

if TYPE_CHECKING:
    from sideeffect.analysis.source.program import Program


module_namespace = vars(types.ModuleType)["__dict__"].__get__
_qualname_of = vars(type)["__qualname__"].__get__
_CACHE_WRAPPER = type(functools.cache(len))
_BINDING = (types.MethodDescriptorType, types.WrapperDescriptorType)
_SLOTS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_SAMPLE = 64
"""Containers of at most so many items have their items' classes noted."""


def is_generated(member: object) -> bool:
    """Whether `dataclass` wrote this method."""
    if type(member) is not types.FunctionType:
        return False
    inner = vars(member).get("__wrapped__", member)
    return type(inner) is types.FunctionType and "__create_fn__" in inner.__code__.co_qualname


class Live:
    """Makes one scope for each module, class and function of this process that is met."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._namespaces: dict[Place, dict[str, object]] = {}
        self.declared: dict[int, Native] = {}
        """The user's rules for callable objects, by `id`."""
        # By `id`. Each entry holds its object too, so that no other can take that `id`.
        self._modules: dict[int, tuple[object, Module]] = {}
        self._classes: dict[int, tuple[object, Class]] = {}
        self._functions: dict[int, tuple[object, Function]] = {}

    def module(self, namespace: dict[str, object]) -> Module:
        if id(namespace) not in self._modules:
            name, file = namespace.get("__name__"), namespace.get("__file__")
            module = Module(self.program, name if type(name) is str else "<globals>")
            module.namespace = self._namespaces[module.place] = namespace
            if type(package := namespace.get("__package__")) is str:
                module.package = package
            module.is_library = is_standard(module.name) and (
                type(file) is not str or is_library_file(file)
            )
            self._modules[id(namespace)] = (namespace, module)
        return self._modules[id(namespace)][1]

    def cls(self, live: type) -> Class:
        if id(live) not in self._classes:
            native = is_c_type(live)
            home = live.__module__ if native else dict_of_type(live).get("__module__")
            module = sys.modules.get(home) if type(home) is str else None
            is_module = issubclass(type(module), types.ModuleType)
            scope = self.module(module_namespace(module) if is_module else {"__name__": home})
            cls = Class(self.program, _qualname_of(live), None, scope)
            cls.live, cls.is_native = live, native
            members = dict_of_type(live).items()
            cls.namespace = {name: each for name, each in members if not is_generated(each)}
            self._classes[id(live)] = (live, cls)
        return self._classes[id(live)][1]

    def mro(self, live: type) -> list[Class]:
        return [self.cls(base) for base in mro_of(live)]

    def function(self, live: types.FunctionType) -> Function:
        if id(live) not in self._functions:
            code = live.__code__
            function = Function(self.program, code, self.module(live.__globals__))
            self._functions[id(live)] = (live, function)
            for name, cell in zip(code.co_freevars, live.__closure__ or (), strict=True):
                try:
                    function.closure[name] = Term("live", cell.cell_contents)
                except ValueError:
                    function.closure[name] = OPAQUE
            positional = reversed(code.co_varnames[: code.co_argcount])
            defaults = dict(zip(positional, reversed(live.__defaults__ or ()), strict=False))
            defaults.update(live.__kwdefaults__ or {})
            function.defaults = {name: Term("live", each) for name, each in defaults.items()}
            function.written = self._annotations(live)
            function.wrapped = vars(live).get("__wrapped__")
            function.wraps = function.wrapped is not None
            if vars(live).get("__isabstractmethod__") is True:
                function.decorators.append("abc.abstractmethod")
            function.owner = self._owner(live, function)
        return self._functions[id(live)][1]

    def _annotations(self, live: types.FunctionType) -> tuple[Term, Term]:
        if (annotate := getattr(live, "__annotate__", None)) is not None:
            return OPAQUE, Term("live", annotate)
        written = live.__annotations__.items()
        flat = [term for k, v in written for term in (Term("const", k), Term("live", v))]
        return Term("build", tuple, tuple(flat)), OPAQUE

    def _owner(self, live: types.FunctionType, function: Function) -> Class | None:
        cell = function.closure.get("__class__")
        owner = cell.value if isinstance(cell, Term) else None
        if owner is None:
            namespace: Any = live.__globals__
            for name in function.name.split(".")[:-1]:
                owner = namespace.get(name)
                namespace = dict_of_type(owner) if issubclass(type(owner), type) else {}
        if not issubclass(type(owner), type):
            return None
        if type(dict_of_type(owner).get(live.__name__)) is staticmethod:  # type: ignore[arg-type]
            function.decorators.append("builtins.staticmethod")
        return self.cls(owner)  # type: ignore[arg-type]

    def local_classes(self, function: Function) -> list[Class]:
        """The classes of this process that were made inside the same outermost function."""
        prefix = function.name.partition("<locals>")[0]
        home = function.module.name
        found = [] if function.module.is_library else self._locals
        return [
            self.cls(each)
            for each in found
            if _qualname_of(each).startswith(prefix)
            and dict_of_type(each).get("__module__") == home
        ]

    def classes_of_package(self, top: str) -> list[Class]:
        """The classes that the imported modules of a top-level package define."""
        homes = [(dict_of_type(each).get("__module__"), each) for each in self._every_class]
        return [
            self.cls(each)
            for home, each in homes
            if type(home) is str and home.partition(".")[0] == top and not is_c_type(each)
        ]

    @functools.cached_property
    def _locals(self) -> list[type]:
        return [each for each in self._every_class if "<locals>" in _qualname_of(each)]

    @functools.cached_property
    def _every_class(self) -> list[type]:
        found: dict[int, type] = {}
        pending: list[type] = [object]
        while pending:
            children: list[type] = type.__subclasses__(pending.pop())
            pending += [child for child in children if id(child) not in found]
            found.update({id(child): child for child in children})
        return list(found.values())

    def code_of(self, module: Module) -> Iterator[types.CodeType]:
        """The code of a module's functions and methods."""
        members = list((module.namespace or {}).values())
        for member in members[:]:
            if issubclass(type(member), type) and not is_c_type(member):
                members += dict_of_type(member).values()
        for member in members:
            if type(member) is types.FunctionType and member.__globals__ is module.namespace:
                yield member.__code__
                yield from nested_code(member.__code__)

    def fields(self, cls: Class) -> list[Field] | None:
        members = dict_of_type(cls.live or object)
        if type(names := members.get("_fields")) is tuple and cls.base_type is tuple:
            return [Field(name) for name in names]
        if not is_generated(members.get("__init__")):
            return None
        import dataclasses

        return [
            Field(
                name,
                () if factory is dataclasses.MISSING else self.value(factory, cls.place),
                field.init and not field.kw_only and field._field_type.name == "_FIELD",
            )
            for name, field in members.get("__dataclass_fields__", {}).items()
            for factory in [field.default_factory]
        ]

    def hint(self, live: Any, depth: int = 2) -> Hint:
        """The class of an object, and of the items of a small container that is not empty."""
        kind = type(live)
        cls = self.cls(kind)
        if not depth or not (kind is dict or kind is list or kind is tuple) or len(live) > _SAMPLE:
            return Hint("exact", cls)
        items = live.values() if kind is dict else live
        if items and all(type(item) is types.FunctionType for item in items):
            if not self.program.is_nearsighted:
                callees = union([self._function_value(item) for item in items])
                return Hint("exact", cls, (Hint(callees=callees),))
        found = tuple(dict.fromkeys([self.hint(item, depth - 1) for item in items]))
        return Hint("exact", cls, found if kind is tuple else hints.of_contents(found))

    def value(self, live: Any, place: Place) -> Value:
        """`place` is where the object was found; it names the object if nothing else does."""
        kind = type(live)
        if kind is types.FunctionType:
            return self._function_value(live)
        if issubclass(kind, type):
            return (self.cls(live),)
        if issubclass(kind, types.ModuleType):
            return (self.module(module_namespace(live)),)
        if kind is types.MethodType:
            receivers = self._receiver(live.__self__, place)
            functions = self.value(live.__func__, place)
            return tuple([Bound(each, receiver) for each in functions for receiver in receivers])
        if kind is staticmethod or kind is classmethod:
            return (Wrapped(kind.__name__[:-6], self.value(live.__func__, place)),)
        if kind is property:
            parts = (live.fget, live.fset, live.fdel)
            found = [() if part is None else self.value(part, place) for part in parts]
            return (Wrapped("property", *found),)
        if kind is functools.cached_property:
            return (Wrapped("cached", self.value(live.func, place)),)
        if kind is functools.partial:
            held = place.child(".args").child(ITEMS)
            given = tuple([self.value(each, held) for each in live.args])
            named = tuple([(key, self.value(each, held)) for key, each in live.keywords.items()])
            return (Partial(self.value(live.func, place.child(".func")), given, named),)
        if kind is _CACHE_WRAPPER:
            return memoised(self.value(live.__wrapped__, place))
        if any(kind is each for each in _SLOTS) or _qualname_of(kind) == "_tuplegetter":
            return (Wrapped("slot"),)
        if (name := self.program.descriptions.name_of(live)) is not None:
            return self._native(live, name, place)
        return (self.declared.get(id(live)) or place.old(self.hint(live)),)

    def _receiver(self, live: object, method: Place) -> Value:
        """The object of a saved method goes by its own name, if the same module has one for it."""
        names = (k for k, v in self._namespaces.get(method.root, {}).items() if v is live)
        name = next(names, None)
        return self.value(
            live, method.root.child(f".{name}") if name else method.child(".__self__")
        )

    def _function_value(self, live: types.FunctionType) -> Value:
        function = self.function(live)
        if function.module.name == "contextlib" and function.name.endswith(
            "manager.<locals>.helper"
        ):
            return (Wrapped("context", self.value(vars(live)["__wrapped__"], function.place)),)
        return (self.program.descriptions.stand_in(function),)

    def _native(self, live: Any, name: str, place: Place) -> Value:
        kind = type(live)
        rule = self.program.descriptions.rule_for(live, name)
        binds = any(kind is each for each in _BINDING) or owner_of(kind) == CYTHON
        native = Native(name, rule, binds)
        if kind is types.ClassMethodDescriptorType:
            return (Wrapped("class", (native,)),)
        if kind is not types.BuiltinFunctionType and kind is not types.MethodWrapperType:
            return (native,)
        receiver = live.__self__
        if receiver is None or type(receiver) is types.ModuleType or name.endswith(".__new__"):
            return (native,)
        return tuple([Bound(native, each) for each in self._receiver(receiver, place)])
