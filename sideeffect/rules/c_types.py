"""What a description can say about the instances of a C type."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from sideeffect.graph.nodes import Node
from sideeffect.rules.context import Context
from sideeffect.rules.log import State

Parts = Callable[[Any], Iterable[object]]
"""Gives the objects that are directly inside an instance, and runs none of the program's code."""
Held = Callable[[Any], Sequence[object]]
"""As `Parts`, and gives them all at once."""


def no_parts(_: object) -> Iterable[object]:
    return ()


class Inert(NamedTuple):
    """Says that C code which is given an instance reaches nothing but it and its `parts`.

    `jit` needs this before compiled code may pass an instance to C code, or use it as a key.
    """

    parts: Parts = no_parts
    mutable: bool = False
    copy: Callable[[Any], object] | None = None
    """Makes a private copy to try writes on. Without it, `jit` writes only to a new instance."""
    ignores_overrides: bool = False
    """Whether its methods call nothing that a subclass defines, so `copy` serves for one too."""
    has_nans: bool = False
    """Whether an instance may be unequal to itself."""
    is_new: Callable[..., bool] | None = None
    """For a type whose library gives new objects and views alike. Called with a result and the
    arguments of the call, it tells whether the result shares nothing with them."""


class Attributes(NamedTuple):
    """How the attributes of instances are read and assigned, which Python cannot see for itself."""

    own_hooks: tuple[str, ...] = ()
    """Those of `__getattribute__` and `__setattr__` (which stands for `__delattr__` too) that
    may do more than `object`'s do. They go by their rules and models."""
    stored: bool = False
    """Whether each getter gives the very object that its setter stored, as a slot does."""
    in_state: tuple[str, ...] = ()
    """The attributes whose setters change only what the type's `State` saves."""
    through_source: Callable[[Context, Node, str, Node], None] | None = None
    """For a window that a getter makes on its object, as `array.flags` is. It carries out an
    assignment to the window, given that object, the name and the value."""


class CType(NamedTuple):
    """What is known of the instances of one C type, and of its subclasses."""

    state: State | None = None
    """How to save one and put it back. Without it, only a new one may be written to."""
    sighted: Callable[[Context, Any], None] | None = None
    """Called with an instance before C code that can reach it runs."""
    binds: bool = False
    """Whether its `__get__` makes a method, as a function's does."""
    holds: Held | None = None
    """What C code that reads an instance may go on to read, so that a capture watches that too.
    `gc.get_referents` serves for most containers."""
    sized: bool = False
    """Whether `__sizeof__` counts towards the memory limit. It must be safe before `__init__`."""
    old_item: Callable[[Any, Any], object] | None = None
    """In place of `__getitem__`, where that gives a view: a copy of the item at a plain index, for
    an effect to show as the old value. It raises LookupError if it cannot tell."""
    attributes: Attributes | None = None
    """Without it, the hooks of a type in the standard library are taken to be `object`'s, and
    those of any other to be its own. Under the key `package.*`, it is for a whole package."""
    inert: Inert | None = None
    raise_on_warnings: Callable[[], Callable[[], object]] | None = None
    """For a type whose operations warn of some values. It makes those warnings errors until its
    result is called, so that code from `jit` issues none before it knows that its guards hold."""
