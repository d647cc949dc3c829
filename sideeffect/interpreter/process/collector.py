"""Two things that only CPython's own records can say: "do not finalize this" and "this has died".

CPython runs an object's finalizer once, and then sets a flag in its header so that it never does
again. Setting that flag on a new object keeps the program's code from running when a dry run is
dropped, however and whenever that happens, and clearing it gives the finalizer back. The object
keeps its class, and the class stays as it is. Python has no call for either, so `ctypes` does it.
"""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple


class _Flag(NamedTuple):
    """A one-bit view of memory, and where that is from an object's address."""

    view: Any
    offset: int

    def of(self, value: object) -> Any:
        return self.view.from_address(id(value) + self.offset)


class _Revived:
    def __init__(self, home: list[object]) -> None:
        self.home = home

    def __del__(self) -> None:
        self.home.append(self)
        self.home = []


@cache
def _flag() -> _Flag | None:
    """Where this build keeps the flag. That is found by reading, before anything is written."""
    try:
        from ctypes import Structure, c_size_t, c_uint8, sizeof
    except ImportError:
        return None

    class InLink(Structure):
        _fields_ = (("finalized", c_size_t, 1),)

    class InBits(Structure):  # of a free-threaded build
        _fields_ = (("tracked", c_uint8, 1), ("finalized", c_uint8, 1))

    finalized: list[object] = []
    _Revived(finalized)
    fresh = _Revived([])
    for flag in (_Flag(InLink, -sizeof(c_size_t)), _Flag(InBits, sizeof(c_size_t) + 3)):
        if finalized and flag.of(finalized[0]).finalized and not flag.of(fresh).finalized:
            return flag
    return None


def can_mute() -> bool:
    return _flag() is not None


def mute(value: object, muted: bool = True) -> None:
    """Keep CPython from running an object's finalizer, or let it again."""
    if gc.is_tracked(value) and (flag := _flag()) is not None:  # others have no such header
        flag.of(value).finalized = muted  # one step of C, in which no thread moves the links


def clear_reference(reference: object) -> None:
    """Make a weak reference or proxy dead. Its callback does not run."""
    if _flag() is not None:
        from ctypes import PYFUNCTYPE, py_object, pythonapi

        PYFUNCTYPE(None, py_object)(("_PyWeakref_ClearRef", pythonapi))(py_object(reference))


@cache
def dict_getter() -> Callable[[object], Any] | None:
    """What gives the dict of an instance whose C type has one, but no `__dict__` to show it."""
    if _flag() is None:
        return None
    from ctypes import PYFUNCTYPE, c_void_p, py_object, pythonapi

    get = PYFUNCTYPE(py_object, py_object, c_void_p)(("PyObject_GenericGetDict", pythonapi))
    return lambda value: get(py_object(value), None)
