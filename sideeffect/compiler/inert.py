"""Guards that let generated code hand a value to C code, with no tracer watching.

All that C can reach from the value must be inert: it has no special methods in Python, and the
segment has not changed it.
"""

from collections import deque
from collections.abc import Iterable
from enum import Enum
from typing import TYPE_CHECKING

from sideeffect.compiler import runtime
from sideeffect.compiler.mappings import DictPlace, MemberPlace
from sideeffect.graph.nodes import ATOMS, Node, Op, const
from sideeffect.graph.operators import ARITHMETIC, COMPARISONS
from sideeffect.graph.preview import name_of_type
from sideeffect.rules.c_types import Parts, no_parts

if TYPE_CHECKING:
    from sideeffect.compiler.heap import Heap
    from sideeffect.compiler.places import Place

_HOOK_NAMES = (
    *(f"{side}{name}" for name in (*ARITHMETIC.values(), "divmod") for side in ("", "r", "i")),
    *COMPARISONS.values(),
    *"abs bool buffer bytes ceil complex contains float floor format fspath getattr "
    "getattribute getitem hash index int invert iter len length_hint missing neg next pos "
    "repr reversed round str trunc array array_ufunc array_function".split(),
)
_WALKING = "bool buffer getattr getattribute getitem index iter len length_hint reversed"
HOOKS = frozenset((*(f"__{name}__" for name in _HOOK_NAMES), "keys"))
WALKING_HOOKS = frozenset((*(f"__{name}__" for name in _WALKING.split()), "keys"))
"""For C code that goes through a container, and not into its items."""
COMPARING_HOOKS = WALKING_HOOKS | {f"__{name}__" for name in (*COMPARISONS.values(), "hash")}
KEY_HOOKS = frozenset(("__hash__", "__eq__"))
_CHANGED = "passes C code a structure that it has changed on the way"
_FLAT = frozenset((list, tuple, set, frozenset, deque))


def children_of(m: "Heap", cls: type, hooks: frozenset[str] = HOOKS) -> tuple[Parts, bool]:
    """What C can reach from an instance of an inert class, and whether that can change."""
    bases = m.shape(cls).bases
    for base, space, fixed in bases:
        if base is Enum and hooks is KEY_HOOKS:  # it hashes the member's name
            continue
        if not fixed and not m.test(m.ask(hooks.isdisjoint, m.class_dict(base, space))):
            name = min(hooks.intersection(space))
            m.unguarded(f"lets C code call `{name_of_type(base)}.{name}`")
    in_c = [base for base, _, fixed in bases if fixed]
    for base in in_c:
        if (inert := m.registry.c_type(base).inert) is not None:
            return inert.parts, inert.mutable
    if len(in_c) > 1:
        m.unguarded(f"passes C code a {name_of_type(cls)}")
    return no_parts, False


class Inspection:
    """Looks into one value, and guards what it finds."""

    def __init__(self, m: "Heap", node: Node, hooks: frozenset[str] = HOOKS) -> None:
        self.m = m
        self.hooks = hooks
        self.children, self.mutable = children_of(m, m.type_of(node), hooks)
        self.node = m.place(node).view() if self.mutable else node
        self.kinds: dict[type, Parts] = {}
        self.holds_mutable = False
        self.changed: list[Place] = []
        """The places inside the value that the segment has written to."""
        self._walk()

    def _walk(self) -> None:
        m, seen = self.m, set()
        pending = [*self.children(self.node.value)]
        while pending:
            item = pending.pop()
            if type(item) in ATOMS or id(item) in seen:
                continue
            seen.add(id(item))
            if type(item) not in self.kinds:
                self.kinds[type(item)], mutable = children_of(m, type(item), self.hooks)
                self.holds_mutable |= mutable
            place = m.places.get(id(item))
            if place is not None and place.written and not place.is_new:
                self.changed.append(place)
                item = place.view().value
            pending += self.kinds[type(item)](item) if type(item) in self.kinds else ()

    def is_immutable(self) -> bool:
        """Whether nothing about the value can ever change. If so, that is guarded."""
        if self.mutable or self.holds_mutable:
            return False
        self.guarded(copies_do=False)
        return True

    def guarded(self, copies_do: bool) -> Node:
        """What to pass. `copies_do` says that nothing of the value is kept or given back."""
        m, node = self.m, self.node
        if self.changed:
            if not copies_do or not {type(node.value), *self.kinds} <= {list, tuple, dict}:
                m.unguarded(_CHANGED)
            pairs = [part for place in self.changed for part in (place.own, place.view())]
            node = m.check(_CHANGED, runtime.with_copies, node, *pairs)
        if self.children is no_parts or (
            node.op is Op.CONST and not self.mutable and not self.kinds
        ):
            return node
        if not self.kinds and node.op is Op.BUILD and not self.mutable:
            for item in node.inputs:
                m.type_of(item)
        elif not self.kinds and type(node.value) in _FLAT:
            m.test(m.ask(runtime.all_atoms, node, repeatable=not self.mutable))
        else:
            ways = (const(self.children, "children"), const(self.kinds, "kinds"))
            m.check(_CHANGED, runtime.plain, node, *ways, *self._written())
        return node

    def _written(self) -> Iterable[Node]:
        """The objects that would be out of date if a later run found them inside the value."""
        for place in list(self.m.places.values()):
            if place.written and not place.is_new and type(place.value) in self.kinds:
                if not isinstance(place, MemberPlace):
                    yield place.untyped() if isinstance(place, DictPlace) else place.node
