"""The lowering, against the opcodes and the standard library of the running CPython."""

import opcode

import pytest
from lowering_checks import check, compile_file, nested, standard_library

from sideeffect.graph import instructions as ins
from sideeffect.graph.lowering import lower, sketch
from sideeffect.graph.lowering.table import LOWERERS, REFUSED

OPCODES = {name: number for name, number in opcode.opmap.items() if number < 256}
"""The higher numbers are the compiler's own, and never reach a code object."""

CHECK_EVERY = 16
"""All of the library is lowered; checking the result costs more, so one file in so many is."""

RARE_SYNTAX = """
async def every_statement(subject, /, *rest, key=None, **named):
    global outer
    async with subject as (first, *others), key:
        async for outer.item in subject:
            try:
                yield [await each async for each in rest if each]
            except* (KeyError, OSError) as group:
                raise ValueError(f"{group!r:>{key}}") from None
            finally:
                del named[first:others:2]
    match subject:
        case [0, *more] | {"k": None, **more} if more:
            assert key, more
        case int(real=0) | str():
            pass
"""


def is_refused(name):
    return name in REFUSED or name.startswith("INSTRUMENTED_")


def test_every_opcode_is_lowered_or_refused_by_name():
    lowered = {name for name, number in OPCODES.items() if LOWERERS[number] is not None}
    lowered.add("EXTENDED_ARG")  # The walk folds it into the next instruction's argument.
    assert [name for name in OPCODES if name not in lowered and not is_refused(name)] == []
    assert [name for name in lowered if is_refused(name)] == []


def test_a_refused_opcode_becomes_an_instruction_that_names_it():
    name = "PRINT_EXPR" if "PRINT_EXPR" in OPCODES else "INTERPRETER_EXIT"
    code = (lambda: None).__code__
    changed = code.replace(co_code=code.co_code[:2] + bytes([OPCODES[name], 0]) + code.co_code[4:])
    (only,) = lower(changed).instructions
    assert (type(only), only.opname) == (ins.Refuse, name)


def test_the_standard_library_lowers():
    count = 0
    for number, path in enumerate(standard_library()):
        for code in compile_file(path):
            routine = lower(code)
            assert ins.Refuse not in map(type, routine.instructions), code
            if number % CHECK_EVERY == 0:
                check(routine)
            count += 1
    assert count > 10_000


def test_rare_syntax_lowers():
    for code in nested(compile(RARE_SYNTAX, "<rare>", "exec")):
        check(lower(code))


def test_long_code_lowers():
    names = [f"v{number}" for number in range(300)]
    body = "".join(f"        {name} = x + {number}.5\n" for number, name in enumerate(names))
    source = f"def long(xs):\n    for x in xs:\n{body}    return {names[-1]}"
    routine = lower(compile(source, "<long>", "exec").co_consts[0])
    check(routine)
    sums = [op for op in routine.instructions if type(op) is ins.Binary]
    assert [routine.names[op.dst] for op in sums] == names
    assert [routine.constants[op.right] for op in sums] == [n + 0.5 for n in range(300)]


def test_a_store_keeps_its_operands_and_its_line():
    def store(owner, value):
        owner.name = value

    routine = lower(store.__code__)
    op, end = routine.instructions
    assert (type(op), op.name, type(end)) == (ins.StoreAttr, "name", ins.Return)
    assert (routine.names[op.owner], routine.names[op.src]) == ("owner", "value")
    assert op.location.line == store.__code__.co_firstlineno + 1


def test_a_sketch_has_the_same_instructions():
    def described(routine):
        ops = routine.instructions
        operands = [[getattr(op, name) for name in op.__slots__] for op in ops]
        notes = [(type(op), op.handler, op.location.line) for op in ops]
        return operands, notes, routine[2:]

    codes = list(nested(compile(RARE_SYNTAX, "<rare>", "exec")))
    for path in list(standard_library())[::CHECK_EVERY]:
        codes += compile_file(path)
    assert len(codes) > 500
    for code in codes:
        rough, full = sketch(code), lower(code)
        assert described(rough) == described(full), code
        entries = {op.target for op in full.instructions if hasattr(op, "target")}
        for index in entries | {op.handler.target for op in full.instructions if op.handler}:
            assert set(rough.instructions[index].live) >= set(full.instructions[index].live)


@pytest.mark.parametrize("lowering", [lower, sketch])
def test_code_without_a_line_table_is_on_its_first_line(lowering):
    code = (lambda x: x.name).__code__.replace(co_linetable=b"")
    assert [op.location.line for op in lowering(code).instructions] == [code.co_firstlineno] * 2
