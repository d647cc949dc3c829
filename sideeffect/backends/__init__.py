"""The backends that `jit` knows by name."""

from sideeffect.compiler.segments import Backend
from sideeffect.compiler.tracing import Tracing


def backend_named(name: str) -> tuple[type[Tracing], Backend]:
    """The machine that traces for a backend, and the backend."""
    if name != "jax":
        raise ValueError(f'there is no backend {name!r}: use "jax", a callable or None')
    try:
        import jax
    except ImportError as error:
        raise ImportError(
            'backend="jax" needs JAX, which cannot be imported. Install it with `pip install jax`, '
            'or with the extra: `pip install ".[jax]"` in a checkout of sideeffect.'
        ) from error
    from sideeffect.backends.jax_machine import JaxTracing

    return JaxTracing, lambda core, _: jax.jit(core) if core.graph.outputs else core
