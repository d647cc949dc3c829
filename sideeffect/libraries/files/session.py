"""The files of one dry run: its overlay, and the log that checks, commits and undoes it."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import RLock
from typing import NoReturn, TypeVar

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Trait, Write, const
from sideeffect.libraries.files import read_set
from sideeffect.libraries.files.descriptors import Descriptors, Handle
from sideeffect.libraries.files.edits import Changes, Edits
from sideeffect.libraries.files.inodes import Failure, Inode, Unmirrored
from sideeffect.libraries.files.overlay import Overlay
from sideeffect.libraries.files.plan import Plan
from sideeffect.libraries.files.steps import Step, Transaction, one_way
from sideeffect.libraries.files.tree import Outside, Tree
from sideeffect.libraries.logging import Handling
from sideeffect.rules import Context, Log
from sideeffect.rules.context import Thrown
from sideeffect.rules.file_change import NotWrittenError
from sideeffect.rules.log import QUIET, OvertakenError

T = TypeVar("T")
_DONE = int(Trait.DONE)
_CODE = (".py", ".pyc", ".so")


class _Turns:
    """Threads commit files one at a time, and check again if another has got in first."""

    lock = RLock()
    taken = 0


class _LeftOpen(list[tuple[Handle, Inode]]):
    """The descriptors that stand for a real file only after the commit."""

    def __del__(self) -> None:
        """The dry run is dropped. A file object that only reads may still be of use."""
        for handle, _ in self:
            if handle.writes or handle.raw is None:
                handle.close()


class FilesLog(Log):
    """The disk. `undo` ends the dry run the first time, and later takes a commit back."""

    __slots__ = ("checked_at", "edits", "home", "left_open", "overlay", "plan", "reads", "run")

    def __init__(self, overlay: Overlay) -> None:
        super().__init__(os, const(os, "os"), old=True)
        self.overlay = overlay
        self.reads = overlay.tree.reads
        self.home = _working_directory()
        self.edits: Edits | None = None
        """None until the call has ended."""
        self.left_open = _LeftOpen()
        self.checked_at = -1
        self.plan: Plan | None = None
        self.run = Transaction([])

    def observe(self) -> list[object]:
        """Something new each time if anything has changed, even during the dry run itself."""
        self.checked_at = _Turns.taken
        return [None if self._first_change() is None else object()]

    def _first_change(self) -> str | None:
        for handle, inode in self.left_open:
            if handle.writes and handle.is_open and os.fstat(handle.number).st_mtime_ns:
                return inode.path()
        overlay = self.overlay
        is_moving = self.edits is not None and self.plan is None and overlay.tree.moved_to
        if is_moving and _working_directory() != self.home:
            return self.home
        return self.reads.first_change()

    def node_at(self, index: int) -> Node:
        return const(self, self._first_change() or "the files")

    def commit_files(self) -> None:
        with _Turns.lock:
            if self.checked_at != _Turns.taken and self._first_change() is not None:
                raise OvertakenError(self)
            try:
                self._commit()
            except OSError as error:
                if not self._withdraw():
                    raise
                raise NotWrittenError from error
            finally:
                _Turns.taken += 1

    def _commit(self) -> None:
        assert self.edits is not None
        self.plan = Plan(self.overlay.tree, self.edits)
        paths = self.edits.paths
        reopen = [
            one_way(partial(handle.move_to, paths[inode]))
            for handle, inode in self.left_open
            if inode in paths and handle.is_open
        ]
        self.run = Transaction([*self.plan.steps, *self._settings(), *reopen])
        self._go_forward()
        self.left_open.clear()

    def _withdraw(self) -> bool:
        """Reverse a commit that has failed. True if it can then be made again."""
        has_reopened = self.plan is not None and self.run.position >= len(self.plan.steps)
        try:
            self.run.backward()
        except OSError:  # the undo tries again, and reports it
            return False
        self.plan = None
        return not has_reopened

    def _settings(self) -> list[Step]:
        overlay, made = self.overlay, []
        if "cwd" in overlay.settings:
            made.append(_changing_directory(overlay.tree.cwd, overlay.tree.start))
        if "umask" in overlay.settings:
            masks = (overlay.mask or 0, overlay.first_mask)
            made.append(Step(*(partial(_set_umask, mask) for mask in masks)))
        return made

    def cancel_undo(self) -> None:
        self._go_forward()

    def _go_forward(self) -> None:
        if self.plan is not None:
            self.run.forward()
            self.reads.become(self.plan.written())

    def prepare_undo(self) -> None:
        self.run.backward()

    def undo(self) -> None:
        if self.edits is None:
            self.overlay.descriptors.abandon()
        self.run.backward()


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/"


def _changing_directory(there: Inode, back: Inode) -> Step:
    if not (there.links and back.links):
        raise Unmirrored("ends in another working directory, and removes that or the first")
    return Step(partial(os.chdir, there.path()), partial(os.chdir, back.path()))


def _set_umask(mask: int) -> None:
    os.umask(mask)


class Files:
    """The state of a run. `start` makes its overlay, at the first call that needs one."""

    def __init__(self) -> None:
        self.overlay: Overlay | None = None
        self.streams: dict[int, Node] = {}
        """By `id`, the new file objects that may hold data of their own, the lower layers first."""
        self.writers: dict[Inode, list[Node]] = {}
        """The file objects that were opened to write to each inode."""
        self._reads = read_set.ReadSet()
        """Forks share it: what a call that was taken back has read still counts."""
        self._forked: Overlay | None = None
        self._shown: Sequence[Node] = ()
        self._commit: Write | None = None

    def fork(self) -> "Files":
        fork = Files()
        fork._forked, fork._reads = self.overlay or self._forked, self._reads
        return fork

    @property
    def has_changes(self) -> bool:
        return self._commit is not None or self._forked is not None

    def start(self, cx: Context) -> Overlay:
        if self.overlay is None:
            check, mark, before = partial(_check_size, cx), partial(self._mark, cx), self._forked
            if before is None:
                self.overlay = Overlay(Tree(self._reads), Descriptors(check), mark)
            else:
                descriptors = before.descriptors.fork(check)
                self.overlay = Overlay(before.tree.fork(), descriptors, mark)
                self.overlay.mask = before.mask
            self.overlay.settle = partial(self.settle, cx)
            self.log = FilesLog(self.overlay)
            cx.keep(self.log)
            cx.at_end(partial(cx.at_end, partial(self._finish, cx)))  # after all other checks
        elif self.log.edits is not None:
            cx.refuse(Code.FINALIZER, "a file is used after the call has ended")
        return self.overlay

    def attempt(self, cx: Context, shown: Sequence[Node], work: Callable[[Overlay], T]) -> T:
        """Do some work on the overlay for the call `shown`, or refuse if that is not enough."""
        overlay, self._shown = self.start(cx), shown
        try:
            return work(overlay)
        except Unmirrored as error:
            _refuse(cx, shown, str(error))
        except OSError as error:
            if error.errno is None:  # from a signal handler
                raise
            _refuse(cx, shown, f"needs something that the system denies the dry run ({error})")

    def settle(self, cx: Context, inode: Inode, users: Sequence[object] = ()) -> bool:
        """Have the tracer close, in time, the dropped file objects that may hold data for an inode.

        Finding that moment is slow, so it is asked for only here. True if any but `users` is open.
        """
        writers = self.writers.get(inode, [])
        writers[:] = [stream for stream in writers if id(stream.value) in self.streams]
        others = [stream.value for stream in writers if id(stream.value) not in map(id, users)]
        for stream in others:
            cx.has_died(stream)
        return bool(others)

    def _mark(self, cx: Context) -> Write:
        """A write that carries nothing out, and is listed only if it has a part in the end."""
        if self._commit is None:
            shown = (const(FilesLog.commit_files), self.log.node)
            self._commit = cx.record_call(self.log, shown, (self.log.commit_files,))
        return self.note(cx, self._shown)

    def note(self, cx: Context, shown: Sequence[Node]) -> Write:
        """Give a call its place in the record. The commit has nothing to do for it."""
        return cx.record_call(self.log, shown, (bool,), QUIET | _DONE)

    def _finish(self, cx: Context) -> None:
        self._flush(cx)
        try:
            self.attempt(cx, (), partial(self._conclude, cx))
        except Failure:
            _refuse(cx, (), "changes a working directory that has been removed")

    def _flush(self, cx: Context) -> None:
        """What a file that stays open has been given belongs to the call's effects."""
        for stream in reversed(list(self.streams.values())):
            cx.at = stream.location
            try:
                if _is_open(cx, stream):
                    cx.call(cx.get_attr(stream, "flush"))
            except Thrown:
                cx.refuse(Code.FINALIZER, "a file that stays open after the call cannot be flushed")

    def _conclude(self, cx: Context, overlay: Overlay) -> None:
        log, tree, commit = self.log, overlay.tree, self._commit
        overlay.descriptors.finish()
        edits = Edits(tree)
        _check_shared(cx, tree)
        for name, is_same in (
            ("cwd", tree.moved_to is None or tree.moved_to is tree.start),
            ("umask", overlay.mask == overlay.first_mask),
        ):
            if is_same:
                overlay.settings.pop(name, None)
        log._settings()
        log.left_open += [
            (handle, inode)
            for handle, inode in overlay.descriptors.handles.values()
            if inode is not None and (inode.data is not None or handle.raw is None)
        ]
        if log.left_open and commit is None:
            self._mark(cx)
            commit = self._commit
        if commit is not None and not commit.traits & _DONE:
            if edits or overlay.settings or log.left_open:
                cx.commit_first(commit)
            else:
                commit.traits |= _DONE
            for write, change in Changes(overlay, edits, log.home, cx.file_limit):
                write.value, write.traits = change, _DONE
            for write in overlay.settings.values():
                write.traits = _DONE
        overlay.end()
        log.edits = edits

    def hides(self, cx: Context, path: object) -> bool:
        """Whether the overlay has something else at a path than the disk has."""
        if not self.has_changes or type(path) is not str or "\0" in path:
            return False
        try:
            inode = self.start(cx).tree.locate(path, None, True).existing()
        except (Failure, Outside):
            return os.path.lexists(path)
        return bool(inode.marks) or inode.origin != os.path.realpath(path)

    def check_import(self, cx: Context, modules: Sequence[str]) -> None:
        """An import reads the real disk, so it must not be of a module that the call changed."""
        if self.overlay is None or not self.has_changes:
            return
        names = {part for module in modules for part in module.split(".")}
        has_failed = any(module not in sys.modules for module in modules)
        edits = Edits(self.overlay.tree)
        paths = [link.after for link in edits.added] + [link.before for link in edits.removed]
        paths += [each.origin or "" for each in edits.paths if "contents" in each.marks]
        for path in paths:
            last = os.path.basename(path.removesuffix("/__init__.py"))
            is_named = path.endswith(_CODE) and last.partition(".")[0] in names
            if is_named or (has_failed and _is_searched(path, modules)):
                message = f"an import would not see what the call has done to {path}"
                cx.refuse(Code.BARRIER, message, "Import it after the commit.")


def _is_searched(path: str, modules: Sequence[str]) -> bool:
    """Whether this is, or holds, a place where modules are looked for, as a zip file may be."""
    places = [*sys.path]
    for module in modules:
        package = sys.modules.get(module.rpartition(".")[0])
        with suppress(AttributeError, ReferenceError, TypeError):
            places += package.__dict__.get("__path__", ())
    found = (os.path.realpath(place) for place in places if type(place) is str)
    return any(place == path or place.startswith(path + os.sep) for place in found)


def _is_open(cx: Context, stream: Node) -> bool:
    try:
        return not cx.truth(cx.find_attr(stream, "closed") or NONE)
    except Thrown:  # it has been detached
        return False


def _check_shared(cx: Context, tree: Tree) -> None:
    for pair in tree.twins:
        if any(each.marks or each.mtime != each.first.st_mtime_ns for each in pair):
            raise Unmirrored(f"changes {pair[0].origin}, which is also {pair[1].origin}")
    for name in cx.state(Handling).files:
        if tree.reads.has(os.path.realpath(name), read_set.contents):
            raise Unmirrored(f"uses {name}, which a log handler will only write to at the commit")


def _check_size(cx: Context, size: int) -> None:
    if size > cx.file_limit:
        cx.refuse(
            Code.MEMORY_LIMIT,
            f"the files that the call writes take more than {cx.file_limit:,} bytes",
            f"Raise the limit: Tracer(limits=Limits(files={max(size, cx.file_limit) * 4:_})).",
        )


def _refuse(cx: Context, shown: Sequence[Node], reason: str) -> NoReturn:
    name = getattr(shown[0].value, "__name__", "") if shown else ""
    cx.refuse(
        Code.BARRIER,
        f"{f'`{name}`' if name else 'the call'} {reason}, which a dry run cannot mirror",
        "Do this outside the traced function.",
    )
