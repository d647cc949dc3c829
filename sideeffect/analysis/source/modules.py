"""Which file an import means. A module is compiled when it is first asked for, and never run."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from functools import cached_property
from types import CodeType
from typing import TYPE_CHECKING

from sideeffect.analysis.source.compiling import MAX_FILE_SIZE, compile_file
from sideeffect.analysis.source.entities import Module
from sideeffect.analysis.source.stdlib import LIBRARY, is_library_file

if TYPE_CHECKING:
    from sideeffect.analysis.source.program import Program

_INIT = "__init__.py"
_KNOWN_BY_NAME = ("sideeffect", "typing_extensions")
"""Their decorators and annotations are recognised by name, which says more than their code."""


class SourceModules:
    """The modules of one program that are read from files."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._by_path: dict[str, Module | None] = {}
        self.max_size = MAX_FILE_SIZE
        self.import_path = [os.path.abspath(entry) for entry in sys.path if type(entry) is str]

    def add(self, path: str, code: CodeType | None) -> Module:
        """`path` is a folder for a namespace package."""
        home, file = os.path.split(path)
        parts = [] if file == _INIT else [os.path.splitext(file)[0]]
        while os.path.isfile(os.path.join(home, _INIT)) and os.path.basename(home):
            home, package = os.path.split(home)
            parts.insert(0, package)
        module = self._by_path[path] = Module(self._program, ".".join(parts), code)
        module.path, module.home = path, home
        module.folder = path if code is None else os.path.dirname(path) if file == _INIT else None
        module.package = module.name if module.folder else module.package
        module.is_library = is_library_file(path)
        return module

    def at(self, stem: str, namespace: bool, is_dependency: bool) -> Module | None:
        """The module that an import would find at a path without its suffix."""
        for path in (os.path.join(stem, _INIT), stem + ".py"):
            if path not in self._by_path:
                self._by_path[path] = None
                if os.path.isfile(path):
                    shown = os.path.relpath(path) if path.startswith(os.getcwd() + os.sep) else path
                    code = compile_file(shown, self.max_size)
                    if isinstance(code, CodeType):
                        self.add(path, code).is_dependency = is_dependency
            if self._by_path[path] is not None:
                return self._by_path[path]
        if namespace and os.path.isdir(stem):
            if self._by_path.get(stem) is None:
                self.add(stem, None).is_dependency = is_dependency
            return self._by_path[stem]
        return None

    def below(self, module: Module | None, parts: Sequence[str]) -> Module | None:
        """A module in a package, or in a package in that."""
        for part in parts:
            if module is None or module.folder is None:
                return None
            module = self.at(os.path.join(module.folder, part), True, module.is_dependency)
        return module

    def search(
        self, name: str, homes: Sequence[str], namespace: bool, is_dependency: bool = False
    ) -> Module | None:
        """The first module of this dotted name. As in CPython, a namespace package comes last."""
        top, *rest = name.split(".")
        for loose in (False, True) if namespace else (False,):
            for home in homes:
                package = self.at(os.path.join(home, top), loose, is_dependency)
                if (found := self.below(package, rest)) is not None:
                    return found
        return None

    def standard(self, name: str) -> Module | None:
        return self.search(name, [LIBRARY], False, True)

    def installed(self, name: str) -> Module | None:
        if name.partition(".")[0] in _KNOWN_BY_NAME:
            return None
        return self.search(name, self._installed_in, True, True)

    @cached_property
    def _installed_in(self) -> list[str]:
        return [each for each in self.import_path if not is_library_file(os.path.join(each, "_"))]

    def relative(self, name: str, level: int, importer: Module) -> Module | None:
        folder = importer.path or ""
        for _ in range(level):
            folder = os.path.dirname(folder)
        package = self.at(folder, True, importer.is_dependency)
        return self.below(package, name.split(".") if name else [])
