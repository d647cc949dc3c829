"""`jit`: a function regenerated as guards, a pure core and restore code."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, partialmethod, update_wrapper
from inspect import Parameter
from types import FunctionType, MethodType
from typing import Any, ParamSpec, Protocol, TypeVar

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
_FORMAT = getattr(inspect, "Format", None)
_UNEVALUATED: dict[str, Any] = {"annotation_format": _FORMAT.FORWARDREF} if _FORMAT else {}
"""Where annotations are lazy, they may name what is not defined yet."""


class Jitted(Protocol[P, R_co]):
    """What `jit` gives, for type checkers. It is a plain function with two more attributes."""

    __name__: str
    __qualname__: str

    @property
    def __wrapped__(self) -> Callable[P, R_co]: ...

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    # A checker does not tell `__get__` whether the function is a static or a class method.
    def __get__(self, instance: object, owner: type | None = None, /) -> "Jitted[..., R_co]": ...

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
    _sign(wrapper, fn)
    if inspect.iscoroutinefunction(fn) and hasattr(inspect, "markcoroutinefunction"):
        inspect.markcoroutinefunction(wrapper)
    return wrapper


def _sign(wrapper: Any, fn: Callable[..., object]) -> None:
    """`inspect.getfullargspec` does not follow `__wrapped__`, and the wrapper takes any call."""
    with suppress(TypeError, ValueError):  # a C callable may have no signature
        signature = inspect.signature(fn, **_UNEVALUATED)
        notes = (each.annotation for each in signature.parameters.values())
        if str in map(type, (signature.return_annotation, *notes)):
            # A fixed signature would make `inspect.signature` ignore `eval_str`. `inspect` also
            # follows this link, under one name or the other.
            link = partialmethod(_WithSignature(signature))
            wrapper._partialmethod = wrapper.__partialmethod__ = link
        else:
            wrapper.__signature__ = signature


class _WithSignature:
    """A callable that takes any first argument, and has a given signature once that is bound."""

    def __init__(self, signature: inspect.Signature) -> None:
        class Unbound(inspect.Signature):
            def replace(self, **_: object) -> Any:
                return signature

        self.__signature__ = Unbound([Parameter("args", Parameter.VAR_POSITIONAL)])

    def __call__(self) -> None:
        raise TypeError("this object only carries a signature")


def _as_function(fn: Callable[..., object]) -> object:
    def call(*args: Any, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    return update_wrapper(call, fn, updated=())
