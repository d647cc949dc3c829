"""The value graph in Graphviz's DOT language."""

from itertools import pairwise

from sideeffect.graph.nodes import Node, Op
from sideeffect.graph.preview import WIDTH, cut, printable
from sideeffect.graph.printer import listing
from sideeffect.record.effects import write_of
from sideeffect.view import CaptureView, Viewable, view_of

_HEAD = """\
  graph [fontname="monospace"];
  node [shape=box, style="rounded", fontname="monospace", fontsize=11];
  edge [color="#666666"];"""
_EFFECT = ', style="filled", fillcolor="#ffe9b3"'
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _quoted(*lines: str) -> str:
    """Graphviz reads both backslash escapes and HTML entities in a label."""
    return '"' + "\\n".join(cut(printable(line), WIDTH).translate(_ESCAPES) for line in lines) + '"'


def to_dot(capture: Viewable[CaptureView]) -> str:
    """An arrow leads from a value to its use. Effects are filled, and a dashed line orders them."""
    view = view_of(capture)
    graph = view.graph
    numbers: dict[Node, int] = {write_of(e): number for number, e in enumerate(view.effects, 1)}
    names = {node: f"n{index}" for index, node in enumerate(graph.nodes)}
    lines = [f"digraph {_quoted(graph.name)} {{", _HEAD]
    lines += [
        f"  {names[node]} [label={_quoted(node.detail)}, shape=ellipse];" for node in graph.inputs
    ]
    _, *statements, (_, end) = listing(graph.name, graph.nodes, graph.outputs, graph.raises)
    for node, text in statements:
        assert node is not None
        note = f"line {node.location.line}"
        if node in numbers:
            label = f"{_quoted(text, f'effect {numbers[node]}, {note}')}{_EFFECT}"
        else:
            label = _quoted(text, note)
        lines.append(f"  {names[node]} [label={label}];")
        lines += _arrows(node.inputs, names[node], names)
    lines += [
        f"  end [label={_quoted(end)}, shape=ellipse];",
        *_arrows(graph.outputs, "end", names),
    ]
    order = [names[write] for write in numbers]
    lines += [f"  {a} -> {b} [style=dashed];" for a, b in pairwise(order)]
    return "\n".join([*lines, "}"])


def _arrows(sources: tuple[Node, ...], user: str, names: dict[Node, str]) -> list[str]:
    used = dict.fromkeys(node for node in sources if node.op is not Op.CONST)
    return [f"  {names[node]} -> {user};" for node in used]
