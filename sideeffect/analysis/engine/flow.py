"""Going through a function's neutral instructions, with a value in each register."""

from __future__ import annotations

from collections.abc import Callable
from heapq import heappop, heappush
from inspect import CO_GENERATOR
from typing import Any

from sideeffect.analysis.engine import (
    attributes,
    calls,
    containers,
    intrinsics,
    narrowing,
    native_calls,
    operators,
    overwrites,
    unpacking,
)
from sideeffect.analysis.engine.binding import DEFAULTS, KWDEFAULTS
from sideeffect.analysis.engine.containers import RESULT, iterate, touch
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source.entities import SUSPENDS, Class, Function, Unseen, Variable
from sideeffect.analysis.source.plans import Registers
from sideeffect.analysis.source.stdlib import is_standard
from sideeffect.analysis.source.values import (
    BOOL,
    ITEMS,
    KEYS,
    NUMBERS,
    TEXT,
    Arguments,
    New,
    Old,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.graph import instructions as ins
from sideeffect.record.kinds import Kind

CONTENTS = "<contents>"

_ENDS = frozenset({ins.Jump, ins.Return, ins.Raise, ins.Reraise, ins.Refuse})
_SHUFFLES = (ins.Move, ins.Swap, ins.LoadGlobal, ins.LoadCell)


def cell_step(name: str) -> str:
    return f"<cell {name}>"


class Walk:
    """One pass over a function, to a fixed point of its registers."""

    def __init__(self, f: Frame, function: Function, closure: New | None) -> None:
        self.f = f
        self.function = function
        self.closure = closure
        self.routine, self._initial, self._labels = f.program.plan(function.code)
        self.ops = self.routine.instructions
        self.returned: Value = ()
        self.yielded: Value = ()
        self.last_test: tuple[int, int, Value] = (-2, 0, ())
        """The index of the last call of `isinstance` on a variable, and its two arguments."""
        self.spreads: dict[Value, unpacking.Spread] = {}
        """For the lists that were built in the present block, and the tuples made of them."""
        self._entries: dict[int, Registers] = {}
        self._waiting: list[int] = []
        self._variables = range(len(self.routine.names))

    def run(self, arguments: list[Value]) -> Value:
        f, routine, code = self.f, self.routine, self.function.code
        registers = arguments + self._initial[len(arguments) :]
        free = code.co_freevars
        for register, name in enumerate(free, len(routine.names) - len(free)):
            cells = self.closure and f.own(self.closure, cell_step(name))
            registers[register] = cells or (Variable(self.function, name),)
        f.first = arguments[0] if arguments else ()
        self._entries[0] = registers
        self._waiting.append(0)
        while self._waiting and not (f.state.gaps and len(f.chain) > 1):
            self._block(heappop(self._waiting))
        if not code.co_flags & SUSPENDS:
            return self.returned
        # Its body counts as part of the call, whenever it runs.
        f.index, f.state.loops = -2, f.state.loops or f.caller is not None
        generator = f.new(form="generator")
        f.put(generator, ITEMS, self.yielded)
        f.put(generator, RESULT, self.returned)
        return (generator,)

    def _block(self, index: int) -> None:
        f, ops, labels = self.f, self.ops, self._labels
        registers = f.registers = self._entries[index].copy()
        guarded: tuple[object, object] = (None, None)
        first = index
        self.spreads.clear()
        while True:
            op: Any = ops[index]
            f.index, f.location = index, op.location
            if (handler := op.handler) is not None:
                below = registers[: handler.caught]
                if guarded != (handler, below):
                    guarded = (handler, below)
                    caught = registers.copy()
                    caught[handler.caught] = (f.program.caught.old(),)
                    self.reach(handler.target, caught)
            kind = type(op)
            result = _STEPS[kind](self, op, registers)
            if result is not None:
                registers[op.dst] = result
            index += 1
            if kind in _ENDS or index in labels:
                f.state.spend(index - first)
                if kind not in _ENDS:
                    self.reach(index, registers)
                return

    def reach(self, target: int, registers: Registers) -> None:
        if target <= self.f.index:
            self.f.state.loops = True
        entry = self._entries.get(target)
        changed = entry is None
        if entry is None:
            self._entries[target] = registers.copy()
        elif entry != registers:
            for register in (*self._variables, *self.ops[target].live):
                known, new = entry[register], registers[register]
                if known is not new and new:
                    merged = join(known, new) if known else new
                    if merged is not known:
                        entry[register], changed = merged, True
            # With the verdict settled, a loop is not worth another round.
            changed = changed and not (self.f.state.gaps and target <= self.f.index)
        if changed and target not in self._waiting:
            heappush(self._waiting, target)

    def instance_test(self, op: ins.Branch) -> tuple[int, list[Class]]:
        """For a branch on `isinstance(variable, classes)`, the variable and the classes."""
        index, variable, classes = self.last_test
        if index != self.f.index - 1 or self.f.index in self._labels:
            return 0, []
        call = self.ops[index]
        is_read = isinstance(call, ins.Call) and call.dst == op.src != variable
        return variable, narrowing.classes_tested(self.f, classes) if is_read else []

    def spread_in(self, register: int, r: Registers) -> unpacking.Spread | None:
        """Only a tuple is sure to be as it was built."""
        spread = None if self.f.program.is_nearsighted else self.spreads.get(r[register])
        return spread if spread and containers.is_a(self.f, r[register][0], tuple) else None

    def note_test(self, op: ins.Call, r: Registers) -> None:
        if op.args[0] in self._variables and not self.f.program.is_nearsighted:
            self.last_test = (self.f.index, op.args[0], r[op.args[1]])

    def written_out(self, op: ins.Collect, r: Registers) -> list[tuple[str, Value]]:
        """The entries with constant keys that follow a `**` in a dict display."""
        last = self.ops[self.f.index - 1]
        if type(last) is not ins.Build or last.dst != op.items[0] or self.f.index in self._labels:
            return []
        pairs = zip(last.items[::2], last.items[1::2], strict=True) if last.kind is dict else ()
        constants = self.routine.constants
        steps = [containers.step_for(constants[key]) for key, _ in pairs if key in constants]
        return [(step, containers.items(self.f, r[last.dst][0], step)) for step in steps]

    def step_for(self, register: int, registers: Registers) -> str:
        """The step to the item under the key in a register."""
        if register in self.routine.constants:
            return containers.step_for(self.routine.constants[register])
        key = registers[register]
        if key and all(containers.is_a(self.f, atom, slice) for atom in key):
            return containers.SLICE
        only = key[0] if len(key) == 1 else None
        return containers.step_for(only.text) if type(only) is Plain else ITEMS


Step = Callable[[Walk, Any, Registers], Value | None]
_STEPS: dict[type, Step] = {}


def _steps(*kinds: type) -> Callable[[Step], Step]:
    def register(step: Step) -> Step:
        _STEPS.update(dict.fromkeys(kinds, step))
        return step

    return register


_steps(ins.CheckBound, ins.LeaveExcept, ins.Reraise)(lambda w, op, r: None)
_steps(ins.Move, ins.GetIter)(lambda w, op, r: r[op.src])
_steps(ins.Clear, ins.EnterExcept)(lambda w, op, r: ())
_steps(ins.Is)(lambda w, op, r: BOOL)
_steps(ins.Unary)(lambda w, op, r: operators.unary(w.f, op.operator, r[op.src]))
_steps(ins.Contains)(lambda w, op, r: operators.contains(w.f, r[op.item], r[op.container]))
_steps(ins.LoadAttr)(lambda w, op, r: attributes.load(w.f, r[op.owner], op.name))
_steps(ins.DeleteAttr)(lambda w, op, r: attributes.store(w.f, r[op.owner], op.name, None))
_steps(ins.ImportFrom)(lambda w, op, r: attributes.load(w.f, r[op.module], op.name))
_steps(ins.Jump)(lambda w, op, r: w.reach(op.target, r))


@_steps(ins.Swap)
def _swap(w: Walk, op: ins.Swap, r: Registers) -> None:
    r[op.first], r[op.second] = r[op.second], r[op.first]


@_steps(ins.Refuse, ins.LoadName, ins.StoreName, ins.DeleteName)
def _refuse(w: Walk, op: ins.Instruction, r: Registers) -> Value | None:
    w.f.unknown(getattr(op, "opname", type(op).__name__), "it has no place in a function")
    return () if hasattr(op, "dst") else None


# Variables


@_steps(ins.MakeCell)
def _make_cell(w: Walk, op: ins.MakeCell, r: Registers) -> Value:
    cell = w.f.new(form="cell")
    w.f.put(cell, CONTENTS, r[op.dst])
    return (cell,)


@_steps(ins.LoadCell)
def _load_cell(w: Walk, op: ins.LoadCell, r: Registers) -> Value:
    f, result = w.f, Value()
    for cell in r[op.cell]:
        if type(cell) is Variable:
            root, value = f.program.variable(cell.function, cell.name)
            result = join(result, attributes.with_shadow(f, root, cell.name, value))
        elif type(cell) is New:
            result = join(result, f.own(cell, CONTENTS))
    return result


@_steps(ins.StoreCell, ins.DeleteCell)
def _store_cell(w: Walk, op: ins.StoreCell | ins.DeleteCell, r: Registers) -> None:
    f, stores = w.f, type(op) is ins.StoreCell
    value = r[op.src] if type(op) is ins.StoreCell else ()
    for cell in r[op.cell]:
        if type(cell) is Variable:
            root = f.program.variable(cell.function, cell.name)[0].old()
            f.write(root, Kind.SET_CELL if stores else Kind.DEL_CELL, "." + cell.name)
            f.keep(root, "." + cell.name, value)
        elif stores and type(cell) is New:
            f.put(cell, CONTENTS, value)


@_steps(ins.LoadGlobal)
def _load_global(w: Walk, op: ins.LoadGlobal, r: Registers) -> Value:
    module = w.function.module
    value = module.values.get(op.name) or w.f.program.global_value(module, op.name)
    return attributes.with_shadow(w.f, module.place, op.name, value)


@_steps(ins.StoreGlobal, ins.DeleteGlobal)
def _store_global(w: Walk, op: ins.StoreGlobal | ins.DeleteGlobal, r: Registers) -> None:
    value = r[op.src] if type(op) is ins.StoreGlobal else None
    attributes.store(w.f, (w.function.module,), op.name, value)


@_steps(ins.Import)
def _import(w: Walk, op: ins.Import, r: Registers) -> Value:
    level = w.routine.constants.get(op.level, 0)
    assert isinstance(level, int)
    top = w.routine.constants.get(op.fromlist) is None
    found = w.f.program.import_module(op.name, level, top, w.function.module)
    if type(found[0]) is Unseen and not is_standard(found[0].name):
        w.f.unknown(f"import {op.name}", "its source cannot be found, and may run any code")
    return found


# Attributes, items and operators


@_steps(ins.StoreAttr)
def _store_attr(w: Walk, op: ins.StoreAttr, r: Registers) -> None:
    attributes.store(w.f, r[op.owner], op.name, r[op.src])
    r[op.owner] = overwrites.after_store(w.f, r[op.owner], [("." + op.name, r[op.src])])


@_steps(ins.LoadItem)
def _load_item(w: Walk, op: ins.LoadItem, r: Registers) -> Value:
    return containers.load_item(w.f, r[op.owner], r[op.key], w.step_for(op.key, r))


@_steps(ins.StoreItem, ins.DeleteItem)
def _store_item(w: Walk, op: ins.StoreItem | ins.DeleteItem, r: Registers) -> None:
    value = r[op.src] if type(op) is ins.StoreItem else None
    step = w.step_for(op.key, r)
    containers.store_item(w.f, r[op.owner], r[op.key], step, value)
    if value and op.key in w.routine.constants:
        r[op.owner] = overwrites.after_store(w.f, r[op.owner], [(step, value)])


@_steps(ins.Binary)
def _binary(w: Walk, op: ins.Binary, r: Registers) -> Value:
    if op.operator[-1] != "=":
        return operators.binary(w.f, op.operator, r[op.left], r[op.right])
    stored_back = op.left >= len(w.routine.names) and op.dst >= len(w.routine.names)
    after = w.f.index + 1
    while type(w.ops[after]) in _SHUFFLES:
        after += 1
    store = w.ops[after]
    if type(store) is ins.StoreCell:
        stored_back = all(type(cell) is Variable for cell in r[store.cell])
    elif type(store) not in (ins.StoreAttr, ins.StoreItem, ins.StoreGlobal, ins.Build):
        stored_back = False
    return operators.in_place(w.f, op.operator, r[op.left], r[op.right], stored_back)


@_steps(ins.Compare)
def _compare(w: Walk, op: ins.Compare, r: Registers) -> Value:
    result = operators.compare(w.f, op.operator, r[op.left], r[op.right])
    if type(w.ops[w.f.index + 1]) is ins.Branch:
        for variable, other in ((op.left, op.right), (op.right, op.left)):
            is_number = r[other] and all(containers.is_a(w.f, a, NUMBERS) for a in r[other])
            if is_number:
                narrowing.note_tested(w.f, r[variable])
            if is_number and variable < len(w.routine.names) and op.operator[0] in "<>":
                r[variable] = narrowing.as_number(w.f, r[variable])
    return result


@_steps(ins.Format)
def _format(w: Walk, op: ins.Format, r: Registers) -> Value:
    touch(w.f, r[op.src], containers.PRINTING)
    return TEXT


@_steps(ins.Build)
def _build(w: Walk, op: ins.Build, r: Registers) -> Value:
    f = w.f
    if op.kind is str:
        return operators.text_after(r[op.items[0]]) if op.items else TEXT
    if op.kind is tuple and len(op.items) < 32:
        return (f.build_tuple(tuple([r[item] for item in op.items])),)
    if op.kind is not dict:
        items = union([r[item] for item in op.items])
        if op.kind is set:
            touch(f, items, containers.HASHING)
        made = (f.build(op.kind, items),)
        if op.kind is list:
            w.spreads[made] = unpacking.Spread(tuple([r[item] for item in op.items]))
        return made
    new = f.build(dict)
    for key, item in zip(op.items[::2], op.items[1::2], strict=True):
        _put(w, new, key, item, r)
    return (new,)


def _put(w: Walk, target: New, key: int, item: int, r: Registers) -> None:
    touch(w.f, r[key], containers.HASHING)
    w.f.put(target, KEYS, r[key])
    w.f.put(target, containers.field_for(target, w.step_for(key, r)), r[item])


@_steps(ins.Collect)
def _collect(w: Walk, op: ins.Collect, r: Registers) -> None:
    f, given = w.f, r[op.items[0]]
    for target in r[op.into]:
        assert type(target) is New  # A display collects into what it has just built.
        if op.how == "put":
            _put(w, target, op.items[0], op.items[1], r)
        elif op.how in ("update", "merge"):
            f.making = target.whole or target
            native_calls.merge(f, target, given)
            f.making = None
        else:
            items = iterate(f, given) if op.how in ("extend", "union") else given
            if op.how in ("add", "union"):
                touch(f, items, containers.HASHING)
            f.keep(target, ITEMS, items)
            if (spread := w.spreads.get(r[op.into])) is not None:
                row = unpacking.row_of(f, given) if op.how == "extend" else None
                w.spreads[r[op.into]] = spread.extend(row, items)
    if op.how == "update":
        r[op.into] = overwrites.after_store(f, overwrites.forget(r[op.into]), w.written_out(op, r))


@_steps(ins.Unpack)
def _unpack(w: Walk, op: ins.Unpack, r: Registers) -> None:
    f, count = w.f, len(op.dsts)
    rows = [a for a in r[op.src] if type(a) is New and a.length == count and op.star is None]
    others = iterate(f, tuple([atom for atom in r[op.src] if atom not in rows]))
    for position, dst in enumerate(op.dsts):
        found = union([others, *[containers.stored(f, row, f"[{position}]") for row in rows]])
        r[dst] = (f.build(list, found),) if position == op.star else found


# Control


@_steps(ins.Branch)
def _branch(w: Walk, op: ins.Branch, r: Registers) -> None:
    if r[op.src] and r[op.src] is not BOOL:
        narrowing.note_tested(w.f, r[op.src])
        touch(w.f, r[op.src], containers.TRUTH, deep=False)
    variable, classes = w.instance_test(op)
    if not classes:
        w.reach(op.target, r)
        return
    passed = narrowing.if_passed(w.f, r[variable], classes)
    failed = narrowing.if_failed(r[variable], classes)
    r[variable] = passed if op.when else failed
    w.reach(op.target, r)
    r[variable] = failed if op.when else passed


@_steps(ins.ForIter)
def _for_iter(w: Walk, op: ins.ForIter, r: Registers) -> Value:
    w.reach(op.target, r)
    return iterate(w.f, r[op.iterator])


@_steps(ins.Return)
def _return(w: Walk, op: ins.Return, r: Registers) -> None:
    w.returned = join(w.returned, r[op.src])


@_steps(ins.Yield)
def _yield(w: Walk, op: ins.Yield, r: Registers) -> Value:
    w.yielded = join(w.yielded, r[op.src])
    return (w.f.program.lost.old(),)


@_steps(ins.YieldFrom)
def _yield_from(w: Walk, op: ins.YieldFrom, r: Registers) -> Value:
    if w.function.code.co_flags & CO_GENERATOR:
        w.yielded = join(w.yielded, iterate(w.f, r[op.src]))
    lost = (w.f.program.lost.old(),)
    return union([w.f.own(atom, RESULT) if type(atom) is New else lost for atom in r[op.src]])


@_steps(ins.Raise)
def _raise(w: Walk, op: ins.Raise, r: Registers) -> None:
    for register in (op.src, op.cause):
        if register is not None:
            calls.call(w.f, tuple([a for a in r[register] if type(a) is Class]), Arguments())
    for atom in r[op.src] if op.src is not None and op.cause is not None else ():
        if type(atom) is Old and atom.place.kind != "lost" and atom.hint.form != "class":
            w.f.write(atom, Kind.SET_ATTR, ".__cause__")


@_steps(ins.Call)
def _call(w: Walk, op: ins.Call, r: Registers) -> Value:
    if not r[op.callee]:
        return ()
    values = tuple(map(r.__getitem__, op.args))
    if len(values) == 2 and r[op.callee] is w.f.program.builtins.values.get("isinstance"):
        w.note_test(op, r)
    arguments = Arguments.of(values, op.names) if op.names else Arguments(values)
    return calls.call(w.f, r[op.callee], arguments)


@_steps(ins.CallStar)
def _call_star(w: Walk, op: ins.CallStar, r: Registers) -> Value:
    f, given = w.f, r[op.args]
    if (row := unpacking.row_of(f, given)) is not None:
        arguments = Arguments(row)
    elif (spread := w.spread_in(op.args, r)) is not None:
        arguments = Arguments(spread.head, more=spread.tail)
    else:
        arguments = Arguments(more=iterate(f, given))
    if op.kwargs is not None:
        arguments.named, arguments.more_named = unpacking.keywords(f, r[op.kwargs])
    return calls.call(f, r[op.callee], arguments)


@_steps(ins.MakeFunction)
def _make_function(w: Walk, op: ins.MakeFunction, r: Registers) -> Value:
    f = w.f
    new = f.new(form="closure")
    new.function = w.function.inner(op.code)
    for step, register in ((DEFAULTS, op.defaults), (KWDEFAULTS, op.kwdefaults)):
        f.put(new, step, () if register is None else r[register])
    for cells in () if op.closure is None else r[op.closure]:
        for position, name in enumerate(op.code.co_freevars):
            f.put(new, cell_step(name), containers.items(f, cells, f"[{position}]"))
    return (new,)


@_steps(ins.LoadSpecial)
def _load_special(w: Walk, op: ins.LoadSpecial, r: Registers) -> Value:
    return attributes.load(w.f, r[op.owner], op.name)


@_steps(ins.Intrinsic)
def _intrinsic(w: Walk, op: ins.Intrinsic, r: Registers) -> Value:
    handler = intrinsics.INTRINSICS.get(op.name)
    if handler is not None:
        result = handler(w.f, *[r[register] for register in op.args])
        if op.name == "list_to_tuple" and (spread := w.spreads.get(r[op.args[0]])) is not None:
            w.spreads[result] = spread
        return result
    if op.name in ("build_class", "namespace", "import_star"):
        return w.f.unknown("class statement", "a class that is defined in a call is not followed")
    return native_calls.holder(w.f, union([r[register] for register in op.args]))
