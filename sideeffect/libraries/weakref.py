"""`weakref`."""

import operator
from _weakref import CallableProxyType, ProxyType, ReferenceType
from collections.abc import Callable
from types import MethodType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, const
from sideeffect.rules import Attributes, Context, CType, Library, Models, Result, Static
from sideeffect.rules.helpers import cell_of, is_standard, quiet
from sideeffect.rules.rule import MODELLED, Table, pure
from sideeffect.rules.vocabulary import (
    ARITHMETIC,
    BITWISE,
    CALL,
    HOLDS,
    IGNORES,
    KEEP,
    PEEK,
    SHOW,
    WRITE,
    alike,
    builds,
    changes,
    observes,
)

models = Models()
_FINDS = observes(KEEP, result=Result.ANY)

_FOLLOWS = observes(KEEP, KEEP, result=Result.ANY)


def _check_callback(cx: Context, callback: Node) -> None:
    """The standard library's own callbacks only tidy its tables, at whatever time they run."""
    function = callback.value.__func__ if type(callback.value) is MethodType else callback.value
    if function is None:
        return
    if is_standard(function):
        if function.__qualname__ == "WeakMethod.__new__.<locals>.cb":
            _check_callback(cx, const(cell_of(function, "callback")))
        return
    cx.refuse(
        Code.FINALIZER,
        "a new weak reference has a callback, which would run when the capture is dropped "
        "and not when the program lets go of the object",
        "Make the weak reference after the traced function returns.",
    )


@models.of("weakref.ReferenceType", "__new__")
@models.of("_weakref", "proxy")
def _refer(cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node) -> Node:
    unbound = function is not ReferenceType and function.__name__ == "__new__"
    for callback in args[1 + unbound : 2 + unbound]:
        _check_callback(cx, callback)
    return cx.native(function, HOLDS, args, kwargs)


@models.of("weakref.ReferenceType", "__init__")
def _init(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node:
    return cx.native(function, IGNORES, args, kwargs)


@models.of("weakref.ReferenceType", "__call__")
def _follow(cx: Context, function: object, reference: Node, /) -> Node:
    return cx.native(function, _FOLLOWS, (reference,), {})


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
            operands[index] = cx.native(_referent, _FOLLOWS, (node,), {})
    if name in _REFLECTED:
        name, operands[:2] = _REFLECTED[name], operands[1::-1]
    plain = _BUILTINS.get(name) or getattr(operator, name, None)
    return None if plain is None else cx.call(const(plain), operands, kwargs)


_ONE_SIDED = ("__call__", "__contains__", "__setitem__", "__delitem__", "__setattr__")

models.override("_weakrefset", "_IterationGuard.__enter__ _IterationGuard.__exit__")(quiet)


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

_STATIC = Static(
    rules={
        "weakref": {"ReferenceType": builds(KEEP, CALL)},
        "weakref.ReferenceType": {"__call__": pure(PEEK, result=Result.ITEM)},
    }
)

LIBRARY = Library(
    rules=_RULES,
    types=dict.fromkeys(
        ("weakref.ProxyType", "weakref.CallableProxyType"),
        CType(attributes=Attributes(own_hooks=("__getattribute__", "__setattr__"))),
    ),
    models=models,
    static=_STATIC,
)
