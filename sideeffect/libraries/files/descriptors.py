"""The descriptors that a dry run has open. They are real, so file objects are CPython's own.

One that only reads an unchanged file is of that very file, and costs no copy. Any other is of a
scratch file, which holds the contents as the call has left them.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from os import O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY, SEEK_CUR, close, fstat, lseek
from os import open as open_descriptor
from posixpath import samestat

from sideeffect.libraries.files.inodes import Inode
from sideeffect.libraries.files.tree import Outside

_IN_MEMORY = hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd")
_FIRST_TIME_ONLY = O_CREAT | O_EXCL | O_TRUNC | getattr(os, "O_NOFOLLOW", 0)
_MOST_IDLE = 16
"""Scratch files that are kept though nothing has them open, as the call may append again."""


class Scratch:
    """A file in memory or, where that cannot be opened twice, in the temporary folder.

    Its time is kept at zero, so any other time shows that it has been written to.
    """

    def __init__(self, data: bytes) -> None:
        if _IN_MEMORY:
            descriptor = os.memfd_create("sideeffect")
            self.path = f"/proc/self/fd/{descriptor}"
        else:
            self.path = f"{os.environ.get('TMPDIR', '/tmp')}/.sideeffect-{os.urandom(8).hex()}"
            descriptor = open_descriptor(self.path, O_RDWR | O_CREAT | O_EXCL, 0o600)
        self.file = FileIO(descriptor, "r+")
        rest = memoryview(data)
        while rest:
            rest = rest[self.file.write(rest) :]
        self.rewind_time()

    def rewind_time(self) -> None:
        os.utime(self.file.fileno(), ns=(0, 0))

    def read(self) -> bytes:
        self.file.seek(0)
        return self.file.readall()

    def close(self) -> None:
        if not (_IN_MEMORY or self.file.closed):
            os.unlink(self.path)
        self.file.close()


class Handle:
    """An open descriptor. `raw` is the file object that will close it, if there is one."""

    def __init__(self, number: int, flags: int) -> None:
        self.number = number
        self.flags = flags & ~_FIRST_TIME_ONLY
        self.raw: FileIO | None = None
        self._status = fstat(number)

    @property
    def writes(self) -> bool:
        return bool(self.flags & (O_WRONLY | O_RDWR))

    @property
    def is_open(self) -> bool:
        """Whether the number still means this file: others may have closed it, and reused it."""
        if self.raw is not None:
            return not self.raw.closed
        try:
            return samestat(fstat(self.number), self._status)
        except OSError:
            return False

    def move_to(self, path: str) -> None:
        """Make the same number, at the same position, a descriptor of another file."""
        other = open_descriptor(path, self.flags)
        try:
            lseek(other, lseek(self.number, 0, SEEK_CUR), 0)
            os.dup2(other, self.number, os.get_inheritable(self.number))
        finally:
            close(other)
        self._status = fstat(self.number)

    def close(self) -> None:
        if self.is_open:
            with suppress(OSError):
                close(self.number) if self.raw is None else FileIO.close(self.raw)


class Descriptors:
    """`check(size)` is told how many bytes the overlay is about to hold, and may refuse."""

    def __init__(self, check: Callable[[int], None]) -> None:
        self.handles: dict[int, tuple[Handle, Inode | None]] = {}
        """By number. There is no inode for the null device, or for a file of the kernel's."""
        self.unlinked: set[Inode] = set()
        """Files with no name left, whose room is free again once they are closed."""
        self._scratches: dict[Inode, Scratch] = {}
        self._sizes: dict[Inode, int] = {}
        self._total = 0
        self._kept = _MOST_IDLE
        self._check = check

    def fork(self, check: Callable[[int], None]) -> "Descriptors":
        """For a fork of the tree. It has nothing open, and finds all contents as `data`."""
        for inode, scratch in self._scratches.items():
            self.refresh(inode)
            inode.data = scratch.read()
        fork = Descriptors(check)
        fork._total = self._total
        return fork

    def inode_of(self, number: int) -> Inode | None:
        """Raises Outside for a descriptor that the call has not opened."""
        handle, inode = self.handles.get(number, (None, None))
        if handle is None or not handle.is_open:
            raise Outside(True)
        return inode

    def open(self, inode: Inode, flags: int) -> int:
        if inode.is_dir:  # only the overlay ever looks at it
            return self.add(open_descriptor("/", O_RDONLY), O_RDONLY, inode)
        is_own = inode.data is not None or inode in self._scratches
        if inode.origin and not (is_own or flags & (O_WRONLY | O_RDWR | O_TRUNC)):
            path = inode.origin
        else:
            path = self._scratch(inode, 0 if flags & O_TRUNC else None).path
        return self.add(open_descriptor(path, flags & ~_FIRST_TIME_ONLY), flags, inode)

    def add(self, number: int, flags: int, inode: Inode | None) -> int:
        self.handles[number] = Handle(number, flags), inode
        return number

    def resize(self, inode: Inode, size: int) -> None:
        self._scratch(inode, size)

    def _scratch(self, inode: Inode, size: int | None) -> Scratch:
        """The scratch file of an inode, made if need be, and cut or grown to `size`."""
        if self.unlinked or len(self._scratches) > 2 * self._kept:
            self._tidy(_MOST_IDLE)
            self._kept = max(_MOST_IDLE, len(self._scratches))
        self.refresh(inode)
        self._count(inode, inode.size if size is None else size)
        scratch = self._scratches.pop(inode, None)
        if scratch is None:
            scratch = self._scratches[inode] = Scratch(_first_bytes(inode, size))
            inode.data = None
            for handle, opened in self.handles.values():
                if opened is inode and handle.is_open:
                    handle.move_to(scratch.path)
        self._scratches[inode] = scratch  # the most recent comes last
        if size is not None:
            scratch.file.truncate(size)
            inode.size, inode.is_written = size, True
            inode.touch()
            scratch.rewind_time()
        return scratch

    def refresh(self, inode: Inode) -> None:
        """Take note of what has been written to an inode's scratch file."""
        scratch = self._scratches.get(inode)
        if scratch is not None and (found := fstat(scratch.file.fileno())).st_mtime_ns:
            inode.size, inode.is_written = found.st_size, True
            inode.touch()
            scratch.rewind_time()
            self._count(inode, inode.size)

    def foresee(self, size: int) -> None:
        """Refuse a write before it is made, if it alone is past the limit."""
        self._check(size)

    def _count(self, inode: Inode, size: int) -> None:
        total = self._total - self._sizes.get(inode, 0) + size
        self._check(total)
        self._total, self._sizes[inode] = total, size

    def forget_closed(self) -> None:
        for number in [key for key, (handle, _) in self.handles.items() if not handle.is_open]:
            del self.handles[number]

    def _tidy(self, idle: int) -> None:
        """Keep no more than `idle` scratch files that no descriptor is of."""
        self.forget_closed()
        in_use = {inode for _, inode in self.handles.values()}
        unused = [inode for inode in self._scratches if inode not in in_use]
        for inode in unused[: max(0, len(unused) - idle)]:
            self._put_away(inode)
        for inode in self.unlinked - in_use:
            self._put_away(inode)
            inode.data = b""
            self._total -= self._sizes.pop(inode, 0)
        self.unlinked &= in_use

    def _put_away(self, inode: Inode) -> None:
        if (scratch := self._scratches.get(inode)) is not None:
            self.refresh(inode)
            inode.data = scratch.read()
            scratch.close()
            del self._scratches[inode]

    def finish(self) -> None:
        """Give every inode its last contents as `data`."""
        self._tidy(0)
        for inode in list(self._scratches):
            self._put_away(inode)

    def abandon(self) -> None:
        for scratch in self._scratches.values():
            scratch.close()
        for handle, _ in self.handles.values():
            handle.close()


def _first_bytes(inode: Inode, size: int | None) -> bytes:
    if inode.data is not None or inode.origin is None or size == 0:
        return (inode.data or b"")[:size]
    with open(inode.origin, "rb") as file:
        return file.read(size)
