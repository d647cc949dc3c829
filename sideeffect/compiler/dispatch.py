"""A compiled function: its segments, and the loop that leads a call from one to the next.

The function that users call has the code of its busiest first segment, so a call that this serves
runs nothing else. Only a miss comes here.
"""

import builtins
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, update_wrapper
from inspect import CO_VARARGS, CO_VARKEYWORDS, getattr_static
from threading import RLock, get_ident
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from sideeffect.codegen.emitter import Parameters
from sideeffect.codegen.emitter.reentry import slot_count
from sideeffect.codegen.resume import UNBOUND, Resumer, Stopped
from sideeffect.codegen.segment import ENVIRONMENT, MISS, generate_miss
from sideeffect.compiler.meter import Meter
from sideeffect.compiler.outline import outline_of
from sideeffect.compiler.patched_builtins import patched_builtins, with_real_builtins
from sideeffect.compiler.segments import (
    MISSED,
    AllAlike,
    Exit,
    Miscalled,
    Options,
    Segment,
    compile_segment,
)
from sideeffect.compiler.tracing import CALLEE, Tracing, spread
from sideeffect.graph.collector import Collector
from sideeffect.graph.diagnostics import CaptureError, Code, Diagnostic
from sideeffect.graph.preview import preview
from sideeffect.interpreter.boundary.callback_detection import RUNNING
from sideeffect.interpreter.frames import Frame, program_of
from sideeffect.interpreter.language.exceptions import CONTEXT, TRACEBACK
from sideeffect.interpreter.session import location_of
from sideeffect.rules.stubs import KIND, code_of

__tracebackhide__ = True
globals()["__builtins__"] = vars(builtins).copy()  # The program may patch the real ones.

_ENTRIES_PER_VARIANT = 4
"""With the default limits, a function can be taken up again at 32 places, unless it breaks
anywhere."""
_MOST_SHORTENED = 3
"""So many places of a function may get a last trace that stops where the others differ. Where
all that follows differs too, each costs another full set of traces."""
_FEW_OPERATIONS = 5
"""So many eager array operations in a call are worth no warning."""
_STREAK = 8
"""So many calls in a row make a segment the busiest."""


class Stats(NamedTuple):
    """Each call counts once: it was traced, replayed by generated code, or left to CPython."""

    traces: int
    replays: int
    fallbacks: int


@dataclass(eq=False, slots=True)
class Entry:
    """A place where segments start: the top of the function, or a stop after a break."""

    code: CodeType | None = None
    offset: int = 0
    slots: int = 0
    """How many of the values at a stop are variables. The rest are the stack."""
    variants: tuple[Segment, ...] = ()
    declined: Diagnostic | None = None
    """Why a call was last left to CPython without a trace."""
    eager: int | None = None
    """How many array operations CPython was seen to run in such a call."""
    is_shortened: bool = False
    """Whether its traces have run out, and one more was tried that stops where they differ."""
    natives: dict[tuple[bool, ...], Resumer] = field(default_factory=dict)


class Compiled:
    def __init__(
        self,
        function: FunctionType,
        options: Options,
        first: "Compiled | None" = None,
    ) -> None:
        """As a callee of `first`, it serves every function of its code, given as an argument."""
        self.function = function
        self.callees: dict[CodeType, Compiled] = first.callees if first else {}
        """The functions that hold a break and are compiled on their own. They share this table."""
        self.first = first or self
        """The function that the user has compiled."""
        self._shortened = 0
        self._has_warned = False
        self.options = options
        self.top = Entry()
        self.stops: dict[tuple[int, int], Entry] = {}
        self._counts = dict.fromkeys(Stats._fields, 0)
        self._served = CellType(0)
        self._streak: tuple[Segment | None, int, int] = (None, 0, 0)
        self._lock = RLock()
        self._busy = False
        self._promoted = False
        code = code_of(function)
        signature = Parameters.of(code)
        if first is not None:
            signature = signature._replace(positional_only=(CALLEE, *signature.positional_only))
        # Any call gets through, so that the function itself can default or reject it.
        self._parameters = signature._replace(star=signature.star or ".others")
        space = {**ENVIRONMENT, MISS: self._dispatch, "__name__": function.__module__}
        defaults = (UNBOUND,) * (len(signature.positional_only) + len(signature.positional))
        self._kind = code.co_flags & KIND
        start = generate_miss(function.__name__, self._parameters)
        start = start.replace(co_flags=start.co_flags | self._kind)
        self.wrapper = FunctionType(start, space, None, defaults, (self._served,))
        self.wrapper.__kwdefaults__ = dict.fromkeys(signature.keyword_only, UNBOUND) or None
        update_wrapper(self.wrapper, function)

    def stats(self) -> Stats:
        counts = Stats(**self._counts)
        return counts._replace(replays=counts.replays + self._served.cell_contents)

    def _dispatch(self, *values: Any) -> Any:
        """Holds no variable of the function while CPython runs it, so each dies when it should."""
        entry, counted, in_cores, eager = self.top, "", 0, 0
        while True:
            segment, result, how = self._run(entry, values)
            in_cores += segment.operations if segment else 0
            swapped, site = None, segment or entry
            if counted != how and counted in ("", "replays"):
                self._counts[how] += 1
                if counted:
                    self._counts[counted] -= 1
                counted = how
            if segment is None or (segment.exit is Exit.BREAKS and segment.resumer is None):
                proceed = self._natively(entry, values)
            elif segment.exit is Exit.RETURNS:
                self._warn_if_eager(in_cores, eager)
                return result
            elif segment.exit is Exit.RAISES:
                break
            else:
                assert segment.resumer is not None
                if segment.callee is not None:
                    result, swapped = self._with_compiled_callee(result, *segment.callee)
                proceed = segment.resumer.prepare(
                    self.function.__globals__, *segment.resumer.split(result)
                )
            values = result = ()
            if site.eager is None and swapped is None and self.options.machine.breaks_anywhere:
                with Meter(self.options.machine.is_array_operation) as meter:
                    result = proceed()
                site.eager = meter.count
            else:
                result = proceed()
            eager += site.eager or 0
            resumed = segment.resumed if segment and segment.resumed else entry.code
            if type(result) is not Stopped or resumed is None:
                self._warn_if_eager(in_cores, eager)
                return result
            entry, values = self._entry(resumed, result.offset), result.slots
            if swapped is not None:
                values = tuple(swapped[0] if value is swapped[1] else value for value in values)
        traceback, context = TRACEBACK.__get__(result), CONTEXT.__get__(result)
        try:
            raise result
        except BaseException:
            TRACEBACK.__set__(result, traceback)
            CONTEXT.__set__(result, context)
            raise
        finally:
            del result, values  # the traceback has this frame

    def _with_compiled_callee(
        self, state: Sequence[Any], index: int, code: CodeType
    ) -> tuple[Sequence[Any], tuple[object, object] | None]:
        """The state of a frame that is about to make a call, and the callee with its stand-in."""
        function = callee = state[index]
        receiver = None
        if type(callee) is MethodType:
            function, receiver = callee.__func__, callee.__self__
        elif type(callee) is not FunctionType:
            function, receiver = getattr_static(type(callee), "__call__", None), callee
        if type(function) is not FunctionType or code_of(function) is not code:
            return state, None
        if code not in self.callees:
            cells = tuple(CellType() for _ in code.co_freevars)  # which keep nothing alive
            bare = FunctionType(code, function.__globals__, closure=cells)
            self.callees[code] = Compiled(bare, self.options, self.first)
        compiled = self.callees[code]
        if compiled.function.__globals__ is not function.__globals__:
            return state, None
        stand_in = partial(compiled.wrapper, function, *(() if receiver is None else (receiver,)))
        return (*state[:index], stand_in, *state[index + 1 :]), (callee, stand_in)

    def _warn_if_eager(self, in_cores: int, eager: int) -> None:
        if eager > max(in_cores, _FEW_OPERATIONS) and not self._has_warned:
            self._has_warned = True
            code = code_of(self.function)
            message = (
                f"most of the array work of `{self.function.__qualname__}` is not compiled: at "
                f"least {eager:,} operations ran eagerly, and {in_cores:,} in cores. "
                "explain() shows the breaks"
            )
            warnings.warn_explicit(message, RuntimeWarning, code.co_filename, code.co_firstlineno)

    def _entry(self, code: CodeType, offset: int) -> Entry:
        key = (id(code), offset)
        if key not in self.stops:
            slots = with_real_builtins(partial(slot_count, code))
            self.stops.setdefault(key, Entry(code, offset, slots))
        return self.stops[key]

    def _run(self, entry: Entry, values: Sequence[object]) -> tuple[Segment | None, Any, str]:
        """The segment that served, what it gave, and how that counts."""
        tried = entry.variants
        for segment in tried:
            if (result := segment.run(*values)) is not MISSED:
                if segment.exit is Exit.RETURNS and entry is self.top:
                    self._note_hit(segment)
                idle = segment.exit is Exit.BREAKS and segment.resumer is None
                return segment, result, "fallbacks" if idle else "replays"
        if get_ident() in RUNNING:  # called by an import, in the middle of some trace
            return None, None, "fallbacks"
        with self._lock:
            is_current = entry.variants is tried
            traced = self._compile(entry, values) if is_current and not self._busy else None
        if not is_current:
            return self._run(entry, values)
        if traced is None:
            return None, None, "fallbacks"
        result, errors = traced.run_first(values)
        if result is MISSED:
            return self._missed_at_once(traced, errors.pop() if errors else None)
        if traced.exit is Exit.RETURNS and entry is self.top and not self._promoted:
            self._promote(traced)
        return traced, result, "traces"

    def _missed_at_once(
        self, segment: Segment, error: BaseException | None
    ) -> tuple[None, None, str]:
        why = "it depends on a clock, an address or another thread"
        if error is not None:
            culprit = "it" if self.options.backend is None else "it or the backend's code"
            why = f"{culprit} has raised {preview(error)}"
        message = f"a new trace does not hold for the very call that made it: {why}"
        diagnostic = Diagnostic(Code.NOT_COMPILABLE, message, (segment.start,), component="jit")
        if self.options.strict:
            Collector().refuse(diagnostic, cause=error)
        segment.notes.append(diagnostic)
        return None, None, "fallbacks"

    def _compile(self, entry: Entry, values: Sequence[object]) -> Segment | None:
        options = self.options
        most = options.settings.limits.variants
        earlier = entry.variants if len(entry.variants) >= most else ()
        if earlier and not self._may_shorten(entry):
            diagnostic = Diagnostic(
                Code.VARIANT_LIMIT,
                f"{most} traces start here, and none fits this call",
                (entry.variants[0].start,),
                f"See explain() for what differs, or use Limits(variants={most * 4}).",
                component="jit",
            )
            self._decline(diagnostic, entry)
            return None

        if patched := patched_builtins():
            message = f"the builtin `{min(patched)}`, which the compiler needs, has been replaced"
            stack = (with_real_builtins(partial(location_of, self.function)),)
            self._decline(Diagnostic(Code.NOT_COMPILABLE, message, stack, component="jit"), entry)
            return None

        def begin(m: Tracing) -> Frame:
            if entry.code is None:
                return m.from_start(self.function, self._parameters, values)
            return m.from_stop(self.function, entry.code, entry.offset, values)

        may_stop = options.machine.breaks_anywhere or len(self.stops) < most * _ENTRIES_PER_VARIANT
        self._busy = True  # an advisor or a backend may call the function
        try:
            segment = compile_segment(options, self.function.__name__, begin, may_stop, earlier)
        except AllAlike:
            return self._compile(entry, values)  # which declines now
        except Miscalled:
            return None
        except CaptureError:
            if entry is self.top:
                raise
            return None  # a pass has failed, and the call is under way
        finally:
            self._busy = False
        entry.variants = (*entry.variants, segment)
        return segment

    def _may_shorten(self, entry: Entry) -> bool:
        options, first = self.options, self.first
        is_spent = entry.is_shortened or first._shortened >= _MOST_SHORTENED
        if is_spent or options.strict or not options.machine.breaks_anywhere:
            return False
        entry.is_shortened = True
        first._shortened += 1
        return True

    def _decline(self, diagnostic: Diagnostic, entry: Entry) -> None:
        entry.declined = diagnostic
        if self.options.strict:
            Collector().refuse(diagnostic)

    def _natively(self, entry: Entry, values: Sequence[Any]) -> Callable[[], Any]:
        if entry.code is None:
            given = {
                name: None if value is UNBOUND else [value]
                for name, value in zip(self._parameters.names, values, strict=True)
            }
            args, kwargs = spread(self._parameters, given)
            stars = values[len(values) - 1 - bool(self._parameters.double_star) :]
            named = {name: box[0] for name, box in kwargs.items()} | dict(*stars[1:])
            function = args.pop(0)[0] if CALLEE in given else self.function
            return partial(function, *(box[0] for box in args), *stars[0], **named)
        bound = tuple(value is not UNBOUND for value in values)
        stack = [value for value in values[entry.slots :] if value is not UNBOUND]
        if bound not in entry.natives:
            if len(entry.natives) >= self.options.settings.limits.variants:
                entry.natives.clear()
            entry.natives[bound] = with_real_builtins(partial(self._resumer, entry, bound))
        return entry.natives[bound].prepare(self.function.__globals__, values[: entry.slots], stack)

    def _resumer(self, entry: Entry, bound: tuple[bool, ...]) -> Resumer:
        """From inside a statement it runs the rest of that, and otherwise to the end."""
        assert entry.code is not None
        outline, stops = outline_of(program_of(entry.code)), {}
        if self.options.machine.breaks_anywhere and entry.offset not in outline.inner_stops:
            stops = outline.exits(outline.inner_stops)
        return Resumer(entry.code, entry.offset, bound[: entry.slots], bound[entry.slots :], stops)

    def _note_hit(self, segment: Segment) -> None:
        last, served, length = self._streak
        now = self._served.cell_contents
        length = length + 1 if last is segment and served == now else 1
        self._streak = (segment, now, length)
        if length == _STREAK:
            self._promote(segment)

    def _promote(self, segment: Segment) -> None:
        """The names of a segment's globals are its own, so a call under way is not disturbed."""
        self._promoted = True
        space, parameters = self.wrapper.__globals__, self._parameters
        for name, value in segment.run.__globals__.items():
            space.setdefault(name, value)
        code = segment.run.__code__
        stars = CO_VARARGS | (CO_VARKEYWORDS if parameters.double_star else 0)
        self.wrapper.__code__ = code.replace(
            co_argcount=len(parameters.positional_only) + len(parameters.positional),
            co_posonlyargcount=len(parameters.positional_only),
            co_kwonlyargcount=len(parameters.keyword_only),
            co_flags=code.co_flags | stars | self._kind,
        )
