"""The words that the tables are written in."""

from sideeffect.rules.rule import Action, Result, Rule, Use, mutates, pure

KEEP, READ, SHOW, PEEK = Use.KEEP, Use.READ, Use.SHOW, Use.PEEK
WRITE, REORDER, CALL = Use.WRITE, Use.REORDER, Use.CALL
COPY, CONSUME, PAIRS = Use.COPY, Use.CONSUME, Use.PAIRS
LAZY, LAZY_READ, LAZY_NESTED = Use.LAZY, Use.LAZY_READ, Use.LAZY_NESTED

ANY, ITEM = Result.ANY, Result.ITEM


def value(*uses: Use, rest: Use = READ, trusts: tuple[str, ...] = (), **named: Use) -> Rule:
    """Pure, and the result shares nothing mutable with the arguments."""
    return Rule(Action.PURE, uses, rest, named, Result.VALUE, trusts)


def builds(*uses: Use, rest: Use = READ, trusts: tuple[str, ...] = (), **named: Use) -> Rule:
    """Pure, and the result is a new object that may hold the arguments or their items."""
    return Rule(Action.PURE, uses, rest, named, Result.CONTAINER, trusts)


def changes(*uses: Use, rest: Use = READ, trusts: tuple[str, ...] = (), **named: Use) -> Rule:
    """Mutates (its first argument, with no `uses`), and returns None or another plain value."""
    return Rule(Action.MUTATES, uses or (WRITE,), rest, named, Result.VALUE, trusts)


def observes(*uses: Use, result: Result = Result.VALUE, trusts: tuple[str, ...] = ()) -> Rule:
    return Rule(Action.OBSERVES, uses, result=result, trusts=trusts)


def alike(owners: str, rules: dict[str, Rule], prefix: str = "") -> dict[str, dict[str, Rule]]:
    """The same rules for each of some space-separated owners."""
    return {prefix + owner: rules for owner in owners.split()}


HOLDS = builds(rest=KEEP)
"""Makes an object that holds its arguments, or ignores them."""
IGNORES = value(rest=KEEP)
"""Looks only at types, identities and what cannot change."""
ITSELF = pure(KEEP)
"""Returns its receiver."""
MEASURES = value(PEEK)
"""Answers from the container itself, as `len` does."""
VIEWS = builds(PEEK)
"""A shallow copy of the container, a view of it or an iterator over it."""
COMPARES = value(rest=SHOW)
ADVANCES = mutates(WRITE)

IMPORTS = ("importlib", "importlib.*", "_frozen_importlib*", "zipimport")
CODECS = ("encodings", "encodings.*", "codecs", *IMPORTS)
COPYREG = ("copyreg", *IMPORTS)
ABCS = ("abc", "collections.abc", "_collections_abc", "typing", "os", "contextlib", "numbers", "io")
TYPING = (*ABCS, "annotationlib", *IMPORTS)
REGEX = ("re", "re.*", "enum")

ARITHMETIC = (
    "__abs__ __neg__ __pos__ __add__ __radd__ __sub__ __rsub__ __mul__ __rmul__ __truediv__ "
    "__rtruediv__ __floordiv__ __rfloordiv__ __mod__ __rmod__ __divmod__ __rdivmod__ __pow__ "
    "__rpow__"
)
BITWISE = (
    "__invert__ __and__ __rand__ __or__ __ror__ __xor__ __rxor__ __lshift__ __rlshift__ "
    "__rshift__ __rrshift__"
)
CONVERSIONS = "__int__ __float__ __complex__ __index__ __round__ __trunc__ __floor__ __ceil__"

ITERATOR = {
    "__iter__": ITSELF,
    "__next__": ADVANCES,
    "__setstate__": changes(),
    # READ and not PEEK: these tell how far the iterator has got.
    "__length_hint__": value(),
    "__reduce__": builds(),
}
BUFFER = {"__buffer__": pure(PEEK), "__release_buffer__": changes(KEEP, WRITE)}
PICKLES = builds(SHOW, trusts=COPYREG)


def iterator_of(*uses: Use, rest: Use = READ, **named: Use) -> dict[str, Rule]:
    """The rules of an iterator type whose constructor uses its arguments so."""
    return {**ITERATOR, "__new__": builds(KEEP, *uses, rest=rest, trusts=(), **named)}
