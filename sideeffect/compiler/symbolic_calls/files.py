"""A dry run can put off the use of a file. Generated code cannot, so opening one is a break."""

from typing import TYPE_CHECKING

from sideeffect.compiler.call_table import substitutes
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine


@substitutes(open)
def _open(m: "JitMachine", _: object, /, *args: Node, **kwargs: Node) -> Node:
    m.refuse(
        Code.BARRIER,
        "the function calls `open`, and the use of a file cannot be compiled",
        "Use the file outside the compiled function, or let `jit` break here (strict=False).",
    )
