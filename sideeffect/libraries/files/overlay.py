"""The calls at the bottom of `os`, carried out on the overlay.

A public method has the name and the parameters of the function that it stands for. It checks what
Linux checks, in the same order, and raises `Failure` with the `errno` that Linux would give.
"""

import os
from collections.abc import Callable
from errno import EBUSY, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, ENOTEMPTY, EPERM, EXDEV
from os import O_CREAT, O_EXCL, O_RDWR, O_TRUNC, O_WRONLY, R_OK, W_OK, X_OK, fsdecode, fsencode
from stat import S_IFDIR, S_IFLNK, S_IFREG, S_IMODE, S_ISCHR, S_ISGID, S_ISUID, S_IXGRP
from time import time_ns

from sideeffect.graph.nodes import Write
from sideeffect.libraries.files import read_set
from sideeffect.libraries.files.descriptors import Descriptors
from sideeffect.libraries.files.inodes import Failure, Inode, Unmirrored, is_member, new_inode
from sideeffect.libraries.files.tree import Outside, Place, Tree

Name = str | bytes
Named = str | bytes | int
"""A path, or a descriptor."""

_KNOWN = "WRONLY RDWR APPEND CREAT EXCL TRUNC CLOEXEC NOFOLLOW DIRECTORY NONBLOCK NOCTTY SYNC"
_KNOWN_FLAGS = sum(getattr(os, f"O_{name}", 0) for name in _KNOWN.split())
_FIRST_NEW_NUMBER = 1 << 62
"""New inodes are numbered from here, where no real one is."""


class Overlay:
    """`mark` records a write at the program's present line."""

    def __init__(self, tree: Tree, descriptors: Descriptors, mark: Callable[[], Write]) -> None:
        self.tree = tree
        self.descriptors = descriptors
        self.mask: int | None = None
        """The umask, once it has been needed."""
        self.first_mask = 0
        self.removals: dict[tuple[Inode, str], Write] = {}
        """By folder and name, the write that took away what the disk has there."""
        self.additions: dict[tuple[Inode, str], Write] = {}
        self.settings: dict[str, Write] = {}
        """The last write to the `cwd`, and to the `umask`."""
        self.only_kinds = 0
        """Above zero while the caller of `stat` will only ask what kind of file it is."""
        self._mark = mark

    def end(self) -> None:
        """Let go of the tracer, which a capture must not keep alive."""
        del self._mark, self.descriptors

    # Finding

    def _place(self, path: Name, dir_fd: int | None, follow: bool | None) -> Place:
        text = fsdecode(path)
        start = None if dir_fd is None or text[:1] in ("/", "") else self._find(dir_fd)
        if start is not None and not start.is_dir:
            raise Failure(ENOTDIR)
        return self.tree.locate(text, start, follow)

    def _find(self, path: Named, dir_fd: int | None = None, follow: bool = True) -> Inode:
        if not isinstance(path, int):
            return self._place(path, dir_fd, bool(follow)).existing()
        if dir_fd is not None or not follow:
            raise Unmirrored("is given a descriptor together with options for a path")
        if (inode := self.descriptors.inode_of(path)) is None:
            raise Outside(False)
        return inode

    def _rely(self, inode: Inode, *aspects: read_set.Aspect) -> None:
        if inode.origin is not None:
            self.tree.reads.note(inode.origin, *aspects)

    def _up_to_date(self, inode: Inode) -> Inode:
        self.descriptors.refresh(inode)
        return inode

    def folder(self, path: Named | None) -> Inode:
        """A folder that is about to be listed."""
        folder = self._find("." if path is None else path)
        if not folder.is_dir:
            raise Failure(ENOTDIR)
        if not isinstance(path, int):
            folder.require(R_OK)
        return folder

    # Reading

    def stat(
        self, path: Named, *, dir_fd: int | None = None, follow_symlinks: bool = True
    ) -> os.stat_result:
        inode = self._find(path, dir_fd, follow_symlinks)
        if not self.only_kinds:
            self._rely(inode, read_set.permissions, read_set.status)
            self._up_to_date(inode).keeps_times |= inode.is_written
        return inode.status()

    def lstat(self, path: Name, *, dir_fd: int | None = None) -> os.stat_result:
        return self.stat(path, dir_fd=dir_fd, follow_symlinks=False)

    def fstat(self, fd: int) -> os.stat_result:
        return self.stat(fd)

    def access(
        self,
        path: Name,
        mode: int,
        *,
        dir_fd: int | None = None,
        effective_ids: bool = False,
        follow_symlinks: bool = True,
    ) -> bool:
        if not effective_ids and (os.getuid(), os.getgid()) != (os.geteuid(), os.getegid()):
            raise Outside(True)
        try:
            inode = self._find(path, dir_fd, follow_symlinks)
        except Failure:
            return False
        self._rely(inode, read_set.permissions)
        return 0 <= mode <= R_OK | W_OK | X_OK and (inode.is_link or inode.allows(mode))

    def listdir(self, path: Named | None = None) -> list[str] | list[bytes]:
        names = self.tree.names(self.folder(path))
        return list(map(fsencode, names)) if isinstance(path, bytes) else names

    def readlink(self, path: Name, *, dir_fd: int | None = None) -> Name:
        inode = self._find(path, dir_fd, False)
        if not inode.is_link:
            raise Failure(EINVAL)
        return fsencode(inode.target) if isinstance(path, bytes) else inode.target

    def statvfs(self, path: Named) -> os.statvfs_result:
        inode = self._find(path)
        return os.statvfs(next(each.origin for each in inode.lineage() if each.origin))

    def getcwd(self) -> str:
        if not self.tree.cwd.links:
            raise Failure(ENOENT)
        return self.tree.cwd.path()

    def getcwdb(self) -> bytes:
        return fsencode(self.getcwd())

    # The process's settings

    def chdir(self, path: Named) -> None:
        folder = self._find(path)
        if not folder.is_dir:
            raise Failure(ENOTDIR)
        folder.require(X_OK)
        self.tree.moved_to, self.settings["cwd"] = folder, self._mark()

    def fchdir(self, fd: int) -> None:
        self.chdir(fd)

    def umask(self, mask: int, /) -> int:
        before, self.mask = self._umask(), mask & 0o777
        self.settings["umask"] = self._mark()
        return before

    def _umask(self) -> int:
        if self.mask is None:
            self.mask = self.first_mask = os.umask(0o077)  # there is no call that only reads it
            os.umask(self.mask)
        return self.mask

    # Contents

    def open(self, path: Name, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        if flags & ~_KNOWN_FLAGS or (flags & O_CREAT and flags & os.O_DIRECTORY):
            raise Unmirrored("is given flags that a dry run does not follow")
        is_exclusive = flags & O_CREAT and flags & O_EXCL
        if flags & O_CREAT and fsdecode(path).endswith("/"):
            self._place(path, dir_fd, None)
            raise Failure(EISDIR)
        place = self._place(path, dir_fd, not (is_exclusive or flags & os.O_NOFOLLOW))
        if flags & O_CREAT and place.slash:
            raise Failure(EISDIR)
        if flags & O_CREAT and place.inode is None:
            inode = self._create(place, S_IFREG | S_IMODE(mode) & ~self._umask())
            inode.is_written = True
        elif is_exclusive:
            raise Failure(EEXIST)
        else:
            inode = place.existing()
            if _is_null_device(inode):
                return self.descriptors.add(os.open(os.devnull, flags), flags, None)
            self._check_open(inode, flags)
        if flags & (O_WRONLY | O_RDWR | O_TRUNC):
            inode.marks["contents"] = self._mark()
        return self.descriptors.open(inode, flags)

    def _check_open(self, inode: Inode, flags: int) -> None:
        writes = flags & (O_WRONLY | O_RDWR | O_TRUNC)
        if flags & os.O_DIRECTORY and not inode.is_dir:
            raise Failure(ENOTDIR)
        if inode.is_link:
            raise Failure(ELOOP)
        if inode.is_dir and (writes or flags & O_CREAT):
            raise Failure(EISDIR)
        if not (inode.is_dir or inode.is_file):
            raise Unmirrored("opens a device, a pipe or a socket")
        inode.require((W_OK if writes else 0) | (0 if flags & O_WRONLY else R_OK))
        if writes:
            self._check_recoverable(inode)
            if inode.mode & (S_ISUID | S_ISGID) and os.geteuid() != 0:
                raise Unmirrored("writes to a file whose set-user or set-group bit that may clear")
        self._rely(inode, read_set.contents)

    def _check_recoverable(self, inode: Inode) -> None:
        """For a real file that is about to lose its contents or its name."""
        if inode.origin is None:
            return
        if not (inode.is_file or inode.is_dir or inode.is_link):
            raise Unmirrored("removes a device, a pipe or a socket")
        if inode.is_file and not os.access(inode.origin, R_OK, effective_ids=True):
            raise Unmirrored("changes a file that it may not read, so no undo could bring it back")
        self._rely(inode, read_set.permissions, read_set.contents)

    def truncate(self, path: Named, length: int) -> None:
        if length < 0:
            raise Failure(EINVAL)
        inode = self._find(path)
        if not isinstance(path, int):
            self._check_open(inode, O_WRONLY)
        elif not self.descriptors.handles[path][0].writes:
            raise Failure(EINVAL)
        inode.marks["contents"] = self._mark()
        self.descriptors.resize(self._up_to_date(inode), length)

    def ftruncate(self, fd: int, length: int, /) -> None:
        self.truncate(fd, length)

    # Names

    def _vacant(self, path: Name, dir_fd: int | None, for_folder: bool = False) -> Place:
        place = self._place(path, dir_fd, None)
        if place.inode is not None:
            raise Failure(EEXIST)
        if place.slash and not for_folder:
            raise Failure(ENOENT)
        return place

    def _check_addable(self, folder: Inode) -> None:
        if not folder.links:
            raise Failure(ENOENT)
        folder.require(W_OK | X_OK)

    def _create(self, place: Place, mode: int) -> Inode:
        folder = place.folder
        self._check_addable(folder)
        if folder.origin and "system.posix_acl_default" in attribute_names(folder.origin):
            raise Unmirrored("makes a file in a folder that has a default access control list")
        group = folder.gid if folder.mode & S_ISGID else os.getegid()
        inode = new_inode(mode, _FIRST_NEW_NUMBER + len(self.tree.inodes), group, folder)
        self.tree.inodes.append(inode)
        self._attach(place, inode)
        return inode

    def _attach(self, place: Place, inode: Inode) -> None:
        folder, name = place[:2]
        folder.entries[name] = inode
        folder.links += inode.is_dir
        folder.touch()
        inode.parent, inode.name = folder, name
        inode.links += 1
        inode.marks["name"] = self.additions[folder, name] = self._mark()

    def _detach(self, place: Place, for_good: bool = True) -> None:
        folder, name, inode, _ = place
        assert inode is not None
        folder.entries[name] = None
        folder.links -= inode.is_dir
        folder.touch()
        inode.links = 0 if inode.is_dir and for_good else inode.links - 1
        inode.marks["name"] = self._mark()
        if folder.found.get(name) is inode:
            self.removals[folder, name] = inode.marks["name"]
        if for_good and not inode.links:
            self.descriptors.unlinked.add(inode)

    def mkdir(self, path: Name, mode: int = 0o777, *, dir_fd: int | None = None) -> None:
        place = self._vacant(path, dir_fd, for_folder=True)
        self._create(place, S_IFDIR | mode & 0o1777 & ~self._umask() | place.folder.mode & S_ISGID)

    def symlink(
        self, src: Name, dst: Name, target_is_directory: bool = False, *, dir_fd: int | None = None
    ) -> None:
        if not src:
            raise Failure(ENOENT)
        inode = self._create(self._vacant(dst, dir_fd), S_IFLNK | 0o777)
        inode.target, inode.size = fsdecode(src), len(fsencode(src))

    def link(
        self,
        src: Name,
        dst: Name,
        *,
        src_dir_fd: int | None = None,
        dst_dir_fd: int | None = None,
        follow_symlinks: bool | None = None,
    ) -> None:
        inode = self._find(src, src_dir_fd, False)
        if inode.is_link and follow_symlinks is not False:
            raise Unmirrored("is given a symbolic link, which only some CPythons follow")
        place = self._vacant(dst, dst_dir_fd)
        if inode.first.st_dev != place.folder.first.st_dev:
            raise Failure(EXDEV)
        if os.geteuid() not in (0, inode.uid):
            raise Unmirrored("links to another user's file, which only some systems allow")
        self._check_addable(place.folder)
        if inode.is_dir:
            raise Failure(EPERM)
        self._attach(place, inode)

    def unlink(self, path: Name, *, dir_fd: int | None = None) -> None:
        place = self._place(path, dir_fd, None)
        inode = place.existing()
        if inode.is_dir and (place.slash or not place.is_plain):
            raise Failure(EISDIR)
        place.folder.require_removable(inode)
        if inode.is_dir:
            raise Failure(EISDIR)
        self._check_removal(place, inode)
        self._detach(place)

    remove = unlink

    def rmdir(self, path: Name, *, dir_fd: int | None = None) -> None:
        place = self._place(path, dir_fd, None)
        if not place.is_plain:
            raise Failure({".": EINVAL, "..": ENOTEMPTY, "": EBUSY}[place.name])
        inode = place._replace(slash=False).existing()
        place.folder.require_removable(inode)
        if not inode.is_dir:
            raise Failure(ENOTDIR)
        self._check_removal(place, inode)
        self._detach(place)

    def _check_removal(self, place: Place, inode: Inode) -> None:
        _check_unmounted(place, inode)
        if inode.is_dir and self.tree.names(inode):
            raise Failure(ENOTEMPTY)
        self._check_recoverable(inode)

    def rename(
        self, src: Name, dst: Name, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None
    ) -> None:
        old, new = self._place(src, src_dir_fd, None), self._place(dst, dst_dir_fd, None)
        if old.folder.first.st_dev != new.folder.first.st_dev:
            raise Failure(EXDEV)
        if not (old.is_plain and new.is_plain):
            raise Failure(EBUSY)
        inode = old._replace(slash=old.slash or new.slash).existing()
        if inode in new.folder.lineage():
            raise Failure(EINVAL)
        if new.inode and new.inode in old.folder.lineage():
            raise Failure(ENOTEMPTY)
        if new.inode is inode:
            return
        self._check_move(old, new, inode)
        if new.inode is not None:
            self._check_removal(new, new.inode)
            self._detach(new)
        self._rely(inode, read_set.contents)
        self._detach(old, for_good=False)
        self._attach(new, inode)

    replace = rename

    def _check_move(self, old: Place, new: Place, inode: Inode) -> None:
        old.folder.require_removable(inode)
        if new.inode is None:
            self._check_addable(new.folder)
        else:
            new.folder.require_removable(new.inode)
            if new.inode.is_dir != inode.is_dir:
                raise Failure(ENOTDIR if inode.is_dir else EISDIR)
        if inode.is_dir and old.folder is not new.folder:
            inode.require(W_OK)
        _check_unmounted(old, inode)

    # Metadata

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


def _is_null_device(inode: Inode) -> bool:
    return S_ISCHR(inode.mode) and inode.first.st_rdev == os.stat(os.devnull).st_rdev


def _check_unmounted(place: Place, inode: Inode) -> None:
    if inode.is_dir and inode.first.st_dev != place.folder.first.st_dev:
        raise Failure(EBUSY)
