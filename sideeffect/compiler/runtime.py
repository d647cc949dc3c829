"""Functions that generated code calls before its restore. None changes an old object.

Raising any exception there is a missed guard.
"""

import builtins
import os
import sysconfig
from array import array
from collections.abc import Callable, Iterable, Mapping
from gc import get_referents
from io import BytesIO, TextIOWrapper
from types import CodeType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

from sideeffect.graph.nodes import ATOMS
from sideeffect.interpreter.boundary.callback_detection import from_signal
from sideeffect.rules.c_types import Parts

globals()["__builtins__"] = vars(builtins).copy()  # The program may patch the real ones.

CFunction = Callable[..., object]
"""A function, method or type that is written in C."""
CMethod = MethodDescriptorType | WrapperDescriptorType
"""A method of a C type, not bound to an object."""
BUFFERS = (bytearray, array, BytesIO)


class Miss(Exception):
    """What the trace relied on does not hold."""


def is_of(value: object, kinds: Any) -> bool:
    """As `isinstance`, which would run the user's `__getattribute__` to ask for `__class__`."""
    return issubclass(type(value), kinds)


def pass_on_signal(error: BaseException) -> None:
    """What a signal handler raises, such as a timeout, is the caller's and no miss."""
    if from_signal(error):
        raise error


def raised_by(function: Callable[..., object], /, *args: object, **kwargs: object) -> BaseException:
    """The exception of a call that must fail, as if it had not been raised yet."""
    try:
        function(*args, **kwargs)
    except (Exception, SystemExit) as error:
        pass_on_signal(error)
        if error.__cause__ is None and not error.__suppress_context__:
            error.__context__ = None
            return error.with_traceback(None)
    raise Miss


def all_distinct(*objects: object) -> bool:
    return len({*map(id, objects)}) == len(objects)


def all_atoms(items: Iterable[object]) -> bool:
    return ATOMS.issuperset(map(type, items))


def check_text(stream: TextIOWrapper, text: str) -> None:
    if not text.isascii():
        text.encode(stream.encoding, stream.errors or "strict")


def check_unshared(buffer: Any) -> None:
    """Only a change of size tells whether something, such as a memoryview, shares its memory."""
    if type(buffer) is BytesIO:
        buffer.write(b"")
    else:
        (buffer.frombytes if type(buffer) is array else buffer.extend)(
            bytes(getattr(buffer, "itemsize", 1))
        )
        del buffer[-1]


def plain(value: object, children: Parts, kinds: Mapping[type, Parts], *changed: object) -> object:
    """The value, once all inside it is known to be of `kinds`, and none of it is `changed`."""
    forbidden = {*map(id, changed)}
    seen = set()
    pending = [*children(value)]
    while pending:
        item = pending.pop()
        if type(item) not in ATOMS and id(item) not in seen:
            if id(item) in forbidden:
                raise Miss
            seen.add(id(item))
            pending += kinds[type(item)](item)
    return value


def with_copies(value: object, *pairs: object) -> object:
    """Rebuild lists, tuples and dicts around copies. `pairs` alternates objects and their copies.

    A cycle ends in RecursionError.
    """
    copies = dict(zip(map(id, pairs[::2]), pairs[1::2], strict=True))

    def rebuilt(item: Any) -> object:
        item = copies.get(id(item), item)
        if type(item) is dict:
            return {key: rebuilt(inner) for key, inner in item.items()}
        return type(item)(map(rebuilt, item)) if type(item) in (list, tuple) else item

    return rebuilt(value)


def position_of(iterator: Any) -> tuple[Any, int]:
    """The sequence that a builtin iterator runs over, and the index of its next item."""
    _, (source,), *state = iterator.__reduce__()
    return source, (state[0] or 0) if state else 0


def state_of_count(counter: object) -> tuple[int, int]:
    """The next number of an `itertools.count` of ints, and its step."""
    if not {*map(type, get_referents(counter))} <= {int, type}:
        raise Miss
    number, _, step = repr(counter).removeprefix("count(").removesuffix(")").partition(", ")
    return int(number), int(step or 1)


def all_matches(pattern: Any, *args: object) -> tuple[object, ...]:
    return tuple(pattern.finditer(*args))


def subgroup_of(group: BaseExceptionGroup[Any], *kept: BaseException) -> object:
    wanted = {*map(id, kept)}
    return BaseExceptionGroup.subgroup(group, lambda error: id(error) in wanted)


_STDLIB = (sysconfig.get_path("stdlib") + os.sep, "<frozen")


def is_in_stdlib(code: CodeType) -> bool:
    return code.co_filename.startswith(_STDLIB) and "-packages" not in code.co_filename
