"""Opcodes that shuffle the stack, or read and write constants, locals, cells and namespaces."""

from sideeffect.graph import instructions as ins
from sideeffect.graph.lowering.builder import Builder
from sideeffect.graph.lowering.calls import produce_callee
from sideeffect.graph.lowering.table import lowers

_COMMON_CONSTANTS = (AssertionError, NotImplementedError, tuple, all, any)

# The stack


@lowers("NOP", "NOT_TAKEN", "COPY_FREE_VARS")
def nothing(b: Builder, arg: int) -> None:
    b.settle()


@lowers("RESUME")
def resume(b: Builder, arg: int) -> None:
    b.started = True
    b.settle()


@lowers("POP_TOP", "POP_ITER")
def pop_top(b: Builder, arg: int) -> None:
    b.stack.pop()
    b.settle()


@lowers("PUSH_NULL")
def push_null(b: Builder, arg: int) -> None:
    b.stack.append(None)


@lowers("COPY")
def copy(b: Builder, arg: int) -> None:
    b.stack.append(b.stack[-arg])


@lowers("SWAP")
def swap(b: Builder, arg: int) -> None:
    stack, base = b.stack, b.base
    low, high = len(stack) - arg, len(stack) - 1
    for index in range(low + 1, high + 1):
        if stack[index] is not None and base + low <= stack[index] < base + index:
            b.spill_entry(index)  # a copy of a slot that moves, or that would end up above it
    lower, upper = stack[low], stack[high]
    if lower == base + low and upper == base + high:
        b.quiet(ins.Swap(lower, upper))
    elif lower == base + low:
        b.quiet(ins.Move(base + high, lower))
        stack[low], stack[high] = upper, base + high
    elif upper == base + high:
        b.quiet(ins.Move(base + low, upper))
        stack[low], stack[high] = base + low, lower
    else:
        stack[low], stack[high] = upper, lower


# Constants


@lowers("LOAD_CONST")
def load_const(b: Builder, arg: int) -> None:
    b.stack.append(b.constant(b.code.co_consts[arg]))


@lowers("LOAD_SMALL_INT")
def load_small_int(b: Builder, arg: int) -> None:
    b.stack.append(b.constant(arg))


@lowers("LOAD_ASSERTION_ERROR")
def load_assertion_error(b: Builder, arg: int) -> None:
    b.stack.append(b.constant(_COMMON_CONSTANTS[0]))


@lowers("LOAD_COMMON_CONSTANT")
def load_common_constant(b: Builder, arg: int) -> None:
    b.stack.append(b.constant(_COMMON_CONSTANTS[arg]))


# Locals


@lowers("LOAD_FAST", since=12)
@lowers("LOAD_FAST_BORROW", "LOAD_CLOSURE")
def load_fast(b: Builder, arg: int) -> None:
    b.stack.append(arg)


@lowers("LOAD_FAST", until=11)
def load_fast_unproven(b: Builder, arg: int) -> None:
    if not b.bound >> arg & 1:
        b.emit(ins.CheckBound(arg))
        b.bound |= 1 << arg
    b.stack.append(arg)


@lowers("LOAD_FAST_CHECK")
def load_fast_check(b: Builder, arg: int) -> None:
    b.emit(ins.CheckBound(arg))
    b.stack.append(arg)


@lowers("LOAD_FAST_LOAD_FAST", "LOAD_FAST_BORROW_LOAD_FAST_BORROW")
def load_fast_twice(b: Builder, arg: int) -> None:
    b.stack += (arg >> 4, arg & 15)


@lowers("LOAD_FAST_AND_CLEAR")
def load_fast_and_clear(b: Builder, arg: int) -> None:
    b.spill_local(arg, len(b.stack))
    b.quiet(ins.Move(b.top(), arg))
    b.stack.append(b.top())
    b.quiet(ins.Clear(arg))


def _redirect(b: Builder, local: int) -> bool:
    """Have the last instruction put the top of the stack straight into `local`, if it can."""
    op, src = b.producer, b.stack[-1]
    if op is None or src != b.top() - 1 or local in b.stack:
        return False
    if type(op) is ins.Unpack:
        if src not in op.dsts or local in op.dsts:
            return False
        op.dsts = tuple([local if dst == src else dst for dst in op.dsts])
    elif op.dst == src:
        op.dst = local
    else:
        return False
    b.absorbed()
    return True


@lowers("STORE_FAST")
def store_fast(b: Builder, arg: int) -> None:
    if not _redirect(b, arg):
        b.spill_local(arg, len(b.stack) - 1)
        b.quiet(ins.Move(arg, b.stack[-1]))
    b.stack.pop()
    b.bound |= 1 << arg


@lowers("STORE_FAST_LOAD_FAST")
def store_fast_load_fast(b: Builder, arg: int) -> None:
    store_fast(b, arg >> 4)
    b.stack.append(arg & 15)


@lowers("STORE_FAST_STORE_FAST")
def store_fast_twice(b: Builder, arg: int) -> None:
    store_fast(b, arg >> 4)
    b.halfway()
    store_fast(b, arg & 15)


@lowers("DELETE_FAST")
def delete_fast(b: Builder, arg: int) -> None:
    b.spill_local(arg, len(b.stack))
    b.emit(ins.CheckBound(arg))
    b.quiet(ins.Clear(arg))
    b.bound &= ~(1 << arg)


# Cells


@lowers("MAKE_CELL")
def make_cell(b: Builder, arg: int) -> None:
    b.spill_local(arg, len(b.stack))
    b.quiet(ins.MakeCell(arg))


@lowers("LOAD_DEREF")
def load_deref(b: Builder, arg: int) -> None:
    b.produce(ins.LoadCell(b.top(), arg))


@lowers("STORE_DEREF")
def store_deref(b: Builder, arg: int) -> None:
    b.emit(ins.StoreCell(arg, b.stack.pop()))


@lowers("DELETE_DEREF")
def delete_deref(b: Builder, arg: int) -> None:
    b.emit(ins.DeleteCell(arg))


# Namespaces


@lowers("LOAD_GLOBAL")
def load_global(b: Builder, arg: int) -> None:
    op = ins.LoadGlobal(b.top(), b.code.co_names[arg >> 1])
    if arg & 1:
        produce_callee(b, op)
    else:
        b.produce(op)


@lowers("STORE_GLOBAL")
def store_global(b: Builder, arg: int) -> None:
    b.emit(ins.StoreGlobal(b.code.co_names[arg], b.stack.pop()))


@lowers("DELETE_GLOBAL")
def delete_global(b: Builder, arg: int) -> None:
    b.emit(ins.DeleteGlobal(b.code.co_names[arg]))


@lowers("LOAD_NAME")
def load_name(b: Builder, arg: int) -> None:
    b.produce(ins.LoadName(b.top(), b.code.co_names[arg], None, None))


@lowers("STORE_NAME")
def store_name(b: Builder, arg: int) -> None:
    b.emit(ins.StoreName(b.code.co_names[arg], b.stack.pop()))


@lowers("DELETE_NAME")
def delete_name(b: Builder, arg: int) -> None:
    b.emit(ins.DeleteName(b.code.co_names[arg]))


@lowers("LOAD_CLASSDEREF")
def load_classderef(b: Builder, arg: int) -> None:
    b.produce(ins.LoadName(b.top(), b.names[arg], None, arg))


@lowers("LOAD_FROM_DICT_OR_DEREF")
def load_from_dict_or_deref(b: Builder, arg: int) -> None:
    mapping = b.stack.pop()
    b.produce(ins.LoadName(b.top(), b.names[arg], mapping, arg))


@lowers("LOAD_FROM_DICT_OR_GLOBALS")
def load_from_dict_or_globals(b: Builder, arg: int) -> None:
    mapping = b.stack.pop()
    b.produce(ins.LoadName(b.top(), b.code.co_names[arg], mapping, None))


@lowers("IMPORT_NAME")
def import_name(b: Builder, arg: int) -> None:
    level, fromlist = b.take(2)
    b.produce(ins.Import(b.top(), b.code.co_names[arg], fromlist, level))


@lowers("IMPORT_FROM")
def import_from(b: Builder, arg: int) -> None:
    b.produce(ins.ImportFrom(b.top(), b.stack[-1], b.code.co_names[arg]))
