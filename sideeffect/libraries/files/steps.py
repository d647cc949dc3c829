"""The steps of a commit to the real disk. Each has an inverse, so an undo is the same in reverse.

Either direction of a step may be cut short at any point, and then be run again or reversed.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import FileIO
from os.path import lexists
from stat import S_IMODE, S_ISDIR, S_ISLNK, S_ISREG
from typing import IO, NamedTuple

from sideeffect.libraries.files.metadata import attribute_names

_CHUNK = 1 << 20
_MOST_HELD = 64
"""So many large files are kept open for an undo. Any further ones are copied."""
_MOST_IN_MEMORY = 16 << 20


class Step(NamedTuple):
    do: Callable[[], None]
    undo: Callable[[], None]

    def inverse(self) -> "Step":
        return Step(self.undo, self.do)


class Metadata(NamedTuple):
    """None leaves a part as it is."""

    mode: int | None = None
    owner: tuple[int, int] | None = None
    times: tuple[int, int] | None = None

    @classmethod
    def of(cls, path: str) -> "Metadata":
        found = os.lstat(path)
        times = found.st_atime_ns, found.st_mtime_ns
        return cls(found.st_mode, (found.st_uid, found.st_gid), times)

    def give(self, path: str) -> None:
        # Only root may give a file back to another user, or set the times of another's.
        if self.owner not in (None, Metadata.of(path).owner):
            with suppress(PermissionError):
                os.chown(path, *self.owner or (), follow_symlinks=False)
        now = os.lstat(path)
        if os.geteuid() in (0, now.st_uid):
            if self.mode not in (None, now.st_mode) and not S_ISLNK(now.st_mode):
                os.chmod(path, S_IMODE(self.mode or 0))
            if self.times is not None:
                os.utime(path, ns=self.times, follow_symlinks=False)


class Image:
    """All that it takes to make a file, an empty folder or a symbolic link."""

    def __init__(self, metadata: Metadata, data: bytes = b"", target: str = "") -> None:
        self.metadata = metadata
        self.target = target
        self.attributes: dict[str, bytes] = {}
        self.chunks: Callable[[], Iterator[bytes]] = lambda: iter((data,))
        self.held: IO[bytes] | None = None
        """The real file, kept open though it may lose its name."""
        self.made_at: str | None = None
        self.has_other_names = False

    def make(self, path: str) -> None:
        mode = self.metadata.mode or 0
        if self.has_other_names and self._link_again(path):
            return
        if S_ISDIR(mode):
            os.mkdir(path, 0o700)
            mode |= 0o700  # for what goes into it. A later step gives it its own mode.
        elif S_ISLNK(mode):
            os.symlink(self.target, path)
        else:
            self.write_to(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        for name, value in self.attributes.items():
            with suppress(OSError):  # as `shutil` does: many are not ours to set
                os.setxattr(path, name, value, follow_symlinks=False)
        self.metadata._replace(mode=mode).give(path)
        self.made_at = path

    def write_to(self, descriptor: int) -> None:
        """Give an open file these contents, and close it."""
        with open(descriptor, "wb") as file:
            file.writelines(self.chunks())
            file.truncate()
            os.fsync(descriptor)

    def _link_again(self, path: str) -> bool:
        with suppress(OSError):
            if self.made_at is not None and lexists(self.made_at):
                os.link(self.made_at, path, follow_symlinks=False)
            elif self.held is not None:  # the descriptor only makes CPython follow the link
                number = self.held.fileno()
                os.link(f"/proc/self/fd/{number}", path, src_dir_fd=number)
        return lexists(path)


def attributes_of(path: str) -> dict[str, bytes]:
    return {name: os.getxattr(path, name, follow_symlinks=False) for name in attribute_names(path)}


class Keeper:
    """Keeps old contents for an undo, where no folder shows them."""

    def __init__(self) -> None:
        self.files: list[IO[bytes]] = []
        self._spool: IO[bytes] | None = None

    def keep(self, image: Image, path: str, must_copy: bool) -> None:
        """Make `image` that of a real file. Unless it is about to be overwritten, a large one is
        only held open."""
        found = os.lstat(path)
        image.metadata, image.attributes = Metadata.of(path), attributes_of(path)
        image.has_other_names = not (must_copy or S_ISDIR(found.st_mode)) and found.st_nlink > 1
        if S_ISLNK(found.st_mode):
            image.target = os.readlink(path)
            if image.has_other_names and hasattr(os, "O_PATH") and len(self.files) < _MOST_HELD:
                image.held = FileIO(os.open(path, os.O_PATH | os.O_NOFOLLOW))
                self.files.append(image.held)
        if not S_ISREG(found.st_mode):
            return
        source: IO[bytes]
        is_worth_holding = image.has_other_names or (found.st_size > _CHUNK and not must_copy)
        if is_worth_holding and len(self.files) < _MOST_HELD:
            source = image.held = open(path, "rb")  # noqa: SIM115
            self.files.append(source)
            start, end = 0, found.st_size
        else:
            source = self._opened_spool()
            start = source.seek(0, os.SEEK_END)
            with open(path, "rb") as file:
                while chunk := file.read(_CHUNK):
                    source.write(chunk)
            end = source.tell()
            source.flush()
        image.chunks = lambda: _read(source, start, end)

    def _opened_spool(self) -> IO[bytes]:
        from tempfile import SpooledTemporaryFile

        if self._spool is None:
            self._spool = SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115
            self.files.append(self._spool)
        return self._spool

    def __del__(self) -> None:
        for file in self.files:
            with suppress(OSError):
                file.close()


def _read(source: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    source.seek(start)
    for position in range(start, end, _CHUNK):
        yield source.read(min(_CHUNK, end - position))


def _remove(path: str) -> None:
    if lexists(path):
        (os.rmdir if S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)


def create(path: str, make: Callable[[str], None], is_there: bool = False) -> Step:
    """Make something under a name that is ours alone. The inverse, of what `is_there`, drops it."""
    is_whole = is_there

    def do() -> None:
        nonlocal is_whole
        if not (is_whole and lexists(path)):
            is_whole = False
            _remove(path)
            make(path)
            is_whole = True

    return Step(do, lambda: _remove(path))


def set_aside(path: str, aside: str, is_replaced: bool) -> Step:
    """Move a file to a name that is ours alone. The inverse puts one in place.

    One that `is_replaced` next keeps its name too, so that the name never goes missing.
    """

    def do() -> None:
        if is_replaced and not lexists(aside):
            with suppress(OSError):  # not every disk has hard links
                os.link(path, aside, follow_symlinks=False)
        if not lexists(aside):
            os.rename(path, aside)

    def undo() -> None:
        if not lexists(aside):
            return
        if lexists(path) and os.path.samestat(os.lstat(path), os.lstat(aside)):
            os.unlink(aside)
        else:
            os.replace(aside, path)

    return Step(do, undo)


def set_metadata(path: str, metadata: Metadata) -> Step:
    before: list[Metadata] = []

    def do() -> None:
        before[:] = before or [Metadata.of(path)]
        metadata.give(path)

    return Step(do, lambda: before[0].give(path) if before else None)


def overwrite(path: str, old: Image, new: Image) -> Step:
    """Write into the file itself, so that its other names and its descriptors see the change."""
    is_begun = False

    def do() -> None:
        nonlocal is_begun
        descriptor, is_begun = os.open(path, os.O_WRONLY), True
        new.write_to(descriptor)

    def undo() -> None:
        if is_begun:
            old.write_to(os.open(path, os.O_WRONLY))
            old.metadata.give(path)

    return Step(do, undo)


def one_way(action: Callable[[], None]) -> Step:
    """A step that changes nothing on the disk, and is taken once."""
    pending = [action]

    def do() -> None:
        if pending:
            action()
            pending.clear()

    return Step(do, lambda: None)


class Transaction:
    """Steps, and how far they have got. The step at `position` may be half done."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.position = -1

    def forward(self) -> None:
        for position in range(max(self.position, 0), len(self.steps)):
            self.position = position
            self.steps[position].do()

    def backward(self) -> None:
        while self.position >= 0:
            self.steps[self.position].undo()
            self.position -= 1
