"""Modules, classes and functions, whether read from source or found in this process.

Each is a scope that binds names to terms. `Program` turns the terms into values on demand.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from sideeffect.analysis.source.terms import OPAQUE, Bindings, Body, Term, pairs, parameters
from sideeffect.analysis.source.values import SCALARS, Atom, Hint, Old, Place, Value
from sideeffect.graph.location import Location
from sideeffect.graph.lowering.decode import has_opcode
from sideeffect.rules import Rule

if TYPE_CHECKING:
    from sideeffect.analysis.source.program import Program

UNANNOTATED = (OPAQUE, OPAQUE)
SUSPENDS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


def nested_code(code: CodeType) -> Iterator[CodeType]:
    pending = [code] if CodeType in map(type, code.co_consts) else []
    while pending:
        inner = [each for each in pending.pop().co_consts if type(each) is CodeType]
        yield from inner
        pending += inner


class Scope:
    """Something with a body. One from this process has a `namespace` instead."""

    # Slots, so that the dict which `cached_property` fills stays small.
    __slots__ = (
        "__dict__",
        "call_results",
        "code",
        "defined_classes",
        "defined_functions",
        "module",
        "namespace",
        "parent",
        "place",
        "program",
        "values",
    )

    module: Module
    place: Place

    def __init__(self, program: Program, code: CodeType | None, parent: Scope | None) -> None:
        self.program = program
        self.code = code
        self.parent = parent
        self.namespace: Mapping[str, Any] | None = None
        self.values: dict[str, Value] = {}
        self.defined_functions: dict[Term, Function] = {}
        self.defined_classes: dict[Term, Class] = {}
        self.call_results: dict[Term, Value] = {}
        if parent is not None:
            self.module = parent.module

    @cached_property
    def body(self) -> Body:
        return self.program.read(self.code) if self.code else Body()

    def bindings(self, name: str) -> list[Term]:
        if self.namespace is None:
            return self.body.names.get(name, [])
        return [Term("live", self.namespace[name])] if name in self.namespace else []

    def names(self) -> list[str]:
        names = self.body.names if self.namespace is None else self.namespace
        return [name for name in names if type(name) is str]

    @cached_property
    def annotations(self) -> dict[str, Term]:
        """The annotations of a module's or class's variables."""
        for name in ("__annotate_func__", "__annotate__"):
            for term in self.bindings(name):
                if found := self.program.annotations_in(term):
                    return found
        if self.namespace is None:
            return self.body.annotations
        written = self.namespace.get("__annotations__")
        return {k: Term("live", v) for k, v in written.items()} if type(written) is dict else {}

    def _stores(self, codes: Iterator[CodeType], opname: str) -> Bindings:
        """What inner functions store to outer names, as far as it can be told from outside."""
        found: Bindings = {}
        for code in codes:
            if has_opcode(code, opname):
                for name, terms in self.program.read(code).outer.items():
                    kept = [t if self._means_the_same_here(t) else OPAQUE for t in terms]
                    found.setdefault(name, []).extend(kept)
        return found

    def _means_the_same_here(self, term: Term) -> bool:
        is_import = (term.parts[0] if term.kind == "attr" else term).kind == "import"
        is_seen = is_import and not self.program.is_nearsighted
        return is_seen or term.kind in ("const", "build", "binary")

    @cached_property
    def rebound(self) -> Bindings:
        return self._stores(nested_code(self.code), "STORE_DEREF") if self.code else {}


class Module(Scope):
    def __init__(self, program: Program, name: str, code: CodeType | None = None) -> None:
        super().__init__(program, code, None)
        self.name = name
        self.module = self
        self.place = Place("module", name)
        self.package = name.rpartition(".")[0]
        self.folder: str | None = None
        """Where the submodules of a scanned package are."""
        self.path: str | None = None
        self.home: str | None = None
        """For one that was read from a file, the folder that it is imported from."""
        self.is_library = False
        """It is of the standard library."""
        self.is_dependency = False
        """It was read from the standard library or an installed package, and not the project."""
        self.is_linked = False
        """Its classes are among the `children` of their bases."""
        self.candidates: dict[str, list[tuple[Class, Function | Wrapped]]] = {}

    @cached_property
    def rebound(self) -> Bindings:
        if self.code is not None:
            return self._stores(nested_code(self.code), "STORE_GLOBAL")
        return self._stores(self.program.live.code_of(self), "STORE_GLOBAL")

    @cached_property
    def classes(self) -> list[Class]:
        """The classes written in Python that this module defines or imports by name."""
        return self.program.classes_named_in(self)

    @property
    def is_foreign(self) -> bool:
        """Whether it is someone else's code, in which a user does not look for findings."""
        return self.is_library or self.is_dependency

    @cached_property
    def member_names(self) -> frozenset[str]:
        """All that its `classes` define or inherit."""
        return _names_in({base for cls in self.classes for base in cls.mro})


class Function(Scope):
    __slots__ = (
        "_inner",
        "cells",
        "closure",
        "decorators",
        "defaults",
        "has_unread_defaults",
        "hints",
        "is_marked",
        "is_memoised",
        "line",
        "name",
        "owner",
        "parameters",
        "wrapped",
        "wraps",
        "written",
    )

    code: CodeType

    def __init__(self, program: Program, code: CodeType, parent: Scope) -> None:
        super().__init__(program, code, parent)
        self.name = code.co_qualname
        self.line = code.co_firstlineno
        self.parameters = parameters(code)
        self.place = place_of(self.module, self.name)
        self.cells = Place("cells", "")
        self.owner = parent if isinstance(parent, Class) else None
        self.closure: dict[str, Value | Term] = {}
        """The free variables that `parent` does not explain."""
        self.defaults: dict[str, Term] = {}
        self.written = UNANNOTATED
        """The annotations, or the function that computes them."""
        self.decorators: list[str] = []
        self.is_marked = False
        self.wraps = False
        """A decorator made it, so it is analysed anew for each call's arguments."""
        self.wrapped: object = None
        self.is_memoised = False
        """It is under `functools.cache`, so what it returns may be old."""
        self.has_unread_defaults = False
        self.hints: dict[str, tuple[Hint, ...]] = {}
        self._inner: dict[int, Function] = {}

    @property
    def location(self) -> Location:
        return Location(self.code.co_filename, self.line, None, None, None, self.name)

    def inner(self, code: CodeType) -> Function:
        """A function that this one makes when it runs."""
        if id(code) not in self._inner:
            self._inner[id(code)] = Function(self.program, code, self)
        return self._inner[id(code)]

    @cached_property
    def annotations(self) -> dict[str, Term]:
        return self.program.annotations_in(self.written[1]) or pairs(self.written[0])

    @property
    def is_annotated(self) -> bool:
        return self.written != UNANNOTATED

    @cached_property
    def declared(self) -> list[tuple[Place, frozenset[Class]]]:
        """For each parameter, its root and the classes that the analysis took it to have."""
        found = []
        for name in self.parameters:
            classes = [hint.cls for hint in self.program.parameter_hints(self, name) if hint.cls]
            families = [cls.relatives for cls in classes] or [frozenset()]
            family = families[0].union(*families[1:]) if families[1:] else families[0]
            found.append((self.program.root("param", name), family))
        return found

    @cached_property
    def local_classes(self) -> list[Class]:
        """The classes that the functions around it define."""
        return self.program.classes_around(self)

    @property
    def is_stub(self) -> bool:
        """Whether it only stands in for what a subclass must provide."""
        if "abc.abstractmethod" in self.decorators:
            return True
        return self.code.co_names[:1] == ("NotImplementedError",)


class Field(NamedTuple):
    """A field of a dataclass or named tuple."""

    name: str
    factory: Value = ()
    in_order: bool = True
    """The constructor takes it, and at its position among the fields."""


class Class(Scope):
    __slots__ = (
        "children",
        "declared",
        "decorators",
        "field_hints",
        "hooks",
        "is_native",
        "is_opaque",
        "live",
        "lookups",
        "name",
        "patched",
        "saved_methods",
        "term",
        "touched",
    )

    def __init__(self, program: Program, name: str, code: CodeType | None, parent: Scope) -> None:
        super().__init__(program, code, parent)
        self.name = name
        self.place = place_of(self.module, name)
        self.live: type | None = None
        self.is_native = False
        self.is_opaque = False
        """It stands for a base class that we cannot see."""
        self.term = OPAQUE
        self.decorators: list[str] = []
        self.patched: dict[str, Value] = {}
        """The attributes that its decorators set."""
        self.children: list[Class] = []
        self.declared: list[str] | None = None
        """The field names, if `namedtuple` made it."""
        self.lookups: dict[tuple[str, bool], Value] = {}
        self.hooks: dict[tuple[str, bool], Value] = {}
        self.touched: dict[tuple[tuple[str, ...], bool], list[tuple[str, Atom]]] = {}
        self.field_hints: dict[str, tuple[Hint, ...]] = {}
        self.saved_methods: dict[str, tuple[str, ...]] = {}

    @cached_property
    def bases(self) -> list[Class]:
        self.__dict__["bases"] = [self.program.unseen_class]  # for a class that inherits itself
        return self.program.bases_of(self)

    @cached_property
    def mro(self) -> list[Class]:
        self.__dict__["mro"] = [self, self.program.unseen_class]
        if self.live is not None:
            return self.program.live.mro(self.live)
        return [self, *_linearise([*[base.mro for base in self.bases], self.bases])]

    @cached_property
    def family(self) -> list[Class]:
        """The class and all its known subclasses. Those of a C class are taken to be like it."""
        found = {self: None}
        pending = [] if self.is_native or self.is_opaque else [self]
        while pending:
            children = [c for c in self.program.subclasses(pending.pop()) if c not in found]
            found.update(dict.fromkeys(children))
            pending += children
        return list(found)

    def forget_family(self) -> None:
        """Drop what was worked out before all its subclasses were known."""
        for name in ("family", "relatives", "overridden", "assigned"):
            vars(self).pop(name, None)
        for known in (self.lookups, self.hooks, self.touched, self.field_hints, self.saved_methods):
            known.clear()

    @cached_property
    def relatives(self) -> frozenset[Class]:
        return frozenset(self.family)

    @cached_property
    def overridden(self) -> frozenset[str] | None:
        """The names that may mean something else in a subclass; None if any may."""
        others = {base for cls in self.family[1:] for base in cls.mro}.difference(self.mro)
        return None if any(base.is_opaque for base in others) else _names_in(others)

    @cached_property
    def assigned(self) -> list[dict[str, list[Function]]]:
        """The `users` of its bases and subclasses."""
        return [cls.users for cls in dict.fromkeys([*self.mro, *self.family]) if cls.users]

    @cached_property
    def base_type(self) -> type:
        """The nearest C class that it inherits from."""
        return next((c.live for c in self.mro if c.is_native and c.live), object)

    @cached_property
    def ancestry(self) -> frozenset[str]:
        """The dotted names of all that it inherits from."""
        return frozenset([f"{cls.module.name}.{cls.name}" for cls in self.mro])

    @cached_property
    def is_plain(self) -> bool:
        """Whether its instances do what an object of unknown class is taken to do."""
        if not self.is_native or self.module.name != "builtins" or self.live is memoryview:
            return False
        return "__next__" not in (self.namespace or ())

    @cached_property
    def metaclass(self) -> Class | None:
        """Its metaclass, if that is the user's own."""
        found = self.program.metaclasses_of(self)
        return next((m for m in found if type(m) is Class and not m.module.is_library), None)

    @cached_property
    def set_by_bases(self) -> set[str]:
        """The attributes that an `__init_subclass__` assigns."""
        bases = [base for base in self.mro[1:] if base.namespace is None]
        hooks = [hook for base in bases for hook in self.program.lookup(base, "__init_subclass__")]
        return {name for hook in hooks if type(hook) is Function for name in hook.body.fields}

    @cached_property
    def users(self) -> dict[str, list[Function]]:
        """For each name, those of its own methods that may assign an attribute of that name."""
        found: dict[str, list[Function]] = {}
        for method in self.program.methods_of(self):
            for name in method.code.co_names if has_opcode(method.code, "STORE_ATTR") else ():
                found.setdefault(name, []).append(method)
        return found

    @cached_property
    def keeps_to_itself(self) -> bool:
        """Whether no builtin or generated method prints, hashes or compares what it holds."""
        return self.base_type is object and not any(base.record for base in self.mro)

    @cached_property
    def own_names(self) -> frozenset[str]:
        """All that its body, or code beside it, may define."""
        if self.live is not None or self.parent is None:
            return frozenset(self.names())
        patches = self.parent.body.patches.get(self.term, ())
        return frozenset([*self.names(), *patches, *self.set_by_bases])

    @cached_property
    def rule(self) -> Rule | None:
        """The rule for calling the class, if it is written in C."""
        return self.program.descriptions.rule_for(self.live, f"{self.module.name}.{self.name}")

    @cached_property
    def shares_data(self) -> bool:
        """Whether its instances reach something mutable through their class."""
        names = [name for base in self.mro if not base.is_native for name in base.names()]
        members = [m for name in names if name[:2] != "__" for m in self.program.member(self, name)]
        return any(
            type(m) is Old and not (m.hint.cls and m.hint.cls.live in SCALARS) for m in members
        )

    @cached_property
    def record(self) -> list[Field] | None:
        """Its own fields, if its constructor is generated from them."""
        return self.program.fields_of(self)


class Native(NamedTuple):
    """A callable that is judged by a rule or a model, and not by its code."""

    name: str
    rule: Rule | None
    binds: bool = False
    """As a class attribute, it takes the instance as its first argument."""
    is_hook: bool = False
    """It stands for Python code, which as a special method replaces what a builtin would do."""
    knows_keywords: bool = True
    """If not, a keyword that the rule does not name may stand for any of its positions."""
    parameters: tuple[str, ...] = ()
    """For a function written in Python, the names of its positional parameters."""

    def __hash__(self) -> int:
        return hash(self.name)


class Wrapped(NamedTuple):
    """A function under `static`, `class`, `property`, `cached`, `context`; or a C `slot`."""

    how: str
    function: Value = ()
    setter: Value = ()
    deleter: Value = ()


class Partial(NamedTuple):
    """A `functools.partial` that existed before the call."""

    function: Value
    positional: tuple[Value, ...]
    named: tuple[tuple[str, Value], ...]


class Unseen(NamedTuple):
    """Something from outside the scanned tree, or made by a decorator that is."""

    name: str
    decorates: bool = False


class Variable(NamedTuple):
    """A cell that existed before the call."""

    function: Function
    name: str


Entity = Module | Class | Function | Native | Wrapped | Partial | Unseen | Variable
"""The atoms that are no data."""


def _names_in(classes: set[Class]) -> frozenset[str]:
    return frozenset().union(*[cls.own_names for cls in classes])


def memoised(value: Value) -> Value:
    for atom in value:
        if type(atom) is Function:
            atom.is_memoised = True
    return value


def place_of(module: Module, qualname: str) -> Place:
    place = module.place
    for name in qualname.split("."):
        if name != "<locals>":
            place = place.child("." + name)
    return place


def _linearise(orders: list[list[Class]]) -> list[Class]:
    """The C3 merge. Where CPython would reject the class, any order will do."""
    merged: list[Class] = []
    while orders := [order for order in orders if order]:
        heads = (o[0] for o in orders if not any(o[0] in other[1:] for other in orders))
        head = next(heads, orders[0][0])
        merged.append(head)
        orders = [[cls for cls in order if cls is not head] for order in orders]
    return merged
