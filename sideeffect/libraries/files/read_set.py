"""What a call relied on of the disk, so that a commit or an undo can tell if that has changed."""

from collections.abc import Callable
from io import FileIO
from os import listdir, lstat, readlink
from stat import S_IFMT, S_ISDIR, S_ISLNK, S_ISREG
from time import sleep, time_ns

Aspect = Callable[[str], object]
"""Gives one thing about the file at a real path, in a form that can be compared later."""

_MOST_HASHED = 1 << 20
"""A larger file is judged by its size and its times, and is not read."""
_TICK = 20_000_000
"""Nanoseconds within which a file system may give two writes the same time."""


def kind(path: str) -> object:
    mode = lstat(path).st_mode
    return readlink(path) if S_ISLNK(mode) else S_IFMT(mode)


def permissions(path: str) -> object:
    found = lstat(path)
    return found.st_mode, found.st_uid, found.st_gid


def status(path: str) -> object:
    """A folder's size and time are left out, as they change with any file in it."""
    found = lstat(path)
    return None if S_ISDIR(found.st_mode) else (found.st_size, found.st_mtime_ns)


def contents(path: str) -> object:
    found = lstat(path)
    if not S_ISREG(found.st_mode):
        return None
    if found.st_size <= _MOST_HASHED:
        with FileIO(path) as file:
            return found.st_size, hash(file.read(_MOST_HASHED))
    if 0 <= (age := time_ns() - found.st_ctime_ns) < _TICK:
        sleep((_TICK - age) / 1e9)  # so that any later write changes the time
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def listing(path: str) -> object:
    return frozenset(listdir(path))


def _probe(aspect: Aspect, path: str) -> object:
    try:
        return aspect(path)
    except OSError as error:
        if error.errno is None:  # from a signal handler
            raise
        return OSError, error.errno


class ReadSet:
    """Each aspect of a path, as it was when it was first noted."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, Aspect], object] = {}

    def note(self, path: str, *aspects: Aspect) -> None:
        for aspect in aspects:
            if (path, aspect) not in self._seen:
                self._seen[path, aspect] = _probe(aspect, path)

    def become(self, other: "ReadSet") -> None:
        self._seen = other._seen

    def has(self, path: str, aspect: Aspect) -> bool:
        return (path, aspect) in self._seen

    def first_change(self) -> str | None:
        """The path of something that is no longer as it was noted."""
        changed = (
            path for (path, aspect), seen in self._seen.items() if _probe(aspect, path) != seen
        )
        return next(changed, None)
