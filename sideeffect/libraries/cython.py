"""The objects that Cython gives any module. What each function does is for its library to say."""

from typing import Any

from sideeffect.rules import CallableType, Contained, CType, Library
from sideeffect.rules.log import view_of
from sideeffect.rules.looks import Look
from sideeffect.rules.names import Name
from sideeffect.rules.rule import Table, barrier, pure
from sideeffect.rules.vocabulary import IGNORES, SHOW


def _name_of(function: Any) -> Name:
    """Packages rewrite `__module__` to where they export the function, so its globals count."""
    module = function.__globals__.get("__name__")
    qualified = f"{module if type(module) is str else '?'}.{function.__qualname__}"
    owner, _, name = qualified.rpartition(".")
    return owner, name


_RULES: Table = {
    "cython.function": {
        "__reduce__": IGNORES,
        "__getitem__": pure(rest=SHOW),  # picks one version of a fused function
        "*": barrier("reaches into a Cython function"),
    },
}

LIBRARY = Library(
    rules=_RULES,
    # Only a call that was allowed can have made a new generator, and an old one is refused.
    contained={"cython.generator": Contained(), "cython.memoryview": Contained()},
    types={
        "cython.function": CType(binds=True),
        "cython.memoryview": CType(view_of(lambda view: view.base)),
    },
    looks={"cython.memoryview": Look()},
    callable_types={"cython.function": CallableType(_name_of)},
)
