"""The code generator: from writes to the function that carries them out."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from inspect import CO_NESTED
from types import CellType, CodeType, FunctionType
from typing import cast

from sideeffect.codegen.emitter import Emitter
from sideeffect.codegen.stores import Loader, as_call, emit_write
from sideeffect.graph.nodes import Node, Write

MOST_UNROLLED = 400
"""More writes than this are replayed by a loop over a table, which is quicker to generate."""

_Step = tuple[str, tuple[object, ...]]


class _Script:
    """Stands in for an emitter, and notes what it is asked for. Equal steps give equal code."""

    def __init__(self) -> None:
        self.steps: list[_Step] = []

    def __getattr__(self, method: str) -> Callable[..., None]:
        add = self.steps.append

        def note(*args: object) -> None:
            add((method, args))

        setattr(self, method, note)
        return note


def generate_restore(
    name: str, file: str, writes: Sequence[Write], home: dict[str, object]
) -> tuple[FunctionType, list[Node]]:
    """The function, whose globals are `home`, and the nodes whose values its cells hold.

    Each value that the writes need is kept alive in a cell of its own, so all are in hand before
    the first store, and none is reached through a path that a store may change. The code holds
    no value, so calls that make the same kinds of write share it.
    """
    if len(writes) > MOST_UNROLLED:
        table = CellType(list(map(as_call, writes)))
        loop = _loop().replace(
            co_name=name, co_qualname=name, co_filename=file, co_firstlineno=_line(writes[0], file)
        )
        return FunctionType(loop, home, name, None, (table,)), []
    script = _Script()
    code = cast(Emitter, script)
    cells: dict[int, str] = {}
    held: list[Node] = []

    def load_value(node: Node) -> None:
        cell = cells.get(id(node.value))
        if cell is None:
            cell = cells[id(node.value)] = f"value_{len(held)}"
            held.append(node)
        code.load_cell(cell)

    loader = Loader(load_value, home)
    for write in writes:
        code.at(_line(write, file))
        emit_write(code, write, loader)
    closure = tuple([CellType(node.value) for node in held])
    return FunctionType(_assemble(name, file, tuple(script.steps)), home, name, None, closure), held


def _line(write: Write, file: str) -> int:
    """The innermost line of `file` that led to a write."""
    at, site = write.location, write.site
    while at.file != file and site is not None:
        at, site = site
    return at.line if at.file == file else write.location.line


@lru_cache(maxsize=128)
def _assemble(name: str, file: str, steps: tuple[_Step, ...]) -> CodeType:
    code = Emitter(name, file)
    for method, args in steps:
        getattr(code, method)(*args)
    code.load_const(None)
    code.return_()
    return _nested(code.assemble())


@cache
def _loop() -> CodeType:
    code = Emitter("restore", "")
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
    return _nested(code.assemble())


def _nested(code: CodeType) -> CodeType:
    """Without the GIL, a function that is not nested keeps its cells until a collection."""
    return code.replace(co_flags=code.co_flags | CO_NESTED)


def name_cells(function: FunctionType, labels: Sequence[str]) -> None:
    """Have the disassembly of a restore function call its values by these labels."""
    counts: dict[str, int] = {}
    names = []
    for label in labels:
        counts[label] = count = counts.get(label, 0) + 1
        names.append(label if count == 1 else f"{label} #{count}")
    if names:
        function.__code__ = function.__code__.replace(co_freevars=tuple(names))
