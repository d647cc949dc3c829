"""`weakref`."""

import operator
import weakref
from _weakref import CallableProxyType, ProxyType, ReferenceType
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import MethodType
from typing import Any

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.libraries import weakref_stand_ins
from sideeffect.rules import (
    Args,
    Attributes,
    Context,
    CType,
    Kwargs,
    Library,
    Models,
    Result,
    Static,
)
from sideeffect.rules.helpers import cell_of, is_standard, quiet
from sideeffect.rules.log import QUIET
from sideeffect.rules.rule import MODELLED, Table
from sideeffect.rules.vocabulary import (
    ARITHMETIC,
    BITWISE,
    HOLDS,
    IGNORES,
    KEEP,
    SHOW,
    WRITE,
    alike,
    changes,
    observes,
)

models = Models()
_FINDS = observes(KEEP, result=Result.ANY)

_FOLLOWS = observes(KEEP, KEEP, result=Result.ANY)


def _only_tidies(callback: object) -> bool:
    """The standard library's own callbacks keep its tables, and do no harm whenever they run."""
    function = callback.__func__ if type(callback) is MethodType else callback
    if function is None:
        return True
    # A `WeakMethod` wraps the program's.
    return is_standard(function) and _only_tidies(cell_of(function, "callback"))


@models.of("weakref.ReferenceType", "__new__")
@models.of("_weakref", "proxy")
def _refer(cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node) -> Node:
    first = int(function is not ReferenceType and function.__name__ == "__new__")
    given = list(args)
    if len(args) == first + 2 and not _only_tidies(args[-1].value):
        given[-1] = cx.weak_callback(args[-1])
    reference = cx.native(function, HOLDS, given, kwargs)
    cx.refers_weakly(reference, args[first])
    return reference


@models.of("weakref.ReferenceType", "__init__")
def _init(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node:
    return cx.native(function, IGNORES, args, kwargs)


@models.of("weakref.ReferenceType", "__call__")
def _follow(cx: Context, function: object, reference: Node, /) -> Node:
    if cx.has_died(ReferenceType.__call__(reference.value)):
        return NONE
    return cx.native(function, _FOLLOWS, (reference,), {})


@models.of("_weakref", "_remove_dead_weakref")
def _remove_dead(cx: Context, _: object, table: Node, key: Node, /) -> Node | None:
    reference = cx.call(const(dict.get), (table, key)).value
    if isinstance(reference, ReferenceType) and cx.has_died(ReferenceType.__call__(reference)):
        return cx.call(const(dict.__delitem__), (table, key))
    return None


class _Catcher:
    def __add__(self, other: object) -> object:
        return [other]


def _referent(proxy: Any) -> object:
    """A proxy has no way to ask for this, but unwraps itself for any operator."""
    return type(proxy).__radd__(proxy, _Catcher())[0]


_BUILTINS: dict[str, Any] = {
    "__getattribute__": getattr,
    "__setattr__": setattr,
    "__delattr__": delattr,
    "__call__": operator.call,
    **{f"__{f.__name__}__": f for f in (str, bool, int, float, bytes, len, iter, next, reversed)},
    "__divmod__": divmod,
}
_REFLECTED = {
    name: name.replace("__r", "__", 1)
    for name in f"{ARITHMETIC} {BITWISE} __rmatmul__".split()
    if name.startswith("__r") and name != "__rshift__"
}


@models.of("weakref.*", "*")
def _through_proxy(
    cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node
) -> Node | None:
    home, name = getattr(function, "__objclass__", None), function.__name__
    if home is None or home is ReferenceType or name in ("__repr__", "__hash__"):
        return None
    operands = list(args)
    for index, node in enumerate(args[: 1 if name in _ONE_SIDED else 2]):
        if type(node.value) is ProxyType or type(node.value) is CallableProxyType:
            with suppress(ReferenceError):
                if cx.has_died(_referent(node.value)):
                    raise cx.error(ReferenceError, "weakly-referenced object no longer exists")
            operands[index] = cx.native(_referent, _FOLLOWS, (node,), {})
    if name in _REFLECTED:
        name, operands[:2] = _REFLECTED[name], operands[1::-1]
    plain = _BUILTINS.get(name) or getattr(operator, name, None)
    return None if plain is None else cx.call(const(plain), operands, kwargs)


_ONE_SIDED = ("__call__", "__contains__", "__setitem__", "__delitem__", "__setattr__")

models.override("_weakrefset", "_IterationGuard.__enter__ _IterationGuard.__exit__")(quiet)

# `weakref.finalize`

_FINALIZE: Any = weakref.finalize


def _run_at_exit() -> None:
    """The part of making a `finalize` that is the process's, which waits for the commit."""
    if not _FINALIZE._registered_with_atexit:
        import atexit

        atexit.register(_FINALIZE._exitfunc)
        _FINALIZE._registered_with_atexit = True
    _FINALIZE._dirty = True


class _Registered(list[object]):
    """The instances of `finalize` that the call has made."""


@models.override("weakref", "finalize.__init__")
def _register(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """Leaves out the shared counter, which could not be wound back. A gap in it does no harm."""
    if len(args) < 3:
        return None
    cx.unguarded("makes a `weakref.finalize`")
    registered = cx.state(_Registered)
    if not registered:
        cx.record_output(args[0], "", (_run_at_exit,), QUIET)
        cx.at_end(partial(_list_only_the_alive, cx, registered))
    registered.append(args[0].value)
    index = const(next(_FINALIZE._index_iter))
    return cx.call(cx.stand_in(weakref_stand_ins.register), (index, *args), kwargs)


def _list_only_the_alive(cx: Context, registered: _Registered) -> None:
    """One that has come and gone within the call leaves the registry as it was."""
    gone = {id(each) for each in registered if each not in _FINALIZE._registry}
    for write in cx.writes:
        if write.place == id(_FINALIZE._registry) and any(
            id(n.value) in gone for n in write.inputs
        ):
            write.traits |= QUIET


_RULES: Table = {
    "_weakref": {
        "proxy": MODELLED,
        "getweakrefcount getweakrefs": _FINDS,
        "_remove_dead_weakref": changes(WRITE, SHOW),
    },
    "weakref.ReferenceType": {"__new__ __init__": MODELLED},
    # A proxy does whatever its referent does.
    **alike(
        "weakref.ProxyType weakref.CallableProxyType",
        {"* __str__ __bool__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__": MODELLED},
    ),
}

LIBRARY = Library(
    rules=_RULES,
    types=dict.fromkeys(
        ("weakref.ProxyType", "weakref.CallableProxyType"),
        CType(attributes=Attributes(own_hooks=("__getattribute__", "__setattr__"))),
    ),
    models=models,
    static=Static(dereferences="weakref _weakrefset"),
)
