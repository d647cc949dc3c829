"""Guards as Python expressions, which people can read and which two traces can be compared by."""

from collections.abc import Iterable

from sideeffect.graph.nodes import Node, Op
from sideeffect.graph.printer import show_constant, show_node

_LONGEST = 120
_OPPOSITES = {"is": "is not", "is not": "is", "in": "not in", "==": "!=", "!=": "=="}


def texts_of(guards: Iterable[Node]) -> list[str]:
    texts: dict[Node, str] = {}
    return [_guard(guard, texts) for guard in guards]


def _guard(guard: Node, texts: dict[Node, str]) -> str:
    (condition,), expected = guard.inputs, guard.detail[0]
    if not expected and condition.op is Op.BINARY and condition.detail in _OPPOSITES:
        opposite = _OPPOSITES[condition.detail]
        condition, expected = (
            Node(Op.BINARY, None, condition.inputs, opposite, guard.location),
            True,
        )
    text = _spell(condition, texts, 0)
    return text if expected else f"not {_as_operand(condition, text)}"


def _as_operand(node: Node, text: str) -> str:
    return f"({text})" if node.op is Op.BINARY else text


def _spell(node: Node, texts: dict[Node, str], depth: int) -> str:
    if node.op is Op.CONST:
        return show_constant(node)
    if node.op is Op.INPUT:
        return str(node.detail).replace(".others", "extra_arguments")
    if node not in texts:
        if depth > 8:
            return "..."
        names = [_spell(operand, texts, depth + 1) for operand in node.inputs[:12]]
        if node.op in (Op.BINARY, Op.UNARY, Op.ATTR):
            names = list(map(_as_operand, node.inputs, names))
        text = show_node(node, names)
        texts[node] = text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."
    return texts[node]
