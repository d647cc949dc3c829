"""`decimal`. Arithmetic that looks pure sets the flags of the thread's context, so that is logged
as soon as C code is given a decimal."""

from functools import cache, partial
from gc import get_referents
from importlib import import_module
from types import ModuleType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.graph.preview import full_name, mro_of
from sideeffect.interpreter.boundary import reads
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.language import attributes, stores
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.models.support import as_any_type, is_old, own_log, record_call
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.record.states import c_base
from sideeffect.rules.log import Log, Replay, State, StateLog
from sideeffect.rules.vocabulary import IGNORES, KEEP, READ, WRITE, builds, changes

_SETTINGS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_TYPES = ("decimal.Decimal", "decimal.Context")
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


def _module_of(function: Any) -> Any:
    """Of a function, method or type. Newer CPythons can load several, each with its own context."""
    owner = function if is_subclass(type(function), type) else None
    owner = owner or getattr(function, "__objclass__", None) or function.__self__
    if type(owner) is ModuleType:
        return owner
    home = next((base for base in reversed(mro_of(owner)) if full_name(base) in _TYPES), owner)
    held = get_referents(home)
    return next((item for item in held if type(item) is ModuleType), None) or _only_module()


@cache
def _only_module() -> ModuleType:
    """Where the types are static, every import gives the same module."""
    return import_module("_decimal")


def _current(module: Any) -> Node:
    return const(module.getcontext(), "decimal.getcontext()")


def _watch(m: Machine, module: Any, *args: Node) -> None:
    m.unguarded("uses the decimal context")
    _log_context(m, _current(module))
    for node in args:
        if "decimal.Context" in reads.c_bases(m.shape(type(node.value))):
            _log_context(m, node)


reads.SIGHTINGS["decimal.Decimal"] = lambda m, number: _watch(m, _module_of(type(number)))


@model("decimal.*", "*")
def _any_method(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    _watch(m, _module_of(function), *args, *kwargs.values())
    return as_any_type(m, function, args, kwargs)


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
    """Which context is the thread's. `target` is the module."""

    __slots__ = ("first",)

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.first = target.getcontext()

    def undo(self) -> None:
        if self.target.getcontext() is not self.first:
            self.target.setcontext(self.first)

    def observe(self) -> list[object]:
        return [self.target.getcontext()]


def _current_log(m: Machine, module: Any) -> CurrentLog:
    node = const(module, "decimal")
    if m.notes.get("context") is None:
        return own_log(m, CurrentLog, node)
    return CurrentLog(module, node, old=False)  # inside `contextvars.Context.run`


@model("_decimal", "getcontext")
def _getcontext(m: Machine, function: Any, /) -> Node:
    module = _module_of(function)
    _current_log(m, module)
    return _log_context(m, _current(module)).node


def _switch(m: Machine, module: Any, context: Node, traits: int) -> None:
    entered = m.notes.get("context")
    if entered is not None and is_old(m, entered):
        m.refuse(Code.OPAQUE_STORE, "the decimal context is replaced inside the caller's Context")
    log, setcontext = _current_log(m, module), module.setcontext
    m.native(setcontext, IGNORES, (context,), {})
    now = module.getcontext()
    if now is not context.value:  # a template is copied
        m.record.new[id(now)] = now
    _watch(m, module)
    record_call(m, log, (const(setcontext), context), (setcontext, now), traits)


@model("_decimal", "setcontext")
def _setcontext(m: Machine, function: Any, context: Node, /) -> Node:
    _switch(m, _module_of(function), context, 0)
    return NONE


@model("_decimal", "localcontext")
def _localcontext(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    module = _module_of(function)
    _watch(m, module, *args, *kwargs.values())
    _current_log(m, module)
    manager = m.native(function, builds(), args, kwargs)
    outer = _current(module)
    try:  # entering is the only way to get at its context
        local = manager.value.__enter__()
    finally:
        manager.value.__exit__(None, None, None)
    m.record.new[id(local)] = local
    m.notes["decimal manager", id(manager.value)] = (m.foreign(local, "context", manager), outer)
    return manager


@model("decimal.ContextManager", "__enter__ __exit__")
def _manage(m: Machine, function: Any, manager: Node, /, *_: Node) -> Node:
    contexts: tuple[Node, Node] | None = m.notes.get(("decimal manager", id(manager.value)))
    if contexts is None:
        m.refuse(Code.OPAQUE_STORE, "a `localcontext()` that was made before the call is used")
    entering = function.__name__ == "__enter__"
    _switch(m, _module_of(function), contexts[not entering], QUIET)
    return contexts[0] if entering else NONE
