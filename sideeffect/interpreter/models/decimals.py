"""`decimal`. Arithmetic that looks pure sets the flags of the thread's context, so that is logged
as soon as C code is given a decimal."""

from functools import partial
from sys import modules
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.interpreter import attributes, reads, stores
from sideeffect.interpreter.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.models.support import as_any_type, is_old, own_log, record_call
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.record.logs import Log, Replay, State, StateLog
from sideeffect.record.states import c_base
from sideeffect.rules.common import IGNORES, KEEP, READ, WRITE, builds, changes

_SETTINGS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_READS = builds(rest=KEEP)


def _signals(context: Any, name: str) -> list[Any]:
    signals = c_base(context, "decimal.Context").__getattribute__(context, name)
    return [signal for signal in signals if signals[signal]]


def _get(context: Any) -> list[object]:
    base = c_base(context, "decimal.Context")
    settings = [vars(base)[name].__get__(context) for name in _SETTINGS]
    return [*settings, tuple(_signals(context, "flags")), tuple(_signals(context, "traps"))]


def _put(context: Any, state: list[Any]) -> Replay:
    base = c_base(context, "decimal.Context")
    return ((base.__init__, context, *state[:-2], list(state[-2]), list(state[-1])),)


def _raise_flags(context: Any, flags: list[Any]) -> None:
    state = _get(context)
    function, *args = _put(context, [*state[:-2], {*state[-2], *flags}, state[-1]])[0]  # type: ignore[misc]
    function(*args)


class ContextLog(StateLog):
    """Unless the program has used it by name (`whole`), flags raised since make no commit stale."""

    __slots__ = ("raised",)

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        super().__init__(target, node, old, State(_get, _put, replayed=False))
        self.copy = _get(target) if old else None
        self.raised = _signals(target, "flags")

    def save(self, method: str, args: Any) -> None:
        self.whole = True

    def observe(self) -> list[object]:
        state = _get(self.target)
        if not self.whole:
            state[-2] = tuple(flag for flag in self.raised if flag in state[-2])  # type: ignore[operator]
        return state

    def prepare_commit(self) -> None:
        self.copy = _get(self.target)

    def final_state(self) -> Replay:
        return _put(self.target, _get(self.target))


def _log_context(m: Machine, node: Node) -> ContextLog:
    log = m.record.logs.get(id(node.value))
    if log is None:
        log = m.record.logs[id(node.value)] = ContextLog(node.value, node, is_old(m, node.value))
        m.record.keep(log)
        if log.old:
            m.finishers.append(partial(_replay_flags, m, log))
    return log


def _replay_flags(m: Machine, log: ContextLog) -> None:
    flags = [flag for flag in _signals(log.target, "flags") if flag not in log.raised]
    if flags:
        record_call(m, log, (const(_raise_flags), log.node), (_raise_flags, log.target, flags))


def _current() -> Node:
    return const(_module().getcontext(), "decimal.getcontext()")


def _module() -> Any:
    return modules.get("_decimal") or modules["decimal"]


def _watch(m: Machine, number: object = None) -> None:
    m.unguarded("uses the decimal context")
    loaded = modules.keys() & {"_decimal", "decimal"}
    if not loaded or not (number is None or is_subclass(type(number), _module().Decimal)):
        m.refuse(Code.INTROSPECTION, "a decimal is from a module that is not in sys.modules")
    _log_context(m, _current())


reads.SIGHTINGS["decimal.Decimal"] = _watch


@model("decimal.*", "*")
def _any_method(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    _prepare(m, *args, **kwargs)
    return as_any_type(m, function, args, kwargs)


def _prepare(m: Machine, /, *args: Node, **kwargs: Node) -> None:
    _watch(m)
    for node in (*args, *kwargs.values()):
        if "decimal.Context" in reads.c_bases(m.shape(type(node.value))):
            _log_context(m, node)


@model("decimal.Context", "__getattribute__")
def _get_field(m: Machine, function: Any, context: Node, name: Node, /) -> Node:
    log = _log_context(m, context)
    if name.value not in ("flags", "traps"):
        found = attributes.find_in_instance(m, context, m.shape_of(context), name.value)
        return found or m.fail(function, context, name)
    # These are views, which do not say whose they are.
    log.whole = True
    signals = m.native(function, _READS, (context, name), {})
    signals.op, signals.inputs, signals.detail = Op.ATTR, (context,), name.value
    m.record.logs[id(signals.value)] = log
    return signals


@model("decimal.Context", "__setattr__ __delattr__")
def _set_field(m: Machine, function: Any, context: Node, name: Node, /, *value: Node) -> Node:
    if not value or type(name.value) is not str:
        m.fail(function, context, name, *value)
    if name.value not in (*_SETTINGS, "flags", "traps"):
        stores.store(m, function, context, m.shape_of(context), name.value, value[0], False)
        return NONE
    _log_context(m, context)
    return m.native(function, changes(WRITE, READ, READ), (context, name, *value), {})


class CurrentLog(Log):
    """Which context is the thread's. `target` is the `contextvars.Context` entered, or None."""

    __slots__ = ("first",)

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        super().__init__(target, node, old and target is None)
        self.first = _current().value

    def undo(self) -> None:
        if _current().value is not self.first:
            _module().setcontext(self.first)

    def observe(self) -> list[object]:
        return [_current().value]


def _current_log(m: Machine) -> CurrentLog:
    entered = m.notes.get("context")
    return own_log(m, CurrentLog, const(entered, "decimal.getcontext()"))


@model("_decimal", "getcontext")
def _getcontext(m: Machine, _: Any, /) -> Node:
    _current_log(m)
    return _log_context(m, _current()).node


def _switch(m: Machine, context: Node, traits: int) -> None:
    entered = m.notes.get("context")
    if entered is not None and is_old(m, entered):
        m.refuse(Code.OPAQUE_STORE, "the decimal context is replaced inside the caller's Context")
    log, setcontext = _current_log(m), _module().setcontext
    m.native(setcontext, IGNORES, (context,), {})
    if _current().value is not context.value:  # a template is copied
        m.record.born[id(_current().value)] = _current().value
    _watch(m)
    record_call(m, log, (const(setcontext), context), (setcontext, _current().value), traits)


@model("_decimal", "setcontext")
def _setcontext(m: Machine, _: Any, context: Node, /) -> Node:
    _switch(m, context, 0)
    return NONE


@model("_decimal", "localcontext")
def _localcontext(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    _prepare(m, *args, **kwargs)
    _current_log(m)
    manager = m.native(function, builds(), args, kwargs)
    outer = _current()
    try:  # entering is the only way to get at its context
        local = manager.value.__enter__()
    finally:
        manager.value.__exit__(None, None, None)
    m.record.born[id(local)] = local
    m.notes["decimal manager", id(manager.value)] = (m.foreign(local, "context", manager), outer)
    return manager


@model("decimal.ContextManager", "__enter__ __exit__")
def _manage(m: Machine, function: Any, manager: Node, /, *_: Node) -> Node:
    contexts = m.notes.get(("decimal manager", id(manager.value)))
    if contexts is None:
        m.refuse(Code.OPAQUE_STORE, "a `localcontext()` that was made before the call is used")
    entering = function.__name__ == "__enter__"
    _switch(m, contexts[not entering], QUIET)
    return contexts[0] if entering else NONE
