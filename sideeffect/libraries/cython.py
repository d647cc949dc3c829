"""Functions that Cython has compiled. What each does is for its own library to say."""

from collections.abc import Callable

from sideeffect.rules import CallableType, CType, Library
from sideeffect.rules.names import Name
from sideeffect.rules.rule import Table, barrier
from sideeffect.rules.vocabulary import IGNORES


def _name_of(function: Callable[..., object]) -> Name:
    module = function.__module__ if type(function.__module__) is str else "?"
    owner, _, name = f"{module}.{function.__qualname__}".rpartition(".")
    return owner, name


_RULES: Table = {
    "cython.function": {"__reduce__": IGNORES, "*": barrier("reaches into a Cython function")},
}

LIBRARY = Library(
    rules=_RULES,
    types={"cython.function": CType(binds=True)},
    callable_types={"cython.function": CallableType(_name_of)},
)
