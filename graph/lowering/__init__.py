"""CPython 3.11-3.14 bytecode in, neutral instructions out.

`decode` reads a code object's tables, `builder` keeps the abstract stack and stamps the
instructions, and `names`, `values`, `calls` and `control` hold one small function per opcode.
`sketcher` is a builder that leaves out what only the tracer needs.
"""

from types import CodeType

from sideeffect.graph.instructions import Routine
from sideeffect.graph.lowering import calls, control, names, values  # noqa: F401 (fill the table)
from sideeffect.graph.lowering.builder import BoundTooEarly, Builder
from sideeffect.graph.lowering.sketcher import Sketcher

__all__ = ["lower", "sketch"]


def lower(code: CodeType) -> Routine:
    """Lower one code object of the running CPython. Nested code objects are left as they are."""
    return _build(Builder, code)


def sketch(code: CodeType) -> Routine:
    """Lower a code object cheaply, for code that will be read but never run.

    Instructions have no `offset` or `resume`, their locations have no columns, and only those that
    a jump or an exception leads to have `live`, which may include temporaries just dropped.
    """
    return _build(Sketcher, code)


def _build(builder: type[Builder], code: CodeType) -> Routine:
    try:
        return builder(code, trust_bound=True).run()
    except BoundTooEarly:
        return builder(code, trust_bound=False).run()
