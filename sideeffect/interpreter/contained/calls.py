"""One call of contained C code, from the picture before it to the writes after it."""

from collections.abc import Iterable
from types import FunctionType
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, const
from sideeffect.interpreter.boundary.callbacks import Feed, Trampoline, expect, guarded
from sideeffect.interpreter.boundary.costs import NATIVE_COST, weigh_result
from sideeffect.interpreter.contained import changes
from sideeffect.interpreter.contained.parts import Layouts
from sideeffect.interpreter.contained.reach import Reach, may_escape
from sideeffect.rules import Args, Kwargs, Log
from sideeffect.rules.packages import Contained

if TYPE_CHECKING:
    from sideeffect.interpreter.boundary.callees import Callee
    from sideeffect.interpreter.machine import Machine

_HELPERS = (
    *("numpy._core*", "numpy.core*", "numpy.lib._*", "numpy.exceptions", "numpy._globals"),
    *("abc", "enum", "ctypes*", "encodings*", "importlib*", "_frozen_importlib*"),
)
"""Python that any C code may call untraced: it is contained itself, and slow to trace."""
_SETS_UP = ("__init__", "__setstate__", "__setstate_cython__")
_SMALL = 64
"""The most steps that a picture may cost to be compared before every callback."""


class _Pictures(Log):
    """Takes back what running C code has written, if the run ends before that is in the record."""

    __slots__ = ()

    def undo(self) -> None:
        while self.target:
            changes.take_back(self.target[-1])
            self.target.pop()

    def observe(self) -> list[object]:
        return []


class _Open:
    """The pictures of the calls that have not returned, and that are compared only then.

    Each has its objects as they were before the dry run, so it is undone after all other logs.
    """

    def __init__(self) -> None:
        self.log: _Pictures | None = None

    def pictures(self, m: "Machine") -> list[Reach]:
        if self.log is None:
            self.log = _Pictures([], NONE, True)
            m.record.journal.logs.insert(0, self.log)
        pictures: list[Reach] = self.log.target
        return pictures


class _Interleaved(set[object]):
    """The names of the callables whose callbacks write to what the C code can reach."""


class _Call:
    """Escorts the call, so that what the C code writes is told apart from what its callbacks do.

    A `strict` picture is compared before each callback. A large one is compared only at the end,
    so long as traced code has written to none of its objects.
    """

    def __init__(self, m: "Machine", callee: "Callee", contained: Contained) -> None:
        self.m = m
        self.callee = callee
        self.makes = frozenset(contained.makes.split())
        self.reach = Reach(m, callee)
        self.strict: _Pictures | None = None
        self.is_open = False
        self.writes = len(m.record.writes)

    def open(self, values: Iterable[object]) -> None:
        m, reach = self.m, self.reach
        reach.add(values)
        is_shared = self.callee.name in m.learnt(_Interleaved) or reach.has_written
        if is_shared or reach.weight <= _SMALL:
            self.strict = _Pictures([reach], NONE, True)
            m.keep(self.strict)
        else:
            self.strict = None
            m.state(_Open).pictures(m).append(reach)
        self.is_open = True

    def close(self) -> None:
        """Put what the C code has changed into the record."""
        m = self.m
        self.writes = len(m.record.writes)
        found = changes.take_back(self.reach)
        if self.strict is None:
            m.state(_Open).pictures(m).pop()
        else:
            logs = m.record.journal.logs
            del logs[next(at for at in reversed(range(len(logs))) if logs[at] is self.strict)]
        self.is_open = False
        for differences in found:
            changes.record(m, self.callee.function, differences)
        m.spend(self.reach.weight)

    def pause(self, values: Iterable[object]) -> None:
        if self.makes:
            self.reach.adopt_given(list(values), self.makes)
        self.writes = len(self.m.record.writes)
        if self.strict is not None:
            self.close()

    def resume(self, values: Iterable[object]) -> None:
        m, reach = self.m, self.reach
        written = {write.place for write in m.record.writes[self.writes :]}
        is_outdated = not written.isdisjoint(reach.places)
        if self.is_open and is_outdated:
            m.learnt(_Interleaved).add(self.callee.name)
            m.retry(Code.UNTRACED_CALLBACK, f"`{self.callee}` and its callback write to one object")
        if is_outdated:
            self.reach = Reach(m, self.callee)
            self.open((*reach.given.values(), *values))
        elif not self.is_open:
            self.open((*reach.forget(written), *values))
        else:
            self._extend((*reach.forget(written), *values))

    def _extend(self, values: Iterable[object]) -> None:
        """Add to a picture that is not strict. It must never hold an object that was written to."""
        reach, count = self.reach, len(self.reach.seen)
        try:
            reach.add(values)
        finally:
            if reach.has_written:
                del reach.seen[count:]
        if reach.has_written:
            self.close()
            self.reach = Reach(self.m, self.callee)
            self.open(reach.given.values())


_called_back: WeakKeyDictionary[FunctionType, None] = WeakKeyDictionary()
"""The Python functions of contained packages that their C code has been seen to call."""


class _Expected(set[tuple[str, Contained]]):
    """The packages for whose usual callbacks this run is ready."""


def _expect_the_usual(m: "Machine", package: str, contained: Contained) -> None:
    """A callback that comes as a surprise costs a fresh start, so later captures remember it."""
    if (package, contained) not in (expected := m.state(_Expected)):
        expected.add((package, contained))
        for named in contained.callbacks():
            expect(m, named)
        for function in (*m.retry_state.functions, *(each() for each in _called_back.keyrefs())):
            module = function and function.__globals__.get("__name__")
            if function and type(module) is str and module.partition(".")[0] == package:
                _called_back[function] = None
                expect(m, function)


def _argument(m: "Machine", node: Node) -> object:
    """What the C code is given. The tracer makes its calls of other C code, and steps iterators."""
    value: Any = node.value
    if type(value) in ATOMS:
        return value
    m.to_c(node)
    if may_escape(m, value) and not issubclass(type(value), type):
        return Trampoline(value)
    if m.is_c_iterator(value) and m.is_old(value) and type(value).__module__ == "builtins":
        return Feed(node, reads=True)
    return value


def _check_set_up(m: "Machine", callee: "Callee", target: object) -> None:
    """Even an object that never changes otherwise can be set up anew."""
    layout = m.state(Layouts).of(m, type(target))
    if m.is_old(target) and layout.state is None and layout.is_compiled:
        message = f"`{callee}` sets up an object that was made before the call"
        m.refuse(Code.OPAQUE_STORE, message, "Make a new object instead.")


def call(m: "Machine", callee: "Callee", contained: Contained, args: Args, kwargs: Kwargs) -> Node:
    m.unguarded(f"calls `{callee}`")
    m.fuel -= NATIVE_COST
    if args and callee.name is not None and callee.name[1] in _SETS_UP:
        _check_set_up(m, callee, args[0].value)
    _expect_the_usual(m, callee.package, contained)
    values = [_argument(m, node) for node in args]
    named = {name: _argument(m, node) for name, node in kwargs.items()}
    escort = _Call(m, callee, contained)
    escort.open((*values, *named.values()))
    m.escort = escort
    try:
        box, error = guarded(m, callee.function, values, named, (*_HELPERS, *contained.trusts))
    finally:
        m.escort = None
    if error is not None:
        m.check_native_error(error)
    escort.reach.adopt_made(box)
    escort.close()
    if error is not None:
        raise m.caught(error)
    if type(box[0]) in ATOMS or not m.is_old(box[0]):
        weigh_result(m, box[0])
    inputs = (const(callee.function), *args, *kwargs.values())
    return m.node(Op.CALL, box[0], inputs, tuple(kwargs))
