"""Opcodes that jump, loop, return, yield, raise and handle exceptions."""

from sideeffect.graph import instructions as ins
from sideeffect.graph.lowering.builder import Builder
from sideeffect.graph.lowering.table import MINOR, Lowerer, lowers, opcodes

_RESUME = opcodes("RESUME")

# Jumps


@lowers("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
def jump(b: Builder, arg: int) -> None:
    b.spill(len(b.stack))
    b.jump(ins.Jump(b.target(arg)))
    b.end()


def _pop_jump(when: bool) -> Lowerer:
    def lower(b: Builder, arg: int) -> None:
        b.spill(len(b.stack) - 1)
        b.jump(ins.Branch(b.stack.pop(), when, b.target(arg)))

    return lower


def _pop_jump_on_none(when: bool) -> Lowerer:
    def lower(b: Builder, arg: int) -> None:
        b.spill(len(b.stack) - 1)
        b.emit(ins.Is(b.scratch, b.stack.pop(), b.constant(None), False))
        b.jump(ins.Branch(b.scratch, when, b.target(arg)))

    return lower


def _jump_or_pop(when: bool) -> Lowerer:
    def lower(b: Builder, arg: int) -> None:
        b.spill(len(b.stack))
        b.jump(ins.Branch(b.stack[-1], when, b.target(arg)))
        b.stack.pop()

    return lower


for _prefix in ("POP_JUMP", "POP_JUMP_FORWARD", "POP_JUMP_BACKWARD"):
    lowers(_prefix + "_IF_TRUE")(_pop_jump(True))
    lowers(_prefix + "_IF_FALSE")(_pop_jump(False))
    lowers(_prefix + "_IF_NONE")(_pop_jump_on_none(True))
    lowers(_prefix + "_IF_NOT_NONE")(_pop_jump_on_none(False))
lowers("JUMP_IF_TRUE_OR_POP")(_jump_or_pop(True))
lowers("JUMP_IF_FALSE_OR_POP")(_jump_or_pop(False))


@lowers("GET_ITER")
def get_iter(b: Builder, arg: int) -> None:
    src = b.stack.pop()
    b.produce(ins.GetIter(b.top(), src))


@lowers("FOR_ITER")
def for_iter(b: Builder, arg: int) -> None:
    b.spill(len(b.stack))
    op = ins.ForIter(b.top(), b.stack[-1], b.target(arg))
    b.jump(op, depth=len(b.stack) - 1)
    b.stack.append(op.dst)
    b.producer = op


# Returning and yielding


@lowers("RETURN_VALUE")
def return_value(b: Builder, arg: int) -> None:
    b.quiet(ins.Return(b.stack.pop()))
    b.end()


@lowers("RETURN_CONST")
def return_const(b: Builder, arg: int) -> None:
    b.quiet(ins.Return(b.constant(b.code.co_consts[arg])))
    b.end()


@lowers("RETURN_GENERATOR")
def return_generator(b: Builder, arg: int) -> None:
    b.stack.append(b.constant(None))  # what the first `next()` sends


@lowers("YIELD_VALUE")
def yield_value(b: Builder, arg: int) -> None:
    src = b.stack.pop()
    b.produce(ins.Yield(b.top(), src, b.here(b.start)))
    if b.raw[b.following] in _RESUME:
        b.skip()


@lowers("SEND")
def send(b: Builder, arg: int) -> None:
    b.stack.pop()  # the None that starts the loop
    parked = b.here(b.following)
    src = b.stack.pop()
    b.produce(ins.YieldFrom(b.top(), src, parked))
    b.following = b.target(arg)
    if MINOR >= 12:
        b.skip()  # END_SEND


# Exceptions


@lowers("RAISE_VARARGS")
def raise_varargs(b: Builder, arg: int) -> None:
    src, cause, *_ = *b.take(arg), None, None
    b.emit(ins.Raise(src, cause))
    b.end()


@lowers("RERAISE")
def reraise(b: Builder, arg: int) -> None:
    b.emit(ins.Reraise(b.stack.pop()))
    b.end()


@lowers("PUSH_EXC_INFO")
def push_exc_info(b: Builder, arg: int) -> None:
    exception = b.stack.pop()
    saved = b.top()
    b.quiet(ins.Move(saved + 1, exception))
    b.quiet(ins.EnterExcept(saved, saved + 1))
    b.stack += (saved, saved + 1)
    b.handling += 1
    b.caught = False


@lowers("POP_EXCEPT")
def pop_except(b: Builder, arg: int) -> None:
    b.quiet(ins.LeaveExcept(b.stack.pop()))
    b.handling -= 1


@lowers("CHECK_EG_MATCH")
def check_eg_match(b: Builder, arg: int) -> None:
    b.emit(ins.Intrinsic(b.scratch, "split_group", b.take(2)))
    parts = (b.top(), b.top() + 1)
    b.quiet(ins.Unpack(parts, b.scratch, None))
    b.stack += parts


@lowers("END_ASYNC_FOR")
def end_async_for(b: Builder, arg: int) -> None:
    _, exception = b.take(2)
    b.emit(ins.Intrinsic(b.scratch, "end_async_for", (exception,)))
    b.caught = False
