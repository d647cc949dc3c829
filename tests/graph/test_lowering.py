"""The lowering, against the opcodes and the standard library of the running CPython."""

import opcode

from lowering_checks import check, compile_file, nested, standard_library

from sideeffect.graph import instructions as ins
from sideeffect.graph.lowering import lower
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
