"""All or nothing: a call whose effects are committed only if it returns."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, wraps
from inspect import unwrap
from typing import Any, TypeVar, overload

from sideeffect.bodies import body_left, drop_unstarted, is_lazy
from sideeffect.dryrun import Capture, return_or_raise
from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.nodes import Node, Trait, Write
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.roots import location_of, name_of_callable
from sideeffect.interpreter.signals import Barrier, Thrown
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
    CaptureError, and changes nothing.
    """
    tracer = checked_tracer(tracer)
    if fn is None:
        return partial(atomic, tracer=tracer)
    if isinstance(fn, classmethod | staticmethod):
        return type(fn)(atomic(fn.__func__, tracer=tracer))
    if isinstance(fn, type) or not callable(fn):
        what = "a class" if isinstance(fn, type) else f"a {type(fn).__name__}"
        raise TypeError(f"atomic is for a function or a method, not {what}")
    if is_lazy(fn):
        raise _too_late(fn, "generator or coroutine")

    @wraps(fn)
    def all_or_nothing(*args: object, **kwargs: object) -> object:
        return _transact(tracer, all_or_nothing, fn, args, kwargs)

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
    # The dry run of the wrapper comes to `_traced_transaction`.
    return transact(tracer, wrapper, args, kwargs, partial(_conclude, fn))


def _conclude(fn: Callable[..., object], capture: Capture[object]) -> object:
    if capture.exception is not None:
        return return_or_raise(capture)
    if (body := body_left(fn, capture)) and is_lazy(unwrap(fn)):
        drop_unstarted(capture)
        raise _too_late(fn, body.noun)
    return capture.commit()


class _InnerFailure:
    refusal: Diagnostic | None = None


@models.override(__name__, "_transact")
def _traced_transaction(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> Node:
    """An atomic call within a trace joins it. Only the whole of a trace can be taken back."""
    m.unguarded("calls an atomic function")
    _tracer, wrapper, fn, positional, named = args
    is_whole = _is_root(m, wrapper.value) and all(map(_stays, m.record.writes))
    keywords = {key.value: value for key, value in m.entries(named)}
    try:
        return m.call(fn, m.elements(positional), keywords)
    except Thrown:
        inner = m.state(_InnerFailure)
        if is_whole:
            inner.refusal = None
            m.finishers.append(partial(_discard, m))
        elif inner.refusal is None:
            inner.refusal = m.diagnose(
                Code.NESTED_CAPTURE,
                f"the atomic function `{name_of_callable(fn.value)}` raises inside another dry "
                "run, which cannot take back that one call alone",
                "Let the exception leave the outermost atomic function too, or make the calls "
                "one by one from a function that is not atomic.",
            )
            m.finishers.insert(0, partial(_refuse_if_noted, m))
        raise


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
