"""CPython 3.11-3.14 bytecode in, neutral instructions out.

`decode` reads a code object's tables, `builder` keeps the abstract stack and stamps the
instructions, and `names`, `values`, `calls` and `control` hold one small function per opcode.
"""

from types import CodeType

from sideeffect.graph.instructions import Routine
from sideeffect.graph.lowering import calls, control, names, values  # noqa: F401 (fill the table)
from sideeffect.graph.lowering.builder import BoundTooEarly, Builder

__all__ = ["lower"]


def lower(code: CodeType) -> Routine:
    """Lower one code object of the running CPython. Nested code objects are left as they are."""
    try:
        return Builder(code, trust_bound=True).run()
    except BoundTooEarly:
        return Builder(code, trust_bound=False).run()
