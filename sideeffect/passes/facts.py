"""What is known of a write's replay. Finding out runs none of the program's code."""

from collections import OrderedDict
from collections.abc import Container, Hashable
from typing import Any, NamedTuple

from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, Trait, Write
from sideeffect.graph.preview import dict_of_type, mro_of
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.rules import Fact, Registry, Use

_PLAIN = int(Trait.PLAIN)
_ATOMS = frozenset(map(id, ATOMS))
_DEEPEST_KEY = 4
_ITEM_METHODS = {Op.SET_ITEM: "__setitem__", Op.DEL_ITEM: "__delitem__"}
_CONFINED, _KEEP = Fact.CONFINED, Use.KEEP


class Call(NamedTuple):
    """A write as a call of a method of a C type. `args` follow the container."""

    home: type
    method: str
    args: tuple[Node, ...]


def is_atom(value: object) -> bool:
    return id(type(value)) in _ATOMS


def key_of(value: Any, depth: int = _DEEPEST_KEY) -> Hashable:
    """A stand-in that is equal to another just when the two are one key, or else MISSING."""
    cls = type(value)
    if id(cls) in _ATOMS:
        return value  # type: ignore[no-any-return]
    if cls is tuple:
        parts = tuple([key_of(item, depth - 1) for item in value]) if depth else (MISSING,)
        return MISSING if any(part is MISSING for part in parts) else parts
    for base in mro_of(cls)[:-1]:
        if "__eq__" in dict_of_type(base) or "__hash__" in dict_of_type(base):
            return MISSING
    return (object, id(value))


def method_call(write: Write) -> Call | None:
    if write.op is Op.MUTATE or (write.via is not None and write.op in _ITEM_METHODS):
        call = write.operands()
        callee = call[0].value
        if type(callee) not in METHOD_TYPES or write.detail or len(call) < 2:
            return None
        if id(call[1].value) != write.place:
            return None
        return Call(callee.__objclass__, callee.__name__, call[2:])
    if write.op in _ITEM_METHODS and id(write.inputs[0].value) == write.place:
        return Call(type(write.inputs[0].value), _ITEM_METHODS[write.op], write.inputs[1:])
    return None


def is_confined(
    write: Write, call: Call | None, written: Container[int], registry: Registry
) -> bool:
    """Whether a replay can neither see nor affect the replay of a write to another place.

    `written` holds the places of all the writes that are replayed.
    """
    if write.traits & _PLAIN:
        if write.op is not Op.SET_ATTR and write.op is not Op.DEL_ATTR:
            return True
        return not issubclass(type(write.owner.value), type) or _is_class_datum(write)
    if call is None:
        return False
    if call.home is OrderedDict and type(write.owner.value) is not OrderedDict:
        return False  # its methods call those of a subclass
    rule = registry.method_rule(call.home, call.method)
    if rule is not None and rule.sharper is not None:
        rule = rule.sharper([write.owner.value, *[node.value for node in call.args]])
    if rule is None or _CONFINED not in rule.facts:
        return False
    for position, node in enumerate(call.args, 1):
        use = rule.use(position)
        if use is not _KEEP and not _is_plain(use, node.value, written):
            return False
    return True


def _is_plain(use: Use, value: object, written: Container[int]) -> bool:
    """Whether a method can use an argument so without running code, or seeing another write."""
    if use is Use.READ and type(value) is slice:
        return all(map(is_atom, (value.start, value.stop, value.step)))
    if use is Use.READ or use is Use.SHOW:
        return key_of(value) is not MISSING
    if id(value) in written:
        return False
    if use is Use.COPY:
        return type(value) is list or type(value) is tuple
    return use is Use.PAIRS and type(value) is dict and all(map(is_atom, value))


def _is_class_datum(write: Write) -> bool:
    """Any other change to a class may add, hide or show a descriptor or hook that a store meets."""
    return (
        write.op is Op.SET_ATTR
        and is_atom(write.old)
        and is_atom(write.inputs[-1].value)
        and not write.detail.startswith("__")
    )
