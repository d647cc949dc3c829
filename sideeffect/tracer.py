"""The entry points, with their options."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import BuiltinFunctionType, FunctionType, MethodType, MethodWrapperType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast, overload

from sideeffect.dryrun import Capture, of_draft, was_stale
from sideeffect.graph.collector import Collector
from sideeffect.graph.diagnostics import CaptureError
from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Node
from sideeffect.interpreter.drafts.running import try_draft
from sideeffect.interpreter.language.calls import descriptor_of
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.own_code import entry_point
from sideeffect.interpreter.process.turns import new_holds
from sideeffect.interpreter.session import call_root, finally_, name_of_callable, trace_call
from sideeffect.interpreter.settings import DEFAULT_CATALOG, Limits, Settings
from sideeffect.interpreter.signals import Barrier
from sideeffect.libraries import CATALOG
from sideeffect.rules import Library
from sideeffect.rules.declarations import is_package, of_package, rule_of
from sideeffect.rules.holds import Holds, is_alone
from sideeffect.rules.log import Replay
from sideeffect.rules.rule import EVERYTHING, Action, Rule

if TYPE_CHECKING:
    from sideeffect.advisor.protocol import Advisor
    from sideeffect.analysis import Summary
    from sideeffect.compiler import Jitted
    from sideeffect.compiler.segments import Backend
    from sideeffect.watched import Block, Options, Watch

P = ParamSpec("P")
R = TypeVar("R")
_Traced = tuple[Graph, dict[int, Replay]]
Start = Callable[[Machine, object, Sequence[object], Mapping[str, object]], tuple[Node, bool]]
"""Traces the user's call, as `call_root` does."""
_DECORATING = object()
_MOST_TRIES = 20
Declaration = str | tuple[str, int | str]


class Tracer:
    """`watch`, `capture`, `jit` and `analyze` with options. It holds no state, and can be shared.

    `rules` maps a callable to `"pure"`, `"deferred"`, `"mutates"` (its first argument) or
    `("mutates", position or keyword)`, and the name of a package to `"contained"`. `passes`
    replaces the default passes: `[*sideeffect.passes.DEFAULT_PASSES, mine]` adds one. `libraries`
    are descriptions of whole libraries, in the provisional form of `sideeffect.rules`.
    `modules` names packages or modules for `watch` to look into, beside the function's own.
    """

    def __init__(
        self,
        *,
        rules: Mapping[Any, Declaration] | None = None,
        libraries: Iterable[Library] = (),
        limits: Limits | None = None,
        advisor: "Advisor | None" = None,
        passes: Iterable[Callable[[Graph], Graph]] | None = None,
        modules: Iterable[str] = (),
    ) -> None:
        if not isinstance(rules, Mapping | None):
            raise TypeError('rules must be a mapping such as {function: "pure"}')
        if not isinstance(limits, Limits | None):
            raise TypeError(f"limits must be a sideeffect.Limits, not {type(limits).__name__}")
        if advisor is not None and not callable(getattr(advisor, "advise", None)):
            raise TypeError("an advisor must have a method `advise`")
        given = (rules or {}).items()
        declared = [_declare(key, what) for key, what in given if not is_package(key, what)]
        packages = [of_package(key, what) for key, what in given if is_package(key, what)]
        described = (*libraries, *packages)
        if not all(isinstance(library, Library) for library in described):
            raise TypeError("each of `libraries` must be a sideeffect.rules.Library")
        catalog = DEFAULT_CATALOG.extended(described) if described else DEFAULT_CATALOG
        by_id = {id(entry[0]): entry for entry in declared}
        self._settings = Settings(limits or Limits(), by_id, catalog)
        self._static_catalog = CATALOG.extended(described) if described else CATALOG
        self._declared = dict(declared)
        self._modules = (modules,) if isinstance(modules, str) else tuple(modules)
        if not all(isinstance(name, str) for name in self._modules):
            raise TypeError('each of `modules` must be a name, such as "shop.settings"')
        self._advisor = advisor
        self._passes = None if passes is None else tuple(passes)
        if not all(map(callable, self._passes or ())):
            raise TypeError("a pass must be a callable that takes a graph and returns a graph")
        self._may_draft = not (given or described) and passes is None and limits in (None, Limits())

    @entry_point
    def capture(self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Capture[R]:
        """Call `fn` as a dry run: all that it changes is recorded, and then taken back.

        Raises CaptureError, with nothing changed, if the call does what cannot be taken back.
        """
        if not callable(fn):
            raise TypeError(f"capture needs a callable, not {type(fn).__name__}")
        if self._may_draft and (draft := try_draft(self._settings, fn, args, kwargs, False)):
            return of_draft(draft)
        holds = new_holds()
        capture: Capture[R] = finally_(self._dry_run, (holds, fn, args, kwargs), holds.let_go, ())
        return capture

    def _dry_run(
        self,
        holds: Holds,
        fn: Callable[..., R],
        args: Sequence[object],
        kwargs: Mapping[str, object],
        start: Start = call_root,
    ) -> Any:
        """As `capture`. The locks that the call took are still kept, for the caller to let go.

        If `start` has committed the call, this gives the graph and no capture.
        """

        def work(m: Machine) -> _Traced:
            outcome, raised = start(m, fn, args, kwargs)
            if raised and issubclass(type(outcome.value), KeyboardInterrupt):
                raise outcome.value
            final = {}
            for place, log in m.record.by_state.items():
                final[place] = log.final_state()
            return Graph(name_of_callable(fn), m.nodes, (outcome,), raised), final

        def conclude(m: Machine, traced: _Traced) -> "Capture[R] | Graph":
            if m.ticket.committed:
                return traced[0]
            return Capture(m, traced[0], m.at, traced[1], self._passes)

        try:
            return trace_call(Machine, self._settings, work, conclude, holds)
        except Barrier as barrier:
            diagnostic, cause = barrier.diagnostic, barrier.__cause__
        Collector().refuse(diagnostic, cause=cause)

    @entry_point
    def watch(self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> "Watch[R]":
        """Call `fn` for real, once, and find the net change that it makes. It is never refused.

        An exception of the call's, other than KeyboardInterrupt, is kept in the result.
        """
        from sideeffect.watched import watch_call

        if not callable(fn):
            raise TypeError(f"watch needs a callable, not {type(fn).__name__}")
        return watch_call(watch_options(self), fn, args, kwargs)

    @entry_point
    def watching(self, /, **named: object) -> "Block":
        """As `watch`, for a `with` block and the named objects. Exceptions pass through."""
        from sideeffect.watched import Block

        return Block(watch_options(self), named)

    @overload
    def jit(
        self, fn: Callable[P, R], strict: bool = ..., backend: "Backend | str | None" = ...
    ) -> "Jitted[P, R]": ...

    @overload
    def jit(
        self, *, strict: bool = ..., backend: "Backend | str | None" = ...
    ) -> "Callable[[Callable[P, R]], Jitted[P, R]]": ...

    @entry_point
    def jit(
        self, fn: Any = _DECORATING, strict: bool = False, backend: "Backend | str | None" = None
    ) -> Any:
        """Regenerate `fn` as guards, a pure core and restore code. Also a decorator.

        With `strict`, a call raises CaptureError, with nothing changed, where it would break or
        fall back. `backend` is `"jax"`, or a function `(core, example_inputs) -> callable`.
        """
        from sideeffect.backends import resolve
        from sideeffect.compiler import compile_callable, options_for

        options = options_for(
            self._settings, strict, *resolve(backend), self._advisor, self._passes
        )
        if fn is _DECORATING:
            return lambda decorated: compile_callable(decorated, options)
        return compile_callable(fn, options)

    def analyze(self, fn: Callable[..., object]) -> "Summary":
        """Say what a function or method may change, without running it.

        Of the tracer's options, only `rules` and `libraries` count here.
        """
        from sideeffect.analysis import analyze_with

        return analyze_with(self._static_catalog.complete(), fn, self._declared)


def transact(
    tracer: Tracer,
    fn: Callable[..., R],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    conclude: Callable[[Capture[R]], R],
    start: Start,
) -> R:
    """Capture a call and `conclude` it, with the locks that it takes kept from first to last.

    If another thread makes the commit stale, the dry run is made again.
    """
    holds = new_holds()

    def attempt() -> R:
        tries = 1
        while True:
            capture = tracer._dry_run(holds, fn, args, kwargs, start)
            if type(capture) is Graph:
                return cast(R, capture.outputs[0].value)
            try:
                return conclude(capture)
            except CaptureError as error:
                if is_alone() or tries == _MOST_TRIES or not was_stale(capture, error):
                    raise
            finally:
                del capture  # it holds the exception, whose traceback holds this frame
            tries, holds.is_contended = tries + 1, True

    return finally_(attempt, (), holds.let_go, ())


def watch_options(tracer: Tracer) -> "Options":
    from sideeffect.watched import Options

    return Options(tracer._settings.catalog, tracer._settings.limits.picture, tracer._modules)


def _declare(function: Any, what: Declaration) -> tuple[object, Rule]:
    if not callable(function):
        raise TypeError(
            f'a rule is for a callable, not for {function!r}. Only "contained" is for a package'
        )
    if type(function) is MethodType:
        function = function.__func__
    elif type(function) in (BuiltinFunctionType, MethodWrapperType):
        function = descriptor_of(function) or function
    rule = rule_of(function, what)
    is_run = type(function) is FunctionType and rule.action is not Action.OUTPUT
    return function, rule._replace(trusts=EVERYTHING) if is_run else rule


_default = Tracer()
capture = _default.capture
jit = _default.jit
watch = _default.watch
watching = _default.watching
