"""Analysing each function once, and applying the result at its calls.

A function is analysed with nothing known of its arguments but their annotations. Where that is
not enough, because a caller passes a callback or an instance with methods of its own, the callee
is gone through again in the caller's heap.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable
from inspect import CO_VARARGS
from typing import TYPE_CHECKING, Any

from sideeffect.analysis import application, calls, containers, flow, hints
from sideeffect.analysis.entities import Class, Function, Module, Scope, Unseen
from sideeffect.analysis.state import Frame, Gap, State, Write
from sideeffect.analysis.values import (
    ITEMS,
    KEYS,
    NUMBERS,
    TEXT,
    Arguments,
    Atom,
    Bound,
    Fresh,
    Hint,
    Old,
    Super,
    TooComplex,
    Value,
    join,
    shortened,
)
from sideeffect.graph.location import CallStack, Location
from sideeffect.record.kinds import Kind

if TYPE_CHECKING:
    from sideeffect.analysis.program import Program

STEPS = 2_000
"""What one analysis may take, besides a step for each unit of the function's own code."""
PATIENCE = 40
"""So many times more for `analyze`, and for a function that is marked pure."""
MAX_INLINING = 8
MAX_NESTING = 6
MAX_ROUNDS = 20
_EXACT_ROUNDS = 3
MAX_PASSES = 30
_MAX_OBJECTS = 30


class Digest:
    """What a function does, in terms of its parameters."""

    __slots__ = (
        "first",
        "gaps",
        "hopeless",
        "is_large",
        "is_pending",
        "objects",
        "open",
        "result",
        "shadows",
        "writes",
    )

    def __init__(self, function: Function | None, state: State | None, result: Value) -> None:
        self.result = application.in_brief(result) if state and state.gaps else result
        self.writes: dict[Write, CallStack] = state.writes if state else {}
        self.gaps: dict[Gap, CallStack] = state.gaps if state else {}
        self.open = tuple(state.blocking if state.gaps else state.open) if state else ()
        self.hopeless = bool(state and state.hopeless)
        self.shadows = state.shadows if state and not state.gaps else {}
        self.is_pending = state is None
        self.first = function.parameters[:1] if function else ()
        self.objects = _objects([self.result, tuple(self.shadows.values())])
        self.is_large = not self.gaps and len(self.objects) > _MAX_OBJECTS
        for made in state.objects.values() if state else ():
            made.retire(is_kept=made in self.objects)

    def signature(self) -> Hashable:
        """All that may matter to a caller's verdict."""
        if self.is_pending or self.hopeless:
            return self.hopeless
        if self.gaps:
            return frozenset(self.open)
        fields = [(o.origin, step, _names(v)) for o in self.objects for step, v in o.fields.items()]
        return _names(self.result), frozenset([*self.writes, *self.open, *fields])

    def coarsen(self) -> None:
        """Cut long paths short, as each round of a recursion would add a step to them."""
        self.result = shortened(self.result)
        for made in self.objects:
            made.fields.update({step: shortened(held) for step, held in made.fields.items()})

    @property
    def is_pure(self) -> bool:
        return not self.writes and not self.gaps

    @property
    def may_write(self) -> bool:
        return self.is_pending or not self.is_pure

    def keeps_to_itself(self, receiver: Atom) -> bool:
        """Whether, as a method, it changes nothing but what its receiver holds."""
        if type(receiver) is Fresh and any(write.place.steps for write in self.writes):
            return False
        roots = {write.place.root for write in self.writes}
        return not self.gaps and all(r.kind == "param" and (r.step,) == self.first for r in roots)


def _name(atom: Atom) -> Any:
    """An atom in a form that is equal from one analysis of a function to the next."""
    if type(atom) is Bound or type(atom) is Super:
        return _name(atom[0]), _name(atom.receiver)
    return (atom.origin, atom.hidden) if type(atom) is Fresh else atom


def _names(value: Value) -> frozenset[Hashable]:
    return frozenset(map(_name, value))


def _objects(values: list[Value]) -> dict[Fresh, None]:
    found: dict[Fresh, None] = {}
    while values:
        for atom in values.pop():
            if type(atom) is Bound or type(atom) is Super:
                values.append((atom.receiver,))
            elif type(atom) is Fresh and atom not in found:
                found[atom] = None
                values += atom.fields.values()
    return found


_PENDING = Digest(None, None, ())


class Solver:
    """Finds the least digests that agree with each other, so recursion needs no special case."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._digests: dict[Function, Digest] = {}
        self._callers: dict[Function, dict[Function, None]] = {}
        self._rounds: dict[Function, int] = {}
        self._active: list[Function] = []
        self._queue: deque[Function] = deque()
        self._queued: set[Function] = set()

    def digest(self, function: Function) -> Digest:
        """Inside an analysis it may be provisional, and the asker is then analysed again."""
        if function not in self._digests:
            self._digests[function] = _PENDING
            if len(self._active) < MAX_NESTING:
                self._update(function)
            else:
                self._enqueue(function)
        if self._active:
            self._callers.setdefault(function, {})[self._active[-1]] = None
        else:
            while self._queue:
                self._queued.remove(pending := self._queue.popleft())
                self._update(pending)
            self._callers.clear()
        return self._digests[function]

    def _enqueue(self, function: Function) -> None:
        if function not in self._queued:
            self._queued.add(function)
            self._queue.append(function)

    def _update(self, function: Function) -> None:
        before = self._digests[function]
        if before.hopeless:
            return
        rounds = self._rounds[function] = self._rounds.get(function, 0) + 1

        def run(f: Frame) -> Value:
            if rounds > MAX_ROUNDS:
                f.state.writes = before.writes
                raise TooComplex
            return flow.Walk(f, function, None).run(own_parameters(f, function))

        self._active.append(function)
        try:
            after = self._digests[function] = analyse(function, run)
            if rounds > _EXACT_ROUNDS:
                after.coarsen()
        except RecursionError:
            self._enqueue(function)  # It is tried again from a shallower stack.
            raise
        finally:
            self._active.pop()
        if function in self._callers and after.signature() != before.signature():
            for caller in self._callers[function]:
                self._enqueue(caller)


def own_parameters(f: Frame, function: Function) -> list[Value]:
    """A function's parameters, standing for whatever it may be called with."""
    code, defaults = function.code, function.defaults
    named = code.co_argcount + code.co_kwonlyargcount
    values: list[Value] = []
    for name in function.parameters:
        root = f.program.root("param", name)
        found = hints.of_parameter(f.program, function, name)
        if name in defaults and type(defaults[name].value) in NUMBERS:
            f.state.tested.add(root)
        if len(values) < named:
            values.append(root.olds(found))
            continue
        is_tuple = code.co_flags & CO_VARARGS and len(values) == named
        made = f.new(tuple if is_tuple else dict, root.child(ITEMS).olds(found))
        f.put(made, KEYS, () if is_tuple else TEXT)
        values.append((made,))
    return values


def _max_steps(program: Program, function: Function | None) -> int:
    if function is None:
        return STEPS
    steps = STEPS + len(function.code.co_code) // 2
    return steps * PATIENCE if program.is_patient or function.is_marked else steps


def analyse(scope: Scope, run: Callable[[Frame], Value], inlines_all: bool = False) -> Digest:
    """Repeat `run` until the heap stops growing."""
    function = scope if isinstance(scope, Function) else None
    state = State(scope.program, scope.module, _max_steps(scope.program, function))
    state.inlines_all = inlines_all
    start = function.location if function else Location("", 0)
    result: Value = ()
    try:
        for _ in range(MAX_PASSES):
            f = Frame(state, scope)
            f.location = start
            result = run(f)
            if not state.again():
                break
        else:
            raise TooComplex
    except (TooComplex, RecursionError):
        f.add_gap(Gap(start.function, "it is too complex to follow", start, False), ())
    except Exception as error:  # One function must not cost the user the rest of a scan.
        f.add_gap(Gap(start.function, f"the analyser failed with {error!r}", start, False), ())
    if state.doubts:
        _settle_doubts(f)
    return Digest(function, state, result)


def _settle_doubts(f: Frame) -> None:
    """`self.total += x` is an effect anyway, so it may as well be one more. `n += x` is not."""
    state = f.state
    stores = (Kind.SET_ATTR, Kind.SET_ITEM, Kind.SET_GLOBAL, Kind.SET_CELL)
    assigned = {w.place.child(w.step) for w in state.writes if w.kind in stores}
    for (place, location, operator, stored_back, is_arithmetic), chain in state.doubts.items():
        if is_arithmetic and place in state.tested:
            continue
        if stored_back and place in assigned:
            f.record(Write(Kind.CALL, place, "", location, operator + "="), chain)
        else:
            f.blame((place.old(),))
            reason = "it changes a list or an array, but not a number; an annotation would tell"
            spelled = f"{place.spell(state.home.place)} {operator}= ..."
            f.add_gap(Gap(spelled, reason, location, place.kind == "param"), chain)


def inline(f: Frame, callee: Function | Fresh, arguments: list[Value]) -> Value:
    """Go through a callee in the caller's heap."""
    function = callee if isinstance(callee, Function) else callee.function
    assert function is not None
    outer: Frame | None = f
    while outer is not None and (outer.callee is None or outer.callee is not callee):
        outer = outer.caller
    if outer is not None:
        # Recursion: the call that is under way takes these arguments too, on the next pass.
        for position, value in enumerate(arguments):
            f.put(outer.activation, f"<{position}>", value)
        return f.own(outer.activation, containers.RESULT)
    if len(f.chain) >= MAX_INLINING:
        return f.unknown(f"{function.name}()", f"callbacks nest more than {MAX_INLINING} deep")
    inner = Frame(f.state, function, f, callee)
    inner.activation = inner.fresh(form="activation")
    again = [inner.own(inner.activation, f"<{position}>") for position in range(len(arguments))]
    walk = flow.Walk(inner, function, callee if isinstance(callee, Fresh) else None)
    result = walk.run(list(map(join, arguments, again)))
    inner.put(inner.activation, containers.RESULT, result)
    return result


def call(f: Frame, function: Function, passed: Arguments) -> Value:
    if f.state.gaps and function.module.is_library and function.module is not f.state.home:
        return ()  # The verdict is settled, and the library is not worth a look.
    arguments = calls.bind_arguments(f, function, passed)
    if function.wraps or f.state.inlines_all:
        result = inline(f, function, arguments)
    else:
        digest = f.program.solver.digest(function)
        is_lost = digest.hopeless or f.state.gaps  # The verdict is `unknown` either way.
        if not is_lost and _knows_better(f, function, digest, arguments):
            result = inline(f, function, arguments)
        else:
            given = dict(zip(function.parameters, arguments, strict=True))
            result = application.Application(f, digest, given).run()
    if function.code.co_flags & flow.SUSPENDS:
        f.state.loops = True  # Its body may run after later stores.
    if not function.is_memoised:
        return result
    kept = function.place.child("()")
    made = [atom for atom in result if type(atom) is Fresh]
    return join(result, tuple([kept.old(Hint("exact", a.cls) if a.cls else Hint()) for a in made]))


def _knows_better(f: Frame, function: Function, digest: Digest, arguments: list[Value]) -> bool:
    """Whether the arguments have classes or code that the digest did not reckon with."""
    for (root, declared), value in zip(function.declared, arguments, strict=True):
        if digest.gaps and root not in digest.open:
            continue
        expected = []
        for atom in value if declared else ():
            cls = _class_named(f, atom)
            if cls is None and type(atom) is Old:
                f.assume(atom)
            elif cls in declared:
                expected.append(atom)
            elif cls is not None and not containers.is_scalar(atom):
                return True
        if root not in digest.open:
            continue
        for atom in f.reachable(value):
            if type(atom) is Old:
                f.assume(atom)
            if atom in expected and not (type(atom) is Fresh and digest.gaps):
                if type(atom) is Old and _holds_special(atom.hint):
                    return True
            elif _is_special(f, atom, bool(digest.gaps)):
                return True
    return False


def _class_named(f: Frame, atom: Atom) -> Class | None:
    """The class of an instance, or the class that the atom is."""
    if type(atom) is Class:
        return atom
    return atom.hint.cls if type(atom) is Old else containers.class_of(f, atom)


def _holds_special(hint: Hint) -> bool:
    return bool(hints.of_contents((*hint.items, *hint.keys)))


def _is_special(f: Frame, atom: Atom, has_gaps: bool) -> bool:
    """With `has_gaps`, anything that is known of the atom may help."""
    cls = _class_named(f, atom)
    if type(atom) is Old:
        if atom.hint.form in ("foreign", "iterator") or _holds_special(atom.hint):
            return True
        if cls is None:
            return has_gaps and (atom.place.kind != "param" or bool(atom.hint.items))
    if has_gaps or type(atom) in (Class, Module, Unseen):
        return True
    return cls is not None and not cls.is_plain
