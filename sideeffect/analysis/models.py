"""Static models of builtins whose rule is `MODELLED`, or too coarse to follow aliases through."""

from __future__ import annotations

import re
from collections import defaultdict

from sideeffect.analysis import (
    attributes,
    calls,
    container_models,  # noqa: F401 (fills the table)
    containers,
    natives,
    operators,
    output_models,  # noqa: F401
)
from sideeffect.analysis.containers import class_of, is_a, iterate, special, touch
from sideeffect.analysis.entities import Class, Native
from sideeffect.analysis.model_table import MODELS, Model, models
from sideeffect.analysis.state import Frame
from sideeffect.analysis.values import (
    BOOL,
    EVERY,
    INT,
    ITEMS,
    NONE,
    TEXT,
    Arguments,
    Bound,
    Fresh,
    Hint,
    Old,
    Plain,
    Super,
    Value,
    join,
    union,
    words,
)
from sideeffect.record.kinds import Kind

FILLED = words(
    "builtins.list builtins.dict builtins.set collections.deque collections.OrderedDict "
    "collections.defaultdict types.SimpleNamespace"
)
"""Classes whose instances start empty, and are filled by `__init__`."""

_REACHES_IN = re.compile(r"\{\w*[.\[]")
_TEXT_METHODS = (
    "capitalize casefold center join ljust lower lstrip removeprefix removesuffix replace rjust "
    "rstrip strip title upper zfill"
)
_PLAIN_RESULTS = {
    **{f"builtins.str.{name}": TEXT for name in _TEXT_METHODS.split()},
    **{f"builtins.{name}": TEXT for name in ("bin", "chr", "hex", "oct")},
    **{f"builtins.{name}": INT for name in ("id", "ord", "list.count", "list.index", "str.find")},
    **{f"builtins.{name}": BOOL for name in ("all", "any", "callable")},
}


def find(name: str) -> Model | None:
    return _new if name.endswith(".__new__") and name not in MODELS else MODELS.get(name)


def plain_result(name: str) -> Value:
    return _PLAIN_RESULTS.get(name, ())


# Attributes and classes


def _names(value: Value) -> list[str]:
    texts = [atom.text if type(atom) is Plain else None for atom in value]
    return list(dict.fromkeys([text or attributes.ANY_NAME for text in texts]))


@models("getattr hasattr object.__getattribute__")
def _getattr(f: Frame, native: Native, arguments: Arguments) -> Value:
    owners, result = arguments.get(0), arguments.get(2)
    for name in _names(arguments.get(1)):
        if name != attributes.ANY_NAME:
            result = join(result, attributes.load(f, owners, name))
            continue
        for owner in owners:
            if type(owner) is Old and owner.hint.cls is None:
                f.assume(owner)
                result = join(result, (owner.place.child(".*").old(Hint("data")),))
            else:
                f.unknown(f"getattr({f.spell(owner)}, ...)", "the name is computed", owner)
    return BOOL if native.name.endswith("hasattr") else result


@models("setattr delattr object.__setattr__ object.__delattr__ type.__setattr__")
@models("__setattr__ __delattr__", "builtins.BaseException", "builtins.dict")
def _setattr(f: Frame, native: Native, arguments: Arguments) -> Value:
    value = None if "delattr" in native.name else arguments.get(2)
    for name in _names(arguments.get(1)):
        attributes.store(f, arguments.get(0), name, value, hooked="__" not in native.name)
    return NONE


@models("vars")
def _vars(f: Frame, native: Native, arguments: Arguments) -> Value:
    if not arguments.get(0):
        return f.unknown("vars()", "the frame's variables are not followed")
    return attributes.load(f, arguments.get(0), "__dict__")


@models("exc_info exception", "sys")
def _exception(f: Frame, native: Native, arguments: Arguments) -> Value:
    return (f.program.lost.old(),)


@models("globals")
def _globals(f: Frame, native: Native, arguments: Arguments) -> Value:
    return attributes.load(f, (f.scope.module,), "__dict__")


@models("type")
def _type(f: Frame, native: Native, arguments: Arguments) -> Value:
    if len(arguments.positional) != 1:
        return f.unknown("type()", "it defines a class")
    return union([attributes.type_of(f, atom) for atom in arguments.get(0)])


@models("super")
def _super(f: Frame, native: Native, arguments: Arguments) -> Value:
    classes = arguments.get(0) or f.program.variable(f.scope, "__class__")[1]
    receivers = arguments.get(1) if arguments.positional else f.first
    if not all(type(cls) is Class for cls in classes):
        return f.unknown("super()", "the class is not known")
    return tuple(
        [Super(cls, each) for cls in classes for each in receivers if type(each) is not Super]
    )


def _new(f: Frame, native: Native, arguments: Arguments) -> Value:
    result: Value = ()
    for atom in arguments.get(0):
        is_family = type(atom) is Old and atom.hint.form == "class"
        family = atom.hint.cls.family if is_family else [atom]
        if len(family) > calls.MAX_CALLEES or not all(type(cls) is Class for cls in family):
            return f.unknown(f"{native.name}()", "the class is not known", atom)
        if native.name == "builtins.type.__new__":
            return f.unknown("type.__new__()", "it defines a class")
        for cls in family:
            made = natives.allocate(f, cls, arguments.rest())
            if is_a(f, made[0], tuple):
                f.put(made[0], EVERY, iterate(f, arguments.get(1)))
            result = join(result, made)
    return result


@models("isinstance issubclass")
def _isinstance(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = "__instancecheck__" if "instance" in native.name else "__subclasscheck__"
    for cls in f.reachable(arguments.get(1)):
        special(f, cls, name, arguments.get(0))
    return BOOL


@models("dir")
def _dir(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(0), ("__dir__",), deep=False)
    return (f.new(list, TEXT),)


# Special methods


def _runs(names: tuple[str, ...], result: Value, deep: bool) -> Model:
    def model(f: Frame, native: Native, arguments: Arguments) -> Value:
        touch(f, arguments.everything(), names, deep)
        return result

    return model


models("len")(_runs(("__len__",), INT, False))
models("bool")(_runs(containers.TRUTH, BOOL, False))
models("truth not_", "_operator")(_runs(containers.TRUTH, BOOL, False))
models("hash")(_runs(("__hash__",), INT, True))
models("int")(_runs(("__int__", "__index__", "__trunc__"), INT, False))
models("float")(_runs(("__float__", "__index__"), (Plain(float),), False))
models("range")(_runs(("__index__",), (Plain(range),), False))
models("repr ascii")(_runs(("__repr__",), TEXT, True))
models("str format")(_runs(containers.PRINTING, TEXT, True))
models("__enter__ __exit__ locked", "_thread.lock", "_thread.RLock")(_runs((), BOOL, False))


@models("str.format")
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


@models("sub subn", "re", "re.Pattern")
def _substitute(f: Frame, native: Native, arguments: Arguments) -> Value:
    calls.call(f, arguments.get(1, "repl"), Arguments((natives.value(f),)))
    return natives.value(f)


@models("str.__mod__ bytes.__mod__ str.format_map str.translate")
def _format_with(f: Frame, native: Native, arguments: Arguments) -> Value:
    operators.format_with(f, arguments.get(1))
    return TEXT


@models("abs round divmod pow")
@models("ceil floor trunc", "math")
@models("abs", "_operator")
def _arithmetic(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = f"__{native.name.rpartition('.')[2]}__"
    rest = arguments.positional[1:]
    found = [special(f, atom, name, *rest)[0] for atom in arguments.get(0)]
    touch(f, arguments.everything(), containers.CONVERTING, deep=False)
    is_number = name != "__divmod__" and all(map(containers.is_scalar, arguments.everything()))
    return union([*found, (Plain(float),) if is_number else natives.value(f)])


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


_COMPARISONS = {name: symbol for symbol, name in operators.COMPARISONS.items()}
_BINARY = {name: symbol for symbol, name in operators.BINARY.items()}
_UNARY = {"neg": "-", "pos": "+", "inv": "~", "invert": "~"}
_IN_PLACE = [f"i{name}" for name in _BINARY]
_OPERATORS = [*_COMPARISONS, *_BINARY, *_UNARY, *_IN_PLACE, "and_", "or_", "concat", "iconcat"]
models(" ".join(_OPERATORS), "_operator")(_operator)


@models("getitem setitem delitem contains call", "_operator")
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


@models("__call__", "operator.itemgetter", "operator.attrgetter")
def _getter(f: Frame, native: Native, arguments: Arguments) -> Value:
    subject = arguments.get(1)
    if "itemgetter" in native.name:
        found = containers.load_item(f, subject, INT, ITEMS)
        return join(found, (f.new(tuple, found),))
    held = [atom for atom in f.reachable(arguments.get(0)) if type(atom) in (Plain, Old)]
    found = ()
    for path in _names(tuple(held)):
        value = subject
        for name in path.split("."):
            value = _getattr(f, native, Arguments((value, (Plain(str, name),))))
        found = join(found, value)
    return join(found, (f.new(tuple, found),))


# Functions


@models("partial", "functools")
def _partial(f: Frame, native: Native, arguments: Arguments) -> Value:
    if arguments.more or arguments.more_named:
        return f.unknown("partial()", "its arguments are unpacked")
    made: Fresh = f.fresh(form="partial", tag=len(arguments.positional))
    made.length = len(arguments.positional) - 1
    f.put(made, calls.CALLEE, arguments.get(0))
    for position, value in enumerate(arguments.positional[1:]):
        f.put(made, f"[{position}]", value)
    for name, value in arguments.named:
        f.put(made, "." + name, value)
    return (made,)


@models("cmp_to_key", "_functools")
def _cmp_to_key(f: Frame, native: Native, arguments: Arguments) -> Value:
    key = Native("functools.KeyWrapper", None)
    return tuple([Bound(key, compare) for compare in arguments.get(0, "mycmp")])


@models("KeyWrapper", "functools")
def _compare_by_key(f: Frame, native: Native, arguments: Arguments) -> Value:
    """The comparisons count as part of making the keys."""
    items = arguments.get(1, "obj")
    touch(f, calls.call(f, arguments.get(0), Arguments((items, items))), containers.COMPARING)
    return natives.holder(f, items)


@models("wraps", "functools")
def _wraps(f: Frame, native: Native, arguments: Arguments) -> Value:
    return (Native("functools.update_wrapper", None),)


@models("cache lru_cache", "functools")
def _cache(f: Frame, native: Native, arguments: Arguments) -> Value:
    """Given a function, it is that function. Given options, it is the decorator."""
    given = arguments.get(0)
    functions = tuple([atom for atom in given if not containers.is_scalar(atom)])
    return functions if functions and functions == given else (*functions, native)


@models("update_wrapper", "functools")
def _update_wrapper(f: Frame, native: Native, arguments: Arguments) -> Value:
    for wrapper in arguments.get(0, "wrapper"):
        f.write(wrapper, Kind.SET_ATTR, ".__wrapped__")
    return arguments.get(0, "wrapper")


@models("cast", "typing")
def _cast(f: Frame, native: Native, arguments: Arguments) -> Value:
    return arguments.get(1, "val")
