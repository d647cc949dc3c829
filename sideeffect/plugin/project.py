"""Which modules are the project's own."""

import builtins
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import Distribution, distributions
from itertools import compress
from operator import ne
from pathlib import Path
from types import FunctionType, ModuleType
from typing import NamedTuple

import pytest

from sideeffect.graph.installed import is_installed
from sideeffect.graph.preview import instance_dict
from sideeffect.snapshot import Origin, Root, Scope

globals()["__builtins__"] = vars(builtins).copy()  # A test may patch the real ones.

_RUNNERS = """
    _pytest pluggy xdist pytest_asyncio pytest_cov pytest_randomly anyio.pytest_plugin hypothesis
    _hypothesis_pytestplugin
""".split()
"""The packages that run tests. What their objects hold is their own business."""
_BETWEEN_TESTS = """
    pytest_runtest_protocol pytest_runtest_logstart pytest_runtest_setup
    pytest_runtest_teardown pytest_runtest_makereport pytest_runtest_logreport
    pytest_report_teststatus pytest_runtest_logfinish pytest_warning_recorded
""".split()
_WATCHERS = ("sideeffect.plugin.", "_sideeffect_pytest.", "__main__.")
_REWRITTEN = "@pytest_ar"
"""A global of each module whose asserts pytest has rewritten."""
_modules = sys.modules


class Modules(NamedTuple):
    """Roots, in the order of the names that are preferred.

    A library is watched only for patches. It comes first, so that no `vars(sys)` leads into it.
    """

    libraries: list[Root]
    code: list[Root]
    tests: list[Root]


class Project(Scope):
    """The code in the root folder, the packages that were installed from there, and named ones."""

    def __init__(self, config: pytest.Config, packages: Iterable[str]) -> None:
        folders = {config.rootpath, config.rootpath.resolve()}
        if config.rootpath.is_relative_to(here := config.invocation_params.dir):
            folders.add(here)  # as when the configuration is in the folder of the tests
        super().__init__([*packages, *_installed_from(folders)], shunned=_RUNNERS)
        self._folders = tuple(os.path.join(folder, "") for folder in folders)
        self._known: dict[str, int] = {}
        self._roots: list[Root] = []

    def has_globals(self, space: Mapping[str, object]) -> bool:
        name, file = space.get("__name__"), space.get("__file__")
        if type(name) is not str or f"{name}.".startswith(_WATCHERS):
            return False
        is_inside = type(file) is str and file.startswith(self._folders) and not is_installed(file)
        return is_inside or self.names(name)

    def passes_over(self, function: FunctionType) -> bool:
        """A test function holds its marks and parameters, which no other test is given."""
        return function.__name__.startswith("test") and (
            _REWRITTEN in function.__globals__ or "is_hypothesis_test" in vars(function)
        )

    def new_roots(self) -> Modules:
        """The modules that have been imported since the last call.

        They come in the order in which their imports ended, so an object goes by the name of the
        module that defines it.
        """
        found, present = Modules([], [], []), _modules.copy()
        are_new = list(map(ne, map(self._known.get, present), map(id, present.values())))
        for name, module in compress(present.items(), are_new):
            self._known[name] = id(module)
            space = instance_dict(module) if issubclass(type(module), ModuleType) else None
            if space is None or type(name) is not str:
                continue
            if self.has_globals(space):
                is_test = _REWRITTEN in space or name.rpartition(".")[2] == "conftest"
                (found.tests if is_test else found.code).append(Root(name, module, Origin.MODULE))
            elif self._is_public_library(name, space):
                shown = "os.path" if module is os.path else name
                found.libraries.append(Root(shown, module, Origin.MODULE))
        self._roots += (*found.code, *found.tests)
        return found

    def _is_public_library(self, name: str, space: Mapping[str, object]) -> bool:
        file = space.get("__file__")
        is_library = is_installed(file) if type(file) is str else name in sys.stdlib_module_names
        is_public = "._" not in f".{name}" and not f"{name}.".startswith(self.shunned)
        return is_library and is_public and space.get("__name__") == name

    def lost_roots(self) -> list[Root]:
        """The modules that have left `sys.modules`, so that a later test would import them anew."""
        lost = [root for root in self._roots if _modules.get(root.name) is not root.value]
        self._roots = [root for root in self._roots if _modules.get(root.name) is root.value]
        for root in lost:
            if self._known.get(root.name) == id(root.value):
                del self._known[root.name]
        return lost


def is_the_runners(function: object) -> bool:
    """Whether a fixture or a hook is pytest's own, or of a plugin that is known to be tidy."""
    module = f"{getattr(function, '__module__', '')}."
    return module.startswith((*(f"{name}." for name in _RUNNERS), *_WATCHERS))


def has_code_between_tests(config: pytest.Config) -> bool:
    """Whether some hook may change the project or the process from one test to the next."""
    hooks = (getattr(config.hook, name).get_hookimpls() for name in _BETWEEN_TESTS)
    return not all(is_the_runners(each.function) for hook in hooks for each in hook)


def _installed_from(folders: set[Path]) -> Iterator[str]:
    """The top packages of what was installed from these folders, or from a wheel in them."""
    addresses = tuple(f"{folder.as_uri().rstrip('/')}/" for folder in folders)
    for distribution in distributions():
        origin = distribution.read_text("direct_url.json")
        if origin and f"{json.loads(origin).get('url')}/".startswith(addresses):
            yield from _top_packages(distribution)


def _top_packages(distribution: Distribution) -> set[str]:
    """An editable install has none, apart from the module that finds its code."""
    tops = {file.parts[0] for file in distribution.files or () if file.suffix == ".py"}
    names = (top.removesuffix(".py") for top in tops)
    return {name for name in names if name.isidentifier() and not name.startswith("__")}
