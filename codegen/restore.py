"""The code generator: from writes to the function that carries them out."""

from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any

from sideeffect.codegen.emitter import Emitter, Parameters, is_constant
from sideeffect.codegen.stores import Loader, as_call, emit_write
from sideeffect.graph.nodes import Node, Op, Write, call_stack

MOST_UNROLLED = 400
"""More writes than this are replayed by a loop over a table, which is quicker to generate."""


def generate_restore(
    name: str,
    file: str,
    writes: Sequence[Write],
    home: dict[str, Any],
    label: Callable[[Node], str],
) -> Callable[[], None]:
    """`home` becomes the function's globals, and `label` names a value in its disassembly.

    Each object that the writes need is kept alive in a cell of its own, so all are in hand before
    the first store, and none is reached through a path that a store may change.
    """
    if len(writes) > MOST_UNROLLED:
        return _generate_loop(name, file, writes)
    cells: dict[int, tuple[str, object]] = {}
    taken: set[str] = set()
    for write in writes:
        for node in write.operands():
            if not _is_literal(node) and id(node.value) not in cells:
                cells[id(node.value)] = (_fresh(label(node), taken), node.value)
    code = Emitter(name, file, Parameters(), free=[cell for cell, _ in cells.values()])

    def load_value(node: Node) -> None:
        if _is_literal(node):
            code.load_const(node.value)
        else:
            code.load_cell(cells[id(node.value)][0])

    for write in writes:
        code.at(
            next(
                (at.line for at in call_stack(write.location, write.site) if at.file == file),
                write.location.line,
            )
        )
        emit_write(code, write, Loader(load_value, home))
    code.load_const(None)
    code.return_()
    closure = tuple(CellType(value) for _, value in cells.values())
    return FunctionType(code.assemble(), home, name, None, closure)


def _is_literal(node: Node) -> bool:
    """Equal constants are merged, so only those whose identity cannot matter may be constants."""
    value = node.value
    if type(value) is int and -5 <= value <= 256:
        return True
    return (node.op is Op.CONST or value is None or type(value) is bool) and (
        type(value) is not tuple and is_constant(value)
    )


def _fresh(name: str, taken: set[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    taken.add(candidate)
    return candidate


def _generate_loop(name: str, file: str, writes: Sequence[Write]) -> Callable[[], None]:
    code = Emitter(name, file, Parameters(), free=["effects"])
    code.at(writes[0].location.line)
    code.load_cell("effects")
    with code.for_each():
        code.unpack(2)
        code.store_local("function")
        code.store_local("arguments")
        code.before_callee()
        code.load_local("function")
        code.after_callee()
        code.load_local("arguments")
        code.call_star()
        code.pop()
    code.load_const(None)
    code.return_()
    return FunctionType(code.assemble(), {}, name, None, (CellType(list(map(as_call, writes))),))
