"""`decimal`. Arithmetic that looks pure sets the flags of the thread's context, so that is logged
as soon as C code is given a decimal."""

from collections.abc import Callable
from functools import cache, partial
from gc import get_referents
from importlib import import_module
from types import ModuleType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.graph.preview import full_name, mro_of
from sideeffect.libraries.contextvars import Entered
from sideeffect.rules import (
    Attributes,
    Context,
    CType,
    Fact,
    Inert,
    Library,
    Log,
    Models,
    State,
    Static,
)
from sideeffect.rules.log import QUIET, Replay, StateLog
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, VALUE, Table, pure
from sideeffect.rules.vocabulary import (
    ABCS,
    ARITHMETIC,
    CONVERSIONS,
    IGNORES,
    IMPORTS,
    ITEM,
    KEEP,
    MEASURES,
    PEEK,
    READ,
    REGEX,
    SHOW,
    VIEWS,
    WRITE,
    builds,
    changes,
    value,
)

models = Models()
# It leaves rare formats to `_pydecimal`, whose `__name__` is "decimal".
_FORMATS_DECIMAL = ("decimal", "_pydecimal", *REGEX, *ABCS, *IMPORTS)
_UNARY = (
    "exp ln log10 logb logical_invert next_minus next_plus normalize sqrt number_class is_normal "
    "is_subnormal to_eng_string"
)
_BINARY = (
    "compare compare_signal compare_total compare_total_mag copy_sign logical_and logical_or "
    "logical_xor max max_mag min min_mag next_toward remainder_near rotate same_quantum scaleb "
    "shift"
)
_ROUNDING = "to_integral to_integral_exact to_integral_value"
_TESTS = "is_canonical is_finite is_infinite is_nan is_qnan is_signed is_snan is_zero"

_SETTINGS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_TYPES = ("decimal.Decimal", "decimal.Context")
_GIVES_SIGNALS = builds(rest=KEEP)


def _signals(context: object, name: str) -> list[object]:
    signals = c_base(context, "decimal.Context").__getattribute__(context, name)
    return [signal for signal in signals if signals[signal]]


def _get(context: object) -> list[object]:
    base = c_base(context, "decimal.Context")
    settings = [vars(base)[name].__get__(context) for name in _SETTINGS]
    return [*settings, tuple(_signals(context, "flags")), tuple(_signals(context, "traps"))]


def _put(context: Any, state: list[Any]) -> Replay:
    base = c_base(context, "decimal.Context")
    return ((base.__init__, context, *state[:-2], list(state[-2]), list(state[-1])),)


def _raise_flags(context: object, flags: list[object]) -> None:
    state = _get(context)
    function, *args = _put(context, [*state[:-2], {*state[-2], *flags}, state[-1]])[0]  # type: ignore[misc]
    function(*args)


class ContextLog(StateLog):
    """Unless the program has used it by name (`whole`), flags raised since make no commit stale."""

    __slots__ = ("raised",)

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old, State(_get, _put, replayed=False))
        self.copy = _get(target) if old else None
        self.raised = _signals(target, "flags")

    def save(self, method: str, args: object) -> None:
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


def _log_context(cx: Context, node: Node) -> ContextLog:
    log = cx.logged(node.value)
    if not isinstance(log, ContextLog):
        log = ContextLog(node.value, node, cx.is_old(node.value))
        cx.attach(node.value, log)
        cx.keep(log)
        if log.old:
            cx.at_end(partial(_replay_flags, cx, log))
    return log


def _replay_flags(cx: Context, log: ContextLog) -> None:
    flags = [flag for flag in _signals(log.target, "flags") if flag not in log.raised]
    if flags:
        cx.record_call(log, (const(_raise_flags), log.node), (_raise_flags, log.target, flags))


def _module_of(function: Any) -> object:
    """The `_decimal` of a callable. Newer CPythons can load several, each with its own context."""
    owner = function if issubclass(type(function), type) else None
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


def _watch(cx: Context, module: object, *args: Node) -> None:
    cx.unguarded("uses the decimal context")
    _log_context(cx, _current(module))
    for node in args:
        if any(full_name(base) == "decimal.Context" for base in mro_of(type(node.value))):
            _log_context(cx, node)


def _sighted(cx: Context, number: object) -> None:
    _watch(cx, _module_of(type(number)))


@models.of("decimal.*", "*")
def _any_method(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> None:
    _watch(cx, _module_of(function), *args, *kwargs.values())


@models.of("decimal.Context", "__getattribute__")
def _get_field(cx: Context, function: Any, context: Node, name: Node, /) -> Node:
    log = _log_context(cx, context)
    if name.value not in ("flags", "traps"):
        return cx.plain_attribute(function, context, name)
    # These are views, which do not say whose they are.
    log.whole = True
    signals = cx.native(function, _GIVES_SIGNALS, (context, name), {})
    signals.op, signals.inputs, signals.detail = Op.ATTR, (context,), name.value
    cx.attach(signals.value, log)
    return signals


@models.of("decimal.Context", "__setattr__ __delattr__")
def _set_field(cx: Context, function: Any, context: Node, name: Node, /, *value: Node) -> Node:
    if not value or type(name.value) is not str:
        cx.fail(function, context, name, *value)
    if name.value not in (*_SETTINGS, "flags", "traps"):
        return cx.plain_attribute(function, context, name, *value)
    _log_context(cx, context)
    return cx.native(function, changes(WRITE, READ, READ), (context, name, *value), {})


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


def _current_log(cx: Context, module: object) -> CurrentLog:
    node = const(module, "decimal")
    if cx.state(Entered).context is None:
        return cx.own_log(CurrentLog, node)
    return CurrentLog(module, node, old=False)  # inside `contextvars.Context.run`


@models.of("_decimal", "getcontext")
def _getcontext(cx: Context, function: object, /) -> Node:
    module = _module_of(function)
    _current_log(cx, module)
    return _log_context(cx, _current(module)).node


def _switch(cx: Context, module: Any, context: Node, traits: int) -> None:
    entered = cx.state(Entered).context
    if entered is not None and cx.is_old(entered):
        cx.refuse(Code.OPAQUE_STORE, "the decimal context is replaced inside the caller's Context")
    log, setcontext = _current_log(cx, module), module.setcontext
    cx.native(setcontext, IGNORES, (context,), {})
    now = module.getcontext()
    if now is not context.value:  # a template is copied
        cx.adopt(now)
    _watch(cx, module)
    cx.record_call(log, (const(setcontext), context), (setcontext, now), traits)


@models.of("_decimal", "setcontext")
def _setcontext(cx: Context, function: object, context: Node, /) -> Node:
    _switch(cx, _module_of(function), context, 0)
    return NONE


class _Managers(dict[int, tuple[Node, Node]]):
    """By the id of what `localcontext` gave: the context that it enters, and the one it leaves."""


@models.of("_decimal", "localcontext")
def _localcontext(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node:
    module = _module_of(function)
    _watch(cx, module, *args, *kwargs.values())
    _current_log(cx, module)
    manager = cx.native(function, builds(), args, kwargs)
    outer = _current(module)
    try:  # entering is the only way to get at its context
        local = manager.value.__enter__()
    finally:
        manager.value.__exit__(None, None, None)
    cx.adopt(local)
    cx.state(_Managers)[id(manager.value)] = (cx.foreign(local, "context", manager), outer)
    return manager


@models.of("decimal.ContextManager", "__enter__ __exit__")
def _manage(cx: Context, function: Callable[..., object], manager: Node, /, *_: Node) -> Node:
    contexts = cx.state(_Managers).get(id(manager.value))
    if contexts is None:
        cx.refuse(Code.OPAQUE_STORE, "a `localcontext()` that was made before the call is used")
    entering = function.__name__ == "__enter__"
    _switch(cx, _module_of(function), contexts[not entering], QUIET)
    return contexts[0] if entering else NONE


_RULES: Table = {
    "_decimal": {"getcontext setcontext localcontext": MODELLED, "IEEEContext": VALUE},
    "decimal.ContextManager": {"__enter__ __exit__": MODELLED},
    # Given no context, these use the thread's, and may set its flags. So do `sum` and `round` of
    # decimals, which is why that context is the tracer's to watch and not a rule's.
    "decimal.Decimal": {
        f"{ARITHMETIC} {CONVERSIONS} {_TESTS}": VALUE,
        "adjusted as_integer_ratio canonical conjugate copy_abs copy_negate radix": VALUE,
        "__reduce__": VALUE,
        "as_tuple": value(trusts=("namedtuple_DecimalTuple",)),
        "__format__": value(trusts=_FORMATS_DECIMAL),
        "__eq__ __ne__ __lt__ __le__ __gt__ __ge__": value(rest=SHOW, trusts=ABCS).that(
            Fact.ONLY_COMPARES
        ),
        "__copy__ __deepcopy__": IGNORES,
        "from_float from_number": value(KEEP),
        "__new__": changes(KEEP, READ, WRITE, context=WRITE),
        _UNARY: changes(READ, WRITE, context=WRITE),
        f"{_BINARY} {_ROUNDING}": changes(READ, READ, WRITE, context=WRITE),
        "fma quantize": changes(READ, READ, READ, WRITE, context=WRITE),
    },
    "decimal.Context": {
        "__new__": IGNORES,
        f"{_UNARY} {_BINARY} {_ROUNDING} __init__ _apply abs add clear_flags clear_traps "
        "copy_abs copy_decimal copy_negate create_decimal create_decimal_from_float divide "
        "divide_int divmod fma minus multiply plus power quantize remainder subtract "
        "to_sci_string": changes(),
        f"{_TESTS} Etiny Etop canonical radix copy __copy__ __reduce__": MEASURES,
    },
    "decimal.SignalDictMixin": {
        "__new__": IGNORES,
        "__getitem__": pure(PEEK, KEEP, result=ITEM),
        "__len__": MEASURES,
        "__iter__ copy": VIEWS,
        "__init__": changes(WRITE, KEEP, SHOW),
        "__setitem__ __delitem__": changes(WRITE, KEEP, SHOW).that(Fact.ATOMIC),
    },
}

_STATIC = Static(result_types="decimal.Decimal", common_methods={"quantize": VALUE})

LIBRARY = Library(
    rules=_RULES,
    models=models,
    types={
        "decimal.Decimal": CType(sighted=_sighted, inert=Inert(has_nans=True)),
        "decimal.Context": CType(
            attributes=Attributes(own_hooks=("__getattribute__", "__setattr__"))
        ),
    },
    aliases={"decimal": "_decimal"},
    static=_STATIC,
)
