"""All or nothing: a call whose effects are committed only if it returns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, wraps
from inspect import iscoroutinefunction, unwrap
from types import FunctionType
from typing import Any, NamedTuple, Self, TypeVar, overload

from sideeffect.bodies import body_left, drop_unstarted, is_lazy
from sideeffect.dryrun import Capture, return_or_raise
from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import Node, Trait, Write
from sideeffect.interpreter.boundary.listeners import LIMITS
from sideeffect.interpreter.drafts.running import try_draft
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.keeping import keep_writes
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.roots import location_of, name_of_callable
from sideeffect.interpreter.savepoints import rehearse
from sideeffect.interpreter.session import call_root
from sideeffect.interpreter.signals import Barrier, Retry, Thrown
from sideeffect.libraries.asyncio_stand_ins import run_alone
from sideeffect.rules import Args, Kwargs, Library, Models
from sideeffect.tracer import Tracer, transact

models = Models()

F = TypeVar("F", bound=Callable[..., Any])
_DEFAULT = Tracer()
__tracebackhide__ = True


@overload
def atomic(fn: F, /, *, tracer: Tracer | None = None) -> F: ...
@overload
def atomic(*, tracer: Tracer | None = None) -> Callable[[F], F]: ...
def atomic(fn: Any = None, /, *, tracer: Tracer | None = None) -> Any:
    """Make a function or a method all or nothing: if it raises, the state is as before the call.

    Each call is a dry run that is committed if it returns. One that cannot be captured raises
    CaptureError, and changes nothing. An `async def` may use tasks, but wait for nothing outside.
    """
    tracer = checked_tracer(tracer)
    if fn is None:
        return partial(atomic, tracer=tracer)
    if isinstance(fn, classmethod | staticmethod):
        return type(fn)(atomic(fn.__func__, tracer=tracer))
    if isinstance(fn, type) or not callable(fn):
        what = "a class" if isinstance(fn, type) else f"a {type(fn).__name__}"
        raise TypeError(f"atomic is for a function or a method, not {what}")
    if iscoroutinefunction(fn):
        return _awaitable(tracer, fn)
    if is_lazy(fn):
        raise _too_late(fn, "generator")
    return _wrapped(tracer, fn, fn)


def _wrapped(tracer: Tracer, fn: Any, body: Callable[..., object]) -> Callable[..., object]:
    @wraps(fn)
    def all_or_nothing(*args: object, **kwargs: object) -> object:
        return _transact(tracer, all_or_nothing, body, args, kwargs)

    return all_or_nothing


def _awaitable(tracer: Tracer, fn: Any) -> Callable[..., object]:
    """The whole body runs in one step of its caller's task, so no other task sees it half done."""

    def body(*args: object, **kwargs: object) -> object:
        return run_alone(fn(*args, **kwargs))

    whole = _wrapped(tracer, fn, body)

    @wraps(fn)
    async def all_or_nothing(*args: object, **kwargs: object) -> object:
        return whole(*args, **kwargs)

    return all_or_nothing


traced(atomic)


def checked_tracer(tracer: object) -> Tracer:
    if not isinstance(tracer, Tracer | None):
        raise TypeError(f"tracer must be a sideeffect.Tracer, not {type(tracer).__name__}")
    return tracer or _DEFAULT


def _too_late(fn: Callable[..., object], noun: str) -> TypeError:
    return TypeError(
        f"{name_of_callable(fn)} cannot be atomic: it makes a {noun}, whose body runs bit by bit "
        "after the call, with other code in between. Move the changes into a plain function, "
        "and make that atomic."
    )


def _transact(
    tracer: Tracer,
    wrapper: Callable[..., object],
    fn: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    if type(fn) is FunctionType and fn is getattr(wrapper, "__wrapped__", None):
        may_keep = tracer._passes is None and not (
            "__wrapped__" in fn.__dict__ and is_lazy(unwrap(fn))
        )
        if tracer._may_draft and (draft := try_draft(tracer._settings, fn, args, kwargs, True)):
            return draft.result
        start = partial(_call_whole, may_keep)
        return transact(tracer, fn, args, kwargs, partial(_conclude, fn), start)
    # The dry run of the wrapper comes to `_traced_transaction`.
    return transact(tracer, wrapper, args, kwargs, partial(_conclude, fn), call_root)


def _call_whole(
    may_keep: bool, m: Machine, fn: object, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[Node, bool]:
    """Trace the body of the outermost atomic call, whose effects nobody will be shown."""
    m.shows_effects = False
    outcome, raised = call_root(m, fn, args, kwargs, _take_all_back)
    if may_keep and not raised:
        keep_writes(m)
    return outcome, raised


def _take_all_back(m: Machine) -> None:
    m.state(_InnerFailure).refusal = None
    m.finishers.append(partial(_discard, m))


def _conclude(fn: Callable[..., object], capture: Capture[object]) -> object:
    if capture.exception is not None:
        try:
            return return_or_raise(capture)
        finally:
            del capture  # the traceback holds this frame, and a cycle would keep the call's objects
    if (body := body_left(fn, capture)) and is_lazy(unwrap(fn)):
        drop_unstarted(capture)
        raise _too_late(fn, body.noun)
    return capture.commit()


class _InnerFailure:
    refusal: Diagnostic | None = None


class _Failing(dict[Location, Diagnostic | None]):
    """The atomic functions that have raised inside this call, and so are rehearsed from now on.

    A diagnostic says why that one cannot be.
    """


class _Outcome(NamedTuple):
    """How a rehearsed call ended, and how those inside it did."""

    raised: bool
    inner: list["_Outcome"]


class _Script:
    """What a rehearsal has shown of the calls to come, so that nested ones are not tried twice."""

    def __init__(self) -> None:
        self.expected: Iterator[_Outcome] = iter(())
        self.seen: list[_Outcome] = []

    def fork(self) -> Self:
        return self

    def play(self, call: Callable[[], Node], known: _Outcome | None, seen: list[_Outcome]) -> Node:
        before = self.expected, self.seen
        self.expected, self.seen = iter(known.inner if known else ()), seen
        try:
            return call()
        finally:
            self.expected, self.seen = before


@models.override(__name__, "_transact")
def _traced_transaction(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> Node:
    """An atomic call within a trace joins it. If it raises, the run starts again to rehearse it."""
    m.unguarded("calls an atomic function")
    _tracer, wrapper, fn, positional, named = args
    where, failing = location_of(wrapper.value), m.learnt(_Failing)
    is_whole = _is_root(m, wrapper.value) and all(map(_stays, m.record.writes))
    keywords = {key.value: value for key, value in m.entries(named)}
    call: Callable[[], Node] = partial(m.call, fn, m.elements(positional), keywords)
    if not is_whole and where in failing and failing[where] is None:
        call = _after_rehearsal(m, where, call)
    try:
        return call()
    except Thrown:
        if is_whole:
            _take_all_back(m)
        elif where not in failing:
            failing[where] = None
            m.retry(Code.NESTED_CAPTURE, "an atomic function raises inside another dry run")
        else:
            _note_failure(m, name_of_callable(wrapper.value), failing[where])
        raise


def _after_rehearsal(m: Machine, where: Location, call: Callable[[], Node]) -> Callable[[], Node]:
    """Raise what the call raises, with nothing changed, or else give the call to make."""
    script = m.state(_Script)
    known = next(script.expected, None)
    if known is None or known.raised:
        seen: list[_Outcome] = []
        try:
            error = rehearse(m, partial(script.play, call, known, seen))
        except Barrier as barrier:
            if type(barrier) is Retry or barrier.diagnostic.code in LIMITS:
                raise
            m.learnt(_Failing)[where] = barrier.diagnostic
            m.retry(barrier.diagnostic.code, barrier.diagnostic.message)
        known = _Outcome(error is not None, seen)
        if error is not None:
            script.seen.append(known)
            raise Thrown(error)
    script.seen.append(known)
    return partial(script.play, call, known, [])


def _note_failure(m: Machine, name: str, obstacle: Diagnostic | None) -> None:
    """That is a refusal, unless the whole trace is taken back in the end."""
    why = obstacle.message if obstacle else "it did not raise when it was first tried"
    message = f"the atomic function `{name}` raises, and cannot be taken back alone: {why}"
    hint = "Pass it lists and not iterators, or call it from a function that is not atomic."
    refusal = m.diagnose(Code.NESTED_CAPTURE, message, hint)
    if obstacle is None or m.record.aside:  # a rehearsal has no end at which to refuse
        raise Barrier(refusal)
    if (inner := m.state(_InnerFailure)).refusal is None:
        inner.refusal = refusal
        m.finishers.insert(0, partial(_refuse_if_noted, m))


def _is_root(m: Machine, wrapper: object) -> bool:
    """Whether the trace ends with this call. C code around it might swallow the exception."""
    frame = m.frame
    return frame is not None and frame.site == (location_of(wrapper), None)


def _stays(write: Write) -> bool:
    return bool(write.traits & (Trait.LOCAL | Trait.DONE))


def _refuse_if_noted(m: Machine) -> None:
    if (refusal := m.state(_InnerFailure).refusal) is not None:
        raise Barrier(refusal)


def _discard(m: Machine) -> None:
    """The end of the trace undoes the writes. Now no commit will make them again."""
    m.record.by_state.clear()
    m.irreversible = None
    for write in m.record.writes:
        if not _stays(write):
            write.traits |= int(Trait.QUIET | Trait.DONE)


LIBRARY = Library(models=models)
