"""From the net change of an overlay to the steps that carry it out.

1. Stage all that is new under hidden names, and keep what an undo will need.
2. Write into the files that cannot be replaced, and set the metadata of older files.
3. Set aside what goes or moves, deepest first.
4. Put what comes in its place, outermost first.
5. Drop what was set aside, and set the metadata of folders.
"""

import os
from contextlib import suppress
from functools import partial
from posixpath import basename, join

from sideeffect.libraries.files import read_set, steps
from sideeffect.libraries.files.edits import Edits, Link
from sideeffect.libraries.files.inodes import Inode, is_member
from sideeffect.libraries.files.steps import Image, Keeper, Metadata, Step
from sideeffect.libraries.files.tree import Tree

_MOST_NAME = 40
"""The characters of a file's name that its hidden name repeats."""


class Plan:
    """It is made at the commit, as it depends on what the process has open then."""

    def __init__(self, tree: Tree, edits: Edits) -> None:
        self._edits, self._keeper = edits, Keeper()
        self._token, self._count = os.urandom(4).hex(), 0
        held = _open_files() if edits.rewritten else set()
        self._replaced = {each for each in edits.rewritten if _can_replace(each, held)}
        # A file that is replaced under its own name loses that name, and gets it again.
        again = [
            Link(each.first_parent, basename(each.origin or ""), each)
            for each in edits.rewritten
            if each in self._replaced
        ]
        again = [link for link in again if link.folder.entries[link.name] is link.inode]
        self._removed, self._added = [*edits.removed, *again], [*edits.added, *again]
        self._sources = {
            link: source
            for link, source in edits.sources.items()
            if link.inode not in self._replaced
        }
        self._shifted = {link.inode for link in (*edits.removed, *edits.added)}
        self._swapped = _files(self._removed) & _files(self._added)
        self._aside: dict[Link, str] = {}
        self._staged: dict[Inode, str] = {}
        self._olds: dict[Inode, Image] = {}
        self._opened = [each for each in tree.inodes if each.origin and self._needs_room(each)]
        self._staging: list[Step] = []
        self._dropping: list[Step] = []
        writing = [step for each in edits.rewritten for step in self._write_in_place(each)]
        taking, putting = self._take_away(), self._put()
        self.steps = [
            *map(_open_up, self._opened),
            *self._staging,
            *writing,
            *self._set_metadata(folders=False),
            *taking,
            *putting,
            *reversed(self._dropping),
            *self._set_metadata(folders=True),
        ]

    def _needs_room(self, inode: Inode) -> bool:
        """Whether the call may have had a right to it that the commit would lack."""
        if inode.is_dir:
            return inode.was_chmodded or inode in self._shifted
        return inode.was_chmodded and inode.is_written and self._is_kept(inode)

    def _is_kept(self, inode: Inode) -> bool:
        """Whether it is a real inode that is still there afterwards."""
        return bool(inode.origin and inode.links) and inode not in self._replaced

    def _hidden(self, folder: Inode, name: str, suffix: str, is_after: bool) -> str:
        """A name of our own in the nearest folder that no step moves."""
        chain = [folder]
        while (parent := chain[-1].parent if is_after else chain[-1].first_parent) is not chain[-1]:
            chain.append(parent)
        depth = max((at + 1 for at, each in enumerate(chain) if each in self._shifted), default=0)
        self._count += 1
        hidden = f".{name[:_MOST_NAME]}.sideeffect-{self._token}-{self._count}.{suffix}"
        return join(chain[depth].origin or "", hidden)

    def _old_image(self, inode: Inode, must_copy: bool = False) -> Image:
        if inode not in self._olds:
            image = self._olds[inode] = Image(Metadata())
            keep = partial(self._keeper.keep, image, inode.origin or "", must_copy)
            self._staging.append(steps.one_way(keep))
        return self._olds[inode]

    def _write_in_place(self, inode: Inode) -> list[Step]:
        """The old contents wait in a file of their own meanwhile, in case of a kill."""
        from tempfile import gettempdir

        if inode in self._replaced or inode.origin is None:
            return []
        old = self._old_image(inode, must_copy=True)
        del self._olds[inode]  # a name that it loses needs an image of another kind
        copy = self._hidden(inode.first_parent, basename(inode.origin), "old", is_after=False)
        if not os.access(os.path.dirname(copy), os.W_OK, effective_ids=True):
            copy = join(gettempdir(), basename(copy))
        backup = steps.create(copy, old.make)
        self._staging.append(backup)
        self._dropping.append(backup.inverse())
        return [steps.overwrite(inode.origin, old, Image(Metadata(), inode.data or b""))]

    def _take_away(self) -> list[Step]:
        """What is in a removed folder goes with it, unless it moves."""
        moving, taking = set(self._sources.values()), []
        gone: dict[Inode, str] = {}
        for link in self._removed:
            if link.folder in gone and link not in moving:
                aside = join(gone[link.folder], link.name)
            else:
                aside = self._hidden(link.folder, link.name, "old", is_after=False)
                taking.append(steps.set_aside(link.before, aside, link[:2] in self._swapped))
            self._aside[link] = aside
            if link not in moving:
                gone[link.inode] = aside
                make = self._old_image(link.inode).make
                self._dropping.append(steps.create(aside, make, is_there=True).inverse())
        return taking[::-1]

    def _put(self) -> list[Step]:
        """What is in a new folder is staged inside it, unless it moves there."""
        putting = []
        for link in self._added:
            is_inside = link.folder.origin is None and link not in self._sources
            if link in self._sources:
                staged = self._aside[self._sources[link]]
            elif is_inside:
                staged = self._stage(link.inode, join(self._staged[link.folder], link.name))
            else:
                staged = self._stage(link.inode, self._hidden(link.folder, link.name, "new", True))
            if not is_inside:
                putting.append(steps.set_aside(link.after, staged, link[:2] in self._swapped))
        return [step.inverse() for step in putting]

    def _stage(self, inode: Inode, path: str) -> str:
        other = inode.origin if self._is_kept(inode) else self._staged.get(inode)
        if other is not None:
            self._staging.append(steps.create(path, partial(os.link, other, follow_symlinks=False)))
            return path
        image = Image(_metadata(inode), inode.data or b"", inode.target)
        image.attributes = inode.attributes or {}
        if inode.origin is not None:
            image.attributes = steps.attributes_of(inode.origin)
        self._staging.append(steps.create(path, image.make))
        self._staged[inode] = path
        return path

    def _set_metadata(self, folders: bool) -> list[Step]:
        """Of files before anything moves. Of folders at the end, the deepest first."""
        edits = self._edits
        timed = [inode for inode in edits.rewritten if inode.keeps_times]
        wanted = {*filter(self._is_kept, (*edits.retouched, *self._opened, *timed))}
        if folders:
            places = edits.paths.items()
            found = [(each, at) for each, at in places if each in wanted or not each.origin]
        else:
            found = [(each, each.origin or "") for each in wanted]
        chosen = [(each, at) for each, at in reversed(found) if each.is_dir is folders]
        return [steps.set_metadata(at, _metadata(each)) for each, at in chosen]

    def written(self) -> read_set.ReadSet:
        """All that an undo would overwrite, as it is now."""
        edits, now = self._edits, read_set.ReadSet()
        for link in (*self._removed, *self._added):
            if link.folder.links:
                now.note(link.folder.path(), read_set.kind)
                now.note(link.after, read_set.kind)
        for inode in (*(link.inode for link in self._added), *edits.rewritten, *edits.retouched):
            if (path := edits.paths.get(inode)) is not None:
                now.note(path, read_set.permissions, read_set.contents)
                now.note(path, *[read_set.listing] * (inode.is_dir and not inode.origin))
        return now


def _files(links: list[Link]) -> set[tuple[Inode, str]]:
    return {link[:2] for link in links if not link.inode.is_dir}


def _metadata(inode: Inode) -> Metadata:
    times = (inode.atime, inode.mtime) if inode.keeps_times else None
    return Metadata(inode.mode, (inode.uid, inode.gid), times)


def _open_up(inode: Inode) -> Step:
    """Its inverse also gives a folder that an undo has made again its mode and its times."""
    rights = 0o700 if inode.is_dir else 0o600
    return steps.set_metadata(inode.origin or "", Metadata(inode.first.st_mode | rights))


def _open_files() -> set[tuple[int, int]]:
    found = set()
    with suppress(FileNotFoundError):
        for name in os.listdir("/dev/fd"):
            with suppress(OSError):
                status = os.fstat(int(name))
                found.add((status.st_dev, status.st_ino))
    return found


def _can_replace(inode: Inode, held: set[tuple[int, int]]) -> bool:
    """Whether a new file under the same name is as good as the file itself."""
    first, folder = inode.first, inode.first_parent
    is_ours = os.geteuid() == 0 or (first.st_uid == os.geteuid() and is_member(first.st_gid))
    return (
        is_ours
        and first.st_nlink == 1
        and first.st_dev == folder.first.st_dev
        and (first.st_dev, first.st_ino) not in held
        and os.access(folder.origin or "", os.W_OK, effective_ids=True)
    )
