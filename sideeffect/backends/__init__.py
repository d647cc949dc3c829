"""The backends that `jit` knows by name."""

from sideeffect.compiler.segments import Backend
from sideeffect.compiler.tracing import Tracing


def resolve(backend: Backend | str | None) -> tuple[type[Tracing], Backend | None]:
    """For the `backend` argument of `jit`: the machine that traces for it, and the backend."""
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
