"""Nodes as Python source, for people to read."""

from collections.abc import Callable, Sequence
from enum import Enum
from itertools import count, islice
from keyword import iskeyword
from types import (
    BuiltinFunctionType,
    ClassMethodDescriptorType,
    FunctionType,
    MethodDescriptorType,
    WrapperDescriptorType,
)
from typing import Any

from sideeffect.graph.nodes import Node, Op, Write
from sideeffect.graph.preview import (
    ATOM_IDS,
    compiled_name,
    exact,
    name_of_type,
    preview,
    type_name,
)

METHOD_TYPES = (MethodDescriptorType, WrapperDescriptorType)
_NAMED = frozenset(
    map(id, (FunctionType, BuiltinFunctionType, ClassMethodDescriptorType, *METHOD_TYPES))
)
_BRACKETS = {list: "[{}]", set: "{{{}}}", slice: "slice({})", str: "''.join([{}])"}
_VARIABLES = frozenset((Op.INPUT, Op.GLOBAL, Op.SET_GLOBAL, Op.CELL, Op.SET_CELL))
_SCAFFOLDING = (Op.METHOD, Op.FOREIGN)
"""Left out if nothing uses them: the call that follows names its own method."""
_LONGEST = 40
_MOST_ITEMS = 8


def is_c_method(callee: object) -> bool:
    return type(callee) is MethodDescriptorType or type(callee) is WrapperDescriptorType


def is_name(text: str) -> bool:
    return text.isidentifier() and not iskeyword(text)


def as_name(text: str) -> str:
    """The nearest thing to the text that Python takes for a name, or for names with dots."""
    if all(map(is_name, text.split("."))):
        return text
    name = "".join([c if f"_{c}".isidentifier() else "_" for c in text]).strip("_")
    return name if is_name(name) else f"_{name}"


def _literal(value: Any, depth: int) -> str:
    cls = type(value)
    if cls is str or cls is bytes:
        dots = "..." if cls is str else b"..."
        return repr(value if len(value) <= _LONGEST else value[:_LONGEST] + dots)
    if id(cls) in ATOM_IDS:
        text = preview(value)
        return cls.__name__ if text.startswith("<") or text.endswith("...") else text
    if id(cls) in _NAMED:
        return as_name(exact(value.__name__))
    if name := compiled_name(value):
        return as_name(name)
    if issubclass(cls, type):
        return as_name(exact(name_of_type(value)))
    if depth and (cls is tuple or cls is slice or (cls is frozenset and value)):
        items = (value.start, value.stop, value.step) if cls is slice else value
        shown = [_literal(item, depth - 1) for item in islice(items, _MOST_ITEMS)]
        shown += ["..."] * (len(items) > _MOST_ITEMS)
        return _display(set if cls is frozenset else cls, shown)
    if issubclass(cls, Enum):
        return as_name(preview(value))
    return f"{as_name(type_name(value))}(...)"


def show_constant(node: Node) -> str:
    """An expression. What has no literal shows only its class, as its contents may change."""
    if node.detail is None:
        return _literal(node.value, 3)
    return str(node.detail) or "globals()"  # the traced function's own module has no name


def show_attribute(name: str) -> str:
    """What follows an object to give one of its attributes. `setattr` takes any text."""
    name = exact(name)
    return f".{name}" if is_name(name) else f".__dict__[{_literal(name, 0)}]"


def show_call(callee: object, name: str, arguments: Sequence[str], keywords: Sequence[str]) -> str:
    """`name(arguments)`, or `first.name(rest)` if `callee` is a method of a C type."""
    split = len(arguments) - len(keywords)
    shown = [*arguments[:split], *map(_keyword, map(exact, keywords), arguments[split:])]
    if is_c_method(callee) and split:
        name = _operand(shown.pop(0)) + ("" if name == "__call__" else f".{name}")
    return f"{name}({', '.join(shown)})"


def _keyword(name: str, value: str) -> str:
    return f"{name}={value}" if is_name(name) else f"**{{{name!r}: {value}}}"


def _operand(text: str) -> str:
    return f"({text})" if text.startswith(("-", *"0123456789")) else text


def _call(node: Node, names: Sequence[str]) -> str:
    callee = node.inputs[0]
    return show_call(
        callee.value if callee.op is Op.CONST else None, names[0], names[1:], node.detail
    )


def _display(kind: type, names: Sequence[str]) -> str:
    if kind is dict:
        return "{" + ", ".join(map("{}: {}".format, names[::2], names[1::2])) + "}"
    if kind is tuple:
        return f"({names[0]},)" if len(names) == 1 else f"({', '.join(names)})"
    if kind is set and not names:
        return "set()"
    return _BRACKETS[kind].format(", ".join(names))


def _attribute(node: Node, owner: str) -> str:
    return _operand(owner) + show_attribute(node.detail)


def _binary(node: Node, names: Sequence[str]) -> str:
    left = f"({names[0]})" if node.detail == "**" and names[0].startswith("-") else names[0]
    return f"{left} {node.detail} {names[1]}"


def _unary(node: Node, names: Sequence[str]) -> str:
    return {"not": "not {}", "bool": "bool({})"}.get(node.detail, node.detail + "{}").format(*names)


def global_name(node: Node) -> str:
    """A global of the traced function's own module goes by its bare name."""
    module, step = node.inputs[0].detail, show_attribute(node.detail)
    return as_name(module) + step if module else step[1:].replace("__dict__[", "globals()[", 1)


_SHOW: dict[Op, Callable[[Node, Sequence[str]], str]] = {
    Op.GLOBAL: lambda node, _: global_name(node),
    Op.ATTR: lambda node, names: _attribute(node, names[0]),
    Op.CELL: lambda node, _: str(node.detail),
    Op.ITEM: lambda _, names: f"{names[0]}[{names[1]}]",
    Op.UNARY: _unary,
    Op.BINARY: _binary,
    Op.BUILD: lambda node, names: _display(node.detail, names),
    Op.METHOD: lambda node, names: _attribute(node, names[1]),
    Op.CALL: _call,
    Op.MAKE: _call,
    Op.CHANGED: lambda _, names: f"changed({names[0]})",
    Op.FOREIGN: lambda node, names: f"{as_name(node.detail)}({', '.join(names)})",
    Op.GUARD: lambda node, names: f"assert {'' if node.detail[0] else 'not '}{names[0]}",
    Op.SET_ATTR: lambda node, names: f"{_attribute(node, names[0])} = {names[1]}",
    Op.DEL_ATTR: lambda node, names: f"del {_attribute(node, names[0])}",
    Op.SET_GLOBAL: lambda node, names: f"{global_name(node)} = {names[1]}",
    Op.DEL_GLOBAL: lambda node, _: f"del {global_name(node)}",
    Op.SET_CELL: lambda node, names: f"{node.detail} = {names[1]}",
    Op.DEL_CELL: lambda node, _: f"del {node.detail}",
    Op.SET_ITEM: lambda _, names: f"{names[0]}[{names[1]}] = {names[2]}",
    Op.DEL_ITEM: lambda _, names: f"del {names[0]}[{names[1]}]",
    Op.MUTATE: _call,
    Op.OUTPUT: _call,
}


def show_node(node: Node, names: Sequence[str]) -> str:
    """The expression or statement for one node, given the texts of its inputs."""
    return _SHOW[node.op](node, names)


def listing(
    name: str, nodes: Sequence[Node], outputs: Sequence[Node], raises: bool
) -> list[tuple[Node | None, str]]:
    """The lines of a function: its head, a statement for each node that says something, its end."""
    names: dict[Node, str] = {}
    taken = {node.detail for node in nodes if node.op in _VARIABLES}
    for node in nodes:
        if node.op is Op.INPUT:
            names[node] = as_name(node.detail).replace(".", "_")
    head = f"def {as_name(name).replace('.', '_')}({', '.join(names.values())}):"
    used = {each for n in nodes for each in (n.inputs[:1] if n.op is Op.CHANGED else n.inputs)}
    used.update(outputs)
    unused = (variable for number in count(1) if (variable := f"v{number}") not in taken)
    lines: list[tuple[Node | None, str]] = [(None, head)]
    for node in nodes:
        if node.op is Op.INPUT or (outputs and node.op in _SCAFFOLDING and node not in used):
            continue
        try:
            text = show_node(node, [_name(operand, names) for operand in node.inputs])
        except (LookupError, TypeError):  # a malformed node, shown by `Graph.check`
            text = f"{node.op}(?)"
        if not (isinstance(node, Write) or node.op is Op.GUARD) or (
            node in used and node.op in (Op.MUTATE, Op.OUTPUT)
        ):
            names[node] = next(unused)
            text = f"{names[node]} = {text}"
        elif node in used:
            names[node] = "None"  # what `__setitem__` and its like return
        lines.append((node, text))
    values = ", ".join(_name(node, names) for node in outputs)
    if outputs or len(lines) == 1:
        lines.append((None, f"{'raise' if raises else 'return'} {values}" if outputs else "pass"))
    return lines


def _name(node: Node, names: dict[Node, str]) -> str:
    return show_constant(node) if node.op is Op.CONST else names.get(node, "?")


def show_graph(name: str, nodes: Sequence[Node], outputs: Sequence[Node], raises: bool) -> str:
    return "\n    ".join(
        f"{text:<43} # line {node.location.line}" if node and node.location.line else text
        for node, text in listing(name, nodes, outputs, raises)
    )
