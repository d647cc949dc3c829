"""Which modules, classes and functions are the user's, and so are looked into."""

import builtins
import sys
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType

from sideeffect.graph.installed import is_installed
from sideeffect.graph.preview import instance_dict

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_OURS = __name__.partition(".")[0]


def is_ours(module: str) -> bool:
    return module.partition(".")[0] == _OURS


class Scope:
    """The named packages and modules and, with `uninstalled`, all code that is not installed.

    Of a module or class outside the scope, a picture sees nothing or, with `surfaces`, only
    whether its public attributes have been replaced. Without `definitions`, it stops at every
    function, and at every module and class that is not a root. It never looks into an instance
    of a class from a `shunned` package.
    """

    def __init__(
        self,
        packages: Iterable[str] = (),
        *,
        uninstalled: bool = True,
        surfaces: bool = True,
        definitions: bool = True,
        shunned: Iterable[str] = (),
    ) -> None:
        self.shunned = tuple(f"{name}." for name in shunned)
        self._prefixes = tuple(f"{name}." for name in packages)
        self._uninstalled = uninstalled
        self.surfaces = surfaces
        self.definitions = definitions

    def names(self, module: str) -> bool:
        """Whether a module is one of the named ones, or inside one."""
        return f"{module}.".startswith(self._prefixes)

    def has_globals(self, space: Mapping[str, object]) -> bool:
        """Whether the module with these globals is in the scope."""
        name, file = space.get("__name__"), space.get("__file__")
        if type(name) is not str:
            return self._uninstalled
        if self.names(name):
            return True
        if not self._uninstalled or is_ours(name):
            return False
        if type(file) is str:
            return not is_installed(file)
        return space.get("__spec__") is None and name.split(".")[0] not in sys.stdlib_module_names

    def passes_over(self, function: FunctionType) -> bool:
        """Whether to stay out of a function, wherever it was defined."""
        return False

    def has_module(self, name: str) -> bool:
        module = sys.modules.get(name)
        space = instance_dict(module) if issubclass(type(module), ModuleType) else None
        return self.has_globals({"__name__": name} if space is None else space)

    def modules(self) -> dict[str, ModuleType]:
        """The named modules that have been imported, with those inside them. Outer ones first."""
        found = {
            name: module
            for name, module in sys.modules.copy().items()
            if type(name) is str and self.names(name) and issubclass(type(module), ModuleType)
        }
        return {name: found[name] for name in sorted(found, key=lambda name: name.count("."))}
