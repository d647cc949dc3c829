"""Builtins that a program has patched, as a test's mock does, and that the compiler needs."""

import builtins
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_SPACE = vars(builtins)
_REAL = {
    name: value
    for name, value in _SPACE.items()
    if name.islower() and name[0] != "_" and name not in ("print", "open", "input", "exit", "quit")
}


def patched_builtins() -> dict[str, object]:
    return {
        name: _SPACE[name] for name in _REAL if _SPACE.get(name, _REAL[name]) is not _REAL[name]
    }


def with_real_builtins(work: Callable[[], T]) -> T:
    patched = patched_builtins()
    try:
        _SPACE.update({name: _REAL[name] for name in patched})
        return work()
    finally:
        _SPACE.update(patched)
