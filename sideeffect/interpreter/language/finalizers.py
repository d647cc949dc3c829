"""Objects whose death runs code: `__del__`, callbacks of weak references, a generator's `finally`.

CPython is kept from running that code, and the tracer runs it when CPython would have. Finding
that moment takes a check before every instruction (`drops.py`), so a first attempt goes without,
and runs the finalizers of the dead at the end. Most change only their own object, and then nobody
can tell. If one does more, the run starts again and watches for the deaths of its class.
"""

from _weakref import ReferenceType, getweakrefs
from collections.abc import Callable, Collection, Iterable, Sequence
from gc import get_referents, is_finalized
from itertools import compress, islice
from types import AsyncGeneratorType, MethodDescriptorType, MethodType
from typing import TYPE_CHECKING, Any, NoReturn

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, Write, const
from sideeffect.graph.preview import dict_of_type, flags_of, full_name, mro_of, name_of_type
from sideeffect.interpreter.language.generators import Activation
from sideeffect.interpreter.language.handover import Ticket
from sideeffect.interpreter.language.lifetimes import has_cleanup
from sideeffect.interpreter.language.reachability import Garbage, Heap
from sideeffect.interpreter.memory import INSERTS, LOCAL
from sideeffect.interpreter.process import collector
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules.names import is_c_type

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_HEAP_TYPE = 1 << 9
_PLAIN_TYPES: set[int] = set()
"""The ids of the static C types that have been met, which last as long as the process."""
_ONLY_ADD = frozenset(("append", "appendleft", "add", "extend", "insert"))


class Mortal:
    """A new object whose death the program may notice. `kind` is the same in every attempt."""

    __slots__ = (
        "died",
        "doubtful",
        "generator",
        "kind",
        "muted",
        "node",
        "unfinalized",
        "watched",
    )

    def __init__(self, m: "Machine", node: Node, generator: Activation | None) -> None:
        self.node = node
        self.generator = generator
        self.kind = generator.title if generator else full_name(type(node.value))
        self.watched = self.kind in m.retry_state.watched
        self.died: int | None = None
        """How many nodes there were, once it is gone."""
        self.muted = False
        self.unfinalized = generator is not None
        self.doubtful = False
        """Whether it was last held only by C code, which may have let go of it at any moment."""

    @property
    def noun(self) -> str:
        return "generator" if self.generator else name_of_type(type(self.node.value))


class Gate:
    """In the place of a weak reference's callback, which CPython may run only after a commit."""

    __slots__ = ("callback", "ticket")

    def __init__(self, callback: Any, ticket: Ticket) -> None:
        self.callback = callback
        self.ticket = ticket

    def __call__(self, reference: object) -> None:
        if self.ticket.committed:
            self.callback(reference)


class Mortals:
    """Those of one run."""

    def __init__(self) -> None:
        self.by_id: dict[int, Mortal] = {}
        self.newborn: list[Mortal] = []
        """The watched ones to which no path is known yet."""
        self.gated: list[object] = []
        """The weak references that have a `Gate`."""
        self.pinned: list[Sequence[object]] = []
        """While finalizers run: what CPython is in the middle of freeing."""


def mortal_of(m: "Machine", node: Node, generator: Activation | None = None) -> Mortal:
    mortals = m.mortals = m.mortals or Mortals()
    mortal = mortals.by_id.get(id(node.value))
    if mortal is None:
        mortal = mortals.by_id[id(node.value)] = Mortal(m, node, generator)
        if mortal.watched:
            mortals.newborn.append(mortal)
    return mortal


def watch_generator(m: "Machine", node: Node, state: Activation) -> None:
    mortal_of(m, node, state)


def finalizes(m: "Machine", node: Node) -> None:
    if not collector.can_mute():
        m.refuse(Code.FINALIZER, f"a new {name_of_type(type(node.value))} has a finalizer")
    collector.mute(node.value)
    m.record.new[id(node.value)] = node.value
    mortal = mortal_of(m, node)
    if not mortal.muted:
        mortal.muted = mortal.unfinalized = True


def _has_finalizer(cls: type) -> bool:
    if not flags_of(cls) & _HEAP_TYPE:
        _PLAIN_TYPES.add(id(cls))
        return False
    return any("__del__" in dict_of_type(base) for base in mro_of(cls)) and not is_c_type(cls)


def with_finalizers(values: Collection[object]) -> list[object]:
    """Those whose class is written in Python and has a `__del__`, which is yet to be muted."""
    if _PLAIN_TYPES.issuperset(map(id, map(type, values))):
        return []
    types = list(map(type, values))
    classes = dict(zip(map(id, types), types, strict=True))
    wanted = {key for key, cls in classes.items() if _has_finalizer(cls)}
    found = compress(values, map(wanted.__contains__, map(id, types))) if wanted else ()
    return [value for value in found if not is_finalized(value)]


def note_births(m: "Machine", values: Collection[object]) -> None:
    """Going by the record of new objects finds them whoever made them, C code too."""
    for value in with_finalizers(values):
        finalizes(m, m.known.get(id(value)) or const(value))


# Weak references


def gate(m: "Machine", callback: Node) -> Node:
    m.known[id(callback.value)] = callback
    made = Gate(callback.value, m.ticket)
    m.record.new[id(made)] = made
    return m.foreign(made, "callback", callback)


def refers_weakly(m: "Machine", reference: Node, referent: Node) -> None:
    value = referent.value
    if id(value) in m.record.new and not issubclass(type(value), type):  # a class is in a cycle
        mortal_of(m, referent, m.generators.get(id(value)))
    if type(callback_of(reference.value)) is Gate:
        m.mortals = m.mortals or Mortals()
        m.mortals.gated.append(reference.value)


def has_died(m: "Machine", value: object) -> bool:
    mortal = m.mortals and m.mortals.by_id.get(id(value))
    if not mortal:
        return False
    if not mortal.watched:
        frame = m.frame
        while frame is not None:
            variables = frame.registers[: len(frame.program.routine.names)]
            if any(node is not None and node.value is value for node in variables):
                return False
            frame = frame.parent
        watch(m, (mortal,))
    return mortal.died is not None


def callback_of(reference: object) -> object:
    if issubclass(type(reference), ReferenceType):
        return ReferenceType.__dict__["__callback__"].__get__(reference)
    return next(iter(get_referents(reference)), None)


def _callbacks(m: "Machine", value: object) -> list[tuple[object, object]]:
    """The live weak references to a dying object, with their callbacks, in CPython's order."""
    heap = m.state(Heap)
    return [
        (reference, callback)
        for reference in getweakrefs(value)
        if not (m.is_old(reference) or heap.is_freed(m, reference))
        and (callback := callback_of(reference)) is not None
    ]


def call_back(
    m: "Machine",
    mortal: Mortal,
) -> bool:
    """The object is gone: tell its weak references.

    Gives whether any callback was the program's: the standard library's only tidy its tables.
    """
    mortal.died = len(m.nodes)
    told = _callbacks(m, mortal.node.value)
    for reference, callback in told:
        function = callback.callback if type(callback) is Gate else callback
        try:
            m.call(m.from_c(function), (m.from_c(reference),))
        except Thrown:
            refuse(m, mortal, "is dropped, and the callback of a weak reference to it raises")
    return any(type(callback) is Gate for _, callback in told)


# Running them


def refuse(m: "Machine", mortal: Mortal, what: str, hint: str = "") -> NoReturn:
    if m.frame is None:  # the call has ended, so the line that made it says most
        made = (node.location for node in m.nodes if node.value is mortal.node.value)
        m.at = next(made, m.at)
    m.refuse(Code.FINALIZER, f"a {mortal.noun} {what}", hint)


def watch(m: "Machine", mortals: Iterable[Mortal]) -> NoReturn:
    """Start again, and look for the deaths of these and their like before every instruction."""
    m.retry_state.watched.update(mortal.kind for mortal in mortals)
    m.retry(Code.FINALIZER, "an object that has a finalizer is dropped")


def finalize(m: "Machine", mortal: Mortal) -> None:
    """Trace `__del__`, or close a generator, unless that has been done."""
    unfinalized, mortal.unfinalized = mortal.unfinalized, False
    try:
        if unfinalized and mortal.generator is not None:
            _close(m, mortal, mortal.generator)
        elif unfinalized and (method := m.lookup(m.shape_of(mortal.node), "__del__")):
            m.call_special(method, mortal.node)
    except Thrown:
        hint = "CPython would only print that exception. Catch it in the finalizer."
        refuse(m, mortal, "raises an exception as it is dropped", hint)


def _close(m: "Machine", mortal: Mortal, state: Activation) -> None:
    if not has_cleanup(m, state):
        return
    if state.kind is not AsyncGeneratorType:
        state.close(m)
        return
    hook = get_referents(state.driver)[0]  # an event loop's, if it was started in one
    if type(hook) is not MethodType:
        m.refuse(Code.FINALIZER, "an asynchronous generator is dropped before it has cleaned up")
    m.call(m.from_c(hook), (mortal.node,))


def may_let_go(write: Write) -> bool:
    """Whether a write may have taken a reference to a new object out of its owner."""
    if write.op is Op.OUTPUT or write.traits & INSERTS:
        return False
    if write.op is Op.MUTATE:
        method = write.inputs[0].value
        return type(method) is not MethodDescriptorType or method.__name__ not in _ONLY_ADD
    return write.old is MISSING or type(write.old) not in ATOMS


class Footprint:
    """What has been written since this was made, apart from to objects that were made since."""

    def __init__(self, m: "Machine") -> None:
        self.m = m
        self.counts = len(m.record.writes), len(m.record.new)

    def made(self) -> list[object]:
        new = self.m.record.new
        return list(islice(reversed(new.values()), len(new) - self.counts[1]))

    def writes(self) -> list[Write]:
        scratch = set(map(id, self.made()))
        writes = self.m.record.writes[self.counts[0] :]
        return [write for write in writes if id(write.owner.value) not in scratch]

    def reaches_past(self, value: object) -> bool:
        """Whether anything but this one object has changed."""
        return any(w.owner.value is not value or not w.traits & LOCAL for w in self.writes())

    def moves_references(self) -> bool:
        return any(
            may_let_go(write) or not ATOMS.issuperset(type(node.value) for node in _stored(write))
            for write in self.writes()
        )


def _stored(write: Write) -> Sequence[Node]:
    if write.op is Op.OUTPUT:
        return ()
    return write.inputs[2:] if write.op is Op.MUTATE else write.inputs[1:]


def bury(
    m: "Machine", roots: Sequence[object], dropped: list[object], catch_up: Callable[[], None]
) -> set[int]:
    """Free what `roots` do not reach as CPython would, and trace the watched finalizers.

    `catch_up` buries what a finalizer has let go of. Gives the ids of all that is in reach.
    """
    while True:
        garbage = Garbage(m, roots, dropped)
        again = _free(m, garbage, catch_up)
        if again is None:
            return garbage.reached
        dropped = again


def _free(m: "Machine", garbage: Garbage, catch_up: Callable[[], None]) -> list[object] | None:
    """Gives what is still to be dropped, if a finalizer has made the counts out of date."""
    assert m.mortals is not None
    mortals, noticed, guessed = m.mortals, 0, False
    for value in garbage.release():
        mortal = mortals.by_id.get(id(value))
        if mortal is None or not mortal.watched or mortal.died is not None:
            continue
        if not mortal.unfinalized and not _callbacks(m, value):
            mortal.died = len(m.nodes)
            continue
        inside = filter(None, map(mortals.by_id.get, garbage.inside(value)))
        mortals.newborn += [each for each in inside if each.watched]
        mortals.pinned += ((value,), garbage.pending)
        footprint, own = Footprint(m), mortal.unfinalized
        closes = mortal.generator is not None and has_cleanup(m, mortal.generator)
        finalize(m, mortal)
        catch_up()
        stale = closes or footprint.moves_references()  # it may even be in reach again
        if not stale:
            own |= call_back(m, mortal)
            catch_up()
        del mortals.pinned[-2:]
        if own and footprint.reaches_past(value):
            noticed += 1
            guessed |= garbage.guessing
            if mortal.doubtful or (guessed and noticed > 1):
                what = "is dropped by C code, so the moment for its finalizer is not known"
                refuse(m, mortal, what, "Keep it in a variable, or use a `for` loop.")
        if stale or footprint.moves_references():
            return [value, *reversed(garbage.pending)]
    return None
