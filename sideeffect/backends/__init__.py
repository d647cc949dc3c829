"""The backends that `jit` knows by name, and how any other asks for more in its core."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, ParamSpec, TypeVar

from sideeffect.compiler.segments import Backend
from sideeffect.compiler.tracing import Tracing

__all__ = ["accepts"]

P = ParamSpec("P")
R = TypeVar("R")
_ACCEPTED = "_sideeffect_accepts"


def accepts(*libraries: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a backend whose core may have the operations of `"math"`, of `"numpy"` or both."""
    if not libraries or any(name not in ("math", "numpy") for name in libraries):
        given = ", ".join(map(repr, libraries)) or "nothing"
        raise ValueError(f'write @accepts("math"), @accepts("numpy") or both names, not {given}')

    def decorate(backend: Callable[P, R]) -> Callable[P, R]:
        if not callable(backend):
            raise TypeError(f"accepts needs a callable, not {type(backend).__name__}")

        @wraps(backend, updated=())
        def accepting(*args: P.args, **kwargs: P.kwargs) -> R:
            return backend(*args, **kwargs)

        setattr(accepting, _ACCEPTED, _accepted_by(backend).union(libraries))
        return accepting

    return decorate


def _accepted_by(backend: Any) -> frozenset[str]:
    """The decorated function may be inside a `partial`, or be an object's `__call__`."""
    while type(backend) is partial:
        backend = backend.func
    marks = (getattr(each, _ACCEPTED, None) for each in (backend, type(backend).__call__))
    return next((mark for mark in marks if type(mark) is frozenset), frozenset())


def resolve(backend: Backend | str | None) -> tuple[type[Tracing], Backend | None]:
    """For the `backend` argument of `jit`: the machine that traces for it, and the backend."""
    if callable(backend) and (libraries := _accepted_by(backend)):
        from sideeffect.backends.numeric import MACHINES, with_operators

        return MACHINES[libraries], partial(with_operators, backend)
    if backend is None or callable(backend):
        return Tracing, backend
    if not isinstance(backend, str):
        raise TypeError(f'backend must be "jax", a callable or None, not {type(backend).__name__}')
    if backend != "jax":
        raise ValueError(f'there is no backend {backend!r}: use "jax", a callable or None')
    try:
        import jax  # noqa: F401
    except ImportError as error:
        raise ImportError(
            'backend="jax" needs JAX, which cannot be imported. Install it with `pip install jax`, '
            'or with the extra: `pip install ".[jax]"` in a checkout of sideeffect.'
        ) from error
    from sideeffect.backends.jax_core import compile_core
    from sideeffect.backends.jax_machine import JaxTracing

    return JaxTracing, compile_core
