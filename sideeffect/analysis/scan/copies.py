"""Which of a function's variables lead into a shallow copy.

The analyser tells that a change reaches an old object. This tells how the function came by it.
"""

import ast

from sideeffect.analysis.scan.syntax import Definition, SourceFile, last_name, own_nodes
from sideeffect.analysis.source.values import words

_COPIERS = words("OrderedDict _replace copy dict evolve list model_copy replace")
_LOOKS_IN = words("get items setdefault values")
_MAX_HELPERS = 2
CHANGES_CONTAINER = words(
    "__iadd__ __iand__ __ior__ __isub__ add append appendleft clear difference_update discard "
    "extend extendleft insert intersection_update pop popitem popleft remove reverse setdefault "
    "shuffle sort update"
)


def _is_copy(node: ast.expr, source: SourceFile, helpers: int) -> bool:
    match node:
        case ast.Call(func=function, args=given, keywords=named):
            name = last_name(function)
            is_method = isinstance(function, ast.Attribute)
            if name in _COPIERS:
                if given:
                    return bool(base_of(given[0]))
                return is_method or any(each.arg is None for each in named)
            return helpers > 0 and _returns_copy(name, source, helpers - 1)
        case ast.Dict(keys=keys):
            return None in keys
        case ast.List(elts=items):
            return any(isinstance(item, ast.Starred) for item in items)
        case ast.Subscript(slice=ast.Slice(lower=None, upper=None)) | ast.BinOp(op=ast.BitOr()):
            return True
        case ast.ListComp(elt=ast.Name(), generators=[loop]):
            return not loop.ifs
        case ast.DictComp(value=ast.Name(), generators=[loop]):
            return isinstance(loop.target, ast.Tuple) and _looks_in(loop.iter)
        case ast.IfExp(body=first, orelse=second):
            return _is_copy(first, source, helpers) or _is_copy(second, source, helpers)
    return False


def _looks_in(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) in _LOOKS_IN


def _returns_copy(name: str, source: SourceFile, helpers: int) -> bool:
    for helper in {each for each in source.definitions.values() if each.name == name}:
        copies = copies_in(helper, source, helpers)
        for node in own_nodes(helper):
            if isinstance(node, ast.Return) and node.value is not None:
                if _is_copy(node.value, source, helpers) or getattr(node.value, "id", "") in copies:
                    return True
    return False


def _bindings(definition: Definition) -> list[tuple[ast.expr, ast.expr, bool]]:
    """Each target, what it is bound from, and whether that is by a loop."""
    found: list[tuple[ast.expr, ast.expr, bool]] = []
    for node in own_nodes(definition):
        if isinstance(node, ast.Assign):
            found += [(target, node.value, False) for target in node.targets]
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value is not None:
            found.append((node.target, node.value, False))
        elif isinstance(node, ast.For):
            found.append((node.target, node.iter, True))
    return sorted(found, key=lambda binding: binding[0].lineno)


def copies_in(
    definition: Definition, source: SourceFile, helpers: int = _MAX_HELPERS
) -> dict[str, ast.expr]:
    """The variables that are assigned a shallow copy, each with the first that it gets."""
    bindings = [
        (target.id, value)
        for target, value, is_loop in reversed(_bindings(definition))
        if isinstance(target, ast.Name) and not is_loop
    ]
    empty = {name for name, value in bindings if isinstance(value, ast.Dict) and not value.keys}
    filled: dict[str, ast.expr] = {
        name: node
        for node in (own_nodes(definition) if empty else ())
        if isinstance(node, ast.Call) and node.args and last_name(node.func) == "update"
        if (name := ast.unparse(node.func).removesuffix(".update")) in empty
    }
    return filled | {name: value for name, value in bindings if _is_copy(value, source, helpers)}


def base_of(node: ast.expr) -> str:
    """The variable that a chain of attributes, items and look-ups starts from."""
    while True:
        if isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        elif isinstance(node, ast.Call) and _looks_in(node):
            node = node.func
        else:
            return getattr(node, "id", "")


def copy_behind(
    act: ast.expr, definition: Definition, source: SourceFile
) -> tuple[str, ast.expr | None]:
    """The shallow copy through which a store or a call gets at its object, and what made it."""
    made = copies_in(definition, source)
    copies = {name: name for name, value in made.items() if value.lineno < act.lineno}
    for target, value, _ in _bindings(definition) if copies else ():
        if target.lineno <= act.lineno and (copy := copies.get(base_of(value))):
            names = [each for each in ast.walk(target) if isinstance(each, ast.Name)]
            bound = [each.id for each in names if isinstance(each.ctx, ast.Store)]
            copies = dict.fromkeys(bound, copy) | copies
    parts = [act]
    if isinstance(act, ast.Call):
        # A container only keeps what its methods are given.
        keeps = isinstance(act.func, ast.Attribute) and act.func.attr in CHANGES_CONTAINER
        parts = [act.func] if keeps else [act.func, *act.args]
    name = next(filter(None, [copies.get(base_of(part)) for part in parts]), "")
    return name, made.get(name)
