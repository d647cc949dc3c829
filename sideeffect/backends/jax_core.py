"""Hands a finished core to `jax.jit`."""

from collections.abc import Callable, Sequence
from typing import Any

import jax

from sideeffect.backends.jax_operations import REF, operation_of


def compile_core(core: Any, examples: tuple[Any, ...]) -> Callable[..., Sequence[Any]]:
    operations = list(filter(None, map(operation_of, core.graph.nodes)))
    if not operations:
        return core  # type: ignore[no-any-return]
    if any(operation.has_effects for operation in operations):
        traced = jax.make_jaxpr(core)(*(_abstract(node.value) for node in core.graph.inputs))
        if any(type(value) is REF for value in traced.consts):
            return _with_references(traced)
    compiled: Callable[..., Sequence[Any]] = jax.jit(core)
    return compiled


def _abstract(value: Any) -> object:
    if not hasattr(value, "shape"):
        return value
    return jax.ShapeDtypeStruct(value.shape, value.dtype, weak_type=value.weak_type)


def _with_references(traced: Any) -> Callable[..., Sequence[Any]]:
    """`jax.jit` has no fast path for a function that uses a `jax.Ref`, so pass it their buffers.

    A buffer is replaced just as JAX replaces it, for which it has no public interface.
    """
    references = [value for value in traced.consts if type(value) is REF]

    for reference in references:  # as JAX does at the first read, which would recompile the core
        buffer = reference._refs._buf
        buffer._replace_with(jax.device_put(buffer, buffer.sharding, may_alias=False))

    def pure(buffers: list[Any], *inputs: object) -> tuple[list[Any], list[Any]]:
        own = dict(zip(map(id, references), map(jax.new_ref, buffers), strict=True))
        consts = [own.get(id(value), value) for value in traced.consts]
        outputs = jax.core.eval_jaxpr(traced.jaxpr, consts, *inputs)
        return outputs, [reference[...] for reference in own.values()]

    compiled = jax.jit(pure, donate_argnums=0)

    def run(*inputs: object) -> Sequence[Any]:
        buffers = [reference._refs._buf for reference in references]
        outputs, contents = compiled(buffers, *inputs)
        for buffer, new in zip(buffers, contents, strict=True):
            buffer._replace_with(new)
        return outputs  # type: ignore[no-any-return]

    return run
