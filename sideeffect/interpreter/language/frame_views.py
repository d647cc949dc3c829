"""What the program sees of its own frames and generators, which CPython is not running."""

from types import FrameType, GetSetDescriptorType, MemberDescriptorType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language import names
from sideeffect.interpreter.language.calls import SUSPENDS
from sideeffect.interpreter.language.exceptions import frame_for
from sideeffect.interpreter.language.finalizers import Gate, callback_of
from sideeffect.interpreter.language.generators import Activation
from sideeffect.interpreter.language.reachability import Snapshots
from sideeffect.interpreter.process import loans

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_OF_THE_TRACED_FRAME = ("f_locals", "f_back", "f_lineno", "f_lasti", "f_code")
_ONE_DICT_PER_FRAME = (lambda: locals() is locals())()


class FrameView:
    """Given to the program for a traced frame. Asking it for anything more is refused."""

    __slots__ = ("f_back", "f_builtins", "f_code", "f_globals", "f_lasti", "f_lineno")
    __class__ = FrameType  # type: ignore[assignment]

    def __getattr__(self, name: str) -> object:
        raise AttributeError(name)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(name)


class FrameVariables(dict[str, object]):
    """Given for `f_locals` where that is a live view. A write through it is refused."""

    def __setitem__(self, *_: object, **__: object) -> Any:
        raise NotImplementedError

    __delitem__ = __ior__ = pop = setdefault = update = __setitem__


def frame_of(m: "Machine", view: object) -> Frame | None:
    """The traced frame that a view, or a traceback's frame, shows."""
    return m.frames_shown.get(id(view))


def locals_of(m: "Machine", frame: Frame) -> Node:
    if frame.namespace is not None:
        if any(node is not None for node in frame.registers[: frame.program.code.co_nlocals]):
            m.refuse(Code.INTROSPECTION, "`locals()` is called in an inlined comprehension")
        return frame.namespace
    shared = m.state(Snapshots) if _ONE_DICT_PER_FRAME else {}
    mapping: Node = shared.setdefault(frame, m.build(dict, ()))
    for name, node in names.variables(m, frame):
        if node is not None or name in mapping.value:
            m.set_item(mapping, const(name), node)
    return mapping


def f_locals_of(m: "Machine", frame: Frame) -> Node:
    if frame.namespace is not None or _ONE_DICT_PER_FRAME:
        return locals_of(m, frame)
    return m.call(const(FrameVariables), (locals_of(m, frame),))


def clear_frame(m: "Machine", frame: Frame) -> None:
    """`frame.clear()`, which lets go of the variables of a frame that has ended."""
    if any(running is frame for running, _ in _stack(m)):
        raise m.error(RuntimeError, "cannot clear an executing frame")
    if any(state.frame is frame for state in m.generators.values()):
        m.refuse(Code.INTROSPECTION, "the frame of a suspended generator is cleared")
    count = len(frame.program.routine.names)
    frame.registers[:count] = [None] * count
    m.state(Snapshots).pop(frame, None)


def _offset(frame: Frame, at: Location) -> int:
    return next((op.offset for op in frame.program.routine.instructions if op.location is at), 0)


def _view(m: "Machine", frame: Frame, at: Location, below: object) -> FrameView:
    code, view = frame.program.code, FrameView()
    values = (below, frame.builtins, code, frame.globals.value, _offset(frame, at), at.line)
    for name, value in zip(FrameView.__slots__, values, strict=True):
        object.__setattr__(view, name, value)
    m.frames_shown[id(view)] = frame
    m.record.new[id(view)] = view
    return view


def _stack(m: "Machine") -> list[tuple[Frame, Location]]:
    """The program's running frames, innermost first, and where each has got to."""
    traced = []
    frame, at = m.frame, m.at
    while frame is not None:
        if not frame.program.hidden:
            traced.append((frame, at))
        at = frame.site[0] if frame.site else at
        frame = frame.parent
    return traced


def stack_views(m: "Machine") -> list[Any]:
    """The frames that CPython would show, innermost first: the traced ones, then the caller's."""
    views: list[Any] = []
    real = loans.caller_frame()
    while real is not None:
        views.append(real)
        real = real.f_back
    views.reverse()
    for frame, at in reversed(_stack(m)):
        views.append(_view(m, frame, at, views[-1] if views else None))
    return views[::-1]


def inspect(
    m: "Machine", owner: Node, descriptor: GetSetDescriptorType | MemberDescriptorType
) -> Node | None:
    """A field that would show the tracer's driver or frame, and not the program's own."""
    name = descriptor.__name__
    state = m.generators.get(id(m.copies.get(id(owner.value), owner.value)))
    if state is not None and name[:3] in ("gi_", "cr_", "ag_") and name != "ag_running":
        m.unguarded(f"reads `{name}`")
        return _generator_field(m, state, name)
    if type(owner.value) is FrameView and name in ("f_lineno", "f_lasti"):
        return _progress(m, owner.value, name)
    if type(owner.value) is FrameType and name in _OF_THE_TRACED_FRAME:
        if (frame := frame_of(m, owner.value)) is not None:
            return _traceback_field(m, owner, frame, name)
    if name == "__callback__" and type(gate := callback_of(owner.value)) is Gate:
        return m.from_c(gate.callback)
    return None


def _traceback_field(m: "Machine", owner: Node, frame: Frame, name: str) -> Node:
    if name == "f_code":
        m.pin(owner)
        return const(frame.program.code)
    m.unguarded(f"reads `{name}` of a traceback's frame")
    if name == "f_locals":
        return f_locals_of(m, frame)
    running = dict(_stack(m))
    if name == "f_back":
        if frame.program.code.co_flags & SUSPENDS and frame not in running:
            return NONE
        caller = frame.parent
        while caller is not None and caller.program.hidden:
            caller = caller.parent
        return m.foreign(frame_for(m, caller) if caller else loans.caller_frame(), "frame")
    if frame not in running:
        m.refuse(Code.INTROSPECTION, f"`{name}` of a traceback's frame that has ended is read")
    return const(running[frame].line if name == "f_lineno" else _offset(frame, running[frame]))


def _progress(m: "Machine", view: FrameView, name: str) -> Node | None:
    """The frame may have moved on since the view was made."""
    frame = frame_of(m, view)
    if frame is None:
        return None
    at = next((at for running, at in _stack(m) if running is frame), None)
    if at is None:
        if not frame.pc:
            return None
        at = frame.program.routine.instructions[frame.pc].location
    return const(at.line if name == "f_lineno" else _offset(frame, at))


def _generator_field(m: "Machine", state: Activation, name: str) -> Node | None:
    frame = state.frame
    match name.partition("_")[2]:  # past `gi_`, `cr_` or `ag_`
        case "running":
            return const(state.running)
        case "suspended":
            return const(state.started and not state.running and frame is not None)
        case "code":
            return const(state.code)
        case "yieldfrom" | "await":
            return (frame and not state.running and frame.delegate) or NONE
        case "frame" if frame is None or state.driver_frame() is None:
            return NONE
        case "frame" if frame is not None and not state.running:
            at = frame.program.routine.instructions[frame.pc].location
            if not state.started:
                at = Location(at.file, state.code.co_firstlineno)
            return m.foreign(_view(m, frame, at, None), "frame")
        case "frame":
            m.refuse(Code.INTROSPECTION, f"`{name}` of a running generator is read")
    return None
