"""A structural check of lowered code, shared by the lowering's tests."""

import dataclasses
import dis
import sysconfig
import warnings
from pathlib import Path
from types import CodeType

from sideeffect.graph import instructions as ins

NOT_REGISTERS = {"target", "star", "name", "names", "operator", "how", "conversion", "parked"}
NOT_REGISTERS |= {"negate", "when", "kind", "code", "opname", "dst", "dsts"}
NOT_LIBRARY = {"site-packages", "test"}
ENDS = (ins.Jump, ins.Return, ins.Raise, ins.Reraise, ins.Refuse)
READ_FIELDS = {
    cls: [field.name for field in dataclasses.fields(cls) if field.name not in NOT_REGISTERS]
    for cls in vars(ins).values()
    if dataclasses.is_dataclass(cls)
}


def reads(op):
    found = []
    for name in READ_FIELDS[type(op)]:
        value = getattr(op, name)
        found += value if isinstance(value, tuple) else [] if value is None else [value]
    return found


def writes(op):
    return op.dsts if isinstance(op, ins.Unpack) else (op.dst,) if hasattr(op, "dst") else ()


def nested(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def standard_library():
    root = Path(sysconfig.get_path("stdlib"))
    paths = [path.relative_to(root) for path in root.rglob("*.py")]
    return sorted(root / path for path in paths if not NOT_LIBRARY.intersection(path.parts))


def compile_file(path):
    """The file's code objects; none for the library's deliberately broken samples."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return list(nested(compile(path.read_bytes(), str(path), "exec", dont_inherit=True)))
        except (SyntaxError, ValueError):
            return []


def successors(index, op):
    """Each next instruction, with the registers written on the way there."""
    if op.handler:
        yield op.handler.target, (op.handler.caught,)
    if hasattr(op, "target"):
        yield op.target, ()
    if not isinstance(op, ENDS):
        yield index + 1, writes(op)


def check(routine):
    """Along every edge, what is live was live or written; only what is live is read."""
    ops, code = routine.instructions, routine.code
    fixed = {*range(len(routine.names)), *routine.constants}
    reached = {0}
    assert ops[0].live == ()
    for index, op in enumerate(ops):
        where = (code, index, type(op).__name__, op.offset)
        assert not isinstance(op, ins.Refuse), where
        assert op.location.line > 0, where
        assert code.co_code[op.offset] not in (0, dis.EXTENDED_ARG), where
        live = set(op.live)
        assert not live & fixed, where
        named = reads(op)
        for point in (op.resume, getattr(op, "parked", None)):
            named += [entry for entry in point.stack if entry is not None] if point else []
        assert all(entry in live or entry in fixed for entry in named), where
        for dst in writes(op):
            assert 0 <= dst < routine.size, where
            assert dst not in routine.constants, where
        for target, written in successors(index, op):
            assert 0 <= target < len(ops), where
            assert live.union(written).issuperset(ops[target].live), where
            reached.add(target)
    assert len(reached) == len(ops), code
