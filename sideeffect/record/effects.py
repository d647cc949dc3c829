"""Effects: the writes of a record, as users see them."""

import os
from collections.abc import Iterable
from itertools import dropwhile
from typing import Any

from sideeffect.graph.contrast import previews
from sideeffect.graph.location import CallStack, Location
from sideeffect.graph.nodes import MISSING, Op, Trait, Write, call_stack
from sideeffect.graph.operators import ARITHMETIC
from sideeffect.graph.preview import preview
from sideeffect.graph.printer import global_name, is_c_method, show_call, show_constant
from sideeffect.record.caches import fills_cache
from sideeffect.record.found import Found
from sideeffect.record.kinds import Kind
from sideeffect.record.paths import Path, Paths
from sideeffect.rules.file_change import FileChange

_KINDS = {Op.MUTATE: Kind.CALL} | {op: Kind(op) for op in Op if op.name in Kind.__members__}
_STORES = (Kind.SET_ATTR, Kind.SET_GLOBAL, Kind.SET_CELL, Kind.SET_ITEM)
_STANDARD = os.path.join(os.path.dirname(os.__file__), "")
_IN_PLACE = {f"__i{name}__": symbol for symbol, name in ARITHMETIC.items()}


def is_effect(write: Write) -> bool:
    return not write.traits & (Trait.LOCAL | Trait.QUIET)


class Effect:
    """One change to something that existed before the call, or one piece of output.

    `old` and `new` are the objects themselves, or `sideeffect.MISSING` where there is none.
    For a call, `new` is the tuple of its other arguments, and for text output it is the text.
    `old_text`, `new_text` and `str()` show the values as they were at that moment.
    """

    __slots__ = ("_paths", "_write")

    def __init__(self, write: Write, paths: Paths) -> None:
        self._write = write
        self._paths = paths

    @property
    def kind(self) -> Kind:
        return _KINDS[self._write.op]

    @property
    def target(self) -> str:
        """A path in the user's names: `self.items`, `table['a']`, `COUNT`."""
        return "".join(self._path())

    def _path(self) -> Path:
        write, paths = self._write, self._paths
        if write.op in (Op.SET_GLOBAL, Op.DEL_GLOBAL):
            return (global_name(write),)
        if write.op in (Op.SET_CELL, Op.DEL_CELL) and write.detail != "cell_contents":
            return paths.variable(write.owner, str(write.detail))
        if write.op in (Op.SET_ITEM, Op.DEL_ITEM):
            return paths.item(write.owner, write.inputs[1].value, self._texts()[1])
        if write.op in (Op.MUTATE, Op.OUTPUT):
            return paths.path(write.owner)
        return paths.attribute(write.owner, write.detail)

    @property
    def old(self) -> Any:
        return self._write.old

    @property
    def new(self) -> Any:
        write = self._write
        if self.kind in _STORES:
            return write.inputs[-1].value
        if write.op not in (Op.MUTATE, Op.OUTPUT):
            return MISSING
        others = tuple(node.value for node in write.inputs[1:] if node is not write.owner)
        return others[0] if self._is_text() else others

    @property
    def location(self) -> Location | None:
        """A capture always knows it. If `watch` did not see it, it is None and `stack` is empty."""
        return self._write.location

    @property
    def cache_fill(self) -> bool:
        """Whether there is evidence that this only fills a cache."""
        return fills_cache(self._write, self._path(), self._paths)

    @property
    def stack(self) -> CallStack:
        """`location`, and then the calls that led there."""
        return call_stack(self._write.location, self._write.site)

    def _is_text(self) -> bool:
        write = self._write
        return (
            write.op is Op.OUTPUT
            and len(write.inputs) == 3
            and write.inputs[1] is write.owner
            and type(write.inputs[2].value) is str
        )

    def _texts(self) -> tuple[str, ...]:
        write = self._write
        shown = [MISSING if node is write.owner else node.value for node in write.inputs[1:]]
        return write.texts or previews(write.old, shown)

    @property
    def old_text(self) -> str:
        """Empty for a call or output, and `?` for a part of an array that was not kept."""
        write = self._write
        if write.op in (Op.MUTATE, Op.OUTPUT):
            return ""
        if write.op in (Op.SET_ITEM, Op.DEL_ITEM) and not issubclass(type(write.owner.value), dict):
            if write.old is MISSING:
                return "?"
        return self._texts()[0]

    @property
    def new_text(self) -> str:
        """For a call, the call: `items.append(7)`."""
        write = self._write
        if self.kind in _STORES or self._is_text():
            stores_itself = write.inputs[-1] is write.owner
            return self._paths.of(write.owner) if stores_itself else self._texts()[-1]
        if write.op not in (Op.MUTATE, Op.OUTPUT):
            return preview(MISSING)
        callee, *args = write.inputs
        texts = zip(args, self._texts()[1:], strict=True)
        shown = [self.target if node is write.owner else text for node, text in texts]
        name = show_constant(callee)
        if is_c_method(callee.value) and name in _IN_PLACE and len(shown) == 2:
            return f"{shown[0]} {_IN_PLACE[name]}= {shown[1]}"
        return show_call(callee.value, name, shown, write.detail)

    def __str__(self) -> str:
        if self.kind is Kind.CALL:
            return self.new_text
        if self.kind is Kind.OUTPUT:
            return f"{self.target}: {self.new_text}" if self._is_text() else self.new_text
        return f"{self.target}: {self.old_text} -> {self.new_text}"

    def __repr__(self) -> str:
        at = "" if self.location is None else f" at line {self.location.line}"
        return f"<{self.kind} {self}{at}>"


class FileEffect(Effect):
    """All that a call does to one path. `old` and `new` are the contents, if those were kept."""

    __slots__ = ("_text",)

    def __init__(self, write: Write, paths: Paths) -> None:
        super().__init__(write, paths)
        self._text: str | None = None

    @property
    def kind(self) -> Kind:
        return Kind(self._write.value.kind)

    @property
    def location(self) -> Location:
        return self.stack[0]

    @property
    def stack(self) -> CallStack:
        """From the program's own line on: where `pathlib` makes the call tells nobody anything."""
        whole = super().stack
        return tuple(dropwhile(_is_standard, whole)) or whole

    def _path(self) -> Path:
        folder, slash, name = self._write.value.path.rpartition("/")
        return folder + slash, name

    @property
    def old(self) -> Any:
        return _contents(self._write.value.old)

    @property
    def new(self) -> Any:
        return _contents(self._write.value.new)

    @property
    def old_text(self) -> str:
        return ""

    @property
    def new_text(self) -> str:
        """What happens: `+3 -1` for the lines of a text file, or `moved to b.txt`."""
        from sideeffect.record.diffs import summary

        self._text = self._text or summary(self._write.value)
        return self._text

    def __str__(self) -> str:
        return f"{self.target}: {self.new_text}"


def _is_standard(at: Location) -> bool:
    return at.file.startswith(("<frozen ", _STANDARD)) and "-packages" not in at.file


class FoundEffect(Effect):
    """A change that was found by comparing contents. It reads as it does under `watch`."""

    __slots__ = ()

    @property
    def kind(self) -> Kind:
        return Kind(self._write.value.kind)

    def _path(self) -> Path:
        path, step = self._paths.path(self._write.owner), self._write.value.step
        return (*path, step) if step else path

    @property
    def old(self) -> Any:
        return self._write.value.old

    @property
    def new(self) -> Any:
        return self._write.value.new

    @property
    def old_text(self) -> str:
        return str(self._write.value.old_text)

    @property
    def new_text(self) -> str:
        return str(self._write.value.new_text)

    def __str__(self) -> str:
        return f"{self.target}: {f'{self.old_text} -> ' * bool(self.old_text)}{self.new_text}"


_BY_VALUE: dict[int, type[Effect]] = {id(FileChange): FileEffect, id(Found): FoundEffect}


def _contents(contents: object) -> object:
    return contents if type(contents) is bytes else MISSING


def file_change_of(effect: Effect) -> FileChange | None:
    change = effect._write.value
    return change if type(change) is FileChange else None


def effects_of(writes: Iterable[Write], paths: Paths) -> tuple[Effect, ...]:
    """The writes that users would call effects, in order."""
    return tuple(
        _BY_VALUE.get(id(type(write.value)), Effect)(write, paths)
        for write in writes
        if is_effect(write)
    )


def write_of(effect: Effect) -> Write:
    """The write that an effect shows. A function, so that `Effect` gains no public name."""
    return effect._write


def path_of(effect: Effect) -> Path:
    """The effect's target, step by step."""
    return effect._path()
