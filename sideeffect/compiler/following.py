"""The table of C callables that `jit` follows symbolically, so that they need no copy.

Each entry takes the machine, the callable and its arguments, and gives None to leave the call to
the general case.
"""

from collections.abc import Callable
from typing import TypeVar

from sideeffect.graph.nodes import Node
from sideeffect.interpreter.callees import Model

F = TypeVar("F", bound=Callable[..., Node | None])
FOLLOWED: dict[int, Model] = {}
"""By the `id` of the callable, which is a builtin and so lives for ever."""


def follows(*functions: object) -> Callable[[F], F]:
    def register(body: F) -> F:
        FOLLOWED.update(dict.fromkeys(map(id, functions), Model(body, True)))
        return body

    return register
