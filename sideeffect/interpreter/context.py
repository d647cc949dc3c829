"""The operations of `rules.Context` that the machine has only for the sake of models.

`rules/context.py` says what each does.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FunctionType, WrapperDescriptorType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, Write, const
from sideeffect.interpreter.boundary import callbacks
from sideeffect.interpreter.frames import program_frame, program_of, traced
from sideeffect.interpreter.language import attributes, stores
from sideeffect.interpreter.language.reachability import Heap, in_reach
from sideeffect.interpreter.memory import DONE, LOCAL, QUIET
from sideeffect.record.logs import DictLog, MemberLog
from sideeffect.rules import Action, Args, Kwargs, Log, Rule
from sideeffect.rules.keywords import in_any_form
from sideeffect.rules.stubs import unpatched

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

L = TypeVar("L", bound=Log)


# Operations


def special(m: "Machine", cls: type, name: str) -> Node | None:
    return m.lookup(m.shape(cls), name)


def plain_attribute(
    m: "Machine", slot: WrapperDescriptorType, owner: Node, name: Node, *value: Node
) -> Node:
    shape = m.shape_of(owner)
    if not value:
        found = attributes.find_in_instance(m, owner, shape, m.pin(name))
        return found or m.fail(slot, owner, name)
    stores.store(m, slot, owner, shape, m.pin(name), value[0], False)
    return NONE


def each(m: "Machine", iterable: Node) -> Iterator[Node]:
    iterator = m.iterate(iterable)
    while (item := m.advance(iterator)) is not None:
        yield item
        m.spend(1)


def trace(m: "Machine", function: Node, args: Args, kwargs: Kwargs) -> Node:
    return m.enter(function, program_of(m.open(function)), args, kwargs)


def stand_in(m: "Machine", function: Callable[..., object]) -> Node:
    return traced(function)


def caller_globals(m: "Machine") -> Mapping[str, object]:
    frame = program_frame(m)
    return {} if frame is None else frame.globals.value


# The boundary with C


def untraced(m: "Machine", function: Node, rule: Rule, args: Args, kwargs: Kwargs) -> Node:
    original: FunctionType = m.pin(function)
    if rule.action in (Action.PURE, Action.OBSERVES, Action.MUTATES):
        return m.native(unpatched(original), in_any_form(rule, original), args, kwargs)
    return m.declared(original, rule).call(m, args, kwargs)


def to_c(m: "Machine", node: Node) -> None:
    m.known[id(node.value)] = node


def callback(m: "Machine", function: object) -> Callable[..., object]:
    return callbacks.Trampoline(function)


def expect(m: "Machine", cls: type, *names: str) -> None:
    for name in names:
        callbacks.expect(m, (m.special(cls, name) or NONE).value)


# Recording


def is_old(m: "Machine", value: object) -> bool:
    return id(value) not in m.record.new


def adopt(m: "Machine", value: object) -> None:
    m.record.new[id(value)] = value


def log_of(m: "Machine", node: Node) -> Log | None:
    return m.record.log_of(node.value, node)


def logged(m: "Machine", value: object) -> Log | None:
    return m.record.logs.get(id(value))


def attach(m: "Machine", value: object, log: Log) -> None:
    m.record.logs[id(value)] = log


class _CacheLog(DictLog):
    __slots__ = ()

    def observe(self) -> list[object]:
        return super().observe() if self.whole else []


class _CacheSlots(MemberLog):
    __slots__ = ()

    def observe(self) -> list[object]:
        return []


def log_as_cache(m: "Machine", mapping: Node) -> None:
    if not issubclass(type(mapping.value), dict):
        m.record.member_log(mapping).__class__ = _CacheSlots
        return
    log = _CacheLog(mapping.value, mapping, m.is_old(mapping.value))
    m.attach(mapping.value, log)
    m.keep(log)


def keep(m: "Machine", log: Log) -> None:
    m.record.keep(log)
    if type(log).stored is not Log.stored:
        m.state(Heap).holders[id(log)] = log


class _OwnLogs(dict[tuple[object, int], Log]):
    """By the kind of log, and the id of the object."""


def own_log(m: "Machine", kind: Callable[[Any, Node, bool], L], node: Node) -> L:
    logs, key = m.state(_OwnLogs), (kind, id(node.value))
    if key not in logs:
        logs[key] = kind(node.value, node, m.is_old(node.value))
        m.keep(logs[key])
    return cast(L, logs[key])


def record_call(
    m: "Machine", log: Log, shown: Args, replay: Sequence[object], traits: int = QUIET
) -> Write:
    traits |= 0 if log.old else LOCAL
    via = tuple(map(const, replay))
    write = Write(
        Op.MUTATE, tuple(shown), (), m.at, m.site, log.node, id(log), traits=traits, via=via
    )
    m.write(write)
    return write


def record_output(
    m: "Machine", owner: Node, text: str, replay: Sequence[object] = (), traits: int = 0
) -> Write:
    via = tuple(map(const, replay)) or None
    traits |= 0 if via else DONE
    shown = (const(print), owner, const(text))
    write = Write(Op.OUTPUT, shown, (), m.at, m.site, owner, 0, traits=traits, via=via)
    m.write(write)
    return write


@contextmanager
def quietly(m: "Machine") -> Iterator[None]:
    before = m.traits
    m.traits |= QUIET
    try:
        yield
    finally:
        m.traits = before


def forbid_undo(m: "Machine", message: str) -> None:
    hint = "Give the call a copy of that object if the commit may have to be undone."
    m.irreversible = m.diagnose(Code.IRREVERSIBLE, message, hint)


# The end of the call


def at_end(m: "Machine", check: Callable[[], None]) -> None:
    m.finishers.append(check)


def outliving(m: "Machine", objects: Iterable[object]) -> set[int]:
    return in_reach(m, (m.outcome.value, *m.held.values()), set(map(id, objects)))
