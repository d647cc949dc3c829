"""The base of the overlay: its state, and the calls that find files and look at them."""

import os
from collections.abc import Callable
from errno import EINVAL, ENOENT, ENOTDIR
from os import R_OK, W_OK, X_OK, fsdecode, fsencode

from sideeffect.graph.nodes import Write
from sideeffect.libraries.files import read_set
from sideeffect.libraries.files.descriptors import Descriptors
from sideeffect.libraries.files.inodes import Failure, Inode, Unmirrored
from sideeffect.libraries.files.tree import Outside, Place, Tree

Name = str | bytes
Named = str | bytes | int
"""A path, or a descriptor."""


class Lookups:
    """The calls that change nothing. `mark` records a write at the program's present line."""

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
        self.settle: Callable[[Inode], object] = lambda _: None
        """Called before an inode's contents are looked at through a name."""
        self._mark = mark

    def end(self) -> None:
        """Let go of the tracer, which a capture must not keep alive."""
        del self._mark, self.settle, self.descriptors

    # Finding

    def _place(
        self, path: Name, dir_fd: int | None, follow: bool | None, creates: bool = False
    ) -> Place:
        text = fsdecode(path)
        start = None if dir_fd is None or text[:1] in ("/", "") else self._find(dir_fd)
        if start is not None and not start.is_dir:
            raise Failure(ENOTDIR)
        return self.tree.locate(text, start, follow, creates)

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
            if not isinstance(path, int):
                self.settle(inode)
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

    def fstatvfs(self, fd: int, /) -> os.statvfs_result:
        return self.statvfs(fd)

    def getcwd(self) -> str:
        if not self.tree.cwd.links:
            raise Failure(ENOENT)
        return self.tree.cwd.path()

    def getcwdb(self) -> bytes:
        return fsencode(self.getcwd())
