"""What a real call does outside memory: files, processes and connections, seen by an audit hook."""

import builtins
import os
import sys
from collections.abc import Callable, Iterator
from os import fsdecode, getcwd, lstat, readlink
from os.path import isabs, join, normpath, realpath, split
from stat import S_ISDIR, S_ISLNK, S_ISREG
from sys import _getframe
from time import time_ns
from types import FrameType
from typing import Any, NamedTuple, Self

from sideeffect.graph.location import CallStack
from sideeffect.graph.preview import cut, preview
from sideeffect.record.kinds import Kind
from sideeffect.snapshot.audit import Handlers, listen, stop_listening

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CLOCK_STEP = 20_000_000
"""Nanoseconds. A file that was changed this recently may keep its time through another write."""

Mark = Callable[[FrameType], tuple[int, CallStack]]
"""Gives the place of the present moment in an order, and the user's lines on a frame's stack."""


class Act(NamedTuple):
    """One net effect outside memory."""

    order: int
    stack: CallStack
    kind: Kind
    target: str
    text: str


class _Touch(NamedTuple):
    """A path's state before the call first touched it, and where the call last did."""

    before: os.stat_result | None
    is_recent: bool
    order: int
    stack: CallStack
    truncated: bool = False


def _stat(path: str) -> os.stat_result | None:
    try:
        return lstat(path)
    except (OSError, ValueError):
        return None


def _absolute(path: Any, folder: int | None = None) -> str | None:
    """None for a descriptor. A path object of the user's is asked by CPython, and not by us."""
    if type(path) is not str and type(path) is not bytes:
        if not type(path).__module__.startswith("pathlib"):
            return None
    name = fsdecode(path)
    if not isabs(name):
        is_relative = folder is not None and folder >= 0
        name = join(_folder_of(folder) if is_relative else getcwd(), name)
    parent, last = split(name)
    return normpath(join(realpath(parent), last))


def _folder_of(descriptor: Any) -> str:
    if sys.platform == "darwin":
        import fcntl

        return fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return readlink(f"/proc/self/fd/{descriptor}")


class Outside:
    """Listens, in all threads, while it is entered."""

    def __init__(self, mark: Mark) -> None:
        self._mark = mark
        self._touched: dict[str, _Touch] = {}
        self._started: list[Act] = []
        self._home = ""

    def __enter__(self) -> Self:
        self._home = join(realpath(os.curdir), "") if _stat(os.curdir) else ""
        listen(self, _HANDLERS)
        return self

    def __exit__(self, *_: object) -> None:
        stop_listening(self)

    # Events, each of which comes before what it tells of

    def touch(self, name: object, folder: int | None = None, truncates: bool = False) -> None:
        path = _absolute(name, folder)
        if path is None or "__pycache__" in path:
            return
        order, stack = self._mark(_getframe())
        known = self._touched.get(path)
        before = _stat(path) if known is None else known.before
        is_recent = before is not None and time_ns() - before.st_mtime_ns < _CLOCK_STEP
        if known is not None:
            is_recent, truncates = known.is_recent, truncates or known.truncated
        self._touched[path] = _Touch(before, is_recent, order, stack, truncates)

    def write(self, name: object, truncates: bool = False) -> None:
        """A write goes through a link."""
        if (path := _absolute(name)) is not None:
            self.touch(realpath(path), truncates=truncates)

    def open(self, name: object, mode: object, flags: int) -> None:
        if flags & _WRITES:
            self.write(name, truncates=bool(flags & os.O_TRUNC))

    def move(self, old: object, new: object, old_folder: int, new_folder: int) -> None:
        self.touch(old, old_folder)
        self.touch(new, new_folder)
        source, target = _absolute(old, old_folder), _absolute(new, new_folder)
        for path in list(self._touched) if source and target else ():
            if path.startswith(join(str(source), "")):  # a folder takes along what was made in it
                self.touch(str(target) + path.removeprefix(str(source)))

    def start(self, target: str, text: str) -> None:
        self._started.append(Act(*self._mark(_getframe()), Kind.START, target, text))

    def spawn(self, command: object) -> None:
        """`subprocess` tells of a process, and then so may the function that it starts it with."""
        frame: FrameType | None = _getframe(3)
        callers = [frame and frame.f_back, frame]
        if not any(each and each.f_code.co_name == "_posix_spawn" for each in callers):
            self.start(f"process {cut(preview(command), 60)}", "started")

    def connect(self, _: object, address: object) -> None:
        target = f"connection to {preview(address)}"
        if not any(each.target == target for each in self._started[-20:]):
            self.start(target, "started")

    # The net change

    def acts(self) -> list[Act]:
        return [*self._file_acts(), *self._started]

    def _shown(self, path: str) -> str:
        return path.removeprefix(self._home) if self._home != os.sep else path

    def _file_acts(self) -> Iterator[Act]:
        now = {path: _stat(path) for path in list(self._touched)}
        arrived = {
            _identity(stat): path
            for path, stat in now.items()
            if stat and _identity(stat) != _identity(self._touched[path].before)
        }
        moves = {
            path: arrived[_identity(touch.before)]
            for path, touch in self._touched.items()
            if now.get(path) is None and touch.before and _identity(touch.before) in arrived
        }
        targets = set(moves.values())
        for path, stat in now.items():
            touch = self._touched[path]
            if path in moves:
                change = Kind.MOVE_FILE, f"moved to {self._shown(moves[path])}"
            elif path in targets or (found := _change(touch, stat)) is None:
                continue
            else:
                change = found
            yield Act(touch.order, touch.stack, change[0], self._shown(path), change[1])


def _identity(stat: os.stat_result | None) -> object:
    """With the time, as a new file often gets the number of one that has just been removed."""
    return stat and (stat.st_dev, stat.st_ino, stat.st_mtime_ns, stat.st_size)


def _size(stat: os.stat_result) -> str:
    return f"{stat.st_size:,} byte{'s' * (stat.st_size != 1)}"


def _change(touch: _Touch, now: os.stat_result | None) -> tuple[Kind, str] | None:
    then = touch.before
    if now is None:
        return then and (Kind.DEL_DIR if S_ISDIR(then.st_mode) else Kind.DEL_FILE, "removed")
    if then is None:
        if S_ISDIR(now.st_mode):
            return Kind.CREATE_DIR, "created"
        is_link = S_ISLNK(now.st_mode) or now.st_nlink > 1
        return (
            (Kind.LINK_FILE, "linked") if is_link else (Kind.CREATE_FILE, f"created, {_size(now)}")
        )
    is_written = _identity(then) != _identity(now) or (touch.truncated and touch.is_recent)
    if is_written and (S_ISREG(now.st_mode) or S_ISLNK(now.st_mode)):
        return Kind.WRITE_FILE, f"written, {_size(then)} -> {_size(now)}"
    if (then.st_mode, then.st_uid, then.st_gid) != (now.st_mode, now.st_uid, now.st_gid):
        return Kind.SET_METADATA, "mode or owner changed"
    return None


_HANDLERS: Handlers = {
    "open": Outside.open,
    "os.remove": Outside.touch,
    "os.rmdir": Outside.touch,
    "os.rename": Outside.move,
    "os.mkdir": lambda self, path, _, folder: self.touch(path, folder),
    "os.truncate": lambda self, path, _: self.write(path),
    "os.link": lambda self, _, path, __, folder: self.touch(path, folder),
    "os.symlink": lambda self, _, path, folder: self.touch(path, folder),
    **dict.fromkeys(
        ("os.chmod", "os.chown", "os.utime"), lambda self, path, *rest: self.touch(path, rest[-1])
    ),
    "sqlite3.connect": Outside.write,
    "subprocess.Popen": lambda self, _, command, *__: self.spawn(command),
    "os.posix_spawn": lambda self, _, command, __: self.spawn(command),
    "os.spawn": lambda self, _, __, command, ___: self.spawn(command),
    "os.system": lambda self, command: self.spawn(fsdecode(command)),
    **dict.fromkeys(("os.fork", "os.forkpty"), lambda self: self.start("process", "forked")),
    **dict.fromkeys(("socket.connect", "socket.sendto"), Outside.connect),
}
