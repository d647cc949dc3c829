"""`os`, with `stat`, `pwd` and `grp`. The calls on files have their models in `files/`."""

import os

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.rules import Context, Library, Log, Models, Static, Use
from sideeffect.rules.rule import MODELLED, OBSERVES, VALUE, Table, barrier, pure
from sideeffect.rules.vocabulary import ADVANCES, CODECS, IGNORES, KEEP, alike, observes

models = Models()

_PROCESS = barrier("starts, signals, waits for or ends a process")


class _VariableLog(Log):
    """One variable of the C library's environment, which only the commit changes."""

    __slots__ = ("first", "written")

    def __init__(self, name: bytes, first: bytes | None) -> None:
        super().__init__(name, const(os.environ, "os.environ"), old=True)
        self.first = first
        self.written = False

    def put(self, value: bytes | None) -> None:
        self.written = True
        if value is None:
            os.unsetenv(self.target)
        else:
            os.putenv(self.target, value)

    def undo(self) -> None:
        if self.written:
            self.put(self.first)

    def observe(self) -> list[object]:
        return []


class _Environment(dict[bytes, _VariableLog]):
    """The logs of the variables that the call has set, by name."""


@models.of("posix", "putenv unsetenv")
def _environment(cx: Context, function: object, name: Node, value: Node = NONE, /) -> Node | None:
    """Only for `os.environ`, whose own dict shows the change and holds the old value."""
    key, text = name.value, value.value
    if cx.caller_globals() is not vars(os) or type(key) is not bytes:
        return None
    if not key or b"=" in key or b"\0" in key + (text or b""):
        return None
    logs = cx.state(_Environment)
    if key not in logs:
        logs[key] = _VariableLog(key, vars(os.environ)["_data"].get(key))
        cx.keep(logs[key])
    log = logs[key]
    cx.record_call(log, (const(function), name), (log.put, text))
    return NONE


_RULES: Table = {
    "_stat": {
        "S_IFMT S_IMODE S_ISBLK S_ISCHR S_ISDIR S_ISDOOR S_ISFIFO S_ISLNK S_ISPORT S_ISREG "
        "S_ISSOCK S_ISWHT filemode": VALUE
    },
    "posix": {
        "fspath": pure(),
        "_path_normpath _path_splitroot_ex major minor makedev strerror waitstatus_to_exitcode "
        "WCOREDUMP WEXITSTATUS WIFCONTINUED WIFEXITED WIFSIGNALED WIFSTOPPED WSTOPSIG "
        "WTERMSIG": VALUE,
        "stat lstat fstat statvfs fstatvfs access listdir readlink getcwd getcwdb getpid getppid "
        "getuid geteuid getgid getegid getgroups getpgid getpgrp getsid getlogin getloadavg "
        "cpu_count sched_getaffinity sysconf confstr pathconf fpathconf uname times isatty ttyname "
        "get_terminal_size get_blocking get_inheritable device_encoding urandom "
        "getrandom": observes(trusts=CODECS),
        "scandir": MODELLED,
        "open memfd_create": barrier("opens a file"),
        "pipe pipe2 openpty": barrier("opens a pipe or a terminal"),
        "dup dup2": barrier("copies a file descriptor"),
        "read readv readinto pread preadv write writev pwrite pwritev lseek close closerange fsync "
        "fdatasync ftruncate sendfile": barrier("uses a file"),
        "mkdir rmdir remove unlink rename replace link symlink chmod fchmod chown fchown lchown "
        "utime truncate mkfifo mknod": barrier("changes the file system"),
        "system fork forkpty execv execve posix_spawn posix_spawnp kill killpg wait wait3 wait4 "
        "waitid waitpid abort _exit": _PROCESS,
        "putenv unsetenv": barrier("changes the process's environment"),
        "chdir fchdir chroot": barrier("changes the process's working directory"),
        "*": barrier("calls the operating system"),
    },
    "posix.DirEntry": {
        "inode is_dir is_file is_junction is_symlink stat": observes(KEEP),
        "__fspath__": IGNORES,
    },
    "posix.ScandirIterator": {
        "__iter__ __enter__": pure(KEEP),
        "__next__": ADVANCES,
        "*": barrier("closes a directory that the caller opened"),
    },
    "pwd": {"getpwall getpwnam getpwuid": OBSERVES},
    "grp": {"getgrall getgrgid getgrnam": OBSERVES},
}

_PATH_FUNCTIONS = (
    "abspath basename commonpath dirname exists expanduser expandvars getmtime "
    "getsize isabs isdir isfile islink join normcase normpath realpath relpath split splitdrive "
    "splitext"
)
_STATIC = Static(
    rules={
        **alike("posixpath ntpath genericpath", {_PATH_FUNCTIONS: VALUE}),
        "os": {
            "getenv": MODELLED,
            "walk": OBSERVES._replace(named={"onerror": Use.CALL}),
            "_fspath": pure(),
        },
        "os._fscodec.<locals>": {"fsdecode fsencode": VALUE},
        "os._Environ": {
            "__getitem__ __iter__ __len__ __repr__ copy": VALUE,
            "__setitem__ __delitem__": MODELLED,
        },
        "posix": {"scandir": OBSERVES},
    },
    acts_outside={"posix posix.ScandirIterator": "*"},
)

LIBRARY = Library(
    rules=_RULES,
    models=models,
    aliases={
        "nt": "posix",
        "nt.DirEntry": "posix.DirEntry",
        "nt.ScandirIterator": "posix.ScandirIterator",
    },
    static=_STATIC,
    deferrable={
        "posix": "write writev fsync fdatasync mkdir rmdir remove unlink rename replace link "
        "symlink chmod fchmod chown fchown lchown utime truncate ftruncate mkfifo kill killpg"
    },
    for_result={
        "posix": "open pipe pipe2 dup openpty memfd_create read readv readinto pread preadv "
        "scandir stat lstat fstat listdir readlink access fork forkpty"
    },
)
