"""Abstract values. A value is a tuple of atoms, each of which stands for some objects.

`Old` objects existed before the call, and writing to one is an effect. `New` ones were made by
it. `Plain` ones cannot change. Modules, classes and functions are atoms too: see `entities`.
The empty value stands for no object, or for what an operation gave that is already unknown.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from sideeffect.analysis.source.entities import Class, Entity, Function

# A step leads from an object to another: ".name", "['key']", or one of these.
ITEMS = "[*]"
DEEP = ".**"
RESULT_STEP = "()"
"""From a function to what its cache keeps."""
KEYS = "<keys>"
EVERY = "<every>"
"""The field of a new object for what any attribute or item may be."""
SOURCE = "<source>"
"""The field of a new object for the old ones whose contents it shares, as a shallow copy does."""
ADDED = "<added>"
"""The field for the sources that a new object may have been given later, as by `update`."""

MAX_PATH = 6
MAX_ATOMS = 16
"""Past so many atoms in a value, paths are cut short with `.**`."""
MAX_VALUE = 100
_FEW = MAX_ATOMS // 2

Atom: TypeAlias = "Old | New | Plain | Bound | Super | Entity"
Value = tuple["Atom", ...]

_NO_STEPS: frozenset[str] = frozenset()
_EMPTY: dict[Any, Any] = {}
"""Never written. It stands in for the many dicts that would stay empty."""


class TooComplex(Exception):
    """An analysis has gone past a limit, so its verdict is `unknown`."""


class Hint(NamedTuple):
    """What is known of an old object's class.

    `form` is `instance` (of `cls` or a subclass), `exact`, `class` (it is `cls` or a subclass),
    `iterator`, `mapping`, `mutable`, `foreign` (of a class that we cannot see, so its methods are
    not judged by their names), `data` (an attribute that is no builtin method), `shared` (an
    attribute of a copy's source, whose calls are the copy's), or empty.
    """

    form: str = ""
    cls: Class | None = None
    items: tuple[Hint, ...] = ()
    keys: tuple[Hint, ...] = ()
    callees: Value = ()
    """For an item of a table of functions, those that the table was written with."""


UNTYPED, FOREIGN, DATA, SHARED = Hint(), Hint("foreign"), Hint("data"), Hint("shared")


class Place:
    """A path to an old object. Paths are interned, and there are finitely many from each root.

    A root's `kind` is `param`, `module`, `cells`, `stream`, or `lost` for objects that come from
    we know not where, such as a caught exception.
    """

    __slots__ = ("_children", "_olds", "_untyped", "kind", "parent", "root", "step", "steps")

    def __init__(self, kind: str, step: str, parent: Place | None = None) -> None:
        self.kind, self.step, self.parent = kind, step, parent
        self.root: Place = parent.root if parent else self
        self.steps: tuple[str, ...] = (*parent.steps, step) if parent else ()
        self._children: dict[str, Place] = _EMPTY
        self._olds: dict[Hint, Old] = _EMPTY
        self._untyped: Old | None = None

    def child(self, step: str) -> Place:
        child = self._children.get(step)
        if child is None:
            if self._children is _EMPTY:
                self._children = {}
            child = self._children[step] = self._extend(step)
        return child

    def _extend(self, step: str) -> Place:
        steps = self.steps
        if DEEP in steps:
            # One attribute is kept below any depth, as it may name a method.
            if self.step != DEEP and self.parent is not None:
                return self.parent.child(step)
            if step[0] != "." or step == DEEP:
                return self
        elif step != DEEP:
            is_root = self.kind in ("module", "cells")
            if len(steps) >= MAX_PATH or (step[0] == "." and step in steps[is_root:]):
                return self.child(DEEP).child(step)
        return Place(self.kind, step, self)

    def old(self, hint: Hint = UNTYPED) -> Old:
        if hint is UNTYPED or hint == UNTYPED:
            if self._untyped is None:
                self._untyped = Old(self, UNTYPED)
            return self._untyped
        old = self._olds.get(hint)
        if old is None:
            if self._olds is _EMPTY:
                self._olds = {}
            old = self._olds[hint] = Old(self, hint)
        return old

    def olds(self, hints: Collection[Hint]) -> Value:
        return tuple(map(self.old, hints)) if hints else (self.old(),)

    def variable(self) -> Place:
        """The parameter, global or cell that the path starts with."""
        if self.kind in ("module", "cells") and self.steps:
            return self.root.child(self.steps[0])
        return self.root

    def spell(self, home: Place | None = None, last: str = "") -> str:
        """The path as it would be written in the module whose root is `home`."""
        path = "".join(self.steps) + last
        bare = path[:1] == "." and (self.root is home or self.kind == "cells")
        return path[1:] if bare else self.root.step + path


class Old:
    """The objects that existed before the call and are found at one path."""

    __slots__ = ("attributes", "cls", "hint", "place")

    def __init__(self, place: Place, hint: Hint) -> None:
        self.place = place
        self.hint = hint
        self.cls = None if hint.form == "class" else hint.cls
        self.attributes: dict[str, Value] = _EMPTY if self.cls is None else {}
        """The attributes that were read, and whose reading runs no code."""


class New:
    """All the objects made at one place. What they hold only ever grows.

    Without a `cls`, `form` tells more: `native` (of some C class), `closure`, `partial`, `cell`,
    `generator`, `context`, or empty for any class.
    """

    __slots__ = (
        "cls",
        "fields",
        "form",
        "function",
        "hidden",
        "length",
        "origin",
        "reads",
        "views",
        "whole",
    )

    def __init__(self, origin: Hashable, cls: Class | None, form: str) -> None:
        self.origin = origin
        self.cls = cls
        self.form = form
        self.fields: dict[str, Value] = {}
        self.reads: set[str] = set()
        self.function: Function | None = None
        self.length: int | None = None
        """The number of items, for a tuple whose items are kept by position."""
        self.whole: New | None = None
        """The object of which this is a view: see `overwrites`."""
        self.hidden = _NO_STEPS
        self.views: tuple[New, ...] = ()

    def sources(self, step: str) -> list[Old]:
        """The old objects whose attribute or item `step` it may share."""
        if is_hidden := step in self.hidden:
            self.reads.add(ADDED)
        held = self.fields.get(ADDED if is_hidden else SOURCE)
        return [atom for atom in held if type(atom) is Old] if held else []

    def retire(self, is_kept: bool) -> None:
        """Let go of other objects once the analysis is over, as a scan collects no cycles."""
        del self.reads
        self.views = ()
        if not is_kept:
            del self.fields


class Plain(NamedTuple):
    """An immutable value that holds nothing mutable. `text` is a constant name or format string."""

    type: type
    text: str | None = None
    start: str = ""
    """For a computed string, a name that it is known to start with."""


class Bound(NamedTuple):
    """A method and its receiver. A `str` is the name of a method of an unknown class."""

    function: Atom | str
    receiver: Atom


class Super(NamedTuple):
    """What `super()` gives: `receiver`, looked at from the class that follows `after`."""

    after: Class
    receiver: Atom


@dataclass(slots=True)
class Arguments:
    positional: tuple[Value, ...] = ()
    named: tuple[tuple[str, Value], ...] = ()
    more: Value = ()
    """What any number of further positional arguments may be."""
    more_named: Value = ()

    @classmethod
    def of(cls, values: tuple[Value, ...], names: tuple[str, ...]) -> Arguments:
        """The arguments of a call that passes the last of `values` by `names`."""
        count = len(values) - len(names)
        return cls(values[:count], tuple(zip(names, values[count:], strict=True)))

    def after(self, first: Value) -> Arguments:
        return Arguments((first, *self.positional), self.named, self.more, self.more_named)

    def rest(self) -> Arguments:
        return Arguments(self.positional[1:], self.named, self.more, self.more_named)

    def by_position(self, parameters: tuple[str, ...]) -> Arguments:
        """The same call, with each argument that has a position passed at it."""
        named, positional = dict(self.named), list(self.positional)
        unpacked = join(self.more, self.more_named)
        while not named.keys().isdisjoint(rest := parameters[len(positional) :]):
            positional.append(named.pop(rest[0], unpacked))
        more = unpacked if rest else self.more
        return Arguments(tuple(positional), tuple(named.items()), more, self.more_named)

    def get(self, position: int | None, name: str = "") -> Value:
        """What may be passed at a position or by a name."""
        if position is not None and position < len(self.positional):
            return self.positional[position]
        for key, value in self.named:
            if key == name:
                # Beside `**`, a keyword may be absent.
                return join(value, self.more) if self.more_named and position is not None else value
        return join(() if position is None else self.more, self.more_named if name else ())

    def spread(self) -> tuple[Value, ...]:
        """The positional arguments, and one more for all that may be unpacked."""
        return (*self.positional, self.more) if self.more else self.positional

    def everything(self) -> Value:
        if len(self.positional) == 1 and not (self.named or self.more or self.more_named):
            return self.positional[0]
        values = (*self.positional, *[value for _, value in self.named])
        return union([*values, self.more, self.more_named])


NONE: Value = (Plain(type(None)),)
BOOL: Value = (Plain(bool),)
INT: Value = (Plain(int),)
TEXT: Value = (Plain(str),)
SCALAR: Value = (Plain(object),)
NUMBERS = (int, float, complex, bool)
SCALARS = (*NUMBERS, str, bytes, type(None), range)


def join(first: Value, second: Value) -> Value:
    """Both values. It is `first` itself, by identity, if `second` adds nothing."""
    if not first:
        return second
    if not second or first is second:
        return first
    if len(second) == 1 and len(first) < _FEW:
        return first if second[0] in first else first + second
    if first == second:
        return first
    known = set(first) if len(second) > 2 else first
    added = [atom for atom in second if atom not in known]
    if not added:
        return first
    if len(first) + len(added) <= MAX_ATOMS and len(first) < _FEW:
        return (*first, *added)
    if len(first) > MAX_VALUE:
        raise TooComplex
    added = [atom for atom in added if _widen(atom) not in known]
    if len(first) + len(added) > MAX_ATOMS:
        added = list(dict.fromkeys(map(_widen, added)))
    return (*first, *added) if added else first


def _widen(atom: Atom) -> Atom:
    if type(atom) is Old and atom.hint.cls is None and atom.hint.form in ("", "data"):
        if atom.place is not (variable := atom.place.variable()):
            return variable.child(DEEP).old()
    elif type(atom) is Plain and (atom.text is not None or atom.start):
        return TEXT[0]
    return atom


def shortened(value: Value) -> Value:
    """The value, with `.**` for each path from a parameter that has more than two steps."""
    long = [a for a in value if type(a) is Old and a.place.kind == "param" and a.place.steps[2:]]
    return tuple(dict.fromkeys([_widen(atom) if atom in long else atom for atom in value]))


def union(values: Iterable[Value]) -> Value:
    result: Value = ()
    for value in values:
        if value:
            result = join(result, value) if result else value
    return result


def union_named(values: list[Value], step: str) -> Value:
    """As `union`, but a path that is cut short keeps its last `step`, which may name a method."""
    atoms = dict.fromkeys([atom for value in values for atom in value])
    if len(atoms) > MAX_ATOMS:
        atoms = dict.fromkeys([_widen_before(atom, step) for atom in atoms])
    if len(atoms) > MAX_VALUE:
        raise TooComplex
    return tuple(atoms)


def _widen_before(atom: Atom, step: str) -> Atom:
    wide = _widen(atom)
    if type(atom) is Old and type(wide) is Old and wide is not atom and atom.place.step == step:
        return wide.place.child(step).old(atom.hint)
    return wide


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())
