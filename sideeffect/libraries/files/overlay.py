"""The calls at the bottom of `os`, carried out on the overlay.

A public method has the name and the parameters of the function that it stands for. It checks what
Linux checks, in the same order, and raises `Failure` with the `errno` that Linux would give.
"""

import os
from errno import EBUSY, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR, ENOTEMPTY, EPERM, EXDEV
from os import O_CREAT, O_EXCL, O_RDWR, O_TRUNC, O_WRONLY, R_OK, W_OK, X_OK, fsdecode, fsencode
from stat import S_IFDIR, S_IFLNK, S_IFREG, S_IMODE, S_ISCHR, S_ISGID, S_ISUID

from sideeffect.libraries.files import read_set
from sideeffect.libraries.files.inodes import Failure, Inode, Unmirrored, new_inode
from sideeffect.libraries.files.lookups import Name, Named
from sideeffect.libraries.files.metadata import MetadataCalls, attribute_names
from sideeffect.libraries.files.tree import Place

_KNOWN = "WRONLY RDWR APPEND CREAT EXCL TRUNC CLOEXEC NOFOLLOW DIRECTORY NONBLOCK NOCTTY SYNC"
_KNOWN_FLAGS = sum(getattr(os, f"O_{name}", 0) for name in _KNOWN.split())
_NAMELESS = getattr(os, "O_TMPFILE", 0)
_FIRST_NEW_NUMBER = 1 << 62
"""New inodes are numbered from here, where no real one is."""


class Overlay(MetadataCalls):
    """Adds the calls that open files, and that make, move and remove names."""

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
        if _NAMELESS and flags & _NAMELESS == _NAMELESS and flags & (O_WRONLY | O_RDWR):
            folder = self._place(path, dir_fd, not flags & os.O_NOFOLLOW)._replace(slash=True)
            inode = self._new(folder.existing(), S_IFREG | S_IMODE(mode) & ~self._umask())
            number = self.descriptors.open(inode, flags & ~_NAMELESS)
            self.descriptors.unlinked.add(inode)
            return number
        if flags & ~_KNOWN_FLAGS or (flags & O_CREAT and flags & os.O_DIRECTORY):
            raise Unmirrored("is given unusual flags")
        is_exclusive = flags & O_CREAT and flags & O_EXCL
        follows = not (is_exclusive or flags & os.O_NOFOLLOW)
        place = self._place(path, dir_fd, follows, creates=bool(flags & O_CREAT))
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
        self.settle(inode)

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
        inode = self._new(place.folder, mode)
        self._attach(place, inode)
        return inode

    def _new(self, folder: Inode, mode: int) -> Inode:
        self._check_addable(folder)
        if folder.origin and "system.posix_acl_default" in attribute_names(folder.origin):
            raise Unmirrored("makes a file in a folder that has a default access control list")
        group = folder.gid if folder.mode & S_ISGID else os.getegid()
        number = _FIRST_NEW_NUMBER + len(self.tree.inodes)
        return self.tree.add(new_inode(mode, number, group, folder))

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
        inode = old._replace(slash=False).existing()
        if inode in new.folder.lineage():
            raise Failure(EINVAL)
        if new.inode and new.inode in old.folder.lineage():
            raise Failure(ENOTEMPTY)
        old._replace(slash=old.slash or new.slash).existing()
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


def _is_null_device(inode: Inode) -> bool:
    return S_ISCHR(inode.mode) and inode.first.st_rdev == os.stat(os.devnull).st_rdev


def _check_unmounted(place: Place, inode: Inode) -> None:
    if inode.is_dir and inode.first.st_dev != place.folder.first.st_dev:
        raise Failure(EBUSY)
