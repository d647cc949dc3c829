"""The border with C code: calling it under watch, and the ways in which it calls back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from sys import _getframe
from threading import get_ident
from types import BuiltinFunctionType, FunctionType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, Node, Op, const
from sideeffect.interpreter.boundary import callback_detection
from sideeffect.interpreter.boundary.callback_detection import FORBIDDEN, RUNNING, Disturbed
from sideeffect.interpreter.memory import LOCAL
from sideeffect.interpreter.process import patches, turns, warning_interception
from sideeffect.interpreter.signals import Barrier, Thrown
from sideeffect.rules.context import Args, Escort, Kwargs
from sideeffect.rules.rule import EVERYTHING, Fact, Rule
from sideeffect.rules.stubs import code_of, unpatched

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

__warningregistry__ = warning_interception.REGISTRY
T = TypeVar("T")
NO_KEYWORDS: Mapping[str, object] = {}
_MOST_REENTRIES = 500
"""Each takes kilobytes of the C stack, which some CPythons overrun without a check."""
_REENTRY_STEPS = 8
"""What a call from C code back into the tracer costs, in steps."""
_NEW_CLASS_AT = {"__init_subclass__": 0, "mro": 0, "__set_name__": 1}


def guarded(
    m: "Machine",
    function: Callable[..., object],
    args: Sequence[object],
    kwargs: Mapping[str, object] = NO_KEYWORDS,
    trusts: tuple[str, ...] = (),
) -> tuple[list[object], BaseException | None]:
    """Call natively. Gives the result, in a list that alone holds it, or what the call raised."""
    hooks = m.hooks
    if hooks is None:
        hooks = m.hooks = callback_detection.hooks_for(m)
    box: list[object] = []
    flying = len(m.in_flight)
    error = None
    has_paused = trusts is EVERYTHING and turns.before_untraced(m, function, args)
    try:
        if (trusts or m.retry_state.warns) and trusts is not FORBIDDEN:
            m.listening = warning_interception.listen(m, trusts)
        hooks.arm()
        m.trusts = trusts
        box = [function(*args, **kwargs) if kwargs else function(*args)]  # some reject even `{}`
    except BaseException as raised:
        m.trusts = None
        error = raised
    finally:
        m.trusts = None
        hooks.disarm()
        if m.listening is not None:
            warning_interception.stop(m.listening)
            m.listening = None
    if has_paused:
        turns.after_untraced(m)
    if __warningregistry__:
        __warningregistry__.clear()
        if not trusts and (m.aborted is None or issubclass(type(m.aborted), Barrier)):
            warning_interception.missed(m)
    if m.aborted is not None:  # C code may have swallowed it
        raise m.aborted
    if m.in_flight and error is None:  # it has swallowed those, or stored them as a future does
        for node, _, _ in list(m.in_flight.values())[flying:]:
            take_back(m, node.value)
    if m.imported:
        m.report_imports()
    return box, error


def take_back(m: "Machine", error: BaseException) -> Node | None:
    """Undo what passing through C code has done to an exception, if it is the program's."""
    if id(error) not in m.in_flight:
        return None
    node, context, traceback = m.in_flight.pop(id(error))
    vars(BaseException)["__context__"].__set__(error, context)
    vars(BaseException)["__traceback__"].__set__(error, traceback)
    return node


def is_quiet(m: "Machine", function: Callable[..., object], *args: object) -> bool:
    """Whether a pure C call succeeds without running Python code. None does run."""
    error = guarded(m, function, args, NO_KEYWORDS, FORBIDDEN)[1]
    if error is None:
        return True
    if issubclass(type(error), Exception | Disturbed) and not callback_detection.from_signal(error):
        return False
    raise error


def tracing() -> "Machine | None":
    """The machine that this thread's running C code was called by, if it is to be re-entered."""
    m = RUNNING.get(get_ident())
    if m is None or m.trusts is None or m.trusts == EVERYTHING:
        return None
    if m.trusts is FORBIDDEN:
        raise Disturbed
    return m


def reenter(m: "Machine", work: Callable[[], T], given: Iterable[object] = ()) -> T:
    """Trace some work for C code, and turn what the program raises back into an exception.

    `given` has the values that the C code passes to the program.
    """
    if m.aborted is not None:
        raise m.aborted
    trusts, m.trusts = m.trusts, None
    listening, m.listening = m.listening, None
    escort, m.escort = m.escort, None
    assert m.hooks is not None
    m.reentries += 1
    try:
        m.hooks.disarm()
        if listening is not None:
            warning_interception.stop(listening)
        m.spend(_REENTRY_STEPS)
        if m.reentries > _MOST_REENTRIES:
            message = f"calls from C code nest more than {_MOST_REENTRIES} deep"
            m.refuse(Code.DEPTH_LIMIT, message, "Call from Python instead, or use a loop.")
        return work() if escort is None else _between_runs(m, escort, work, given)
    except Thrown as thrown:
        error = m.let_out(thrown.node)
    except BaseException as signal:
        m.aborted = signal
        raise
    finally:
        m.reentries -= 1
        m.escort = escort
        if listening is not None:
            m.listening = listening
            listening.insert(0, warning_interception.FILTER)
        m.hooks.arm()
        m.trusts = trusts
    raise error


def _between_runs(
    m: "Machine", escort: Escort, work: Callable[[], T], given: Iterable[object]
) -> T:
    escort.pause(given)
    try:
        result = m.in_full(work)
    except Thrown:
        escort.resume(())
        raise
    escort.resume((result,))
    return result


def native_escorted(
    m: "Machine", escort: Escort, function: object, rule: Rule, args: Args, kwargs: Kwargs
) -> Node:
    """Call C code under a rule, and tell `escort` each time that it stops or goes on."""
    m.escort = escort
    try:
        result = m.native(function, rule, args, kwargs)
    except Thrown:
        m.escort = None
        escort.pause(())
        raise
    m.escort = None
    escort.pause((result.value,))
    return result


def _is_step(node: Node) -> bool:
    return node.op is Op.CALL and node.inputs[0].value is next


def _call_for_c(
    m: "Machine", callee: Node, args: Sequence[object], kwargs: Mapping[str, object]
) -> Node:
    if callee.value is id and args and type(args[0]) is tuple and _is_step(m.from_c(args[0])):
        # `zip` and its kin give one tuple again and again, but only while nothing else holds it.
        m.refuse(Code.INTROSPECTION, "C code asks for the address of a tuple that it may reuse")
    result = m.call(
        callee,
        [m.from_c(value) for value in args],
        {name: m.from_c(value) for name, value in kwargs.items()},
    )
    if type(result.value) not in ATOMS:
        m.read_all(result)
    return result


def _is_under_construction(m: "Machine", hook: str, receiver: object) -> bool:
    """Whether C code calls this hook only on an object that it has just allocated."""
    if hook != "__init__":
        return hook == "__array_finalize__"
    allocate = m.lookup(m.shape(type(receiver)), "__new__")
    return allocate is not None and type(allocate.value) is BuiltinFunctionType


def _enter_patched(
    function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, object]
) -> object:
    m = tracing()
    if m is None or callback_detection.excused(_getframe(2).f_back):
        return unpatched(function)(*args, **kwargs)
    module = function.__globals__.get("__name__")
    if m.escort is not None and callback_detection.is_trusted(module, m.trusts or ()):
        return unpatched(function)(*args, **kwargs)  # as it would run had it not been patched
    if args and type(args[-1]) is memoryview and _is_lent(args[-1]):
        return _with_own_buffer(m, function, args)
    return _trace_patched(m, function, args, kwargs)


def _is_lent(view: memoryview) -> bool:
    """Whether it shows memory that is C code's own, as a buffered stream gives its raw one."""
    try:
        return view.obj is None
    except ValueError:  # it has been released
        return False


def _with_own_buffer(m: "Machine", function: FunctionType, args: tuple[Any, ...]) -> object:
    """The graph outlives lent memory, so the program gets a copy."""
    lent = args[-1]
    copy = bytes(lent) if lent.readonly else bytearray(lent)
    view = memoryview(copy)
    m.record.new.update({id(copy): copy, id(view): view})
    result = _trace_patched(m, function, (*args[:-1], view), {})
    if not lent.readonly:
        lent[:] = copy
    return result


def _trace_patched(
    m: "Machine", function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, object]
) -> object:
    def work() -> object:
        m.hooks_run += 1
        name = code_of(function).co_name
        if m.creating and len(args) > _NEW_CLASS_AT.get(name, len(args)):
            m.note_new_class(args[_NEW_CLASS_AT[name]])
        if args and _is_under_construction(m, name, args[0]):
            m.record.new[id(args[0])] = args[0]
        if name == "mro":  # C code is changing the bases of classes
            m.forget_shapes()
        creating, m.creating = m.creating, False
        writes = len(m.record.writes)
        try:
            call = partial(_call_for_c, m, const(function), args, kwargs)
            result = m.in_full(call) if name in _HASHING else call()
        finally:
            m.creating = creating
            if name in _HASHING and not m.hashing_writes:
                m.hashing_writes = any(not w.traits & LOCAL for w in m.record.writes[writes:])
        # C will advance what `__iter__` gives it, and that may be one of the caller's iterators.
        return (
            Feed(result, reads=True)
            if m.is_c_iterator(result.value) and name in _ITERS
            else result.value
        )

    return reenter(m, work, (*args, *kwargs.values()))


_ITERS = ("__iter__", "__await__", "keys")
_HASHING = ("__hash__", "__eq__")


def expect(m: "Machine", function: object) -> None:
    """Trace this function if C code calls it."""
    if type(function) in (classmethod, staticmethod):
        function = function.__func__  # type: ignore[attr-defined]
    if type(function) is FunctionType and id(function) not in m.patched:
        m.patched[id(function)] = function
        patches.patch(function, m, _enter_patched)


class Trampoline:
    """Given to C code in place of a callable. After the capture, it just calls that."""

    __slots__ = ("target",)

    def __init__(self, target: Any) -> None:
        self.target = target

    def __call__(self, /, *args: Any, **kwargs: Any) -> object:
        m = tracing()
        if m is None:
            return self.target(*args, **kwargs)
        given = (*args, *kwargs.values())
        return reenter(m, lambda: _call_for_c(m, m.from_c(self.target), args, kwargs).value, given)

    def __reduce__(self) -> tuple[object, ...]:
        return next, (iter([self.target]),)


class _Indexed:
    def __getitem__(self, index: int) -> None: ...


_ASKING = (reversed, type(iter(_Indexed())))


_BATCH = 256
_SUMMED_BITS = 200


def asks_again(callee: object, rule: Rule) -> Callable[[object], bool] | None:
    """`Feed.may_run_ahead` for the only argument of a pure callable."""
    if callee is list or callee is tuple or Fact.LISTS_FIRST in rule.facts:
        return lambda _: True
    return _is_addable if callee is sum else None


def _is_addable(item: object) -> bool:
    return type(item) is float or (type(item) is int and item.bit_length() < _SUMMED_BITS)


class Feed:
    """Given to C code in place of an iterator, so that the tracer takes each step of it.

    `reads` says that C may look into the items, and `nested` that it iterates them.
    """

    __slots__ = ("may_run_ahead", "nested", "reads", "ready", "source", "taken")

    def __init__(self, source: Node, reads: bool, nested: bool = False) -> None:
        self.source = source.value
        self.reads = reads
        self.nested = nested
        self.taken: list[Node] | None = None
        self.may_run_ahead: Callable[[object], bool] | None = None
        """Whether C code, given an item, is sure to do nothing that shows but ask for the next."""
        self.ready: list[object] = []
        """Items that were taken ahead, with the next one last."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> object:
        if self.ready:
            return self.ready.pop()
        m = tracing()
        if m is None:
            return next(self.source)
        if self.is_quiet(m) and m.aborted is None:
            m.fuel -= 1
            box = self._step(m)
        else:
            box = reenter(m, partial(self._steps, m))
        if not box:
            raise StopIteration
        return box[0]

    def is_quiet(self, m: "Machine") -> bool:
        """Whether a step only takes the next item of a list, and so cannot run or refuse."""
        return id(self.source) in m.cursors and not (self.reads or self.nested or m.escort)

    def __length_hint__(self) -> object:
        """Only these iterators ask the program for it, which the program can tell."""
        return self.source.__length_hint__() if type(self.source) in _ASKING else NotImplemented

    def _steps(self, m: "Machine") -> list[object]:
        """Coming back from C costs more than a step, so a long call takes many at once."""
        items = self._step(m)
        goes_on = self.may_run_ahead
        if not items or goes_on is None:
            return items
        may_batch = m.record.is_thin and id(self.source) in m.generators
        while goes_on(items[-1]):
            if not may_batch or len(items) == _BATCH or not (box := self._step(m)):
                break
            items += box
        else:
            self.may_run_ahead = None
        self.ready = items[:0:-1]
        return items[:1]

    def _step(self, m: "Machine") -> list[object]:
        if (cursor := m.cursors.get(id(self.source))) is not None:
            item = m.step_in_list(self.source, cursor)
        else:
            item = m.advance(m.from_c(self.source))
        if item is None:
            return []
        if self.taken is not None:
            self.taken.append(item)
        if type(item.value) in ATOMS:
            return [item.value]
        m.known[id(item.value)] = item
        if self.nested:
            return [m.for_iteration(item, self.reads)]
        if self.reads:
            m.read_all(item)
        return [item.value]

    def __reduce__(self) -> tuple[object, ...]:
        return iter, (self.source,)
