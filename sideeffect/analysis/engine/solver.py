"""Analysing each function once, with nothing known of its arguments but their annotations."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from inspect import CO_VARARGS

from sideeffect.analysis.engine import calls, exhaustion, flow
from sideeffect.analysis.engine.digests import Digest
from sideeffect.analysis.engine.state import Frame, Gap, Model, State, Write
from sideeffect.analysis.source import hints
from sideeffect.analysis.source.entities import Function, Scope
from sideeffect.analysis.source.values import (
    ITEMS,
    KEYS,
    NUMBERS,
    TEXT,
    New,
    Place,
    TooComplex,
    Value,
)
from sideeffect.graph.location import Location
from sideeffect.graph.operators import ARITHMETIC
from sideeffect.record.kinds import Kind

STEPS = 10_000
"""What one analysis may take, besides a step for each unit of the function's own code."""
PATIENCE = 8
"""What the step limit is multiplied by for `analyze`, and for a function marked pure."""
_FIRST_STEPS = 2_000
"""The limit for applying a decorator, and the one that the first release had for all."""
MAX_NESTING = 6
MAX_ROUNDS = 20
_EXACT_ROUNDS = 3
MAX_PASSES = 30
_GRACE_SECONDS = 0.3
"""How much longer than its callees the function that was asked about is gone through."""
_TOO_COMPLEX = "it is too complex to follow"


_PENDING = Digest(None, None, ())


class Solver:
    """The `Engine` of one program.

    It finds the least digests that agree with each other, so recursion needs no special case.
    """

    call = staticmethod(calls.call)
    call_member = staticmethod(calls.call_member)

    def __init__(
        self, find_model: Callable[[str], Model | None], seconds: float | None = None
    ) -> None:
        """After `seconds` of this thread's CPU time, callees are no longer followed."""
        self._deadline = None if seconds is None else time.thread_time() + seconds
        self._first: Scope | None = None
        self._scopes: list[Scope] = []
        self._find_model = find_model
        self._digests: dict[Function, Digest] = {}
        self._callers: dict[Function, dict[Function, None]] = {}
        self._rounds: dict[Function, int] = {}
        self._active: list[Function] = []
        self._queue: deque[Function] = deque()
        self._queued: set[Function] = set()

    def model(self, name: str) -> Model | None:
        return self._find_model(name)

    def is_out_of_time(self) -> bool:
        if self._deadline is None:
            return False
        grace = _GRACE_SECONDS if self._scopes[-1] is self._first else 0
        return time.thread_time() > self._deadline + grace

    def walk(
        self, f: Frame, function: Function, closure: New | None, arguments: list[Value]
    ) -> Value:
        return flow.Walk(f, function, closure).run(arguments)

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

    def analyse(
        self, scope: Scope, run: Callable[[Frame], Value], inlines_all: bool = False
    ) -> Digest:
        """Repeat `run` until the heap stops growing."""
        function = scope if isinstance(scope, Function) else None
        state = State(self, scope.module, _max_steps(function))
        state.inlines_all = inlines_all
        start = function.location if function else Location("", 0)
        result: Value = ()
        self._first = self._first or function
        self._scopes.append(scope)
        try:
            for _ in range(MAX_PASSES):
                f = Frame(state, scope)
                f.location = start
                state.spend(1)
                result = run(f)
                if not state.again():
                    break
            else:
                raise TooComplex
        except (TooComplex, RecursionError):
            reason = "the work limit was reached" if self.is_out_of_time() else _TOO_COMPLEX
            f.add_gap(Gap(start.function, reason, start, False), ())
        except Exception as error:  # One function must not cost the user the rest of a scan.
            f.add_gap(Gap(start.function, f"the analyser failed with {error!r}", start, False), ())
        finally:
            self._scopes.pop()
        if state.looped:
            exhaustion.settle(f, function, result)
        if state.doubts:
            _settle_doubts(f)
        return Digest(function, state, result)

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
            after = self._digests[function] = self.analyse(function, run)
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
        new = f.build(tuple if is_tuple else dict, root.child(ITEMS).olds(found))
        f.put(new, KEYS, () if is_tuple else TEXT)
        values.append((new,))
    return values


def _max_steps(function: Function | None) -> int:
    if function is None:
        return _FIRST_STEPS
    steps = (_FIRST_STEPS if function.program.is_nearsighted else STEPS) + len(
        function.code.co_code
    ) // 2
    return steps * PATIENCE if function.program.is_patient or function.is_marked else steps


def _defaults_to_container(f: Frame, place: Place) -> bool:
    if type(f.scope) is not Function or place.kind != "param" or f.program.is_nearsighted:
        return False
    found = () if place.steps else hints.of_default(f.program, f.scope, place.step)
    return any(hint.cls and hint.cls.live in (list, set, dict, bytearray) for hint in found)


def _settle_doubts(f: Frame) -> None:
    """Where there are effects anyway, `n += x` may as well be one more. It never decides alone."""
    state = f.state
    stores = (Kind.SET_ATTR, Kind.SET_ITEM, Kind.SET_GLOBAL, Kind.SET_CELL)
    assigned = {w.place.child(w.step) for w in state.writes if w.kind in stores}
    has_effects = bool(state.writes) and not state.gaps and not f.program.is_nearsighted
    for (place, location, operator, stored_back, is_arithmetic), chain in state.doubts.items():
        if is_arithmetic and place in state.tested:
            continue
        if _defaults_to_container(f, place):
            f.record(Write(Kind.CALL, place, "", location, f"__i{ARITHMETIC[operator]}__"), chain)
        elif (stored_back and place in assigned) or has_effects:
            f.record(Write(Kind.CALL, place, "", location, operator + "="), chain)
        else:
            f.blame((place.old(),))
            reason = "it changes a list or an array, but not a number; an annotation would tell"
            spelled = f"{place.spell(state.home.place)} {operator}= ..."
            f.add_gap(Gap(spelled, reason, location, place.kind == "param"), chain)
