"""Turns a routine into the Python function that runs it in a draft.

Each register is a variable, `r0` and so on, that holds a bare value. Those of constants are the
function's globals, and those of free variables hold their cells. No text of the
program gets into the source but as the `repr` of a name.
"""

from collections.abc import Callable, Iterable
from operator import setitem
from typing import Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import MISSING
from sideeffect.graph.routine import Routine
from sideeffect.interpreter.drafts import calls, containers, names, values
from sideeffect.interpreter.drafts.draft import UnfitError, meet
from sideeffect.interpreter.fast_paths.calls import is_ordinary
from sideeffect.interpreter.fast_paths.compiling import block_starts, choice
from sideeffect.interpreter.fast_paths.templates import Spot, fill
from sideeffect.interpreter.frames import LONGEST_COMPILED, Program

_BY_OWN_NAME: tuple[Any, ...] = (
    *(UnfitError, calls.call, calls.format_, values.binary, values.unary, values.truth),
    *(names.load_builtin, names.store_global, names.store_cell, names.load_attr, names.store_attr),
    *(
        meet,
        setitem,
    ),
    *(containers.load_item, containers.store_item, containers.delete_item, containers.contains),
    *(containers.new_list, containers.new_dict, containers.new_text, containers.append),
    *(containers.start_loop, containers.first_key),
)
_NAMES = {each.__name__: each for each in _BY_OWN_NAME} | {"MISSING": MISSING, "UNBOUND": object()}
"""The globals of the generated source."""
_UNFIT = "raise UnfitError\n"
_FUNCTION = """
    def draft(d, function, args):
        $start
        tape = d.tape; instances = d.instances; space = function.__globals__; pc = 0
        while True:
            $blocks
    """
_STATEMENTS: dict[type[ins.Instruction], str] = {
    ins.Move: "r$dst = r$src",
    ins.Swap: "r$first, r$second = r$second, r$first",
    ins.Clear: "r$dst = UNBOUND",
    ins.CheckBound: "if r$src is UNBOUND: raise UnfitError",
    ins.LoadCell: "tape.append(r$dst := r$cell.cell_contents)",
    ins.StoreCell: "store_cell(d, r$cell, r$src)",
    ins.LoadGlobal: """
        if $name in space:
            tape.append(r$dst := space[$name])
        else:
            r$dst = load_builtin(d, function, $name)
        """,
    ins.StoreGlobal: "store_global(d, space, $name, r$src)",
    ins.LoadItem: "r$dst = load_item(d, r$owner, r$key)",
    ins.StoreItem: "store_item(d, r$owner, r$key, r$src)",
    ins.DeleteItem: "delete_item(d, r$owner, r$key)",
    ins.Unary: "r$dst = unary(d, $operator, r$src)",
    ins.Is: "r$dst = (r$left is r$right) is not $negate",
    ins.Contains: "r$dst = contains(d, r$container, r$item) is not $negate",
    ins.Jump: "$jump",
    ins.Branch: """
        if (r$src if r$src is True or r$src is False else truth(d, r$src)) is $when:
            $jump
        """,
    ins.GetIter: "r$dst = start_loop(d, r$src)",
    ins.ForIter: """
        loop = r$iterator; log = loop.log
        tape.append(v := next(loop.iterator, MISSING))
        if v is MISSING:
            if log is not None:
                log.sized = True
            $jump
        if log is not None:
            loop.count = count = loop.count + 1
            if log.reach < count:
                log.reach = count
        r$dst = v
        """,
    ins.Return: "return r$src",
}


def compile_draft(program: Program) -> Callable[..., object]:
    routine, code = program.routine, program.code
    if len(routine.instructions) > LONGEST_COMPILED or code.co_cellvars or not is_ordinary(code):
        return _unfit
    count = code.co_argcount + code.co_kwonlyargcount
    free = range(program.first_free, len(routine.names))
    others = [at for at in range(count, routine.size) if at not in routine.constants]
    start = [
        f"[{_listed(range(count))}] = args\n",
        "".join(f"r{at} = " for at in others) + "v = UNBOUND\n",
        *(f"r{at} = function.__closure__[{at - free.start}]\n" for at in free),
        _pay(routine.instructions),
    ]
    starts = block_starts(routine.instructions)
    blocks = list(map(range, starts, [*starts[1:], len(routine.instructions)]))
    text = choice(blocks, lambda block: _block(program, block))
    space: dict[str, Any] = _NAMES | {f"r{at}": value for at, value in routine.constants.items()}
    source = fill(_FUNCTION, start="".join(start), blocks=text)
    exec(compile(source, f"{__file__}:{code.co_qualname}", "exec"), space)
    draft: Callable[..., object] = space.pop("draft")
    return draft


def _unfit(*_: object) -> None:
    raise UnfitError


def _listed(registers: Iterable[int]) -> str:
    return "".join(f"r{at}, " for at in registers)


def _pay(instructions: Iterable[ins.Instruction]) -> str:
    """A routine pays for all its instructions as it starts, and a loop for each further round."""
    cost = sum(1 + len(getattr(op, "dsts", ())) for op in instructions)
    return f"d.fuel = fuel = d.fuel - {cost}\nif fuel < 0:\n    {_UNFIT}"


def _block(program: Program, block: range) -> str:
    routine, steps = program.routine, []
    met: dict[int, str] = {}  # for a register, the variable that has what `meet` gave for its value
    for pc in block:
        op, jump = routine.instructions[pc], ""
        if (target := getattr(op, "target", None)) is not None:
            jump = _pay(routine.instructions[target : pc + 1]) if target <= pc else ""
            jump += f"pc = {target}\ncontinue\n"
        spot = Spot(routine, pc, op, False, _UNFIT, jump)
        if isinstance(op, ins.LoadAttr | ins.StoreAttr):
            steps.append(_attribute(spot, met))
        elif type(op) in _STATEMENTS:
            steps.append(spot.fill(_STATEMENTS[type(op)]))
        else:
            steps.append(_TEMPLATES[type(op)](spot) if type(op) in _TEMPLATES else _UNFIT)
        if type(op) is ins.Move and op.src in met:
            met[op.dst] = met[op.src]
        else:
            for register in _written_by(op):
                met.pop(register, None)
    return "".join(steps) + f"pc = {block.stop}\n"


def _written_by(op: ins.Instruction) -> list[int]:
    single = [getattr(op, field) for field in ("dst", "first", "second") if hasattr(op, field)]
    return [*single, *getattr(op, "dsts", ())]


_LOAD_ATTR = """
    if $name in (x := $met[0]) and $name not in $met[1]:
        tape.append(r$dst := x[$name])
    else:
        r$dst = load_attr(d, $met, r$owner, $name)
    """
_STORE_ATTR = """
    x = $met[0]; v = x.get($name); t = type(v)
    if type(r$src) is t and (t is int or t is float or t is str) and $name not in $met[1]:
        $met[2].append((setitem, x, $name, v))
        x[$name] = r$src
        tape.append(v)
    else:
        store_attr(d, $met, r$owner, $name, r$src)
    """


def _attribute(s: Spot, met: dict[int, str]) -> str:
    """A draft does not know the attributes of `object`, which all have special names."""
    if s.op.name.startswith("__"):
        return _UNFIT
    text = ""
    if s.op.owner not in met:
        met[s.op.owner] = f"i{s.pc}"
        text = s.fill("$met = instances.get(id(r$owner)) or meet(d, r$owner)", met=f"i{s.pc}")
    template = _LOAD_ATTR if type(s.op) is ins.LoadAttr else _STORE_ATTR
    return text + s.fill(template, met=met[s.op.owner])


_TWO_OPERANDS = """
    if $test:
        tape.append(r$dst := r$left $symbol r$right)
    else:
        r$dst = binary(d, $operator, r$left, r$right)
    """


def _binary(s: Spot) -> str:
    left, right, symbol = s.op.left, s.op.right, s.op.operator.removesuffix("=")
    test = f"{s.is_number(left, f'r{left}')} and {s.is_number(right, f'r{right}')}"
    is_small = symbol in ("+", "-", "*", "/", "//", "%", "&", "|", "^", ">>")
    return s.fill(_TWO_OPERANDS, test=is_small and test, symbol=symbol)


def _compare(s: Spot) -> str:
    test = s.fill("(t := type(r$left)) is type(r$right) and (t is int or t is str or t is float)")
    return s.fill(_TWO_OPERANDS, test=test.strip(), symbol=s.op.operator)


def _build(s: Spot) -> str:
    items = s.op.items
    statement = {
        tuple: "tape.append(r$dst := ($all))",
        list: "r$dst = new_list(d, [$all])",
        dict: "r$dst = new_dict(d, ($keys), ($values))",
        str: "r$dst = new_text(d, ($all))",
    }.get(s.op.kind, _UNFIT)
    parts = {"all": items, "keys": items[::2], "values": items[1::2]}
    return s.fill(statement, **{name: _listed(each) for name, each in parts.items()})


def _collect(s: Spot) -> str:
    step = {"append": "append", "put": "store_item"}.get(s.op.how)
    return f"{step}(d, r{s.op.into}, {_listed(s.op.items)})\n" if step else _UNFIT


def _format(s: Spot) -> str:
    spec = "" if s.op.spec is None else f"r{s.op.spec}"
    return _UNFIT if s.op.conversion else s.fill("r$dst = format_(d, r$src, $spec)", spec=spec)


def _unpack(s: Spot) -> str:
    """The general handler recalls this."""
    template = "if type(r$src) is not tuple: raise UnfitError\n[$targets] = r$src"
    return _UNFIT if s.op.star is not None else s.fill(template, targets=_listed(s.op.dsts))


def _outer_callee(routine: Routine, pc: int) -> int | None:
    """The register of `f`, if this is the call of `g` in `f(g(x))`, whose result only `f` sees."""
    inner, outer = routine.instructions[pc], routine.instructions[pc + 1]
    if type(inner) is not ins.Call or type(outer) is not ins.Call or inner.names or outer.names:
        return None
    is_passed = outer.args == (inner.dst,) and len(routine.names) <= inner.dst != outer.callee
    return outer.callee if is_passed and len(inner.args) == 1 else None


def _call(s: Spot) -> str:
    """`next(iter(x))` is one step, as an iterator must not outlive a draft."""
    op = s.op
    split = len(op.args) - len(op.names)
    named = "".join(f"{n!r}: r{at}, " for n, at in zip(op.names, op.args[split:], strict=True))
    text = f"call(d, r{op.callee}, ({_listed(op.args[:split])}), {named and '{' + named + '}'})"
    if s.pc and _outer_callee(s.routine, s.pc - 1) is not None:
        text = f"first_key(d, source) if r{op.args[0]} is UNBOUND else {text}"
    if (outer := _outer_callee(s.routine, s.pc)) is None:
        return f"r{op.dst} = {text}\n"
    test = f"r{op.callee} is iter and r{outer} is next"
    return f"if {test}: source = r{op.args[0]}; r{op.dst} = UNBOUND\nelse: r{op.dst} = {text}\n"


_TEMPLATES: dict[type[ins.Instruction], Callable[[Spot], str]] = {
    ins.Binary: _binary,
    ins.Compare: _compare,
    ins.Build: _build,
    ins.Collect: _collect,
    ins.Format: _format,
    ins.Unpack: _unpack,
    ins.Call: _call,
}
