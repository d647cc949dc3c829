"""Finding calls that really change an argument, by trying a callable with every small mix of them.

Each call that is found is given as the source of a function, which must not be judged pure.
"""

import contextlib
import inspect
import itertools
import re
from typing import NamedTuple

PRELUDE = """
import array, base64, binascii, bisect, cmath, codecs, collections, copy, csv, dataclasses, datetime
import decimal, fnmatch, fractions, functools, hashlib, heapq, io, itertools, json, math, operator
import posixpath, pprint, random, re, statistics, struct, textwrap, types, urllib.parse, zlib
from collections.abc import Iterator


class Feed:
    def __init__(self):
        self.loops = 0

    def __iter__(self):
        self.loops += 1
        return iter([1, 2])
"""
FILLERS = (
    "1",
    "'a'",
    "b'a'",
    "[1, 2]",
    "'i'",
    "'big'",
    "'[{}, 1, 1.5, NaN]'",
    "[{1}]",
    "max",
    "None",
)
REACHES = ("r", "r[0]", "r[1]", "[*r][0]", "[*r][0][0]", "[*r][0][1]", "[*r.values()][0]")
"""Ways from a result to what may be in it."""
_MAX_POSITIONS = 3


class Probe(NamedTuple):
    """An argument `x`: its annotation, how it is made, what is passed, and how to see its state."""

    annotation: str
    made: str
    passed: str = "x"
    state: str = "repr(x)"
    is_followed: bool = False
    """Whether to look for `x` in the result, and change it there."""


PROBES = (
    Probe("list", "[3, 1, 2]", is_followed=True),
    Probe("list", "[3]", "[x]", is_followed=True),
    Probe("list", "[3]", "{1: x}", is_followed=True),
    Probe("list", "[]", "(lambda *a, **k: x.append(1) or 1)"),
    Probe("dict", "{1: 2, 'a': 3}"),
    Probe("collections.defaultdict", "collections.defaultdict(int)"),
    Probe("bytearray", "bytearray(b'abcdefgh')"),
    Probe("io.StringIO", "io.StringIO('[1]')", state="x.closed or (x.tell(), x.getvalue())"),
    Probe("Iterator[int]", "iter([1, 2])", state="x.__length_hint__()"),
    Probe("Iterator[str]", "iter(['a', 'b'])", state="x.__length_hint__()"),
    Probe("Iterator[tuple]", "iter([('a', 1)])", state="x.__length_hint__()"),
    Probe("Feed", "Feed()", state="x.loops"),
)


def keywords_of(function):
    """From its signature or, as C often has none, from the call that its docstring starts with."""
    with contextlib.suppress(ValueError, TypeError):
        parameters = inspect.signature(function).parameters.values()
        return [each.name for each in parameters if each.kind in (1, 3)]
    written = " ".join(re.findall(r"\((.*)\)", (function.__doc__ or "")[:400]))
    return list(dict.fromkeys(re.findall(r"\b[a-z_]{2,}\b", written)))[:8]


def _forms(keywords, fillers):
    """For each place that the probe can take, the calls to try, as keywords and fillers."""
    mixes = [[*itertools.product(fillers, repeat=count)] for count in range(_MAX_POSITIONS)]
    for position in range(_MAX_POSITIONS):
        calls = [
            [*mix[:position], None, *mix[position:]] for some in mixes[position:] for mix in some
        ]
        yield [[("", each) for each in call] for call in calls]
        if position < len(keywords):
            yield [
                [*zip(keywords, call, strict=False)]
                for call in calls
                if call[len(keywords) :] == []
            ]
    for keyword in keywords:
        yield [[*[("", each) for each in mix], (keyword, None)] for some in mixes for mix in some]


class Sweep:
    def __init__(self):
        self.space = {"__name__": "swept"}
        exec(PRELUDE, self.space)
        self._made = {}

    def _function(self, expression, parameter=""):
        if (expression, parameter) not in self._made:
            self._made[expression, parameter] = eval(
                f"lambda {parameter}: {expression}", self.space
            )
        return self._made[expression, parameter]

    def _call(self, callee, call, probe):
        """The probe, its state before the call, and the result."""
        x = self._function(probe.made)()
        before = self._function(probe.state, "x")(x)
        values = [(key, self._function(text or probe.passed, "x")(x)) for key, text in call]
        named = {key: value for key, value in values if key}
        return x, before, self._function(callee)()(*[v for key, v in values if not key], **named)

    def _ending(self, callee, call, probe):
        """What to do with the result `r` for the probe to have changed; None if nothing will do."""
        x, before, result = self._call(callee, call, probe)
        state = self._function(probe.state, "x")
        if state(x) != before:
            return "pass"
        if hasattr(type(result), "__next__"):
            items = [*itertools.islice(result, 3)]
            if state(x) != before:
                return "next(r)"
            result, reaches = items, [reach for reach in REACHES if "*r]" in reach]
        else:
            reaches = REACHES if hasattr(result, "__len__") else ()
        for reach in reaches if probe.is_followed else ():
            with contextlib.suppress(Exception):
                if self._function(reach, "r")(result) is x:
                    return f"{reach}.append(1)"
        return None

    def _works(self, callee, call):
        """Whether the number of the arguments and their keywords can be right."""
        try:
            self._call(callee, call, PROBES[0])
        except TypeError as error:
            return not re.search(r"keyword|takes|expected \D*\d+ arg|missing.*arg", str(error))
        except Exception:
            pass
        return True

    def changing_calls(self, callee):
        """One function for each place and probe with which a call of `callee` changes the probe."""
        for form in _forms(keywords_of(self._function(callee)()), FILLERS):
            sizes = {len(call): call for call in form}
            possible = {size for size, call in sizes.items() if self._works(callee, call)}
            calls = [call for call in form if len(call) in possible]
            for probe in PROBES:
                yield from itertools.islice(self._sources(callee, calls, probe), 1)

    def _sources(self, callee, calls, probe):
        for call in calls:
            try:
                ending = self._ending(callee, call, probe)
            except Exception:
                continue
            if ending is not None:
                given = [f"{key}{'=' * bool(key)}{text or probe.passed}" for key, text in call]
                body = f"r = {callee}({', '.join(given)}); {ending}"
                yield f"def swept(x: {probe.annotation}): {body}"
