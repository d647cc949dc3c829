"""The files, folders and links of the overlay. Each stands for one real file, or is new."""

import os
from collections.abc import Iterator
from errno import EACCES, EPERM, EROFS
from os import R_OK, W_OK, X_OK, access, stat_result
from stat import S_ISDIR, S_ISLNK, S_ISREG, S_ISVTX
from time import time_ns
from typing import Any

from sideeffect.graph.nodes import Write

_BLOCK, _SECTOR, _SECOND = 4096, 512, 1_000_000_000


class Failure(Exception):
    """The operating system would answer with this `errno`."""

    def __init__(self, errno: int) -> None:
        self.errno = errno


class Unmirrored(Exception):
    """The overlay cannot do what the disk would. The text follows the name of the call."""


class Inode:
    """`origin` is the real path and `first` the real status, both as they were before the call.

    A folder has `found`, the names that were looked up on the disk, and `entries`, the same names
    and any new ones as the call has left them. In both, None is a name that is not there.
    """

    def __init__(self, first: stat_result, origin: str | None) -> None:
        self.first = first
        self.origin = origin
        self.mode, self.uid, self.gid = first.st_mode, first.st_uid, first.st_gid
        self.links, self.size = first.st_nlink, first.st_size
        self.atime, self.mtime, self.ctime = first.st_atime_ns, first.st_mtime_ns, first.st_ctime_ns
        self.keeps_times = False
        """Whether the call has set or seen the present times, so that a commit must set them."""
        self.was_chmodded = False
        self.is_written = False
        self.data: bytes | None = None
        """The contents, unless they are still those on the disk or are in a scratch file."""
        self.target = ""
        """Of a symbolic link."""
        self.attributes: dict[str, bytes] | None = None if origin else {}
        """The extended attributes of a new inode."""
        self.found: dict[str, Inode | None] = {}
        self.entries: dict[str, Inode | None] = {}
        self.parent = self.first_parent = self
        """Of a folder. The root is its own parent."""
        self.name = ""
        self.marks: dict[str, Write] = {}
        """The last write that changed its `contents`, its `name` and its `metadata`."""

    @property
    def is_dir(self) -> bool:
        return S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return S_ISLNK(self.mode)

    @property
    def has_new_permissions(self) -> bool:
        first = self.first
        return (self.mode, self.uid, self.gid) != (first.st_mode, first.st_uid, first.st_gid)

    def lineage(self) -> Iterator["Inode"]:
        """A folder, and each that it is in now."""
        folder = self
        while folder.parent is not folder:
            yield folder
            folder = folder.parent
        yield folder

    def path(self) -> str:
        """Where a folder is now."""
        return "/".join(folder.name for folder in reversed(list(self.lineage()))) or "/"

    def touch(self) -> None:
        self.mtime = self.ctime = time_ns()
        self.keeps_times = False

    def status(self) -> stat_result:
        first = self.first
        times = {"atime": self.atime, "mtime": self.mtime, "ctime": self.ctime}
        if self.origin and not self.marks and self.mtime == first.st_mtime_ns:
            return first
        fields = {**_named_fields(first), **_timed(times)}
        if self.is_written:
            fields["st_blocks"] = -(-self.size // _BLOCK) * (_BLOCK // _SECTOR)
        start = (self.mode, first.st_ino, first.st_dev, self.links, self.uid, self.gid, self.size)
        return stat_result((*start, *(time // _SECOND for time in times.values())), fields)

    # Permissions

    def allows(self, wanted: int) -> bool:
        """For `R_OK`, `W_OK` and `X_OK`. The disk is asked if it can tell, as it knows of ACLs."""
        if self.origin and not self.has_new_permissions:
            return access(self.origin, wanted, effective_ids=True)
        if os.geteuid() == 0:
            return not wanted & X_OK or self.is_dir or bool(self.mode & 0o111)
        shift = 6 if self.uid == os.geteuid() else 3 if is_member(self.gid) else 0
        return self.mode >> shift & wanted == wanted

    def require(self, wanted: int) -> None:
        if self.allows(wanted):
            return
        if wanted & W_OK:
            self.require_writable_disk()
        if os.geteuid() == 0 and wanted & (R_OK | W_OK):
            raise Unmirrored("meets a file that even root may not use")
        raise Failure(EACCES)

    def require_writable_disk(self) -> None:
        if self.origin and not self.is_link and os.statvfs(self.origin).f_flag & os.ST_RDONLY:
            raise Failure(EROFS)

    def require_owner(self) -> None:
        self.require_writable_disk()
        if os.geteuid() not in (0, self.uid):
            raise Failure(EPERM)

    def require_removable(self, entry: "Inode") -> None:
        self.require(W_OK | X_OK)
        if self.mode & S_ISVTX and os.geteuid() not in (0, self.uid, entry.uid):
            raise Failure(EPERM)


def is_member(group: int) -> bool:
    return group == os.getegid() or group in os.getgroups()


def _named_fields(status: Any) -> dict[str, object]:
    """Those that a `stat_result` has besides the ten of its tuple."""
    return dict(status.__reduce__()[1][1])


def _timed(times: dict[str, int]) -> dict[str, float]:
    """The fields of a `stat_result` for some times in nanoseconds, rounded as CPython does."""
    exact = {f"st_{name}_ns": time for name, time in times.items()}
    return exact | {
        f"st_{name}": time // _SECOND + time % _SECOND * 1e-9 for name, time in times.items()
    }


def new_inode(mode: int, number: int, group: int, folder: Inode) -> Inode:
    now, is_dir = time_ns(), S_ISDIR(mode)
    size = _BLOCK * is_dir
    fields = {
        **_named_fields(folder.first),
        **_timed(dict.fromkeys(("atime", "mtime", "ctime"), now)),
        "st_blocks": size // _SECTOR,
    }
    start = (mode, number, folder.first.st_dev, int(is_dir), os.geteuid(), group, size)
    return Inode(stat_result((*start, *[now // _SECOND] * 3), fields), None)
