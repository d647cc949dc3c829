"""How each kind of write is replayed: as instructions, or as a call for a table."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sideeffect.codegen.emitter import Emitter
from sideeffect.graph.nodes import Node, Op, Write, const
from sideeffect.graph.printer import METHOD_TYPES


class Loader(NamedTuple):
    """`load` puts a node's value on the stack. `home` is the generated function's globals."""

    load: Callable[[Node], None]
    home: object


def emit_call(
    code: Emitter, call: Sequence[Node], keywords: tuple[str, ...], loader: Loader
) -> None:
    """`-- result`. A C method of an object of exactly its type is called as a method."""
    callee, *args = call
    function = callee.value
    if (
        callee.op is Op.CONST
        and type(function) in METHOD_TYPES
        and len(args) > len(keywords)
        and type(args[0].value) is function.__objclass__
        and not function.__objclass__.__dictoffset__
        and not issubclass(function.__objclass__, type)
    ):
        loader.load(args.pop(0))
        code.load_method(function.__name__)
    else:
        code.before_callee()
        loader.load(callee)
        code.after_callee()
    for node in args:
        loader.load(node)
    code.call(len(args), keywords)


def _attribute(code: Emitter, write: Write, loader: Loader) -> None:
    for node in reversed(write.inputs):
        loader.load(node)
    name = "cell_contents" if write.op in (Op.SET_CELL, Op.DEL_CELL) else write.detail
    (code.store_attr if len(write.inputs) == 2 else code.delete_attr)(name)


def _global(code: Emitter, write: Write, loader: Loader) -> None:
    space, *value = write.inputs
    if space.value is loader.home:
        for node in value:
            loader.load(node)
        (code.store_global if value else code.delete_global)(write.detail)
    elif type(space.value) is dict:
        _subscript(code, (space, const(write.detail), *value), loader)
    else:
        _discarded(code, _global_call(write), (), loader)


def _global_call(write: Write) -> tuple[Node, ...]:
    space, *value = write.inputs
    return (
        const(dict.__setitem__ if value else dict.__delitem__),
        space,
        const(write.detail),
        *value,
    )


def _subscript(code: Emitter, inputs: Sequence[Node], loader: Loader) -> None:
    for node in (*inputs[2:], *inputs[:2]):
        loader.load(node)
    (code.store_item if len(inputs) == 3 else code.delete_item)()


def _discarded(
    code: Emitter, call: Sequence[Node], keywords: tuple[str, ...], loader: Loader
) -> None:
    emit_call(code, call, keywords, loader)
    code.pop()


_EMITTERS: dict[Op, Callable[[Emitter, Write, Loader], None]] = {
    **dict.fromkeys((Op.SET_ATTR, Op.DEL_ATTR, Op.SET_CELL, Op.DEL_CELL), _attribute),
    **dict.fromkeys((Op.SET_GLOBAL, Op.DEL_GLOBAL), _global),
    **dict.fromkeys(
        (Op.SET_ITEM, Op.DEL_ITEM),
        lambda code, write, loader: _subscript(code, write.inputs, loader),
    ),
    **dict.fromkeys(
        (Op.MUTATE, Op.OUTPUT),
        lambda code, write, loader: _discarded(code, write.inputs, write.detail, loader),
    ),
}


def emit_write(code: Emitter, write: Write, loader: Loader) -> None:
    if write.via is not None:
        _discarded(code, write.via, (), loader)
    else:
        _EMITTERS[write.op](code, write, loader)


_NAMED: dict[Op, Callable[..., None]] = {
    Op.SET_ATTR: setattr,
    Op.DEL_ATTR: delattr,
    Op.SET_CELL: setattr,
    Op.DEL_CELL: delattr,
    Op.SET_GLOBAL: dict.__setitem__,
    Op.DEL_GLOBAL: dict.__delitem__,
}
_SUBSCRIPTS: dict[Op, Callable[..., None]] = {
    Op.SET_ITEM: operator.setitem,
    Op.DEL_ITEM: operator.delitem,
}


def as_call(write: Write) -> tuple[object, tuple[object, ...]]:
    """A callable and the positional arguments with which it replays a write."""
    op = write.op
    values = [node.value for node in write.operands()]
    if write.via is None and op in _NAMED:
        name = "cell_contents" if op in (Op.SET_CELL, Op.DEL_CELL) else write.detail
        return _NAMED[op], (values[0], name, *values[1:])
    if write.via is None and op in _SUBSCRIPTS:
        return _SUBSCRIPTS[op], tuple(values)
    keywords = write.detail if write.via is None else ()
    split = len(values) - len(keywords)
    named = dict(zip(keywords, values[split:], strict=True))
    return partial(values[0], **named) if named else values[0], tuple(values[1:split])
