"""The tree of names as the call sees it: the real one, read as needed, with the call's changes."""

from collections.abc import Iterator
from copy import copy
from errno import ELOOP, ENAMETOOLONG, ENOENT, ENOTDIR
from os import X_OK, fsencode, getcwd, listdir, lstat, readlink
from posixpath import join, samestat
from typing import NamedTuple

from sideeffect.libraries.files import read_set
from sideeffect.libraries.files.inodes import Failure, Inode, Unmirrored

_LONGEST_NAME, _LONGEST_PATH, _MOST_LINKS = 255, 4095, 40
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev/fd")
_LEAD_BACK = frozenset(("cwd", "root", "fd"))
"""Names in those folders that may lead back to ordinary files."""


class Outside(Exception):
    """The overlay has no part in this path or descriptor, though it may if that `leads_back`."""

    def __init__(self, leads_back: bool) -> None:
        self.leads_back = leads_back


class Place(NamedTuple):
    """A name in a folder. `slash` says that the path ended with one, and so asks for a folder."""

    folder: Inode
    name: str
    inode: Inode | None
    slash: bool

    @property
    def is_plain(self) -> bool:
        """Whether the name is one that could be made or removed."""
        return self.name not in ("", ".", "..")

    def existing(self) -> Inode:
        if self.inode is None:
            raise Failure(ENOENT)
        if self.slash and not self.inode.is_dir:
            raise Failure(ENOTDIR)
        return self.inode


class Tree:
    def __init__(self, reads: read_set.ReadSet) -> None:
        self.reads = reads
        self.root = Inode(lstat("/"), "/")
        self.inodes = [self.root]
        """All that the call has met or made."""
        self.twins: list[tuple[Inode, Inode]] = []
        """Pairs that are one real file for another reason than a hard link, such as a mount."""
        self.moved_to: Inode | None = None
        """The working directory, once the call has changed it."""
        self._by_number: dict[tuple[int, int], Inode] = {}
        self._start: Inode | None = None
        self._before: Tree | None = None
        self._copies: dict[Inode, Inode] = {}
        """In a fork: its own version of each inode that it has met."""

    def fork(self) -> "Tree":
        """A tree that starts as this one is, and whose changes this one never sees."""
        fork = copy(self)
        fork._before, fork._copies, fork._by_number = self, {}, self._by_number.copy()
        fork.inodes, fork.twins = self.inodes.copy(), []
        fork.root = fork._own(self.root)
        fork.moved_to, fork._start = self.moved_to and fork._own(self.moved_to), None
        return fork

    def _own(self, inode: Inode) -> Inode:
        if self._before is None or inode in self._copies:
            return self._copies.get(inode, inode)
        latest = self._before._own(inode)
        if latest not in self._copies:
            own = self._copies[latest] = copy(latest)
            self._copies[own] = own
            own.found, own.entries = own.found.copy(), own.entries.copy()
            own.marks, own.attributes = own.marks.copy(), copy(own.attributes)
            own.parent = self._own(own.parent)
        return self._copies[latest]

    def add(self, inode: Inode) -> Inode:
        self.inodes.append(inode)
        if self._before is not None:
            self._copies[inode] = inode
        return inode

    @property
    def start(self) -> Inode:
        """The real working directory."""
        if self._start is None:
            try:
                names = getcwd().split("/")
            except FileNotFoundError:
                raise Failure(ENOENT) from None
            folder: Inode | None = self.root
            for name in filter(None, names):
                folder = folder and self._on_disk(folder, name)
            if folder is None:
                raise Failure(ENOENT)
            self._start = folder
        return self._start

    @property
    def cwd(self) -> Inode:
        return self.moved_to or self.start

    def locate(
        self, path: str, start: Inode | None, follow: bool | None, creates: bool = False
    ) -> Place:
        """Resolve a path as the kernel does. If it ends with a symbolic link, True follows that,
        False does only before a final slash, and None never does. With `creates`, a final slash
        stops it, also one that comes from a link."""
        if not path:
            raise Failure(ENOENT)
        if len(fsencode(path)) > _LONGEST_PATH:
            raise Failure(ENAMETOOLONG)
        folder = self.root if path[0] == "/" else start or self.cwd
        pending, slash, links = _reversed_names(path), path[-1] == "/", 0
        while pending:
            if folder.origin in _KERNEL_FOLDERS:
                raise Outside(not _LEAD_BACK.isdisjoint((folder.name, *pending)))
            name = pending.pop()
            inode = self.child(folder, name)
            follows = pending or (follow is not None and not creates if slash else follow)
            if inode is not None and inode.is_link and follows:
                if (links := links + 1) > _MOST_LINKS:
                    raise Failure(ELOOP)
                slash |= not pending and inode.target[-1] == "/"
                pending += _reversed_names(inode.target)
                folder = self.root if inode.target[0] == "/" else folder
            elif not pending:
                return Place(folder, name, inode, slash)
            else:
                folder = Place(folder, name, inode, True).existing()
        return Place(folder, "", folder, slash)

    def child(self, folder: Inode, name: str) -> Inode | None:
        folder.require(X_OK)
        if name in (".", ".."):
            return folder if name == "." else folder.parent
        return self.entry(folder, name)

    def entry(self, folder: Inode, name: str) -> Inode | None:
        if name not in folder.entries:
            if len(fsencode(name)) > _LONGEST_NAME:
                raise Failure(ENAMETOOLONG)
            if folder.marks or folder.mtime != folder.first.st_mtime_ns:
                _check_case(folder, name)
            if folder.origin is None:
                return None
            self._on_disk(folder, name)
        return (inode := folder.entries[name]) and self._own(inode)

    def _on_disk(self, folder: Inode, name: str) -> Inode | None:
        if name not in folder.found:
            assert folder.origin is not None
            path = join(folder.origin, name)
            self.reads.note(path, read_set.kind)
            folder.found[name] = inode = self._meet(path)
            folder.entries.setdefault(name, inode)
            if inode is not None and inode.origin == path:
                inode.parent = inode.first_parent = folder
                inode.name = name
        return (inode := folder.found[name]) and self._own(inode)

    def _meet(self, path: str) -> Inode | None:
        try:
            first = lstat(path)
        except FileNotFoundError:
            return None
        inode = Inode(first, path)
        known = self._by_number.setdefault((first.st_dev, first.st_ino), inode)
        if known is not inode:
            if not inode.is_dir and first.st_nlink > 1:
                return known
            self.twins.append((known, inode))
        if inode.is_link:
            inode.target = readlink(path)
        return self.add(inode)

    def names(self, folder: Inode) -> list[str]:
        """What is in a folder: first what the disk lists, in its order, and then what is new."""
        if folder.origin in _KERNEL_FOLDERS:
            raise Outside(folder.name in _LEAD_BACK)
        real = []
        if folder.origin is not None:
            self.reads.note(folder.origin, read_set.listing)
            real = listdir(folder.origin)
        entries = folder.entries
        added = [name for name, inode in entries.items() if inode is not folder.found.get(name)]
        return [name for name in dict.fromkeys(real + added) if entries.get(name, folder)]

    def paths(self) -> Iterator[tuple[str, Inode]]:
        """Each name that the call has met and that is there now, a folder before what is in it."""
        pending = [("/", self.root)]
        while pending:
            path, folder = pending.pop()
            yield path, folder
            pending += [(join(path, name), each) for name, each in folder.entries.items() if each]


def _reversed_names(path: str) -> list[str]:
    return [name for name in reversed(path.split("/")) if name]


def _check_case(folder: Inode, name: str) -> None:
    """Where the disk ignores case, a changed name must not be met in another spelling."""
    real = next(each for each in folder.lineage() if each.origin)
    assert real.origin is not None
    head, slash, tail = real.origin.rpartition("/")
    try:
        ignores = tail != tail.swapcase() and samestat(
            lstat(head + slash + tail.swapcase()), real.first
        )
    except FileNotFoundError:
        return
    if ignores and name.casefold() in map(str.casefold, folder.entries):
        raise Unmirrored(f"spells {name!r} in two ways on a disk that ignores case")
