"""Reads and sets the state of a `functools.lru_cache` wrapper, which has no interface for either.

The garbage collector's view gives the entries. To add one, the wrapper is called while the wrapped
function's code is swapped for a stub that gives the known answer.
"""

from collections import deque
from gc import get_referents
from itertools import repeat
from threading import RLock, get_ident
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import full_name
from sideeffect.rules.stubs import Patch, unpatched

Entry = tuple[object, object]
"""A key and its result."""
_FIELDS = 3
"""The collector lists the table, the function and the mark just before the class of the links."""
_swapping = RLock()


class Parts(NamedTuple):
    """`links` has a bounded cache's keys and results in turn, the least recently used first."""

    table: dict[object, object]
    function: object
    mark: object
    links: list[object]


def parts_of(wrapper: object) -> Parts:
    inside = get_referents(wrapper)
    end = len(inside) - 1
    while not (type(inside[end]) is type and full_name(inside[end]) == "functools._lru_list_elem"):
        end -= 1
    links = inside[1 : end - _FIELDS]
    del links[2::3]
    table, function, mark = inside[end - _FIELDS : end]
    return Parts(table, function, mark, links)


def info_of(wrapper: Any) -> Any:
    return type(wrapper).cache_info(wrapper)


def key_of(mark: object, typed: bool, args: tuple[object, ...], kwargs: dict[str, object]) -> Any:
    if not (typed or kwargs):
        return (
            args[0] if len(args) == 1 and (type(args[0]) is int or type(args[0]) is str) else args
        )
    named = (mark, *(part for item in kwargs.items() for part in item)) if kwargs else ()
    return (*args, *named, *(map(type, (*args, *kwargs.values())) if typed else ()))


def _arguments_of(
    mark: object, typed: bool, key: object
) -> tuple[tuple[object, ...], dict[str, object]]:
    if type(key) is not tuple:
        return (key,), {}
    count = next((index for index, part in enumerate(key) if part is mark), None)
    if count is None:
        return key[: len(key) // 2] if typed else key, {}
    pairs = (len(key) - 1 - 2 * count) // 3 if typed else (len(key) - 1 - count) // 2
    named = key[count + 1 : count + 1 + 2 * pairs]
    return key[:count], dict(zip(named[::2], named[1::2], strict=True))


def python_function(function: Any) -> FunctionType | None:
    """The function whose result a callable passes on unchanged, if it is written in Python."""
    if type(function) is MethodType:
        return python_function(function.__func__)
    if full_name(type(function)) == "functools.partial":
        return python_function(function.func)
    return function if type(function) is FunctionType else None


class _NoResultError(Exception):
    pass


class Filler:
    """Calls one wrapper and never its function."""

    def __init__(self, wrapper: Any, parts: Parts, typed: bool) -> None:
        self.wrapper = wrapper
        self.mark = parts.mark
        self.typed = typed
        self.function = python_function(parts.function)
        self.patch: Patch | None = None
        self.answers: dict[int, object] = {}

    def _enter(
        self, function: FunctionType, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        if get_ident() not in self.answers:
            return unpatched(function)(*args, **kwargs)
        answer = self.answers.pop(get_ident())
        if answer is MISSING:
            raise _NoResultError
        return answer

    def call(self, key: object, result: object = MISSING) -> None:
        """Count a hit or a miss. A miss stores `result`, if there is one."""
        args, kwargs = _arguments_of(self.mark, self.typed, key)
        function = self.function
        if function is None:
            self.wrapper(*args, **kwargs)
            return
        with _swapping:
            code = function.__code__
            if self.patch is None or self.patch.code is not code:
                self.patch = Patch(function, self._enter)
            try:
                self.answers[get_ident()] = result
                function.__code__ = self.patch.stub
                self.wrapper(*args, **kwargs)
            except _NoResultError:
                pass
            finally:
                self.answers.pop(get_ident(), None)
                if function.__code__ is self.patch.stub:
                    function.__code__ = code

    def miss(self) -> None:
        self.call((object(), object) if self.typed else (object(),))

    def rebuild(self, entries: list[Entry], hits: int, misses: int) -> None:
        type(self.wrapper).cache_clear(self.wrapper)
        for key, result in entries:
            self.call(key, result)
        for _ in range(misses - len(entries)):
            self.miss()
        if entries:
            args, kwargs = _arguments_of(self.mark, self.typed, entries[-1][0])
            deque((self.wrapper(*args, **kwargs) for _ in repeat(None, hits)), 0)
