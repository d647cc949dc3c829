"""All the code that one analysis can see, and what its names mean."""

from __future__ import annotations

import builtins
import types
from inspect import CO_OPTIMIZED

from sideeffect.analysis.source import definitions, hints, origins
from sideeffect.analysis.source.compiling import source_of
from sideeffect.analysis.source.entities import (
    Class,
    Field,
    Function,
    Module,
    Native,
    Scope,
    Unseen,
    Wrapped,
)
from sideeffect.analysis.source.library import descriptions_in
from sideeffect.analysis.source.live import Live, module_namespace
from sideeffect.analysis.source.modules import SourceModules
from sideeffect.analysis.source.plans import Plan, make_plan
from sideeffect.analysis.source.stdlib import import_library, is_standard
from sideeffect.analysis.source.terms import OPAQUE, Body, Term, pairs, read
from sideeffect.analysis.source.values import (
    FOREIGN,
    NUMBERS,
    Atom,
    Bound,
    Hint,
    Old,
    Place,
    TooComplex,
    Value,
    join,
    union,
)
from sideeffect.graph.instructions import Routine
from sideeffect.graph.lowering import lower
from sideeffect.graph.operators import ARITHMETIC
from sideeffect.rules import Registry

_ROUTINES_KEPT = 400


def _is_missing(atom: Atom) -> bool:
    return type(atom) is Unseen and not atom.decorates and is_standard(atom.name)


class Program:
    """The code of this process. A scan's `Tree` puts source files in front of it."""

    is_patient = True
    is_nearsighted = False
    """It sees only what the first release saw, to be compared with a baseline which that wrote."""

    def __init__(self, registry: Registry, decorate: definitions.Decorate) -> None:
        self.descriptions = descriptions_in(registry)
        self.decorate = decorate
        self.declared: dict[Function | Class | str, Native] = {}
        """The user's rules. What has no code that we read goes by its dotted name."""
        self.contained: list[str] = []
        """The packages that the user calls contained."""
        self.live = Live(self)
        self.sources = SourceModules(self)
        self.lost = Place("lost", "an object of unknown origin")
        self.caught = Place("lost", "(a caught exception)")
        self.builtins = self.live.module(vars(builtins))
        self.unseen_class = Class(self, "?", None, self.builtins)
        self.unseen_class.is_opaque = True
        self.unseen_class.__dict__["bases"] = [self.live.cls(object)]
        self._roots: dict[tuple[str, str], Place] = {}
        # By `id`, as equal code objects may differ in their file. The values keep the code alive.
        self._bodies: dict[int, tuple[types.CodeType, Body]] = {}
        self._routines: dict[int, Routine] = {}
        self._plans: dict[int, Plan] = {}
        self._lines: dict[str, list[str]] = {}
        self._resolving: set[Term] = set()
        self._definers: dict[tuple[str | None, str], dict[str, list[Class]]] = {}

    def lower(self, code: types.CodeType) -> Routine:
        routine = self._routines.get(id(code))
        if routine is None:
            routine = self._lower(code)
            if code.co_flags & CO_OPTIMIZED:  # The body of a module or class is read only once.
                if len(self._routines) == _ROUTINES_KEPT:
                    for oldest in list(self._routines)[: _ROUTINES_KEPT // 8]:
                        del self._routines[oldest]
                        self._plans.pop(oldest, None)
                self._routines[id(code)] = routine
        return routine

    def _lower(self, code: types.CodeType) -> Routine:
        return lower(code)

    def plan(self, code: types.CodeType) -> Plan:
        plan = self._plans.get(id(code))
        if plan is None:
            plan = self._plans[id(code)] = make_plan(self.lower(code), self.live, self.lost)
        return plan

    def read(self, code: types.CodeType) -> Body:
        if id(code) not in self._bodies:
            self._bodies[id(code)] = (code, read(code, self.lower))
        return self._bodies[id(code)][1]

    def is_contained(self, name: str) -> bool:
        """Whether the C callable of this dotted name is in a package said to be contained."""
        is_declared = any(name.startswith(f"{package}.") for package in self.contained)
        return is_declared or self.descriptions.is_contained(name)

    def root(self, kind: str, name: str) -> Place:
        if (kind, name) not in self._roots:
            self._roots[kind, name] = Place(kind, name)
        return self._roots[kind, name]

    # Modules

    def find_module(self, name: str, importer: Module) -> Module | None:
        module = import_library(name)
        if module is None:
            return self.dependency(name)
        return self.live.module(module_namespace(module))

    def dependency(self, name: str) -> Module | None:
        """A module of the standard library or of an installed package, from its source."""
        if self.is_nearsighted:
            return None
        return self.sources.standard(name) if is_standard(name) else self.sources.installed(name)

    def submodule(self, package: Module, name: str) -> Module | None:
        if package.path is not None:
            return self.sources.below(package, [name])
        is_package = package.namespace is not None and "__path__" in package.namespace
        return self.find_module(f"{package.name}.{name}", package) if is_package else None

    def import_module(self, name: str, level: int, top: bool, importer: Module) -> Value:
        if level:
            package = importer.package.rsplit(".", level - 1)[0]
            written, name = name, f"{package}.{name}".strip(".")
            if importer.path is not None:
                return (self.sources.relative(written, level, importer) or Unseen(name),)
        elif top:
            name = name.partition(".")[0]
        return (self.find_module(name, importer) or Unseen(name),)

    def library_class(self, module: str, name: str) -> Class:
        return self.live.cls(getattr(import_library(module), name))

    # Names

    def lookup(self, scope: Scope, name: str) -> Value:
        """What a scope binds a name to; empty if nothing."""
        if name not in scope.values:
            scope.values[name] = ()
            try:
                scope.values[name] = self._lookup(scope, name)
            except (RecursionError, TooComplex):
                scope.values[name] = (Unseen(name, decorates=True),)
        return scope.values[name]

    def _lookup(self, scope: Scope, name: str) -> Value:
        place = (scope.cells if isinstance(scope, Function) else scope.place).child("." + name)
        terms = scope.bindings(name)
        if len(terms) == 1 and terms[0].kind == "function" and type(scope) is Class:
            return self.resolve(terms[0], scope, place)
        if type(scope) is Module and not self.is_nearsighted:
            terms = origins.importable(self, terms, scope, name)
        found = union([self.resolve(term, scope, place) for term in terms])
        if not isinstance(scope, Class) and not (scope.module.is_library and scope.namespace):
            for term in scope.rebound.get(name, ()):
                found = join(found, self.resolve(term, scope, place, assigned=True))
                terms = [*terms, term]
        if isinstance(scope, Module):
            for star in scope.body.stars:
                found = join(found, self._starred(star, scope, name, bool(terms)))
            # What the library takes from another platform, or from C for speed, has a twin here.
            found = tuple([atom for atom in found if not _is_missing(atom)]) or found
        is_data = found and not isinstance(scope, Function) and all(type(a) is Old for a in found)
        if is_data and name in scope.annotations:
            declared = hints.annotated(self, scope.annotations[name], scope)
            return place.olds(
                hints.reconcile(declared, tuple([a.hint for a in found if type(a) is Old]))
            )
        return found or ((place.old(),) if terms else ())

    def _starred(self, star: Term, scope: Module, name: str, is_bound: bool) -> Value:
        for source in self.resolve(star, scope, self.lost):
            if isinstance(source, Module):
                listed = source.bindings("__all__")
                return self.lookup(source, name) if listed or name[0] != "_" else ()
            if not is_bound and name not in vars(builtins):
                if type(source) is Unseen and (len(scope.body.stars) == 1 or _is_missing(source)):
                    return (self.descriptions.unseen(f"{source.name}.{name}"),)
                return (Unseen(name),)
        return ()

    def global_value(self, module: Module, name: str) -> Value:
        found = self.lookup(module, name) or self.lookup(self.builtins, name)
        return found or (module.place.child("." + name).old(),)

    def module_attribute(self, module: Module, name: str) -> Value:
        if module.name == "sys" and module.is_library and name in ("stdout", "stderr"):
            return (self.root("stream", f"sys.{name}").old(),)
        declared = self.declared.get(f"{module.name}.{name}") if self.declared else None
        if declared and not all(
            type(a) in (Function, Class, Native) for a in self.lookup(module, name)
        ):
            return (declared,)  # A decorator or a factory made it.
        if module.folder and not module.bindings(name) and (inner := self.submodule(module, name)):
            return (inner,)
        found = self.lookup(module, name)
        may_be_file = not found or (module.folder and all(type(a) is not Function for a in found))
        if may_be_file and (inner := self.submodule(module, name)) is not None:
            return join((inner,), tuple([atom for atom in found if type(atom) is not Old]))
        if not found and module.bindings("__getattr__"):
            return (Unseen(f"{module.name}.{name}", decorates=not module.is_library),)
        if not found and self.descriptions.acts_outside(f"{module.name}.{name}"):
            return (Unseen(f"{module.name}.{name}"),)  # Another platform has it.
        return found or (module.place.child("." + name).old(FOREIGN),)

    def variable(self, scope: Scope, name: str) -> tuple[Place, Value]:
        """The root for a local or free variable, and what it holds."""
        outer: Scope | None = scope
        while outer is not None:
            if isinstance(outer, Class) and name == "__class__":
                return self.lost, (outer,)
            if isinstance(outer, Function):
                if (held := outer.closure.get(name)) is not None:
                    place = outer.cells.child("." + name)
                    value = self.resolve(held, outer, place) if isinstance(held, Term) else held
                    return outer.cells, value or (place.old(),)
                if name in outer.body.names:
                    return outer.cells, self.lookup(outer, name)
            outer = outer.parent
        cells = scope.cells if isinstance(scope, Function) else self.lost
        return cells, (cells.child("." + name).old(),)

    def dotted(self, term: Term, scope: Scope) -> str:
        """The name under which a term was imported, such as `functools.wraps`; else empty."""
        return origins.dotted(self, term, scope)

    # Terms

    def resolve(self, term: Term, scope: Scope, place: Place, assigned: bool = False) -> Value:
        """What a term stands for; data is named by `place`. None is left out.

        With `assigned`, `x += y` is taken to leave the class of `x` as it is.
        """
        if term in self._resolving:
            return ()
        self._resolving.add(term)
        try:
            return self._resolve(term, scope, place, assigned)
        except TooComplex:
            return (Unseen(place.spell(scope.module.place), decorates=True),)
        finally:
            self._resolving.discard(term)

    def _resolve(self, term: Term, scope: Scope, place: Place, assigned: bool) -> Value:
        kind, value = term.kind, term.value
        if kind in ("const", "live"):
            return () if value is None else self.live.value(value, place)
        if kind == "either":
            return union([self.resolve(part, scope, place, assigned) for part in term.parts])
        if kind == "global":
            return self.global_value(scope.module, value)
        if kind == "variable":
            return self.variable(scope, value)[1]
        if kind == "param" and isinstance(scope, Function):
            starred = value not in scope.code.co_varnames[: definitions.named_count(scope.code)]
            return place.olds(() if starred else hints.of_parameter(self, scope, value))
        if kind == "import":
            return self.import_module(value[0], value[1], value[2], scope.module)
        if kind == "attr":
            owners = self.resolve(term.parts[0], scope, place.child(".__self__"))
            return union([self.attribute(owner, value, place) for owner in owners])
        if kind == "build":
            return (place.old(Hint("exact", self.live.cls(value), self._held(term, scope))),)
        if kind == "function":
            return (self.descriptions.stand_in(definitions.function(scope, term)),)
        if kind == "class":
            return (definitions.cls(scope, term),)
        if kind == "call":
            return definitions.call(scope, term, place)
        if kind == "binary":
            return () if assigned and value[-1] == "=" else self._arithmetic(term, scope, place)
        return (place.old(),)

    def line(self, file: str, number: int) -> str:
        """A line of source; empty if it cannot be read."""
        if file not in self._lines:
            self._lines[file] = source_of(file).split("\n")
        return "".join(self._lines[file][number - 1 : number])

    def _held(self, display: Term, scope: Scope) -> tuple[Hint, ...]:
        values = display.parts if self.is_nearsighted else scope.body.held_by(display)
        parts = [part for part in dict.fromkeys([*display.parts, *values]) if part.kind != "const"]
        atoms = [atom for part in parts for atom in self.resolve(part, scope, self.lost)]
        callees = tuple(dict.fromkeys([a for a in atoms if type(a) in (Function, Class, Native)]))
        if callees and not self.is_nearsighted:
            found = union([self.resolve(part, scope, self.lost) for part in values])
            if found and set(found) <= set(callees):
                return (Hint(callees=found),)
        return hints.of_contents(tuple([atom.hint for atom in atoms if type(atom) is Old]))

    def _arithmetic(self, term: Term, scope: Scope, place: Place) -> Value:
        operands = union([self.resolve(part, scope, place) for part in term.parts])
        classes = [atom.hint.cls if type(atom) is Old else None for atom in operands]
        if classes and all(cls and cls.live in NUMBERS for cls in classes):
            return (place.old(Hint("exact", classes[0])),)
        if classes and classes[0] and self._keeps_class(classes[0], term.value):
            return (place.old(Hint("instance", classes[0])),)
        if term.parts[0].value is list and term.value in ("*", "+") and not self.is_nearsighted:
            return tuple([a for a in operands if type(a) is Old and a.cls and a.cls.live is list])
        return (place.old(),)

    def _keeps_class(self, cls: Class, operator: str) -> bool:
        """Whether the operator is described as giving an instance of its left operand's class."""
        method = f"__{ARITHMETIC.get(operator.removesuffix('='))}__"
        names = [self.descriptions.dotted(b.module.name, f"{b.name}.{method}") for b in cls.mro]
        return not self.descriptions.keep_class.isdisjoint(names)

    def attribute(self, owner: Atom, name: str, place: Place) -> Value:
        """What a name in a module or a class body gets by reading an attribute."""
        if isinstance(owner, Module):
            return self.module_attribute(owner, name)
        if isinstance(owner, Unseen):
            return (self.descriptions.unseen(f"{owner.name}.{name}"),)
        if isinstance(owner, Class):
            found: list[Atom] = []
            for member in self.member(owner, name):
                if type(member) is Wrapped and member.how in ("static", "class"):
                    is_static = member.how == "static"
                    found += [each if is_static else Bound(each, owner) for each in member.function]
                else:
                    found.append(member)
            return tuple(found) or (place.old(),)
        if type(owner) is Old and owner.hint.cls and owner.place.kind != "lost":
            members = self.member(owner.hint.cls, name)
            if members and all(map(definitions.binds, members)):
                return tuple([Bound(member, owner) for member in members])
            if not self.is_nearsighted and owner.cls and not owner.cls.is_native:
                if members and all(type(member) is Class for member in members):
                    return members
                if not members and owner.place.kind == "outside":
                    return place.olds(self.field_hints(owner.cls, name))
        return (place.old(FOREIGN if type(owner) is Old and owner.hint == FOREIGN else Hint()),)

    def annotations_in(self, term: Term) -> dict[str, Term]:
        """The annotations that an `__annotate__` function would compute."""
        if term.kind == "function":
            code = term.value[0]
        elif term.kind == "live" and type(term.value) is types.FunctionType:
            code = term.value.__code__
        else:
            return {}
        body = self.read(code)
        return {**pairs(body.result), **body.annotations}

    # Classes

    def member(self, cls: Class, name: str, overrides: bool = False) -> Value:
        """A class attribute, inherited or not; with `overrides`, also those of subclasses."""
        found = cls.lookups.get((name, overrides))
        if found is None:
            if overrides:
                is_same = cls.overridden is not None and name not in cls.overridden
                found = union(
                    [self.member(each, name) for each in ([cls] if is_same else cls.family)]
                )
            else:
                found = self.first_member(cls.mro, name)
            cls.lookups[name, overrides] = found
        return found

    def first_member(self, mro: list[Class], name: str) -> Value:
        for base in mro:
            if base.is_opaque:
                return (Unseen(name),)
            if name in base.own_names and (found := definitions.own_member(base, name)):
                return found
        return ()

    def bases_of(self, cls: Class) -> list[Class]:
        if cls.live is not None:
            return [self.live.cls(base) for base in vars(type)["__bases__"].__get__(cls.live)]
        return definitions.bases(cls)

    def subclasses(self, cls: Class) -> list[Class]:
        """A library class is taken to behave as it says, whoever inherits from it."""
        if cls.live is None:
            if not (cls.module.is_linked or self.is_nearsighted):
                self._link_within(cls.module)
            return cls.children
        if cls.module.is_library:
            return []
        children: list[type] = type.__subclasses__(cls.live)
        return [self.live.cls(child) for child in children]

    def _link_within(self, module: Module) -> None:
        """Tell the classes of a module that is not scanned of their subclasses in that module."""
        module.is_linked = True
        for term in list(module.body.definitions):
            if term.kind == "class":
                cls = definitions.cls(module, term)
                for base in cls.bases:
                    if base.module is module:
                        base.children.append(cls)

    def classes_beside(self, module: Module, name: str) -> list[Class]:
        """The classes that define `name`, of the package that a module is in."""
        top = module.name.partition(".")[0]
        if (module.home, top) not in self._definers:
            index: dict[str, list[Class]] = {}
            for cls in self._classes_of_package(module, top):
                for each in cls.names():
                    index.setdefault(each, []).append(cls)
            self._definers[module.home, top] = index
        return self._definers[module.home, top].get(name, [])

    def _classes_of_package(self, module: Module, top: str) -> list[Class]:
        return [] if module.path or module.is_library else self.live.classes_of_package(top)

    def metaclasses_of(self, cls: Class) -> Value:
        return definitions.metaclasses(cls)

    def parameter_hints(self, function: Function, name: str) -> tuple[Hint, ...]:
        return hints.of_parameter(self, function, name)

    def field_hints(self, cls: Class, name: str) -> tuple[Hint, ...]:
        return hints.of_field(self, cls, name)

    def fields_of(self, cls: Class) -> list[Field] | None:
        return definitions.fields(cls) if cls.live is None else self.live.fields(cls)

    def methods_of(self, cls: Class) -> list[Function]:
        if cls.namespace is None:
            terms = [term for term in cls.body.definitions if term.kind == "function"]
            return [definitions.function(cls, term) for term in terms]
        members = [] if cls.is_native else list(cls.namespace.values())
        members += [member.fset for member in members if type(member) is property]
        return [self.live.function(m) for m in members if type(m) is types.FunctionType]

    def classes_around(self, function: Function) -> list[Class]:
        if function.module.namespace is not None:
            return self.live.local_classes(function)
        found, outer = [], function.parent
        while outer is not None and outer is not function.module:
            terms = [term for term in outer.body.definitions if term.kind == "class"]
            found += [definitions.cls(outer, term) for term in terms]
            outer = outer.parent
        return found

    def classes_named_in(self, module: Module) -> list[Class]:
        found: list[Atom] = []
        for name in module.names():
            term = (module.bindings(name) or [OPAQUE])[-1]
            if term.kind == "live" and not issubclass(type(term.value), type):
                continue
            if term.kind in ("class", "attr", "live") or (
                name[0].isupper() and term.kind == "call"
            ):
                found += self.lookup(module, name)
        return [
            cls
            for cls in dict.fromkeys(found)
            if isinstance(cls, Class)
            and not cls.is_native
            and (not cls.module.is_library or cls.module is module)
        ]
