"""The C callables that `jit` follows. Importing a module here enters them in the table."""

from sideeffect.compiler.symbolic_calls import (
    caches,
    combinators,
    comparing,
    consumers,
    files,
    formats,
    iterators,
    mappings,
    objects,
    sequences,
    texts,
)

__all__ = [
    "caches",
    "combinators",
    "comparing",
    "consumers",
    "files",
    "formats",
    "iterators",
    "mappings",
    "objects",
    "sequences",
    "texts",
]
