"""The net change of an overlay: the names that go and come, and the files that differ."""

from collections.abc import Iterator
from posixpath import join
from stat import S_IMODE
from typing import NamedTuple

from sideeffect.graph.nodes import Write
from sideeffect.libraries.files.inodes import Inode
from sideeffect.libraries.files.overlay import Overlay
from sideeffect.libraries.files.tree import Tree
from sideeffect.rules.file_change import FileChange

_MOST_SHOWN = 8 << 20
"""The old contents of a larger file are not kept for a diff."""


class Link(NamedTuple):
    """One name of an inode."""

    folder: Inode
    name: str
    inode: Inode

    @property
    def before(self) -> str:
        assert self.folder.origin is not None
        return join(self.folder.origin, self.name)

    @property
    def after(self) -> str:
        return join(self.folder.path(), self.name)


class Edits:
    """What came and went within the call is in none of these."""

    def __init__(self, tree: Tree) -> None:
        self.paths: dict[Inode, str] = {}
        """A name that each inode has afterwards, if the call has met one."""
        self.added: list[Link] = []
        """A folder comes before what is in it."""
        for path, inode in tree.paths():
            self.paths.setdefault(inode, path)
            self.added += _differing(inode, inode.entries, inode.found)
        old = [inode for inode in tree.inodes if inode.origin]
        self.removed = [link for each in old for link in _differing(each, each.found, each.entries)]
        """A folder comes before what was in it."""
        self.rewritten = [inode for inode in old if inode.is_written and inode.links]
        self.retouched = [inode for inode in old if inode.links and _has_new_metadata(inode)]
        self.sources: dict[Link, Link] = {}
        """For an added name, the removed one that the inode has moved from."""
        spare: dict[Inode, list[Link]] = {}
        for link in self.removed:
            spare.setdefault(link.inode, []).append(link)
        for link in self.added:
            if spare.get(link.inode):
                self.sources[link] = spare[link.inode].pop()

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.rewritten or self.retouched)


def _differing(
    folder: Inode, names: dict[str, Inode | None], others: dict[str, Inode | None]
) -> list[Link]:
    return [
        Link(folder, name, inode)
        for name, inode in names.items()
        if inode is not None and inode is not others.get(name)
    ]


def _has_new_metadata(inode: Inode) -> bool:
    return "metadata" in inode.marks and (inode.has_new_permissions or _has_new_times(inode))


def _has_new_times(inode: Inode) -> bool:
    first = inode.first
    times = inode.atime, inode.mtime
    return inode.keeps_times and times != (first.st_atime_ns, first.st_mtime_ns)


class Changes:
    """The edits as effects. `room` is how many bytes of old contents may be kept for diffs."""

    def __init__(self, overlay: Overlay, edits: Edits, home: str, room: int) -> None:
        self._overlay, self._edits, self._home, self._room = overlay, edits, home, room
        self._targets = {source: link for link, source in edits.sources.items()}
        self._gone = {link[:2]: link for link in edits.removed if link not in self._targets}
        self._named: dict[Inode, str] = {}

    def __iter__(self) -> Iterator[tuple[Write, FileChange]]:
        """Each change, with the last write that had a part in it."""
        overlay, edits = self._overlay, self._edits
        for link in edits.added:
            yield overlay.additions[link[:2]], self._addition(link)
        for link in self._gone.values():
            kind = "del_dir" if link.inode.is_dir else "del_file"
            change = FileChange(kind, self._show(link.before), self._old(link.inode), None)
            yield overlay.removals[link[:2]], change._replace(note="removed")
        for source, link in self._targets.items():
            note = f"moved to {self._show(link.after)}"
            change = FileChange("move_file", self._show(source.before), note=note)
            yield overlay.removals[source[:2]], change
        for inode in edits.rewritten:
            change = FileChange("write_file", self._where(inode), self._old(inode), inode.data)
            yield inode.marks["contents"], change
        for inode in edits.retouched:
            change = FileChange("set_metadata", self._where(inode), note=_metadata_text(inode))
            yield inode.marks["metadata"], change

    def _addition(self, link: Link) -> FileChange:
        inode, path = link.inode, self._show(link.after)
        if (source := self._edits.sources.get(link)) is not None:
            change = FileChange("move_file", path, note=f"moved from {self._show(source.before)}")
        elif inode.origin or inode in self._named:
            other = self._named.get(inode) or self._show(inode.origin or "")
            change = FileChange("link_file", path, note=f"hard link to {other}")
        elif inode.is_link:
            change = FileChange("link_file", path, note=f"symbolic link to {inode.target}")
        else:
            kind = "create_dir" if inode.is_dir else "create_file"
            change = FileChange(kind, path, None, inode.data, "created")
        self._named.setdefault(inode, path)
        replaced = self._gone.get(link[:2])
        if replaced is None or not (replaced.inode.is_file and inode.is_file):
            return change
        del self._gone[link[:2]]
        new = inode.data if inode.is_written else self._old(inode)
        note = "" if change.kind == "create_file" else change.note
        modes = _mode_text(replaced.inode.first.st_mode, inode.mode)
        note = ", ".join(filter(None, (note, modes)))
        return FileChange("write_file", path, self._old(replaced.inode), new, note)

    def _show(self, path: str) -> str:
        return "." if path == self._home else path.removeprefix(f"{self._home}/")

    def _where(self, inode: Inode) -> str:
        return self._show(self._edits.paths.get(inode) or inode.origin or "")

    def _old(self, inode: Inode) -> bytes | int | None:
        size = inode.first.st_size
        if not inode.is_file or inode.origin is None:
            return None
        if size > min(self._room, _MOST_SHOWN):
            return size
        self._room -= size
        try:
            with open(inode.origin, "rb") as file:
                return file.read(_MOST_SHOWN)
        except (FileNotFoundError, PermissionError):  # the stale check will tell
            return size


def _mode_text(old: int, new: int) -> str:
    return f"mode {S_IMODE(old):o} -> {S_IMODE(new):o}" * (old != new)


def _metadata_text(inode: Inode) -> str:
    first = inode.first
    owners = f"{first.st_uid}:{first.st_gid}", f"{inode.uid}:{inode.gid}"
    parts = (
        _mode_text(first.st_mode, inode.mode),
        "owner {} -> {}".format(*owners) * (owners[0] != owners[1]),
        "times set" * _has_new_times(inode),
    )
    return ", ".join(filter(None, parts))
