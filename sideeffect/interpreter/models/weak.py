"""Weak references and proxies."""

import operator
from _weakref import CallableProxyType, ProxyType, ReferenceType
from types import MethodType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, const
from sideeffect.graph.operators import ARITHMETIC
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import cell_of, is_standard
from sideeffect.rules.rule import Result
from sideeffect.rules.vocabulary import HOLDS, IGNORES, KEEP, observes

_FOLLOWS = observes(KEEP, KEEP, result=Result.ANY)


def _check_callback(m: Machine, callback: Node) -> None:
    """The standard library's own callbacks only tidy its tables, at whatever time they run."""
    function = callback.value.__func__ if type(callback.value) is MethodType else callback.value
    if function is None:
        return
    if is_standard(function):
        if function.__qualname__ == "WeakMethod.__new__.<locals>.cb":
            _check_callback(m, const(cell_of(function, "callback")))
        return
    m.refuse(
        Code.FINALIZER,
        "a new weak reference has a callback, which would run when the capture is dropped "
        "and not when the program lets go of the object",
        "Make the weak reference after the traced function returns.",
    )


@model("weakref.ReferenceType", "__new__")
@model("_weakref", "proxy")
def _refer(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    unbound = function is not ReferenceType and function.__name__ == "__new__"
    if unbound and args:
        m.check_finalizer(args[0])
    for callback in args[1 + unbound : 2 + unbound]:
        _check_callback(m, callback)
    return m.native(function, HOLDS, args, kwargs)


@model("weakref.ReferenceType", "__init__")
def _init(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    return m.native(function, IGNORES, args, kwargs)


@model("weakref.ReferenceType", "__call__")
def _follow(m: Machine, function: Any, reference: Node, /) -> Node:
    return m.native(function, _FOLLOWS, (reference,), {})


class _Catcher:
    def __add__(self, other: object) -> object:
        return [other]


def _referent(proxy: Any) -> Any:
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
_REFLECTED = {f"__r{name}__": f"__{name}__" for name in (*ARITHMETIC.values(), "divmod")}


@model("weakref.*", "*")
def _through_proxy(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    home, name = getattr(function, "__objclass__", None), function.__name__
    if home is None or home is ReferenceType or name in ("__repr__", "__hash__"):
        return None
    operands = list(args)
    for index, node in enumerate(args[: 1 if name in _ONE_SIDED else 2]):
        if type(node.value) is ProxyType or type(node.value) is CallableProxyType:
            operands[index] = m.native(_referent, _FOLLOWS, (node,), {})
    if name in _REFLECTED:
        name, operands[:2] = _REFLECTED[name], operands[1::-1]
    plain = _BUILTINS.get(name) or getattr(operator, name, None)
    return None if plain is None else m.call(const(plain), operands, kwargs)


_ONE_SIDED = ("__call__", "__contains__", "__setitem__", "__delitem__", "__setattr__")
