"""One handler for each neutral instruction, apart from those of generators."""

from types import FunctionType
from typing import TYPE_CHECKING, Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.interpreter.boundary.callbacks import expect
from sideeffect.interpreter.frames import RETURNED, Frame, handles
from sideeffect.interpreter.language import (
    displays,
    exceptions,
    imports,
    iteration,
    names,
    operators,
)
from sideeffect.interpreter.language.intrinsics import INTRINSICS
from sideeffect.interpreter.signals import Barrier, Thrown
from sideeffect.record.record import CELL_CONTENTS

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


@handles(ins.Move)
def move(m: "Machine", frame: Frame, op: ins.Move) -> None:
    r = frame.registers
    r[op.dst] = r[op.src]


@handles(ins.Swap)
def swap(m: "Machine", frame: Frame, op: ins.Swap) -> None:
    r = frame.registers
    r[op.first], r[op.second] = r[op.second], r[op.first]


@handles(ins.Clear)
def clear(m: "Machine", frame: Frame, op: ins.Clear) -> None:
    frame.registers[op.dst] = None


@handles(ins.CheckBound)
def check_bound(m: "Machine", frame: Frame, op: ins.CheckBound) -> None:
    if frame.registers[op.src] is None:
        raise names.unbound(m, frame, op.src)


@handles(ins.MakeCell)
def make_cell(m: "Machine", frame: Frame, op: ins.MakeCell) -> None:
    r = frame.registers
    r[op.dst] = m.new_cell(r[op.dst], frame.program.routine.names[op.dst])


@handles(ins.LoadCell)
def load_cell(m: "Machine", frame: Frame, op: ins.LoadCell) -> None:
    frame.registers[op.dst] = names.load_cell(m, frame, op.cell)


@handles(ins.StoreCell)
def store_cell(m: "Machine", frame: Frame, op: ins.StoreCell) -> None:
    r, name = frame.registers, frame.program.routine.names[op.cell]
    m.store_member(r[op.cell], CELL_CONTENTS, r[op.src], name, Op.SET_CELL)


@handles(ins.DeleteCell)
def delete_cell(m: "Machine", frame: Frame, op: ins.DeleteCell) -> None:
    names.load_cell(m, frame, op.cell)
    name = frame.program.routine.names[op.cell]
    m.store_member(frame.registers[op.cell], CELL_CONTENTS, None, name, Op.SET_CELL)


@handles(ins.LoadGlobal)
def load_global(m: "Machine", frame: Frame, op: ins.LoadGlobal) -> None:
    frame.registers[op.dst] = names.load_global(m, frame, op.name)


@handles(ins.StoreGlobal)
def store_global(m: "Machine", frame: Frame, op: ins.StoreGlobal) -> None:
    space = frame.globals
    m.store(Op.SET_GLOBAL, space, space.value, op.name, frame.registers[op.src])


@handles(ins.DeleteGlobal)
def delete_global(m: "Machine", frame: Frame, op: ins.DeleteGlobal) -> None:
    space = frame.globals
    if m.load(Op.GLOBAL, space, space.value, op.name) is None:
        raise names.undefined(m, op.name)
    m.store(Op.SET_GLOBAL, space, space.value, op.name, None)


@handles(ins.LoadName)
def load_name(m: "Machine", frame: Frame, op: ins.LoadName) -> None:
    r = frame.registers
    found = names.find_in(m, frame.namespace if op.mapping is None else r[op.mapping], op.name)
    if found is None and op.cell is not None:
        found = names.load_cell(m, frame, op.cell)
    r[op.dst] = found or names.load_global(m, frame, op.name)


@handles(ins.StoreName)
def store_name(m: "Machine", frame: Frame, op: ins.StoreName) -> None:
    names.store_name(m, frame, op.name, frame.registers[op.src])


@handles(ins.DeleteName)
def delete_name(m: "Machine", frame: Frame, op: ins.DeleteName) -> None:
    try:
        names.store_name(m, frame, op.name, None)
    except Thrown:
        raise names.undefined(m, op.name) from None


@handles(ins.Import)
def import_(m: "Machine", frame: Frame, op: ins.Import) -> None:
    r = frame.registers
    r[op.dst] = imports.import_name(m, frame, op.name, r[op.fromlist], r[op.level])


@handles(ins.ImportFrom)
def import_from(m: "Machine", frame: Frame, op: ins.ImportFrom) -> None:
    r = frame.registers
    r[op.dst] = imports.import_from(m, r[op.module], op.name)


@handles(ins.LoadAttr)
def load_attr(m: "Machine", frame: Frame, op: ins.LoadAttr) -> None:
    r = frame.registers
    r[op.dst] = m.get_attr(r[op.owner], op.name)


@handles(ins.LoadSpecial)
def load_special(m: "Machine", frame: Frame, op: ins.LoadSpecial) -> None:
    owner = frame.registers[op.owner]
    shape = m.shape_of(owner)
    method = m.lookup(shape, op.name)
    if method is None:
        m.fail(_enter_later if op.name.startswith("__a") else _enter, owner)
    frame.registers[op.dst] = m.bind(method, owner, shape.target, op.name)


def _enter(manager: Any) -> None:
    with manager:
        pass


def _enter_later(manager: Any) -> None:
    async def enter() -> None:
        async with manager:
            pass

    enter().send(None)


@handles(ins.StoreAttr)
def store_attr(m: "Machine", frame: Frame, op: ins.StoreAttr) -> None:
    r = frame.registers
    m.set_attr(r[op.owner], op.name, r[op.src])


@handles(ins.DeleteAttr)
def delete_attr(m: "Machine", frame: Frame, op: ins.DeleteAttr) -> None:
    m.set_attr(frame.registers[op.owner], op.name, None)


@handles(ins.LoadItem)
def load_item(m: "Machine", frame: Frame, op: ins.LoadItem) -> None:
    r = frame.registers
    r[op.dst] = m.get_item(r[op.owner], r[op.key])


@handles(ins.StoreItem)
def store_item(m: "Machine", frame: Frame, op: ins.StoreItem) -> None:
    r = frame.registers
    m.set_item(r[op.owner], r[op.key], r[op.src])


@handles(ins.DeleteItem)
def delete_item(m: "Machine", frame: Frame, op: ins.DeleteItem) -> None:
    r = frame.registers
    m.set_item(r[op.owner], r[op.key], None)


@handles(ins.Unary)
def unary(m: "Machine", frame: Frame, op: ins.Unary) -> None:
    r = frame.registers
    r[op.dst] = m.unary(op.operator, r[op.src])


@handles(ins.Binary)
def binary(m: "Machine", frame: Frame, op: ins.Binary) -> None:
    r = frame.registers
    r[op.dst] = m.binary(op.operator, r[op.left], r[op.right])


@handles(ins.Compare)
def compare(m: "Machine", frame: Frame, op: ins.Compare) -> None:
    r = frame.registers
    r[op.dst] = m.compare(op.operator, r[op.left], r[op.right])


@handles(ins.Is)
def is_(m: "Machine", frame: Frame, op: ins.Is) -> None:
    r = frame.registers
    r[op.dst] = operators.identity(m, r[op.left], r[op.right], op.negate)


@handles(ins.Contains)
def contains(m: "Machine", frame: Frame, op: ins.Contains) -> None:
    r = frame.registers
    found = m.contains(r[op.container], r[op.item])
    r[op.dst] = m.unary("not", found) if op.negate else found


@handles(ins.Build)
def build(m: "Machine", frame: Frame, op: ins.Build) -> None:
    r = frame.registers
    r[op.dst] = displays.build(m, op.kind, [r[item] for item in op.items])


@handles(ins.Collect)
def collect(m: "Machine", frame: Frame, op: ins.Collect) -> None:
    r = frame.registers
    displays.COLLECTORS[op.how](m, r[op.into], *[r[item] for item in op.items])


@handles(ins.Format)
def format_(m: "Machine", frame: Frame, op: ins.Format) -> None:
    r = frame.registers
    value = r[op.src]
    if op.conversion:
        value = INTRINSICS[f"convert_{op.conversion}"](m, frame, value)
    spec = () if op.spec is None else (r[op.spec],)
    r[op.dst] = value if not spec and m.type_of(value) is str else m.call(_FORMAT, (value, *spec))


_FORMAT = const(format)


@handles(ins.Unpack)
def unpack(m: "Machine", frame: Frame, op: ins.Unpack) -> None:
    r = frame.registers
    for dst, node in zip(op.dsts, m.unpack(r[op.src], len(op.dsts), op.star), strict=True):
        r[dst] = node


@handles(ins.Intrinsic)
def intrinsic(m: "Machine", frame: Frame, op: ins.Intrinsic) -> None:
    r = frame.registers
    if op.name not in INTRINSICS:
        m.refuse(Code.UNSUPPORTED_INSTRUCTION, f"`{op.name}` cannot be traced")
    r[op.dst] = INTRINSICS[op.name](m, frame, *[r[arg] for arg in op.args])


@handles(ins.Jump)
def jump(m: "Machine", frame: Frame, op: ins.Jump) -> int:
    return op.target


@handles(ins.Branch)
def branch(m: "Machine", frame: Frame, op: ins.Branch) -> int | None:
    return op.target if m.truth(frame.registers[op.src]) == op.when else None


@handles(ins.GetIter)
def get_iter(m: "Machine", frame: Frame, op: ins.GetIter) -> None:
    r = frame.registers
    r[op.dst] = m.iterate(r[op.src])


@handles(ins.ForIter)
def for_iter(m: "Machine", frame: Frame, op: ins.ForIter) -> int | None:
    item = m.advance(frame.registers[op.iterator])
    if item is None:
        return op.target
    frame.registers[op.dst] = item
    return None


@handles(ins.Call)
def call(m: "Machine", frame: Frame, op: ins.Call) -> None:
    r = frame.registers
    args = [r[arg] for arg in op.args]
    split = len(args) - len(op.names)
    r[op.dst] = m.call(r[op.callee], args[:split], dict(zip(op.names, args[split:], strict=True)))


@handles(ins.CallStar)
def call_star(m: "Machine", frame: Frame, op: ins.CallStar) -> None:
    r = frame.registers
    callee = r[op.callee]
    if not iteration.is_iterable(m, r[op.args]):
        m.fail(displays.call_with, callee, r[op.args])
    args = iteration.drain_as(m, tuple, r[op.args])
    kwargs = {} if op.kwargs is None else displays.keywords(m, r[op.kwargs])
    r[op.dst] = m.call(callee, args, kwargs)


@handles(ins.MakeFunction)
def make_function(m: "Machine", frame: Frame, op: ins.MakeFunction) -> None:
    r = frame.registers
    defaults, closure = (NONE if part is None else r[part] for part in (op.defaults, op.closure))
    code = const(op.code, f"code_of_{op.code.co_name.strip('<>')}")
    function = m.make(FunctionType, code, frame.globals, NONE, defaults, closure)
    parts: dict[str, Node] = {}
    if op.kwdefaults is not None:
        parts["__kwdefaults__"] = r[op.kwdefaults]
    if op.annotations is not None:
        parts["__annotations__"] = m.build(dict, m.elements(r[op.annotations]))
    if op.annotate is not None:
        parts["__annotate__"] = r[op.annotate]
    for name, value in parts.items():
        m.store_member(function, FunctionType.__dict__[name], value, name, traits=0)
    if op.code in m.retry_state.called_from_c:
        expect(m, function.value)
    r[op.dst] = function


@handles(ins.Return)
def return_(m: "Machine", frame: Frame, op: ins.Return) -> int:
    frame.result = frame.registers[op.src]
    return RETURNED


@handles(ins.Raise)
def raise_(m: "Machine", frame: Frame, op: ins.Raise) -> None:
    r = frame.registers
    if op.src is None:
        current = exceptions.handled(m)
        if m.type_of(current) is type(None):
            raise m.error(RuntimeError, "No active exception to reraise")
        raise Thrown(current, passed_on=True)
    error = exceptions.instance_of(m, r[op.src], "exceptions must derive from BaseException")
    if op.cause is not None:
        cause = r[op.cause]
        if m.type_of(cause) is not type(None):
            complaint = "exception causes must derive from BaseException"
            cause = exceptions.instance_of(m, cause, complaint)
        exceptions.set_cause(m, error, cause)
    raise exceptions.thrown(m, error)


@handles(ins.Reraise)
def reraise(m: "Machine", frame: Frame, op: ins.Reraise) -> None:
    raise Thrown(frame.registers[op.src], passed_on=True)


@handles(ins.EnterExcept)
def enter_except(m: "Machine", frame: Frame, op: ins.EnterExcept) -> None:
    r = frame.registers
    r[op.dst], m.handling[-1] = m.handling[-1], r[op.src]


@handles(ins.LeaveExcept)
def leave_except(m: "Machine", frame: Frame, op: ins.LeaveExcept) -> None:
    m.handling[-1] = frame.registers[op.src]


@handles(ins.Refuse)
def refuse(m: "Machine", frame: Frame, op: ins.Refuse) -> None:
    diagnostic = m.diagnose(
        Code.UNSUPPORTED_INSTRUCTION, f"the instruction {op.opname} has no neutral form"
    )
    raise Barrier(diagnostic._replace(component="lowering", operation=op.opname))
