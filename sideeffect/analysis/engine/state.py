"""What one analysis has found so far, and the heap that it works on.

The heap ignores the order of writes, so a field holds all that was ever put there. When a field
grows after it was read, the state is `dirty` and the function is gone through again.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from sideeffect.analysis.results import CALLBACK
from sideeffect.analysis.source.entities import Class, Function, Module, Native, Scope, Unseen
from sideeffect.analysis.source.values import (
    ADDED,
    EVERY,
    ITEMS,
    SOURCE,
    Arguments,
    Atom,
    Bound,
    New,
    Old,
    Place,
    Plain,
    Super,
    TooComplex,
    Value,
    join,
)
from sideeffect.graph.location import NOWHERE, CallStack, Location
from sideeffect.record.kinds import Kind

if TYPE_CHECKING:
    from sideeffect.analysis.engine.digests import Digest

MAX_UNKNOWNS = 5
UNKNOWN_CALLEE = "the callee is not known"
_STEPS_PER_CHECK = 200

_PLACED = (Old, Module, Class, Function)
_AS_GLOBAL = {Kind.SET_ATTR: Kind.SET_GLOBAL, Kind.DEL_ATTR: Kind.DEL_GLOBAL}


class Write(NamedTuple):
    """An effect on the object at `place`, or on the attribute or item `step` of it."""

    kind: Kind
    place: Place
    step: str
    location: Location
    method: str = ""
    cache_fill: bool = False


class Gap(NamedTuple):
    """Something unknown. If it `depends` on the arguments, a caller may know better."""

    call: str
    reason: str
    location: Location
    depends: bool


class Doubt(NamedTuple):
    """An in-place operator on an object of unknown class."""

    place: Place
    location: Location
    operator: str
    stored_back: bool
    is_arithmetic: bool
    """No builtin container takes this operator with this operand; an array would."""


Model = Callable[["Frame", Native, Arguments], Value]
"""Does to a frame what a call of a C callable may do, and gives what it may return."""


class Engine(Protocol):
    """What an operation needs from the layers above it, because it may run any other code."""

    def call(self, f: Frame, callees: Value, arguments: Arguments, /) -> Value:
        """Call whatever `callees` may be."""

    def call_member(self, f: Frame, member: Atom, owner: Atom, arguments: Arguments, /) -> Value:
        """Call a class attribute as `owner`, an instance, sees it."""

    def walk(
        self, f: Frame, function: Function, closure: New | None, arguments: list[Value]
    ) -> Value:
        """Go through a function's instructions in `f`, which is its own frame."""

    def digest(self, function: Function) -> Digest:
        """What a function does, in terms of its parameters."""

    def is_out_of_time(self) -> bool:
        """Whether the present analysis must stop, so that the whole answer comes in time."""

    def model(self, name: str) -> Model | None:
        """The static model of the callable that has this dotted name."""


class State:
    """The findings and the heap of one analysis, which all its frames share.

    Once there are `gaps`, the verdict is `unknown` whatever follows. From then on the analysis
    only collects the effects that are cheap to find, and leaves out callbacks and special methods.
    """

    def __init__(self, engine: Engine, home: Module, max_steps: int) -> None:
        self.max_steps = max_steps
        self.engine = engine
        self.home = home
        self.writes: dict[Write, CallStack] = {}
        self.gaps: dict[Gap, CallStack] = {}
        self.guesses: dict[Gap, CallStack] = {}
        """Calls that were followed on a guess. They rule out `pure`, but not `effects`."""
        self.callbacks: dict[Gap, CallStack] = {}
        """Calls of the function's own arguments. They are gaps that do not end the analysis."""
        self.called: set[Place] = set()
        """The parameters that the `callbacks` came in."""
        self.doubts: dict[Doubt, CallStack] = {}
        self.tested: set[Place] = set()
        """Objects that are no arrays: a condition tests them, or they default to a number."""
        self.looped: dict[Place, tuple[Location, CallStack]] = {}
        """Where each object of unknown class in an argument is first looped over."""
        self.indexed: set[Place] = set()
        """Objects that are no iterators, as an item or the length of each is asked for."""
        self.open: set[Place] = set()
        """Parameters in which something was taken to be of a builtin class."""
        self.blocking: set[Place] = set()
        """Parameters of which a caller must know more, to close the first gap."""
        self.shadows: dict[Place, New] = {}
        """What was stored into old objects."""
        self.looked_at: set[Place] = set()
        self.objects: dict[Hashable, New] = {}
        self.contexts: dict[Hashable, int] = {}
        self.findings = 0
        """How many writes were met, repeats included."""
        self.quiet: set[tuple[Atom, tuple[str, ...]]] = set()
        """Objects whose special methods wrote nothing in this pass."""
        self.dirty = False
        self.loops = False
        self.shadow_grew = False
        self.hopeless = False
        """Whatever the arguments, the verdict is `unknown`."""
        self.inlines_all = False
        self.steps = 0
        self._checked = 0
        """The count of steps up to which no limit needs a look."""

    def again(self) -> bool:
        """Whether another pass could change the verdict."""
        more = self.dirty or (self.shadow_grew and self.loops)
        self.dirty = self.shadow_grew = False
        self.quiet.clear()
        return more and not self.gaps

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._checked:
            if self.steps > self.max_steps or self.engine.is_out_of_time():
                raise TooComplex
            self._checked = min(self.steps + _STEPS_PER_CHECK, self.max_steps)


class Frame:
    """One function being gone through, and the place in it."""

    activation: New
    """In an inlined callee's frame, holds the arguments of recursive calls and the result."""

    def __init__(
        self, state: State, scope: Scope, caller: Frame | None = None, callee: Atom | None = None
    ) -> None:
        self.state = state
        self.engine = state.engine
        self.program = scope.program
        self.scope = scope
        self.caller = caller
        self.callee = callee
        self.calling: list[Atom] = []
        self.making: New | None = None
        """The object that is being given its first contents."""
        self.is_method_call = False
        """Among the callees is a method of unknown class, so data of its name is not called."""
        self.location = NOWHERE
        self.index = -1
        self.chain: CallStack = (caller.location, *caller.chain) if caller else ()
        key = (caller.context, caller.index, callee) if caller else None
        self.context: int = state.contexts.setdefault(key, len(state.contexts))
        self.registers: list[Value] = []
        """Those of the block that is being gone through, for `locals()`."""
        self.first: Value = ()
        """The first argument, for `super()`."""

    # The heap

    def new(self, cls: Class | None = None, form: str = "", tag: Hashable = None) -> New:
        """The objects that the current instruction makes."""
        return self.new_from((id(self.scope.code), self.index, cls, form, tag), cls, form)

    def new_from(self, origin: Hashable, cls: Class | None, form: str) -> New:
        key = (self.context, self.index, origin)
        new = self.state.objects.get(key)
        if new is None:
            new = self.state.objects[key] = New(origin, cls, form)
        return new

    def build(self, kind: type, items: Value = (), tag: Hashable = None) -> New:
        new = self.new(self.program.live.cls(kind), tag=tag)
        self.put(new, ITEMS, items)
        return new

    def build_tuple(self, items: tuple[Value, ...], tag: Hashable = None) -> New:
        new = self.build(tuple, tag=(tag, len(items)))
        new.length = len(items)
        for position, item in enumerate(items):
            self.put(new, f"[{position}]", item)
        return new

    def put(self, owner: New, step: str, value: Value) -> None:
        before = owner.fields.get(step)
        after = join(before, value) if before else value
        if after and after is not before:
            owner.fields[step] = after
            reads = owner.reads
            if reads and (
                step in (EVERY, SOURCE)
                or EVERY in reads
                or (ITEMS if step[0] == "[" else step) in reads
            ):
                self.state.dirty = True

    def own(self, owner: New, step: str) -> Value:
        """One field, without what the object shares with others."""
        owner.reads.add(step)
        return owner.fields.get(step, ())

    def keep(self, owner: Atom, step: str, value: Value) -> None:
        """Note that an object, new or not, may now hold `value`."""
        if type(owner) is New:
            self.put(owner, step, value)
            if step == SOURCE and (owner.whole or owner) is not self.making:
                self.put(owner, ADDED, value)
            return
        place = self.place_of(owner)
        value = tuple([atom for atom in value if type(atom) is not Plain])
        if place is not None and value:
            state = self.state
            shadow = state.shadows.get(place)
            if shadow is None:
                shadow = state.shadows[place] = New(place, None, "shadow")
            before = shadow.fields.get(step, ())
            after = shadow.fields[step] = join(before, value)
            if after is not before and place in state.looked_at:
                state.shadow_grew = True
                state.quiet.clear()

    def shadow(self, place: Place) -> New | None:
        self.state.looked_at.add(place)
        return self.state.shadows.get(place)

    def reachable(self, value: Value) -> list[Atom]:
        """The atoms, and all that the new ones among them hold."""
        found = dict.fromkeys(value)
        pending = list(value)
        while pending:
            atom = pending.pop()
            if type(atom) is New:
                atom.reads.add(EVERY)
                inside = [each for held in atom.fields.values() for each in held]
            elif type(atom) is Bound or type(atom) is Super:
                inside = [atom.receiver]
            else:
                continue
            for each in inside:
                if each not in found:
                    found[each] = None
                    pending.append(each)
        self.state.spend(len(found))
        return list(found)

    # Findings

    def place_of(self, atom: Atom | None) -> Place | None:
        """Where an object that existed before the call is found."""
        if type(atom) is Unseen:
            return self.program.root("outside", atom.name)
        return atom.place if isinstance(atom, _PLACED) else None

    def write(
        self, atom: Atom, kind: Kind, step: str = "", method: str = "", cache_fill: bool = False
    ) -> None:
        if (place := self.place_of(atom)) is not None:
            self.record(Write(kind, place, step, self.location, method, cache_fill), ())

    def record(self, write: Write, calls: CallStack) -> None:
        """Note a write. `calls` lead from this frame to it."""
        place = write.place
        self.state.findings += 1
        is_noted = write.kind is Kind.SET_ATTR or write.method == "add_note"
        if place is self.program.caught and is_noted and not self.program.is_nearsighted:
            write = write._replace(place=self.program.root("outside", place.step))
        elif place.kind == "lost":
            reason = "changes a caught exception or a value that was sent in, which may be old"
            self.add_gap(
                Gap(write.method or write.kind.value, reason, write.location, False), calls
            )
            return
        if place.kind == "stream" and write.kind is Kind.CALL:
            write = write._replace(kind=Kind.OUTPUT)
        elif place.kind == "module" and not place.steps and write.kind in _AS_GLOBAL:
            write = write._replace(kind=_AS_GLOBAL[write.kind])
        if write not in self.state.writes:
            self.state.writes[write] = calls + self.chain

    def unknown(self, call: str, reason: str, about: Atom | None = None) -> Value:
        """Give up on one operation; `about` is the object of which too little is known."""
        depends = type(about) is Old and about.place.kind == "param"
        if depends and about is not None:
            self.blame((about,))
        self.add_gap(Gap(call, reason, self.location, depends), ())
        return ()

    def guess(self, gap: Gap, calls: CallStack = ()) -> None:
        """Note that what was done for a call is only likely to be right."""
        if not self.state.guesses:
            self.state.guesses[gap] = calls + self.chain

    def call_back(self, callback: Old) -> Value:
        """Call an argument. What else the function does is still worth telling in full."""
        state = self.state
        state.called.add(callback.place.root)
        if len(state.callbacks) < MAX_UNKNOWNS:
            gap = Gap(f"{self.spell(callback)}()", CALLBACK, self.location, True)
            state.callbacks.setdefault(gap, self.chain)
        return ()

    def blame(self, value: Value) -> None:
        """The gap that is about to be added is there for want of knowing these objects."""
        if not self.state.gaps:
            roots = {atom.place.root for atom in value if type(atom) is Old}
            self.state.blocking = {root for root in roots if root.kind == "param"}

    def add_gap(self, gap: Gap, calls: CallStack) -> None:
        state = self.state
        if len(state.gaps) < MAX_UNKNOWNS or not (gap.depends or state.hopeless):
            state.gaps.setdefault(gap, calls + self.chain)
        if not gap.depends:
            state.hopeless = True

    def assume(self, old: Old) -> None:
        """Something is taken for granted of this object that a caller may know to be false."""
        if old.place.kind == "param":
            self.state.open.add(old.place.root)

    def spell(self, atom: Atom) -> str:
        if (place := self.place_of(atom)) is not None:
            return place.spell(self.scope.module.place)
        if type(atom) is Plain:
            return atom.type.__name__
        return f"{atom.cls.name}(...)" if type(atom) is New and atom.cls else "(...)"
