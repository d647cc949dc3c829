"""The caller's iterators. A copy is advanced, and the commit advances the real one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from gc import get_referents
from inspect import (
    CO_VARARGS,
    CO_VARKEYWORDS,
    CORO_CREATED,
    GEN_CREATED,
    getcoroutinestate,
    getgeneratorstate,
)
from itertools import chain, count, cycle, islice
from operator import length_hint
from types import CodeType, CoroutineType, FunctionType, GeneratorType
from typing import TYPE_CHECKING, Any, NoReturn

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, Write, const
from sideeffect.interpreter.boundary.callbacks import Feed
from sideeffect.interpreter.boundary.natives import describe_type
from sideeffect.interpreter.frames import program_of
from sideeffect.interpreter.own_code import OUR_FILES
from sideeffect.rules.holds import Claim
from sideeffect.rules.log import Log, first_difference

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


def _iterators_of(*samples: Iterable[object]) -> frozenset[type]:
    return frozenset(type(iter(sample)) for sample in samples)


INDEXED = _iterators_of([], (), "a", "é", b"", range(1), range(1 << 70), reversed([]))
_HASHED = _iterators_of({}, {}.values(), {}.items(), set(), reversed({}))
INERT_ITERATORS = INDEXED | _HASHED
"""A step of these runs no other code."""
_NEXT = const(next)


def _parts_of_cycle(iterator: object) -> tuple[list[object], list[object]]:
    """The items that it has saved, and its source, unless that has run out."""
    parts = [part for part in get_referents(iterator) if part is not cycle]
    return parts[-1], parts[:-1]


def _keeps_source() -> bool:
    probe = cycle("a")
    next(islice(probe, 1, None))
    return bool(_parts_of_cycle(probe)[1])


_KEEPS_SOURCE = _keeps_source()
"""Whether a cycle keeps its source after that has run out, as on a free-threaded CPython."""


def _is_spent(iterator: Any) -> bool:
    if type(iterator) is Feed:
        return _is_spent(iterator.source)
    if type(iterator) is enumerate:
        return _is_spent(iterator.__reduce__()[1][0])
    if type(iterator) is zip:
        return any(map(_is_spent, iterator.__reduce__()[1]))
    return type(iterator) in INERT_ITERATORS and not length_hint(iterator)


def _has_run_out(source: list[object]) -> bool:
    return not source or (_KEEPS_SOURCE and _is_spent(source[0]))


def _position_in_cycle(iterator: Any) -> list[object]:
    saved, source = _parts_of_cycle(iterator)
    if _has_run_out(source):
        return list(islice(iterator, len(saved)))  # a full turn
    return [None, *saved]


_POSITIONS: dict[type, Callable[[Any], list[object]]] = {
    type(iter([])): lambda iterator: list(iterator.__reduce__()[2:]),
    type(reversed([])): lambda iterator: list(iterator.__reduce__()[2:]),
    count: lambda iterator: [repr(iterator)],
    cycle: _position_in_cycle,
    enumerate: lambda iterator: [iterator.__reduce__()[1][1]],
    zip: lambda iterator: [],
    CoroutineType: lambda coroutine: [getcoroutinestate(coroutine)],
    GeneratorType: lambda generator: [getgeneratorstate(generator)],
}


class _Position(Log, Claim):
    """`start` is where the copy was made. Another thread may move the real one on at any time."""

    __slots__ = ("is_committed", "start")

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.start, self.is_committed = self._now(), False

    def _now(self) -> list[object]:
        position = _POSITIONS.get(type(self.target))
        return position(self.target) if position else [self.target.__length_hint__()]

    def observe(self) -> list[object]:
        if self.is_committed:
            return self._now()
        return [first_difference(self.start, self._now()) is None or object()]

    def prepare_commit(self) -> None:
        self.is_committed = True

    def cancel_commit(self) -> None:
        self.is_committed = False


def refuse_iterator(m: "Machine", value: object) -> NoReturn:
    m.refuse(
        Code.FOREIGN_ITERATOR,
        f"a {describe_type(value)} that the caller made would be advanced, which cannot be undone",
        "Pass a list of its items, or make the iterator inside the traced function.",
    )


def _copy_count(m: "Machine", iterator: object, node: Node) -> Iterator[object]:
    if all(type(number) is int for number in get_referents(iterator)[1:]):
        numbers = repr(iterator).removeprefix("count(").removesuffix(")").split(", ")
        if all(number.lstrip("-").isdigit() for number in numbers):
            return count(*map(int, numbers))
    refuse_iterator(m, iterator)


def _copy_cycle(m: "Machine", iterator: object, node: Node) -> Iterator[object]:
    saved, source = _parts_of_cycle(iterator)
    if _has_run_out(source):
        return cycle(_position_in_cycle(iterator))
    copy = cycle(chain(saved.copy(), _copy_in_use(m, source[0], node)))
    deque(islice(copy, len(saved)), maxlen=0)
    return copy


def _copy_enumerate(m: "Machine", iterator: Any, node: Node) -> Iterator[object]:
    source, start = iterator.__reduce__()[1]
    return enumerate(_copy_in_use(m, source, node), start)


def _copy_zip(m: "Machine", iterator: Any, node: Node) -> Iterator[object]:
    _, sources, *strict = iterator.__reduce__()
    if strict:  # the commit's step would raise its error again
        refuse_iterator(m, iterator)
    return zip(*[_copy_in_use(m, source, node) for source in sources], strict=False)


def _copy_inert(m: "Machine", iterator: Any, node: Node) -> Any:
    if type(iterator) not in INERT_ITERATORS:
        refuse_iterator(m, iterator)
    sources = [item for item in get_referents(iterator) if type(item) is not tuple]
    for source in sources:
        if (log := m.record.log_of(source, node)) is not None:
            log.whole = True
            m.iterated.append((source, iterator))
    try:
        function, args, *state = iterator.__reduce__()
    except RuntimeError:  # its dict or set has changed size
        refuse_iterator(m, iterator)
    if sources and type(sources[0]) not in (list, dict, set, frozenset, str, bytes):
        refuse_iterator(m, iterator)
    copy = function(*args)
    if state and state[0] is not None:
        copy.__setstate__(state[0])
    return copy


_Copier = Callable[["Machine", object, Node], Iterator[object]]
_COPIERS: dict[type, _Copier] = {
    count: _copy_count,
    cycle: _copy_cycle,
    enumerate: _copy_enumerate,
    zip: _copy_zip,
}


def _copy_in_use(m: "Machine", iterator: Any, node: Node) -> Iterator[object]:
    """`node` is the iterator, or one that holds it."""
    if type(iterator) is Feed:  # left by an earlier capture
        iterator = iterator.source
    if id(iterator) not in m.copies:
        copier: _Copier = _COPIERS.get(type(iterator), _copy_inert)
        copy = copier(m, iterator, node)
        m.copies[id(iterator)] = m.record.new[id(copy)] = copy
        m.record.keep(_Position(iterator, node, old=True))
    return m.copies[id(iterator)]


def _advanced(m: "Machine", node: Node, *call: Node) -> None:
    m.irreversible = m.irreversible or m.diagnose(
        Code.IRREVERSIBLE, "the call advanced an iterator, which cannot be wound back"
    )
    m.write(Write(Op.MUTATE, call, (), m.at, m.site, node, id(node.value)))


def stand_in_for(m: "Machine", node: Node) -> Iterator[object]:
    """The copy to take one step of."""
    copy = _copy_in_use(m, node.value, node)
    _advanced(m, node, _NEXT, node, NONE)
    return copy


def progress_of(m: "Machine", node: Node) -> Node:
    """The iterator to ask how many items are left: the copy, if this is one of the caller's."""
    if id(node.value) in m.record.new or type(node.value) not in INERT_ITERATORS:
        return node
    m.unguarded("asks an iterator for its length")
    return m.foreign(_copy_in_use(m, node.value, node), "iterator", node)


def arguments_of(
    code: CodeType, variables: Mapping[str, Any]
) -> tuple[list[object], dict[str, object]]:
    """A call that gives a function's parameters these values."""
    names = iter(code.co_varnames)
    args = [variables[name] for name in islice(names, code.co_argcount)]
    kwargs = {name: variables[name] for name in islice(names, code.co_kwonlyargcount)}
    if code.co_flags & CO_VARARGS:
        args += variables[next(names)]
    if code.co_flags & CO_VARKEYWORDS:
        kwargs |= variables[next(names)]
    return args, kwargs


def twin_of(m: "Machine", node: Node) -> object:
    """For an unstarted generator or coroutine: a new one like it, which the call must finish.

    Closing the real one then runs none of its code, and leaves it as the call would have.
    """
    generator = node.value
    if id(generator) in m.copies:
        return m.copies[id(generator)]
    if type(generator) is GeneratorType and getgeneratorstate(generator) == GEN_CREATED:
        frame: Any = generator.gi_frame
    elif type(generator) is CoroutineType and getcoroutinestate(generator) == CORO_CREATED:
        frame = generator.cr_frame
    else:
        refuse_iterator(m, generator)
    code = frame.f_code
    held = get_referents(generator)
    function = next((f for f in held if type(f) is FunctionType and f.__code__ is code), None)
    if function is None or code.co_filename.startswith(OUR_FILES):
        refuse_iterator(m, generator)
    m.unguarded("starts a generator that the caller made")
    args, kwargs = arguments_of(code, frame.f_locals)
    inputs = [m.foreign(value, "argument", node) for value in args]
    named = {name: m.foreign(value, "argument", node) for name, value in kwargs.items()}
    twin = m.copies[id(generator)] = m.enter(const(function), program_of(code), inputs, named).value
    m.record.keep(_Position(generator, node, old=True))
    _advanced(m, node, const(type(generator).close), node)
    state, at, site = m.generators[id(twin)], m.at, m.site

    def check() -> None:
        if state.frame is not None:
            m.at, m.site = at, site
            refuse_iterator(m, generator)

    m.finishers.insert(0, check)
    state.old = True
    return twin
