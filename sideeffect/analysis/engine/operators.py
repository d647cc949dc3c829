"""Unary, binary and in-place operators, and comparisons."""

from __future__ import annotations

from sideeffect.analysis.engine import containers
from sideeffect.analysis.engine.containers import class_of, is_a, is_scalar, special, touch
from sideeffect.analysis.engine.state import Doubt, Frame
from sideeffect.analysis.source.entities import Class, Native, Unseen
from sideeffect.analysis.source.values import (
    BOOL,
    EVERY,
    ITEMS,
    NUMBERS,
    SCALAR,
    TEXT,
    UNTYPED,
    Atom,
    New,
    Old,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.graph.operators import ARITHMETIC, COMPARISONS, SWAPPED, UNARY
from sideeffect.record.kinds import Kind

_ON_SETS = ("-", "&", "|", "^")
_ON_CONTAINERS = ("+", "*", *_ON_SETS)
_NUMBER: Value = (Plain(float),)


def unary(f: Frame, operator: str, operand: Value) -> Value:
    if operator not in UNARY:
        touch(f, operand, containers.TRUTH, deep=False)
        return BOOL
    results = [special(f, atom, f"__{UNARY[operator]}__") for atom in operand]
    builtin = tuple([atom for atom, (_, done) in zip(operand, results, strict=True) if not done])
    return union([*[found for found, _ in results], _combined(f, builtin, ())])


def compare(f: Frame, operator: str, left: Value, right: Value) -> Value:
    if f.state.gaps:
        return BOOL
    name = COMPARISONS[operator]
    result = BOOL
    for these, others, method in ((left, right, name), (right, left, SWAPPED[name])):
        for atom in these:
            if containers.is_scalar(atom):
                continue
            if type(atom) is Old and atom.hint == UNTYPED:
                f.assume(atom)
                continue
            found, done = special(f, atom, f"__{method}__", others)
            result = join(result, found)
            if not done:
                # `!=` falls back on `__eq__`, and `total_ordering` on any of them.
                names = ("__eq__",) if name in ("eq", "ne") else containers.COMPARING
                for fallback in names:
                    special(f, atom, fallback, others)
                touch(f, (atom,), names)
    return result


def contains(f: Frame, item: Value, container: Value) -> Value:
    for atom in () if f.state.gaps else container:
        if type(atom) is not Plain and not special(f, atom, "__contains__", item)[1]:
            touch(f, containers.iterate(f, (atom,), may_be_text=True), ("__eq__",))
    touch(f, item, containers.HASHING)
    return BOOL


def text_after(first: Value) -> Value:
    """A string that starts with `first`. Only the start of a method's name is worth keeping."""
    only = first[0] if len(first) == 1 else None
    start = (only.text or only.start) if type(only) is Plain else ""
    return (Plain(str, None, start),) if len(start) > 2 and start.isidentifier() else TEXT


def binary(f: Frame, operator: str, left: Value, right: Value) -> Value:
    found = _binary(f, operator, left, right)
    return text_after(left) if found == TEXT and operator == "+" else found


def _binary(f: Frame, operator: str, left: Value, right: Value) -> Value:
    if all(map(is_scalar, (*left, *right))):
        return _combined(f, left, right)
    name = ARITHMETIC[operator]
    result: Value = ()
    builtin = []
    for atom in left:
        found, done = special(f, atom, f"__{name}__", right)
        result = join(result, found)
        if not done:
            builtin.append(atom)
    for atom in right:
        result = join(result, special(f, atom, f"__r{name}__", left)[0])
    if operator in _ON_SETS and not f.program.is_nearsighted:
        # The views of a dict take any iterable, on either side.
        for views, others in ((builtin, right), (right, tuple(builtin))):
            if any(type(atom) is New and atom.form == "native" for atom in views):
                containers.drain(f, others)
    if operator == "*" and builtin:
        touch(f, (*builtin, *right), ("__index__",), deep=False)
    if operator == "%" and any(class_of(f, a) is None or is_a(f, a, (str, bytes)) for a in builtin):
        format_with(f, right)
        if all(is_a(f, atom, str) for atom in builtin):
            return join(result, TEXT)
    return join(result, _combined(f, tuple(builtin), right)) if builtin else result


def format_with(f: Frame, value: Value) -> None:
    """What `%` and `format_map` do to their operand."""
    mappings = tuple(
        [atom for atom in value if is_a(f, atom, dict) or containers.hooks(f, atom, "__getitem__")]
    )
    touch(f, join(value, containers.load_item(f, mappings, TEXT, ITEMS)), containers.FORMATTING)


def _combined(f: Frame, left: Value, right: Value) -> Value:
    """What a builtin operator gives: a new object that may hold what its operands hold."""
    operands = (*left, *right)
    if not operands:
        return ()
    holders = [atom for atom in operands if not is_scalar(atom)]
    if not holders:
        if all(is_a(f, atom, NUMBERS) for atom in operands):
            return _NUMBER
        return TEXT if any(is_a(f, atom, str) for atom in operands) else SCALAR
    if left and all(is_a(f, atom, str) for atom in left):
        return TEXT
    classes = {class_of(f, atom) for atom in left}
    cls = classes.pop() if len(classes) == 1 else None
    is_container = cls is not None and issubclass(cls.base_type, (list, tuple, dict, set))
    new = f.new(f.program.live.cls(cls.base_type) if cls and is_container else None, tag="result")
    if not is_container:
        f.put(new, EVERY, (new,))
    f.making = new
    for atom in holders:
        if type(atom) not in (Class, Unseen):
            containers.share(f, new, atom)
    f.making = None
    return (new,)


def in_place(f: Frame, operator: str, left: Value, right: Value, stored_back: bool) -> Value:
    """Apply `+=` or its like. If `stored_back`, `left` is an attribute, item or outer variable."""
    operator = operator[:-1]
    name = f"__i{ARITHMETIC[operator]}__"
    result: Value = ()
    unchanged = []
    for atom in left:
        found, done = special(f, atom, name, right)
        result = join(result, found)
        if done:
            continue
        cls = class_of(f, atom)
        if cls is None and type(atom) is not Plain:
            _maybe_change(f, atom, operator, name, right, stored_back)
            unchanged.append(atom)
        elif cls and any(type(member) is Native for member in f.program.member(cls, name)):
            f.write(atom, Kind.CALL, method=name)
        else:
            unchanged.append(atom)
            continue
        result = join(result, (atom,))
        _absorb(f, atom, operator, right)
    return join(result, binary(f, operator, tuple(unchanged), right)) if unchanged else result


def _absorb(f: Frame, target: Atom, operator: str, right: Value) -> None:
    sources = tuple([atom for atom in right if not is_scalar(atom)])
    if operator == "+" and (type(target) is not New or target.cls is not None):
        f.keep(target, ITEMS, containers.iterate(f, sources, may_be_text=True))
    elif operator in ("+", "|", "^"):
        for atom in sources:
            containers.share(f, target, atom)
        if operator == "+":
            containers.iterate(f, sources, may_be_text=True)


def _is_mutable_container(f: Frame, atom: Atom) -> bool:
    return is_a(f, atom, (list, set, dict, bytearray))


def _maybe_change(
    f: Frame, atom: Atom, operator: str, name: str, right: Value, stored_back: bool
) -> None:
    """An in-place operator on an object of unknown class changes a list, but not a number."""
    place = f.place_of(atom)
    if place is None:
        return
    is_mutable = type(atom) is Old and atom.hint.form in ("mutable", "mapping")
    if is_mutable or any(_is_mutable_container(f, each) for each in right):
        f.write(atom, Kind.CALL, method=name)
        return
    by_number = operator != "*" and all(is_a(f, each, NUMBERS) for each in right)
    is_arithmetic = by_number or operator not in _ON_CONTAINERS
    if not (is_arithmetic and stored_back):
        doubt = Doubt(place, f.location, operator, stored_back, is_arithmetic)
        f.state.doubts.setdefault(doubt, f.chain)
