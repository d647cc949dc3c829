"""Static models of the builtins and operator functions that run special methods."""

from __future__ import annotations

import re
from collections import defaultdict

from sideeffect.analysis.engine import calls, containers, native_calls, operators
from sideeffect.analysis.engine.containers import class_of, is_a, special, touch
from sideeffect.analysis.engine.state import Frame, Model
from sideeffect.analysis.source.entities import Native
from sideeffect.analysis.source.values import (
    BOOL,
    INT,
    ITEMS,
    NONE,
    TEXT,
    Arguments,
    Old,
    Plain,
    Value,
    union,
)
from sideeffect.graph.operators import ARITHMETIC, COMPARISONS

_REACHES_IN = re.compile(r"\{\w*[.\[]")


def _runs(names: tuple[str, ...], result: Value, deep: bool) -> Model:
    def model(f: Frame, native: Native, arguments: Arguments) -> Value:
        touch(f, arguments.everything(), names, deep)
        return result

    return model


def _length(f: Frame, native: Native, arguments: Arguments) -> Value:
    f.state.indexed.update([atom.place for atom in arguments.get(0) if type(atom) is Old])
    touch(f, arguments.get(0), ("__len__",), deep=False)
    return INT


def _format(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = arguments.rest().everything()
    touch(f, given, containers.PRINTING)
    texts = [atom.text if type(atom) is Plain else None for atom in arguments.get(0)]
    if any(text is None or _REACHES_IN.search(text) for text in texts):
        for atom in f.reachable(given):
            cls = class_of(f, atom)
            if cls is not None and (is_a(f, atom, defaultdict) or not cls.is_native):
                f.unknown("str.format()", f"its fields may run code of {cls.name}")
    return TEXT


def _substitute(f: Frame, native: Native, arguments: Arguments) -> Value:
    calls.call(f, arguments.get(1, "repl"), Arguments((native_calls.value(f),)))
    return native_calls.value(f)


def _format_with(f: Frame, native: Native, arguments: Arguments) -> Value:
    operators.format_with(f, arguments.get(1))
    return TEXT


def _arithmetic(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = f"__{native.name.rpartition('.')[2]}__"
    rest = arguments.positional[1:]
    found = [special(f, atom, name, *rest)[0] for atom in arguments.get(0)]
    touch(f, arguments.everything(), containers.CONVERTING, deep=False)
    is_number = name != "__divmod__" and all(map(containers.is_scalar, arguments.everything()))
    return union([*found, (Plain(float),) if is_number else native_calls.value(f)])


def _operator(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = native.name.rpartition(".")[2].rstrip("_").replace("concat", "add")
    left, right = arguments.get(0), arguments.get(1)
    if name in _COMPARISONS:
        return operators.compare(f, _COMPARISONS[name], left, right)
    if name in _BINARY:
        return operators.binary(f, _BINARY[name], left, right)
    if name in _UNARY:
        return operators.unary(f, _UNARY[name], left)
    return operators.in_place(f, _BINARY[name[1:]] + "=", left, right, stored_back=False)


_COMPARISONS = {name: symbol for symbol, name in COMPARISONS.items()}
_BINARY = {name: symbol for symbol, name in ARITHMETIC.items()}
_UNARY = {"neg": "-", "pos": "+", "inv": "~", "invert": "~"}
_IN_PLACE = [f"i{name}" for name in _BINARY]
_OPERATORS = [*_COMPARISONS, *_BINARY, *_UNARY, *_IN_PLACE, "and_", "or_", "concat", "iconcat"]


def _item_operator(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = native.name.rpartition(".")[2]
    owner, key = arguments.get(0), arguments.get(1)
    if name == "call":
        return calls.call(f, owner, arguments.rest())
    if name == "contains":
        return operators.contains(f, key, owner)
    if name == "getitem":
        return containers.load_item(f, owner, key, ITEMS)
    containers.store_item(f, owner, key, ITEMS, arguments.get(2) if name == "setitem" else None)
    return NONE


MODELS: dict[str, dict[str, Model]] = {
    "builtins": {
        "len": _length,
        "bool": _runs(containers.TRUTH, BOOL, False),
        "hash": _runs(("__hash__",), INT, True),
        "int": _runs(("__int__", "__index__", "__trunc__"), INT, False),
        "float": _runs(("__float__", "__index__"), (Plain(float),), False),
        "range": _runs(("__index__",), (Plain(range),), False),
        "repr ascii": _runs(("__repr__",), TEXT, True),
        "str format": _runs(containers.PRINTING, TEXT, True),
        "str.format": _format,
        "str.__mod__ bytes.__mod__ str.format_map str.translate": _format_with,
        "abs round divmod pow": _arithmetic,
    },
    "_operator": {
        "truth not_": _runs(containers.TRUTH, BOOL, False),
        "abs": _arithmetic,
        "getitem setitem delitem contains call": _item_operator,
        " ".join(_OPERATORS): _operator,
    },
    "_thread.lock _thread.RLock": {
        "__enter__ __exit__ locked _is_owned _recursion_count": _runs((), BOOL, False)
    },
    "weakref.ReferenceType": {"__init__": _runs((), NONE, False)},
    "re re.Pattern": {"sub subn": _substitute},
    "math": {"ceil floor trunc": _arithmetic},
}
