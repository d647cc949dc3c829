"""Finds an expression for a callable, such as `os.write`, that works once its module is imported.

What a callable says of its own home is often untrue, so each spelling is found by identity. No
code of the user's runs, and nothing is imported.
"""

import builtins
import sys
from collections.abc import Iterator
from keyword import iskeyword
from types import ModuleType
from typing import Any

from sideeffect.graph.preview import dict_of_type, name_of_type
from sideeffect.rules.names import is_c_type, locate

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

_globals_of = vars(ModuleType)["__dict__"].__get__
_PUBLIC = {"posix": "os", "nt": "os"}


def spelling_of(function: Any) -> str | None:
    """None if no module holds the callable, or the class that defines it."""
    name, home = locate(function)
    if name is not None and home is not None and home is not function:
        path = _path_of(home, name_of_type(home), name[0])
        return path and f"{path}.{name[1]}"
    if name is not None:
        return _path_of(function, name[1] if home is None else name_of_type(home), name[0])
    if not is_c_type(type(function)):
        return _path_of(function, "", "")
    title, module = (_text(function, field) for field in ("__qualname__", "__module__"))
    owner, _, method = title.rpartition(".")
    if owner:  # a method that Cython has compiled
        for _, space in _modules():
            cls: Any = space.get(owner)
            if issubclass(type(cls), type) and dict_of_type(cls).get(method) is function:
                path = _path_of(cls, owner, module)
                return path and f"{path}.{method}"
    return _path_of(function, title or _text(function, "__name__"), module)


def _text(function: object, field: str) -> str:
    text = getattr(function, field, None)
    return text if type(text) is str else ""


def _modules() -> Iterator[tuple[str, dict[str, Any]]]:
    for name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType) and not name.startswith(("sideeffect", "__")):
            yield name, _globals_of(module)


def _path_of(value: object, title: str, owner: str) -> str | None:
    """The best of its names: in its own package, public, and short."""
    package = owner.partition(".")[0]
    package = _PUBLIC.get(package, package.lstrip("_"))
    found = [(module, title) for module, space in _modules() if space.get(title) is value]
    found = found or [
        (module, name)
        for module, space in _modules()
        for name, item in list(space.items())
        if item is value and type(name) is str
    ]

    def rank(place: tuple[str, str]) -> tuple[object, ...]:
        module = place[0]
        is_foreign = module != "builtins" and module.partition(".")[0].lstrip("_") != package
        return is_foreign, "._" in f".{module}", module != "builtins", len(module), place

    for module, name in sorted(found, key=rank):
        if _can_be_written(f"{module}.{name}", value):
            return f"{module}.{name}".removeprefix("builtins.")
    return None


def _can_be_written(path: str, value: object) -> bool:
    """A package may have bound the name of its submodule to something else."""
    first, *rest = names = path.split(".")
    found: object = sys.modules.get(first)
    for name in rest:
        found = _globals_of(found).get(name) if issubclass(type(found), ModuleType) else None
    return found is value and all(name.isidentifier() and not iskeyword(name) for name in names)
