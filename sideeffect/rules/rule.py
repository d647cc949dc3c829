"""What a rule can say about a callable that is not traced."""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from types import MappingProxyType
from typing import NamedTuple

from sideeffect.graph.nodes import ATOMS, Node


class Action(Enum):
    """What a call does to the world."""

    PURE = auto()
    """Changes nothing, and gives the same answer for the same arguments."""
    OBSERVES = auto()
    """Changes nothing, but reads the outside: a clock, `stat`, an address."""
    MUTATES = auto()
    """Changes the arguments that it uses as `WRITE`, and nothing else."""
    OUTPUT = auto()
    """Acts on the outside, and the program cannot tell when: it is put off until commit."""
    MODELLED = auto()
    """What it does depends on its arguments or its caller; the tracer has a model of it."""
    BARRIER = auto()
    """Can be neither undone nor put off."""


class Use(Enum):
    """What a call does with one argument."""

    KEEP = auto()
    """At most holds a reference, or looks at the type."""
    READ = auto()
    """May read all that it contains and run its special methods, but iterates no iterator."""
    SHOW = auto()
    """As READ, for calls that only compare, hash or print: iterators inside it are safe."""
    PEEK = auto()
    """Reads the container itself, or the part that the method names, and not into its items."""
    WRITE = auto()
    """Changes the container itself, and does not look into its items."""
    REORDER = auto()
    """As WRITE, and also compares its items."""
    COPY = auto()
    """Iterates to the end during the call, and only keeps the items."""
    CONSUME = auto()
    """Iterates during the call, and reads the items."""
    PAIRS = auto()
    """Takes a mapping or an iterable of pairs, as `dict()` does."""
    LAZY = auto()
    """Takes an iterator over it, to advance later, and only keeps the items."""
    LAZY_READ = auto()
    """As LAZY, and reads the items."""
    LAZY_NESTED = auto()
    """As LAZY, and iterates each item in turn."""
    CALL = auto()
    """Calls it, now or later, if it is callable, and may read what it returns."""


class Result(Enum):
    """How the result relates to the arguments. The analyser follows aliases by it, and `jit`
    learns from it which results are new, and when a copy may stand in for an argument."""

    ANY = auto()
    """May be an argument, something inside one, or a new object that holds such things."""
    VALUE = auto()
    """Shares nothing mutable with the arguments."""
    CONTAINER = auto()
    """A new container or iterator, which may hold the arguments or what is inside them."""
    ITEM = auto()
    """Something inside the first argument, or another argument itself."""


class Fact(Enum):
    """Something more that is true of a callable.

    Leaving one out is safe, and costs only speed or a refusal. `RESHAPES` is the exception.
    """

    ATOMIC = auto()
    """If it raises, it has changed nothing."""
    CANNOT_RAISE = auto()
    """A write that has worked once works again, whatever its target holds, if the arguments have
    the same types and the first after the target, if it is an int that is read, the same value."""
    DROPS_NOTHING = auto()
    """All that its target held is still there afterwards, so no finalizer can run."""
    CONFINED = auto()
    """A method that touches nothing but its own object, if what it reads are plain keys or
    indices and what it copies are builtin containers. Writes may be merged across it."""
    RESHAPES = auto()
    """May change more of its target than the type's `State` saves, so the target must be new."""
    DRAINS = auto()
    """Iterates an argument to its end, and does nothing meanwhile that the iterator could see."""
    LISTS_FIRST = auto()
    """Besides `DRAINS`: it takes all the items before it looks at any."""
    ONLY_COMPARES = auto()
    """Of what it reads, it only iterates, indexes, compares and hashes: no arithmetic, no text."""
    ONLY_INDEXES = auto()
    """As `ONLY_COMPARES`, and it does not compare or hash either."""
    FIXED_TYPE = auto()
    """The type of its result follows from the types of its arguments."""


EVERYTHING = ("*",)
"""For `Rule.trusts`: whatever Python code the call runs."""


class Rule(NamedTuple):
    """`uses` goes by position (a method's `self` is first), `named` by keyword, else `rest`."""

    action: Action
    uses: tuple[Use, ...] = ()
    rest: Use = Use.READ
    named: Mapping[str, Use] = MappingProxyType({})
    result: Result = Result.ANY
    trusts: tuple[str, ...] = ()
    """Modules whose Python code the call may run untraced, as it only fills private caches."""
    reason: str = ""
    """For a barrier: what it does, to follow "it"."""
    sharper: "Callable[[Sequence[object]], Rule] | None" = None
    """Gives the rule for one call, from its positional arguments. It runs no code of theirs."""
    replayed: bool = True
    """Whether a commit may make the call again. If not, it puts the last state of the target."""
    facts: tuple[Fact, ...] = ()

    def that(self, *facts: Fact) -> "Rule":
        """This rule with more facts, which hold for every call: `changes().that(Fact.ATOMIC)`."""
        rule = self._replace(facts=(*self.facts, *facts))
        if (sharper := self.sharper) is None:
            return rule
        return rule._replace(sharper=lambda arguments: sharper(arguments).that(*facts))

    def use(self, key: int | str) -> Use:
        """How the argument at a position, or with a keyword, is used."""
        if isinstance(key, str):
            return self.named.get(key, self.rest)
        return self.uses[key] if key < len(self.uses) else self.rest

    def misses_any(self, kwargs: Mapping[str, Node]) -> bool:
        """Whether a keyword that it does not name is given a value whose use could matter."""
        return any(
            name not in self.named and type(node.value) not in ATOMS
            for name, node in kwargs.items()
        )

    def using(self, position: int, use: Use) -> "Rule":
        """This rule, with another use of one argument."""
        uses = [self.use(at) for at in range(max(position + 1, len(self.uses)))]
        uses[position] = use
        return self._replace(uses=tuple(uses))

    def unless(self, test: Callable[[Sequence[object]], bool], special: "Rule") -> "Rule":
        """This rule, but `special` for a call whose positional arguments pass `test`."""
        return self._replace(sharper=lambda arguments: special if test(arguments) else self)


Table = Mapping[str, Mapping[str, Rule]]
"""Owner (`builtins.list`, `_heapq`) to space-separated names to their rule."""


def pure(
    *uses: Use,
    rest: Use = Use.READ,
    result: Result = Result.ANY,
    trusts: tuple[str, ...] = (),
    **named: Use,
) -> Rule:
    return Rule(Action.PURE, uses, rest, named, result, trusts)


def mutates(*uses: Use, rest: Use = Use.READ, result: Result = Result.ANY, **named: Use) -> Rule:
    """With no `uses`, it writes its first argument."""
    return Rule(Action.MUTATES, uses or (Use.WRITE,), rest, named, result)


def barrier(reason: str) -> Rule:
    return Rule(Action.BARRIER, reason=reason)


VALUE = pure(result=Result.VALUE)
OBSERVES = Rule(Action.OBSERVES, result=Result.VALUE)
OUTPUT = Rule(Action.OUTPUT, result=Result.VALUE)
MODELLED = Rule(Action.MODELLED)
