"""Source files as a program: which file an import means, and what each file defines."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from inspect import CO_OPTIMIZED
from types import CodeType
from typing import NamedTuple

from sideeffect.analysis.engine.decorators import decorate
from sideeffect.analysis.engine.solver import Solver
from sideeffect.analysis.engine.verdicts import summarise
from sideeffect.analysis.results import Summary, Suspect
from sideeffect.analysis.scan import suspects
from sideeffect.analysis.scan.syntax import SourceFile
from sideeffect.analysis.source import definitions
from sideeffect.analysis.source.entities import (
    Class,
    Function,
    Module,
    Native,
    Scope,
    Wrapped,
    nested_code,
)
from sideeffect.analysis.source.program import Program
from sideeffect.analysis.source.stdlib import is_harmless, is_standard
from sideeffect.analysis.source.terms import Term
from sideeffect.analysis.source.values import Value
from sideeffect.graph.instructions import Routine
from sideeffect.graph.lowering import sketch
from sideeffect.rules import Registry


class Entry(NamedTuple):
    """One `def` of a scanned file."""

    summary: Summary
    marked_pure: bool
    suspects: tuple[Suspect, ...] = ()
    """Only if the scan looked for them."""


class Tree(Program):
    """The scanned files. Others beside them are read when imported, but not reported on."""

    is_patient = False

    def __init__(
        self,
        registry: Registry,
        solver: Solver,
        files: dict[str, CodeType],
        folders: Sequence[str],
        max_size: int,
        is_nearsighted: bool = False,
    ) -> None:
        super().__init__(registry, partial(decorate, solver))
        self._solver = solver
        self.is_nearsighted = is_nearsighted
        self.sources.max_size = max_size
        # `python -m` puts the current folder on the path, and the `sideeffect` command does not.
        self.sources.import_path = [p for p in self.sources.import_path if p != os.getcwd()]
        self._found: dict[tuple[str, bool, str], Module | None] = {}
        self._classes: dict[tuple[str | None, str], list[Class]] = {}
        self.modules = {
            file: self.sources.add(os.path.abspath(file), code) for file, code in files.items()
        }
        for module in self.modules.values():
            module.is_linked = True
        given = [os.path.abspath(folder) for folder in folders]
        homes = [module.home for module in self.modules.values() if module.home]
        # A folder without `__init__.py` may itself be a namespace package.
        self._search_path = list(dict.fromkeys([*given, *homes, *map(os.path.dirname, given)]))
        self._bases: set[Class] = set()
        for module in self.modules.values():
            with suppress(RecursionError):  # `entries` meets it again, and the file is skipped.
                self._link_classes(module)
        for base in self._bases:
            base.forget_family()

    def _lower(self, code: CodeType) -> Routine:
        return sketch(code)  # A scan reports lines, and no columns.

    def find_module(self, name: str, importer: Module) -> Module | None:
        """Unlike `analyze`, a scan does not depend on what this process has imported."""
        if name in sys.builtin_module_names or importer.home is None:
            return super().find_module(name, importer)
        key = (importer.home, importer.is_dependency, name)
        if key not in self._found:
            self._found[key] = self._search(name, importer.home, importer.is_dependency)
        return self._found[key]

    def _search(self, name: str, home: str, for_dependency: bool) -> Module | None:
        found = None
        if not is_standard(name) and not for_dependency:
            found = self.sources.search(name, [home, *self._search_path], True)
        elif not for_dependency:
            found = self.sources.search(name, [home], False)
        if found is None and is_harmless(name):
            return super().find_module(name, self.builtins)
        return found or self.dependency(name)

    def _classes_of_package(self, module: Module, top: str) -> list[Class]:
        return self._classes.get((module.home, top), [])

    def _link_classes(self, scope: Scope) -> None:
        """Tell each class of its subclasses, so that a call on `self` sees every override."""
        for term in list(scope.body.definitions):
            if term.kind == "class":
                cls = definitions.cls(scope, term)
                for base in cls.bases:
                    base.children.append(cls)
                    self._bases.add(base)
                package = (scope.module.home, scope.module.name.partition(".")[0])
                self._classes.setdefault(package, []).append(cls)
                inner: Scope = cls
            else:
                inner = definitions.function(scope, term)
            if inner.code and any(not c.co_flags & CO_OPTIMIZED for c in nested_code(inner.code)):
                self._link_classes(inner)

    def entries(self, file: str, with_suspects: bool = False) -> list[Entry]:
        found = self._entries(self.modules[file], SourceFile(file) if with_suspects else None)
        return sorted(found, key=lambda entry: entry.summary.location.line)

    def _entries(self, scope: Scope, source: SourceFile | None) -> Iterator[Entry]:
        seen: set[int] = set()  # The compiler copies `finally` blocks, and the `def`s in them.
        for term, decorated in list(scope.body.definitions.items()):
            inner = (definitions.cls if term.kind == "class" else definitions.function)(scope, term)
            if inner.code is None or id(inner.code) in seen:
                continue
            seen.add(id(inner.code))
            if type(inner) is Class and inner.decorators and not self.is_nearsighted:
                self.resolve(
                    decorated, scope, inner.place
                )  # They may change what its methods call.
            if isinstance(inner, Function):
                entry = self._entry(scope, inner, decorated)
                if source is not None:
                    bare = summarise(self._solver, inner) if inner.decorators else entry.summary
                    entry = entry._replace(suspects=tuple(suspects.find(inner, bare, source)))
                yield entry
            if any(code.co_name[0] != "<" for code in nested_code(inner.code)):
                yield from self._entries(inner, source)

    def _entry(self, scope: Scope, function: Function, decorated: Term) -> Entry:
        """A function is judged as its callers meet it: with its decorators."""
        through: Value = ()
        fills_cache = False
        if function.decorators:
            accessor = decorated.parts[0].value if decorated.parts[0].kind == "attr" else ""
            through = self.resolve(decorated, scope, function.place)
            while len(through) == 1 and type(wrapped := through[0]) is Wrapped:
                fills_cache |= wrapped.how == "cached"
                part = accessor if accessor in ("setter", "deleter") else "function"
                through = getattr(wrapped, part if wrapped.how == "property" else "function")
            through = tuple([a for a in through if type(a) is not Native])
        summary = summarise(
            self._solver, function, () if through == (function,) else through, fills_cache
        )
        return Entry(summary, function.is_marked)
