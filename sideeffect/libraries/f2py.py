"""The routines that NumPy's f2py wraps. What each does is for its own library to say."""

from sys import modules
from typing import Any

from sideeffect.graph.preview import instance_dict
from sideeffect.rules import CallableType, Library
from sideeffect.rules.names import Name

_names: dict[int, tuple[object, Name]] = {}
"""By `id`, each routine of the modules that have been searched. Those are never unloaded."""


def _name_of(routine: Any) -> Name | None:
    """A routine does not know its module, but f2py marks each module that it makes."""
    if id(routine) not in _names:
        for module_name, module in modules.copy().items():
            space = instance_dict(module) or {}
            if "__f2py_numpy_version__" in space and space.get("__name__") == module_name:
                for name, item in space.items():
                    if type(item) is type(routine):
                        _names[id(item)] = item, (module_name, name)
    return _names[id(routine)][1] if id(routine) in _names else None


LIBRARY = Library(
    callable_types={"builtins.fortran": CallableType(_name_of, lasts=True)},
)
