"""The methods of generators, coroutines and asynchronous generators."""

from types import GeneratorType, TracebackType
from typing import Any

from sideeffect.graph.nodes import NONE, Node
from sideeffect.interpreter.boundary.callback_detection import surprise
from sideeffect.interpreter.language import exceptions
from sideeffect.interpreter.language.caller_iterators import twin_of
from sideeffect.interpreter.language.generators import Activation, Step
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules import Library, Models
from sideeffect.rules.rule import Use, pure

models = Models()

_OWNERS = "builtins.generator builtins.coroutine"
_DRIVEN = pure(rest=Use.KEEP)
"""For C methods that end up in a driver, which records all that happens."""


def _own(m: Machine, generator: Node) -> Activation:
    state = m.generators.get(id(generator.value))
    if state is None and id(generator.value) in m.record.new:
        # C code called its function, and no hook tells of that, as no instruction of it ran.
        value = generator.value
        frame = value.gi_frame if type(value) is GeneratorType else value.cr_frame
        if frame is not None:
            raise surprise(m, frame)
    return state or m.generators[id(twin_of(m, generator))]


def _yielded(m: Machine, step: Step) -> Node:
    returned, value = step
    if returned:
        raise m.error(StopIteration, *(() if m.type_of(value) is type(None) else (value,)))
    return value


@models.of("builtins.generator", "__next__", guardable=True)
def _next(m: Machine, _: object, generator: Node, /) -> Node:
    return _yielded(m, _own(m, generator).resume(m, NONE))


@models.of(_OWNERS, "send", guardable=True)
def _send(m: Machine, _: object, generator: Node, value: Node, /) -> Node:
    return _yielded(m, _own(m, generator).resume(m, value))


@models.of(_OWNERS, "close", guardable=True)
def _close(m: Machine, _: object, generator: Node, /) -> Node:
    return _own(m, generator).close(m)


def _throw_in_parts() -> None:
    """Have CPython issue its warning about that."""
    try:
        (_ for _ in ()).throw(KeyError, None)
    except KeyError:
        pass


@models.of(_OWNERS, "throw", guardable=True)
def _throw(
    m: Machine,
    function: Any,
    generator: Node,
    kind: Node,
    value: Node | None = None,
    traceback: Node = NONE,
    /,
) -> Node:
    state = _own(m, generator)
    if value is not None and "deprecated" in function.__doc__:
        m.unguarded("throws an exception in parts")
        m.native(_throw_in_parts, _DRIVEN, (), {})
    value = value or NONE
    is_class = is_subclass(m.type_of(kind), type) and is_subclass(m.pin(kind), BaseException)
    is_instance = m.is_a(kind, BaseException) and m.type_of(value) is type(None)
    if not (is_class or is_instance) or m.type_of(traceback) not in (type(None), TracebackType):
        m.fail(function, generator, kind, value, traceback)
    error = kind
    if is_class and m.is_a(value, kind.value):
        error = value
    elif is_class:
        spread = m.elements(value) if type(value.value) is tuple else (value,)
        try:
            error = exceptions.instantiate(m, kind, () if value.value is None else spread)
        except Thrown as thrown:  # that is thrown in its place
            error = thrown.node
    if traceback.value is not None:
        m.note(error, exceptions.TRACEBACK, traceback)
    m.raised[id(error.value)] = error
    return _yielded(m, state.resume(m, NONE, error))


@models.of("builtins.coroutine", "__await__")
@models.of("builtins.async_generator", "__aiter__ __anext__ asend athrow aclose")
@models.of(
    "builtins.coroutine_wrapper builtins.async_generator_asend builtins.async_generator_athrow",
    "__await__ __iter__ __next__ send throw close",
)
def _drive_natively(m: Machine, function: object, receiver: Node, /, *args: Node) -> Node:
    if id(receiver.value) not in m.record.new:
        m.refuse_iterator(receiver.value)
    for node in args:
        m.known[id(node.value)] = node
    result = m.native(function, _DRIVEN, (receiver, *args), {})
    return receiver if result.value is receiver.value else result


LIBRARY = Library(models=models)
