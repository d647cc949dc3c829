"""Builtins and `operator` functions that spell an operation, and objects that pass a call on."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.graph.operators import ARITHMETIC, COMPARISONS
from sideeffect.graph.preview import full_name
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.language import displays, stand_ins
from sideeffect.interpreter.language.caller_iterators import INERT_ITERATORS, progress_of
from sideeffect.interpreter.language.operators import judged
from sideeffect.interpreter.machine import Machine
from sideeffect.rules import Library, Models
from sideeffect.rules.rule import Use, pure

models = Models()

_SYMBOLS = {name: symbol for symbol, name in ARITHMETIC.items()}
_SYMBOLS |= {f"i{name}": f"{symbol}=" for name, symbol in _SYMBOLS.items()}
_SYMBOLS |= {"and_": "&", "or_": "|"}
_COMPARED = {name: symbol for symbol, name in COMPARISONS.items()}
_PREFIXES = {"neg": "-", "pos": "+", "inv": "~", "invert": "~", "not_": "not", "truth": "bool"}


@models.of("_operator", " ".join(_SYMBOLS), guardable=True)
def _binary(m: Machine, function: Callable[..., object], left: Node, right: Node, /) -> Node:
    return m.binary(_SYMBOLS[function.__name__], left, right)


@models.of("_operator", "concat iconcat", guardable=True)
def _concat(m: Machine, function: object, left: Node, right: Node, /) -> Node | None:
    if m.type_of(left) is m.type_of(right) and type(left.value) in (list, tuple, str, bytes):
        return m.binary("+" if function is operator.concat else "+=", left, right)
    return None


@models.of("_operator", " ".join(_COMPARED), guardable=True)
def _compare(m: Machine, function: Callable[..., object], left: Node, right: Node, /) -> Node:
    return m.compare(_COMPARED[function.__name__], left, right)


@models.of("_operator", " ".join(_PREFIXES), guardable=True)
def _unary(m: Machine, function: Callable[..., object], operand: Node, /) -> Node:
    return m.unary(_PREFIXES[function.__name__], operand)


@models.of("_operator", "abs", guardable=True)
def _abs(m: Machine, _: object, operand: Node, /) -> Node:
    return m.call(const(abs), (operand,))


@models.of("_operator", "contains", guardable=True)
def _contains(m: Machine, _: object, container: Node, item: Node, /) -> Node:
    return m.contains(container, item)


@models.of("_operator", "getitem", guardable=True)
def _getitem(m: Machine, _: object, owner: Node, key: Node, /) -> Node:
    return m.get_item(owner, key)


@models.of("_operator", "setitem", guardable=True)
def _setitem(m: Machine, _: object, owner: Node, key: Node, value: Node, /) -> Node:
    m.set_item(owner, key, value)
    return NONE


@models.of("_operator", "delitem", guardable=True)
def _delitem(m: Machine, _: object, owner: Node, key: Node, /) -> Node:
    m.set_item(owner, key, None)
    return NONE


_FUNCTIONS = (
    "function method builtin_function_or_method method-wrapper method_descriptor "
    "wrapper_descriptor classmethod_descriptor"
)


@models.of("_operator", "call", guardable=True)
@models.of(" ".join(f"builtins.{name}" for name in _FUNCTIONS.split()), "__call__", guardable=True)
def _call(m: Machine, _: object, callee: Node, /, *args: Node, **kwargs: Node) -> Node:
    return m.call(callee, args, kwargs)


@models.of("builtins.staticmethod builtins.instancemethod", "__call__", guardable=True)
def _call_wrapped(m: Machine, _: object, wrapper: Node, /, *args: Node, **kwargs: Node) -> Node:
    return m.call(m.get_attr(wrapper, "__func__"), args, kwargs)


@models.of("types.GenericAlias", "__call__")
def _call_alias(m: Machine, _: object, alias: Node, /, *args: Node, **kwargs: Node) -> Node:
    return m.call(traced(stand_ins.call_alias), (alias, *args), kwargs)


@models.of("functools.partial", "__call__", guardable=True)
def _call_partial(m: Machine, function: Any, partial: Node, /, *args: Node, **kwargs: Node) -> Node:
    fields = [function.__objclass__.__dict__[name] for name in ("func", "args", "keywords")]
    callee, held, named = (
        m.load_member(partial, field, field.__name__) or NONE for field in fields
    )
    spare, first = list(args), []
    for node in m.elements(held):
        if full_name(type(node.value)) == "functools._PlaceholderType":
            m.unguarded("uses functools.Placeholder")
            if not spare:
                m.fail(function, partial, *args)
            node = spare.pop(0)
        first.append(node)
    return m.call(callee, (*first, *spare), {**displays.keywords(m, named), **kwargs})


def _recipe(m: Machine, getter: Node) -> Node:
    """The arguments that an `operator` getter was made with."""
    if getter.op is Op.CALL and getter.inputs[0].value is type(getter.value) and not getter.detail:
        return m.build(tuple, getter.inputs[1:])
    return const(m.pin(getter).__reduce__()[1])


@models.of("operator.itemgetter", "__call__", guardable=True)
def _call_itemgetter(m: Machine, _: object, getter: Node, owner: Node, /) -> Node:
    return m.call(traced(stand_ins.get_items), (owner, _recipe(m, getter)))


@models.of("operator.attrgetter", "__call__", guardable=True)
def _call_attrgetter(m: Machine, _: object, getter: Node, owner: Node, /) -> Node:
    return m.call(traced(stand_ins.get_attributes), (owner, _recipe(m, getter)))


@models.of("operator.methodcaller", "__call__")
def _call_methodcaller(m: Machine, _: object, caller: Node, owner: Node, /) -> Node:
    make, args = caller.value.__reduce__()
    name, *args = (*make.args, *args) if type(make) is functools.partial else args
    named = make.keywords if type(make) is functools.partial else {}
    kwargs = {key: m.from_c(value) for key, value in named.items()}
    return m.call(m.get_attr(owner, name), [m.from_c(value) for value in args], kwargs)


@models.of("builtins", "len", guardable=True)
def _len(m: Machine, _: object, owner: Node, /) -> Node:
    return m.length(owner)


@models.of("builtins.bool", "__new__", guardable=True)
def _bool(m: Machine, function: object, /, *args: Node) -> Node | None:
    return m.unary("bool", args[0]) if function is bool and len(args) == 1 else None


@models.of("builtins", "iter", guardable=True)
def _iter(m: Machine, function: object, source: Node, sentinel: Node | None = None, /) -> Node:
    if sentinel is None:
        return m.iterate(source)
    return m.native(function, pure(Use.CALL, Use.SHOW), (source, sentinel), {})


@models.of("builtins", "next", guardable=True)
def _next(
    m: Machine, function: Callable[..., object], iterator: Node, default: Node | None = None, /
) -> Node:
    if default is not None:
        return m.advance(iterator) or default
    method = m.lookup(m.shape_of(iterator), "__next__")
    return m.fail(function, iterator) if method is None else m.call_special(method, iterator)


@models.of("_operator", "length_hint", guardable=True)
@models.of(" ".join(map(full_name, INERT_ITERATORS)), "__length_hint__", guardable=True)
def _length_hint(m: Machine, function: object, source: Node, /, *default: Node) -> Node | None:
    copy = progress_of(m, source)
    return None if copy is source else m.call(const(operator.length_hint), (copy, *default))


@models.of("builtins", "aiter")
def _aiter(m: Machine, function: Callable[..., object], source: Node, /) -> Node:
    method = m.lookup(m.shape_of(source), "__aiter__")
    if method is None:
        m.fail(function, source)
    iterator = m.call_special(method, source)
    return iterator if m.lookup(m.shape_of(iterator), "__anext__") else judged(m, aiter, iterator)


@models.of("builtins", "anext")
def _anext(
    m: Machine, function: Callable[..., object], iterator: Node, default: Node | None = None, /
) -> Node:
    method = m.lookup(m.shape_of(iterator), "__anext__")
    if method is None:
        m.fail(function, iterator)
    step = m.call_special(method, iterator)
    return step if default is None else m.call(traced(stand_ins.await_or), (step, default))


LIBRARY = Library(models=models)
