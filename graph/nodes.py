"""Value nodes: one for each value that a traced call read or computed, and each write."""

from enum import IntFlag, StrEnum, auto
from typing import Any, Final, Optional

from sideeffect.graph.location import NOWHERE, CallStack, Location


class Op(StrEnum):
    """What a node does. The comments give `inputs; detail`."""

    INPUT = auto()  # ; the parameter's name
    CONST = auto()  # ; a name for it, or None. Constants are not listed in a graph.
    GLOBAL = auto()  # namespace; name
    ATTR = auto()  # owner; name
    CELL = auto()  # cell; the variable's name
    ITEM = auto()  # container, key
    UNARY = auto()  # operand; operator
    BINARY = auto()  # left, right; operator, which may be a comparison, `is` or `in`
    BUILD = auto()  # items; tuple, list, set, dict, slice or str
    METHOD = auto()  # function, receiver; name
    CALL = auto()  # callee, arguments; the keywords of the last arguments
    MAKE = auto()  # as CALL, but it cannot raise
    CHANGED = auto()  # a container, the last write to it: its new contents
    FOREIGN = auto()  # what it came from; a description. Only the tracer can produce it.
    GUARD = auto()  # a bool; (the value it must have, what that means)

    SET_ATTR = auto()  # owner, value; name
    DEL_ATTR = auto()  # owner; name
    SET_GLOBAL = auto()  # namespace, value; name
    DEL_GLOBAL = auto()  # namespace; name
    SET_CELL = auto()  # cell, value; the variable's name
    DEL_CELL = auto()  # cell; the variable's name
    SET_ITEM = auto()  # container, key, value
    DEL_ITEM = auto()  # container, key
    MUTATE = auto()  # as CALL
    OUTPUT = auto()  # as CALL


class _Missing:
    def __repr__(self) -> str:
        return "<unset>"


MISSING: Final = _Missing()
"""The value of an attribute, name or key that is not there."""

ATOMS: Final = frozenset({type(None), bool, int, float, complex, str, bytes, type(...), range})
"""Exact types whose instances never change, hold nothing that does, and run no Python code."""


class Node:
    """A value, the operation that gave it, and where in the source that was."""

    __slots__ = ("detail", "inputs", "location", "op", "value")

    def __init__(
        self, op: Op, value: Any, inputs: tuple["Node", ...], detail: Any, location: Location
    ) -> None:
        self.op = op
        self.value = value
        self.inputs = inputs
        self.detail = detail
        self.location = location

    def operands(self) -> tuple["Node", ...]:
        """The nodes that generated code needs to carry this one out."""
        return self.inputs

    def __repr__(self) -> str:
        return f"<{self.op} node at {self.location}>"


class BlankNode(Node):
    """A node that skips `__init__` for speed. Its maker must set every slot."""

    __slots__ = ()
    __init__ = object.__init__


_CONST = Op.CONST


def const(value: object, name: str | None = None) -> Node:
    """A node for a value that is known without running anything. `name` is how it prints."""
    node: Node = BlankNode()
    node.op = _CONST
    node.value = value
    node.inputs = ()
    node.detail = name
    node.location = NOWHERE
    return node


NONE: Final = const(None)
TRUE: Final = const(True)
FALSE: Final = const(False)

Site = Optional[tuple[Location, "Site"]]  # noqa: UP045 (a recursive alias)
"""The calls that lead to a frame, as a linked list that its writes share."""


def call_stack(location: Location, site: Site) -> CallStack:
    """`location`, and then the calls that led there."""
    stack = [location]
    while site is not None:
        if site[0] is not stack[-1]:
            stack.append(site[0])
        site = site[1]
    return tuple(stack)


class Trait(IntFlag):
    """Facts about a write."""

    LOCAL = 1
    """Its owner is new: the call made it."""
    QUIET = 2
    """It is replayed, but is bookkeeping that nobody would call an effect."""
    INSERTS = 4
    """The name or key is known to have been absent just before."""
    DONE = 8
    """It is listed, but needs no replay."""
    PLAIN = 16
    """It only stores or deletes one name or key of a dict, or one slot, and runs no code."""


class Write(Node):
    """A change to `owner`, or output.

    `place` identifies the state that changes: two nodes may be one object, and an instance's
    attributes are the items of its `__dict__`. It is that object's `id`, negated for its slots
    and other C fields, and 0 for output. `via` is the callee and arguments that replay
    the write where the plain instruction would run a hook that the program bypassed.
    `texts` shows the old value and the inputs as they were, if any of them is mutable.
    """

    __slots__ = ("old", "owner", "place", "site", "texts", "traits", "via")

    def __init__(
        self,
        op: Op,
        inputs: tuple[Node, ...],
        detail: Any,
        location: Location,
        site: Site,
        owner: Node,
        place: int,
        old: object = MISSING,
        traits: int = 0,
        via: tuple[Node, ...] | None = None,
    ) -> None:
        self.op = op
        self.value = None
        self.inputs = inputs
        self.detail = detail
        self.location = location
        self.site = site
        self.owner = owner
        self.place = place
        self.old = old
        self.traits = traits
        self.via = via
        self.texts: tuple[str, ...] | None = None

    def operands(self) -> tuple[Node, ...]:
        return self.inputs if self.via is None else self.via


class BlankWrite(Write):
    """Skips `__init__` for speed. Its maker must set every slot."""

    __slots__ = ()
    __init__ = object.__init__
