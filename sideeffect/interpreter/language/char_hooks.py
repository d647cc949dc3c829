"""Finds the C types that hook attributes by `tp_getattr` and `tp_setattr`, as f2py's objects do.

Those two slots take the name as a C string. They have no `__getattribute__` or `__setattr__` in the
class, so a look-up finds `object`'s, which CPython would never call. Only the C API shows them.
"""

from collections.abc import Callable
from functools import cache

from sideeffect.rules import Registry
from sideeffect.rules.names import is_c_type

GETTER, SETTER, NEW = 57, 68, 65
"""`Py_tp_getattr`, `Py_tp_setattr` and `Py_tp_new`, which are part of the stable ABI."""


@cache
def _reader() -> Callable[[int, int], int | None]:
    import ctypes

    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)
    return prototype(("PyType_GetSlot", ctypes.pythonapi))


def has_slot(cls: type, slot: int) -> bool:
    return bool(_reader()(id(cls), slot))


def has_char_hook(registry: Registry, cls: type, slot: int) -> bool:
    """No described type has one, so most programs never import `ctypes` for this."""
    return is_c_type(cls) and registry.owner_of(cls) not in registry.rules and has_slot(cls, slot)
