"""Nodes as Python source, for people to read."""

from collections.abc import Callable, Sequence
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FunctionType,
    MethodDescriptorType,
    WrapperDescriptorType,
)

from sideeffect.graph.nodes import Node, Op, Write
from sideeffect.graph.preview import name_of_type, preview

METHOD_TYPES = (MethodDescriptorType, WrapperDescriptorType)
_NAMED = (FunctionType, BuiltinFunctionType, ClassMethodDescriptorType, *METHOD_TYPES)
_BRACKETS = {list: "[{}]", set: "{{{}}}", slice: "slice({})", str: "''.join([{}])"}


def show_constant(node: Node) -> str:
    value = node.value
    if node.detail is not None:
        return str(node.detail)
    if type(value) in _NAMED:
        return str(value.__name__)
    if type(value) is slice:
        return f"slice({preview(value.start)}, {preview(value.stop)}, {preview(value.step)})"
    text = name_of_type(value) if issubclass(type(value), type) else preview(value)
    return text.strip("<>").replace(" ", "_") if text[0] == "<" else text


def show_call(callee: object, name: str, arguments: Sequence[str], keywords: Sequence[str]) -> str:
    """`name(arguments)`, or `first.name(rest)` if `callee` is a method of a C type."""
    split = len(arguments) - len(keywords)
    shown = [*arguments[:split], *map("{}={}".format, keywords, arguments[split:])]
    if type(callee) in METHOD_TYPES and split:
        name = f"{shown.pop(0)}.{name}"
    return f"{name}({', '.join(shown)})"


def _call(node: Node, names: Sequence[str]) -> str:
    return show_call(node.inputs[0].value, names[0], names[1:], node.detail)


def _build(node: Node, names: Sequence[str]) -> str:
    if node.detail is dict:
        return "{" + ", ".join(map("{}: {}".format, names[::2], names[1::2])) + "}"
    if node.detail is tuple:
        return f"({names[0]},)" if len(names) == 1 else f"({', '.join(names)})"
    if node.detail is set and not names:
        return "set()"
    return _BRACKETS[node.detail].format(", ".join(names))


def _unary(node: Node, names: Sequence[str]) -> str:
    return {"not": "not {}", "bool": "bool({})"}.get(node.detail, node.detail + "{}").format(*names)


def global_name(node: Node) -> str:
    """A global of the traced function's own module goes by its bare name."""
    module = node.inputs[0].detail
    return f"{module}.{node.detail}" if module else str(node.detail)


_SHOW: dict[Op, Callable[[Node, Sequence[str]], str]] = {
    Op.GLOBAL: lambda node, _: global_name(node),
    Op.ATTR: lambda node, names: f"{names[0]}.{node.detail}",
    Op.CELL: lambda node, _: str(node.detail),
    Op.ITEM: lambda _, names: f"{names[0]}[{names[1]}]",
    Op.UNARY: _unary,
    Op.BINARY: lambda node, names: f"{names[0]} {node.detail} {names[1]}",
    Op.BUILD: _build,
    Op.METHOD: lambda node, names: f"{names[1]}.{node.detail}",
    Op.CALL: _call,
    Op.MAKE: _call,
    Op.CHANGED: lambda _, names: f"changed({names[0]})",
    Op.FOREIGN: lambda node, names: f"{node.detail}({', '.join(names)})",
    Op.GUARD: lambda node, names: f"assert {'' if node.detail[0] else 'not '}{names[0]}",
    Op.SET_ATTR: lambda node, names: f"{names[0]}.{node.detail} = {names[1]}",
    Op.DEL_ATTR: lambda node, names: f"del {names[0]}.{node.detail}",
    Op.SET_GLOBAL: lambda node, names: f"{global_name(node)} = {names[1]}",
    Op.DEL_GLOBAL: lambda node, _: f"del {global_name(node)}",
    Op.SET_CELL: lambda node, names: f"{node.detail} = {names[1]}",
    Op.DEL_CELL: lambda node, _: f"del {node.detail}",
    Op.SET_ITEM: lambda _, names: f"{names[0]}[{names[1]}] = {names[2]}",
    Op.DEL_ITEM: lambda _, names: f"del {names[0]}[{names[1]}]",
    Op.MUTATE: _call,
    Op.OUTPUT: _call,
}


def statements(nodes: Sequence[Node], names: dict[Node, str]) -> list[tuple[Node, str]]:
    """One statement for each node but the inputs. `names` gets the variables that they set."""
    used = {operand for node in nodes for operand in node.inputs if node.op is not Op.CHANGED}
    used.update(names)
    lines = []
    for node in nodes:
        if node.op is Op.INPUT:
            names[node] = node.detail
            continue
        try:
            text = _SHOW[node.op](node, [_name(operand, names) for operand in node.inputs])
        except (LookupError, TypeError):  # a malformed node, shown by `Graph.check`
            text = f"{node.op}(?)"
        if node in used or not (isinstance(node, Write) or node.op is Op.GUARD):
            names[node] = f"v{len(lines) + 1}"
            text = f"{names[node]} = {text}"
        lines.append((node, text))
    return lines


def _name(node: Node, names: dict[Node, str]) -> str:
    return show_constant(node) if node.op is Op.CONST else names.get(node, "?")


def show_graph(name: str, nodes: Sequence[Node], outputs: Sequence[Node], raises: bool) -> str:
    names = dict.fromkeys(outputs, "?")
    body = [f"{text:<43} # line {node.location.line}" for node, text in statements(nodes, names)]
    if outputs:
        values = ", ".join(_name(node, names) for node in outputs)
        body.append(f"{'raise' if raises else 'return'} {values}")
    parameters = ", ".join(node.detail for node in nodes if node.op is Op.INPUT)
    head = f"def {name if name.isidentifier() else 'function'}({parameters}):"
    return "\n    ".join([head, *(body or ["pass"])])
