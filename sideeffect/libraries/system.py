"""`subprocess`, `multiprocessing`, `ctypes`, `mmap` and terminals, which are all barriers."""

from sideeffect.rules import Attributes, CType, Library, Static
from sideeffect.rules.rule import OBSERVES, OUTPUT, Table, barrier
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

_OUTSIDE = {
    **{owner: "*" for owner in _RULES if "ctypes" not in owner},
    "_curses _overlapped _scproxy _winapi msvcrt nt readline syslog winreg winsound": "*",
}

LIBRARY = Library(
    rules=_RULES,
    static=Static(
        rules={
            "platform": {"machine python_implementation python_version release system": OBSERVES},
            "subprocess": {"call check_call check_output getoutput getstatusoutput run": OUTPUT},
        },
        acts_outside=_OUTSIDE,
    ),
    types=dict.fromkeys(
        ("ctypes.*", "_ctypes.*"), CType(attributes=Attributes(own_hooks=("__setattr__",)))
    ),
)
