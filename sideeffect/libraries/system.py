"""`subprocess`, `multiprocessing`, `ctypes`, `mmap` and terminals, which are all barriers."""

from sideeffect.rules import Attributes, CType, Library, Static, Use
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

_ON_A_PROCESS = OUTPUT._replace(uses=(Use.WRITE,))
_DESCRIBE_THE_MACHINE = (
    "libc_ver mac_ver machine node platform processor python_implementation python_version "
    "python_version_tuple release system uname version win32_ver"
)

_OUTSIDE = {
    **{owner: "*" for owner in _RULES if "ctypes" not in owner},
    "_curses _overlapped _scproxy _winapi msvcrt nt readline syslog winreg winsound": "*",
}

LIBRARY = Library(
    rules=_RULES,
    static=Static(
        rules={
            "platform": {_DESCRIBE_THE_MACHINE: OBSERVES},
            "uuid": {"getnode uuid1": OBSERVES},
            "subprocess": {"call check_call check_output getoutput getstatusoutput run": OUTPUT},
            "subprocess.Popen": {
                "__init__": _ON_A_PROCESS._replace(named={"preexec_fn": Use.CALL}),
                "__exit__ communicate kill poll send_signal terminate wait": _ON_A_PROCESS,
            },
        },
        acts_outside=_OUTSIDE,
    ),
    types=dict.fromkeys(
        ("ctypes.*", "_ctypes.*"), CType(attributes=Attributes(own_hooks=("__setattr__",)))
    ),
)
