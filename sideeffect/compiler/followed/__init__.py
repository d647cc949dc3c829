"""The C callables that `jit` follows. Importing a module here enters them in the table."""

from sideeffect.compiler.followed import (
    combinators,
    consumers,
    iterators,
    mappings,
    objects,
    sequences,
)

__all__ = ["combinators", "consumers", "iterators", "mappings", "objects", "sequences"]
