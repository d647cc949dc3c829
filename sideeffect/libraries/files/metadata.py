"""The calls of the overlay on modes, owners, times and extended attributes."""

import os
from errno import EINVAL, EPERM
from os import W_OK, fsdecode
from stat import S_IMODE, S_ISGID, S_ISUID, S_IXGRP
from time import time_ns

from sideeffect.libraries.files import read_set
from sideeffect.libraries.files.inodes import Failure, Inode, Unmirrored, is_member
from sideeffect.libraries.files.lookups import Lookups, Name, Named
from sideeffect.libraries.files.tree import Outside


class MetadataCalls(Lookups):
    def _change(self, inode: Inode) -> Inode:
        self._rely(inode, read_set.permissions)
        inode.marks["metadata"], inode.ctime = self._mark(), time_ns()
        return inode

    def chmod(
        self, path: Named, mode: int, *, dir_fd: int | None = None, follow_symlinks: bool = True
    ) -> None:
        inode = self._find(path, dir_fd, follow_symlinks)
        if inode.is_link:
            raise Outside(True)
        inode.require_owner()
        if os.geteuid() != 0 and not is_member(inode.gid):
            mode &= ~S_ISGID
        self._change(inode).mode += S_IMODE(mode & 0o7777) - S_IMODE(inode.mode)
        inode.was_chmodded = True

    def fchmod(self, fd: int, mode: int) -> None:
        self.chmod(fd, mode)

    def chown(
        self,
        path: Named,
        uid: int,
        gid: int,
        *,
        dir_fd: int | None = None,
        follow_symlinks: bool = True,
    ) -> None:
        inode = self._find(path, dir_fd, follow_symlinks)
        if (uid, gid) != (-1, -1):
            inode.require_owner()
        uid, gid = inode.uid if uid == -1 else uid, inode.gid if gid == -1 else gid
        if os.geteuid() != 0 and (uid != inode.uid or not (gid == inode.gid or is_member(gid))):
            raise Failure(EPERM)
        self._change(inode).uid, inode.gid = uid, gid
        if not inode.is_dir:
            inode.mode &= ~(S_ISUID | (S_ISGID if inode.mode & S_IXGRP else 0))

    def fchown(self, fd: int, uid: int, gid: int) -> None:
        self.chown(fd, uid, gid)

    def lchown(self, path: Name, uid: int, gid: int) -> None:
        self.chown(path, uid, gid, follow_symlinks=False)

    def utime(
        self,
        path: Named,
        times: tuple[float, float] | None = None,
        *,
        ns: tuple[int, int] | None = None,
        dir_fd: int | None = None,
        follow_symlinks: bool = True,
    ) -> None:
        if times and ns:
            raise Unmirrored("is given both `times` and `ns`")
        inode = self._up_to_date(self._find(path, dir_fd, follow_symlinks))
        self.settle(inode)
        if times or ns or os.geteuid() in (0, inode.uid):
            inode.require_owner()
        else:
            inode.require(W_OK)
            raise Unmirrored("touches another user's file, whose time no undo could put back")
        given = ns or [int(time // 1) * 10**9 + int(time % 1 * 1e9) for time in times or ()]
        self._change(inode).atime, inode.mtime = given or (time_ns(),) * 2
        inode.keeps_times = True

    def listxattr(self, path: Named | None = None, *, follow_symlinks: bool = True) -> list[str]:
        inode = self._find("." if path is None else path, None, follow_symlinks)
        return attribute_names(inode.origin) if inode.origin else list(inode.attributes or ())

    def getxattr(self, path: Named, attribute: Name, *, follow_symlinks: bool = True) -> bytes:
        inode = self._find(path, None, follow_symlinks)
        if inode.origin is None:
            if (value := (inode.attributes or {}).get(fsdecode(attribute))) is None:
                raise Unmirrored("asks a new file for an extended attribute")
            return value
        try:
            return os.getxattr(inode.origin, attribute, follow_symlinks=False)
        except OSError as error:
            raise Failure(error.errno or EINVAL) from None

    def setxattr(
        self,
        path: Named,
        attribute: Name,
        value: bytes,
        flags: int = 0,
        *,
        follow_symlinks: bool = True,
    ) -> None:
        inode = self._find(path, None, follow_symlinks)
        if inode.attributes is None or flags or fsdecode(attribute).startswith("system."):
            raise Unmirrored("sets an extended attribute of an older file, or an access list")
        inode.attributes[fsdecode(attribute)] = value


def attribute_names(path: str) -> list[str]:
    """The extended attributes of a real file. Some systems and disks have none."""
    try:
        return os.listxattr(path, follow_symlinks=False)
    except (AttributeError, OSError):
        return []
