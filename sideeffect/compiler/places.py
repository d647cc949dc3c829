"""Places: the objects whose contents a trace reads and writes.

Tracing for `jit` changes no old object. A write to one goes to the restore code, and a later
read is answered from what was written or, where that cannot tell, from a private copy.
An object that the segment makes is simply changed, as nobody else can see it yet.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from gc import get_referents
from itertools import compress
from sys import getrefcount
from typing import TYPE_CHECKING, Any, Final

from sideeffect.compiler import runtime
from sideeffect.compiler.runtime import CFunction
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, Node, Op, Write, const
from sideeffect.graph.preview import mro_of, name_of_type
from sideeffect.interpreter.memory import LOCAL
from sideeffect.rules import Registry

if TYPE_CHECKING:
    from sideeffect.compiler.heap import Heap

ANY: Final = object()
"""In place of a key: any part of the object."""
UNKNOWN: Final = const(None, "unknown")
"""What a place answers when only the object itself can tell."""

LARGEST_COPY = 1024
_MOST_OWNED = 256
_SUBSCRIPTS = {"__setitem__": Op.SET_ITEM, "__delitem__": Op.DEL_ITEM}


def copier_of(registry: Registry, cls: type) -> Callable[[Any], object] | None:
    """For a subclass, the copy is of the base class."""
    for base in mro_of(cls):
        inert = registry.c_type(base).inert
        if inert is not None and (base is cls or inert.ignores_overrides or base is set):
            return inert.copy
        if base is OrderedDict:  # a copy of the dict beneath it would lose the order
            break
    return None


class Place:
    """`base` is what reads go to. While the place is not `direct`, that is the object as it was.

    `read` and `written` have the position in the trace at which each key was first used so.
    """

    group: Hashable = None
    """Places of different groups cannot be one object."""

    def __init__(self, m: "Heap", node: Node, value: Any, is_new: bool) -> None:
        self.m = m
        self.node = node
        self.value = value
        self.is_new = self.direct = is_new
        self.group = self.group or id(type(value))
        self.entries = m.record.new_cache()
        """The last node stored for each key, or None after a delete."""
        self.copy: Node | None = None
        self.pending: list[tuple[CFunction, Sequence[Node]]] = []
        """The writes that the copy has not had yet."""
        self.moves = 0
        """Counts the writes that may have upset an iterator."""
        self.read: dict[object, int] = {}
        self.written: dict[object, int] = {}
        self.sealed = False
        """Whether the hash of some key is computed from it."""
        self.keys: dict[object, tuple[Node, int]] = {}
        """Keys that the trace took to be different, each with its first node and position."""

    @property
    def own(self) -> Node:
        """The node for the container itself."""
        return self.node

    @property
    def base(self) -> Node:
        return self.copy if self.direct and self.copy is not None else self.own

    def touch(self, key: object = ANY) -> None:
        self.read.setdefault(key, self.m.record.mark())

    def note_write(self, key: object = ANY) -> None:
        if self.sealed:
            self.m.unguarded("changes an object that it has used as a key")
        self.touch(key)
        self.written.setdefault(key, self.m.record.mark())

    def relate(self, key: Node) -> None:
        """Guard that a key equals the earlier one that it equals now. The others must differ."""
        first = self.keys.setdefault(key.value, (key, self.m.record.mark()))[0]
        if first is not key:
            self.m.holds(key, "==", first)

    def view(self) -> Node:
        """An object that has the present contents."""
        self.touch()
        return self.copied() if self.pending or self.copy is not None else self.own

    def copied(self) -> Node:
        m = self.m
        if self.copy is None:
            copier = copier_of(m.registry, type(self.value))
            complaint = f"changes a {name_of_type(type(self.value))} that cannot be copied"
            if copier is None:
                m.unguarded(complaint)
            self.prepare_copy()
            guard = self._size_guard() if m.spares_copies else None
            self.copy = m.note_new(m.check(complaint, copier, self.own))
            m.record.replace(self.own, self.copy)
            m.sure.add(self.copy)
            if guard is not None:
                m.size_guards[self.copy] = guard
        for function, args in self.pending:
            self.apply(function, args)
        self.pending.clear()
        return self.copy

    def _size_guard(self) -> Node | None:
        m = self.m
        base = next(base for base, _, fixed in m.shape(type(self.value)).bases if fixed)
        measure = getattr(base, "__len__", None) or getattr(base, "tell", None)
        if measure is None:
            return None
        size = m.check("uses a stream that is closed", measure, self.own)
        small = m.add(Op.BINARY, size.value <= LARGEST_COPY, (size, const(LARGEST_COPY)), "<=")
        m.test(small)
        m.sure.update((size, m.nodes[-1]))
        return m.nodes[-1]

    def prepare_copy(self) -> None:
        """Guard that copying runs no code of the user's, and that the copy acts the same."""
        if type(self.value) in runtime.BUFFERS:
            self.m.check("changes a buffer that is in use", runtime.check_unshared, self.own)

    def apply(self, function: CFunction, args: Sequence[Node]) -> None:
        """Carry out a write that cannot fail, on the new object or the copy."""
        target = self.copy or self.own
        function(target.value, *[node.value for node in args])
        self.m.sure.add(self.emit(function, (target, *args), local=True))

    def emit(
        self,
        function: CFunction,
        args: Sequence[Node],
        keywords: tuple[str, ...] = (),
        *,
        local: bool,
    ) -> Write:
        m = self.m
        op = _SUBSCRIPTS.get(function.__name__)
        if op is None or type(args[0].value) is not getattr(function, "__objclass__", None):
            op, args = Op.MUTATE, (const(function), *args)
        owner = self.copy if local and self.copy is not None else self.node
        detail = keywords if op is Op.MUTATE else None
        write = Write(op, tuple(args), detail, m.at, m.site, owner, id(self), traits=LOCAL * local)
        m.add_write(write)
        return write

    def note_store(self, write: Write, key: object) -> None:
        """Note that a write stores one of the `entries`, so that a later one can stand for it."""
        self.m.record.slots[write] = (self.entries, key)

    def change(self, function: CFunction, *args: Node, key: object = ANY) -> Write | None:
        """A write that the guards so far have made safe. Gives what the restore will do."""
        self.note_write(key)
        if self.direct:
            self.apply(function, args)
        else:
            self.pending.append((function, args))
        if self.is_new:
            return None
        return self.emit(function, (self.m.record.source(self.base), *args), local=False)

    def for_any_change(self) -> Node:
        """The object to carry out a write on whose outcome is not modelled."""
        self.note_write()
        target = self.own if self.is_new else self.copied()
        self.direct = True
        self.moves += 1
        self.forget()
        return target

    def forget(self) -> None:
        """Drop all that is known of the contents."""
        self.entries.clear()

    def let_go(self, value: object) -> None:
        """Generated code holds what it has loaded, so a finalizer would run late."""
        for item in _with_what_it_owns(value):
            if self.m.has_finalizer(item):
                self.m.refuse(
                    Code.FINALIZER,
                    f"a {name_of_type(type(item))}, which has a finalizer, may be dropped here",
                    "Let go of it outside the compiled function.",
                )


def _with_what_it_owns(value: object) -> list[object]:
    """A value, and the first few of the objects that nothing but it keeps."""
    found = [value]
    for owner in found:
        if type(owner) not in ATOMS and len(found) < _MOST_OWNED:
            inside = get_referents(owner)[:_MOST_OWNED]
            counts = list(map(getrefcount, inside))  # the owner, `inside` and the argument
            found += compress(inside, (count == 3 for count in counts))
    return found
