"""`jit`: a function regenerated as guards, a pure core and restore code."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from types import FunctionType, MethodType
from typing import Any, ParamSpec, Protocol, Self, TypeVar, overload

from sideeffect.advisor.protocol import Advisor, HeuristicAdvisor
from sideeffect.codegen.segment import FILE
from sideeffect.compiler.dispatch import Compiled, Stats
from sideeffect.compiler.explain import Explanation, explain
from sideeffect.compiler.segments import Backend, Options
from sideeffect.compiler.tracing import Tracing
from sideeffect.graph.graph import Graph
from sideeffect.interpreter.settings import Settings

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)


class Jitted(Protocol[P, R_co]):
    """What `jit` gives, for type checkers. It is a plain function with two more attributes."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...

    @overload
    def __get__(self, instance: object, owner: type, /) -> "Jitted[..., R_co]": ...

    def stats(self) -> Stats: ...

    def explain(self) -> Explanation: ...


def options_for(
    settings: Settings,
    strict: bool,
    machine: type[Tracing],
    backend: Backend | None,
    advisor: Advisor | None,
    passes: Sequence[Callable[[Graph], Graph]] | None,
) -> Options:
    advisor = None if strict else advisor or HeuristicAdvisor()
    return Options(settings, bool(strict), machine, backend, advisor, passes)


def compile_callable(fn: Any, options: Options) -> Any:
    if isinstance(fn, staticmethod | classmethod):
        return type(fn)(compile_callable(fn.__func__, options))
    if type(fn) is MethodType:
        return MethodType(compile_callable(fn.__func__, options), fn.__self__)
    if not callable(fn):
        raise TypeError(f"jit needs a callable, not {type(fn).__name__}")
    if type(fn) is not FunctionType:
        fn = _as_function(fn)
    elif fn.__code__.co_filename == FILE:
        fn = fn.__wrapped__  # type: ignore[attr-defined]
    compiled = Compiled(fn, options)
    wrapper: Any = compiled.wrapper
    wrapper.stats, wrapper.explain = compiled.stats, partial(explain, compiled)
    if inspect.iscoroutinefunction(fn) and hasattr(inspect, "markcoroutinefunction"):
        inspect.markcoroutinefunction(wrapper)
    return wrapper


def _as_function(fn: Callable[..., object]) -> object:
    def call(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    return update_wrapper(call, fn, updated=())
