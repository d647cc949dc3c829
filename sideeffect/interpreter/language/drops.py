"""Finds the instruction at which the program lets go of a watched object.

One path to each such object is kept, from a register or an old object. Before each instruction,
only what could have broken a path is looked at: the registers of the running frame, the objects
that were written to, and those that C code may change unseen. A search follows only when a path is
broken.
"""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from operator import is_
from types import CellType, FunctionType, MethodType, TracebackType
from typing import TYPE_CHECKING, Any

from sideeffect.graph import instructions as ins
from sideeffect.graph.nodes import ATOMS, Node, Op, Write
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.language.finalizers import (
    Mortal,
    Mortals,
    bury,
    may_let_go,
    note_births,
)
from sideeffect.interpreter.language.reachability import (
    Heap,
    ReferencePath,
    Search,
    frees_last_first,
    held_by,
    value_in,
)
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules.log import Log
from sideeffect.rules.stubs import code_of

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_CHANGED_BY_WRITES = frozenset(
    map(
        id,
        (
            *(object, dict, list, tuple, set, frozenset, deque, OrderedDict, defaultdict, partial),
            *(CellType, FunctionType, MethodType, TracebackType, type, type(ins)),
        ),
    )
)
"""The ids of the C types whose instances let go of an object only by a recorded write."""
_LAST_OPERAND_FIRST = frees_last_first(is_)
_NOT_USED_UP = ("dst", "dsts", "target", "star", "iterator")
"""The fields of instructions that name no operand which the instruction takes off the stack."""
_LONGEST_GUESS = 50
_FOR_ONE_STEP = -1
"""In place of a register, for a root that holds only until its frame goes on."""


class _Visit:
    """A running frame, as it was before its last instruction."""

    __slots__ = ("anchors", "frame", "given_away", "handled", "in_c", "op", "registers")

    def __init__(self, frame: Frame | None) -> None:
        self.frame = frame
        self.op: ins.Instruction | None = None
        self.registers: list[Any] = []
        self.handled: Node | None = None
        self.anchors: dict[int, int] = {}
        """By the `id` of a root that a path starts from, the register that has it."""
        self.given_away: tuple[int, ...] = ()
        """The operands that CPython has moved into the frame of the function that is called."""
        self.in_c: list[object] = []
        """What has passed between the program and C code during this instruction."""

    def variables(self) -> range:
        return range(0 if self.frame is None else len(self.frame.program.routine.names))

    def holding(self) -> Iterable[int]:
        """The registers that hold a reference."""
        live = () if self.op is None else [r for r in self.op.live if r not in self.op.popped]
        return (*self.variables(), *(r for r in live if r not in self.given_away))

    def stack(self) -> tuple[list[Any], list[Any]]:
        """The temporaries as CPython would pop them: the last instruction's own, and the rest."""
        held = [r for r in self.holding() if r not in self.variables()]
        used = _registers_of(self.op) if self.op is not None and held else ()
        own = [self.registers[r] for r in held if r in used]
        rest = [self.registers[r] for r in reversed(held) if r not in used]
        return own[::-1] if _LAST_OPERAND_FIRST else own, rest

    def let_go(self, frame: Frame) -> list[object]:
        """All that the last instruction, and the pops that follow it, may have let go of."""
        own, rest = self.stack()
        nodes = [*own, self.handled, *(self.registers[r] for r in self.variables())]
        if (result := getattr(self.op, "dst", None)) is not None:
            nodes += {frame.registers[result]} - {self.registers[result]}
        return _values((*nodes, *rest))

    def left(self) -> list[object]:
        """All that the frame lets go of as it ends. A result outlasts the variables."""
        own, rest = map(_values, self.stack())
        if type(self.op) is ins.Return:
            return [*rest, self.frame, *own]
        return [*own, *rest, self.frame]


def _registers_of(op: ins.Instruction) -> set[object]:
    names = getattr(type(op), "__slots__", ())
    fields = [getattr(op, name) for name in names if name not in _NOT_USED_UP]
    fields += [item for field in fields if type(field) is tuple for item in field]
    return {field for field in fields if type(field) is int}


def _values(nodes: Iterable[Node | None]) -> list[object]:
    return [value_in(node) for node in nodes if node is not None]


_Roots = dict[int, tuple[object, _Visit, int]]
"""By its `id`: each root, with the frame and the register that have it."""


class _Holder:
    """An object that paths lead through. `leads` has the mortals behind each thing that it held."""

    __slots__ = ("held", "leads", "value")

    def __init__(self, value: object) -> None:
        self.value = value
        self.held: list[object] = []
        self.leads: dict[int, set[Mortal]] = {}


def _is_called_directly(frame: Frame, caller: _Visit) -> bool:
    if not isinstance(caller.op, ins.Call | ins.CallStar) or frame.program.hidden:
        return False
    callee: Node = caller.registers[caller.op.callee]
    function = callee.inputs[0].value if callee.op is Op.METHOD else callee.value
    function = function.__func__ if type(function) is MethodType else function
    return type(function) is FunctionType and code_of(function) is frame.program.code


class Watch:
    """The paths of one run."""

    def __init__(self) -> None:
        self.stack = [_Visit(None)]
        self.paths: dict[Mortal, ReferencePath] = {}
        self.rooted: dict[int, set[Mortal]] = {}
        """By the `id` of a root, the mortals whose paths start there."""
        self.holders: dict[int, _Holder] = {}
        self.opaque: dict[int, _Holder] = {}
        """The holders that may change with no write in the record."""
        self.writes_seen = self.new_seen = 0
        self.stored_in: dict[int, object] = {}
        """By the `id` of an object, the last one that it was put into."""
        self.loose: list[int] = []
        """The ids of roots that have lost their register."""
        self.lost: set[Mortal] = set()
        self.dropped: list[object] = []

    def step(self, m: "Machine", frame: Frame, op: ins.Instruction) -> None:
        """Called before each instruction."""
        visit = self.stack[-1]
        if visit.frame is not frame:
            visit = self._move_to(m, frame)
        last = visit.op
        if len(m.record.new) != self.new_seen:
            self._note_births(m, self.stack[-2] if last is None else visit)
        if visit.anchors:
            self._check_registers(visit, frame, op)
        self._check_holders(m)
        due = self._is_due(m)
        if due and last is not None:
            self.dropped += visit.let_go(frame)
        visit.op, visit.registers, visit.given_away = op, frame.registers.copy(), ()
        visit.handled = m.handling[-1]
        visit.in_c.clear()
        if due:
            at, m.at = m.at, m.at if last is None else last.location
            self._look(m)
            m.at = at
        self.dropped.clear()
        if type(op) is ins.Return or type(op) is ins.Yield:
            self._give_back(frame.registers[op.src], type(op) is ins.Yield)

    def catch_up(self, m: "Machine") -> None:
        """Frames have ended and no instruction follows: after a finalizer, or the whole call."""
        self._leave_until(m.frame)
        self.stack[-1].in_c.clear()
        self._note_births(m, _Visit(None))
        self._check_holders(m)
        if self._is_due(m):
            self._look(m)
        self.dropped.clear()

    def _is_due(self, m: "Machine") -> bool:
        return bool(self.loose or self.lost or (m.mortals and m.mortals.newborn))

    def _note_births(self, m: "Machine", maker: _Visit) -> None:
        new = m.record.new
        latest = list(islice(reversed(new.values()), len(new) - self.new_seen))
        self.new_seen = len(new)
        note_births(m, latest[::-1])
        if m.mortals is not None:  # a constructor's result may be in no register yet
            maker.in_c += [value for value in latest if id(value) in m.mortals.by_id]

    def _give_back(self, result: Node, yielded: bool) -> None:
        if type(result.value) not in ATOMS:
            for visit in reversed(self.stack[:-1]):
                visit.in_c.append(result.value)
                if not (yielded and type(visit.op) is ins.YieldFrom):
                    break

    # Frames

    def _move_to(self, m: "Machine", frame: Frame) -> _Visit:
        stack = self.stack
        entered: list[Frame] = []
        link: Frame | None = frame
        if stack[-1].frame is not frame.parent:
            running = {id(visit.frame) for visit in stack}
            while link is not None and id(link) not in running:
                entered.append(link)
                link = link.parent
        else:
            entered, link = [frame], frame.parent
        self._leave_until(link)
        for link in reversed(entered):
            self._enter(m, link)
        return stack[-1]

    def _leave_until(self, frame: Frame | None) -> None:
        while len(self.stack) > 1 and self.stack[-1].frame is not frame:
            visit = self.stack.pop()
            self.loose += visit.anchors
            if self.paths:
                self.dropped += visit.left()

    def _enter(self, m: "Machine", frame: Frame) -> None:
        caller, visit = self.stack[-1], _Visit(frame)
        self.stack.append(visit)
        if frame.program.code.co_flags & SUSPENDS:
            return
        if not _is_called_directly(frame, caller):
            nodes = (frame.registers[r] for r in visit.variables())
            caller.in_c += [n.value for n in nodes if n is not None and type(n.value) not in ATOMS]
            return
        op = caller.op
        if type(op) is ins.Call:
            caller.given_away = (op.callee, *op.args)
        elif type(op) is ins.CallStar:  # whether those are kept depends on the CPython
            caller.given_away = (op.callee, op.args, *(() if op.kwargs is None else (op.kwargs,)))
            caller.in_c += [value_in(caller.registers[r]) for r in caller.given_away]
        for key, register in list(caller.anchors.items()):
            if register in caller.given_away and register not in caller.variables():
                self.loose.append(key)
                del caller.anchors[key]

    # What may have broken a path

    def _check_registers(self, visit: _Visit, frame: Frame, op: ins.Instruction) -> None:
        registers, before, count = frame.registers, visit.registers, len(visit.variables())
        broken = [
            key
            for key, r in visit.anchors.items()
            if r < 0
            or registers[r] is not before[r]
            or (r >= count and (r not in op.live or r in op.popped))
        ]
        for key in broken:
            del visit.anchors[key]
        self.loose += broken

    def _check_holders(self, m: "Machine") -> None:
        writes, holders = m.record.writes, self.holders
        if len(writes) != self.writes_seen:
            for write in writes[self.writes_seen :]:
                self._note_store(m, write)
                for key in {id(write.owner.value), abs(write.place)}:
                    if key in holders and may_let_go(write):
                        self._check_holder(m, holders[key])
            self.writes_seen = len(writes)
        for holder in self.opaque.values():
            self._check_holder(m, holder)

    def _note_store(self, m: "Machine", write: Write) -> None:
        value, owner = write.inputs[-1].value, write.owner.value
        if type(value) not in ATOMS and value is not owner:
            log = m.record.logs.get(write.place)
            container = self.stored_in[id(value)] = owner if log is None else log.target
            if container is not owner:
                self.stored_in[id(container)] = owner

    def _check_holder(self, m: "Machine", holder: _Holder) -> None:
        held = held_by(m, holder.value)
        if len(held) != len(holder.held) or not all(map(is_, held, holder.held)):
            m.fuel -= len(held) >> 6
            kept = set(map(id, held))
            self.dropped += [value for value in holder.held if id(value) not in kept]
            for key in holder.leads.keys() - kept:
                self.lost |= holder.leads[key]
            holder.held = held

    # Finding new paths

    def _roots(self, m: "Machine", mortals: Mortals) -> Iterator[tuple[object, _Visit, int]]:
        """Outermost first, as those last longest."""
        for visit in self.stack:
            if (frame := visit.frame) is not None:
                for register in visit.holding():
                    node = frame.registers[register]
                    if node is not None and type(node.value) not in ATOMS:
                        yield value_in(node), visit, register
                if frame.namespace is not None:
                    yield frame.namespace.value, visit, _FOR_ONE_STEP
        top = self.stack[-1]
        for node in (m.outcome, *m.handling, *(entry[0] for entry in m.in_flight.values())):
            yield node.value, top, _FOR_ONE_STEP
        for values in mortals.pinned:
            for value in values:
                yield value, top, _FOR_ONE_STEP

    def _look(self, m: "Machine") -> None:
        """Find a path to each mortal that has none, and bury those that are out of reach."""
        mortals = m.mortals
        assert mortals is not None
        roots: _Roots = {}
        for root in self._roots(m, mortals):
            roots.setdefault(id(root[0]), root)
        lost = self._take_lost(mortals, roots)
        missing = self._search(m, roots, lost) if lost else None
        if missing:
            dropped, self.dropped = self.dropped, []
            frames = [visit.frame for visit in self.stack[1:]]
            values = [*(root[0] for root in roots.values()), *frames]
            reached = bury(m, values, dropped, partial(self.catch_up, m))
            mortals.newborn += [lost[key] for key in missing & reached]  # brought back to life

    def _take_lost(self, mortals: Mortals, roots: _Roots) -> dict[int, Mortal]:
        """Those that need a new path. It is enough that a root has moved to another register."""
        for key in self.loose:
            if key in roots and key in self.rooted:
                roots[key][1].anchors[key] = roots[key][2]
                for mortal in self.rooted[key]:
                    mortal.doubtful = False
            else:
                self.lost |= self.rooted.get(key, set())
        lost = (*self.lost, *mortals.newborn)
        self.loose, self.lost, mortals.newborn = [], set(), []
        for mortal in lost:
            self._forget(mortal)
        return {id(mortal.node.value): mortal for mortal in lost if _matters(mortal)}

    def _search(self, m: "Machine", roots: _Roots, lost: dict[int, Mortal]) -> set[int]:
        """Gives the ids of those that are out of reach. What C may hold is added to `roots`."""
        search, missing = Search(m), set(lost)
        if all(self._climb(m, search, roots, each.node.value) for each in lost.values()):
            missing.clear()
        else:
            search = Search(m)
        for value, _, _ in roots.values() if missing else ():
            search.extend((value,), missing)
        if missing:
            search.extend(m.state(Heap).lasting(m), missing)
        unsure = set(missing)
        for visit in self.stack if missing else ():
            search.extend(visit.in_c, missing)
            for value in visit.in_c:
                roots.setdefault(id(value), (value, visit, _FOR_ONE_STEP))
        for key in lost.keys() - missing:
            lost[key].doubtful = key in unsure
        self._route(m, search, roots, [lost[key] for key in lost.keys() - missing])
        return missing

    def _climb(self, m: "Machine", search: Search, roots: _Roots, value: object) -> bool:
        """Try the likeliest path, through whatever each object was last put into."""
        heap, chain_up = m.state(Heap), [value]
        heap.note_writes(m)
        while id(top := chain_up[-1]) not in roots and id(top) not in heap.holders:
            holder = self.stored_in.get(id(top))
            if holder is None or len(chain_up) > _LONGEST_GUESS:
                return False
            known = self.holders.get(id(holder))
            if known and id(top) in known.leads:
                held = known.held
            elif known and _ends_with(holder, top):
                held = [top, *known.held] if type(holder) is list else [*known.held, top]
            else:
                held = held_by(m, holder)
                m.fuel -= len(held) >> 6
                if id(top) not in map(id, held):
                    return False
            search.held[id(holder)] = held
            chain_up.append(holder)
        path: ReferencePath | None = None
        for item in reversed(chain_up):
            path = search.paths[id(item)] = (item, path)
        return True

    def _route(self, m: "Machine", search: Search, roots: _Roots, found: list[Mortal]) -> None:
        for mortal in found:
            path = self.paths[mortal] = search.paths[id(mortal.node.value)]
            while path[1] is not None:
                holder = self._holder(m, path[1][0])
                holder.held = search.held[id(holder.value)]
                holder.leads.setdefault(id(path[0]), set()).add(mortal)
                path = path[1]
            key = id(path[0])
            self.rooted.setdefault(key, set()).add(mortal)
            if key in roots:
                roots[key][1].anchors[key] = roots[key][2]

    def _holder(self, m: "Machine", value: object) -> _Holder:
        holder = self.holders.get(id(value))
        if holder is None:
            holder = self.holders[id(value)] = _Holder(value)
            if _may_change_unseen(m, type(value)):
                self.opaque[id(value)] = holder
        return holder

    def _forget(self, mortal: Mortal) -> None:
        path = self.paths.pop(mortal, None)
        while path is not None:
            key, path = id(path[0]), path[1]
            leads = self.rooted if path is None else self.holders[id(path[0])].leads
            leads[key].discard(mortal)
            if not leads[key]:
                del leads[key]
            if path is not None and not leads:
                del self.holders[id(path[0])]
                self.opaque.pop(id(path[0]), None)


def _ends_with(holder: Any, value: object) -> bool:
    """Whether a list or a dict has this last, which spares a look at all that it holds."""
    if type(holder) is dict:
        return next(reversed(holder.values()), None) is value
    return type(holder) is list and bool(holder) and holder[-1] is value


def _matters(mortal: Mortal) -> bool:
    return mortal.died is None and (mortal.generator is None or mortal.generator.frame is not None)


def _may_change_unseen(m: "Machine", cls: type) -> bool:
    if cls is Frame or is_subclass(cls, Log):
        return True
    base = next(base for base, _, fixed in m.shape(cls).bases if fixed)
    return id(base) not in _CHANGED_BY_WRITES and not is_subclass(cls, BaseException)
