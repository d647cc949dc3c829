"""The rare operations that the lowering spells as `Intrinsic`: patterns, `except*` and `await`."""

from collections.abc import Callable
from inspect import CO_ITERABLE_COROUTINE
from types import CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import FALSE, NONE, TRUE, Node, const
from sideeffect.graph.preview import flags_of
from sideeffect.interpreter.frames import Frame, traced
from sideeffect.interpreter.language import displays, exceptions, imports, names, stand_ins
from sideeffect.interpreter.shapes import c_name, is_subclass
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

INTRINSICS: dict[str, Callable[..., Node]] = {}
"""Each takes the machine, the frame and the instruction's arguments."""

_SEQUENCE, _MAPPING, _MATCHES_ITSELF = 1 << 5, 1 << 6, 1 << 22
_TYPE_FLAGS = type.__dict__["__flags__"]


def intrinsic(function: Callable[..., Node]) -> Callable[..., Node]:
    INTRINSICS[function.__name__.rstrip("_")] = function
    return function


def _calls(callee: Node) -> Callable[..., Node]:
    return lambda m, _, *args: m.call(callee, args)


INTRINSICS.update(
    convert_s=_calls(const(str)),
    convert_r=_calls(const(repr)),
    convert_a=_calls(const(ascii)),
    len=_calls(const(len)),
    match_keys=_calls(traced(stand_ins.match_keys)),
    merge_groups=_calls(traced(stand_ins.merge_groups)),
    import_star=imports.import_star,
    list_to_tuple=lambda m, _, items: displays.to_tuple(m, items),
    match_exception=lambda m, _, error, classes: exceptions.matches(m, error, classes),
)


@intrinsic
def build_class(m: "Machine", frame: Frame) -> Node:
    found = names.find_builtin(m, frame, "__build_class__")
    if found is None:
        raise m.error(NameError, "__build_class__ not found")
    return found


@intrinsic
def namespace(m: "Machine", frame: Frame) -> Node:
    assert frame.namespace is not None
    return frame.namespace


@intrinsic
def setup_annotations(m: "Machine", frame: Frame) -> Node:
    if names.find_in(m, frame.namespace, "__annotations__") is None:
        names.store_name(m, frame, "__annotations__", m.build(dict, ()))
    return NONE


def _has_flag(m: "Machine", cls: type, flag: int) -> bool:
    if m.shape(cls).fixed:
        return bool(flags_of(cls) & flag)
    flags = m.load_member(const(cls), _TYPE_FLAGS, "__flags__")  # `Sequence.register` sets one
    assert flags is not None
    return m.truth(m.binary("&", flags, const(flag)))


@intrinsic
def match_mapping(m: "Machine", frame: Frame, subject: Node) -> Node:
    return TRUE if _has_flag(m, m.type_of(subject), _MAPPING) else FALSE


@intrinsic
def match_sequence(m: "Machine", frame: Frame, subject: Node) -> Node:
    return TRUE if _has_flag(m, m.type_of(subject), _SEQUENCE) else FALSE


@intrinsic
def match_class(m: "Machine", _: Frame, subject: Node, cls: Node, count: Node, keys: Node) -> Node:
    if not is_subclass(m.type_of(cls), type):
        m.fail(_match_natively, cls)
    if not m.truth(m.call(const(isinstance), (subject, cls))):
        return NONE
    itself = const(bool(flags_of(m.pin(cls)) & _MATCHES_ITSELF))
    title = const(cls.value.__name__)
    return m.call(traced(stand_ins.match_attributes), (subject, cls, title, count, keys, itself))


def _match_natively(cls: Any) -> None:
    match None:
        case cls():
            pass


try:
    raise KeyError
except* KeyError as _wrapper:
    _WRAPPER_HAS_TRACEBACK = _wrapper.__traceback__ is not None


@intrinsic
def split_group(m: "Machine", frame: Frame, error: Node, classes: Node) -> Node:
    listed = m.elements(classes) if m.type_of(classes) is tuple else (classes,)
    for node in listed:
        if is_subclass(m.type_of(node), type) and is_subclass(m.pin(node), BaseExceptionGroup):
            complaint = "catching ExceptionGroups with except* is not allowed. Use except instead."
            raise m.error(TypeError, complaint)
    whole = exceptions.matches(m, error, classes)
    parts = m.call(traced(stand_ins.split_group), (error, classes, whole))
    match = m.elements(parts)[1]
    if m.type_of(match) is not type(None):
        m.handling[-1] = match
        if _WRAPPER_HAS_TRACEBACK and not m.is_a(error, BaseExceptionGroup):
            steps = frame.program.routine.instructions
            m.extend_traceback(match, frame, next(op for op in steps if op.location is m.at))
    return parts


@intrinsic
def exit_with(m: "Machine", frame: Frame, method: Node, error: Node) -> Node:
    traceback = exceptions.field_of(m, error, exceptions.TRACEBACK)
    return m.call(method, (const(m.type_of(error)), error, traceback))


def _is_coroutine(m: "Machine", node: Node) -> bool:
    state = m.generators.get(id(node.value))
    if m.type_of(node) is not GeneratorType:
        return type(node.value) is CoroutineType
    code = state.code if state else node.value.gi_code
    return bool(code.co_flags & CO_ITERABLE_COROUTINE)


@intrinsic
def yield_from_iter(m: "Machine", frame: Frame, source: Node) -> Node:
    if m.type_of(source) is not CoroutineType:
        return m.iterate(source)
    if not frame.program.code.co_flags & CO_ITERABLE_COROUTINE:
        raise m.error(
            TypeError, "cannot 'yield from' a coroutine object in a non-coroutine generator"
        )
    return source


def _await_natively(value: Any, where: int) -> None:
    class Manager:
        def __aenter__(self) -> Any:
            return value if where == 1 else nothing()

        def __aexit__(self, *_: object) -> Any:
            return value

    async def nothing() -> None:
        pass

    async def wait() -> None:
        if not where:
            await value
        async with Manager():
            pass

    wait().send(None)


@intrinsic
def awaitable(m: "Machine", frame: Frame, value: Node, where: Node) -> Node:
    if _is_coroutine(m, value):
        state = m.generators.get(id(value.value))
        if state is not None and state.frame is not None and state.frame.delegate is not None:
            raise m.error(RuntimeError, "coroutine is being awaited already")
        return value
    method = m.lookup(m.shape_of(value), "__await__")
    if method is None:
        m.fail(_await_natively, value, where)
    steps = m.call_special(method, value)
    if _is_coroutine(m, steps):
        raise m.error(TypeError, "__await__() returned a coroutine")
    if m.lookup(m.shape_of(steps), "__next__") is None:
        raise m.error(
            TypeError, f"__await__() returned non-iterator of type '{c_name(steps.value)}'"
        )
    return steps


@intrinsic
def aiter_(m: "Machine", frame: Frame, source: Node) -> Node:
    method = m.lookup(m.shape_of(source), "__aiter__")
    if method is None:
        name = c_name(source.value)
        raise m.error(
            TypeError, f"'async for' requires an object with __aiter__ method, got {name}"
        )
    iterator = m.call_special(method, source)
    if m.lookup(m.shape_of(iterator), "__anext__") is None:
        complaint = (
            "'async for' received an object from __aiter__ that does not implement __anext__"
        )
        raise m.error(TypeError, f"{complaint}: {c_name(iterator.value)}")
    return iterator


@intrinsic
def anext_(m: "Machine", frame: Frame, iterator: Node) -> Node:
    method = m.lookup(m.shape_of(iterator), "__anext__")
    assert method is not None
    value = m.call_special(method, iterator)
    try:
        return awaitable(m, frame, value, const(0))
    except Thrown as thrown:
        cause = thrown.node
    complaint = f"'async for' received an invalid object from __anext__: {c_name(value.value)}"
    error = m.make(TypeError, const(complaint))
    exceptions.set_cause(m, error, cause)
    raise exceptions.thrown(m, error, cause)


@intrinsic
def end_async_for(m: "Machine", frame: Frame, error: Node) -> Node:
    if not m.is_a(error, StopAsyncIteration):
        raise Thrown(error, passed_on=True)
    return NONE
