"""The table of C callables that `jit` follows symbolically, so that they need no copy.

Each entry takes the machine, the callable and its arguments, and gives None to leave the call to
the general case.
"""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from typing import TypeVar

from sideeffect.graph.nodes import Node
from sideeffect.rules.models import Model

F = TypeVar("F", bound=Callable[..., Node | None])
FOLLOWED: dict[int, Model] = {}
"""By the `id` of the callable, which is a builtin and so lives for ever."""
SUBSTITUTES: dict[int, Model] = {}
"""Likewise, for callables whose model for a dry run has no guards. These may not give None."""


def follows(*functions: object) -> Callable[[F], F]:
    def register(body: F) -> F:
        FOLLOWED.update(dict.fromkeys(map(id, functions), Model(body, True)))
        return body

    return register


def substitutes(function: object) -> Callable[[F], F]:
    def register(body: F) -> F:
        SUBSTITUTES[id(function)] = Model(body, True)
        return body

    return register


def takes(follower: Model, args: Sequence[Node], kwargs: Mapping[str, Node]) -> bool:
    if not kwargs:
        return follower.least <= len(args) <= follower.most
    try:
        signature(follower.body).bind(None, None, *args, **kwargs)
    except TypeError:
        return False
    return True
