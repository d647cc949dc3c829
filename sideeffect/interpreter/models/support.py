"""What the models of libraries share: ways to record writes that a log of their own undoes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from sys import stdlib_module_names
from types import FunctionType
from typing import Any, TypeVar

from sideeffect.graph.nodes import Node, Op, Write, const
from sideeffect.interpreter.boundary.callees import MODELS
from sideeffect.interpreter.frames import program_of
from sideeffect.interpreter.language.calls import Args, Kwargs
from sideeffect.interpreter.language.lifetimes import in_reach
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import DONE, LOCAL, QUIET
from sideeffect.interpreter.process.patches import code_of
from sideeffect.rules import Action
from sideeffect.rules.log import Log

L = TypeVar("L", bound=Log)


@contextmanager
def quietly(m: Machine) -> Iterator[None]:
    """What is written meanwhile is undone and replayed, but not listed as an effect."""
    before = m.traits
    m.traits |= QUIET
    try:
        yield
    finally:
        m.traits = before


def enter(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """For an override: trace the function itself."""
    return m.enter(function, program_of(m.open(function)), args, kwargs)


def as_any_type(m: Machine, function: Any, args: Args, kwargs: Kwargs) -> Node | None:
    """For the model of a whole package: leave `__get__` and its like to the models for any type."""
    callee = m.resolve(function)
    if callee.name is None or callee.rule is None or callee.rule.action is not Action.MODELLED:
        return None
    entry = MODELS.get(("*", callee.name[1]))
    fits = entry is not None and entry.least <= len(args) <= entry.most and not kwargs
    return entry.body(m, function, *args) if entry and fits else None


def is_old(m: Machine, value: object) -> bool:
    return id(value) not in m.record.new


def is_standard(function: object) -> bool:
    """Whether this is a Python function of the standard library."""
    module = function.__globals__.get("__name__") if type(function) is FunctionType else None
    return type(module) is str and module.partition(".")[0] in stdlib_module_names


def cell_of(function: Any, name: str) -> Any:
    """A free variable of a function, or None if it has no such."""
    cells = dict(zip(code_of(function).co_freevars, function.__closure__ or (), strict=True))
    return cells[name].cell_contents if name in cells else None


def outlives(m: Machine, value: object) -> bool:
    """For a finisher: whether a new object may be reached after the call."""
    return bool(in_reach(m, (m.outcome.value,), {id(value)}))


def own_log(m: Machine, kind: Callable[[Any, Node, bool], L], node: Node) -> L:
    """The log of this kind for an object, which is made at its first use."""
    key = (kind, id(node.value))
    if key not in m.notes:
        m.notes[key] = log = kind(node.value, node, is_old(m, node.value))
        m.record.keep(log)
    found: L = m.notes[key]
    return found


def record_call(
    m: Machine, log: Log, shown: Sequence[Node], replay: Sequence[object], traits: int = QUIET
) -> Write:
    """Record a change to `log.target`: listed as the call `shown`, and committed by `replay`."""
    traits |= 0 if log.old else LOCAL
    via = tuple(map(const, replay))
    write = Write(
        Op.MUTATE, tuple(shown), (), m.at, m.site, log.node, id(log), traits=traits, via=via
    )
    m.write(write)
    return write


def record_output(
    m: Machine, owner: Node, text: str, replay: Sequence[object] = (), traits: int = 0
) -> Write:
    """Output that is listed as `text`. With no `replay`, quiet writes carry it out."""
    via = tuple(map(const, replay)) or None
    traits |= 0 if via else DONE
    shown = (const(print), owner, const(text))
    write = Write(Op.OUTPUT, shown, (), m.at, m.site, owner, 0, traits=traits, via=via)
    m.write(write)
    return write
