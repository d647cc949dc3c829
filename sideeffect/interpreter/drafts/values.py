"""Operators on plain values, and truth."""

import operator
from typing import Any, cast

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, FALSE, NONE, TRUE, Node
from sideeffect.graph.operators import UNARY
from sideeffect.interpreter.drafts.containers import length, recall_length
from sideeffect.interpreter.drafts.draft import NOT_PLAIN, Draft, UnfitError, meet
from sideeffect.interpreter.drafts.recall import Recall, recalls
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language.instance_checks import HONEST, quick_check
from sideeffect.interpreter.language.operators import FUNCTIONS, GROWING

_SIZED = frozenset((list, dict, tuple))


def binary(d: Draft, symbol: str, left: object, right: object) -> object:
    """Also a comparison. The general handlers recall both."""
    if type(left) not in ATOMS or type(right) not in ATOMS:
        raise UnfitError
    if symbol.rstrip("=") in GROWING:
        d.foresee(symbol.rstrip("="), left, right)
    d.tape.append(value := FUNCTIONS[symbol](left, right))
    d.weigh(value.__sizeof__())
    return value


def unary(d: Draft, symbol: str, operand: object) -> object:
    if symbol in ("not", "bool"):
        return truth(d, operand) == (symbol == "bool")
    if type(operand) is not int and type(operand) is not float:
        raise UnfitError
    d.tape.append(value := getattr(operator, UNARY[symbol])(operand))
    d.weigh(value.__sizeof__())
    return value


@recalls(ins.Unary)
def _recall_unary(m: Recall, frame: Frame, op: ins.Unary) -> None:
    r = frame.registers
    if op.operator in ("not", "bool") and type(r[op.src].value) not in ATOMS:
        r[op.dst] = TRUE if _recall_truth(m, r[op.src]) == (op.operator == "bool") else FALSE
    else:
        r[op.dst] = m.unary(op.operator, r[op.src])


def truth(d: Draft, value: Any) -> bool:
    if type(value) in ATOMS:
        return bool(value)
    if type(value) in _SIZED:
        return length(d, value) > 0
    _rule_out(d, value, "__bool__", "__len__")
    return True


def _rule_out(d: Draft, value: object, *hooks: str) -> None:
    met = d.instances.get(id(value)) or meet(d, value)
    if met is NOT_PLAIN or not met[1].keys().isdisjoint(hooks):
        raise UnfitError


def _recall_truth(m: Recall, node: Node) -> bool:
    return m.truth(recall_length(m, NONE, [node]) if type(node.value) in _SIZED else node)


@recalls(ins.Branch)
def _recall_branch(m: Recall, frame: Frame, op: ins.Branch) -> int | None:
    return op.target if _recall_truth(m, frame.registers[op.src]) == op.when else None


def is_instance(d: Draft, subject: object, cls: Any) -> object:
    if type(cls) is not type:
        raise UnfitError
    if type(subject) not in ATOMS and type(subject) not in _SIZED:
        _rule_out(d, subject, "__class__", "__getattribute__")
    elif id(type(subject).__getattribute__) not in HONEST:
        raise UnfitError
    return isinstance(subject, cls)


def recall_is_instance(m: Recall, _: Node, args: list[Node]) -> Node:
    return cast(Node, quick_check(m, *args))
