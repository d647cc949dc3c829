"""Generators and coroutines that the traced call makes.

The program is given a real generator, the driver, so that its type is right and C code can
advance it. The driver only passes each step on to the traced frame. One that is still suspended
when the capture ends is handed over to CPython at its next step.
"""

from collections.abc import AsyncGenerator, Generator
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.instructions import Yield, YieldFrom
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.interpreter.boundary.callbacks import reenter, tracing
from sideeffect.interpreter.frames import SUSPENDED, Frame, handles, run
from sideeffect.interpreter.language import exceptions
from sideeffect.interpreter.language.caller_iterators import INERT_ITERATORS, twin_of
from sideeffect.interpreter.language.handover import Parked
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules import Args, Kwargs

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

Step = tuple[bool, Node]
"""Whether the generator has returned, and what it returned or yielded."""
_NOUNS: dict[type, str] = {
    GeneratorType: "generator",
    CoroutineType: "coroutine",
    AsyncGeneratorType: "async generator",
}
_FRAME_FIELDS: dict[type, str] = {
    GeneratorType: "gi_frame",
    CoroutineType: "cr_frame",
    AsyncGeneratorType: "ag_frame",
}


class Activation:
    """The state behind one driver. `frame` is None once it has finished or been parked."""

    __slots__ = (
        "code",
        "driver",
        "frame",
        "handling",
        "iterable",
        "kind",
        "old",
        "parked",
        "priming",
        "running",
        "started",
    )

    def __init__(self, frame: Frame, kind: type) -> None:
        self.frame: Frame | None = frame
        self.code = frame.program.code
        self.kind = kind
        self.iterable = kind if kind is GeneratorType else None
        self.driver: Any = None
        self.handling = NONE
        self.started = self.running = self.priming = False
        self.old = False
        """Whether it stands in for a generator of the caller's, who still has that."""
        self.parked: Parked | None = None

    def resume(self, m: "Machine", sent: Node, error: Node | None = None) -> Step:
        """Send a value or throw an exception, from the traced program."""
        noun = _NOUNS[self.kind]
        if self.running:
            raise m.error(ValueError, f"{noun} already executing")
        if not self.started and self.driver_frame() is None:  # C code has closed it
            self.frame = None
        if self.frame is None:
            if self.kind is CoroutineType:
                raise m.error(RuntimeError, "cannot reuse already awaited coroutine")
            if error is not None:
                raise Thrown(error)
            return True, NONE
        if not self.started:
            if error is None and m.type_of(sent) is not type(None):
                raise m.error(TypeError, f"can't send non-None value to a just-started {noun}")
            self.priming = True
            self.driver.send(None)
        try:
            return self._step(m, sent, error)
        finally:
            if self.frame is None:
                self.driver.close()

    @property
    def title(self) -> str:
        """The same for the generators of one function, even if each attempt compiles it anew."""
        return f"{self.code.co_filename}:{self.code.co_qualname}"

    def driver_frame(self) -> object:
        return getattr(self.driver, _FRAME_FIELDS[self.kind])

    def _step(self, m: "Machine", sent: Node, error: Node | None) -> Step:
        frame = self.frame
        assert frame is not None
        self.running = True
        m.handling.append(self.handling)
        try:
            step = self._run(m, frame, sent, error)
        except Thrown as thrown:
            failure = thrown.node
        else:
            if step[0]:
                self.frame = None
            return step
        finally:
            self.running = False
            self.started = True
            self.handling = m.handling.pop()
        self.frame = None
        raise self._escaping(m, failure)

    def _run(self, m: "Machine", frame: Frame, sent: Node, error: Node | None) -> Step:
        op: Any = frame.program.routine.instructions[frame.pc]
        if error is not None and frame.delegate is not None:
            try:
                returned, sent = _throw_through(m, frame, frame.delegate, error)
            except Thrown as thrown:
                error = thrown.node
            else:
                if not returned:
                    return False, sent
                error = None
            frame.delegate = None
        if error is not None:
            if not self.started:
                raise Thrown(error)
            own = m.handling[-1]
            return run(m, frame, exceptions.thrown(m, error, own)), frame.result
        if frame.delegate is not None:
            frame.result = sent
        elif self.started:
            frame.registers[op.dst] = sent
            frame.pc += 1
        return run(m, frame), frame.result

    def _escaping(self, m: "Machine", failure: Node) -> Thrown:
        """A stop that escapes a generator would end its consumer's loop, so it becomes an error."""
        stops = (StopIteration, StopAsyncIteration)[: 2 if self.kind is AsyncGeneratorType else 1]
        for stop in stops:
            if m.is_a(failure, stop):
                message = const(f"{_NOUNS[self.kind]} raised {stop.__name__}")
                error = m.make(RuntimeError, message)
                exceptions.set_cause(m, error, failure)
                return exceptions.thrown(m, error, failure)
        return Thrown(failure)

    def close(self, m: "Machine") -> Node:
        if self.frame is None or not self.started:
            self.frame = None
            self.driver.close()
            return NONE
        try:
            returned, value = self.resume(m, NONE, m.error(GeneratorExit).node)
        except Thrown as thrown:
            if not m.is_a(thrown.node, GeneratorExit):
                raise
            return NONE
        if not returned:
            raise m.error(RuntimeError, f"{_NOUNS[self.kind]} ignored GeneratorExit")
        return value if _CLOSE_RETURNS else NONE

    def driven(self, sent: object, error: BaseException | None) -> tuple[bool, bool, object]:
        """A step for the driver: whether it returned, whether it awaits, and the value."""
        if self.parked is not None:
            return self.parked.step(sent, error)
        m = tracing()
        if self.frame is None or m is None or m.generators.get(id(self.driver)) is not self:
            return True, False, None

        def work() -> tuple[bool, bool, object]:
            if self.running:
                raise m.error(ValueError, f"{_NOUNS[self.kind]} already executing")
            frame = self.frame
            returned, value = self._step(
                m, m.from_c(sent), None if error is None else m.caught(error).node
            )
            m.read_all(value)
            return returned, frame is not None and frame.delegate is not None, value.value

        return reenter(m, work)


def _returning() -> Generator[None, None, bool]:
    try:
        yield
    except GeneratorExit:
        return True
    return False


_probe: Any = _returning()
next(_probe)
_CLOSE_RETURNS = bool(_probe.close())


def _drive(state: Activation) -> Generator[object, object, object]:
    sent = error = value = None
    while True:
        if not state.priming:
            returned, _, value = state.driven(sent, error)
            if returned:
                return value
        state.priming = False
        try:
            sent, error = (yield value), None
        except BaseException as thrown:
            sent, error = None, thrown


class _Awaitable:
    def __init__(self, steps: Generator[object, object, object]) -> None:
        self.steps = steps

    def __await__(self) -> Generator[object, object, object]:
        return self.steps


async def _drive_coroutine(state: Activation) -> object:
    return await _Awaitable(_drive(state))


def _pass_out(value: object) -> Generator[object, object, object]:
    return (yield value)


async def _drive_asynchronously(state: Activation) -> AsyncGenerator[object, object]:
    sent = error = None
    while True:
        returned, awaits, value = state.driven(sent, error)
        if returned:
            return
        try:
            sent, error = (await _Awaitable(_pass_out(value)) if awaits else (yield value)), None
        except BaseException as thrown:
            sent, error = None, thrown


def new_generator(m: "Machine", callee: Node, frame: Frame, args: Args, kwargs: Kwargs) -> Node:
    flags = frame.program.code.co_flags
    kind, drive = GeneratorType, _drive
    if flags & (CO_COROUTINE | CO_ASYNC_GENERATOR):
        kind, drive = _ASYNCHRONOUS[bool(flags & CO_COROUTINE)]
    state = Activation(frame, kind)
    driver = state.driver = drive(state)
    driver.__name__, driver.__qualname__ = callee.value.__name__, callee.value.__qualname__  # type: ignore[attr-defined]
    m.generators[id(driver)] = state
    m.record.new[id(driver)] = driver
    node = m.known[id(driver)] = m.foreign(driver, "generator", callee, *args, *kwargs.values())
    if m.retry_state.watched and state.title in m.retry_state.watched:
        m.watch_generator(node, state)
    return node


_ASYNCHRONOUS: dict[bool, Any] = {
    True: (CoroutineType, _drive_coroutine),
    False: (AsyncGeneratorType, _drive_asynchronously),
}


@handles(Yield)
def yield_(m: "Machine", frame: Frame, op: Yield) -> int:
    frame.result = frame.registers[op.src]
    return SUSPENDED


@handles(YieldFrom)
def yield_from(m: "Machine", frame: Frame, op: YieldFrom) -> int | None:
    source = frame.registers[op.src]
    sent = NONE if frame.delegate is None else frame.result
    frame.delegate = None
    returned, value = _send_into(m, source, sent)
    if returned:
        frame.registers[op.dst] = value
        return None
    frame.delegate, frame.result = source, value
    return SUSPENDED


def _activation(m: "Machine", node: Node) -> Activation | None:
    state = m.generators.get(id(node.value))
    if state is None and type(node.value) is CoroutineType:  # it is the caller's
        state = m.generators[id(twin_of(m, node))]
    return None if state is None or state.kind is AsyncGeneratorType else state


def _stepped(m: "Machine", method: Node, *args: Node) -> Step:
    try:
        return False, m.call(method, args)
    except Thrown as thrown:
        if not m.is_a(thrown.node, StopIteration):
            raise
        stop = thrown.node
    return True, exceptions.field_of(m, stop, StopIteration.__dict__["value"])


def _send_into(m: "Machine", source: Node, sent: Node) -> Step:
    if (state := _activation(m, source)) is not None:
        return state.resume(m, sent)
    if m.type_of(sent) is not type(None):
        return _stepped(m, m.get_attr(source, "send"), sent)
    if type(source.value) in INERT_ITERATORS:
        item = m.advance(source)
        return (True, NONE) if item is None else (False, item)
    return _stepped(m, const(next), source)


def _throw_through(m: "Machine", frame: Frame, source: Node, error: Node) -> Step:
    """The frame that delegates is on the stack meanwhile, though it does not run."""
    parent = frame.parent = m.frame
    at, site = m.at, m.site
    if parent is not None:
        m.site = frame.site = (at, site)
    m.frame, m.at = frame, frame.program.routine.instructions[frame.pc].location
    try:
        return _throw_into(m, source, error)
    finally:
        m.frame, m.at, m.site = parent, at, site


def _throw_into(m: "Machine", source: Node, error: Node) -> Step:
    state = _activation(m, source)
    closing = m.is_a(error, GeneratorExit)
    if state is not None and not closing:
        return state.resume(m, NONE, error)
    if state is not None:
        state.close(m)
    elif closing and (method := _close_method(m, source)) is not None:
        m.call(method)
    elif not closing and (method := m.find_attr(source, "throw")) is not None:
        return _stepped(m, method, error)
    raise Thrown(error)


def _close_method(m: "Machine", source: Node) -> Node | None:
    try:
        return m.find_attr(source, "close")
    except Thrown:
        m.refuse(Code.FINALIZER, "looking up `close` raises an error that CPython would only print")
