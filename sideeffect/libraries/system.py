"""`subprocess`, `multiprocessing`, `ctypes`, `mmap` and terminals, which are all barriers."""

from sideeffect.rules import Attributes, CType, Library, Static
from sideeffect.rules.rule import Table, barrier
from sideeffect.rules.vocabulary import alike

_PROCESS = barrier("starts, signals, waits for or ends a process")
_FOREIGN = barrier("calls foreign code or touches raw memory")


_RULES: Table = {
    "_posixsubprocess": {"*": _PROCESS},
    **alike(
        "_multiprocessing _multiprocessing.SemLock _posixshmem",
        {"*": barrier("shares state with other processes")},
    ),
    **alike("fcntl termios mmap.mmap", {"*": barrier("uses a file")}),
    **alike("_ctypes _ctypes.CFuncPtr", {"* __call__": _FOREIGN}),
}

LIBRARY = Library(
    rules=_RULES,
    static=Static(acts_outside={owner: "*" for owner in _RULES if "ctypes" not in owner}),
    types=dict.fromkeys(
        ("ctypes.*", "_ctypes.*"), CType(attributes=Attributes(own_hooks=("__setattr__",)))
    ),
)
