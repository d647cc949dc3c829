"""Accounts: the changes that one test, fixture or import has made, and what they come to."""

import builtins
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from sideeffect.graph.location import CallStack
from sideeffect.snapshot import Difference
from sideeffect.snapshot.facets import WHOLE, Facet, Values, token

globals()["__builtins__"] = vars(builtins).copy()  # A test may patch the real ones.

Chain = list[Difference]
"""The successive changes to one part of one object."""


class Party(Enum):
    """Who can make a change."""

    TEST = auto()
    FIXTURE = auto()
    """One that outlives a test. Any other is part of its test."""
    IMPORT = auto()
    RUNNER = auto()
    """pytest and its plugins, between tests."""


@dataclass(eq=False)
class Account:
    """`test` is the one that was running, and `name` is that of the fixture or the module."""

    party: Party
    test: str = ""
    name: str = ""
    steps: list[Difference] = field(default_factory=list)
    stacks: dict[str, CallStack] = field(default_factory=dict)
    """By target, the lines that were seen to change it."""
    is_exact: bool = True
    """Whether no line went unchecked, so that each stack has its innermost line."""

    def net(self) -> list[Difference]:
        """What the steps have left changed."""
        found = []
        for chain in chains(self.steps):
            if not _cancels_out(chain):
                found += since(chain)
        for difference in found:
            difference.stack = self.stacks.get(difference.target, ())
        return found

    def old_values(self) -> dict[tuple[int, Facet], Values]:
        """What each changed object held before the first step."""
        return {(id(step.owner), step.facet): step.before for step in reversed(self.steps)}


def chains(steps: Sequence[Difference]) -> list[Chain]:
    """In the order of their first steps."""
    whole = {step.slot[:2] for step in steps if step.delta.part is WHOLE}
    found: dict[Hashable, Chain] = {}
    for step in steps:
        slot = step.slot
        found.setdefault(slot[:2] if slot[:2] in whole else slot, []).append(step)
    return list(found.values())


def since(chain: Chain) -> list[Difference]:
    """How the part that a chain is about differs now from what it was before the first step."""
    first = chain[0]
    owner, facet, then = first.owner, first.facet, first.before
    now, parts = list(facet.one(owner)), {step.delta.part for step in chain}
    places = {step.delta.step: step.place for step in chain}
    return [
        Difference(
            owner, first.holder, facet, delta, then, now, places.get(delta.step, first.place)
        )
        for delta in facet.compare(owner, then, now)
        if WHOLE in parts or delta.part in parts or delta.part is WHOLE
    ]


def _cancels_out(chain: Chain) -> bool:
    """Whether later steps took out what earlier ones put in, whatever others did in between."""
    if all(step.before is chain[0].before for step in chain):
        return False
    lost = Counter(each for step in chain for each in _tokens(step, step.delta.old))
    return lost == Counter(each for step in chain for each in _tokens(step, step.delta.new))


def _tokens(step: Difference, value: object) -> Iterable[Hashable]:
    """A list that is stored is one value, and one that stands for contents is its items."""
    is_contents = type(value) is tuple or (step.delta.part is WHOLE and type(value) in (list, set))
    return map(token, value) if is_contents else [token(value)]  # type: ignore[call-overload]
