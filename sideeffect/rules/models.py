"""Models: code that carries a call out for the tracer, where no rule can describe it."""

from collections.abc import Callable, Mapping, Sequence
from inspect import CO_VARARGS, CO_VARKEYWORDS
from typing import Any, TypeVar

from sideeffect.graph.nodes import Node
from sideeffect.rules.context import Context
from sideeffect.rules.names import Name

Body = Callable[..., Node | None]
Override = Callable[[Any, Node, Sequence[Node], Mapping[str, Node]], Node | None]
B = TypeVar("B", bound=Body)
F = TypeVar("F", bound=Callable[..., object])
V = TypeVar("V", bound=Override)
_ANY_NUMBER = 1 << 30
"""The most arguments that a body with `*args` accepts."""


class Model:
    """A body `(context, function, *argument nodes)`, and the arguments that it accepts.

    It is `guardable` if it learns about values only by asking the context, so that `jit` can turn
    each question into a guard. Any other model is a break under `jit`.
    """

    __slots__ = ("body", "guardable", "keywords", "least", "most")

    def __init__(self, body: Body, guardable: bool) -> None:
        code = body.__code__
        count = code.co_argcount - 2
        self.body = body
        self.guardable = guardable
        self.most = _ANY_NUMBER if code.co_flags & CO_VARARGS else count
        self.least = count - len(body.__defaults__ or ())
        named = code.co_varnames[
            max(2, code.co_posonlyargcount) : count + 2 + code.co_kwonlyargcount
        ]
        self.keywords = None if code.co_flags & CO_VARKEYWORDS else frozenset(named)


class Models:
    """The models of one library. Each method is a decorator that takes space-separated names.

    A body that returns None declines, and the call goes on as if it had no model.
    """

    def __init__(self) -> None:
        self.of_c: dict[Name, Model] = {}
        self.of_python: dict[Name, Override] = {}

    def of(self, owners: str, names: str, *, guardable: bool = False) -> Callable[[B], B]:
        """Model C callables. `("package.*", "*")` is all that a package has no other model for.

        The owner `*` is any type whose rule for the name is MODELLED.
        """

        def add(body: B) -> B:
            self.of_c.update(dict.fromkeys(_pairs(owners, names), Model(body, guardable)))
            return body

        return add

    def stand_in(self, owners: str, names: str) -> Callable[[F], F]:
        """Give plain Python that does what C callables do, to be traced in their place."""

        def add(function: F) -> F:
            def body(cx: Context, _: object, /, *args: Node, **kwargs: Node) -> Node:
                return cx.call(cx.stand_in(function), args, kwargs)

            self.of(owners, names, guardable=True)(body)
            return function

        return add

    def override(self, modules: str, names: str) -> Callable[[V], V]:
        """Take over Python functions, by qualified name: `(context, function, args, kwargs)`.

        The name `*` is every other function of a module.
        """

        def add(body: V) -> V:
            self.of_python.update(dict.fromkeys(_pairs(modules, names), body))
            return body

        return add


def _pairs(owners: str, names: str) -> list[Name]:
    return [(owner, name) for owner in owners.split() for name in names.split()]
