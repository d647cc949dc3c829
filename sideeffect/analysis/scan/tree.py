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
from sideeffect.analysis.results import Summary
from sideeffect.analysis.scan.files import compile_file
from sideeffect.analysis.source import definitions
from sideeffect.analysis.source.entities import (
    Class,
    Function,
    Module,
    Native,
    Scope,
    Unseen,
    Wrapped,
    nested_code,
)
from sideeffect.analysis.source.program import Program
from sideeffect.analysis.source.stdlib import is_harmless, is_library_file, is_standard
from sideeffect.analysis.source.terms import Term
from sideeffect.analysis.source.values import Value
from sideeffect.graph.instructions import Routine
from sideeffect.graph.lowering import sketch
from sideeffect.rules import Registry

_INIT = "__init__.py"


class Entry(NamedTuple):
    """One `def` of a scanned file."""

    summary: Summary
    marked_pure: bool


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
    ) -> None:
        super().__init__(registry, partial(decorate, solver))
        self._solver = solver
        self._max_size = max_size
        self._by_path: dict[str, Module | None] = {}
        self._homes: dict[Module, str] = {}
        self._found: dict[tuple[str, str], Module | None] = {}
        self._given = [os.path.abspath(folder) for folder in folders]
        self.modules = {
            file: self._add(os.path.abspath(file), code) for file, code in files.items()
        }
        self._search_path = list(dict.fromkeys([*self._given, *self._homes.values()]))
        # A folder without `__init__.py` may itself be a namespace package.
        self._search_path += map(os.path.dirname, self._given)
        self._bases: set[Class] = set()
        for module in self.modules.values():
            with suppress(RecursionError):  # `entries` meets it again, and the file is skipped.
                self._link_classes(module)
        for base in self._bases:
            base.forget_family()

    def _lower(self, code: CodeType) -> Routine:
        return sketch(code)  # A scan reports lines, and no columns.

    def _add(self, path: str, code: CodeType | None) -> Module:
        """`path` is a folder for a namespace package."""
        home, file = os.path.split(path)
        parts = [] if file == _INIT else [os.path.splitext(file)[0]]
        while os.path.isfile(os.path.join(home, _INIT)) and os.path.basename(home):
            home, package = os.path.split(home)
            parts.insert(0, package)
        module = self._by_path[path] = Module(self, ".".join(parts), code)
        module.path = path
        module.folder = path if code is None else os.path.dirname(path) if file == _INIT else None
        module.is_library = is_library_file(path)
        self._homes[module] = home
        return module

    def _at(self, stem: str, namespace: bool) -> Module | None:
        """The module that an import would find at a path without its suffix."""
        for path in (os.path.join(stem, _INIT), stem + ".py"):
            if path not in self._by_path:
                self._by_path[path] = None
                if os.path.isfile(path):
                    shown = os.path.relpath(path) if path.startswith(os.getcwd() + os.sep) else path
                    code = compile_file(shown, self._max_size)
                    if isinstance(code, CodeType):
                        self._add(path, code)
            if self._by_path[path] is not None:
                return self._by_path[path]
        if namespace and os.path.isdir(stem):
            return self._by_path.get(stem) or self._add(stem, None)
        return None

    def _descend(self, module: Module | None, parts: Sequence[str]) -> Module | None:
        for part in parts:
            module = module and self.submodule(module, part)
        return module

    def submodule(self, package: Module, name: str) -> Module | None:
        if package.path is None:
            return super().submodule(package, name)
        return self._at(os.path.join(package.folder, name), True) if package.folder else None

    def find_module(self, name: str, importer: Module) -> Module | None:
        home = self._homes.get(importer)
        if home is None or name in sys.builtin_module_names:
            return super().find_module(name, importer)
        if (home, name) not in self._found:
            top, *rest = name.split(".")
            standard = is_standard(name)
            homes = [home] if standard else [home, *self._search_path]
            tries = [(each, False) for each in homes] + [(h, True) for h in homes if not standard]
            packages = (self._at(os.path.join(each, top), loose) for each, loose in tries)
            found = next(filter(None, (self._descend(package, rest) for package in packages)), None)
            if found is None and is_harmless(name):
                found = super().find_module(name, importer)
            self._found[home, name] = found
        return self._found[home, name]

    def import_module(self, name: str, level: int, top: bool, importer: Module) -> Value:
        if not level or importer.path is None:
            return super().import_module(name, level, top, importer)
        folder = importer.path
        for _ in range(level):
            folder = os.path.dirname(folder)
        found = self._descend(self._at(folder, True), name.split(".") if name else [])
        return (found or Unseen("." * level + name),)

    def _link_classes(self, scope: Scope) -> None:
        """Tell each class of its subclasses, so that a call on `self` sees every override."""
        for term in list(scope.body.definitions):
            if term.kind == "class":
                cls = definitions.cls(scope, term)
                for base in cls.bases:
                    base.children.append(cls)
                    self._bases.add(base)
                inner: Scope = cls
            else:
                inner = definitions.function(scope, term)
            if inner.code and any(not c.co_flags & CO_OPTIMIZED for c in nested_code(inner.code)):
                self._link_classes(inner)

    def entries(self, file: str) -> list[Entry]:
        found = self._entries(self.modules[file])
        return sorted(found, key=lambda entry: entry.summary.location.line)

    def _entries(self, scope: Scope) -> Iterator[Entry]:
        seen: set[int] = set()  # The compiler copies `finally` blocks, and the `def`s in them.
        for term, decorated in list(scope.body.definitions.items()):
            inner = (definitions.cls if term.kind == "class" else definitions.function)(scope, term)
            if inner.code is None or id(inner.code) in seen:
                continue
            seen.add(id(inner.code))
            if isinstance(inner, Function):
                yield self._entry(scope, inner, decorated)
            if any(code.co_name[0] != "<" for code in nested_code(inner.code)):
                yield from self._entries(inner)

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
