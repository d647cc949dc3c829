"""What the order of a function's lines says against a change, where the analyser follows none."""

import ast

from sideeffect.analysis.scan.syntax import DISPLAYS, Definition, last_name, own_nodes
from sideeffect.analysis.source.values import words

_MAKERS = words("Counter OrderedDict copy deepcopy defaultdict deque dict list set sorted")
_BRANCHES = (ast.If, ast.Match, ast.Try)


def changed_by(act: ast.expr) -> ast.expr | None:
    """The expression for the object that a store or a method call changes."""
    part = act.func if isinstance(act, ast.Call) else act
    return part.value if isinstance(part, ast.Attribute | ast.Subscript) else None


def last_value(definition: Definition, written: str, act: ast.expr) -> ast.expr | None:
    """What the last assignment to `written` before `act` gives it, unless a branch may skip it."""
    stores = [
        node
        for node in own_nodes(definition)
        if isinstance(node, ast.Assign) and (node.end_lineno or 0) < act.lineno
        if written in map(ast.unparse, node.targets)
    ]
    last = max(stores, key=lambda node: node.lineno, default=None)
    if last is None:
        return None
    for node in own_nodes(definition):
        for block in _blocks(node) if isinstance(node, _BRANCHES) else ():
            lines = range(block[0].lineno, (block[-1].end_lineno or 0) + 1)
            if last.lineno in lines and act.lineno not in lines:
                return None
    return last.value


def _blocks(node: ast.If | ast.Match | ast.Try) -> list[list[ast.stmt]]:
    if isinstance(node, ast.Match):
        return [case.body for case in node.cases]
    handlers = [each.body for each in node.handlers] if isinstance(node, ast.Try) else []
    return [block for block in (node.body, node.orelse, *handlers) if block]


def was_replaced(definition: Definition, act: ast.expr) -> bool:
    """Whether the item that is changed was just given a new object: `new[k] = list(new[k])`."""
    changed = changed_by(act)
    if not isinstance(changed, ast.Subscript):
        return False
    value = last_value(definition, ast.unparse(changed), act)
    is_made = isinstance(value, ast.Call) and last_name(value.func) in _MAKERS
    is_slice = isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Slice)
    return is_made or is_slice or isinstance(value, (ast.BinOp, *DISPLAYS))
