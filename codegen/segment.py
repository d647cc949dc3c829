"""The code of one segment of `jit`: guards, then the core, then the restore."""

import builtins
from collections.abc import Callable, Sequence
from functools import partial
from types import CodeType, FunctionType
from typing import NamedTuple

from sideeffect.codegen.emitter import Emitter, Parameters
from sideeffect.codegen.expressions import Expressions
from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Node, Op, Write, const

FILE = "<sideeffect.jit>"
MISS = "miss"
"""The global that a segment calls with its own arguments, and returns the result of, on a miss."""
FAILED = "failed"
"""The global that is first shown an exception, before that counts as a miss. It gives None."""
COUNTER = "replays"
"""The free variable in which a segment counts the calls that it has served."""
ENVIRONMENT = {"__builtins__": vars(builtins), "__tracebackhide__": True}
"""The globals that all generated code needs. C code that imports looks in its caller's builtins."""


class Core(NamedTuple):
    """A function that stands for some nodes, and those that have to wait for it."""

    function: Callable[..., Sequence[object]]
    inputs: Sequence[Node]
    outputs: Sequence[Node]
    after: Sequence[Node]


def generate_segment(
    name: str,
    parameters: Sequence[Node],
    nodes: Sequence[Node],
    core: Core | None,
    restore: Sequence[Write],
    result: Node,
    prefix: str,
    scope: Callable[[], Callable[[], object]] | None = None,
) -> tuple[CodeType, dict[str, object]]:
    """Code, and the globals that it needs, whose names contain `prefix`.

    Nothing older than the call changes before the restore, so an exception there is a miss too.
    `scope` is called before the guards, and its result once they have held or missed.
    """
    names = tuple(node.detail for node in parameters)
    code = Emitter(name, FILE, Parameters(positional=names), free=[COUNTER])
    kept = [result, *(operand for write in restore for operand in write.operands())]
    call: list[Node] = []
    if core is not None:
        # As a write, so that nothing is put off past it.
        inputs = (const(core.function, "core"), *core.inputs)
        call = [Write(Op.MUTATE, inputs, (), result.location, None, result, 0)]
    values = Expressions(
        code, prefix, [*nodes, *call, *(core.after if core else ())], [*kept, *call]
    )
    values.hold(kept)
    for node in parameters:
        values.bind(node, node.detail)
    miss, failed, missed = code.label(), code.label(), code.label()

    def leave_scope() -> None:
        if scope is not None:
            _call(code, partial(code.load_local, ".leave"), ".left")

    if scope is not None:
        values.constants[f"{prefix}scope"] = scope
        _call(code, partial(code.load_global, f"{prefix}scope"), ".leave")
    with code.on_exception(failed, keep=True):
        values.run([*nodes, *call], miss)
        if core is not None:
            values.load(call[0])
            code.unpack(len(core.outputs))
            for node in core.outputs:
                values.store(node)
            values.run(core.after, miss)
    leave_scope()
    values.run(restore)
    code.load_cell(COUNTER)
    code.load_const(1)
    code.binary("+")
    code.store_cell(COUNTER)
    values.load(result)
    code.return_()
    code.put_label(failed)
    code.store_local(".error")
    leave_scope()
    code.before_callee()
    code.load_global(FAILED)
    code.after_callee()
    code.load_local(".error")
    code.call(1)
    code.store_local(".error")
    code.jump(missed)
    code.put_label(miss)
    leave_scope()
    code.put_label(missed)
    _pass_on(code, names)
    return code.assemble(), values.constants


def _call(code: Emitter, load_callee: Callable[[], object], result: str) -> None:
    code.before_callee()
    load_callee()
    code.after_callee()
    code.call(0)
    code.store_local(result)


def _pass_on(code: Emitter, names: Sequence[str]) -> None:
    code.before_callee()
    code.load_global(MISS)
    code.after_callee()
    for name in names:
        code.load_local(name)
    code.call(len(names))
    code.return_()


def generate_miss(name: str, parameters: Parameters) -> CodeType:
    """A segment that serves no call."""
    code = Emitter(name, FILE, parameters, free=[COUNTER])
    _pass_on(code, parameters.names)
    return code.assemble()


def generate_core(
    graph: Graph, has_effects: Callable[[Node], bool]
) -> Callable[..., tuple[object, ...]]:
    """A function from the inputs of a graph with no writes to the tuple of its outputs.

    The nodes that have effects of a backend's own are computed in the order of the graph.
    """
    names = tuple(node.detail for node in graph.inputs)
    code = Emitter(graph.name, FILE, Parameters(positional=names))
    values = Expressions(code, "", graph.nodes, [*graph.outputs, *filter(has_effects, graph.nodes)])
    for node in graph.inputs:
        values.bind(node, node.detail)
    values.run(graph.nodes)
    values.load_all(graph.outputs).build(tuple, len(graph.outputs))
    code.return_()
    return FunctionType(code.assemble(), {**values.constants, **ENVIRONMENT})
