"""Static models of builtins whose rule is `MODELLED`, or too coarse to follow aliases through."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable

from sideeffect.analysis import attributes, calls, containers, natives, operators
from sideeffect.analysis.containers import class_of, is_a, iterate, special, touch
from sideeffect.analysis.entities import Class, Native
from sideeffect.analysis.state import Frame
from sideeffect.analysis.values import (
    BOOL,
    EVERY,
    INT,
    ITEMS,
    NONE,
    TEXT,
    Arguments,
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

Model = Callable[[Frame, Native, Arguments], Value]

FILLED = words(
    "builtins.list builtins.dict builtins.set collections.deque collections.OrderedDict "
    "collections.defaultdict types.SimpleNamespace"
)
"""Classes whose instances start empty, and are filled by `__init__`."""

_MODELS: dict[str, Model] = {}
_REACHES_IN = re.compile(r"\{\w*[.\[]")
_DICTS = ("builtins.dict", "collections.OrderedDict", "builtins.mappingproxy")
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
    return _new if name.endswith(".__new__") and name not in _MODELS else _MODELS.get(name)


def plain_result(name: str) -> Value:
    return _PLAIN_RESULTS.get(name, ())


def _models(names: str, *owners: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        for owner in owners or ("builtins",):
            _MODELS.update({f"{owner}.{name}": model for name in names.split()})
        return model

    return register


def _iterator(f: Frame, items: Value) -> Value:
    made = f.fresh(form="generator")
    f.put(made, ITEMS, items)
    return (made,)


def _spread(arguments: Arguments) -> tuple[Value, ...]:
    return (*arguments.positional, *([arguments.more] if arguments.more else []))


# Attributes and classes


def _names(value: Value) -> list[str]:
    texts = [atom.text if type(atom) is Plain else None for atom in value]
    return list(dict.fromkeys([text or attributes.ANY_NAME for text in texts]))


@_models("getattr hasattr object.__getattribute__")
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


@_models("setattr delattr object.__setattr__ object.__delattr__ type.__setattr__")
@_models("__setattr__ __delattr__", "builtins.BaseException", "builtins.dict")
def _setattr(f: Frame, native: Native, arguments: Arguments) -> Value:
    value = None if "delattr" in native.name else arguments.get(2)
    for name in _names(arguments.get(1)):
        attributes.store(f, arguments.get(0), name, value, hooked="__" not in native.name)
    return NONE


@_models("vars")
def _vars(f: Frame, native: Native, arguments: Arguments) -> Value:
    if not arguments.get(0):
        return f.unknown("vars()", "the frame's variables are not followed")
    return attributes.load(f, arguments.get(0), "__dict__")


@_models("globals")
def _globals(f: Frame, native: Native, arguments: Arguments) -> Value:
    return attributes.load(f, (f.scope.module,), "__dict__")


@_models("type")
def _type(f: Frame, native: Native, arguments: Arguments) -> Value:
    if len(arguments.positional) != 1:
        return f.unknown("type()", "it defines a class")
    return union([attributes.type_of(f, atom) for atom in arguments.get(0)])


@_models("super")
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


@_models("isinstance issubclass")
def _isinstance(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = "__instancecheck__" if "instance" in native.name else "__subclasscheck__"
    for cls in f.reachable(arguments.get(1)):
        special(f, cls, name, arguments.get(0))
    return BOOL


@_models("dir")
def _dir(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(0), ("__dir__",), deep=False)
    return (f.new(list, TEXT),)


# Special methods


def _runs(names: tuple[str, ...], result: Value, deep: bool) -> Model:
    def model(f: Frame, native: Native, arguments: Arguments) -> Value:
        touch(f, arguments.everything(), names, deep)
        return result

    return model


_models("len")(_runs(("__len__",), INT, False))
_models("bool")(_runs(containers.TRUTH, BOOL, False))
_models("truth not_", "_operator")(_runs(containers.TRUTH, BOOL, False))
_models("hash")(_runs(("__hash__",), INT, True))
_models("int")(_runs(("__int__", "__index__", "__trunc__"), INT, False))
_models("float")(_runs(("__float__", "__index__"), (Plain(float),), False))
_models("range")(_runs(("__index__",), (Plain(range),), False))
_models("repr ascii")(_runs(("__repr__",), TEXT, True))
_models("str format")(_runs(containers.PRINTING, TEXT, True))
_models("__enter__ __exit__ locked", "_thread.lock", "_thread.RLock")(_runs((), BOOL, False))


@_models("str.format")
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


@_models("sub subn", "re", "re.Pattern")
def _substitute(f: Frame, native: Native, arguments: Arguments) -> Value:
    calls.call(f, arguments.get(1, "repl"), Arguments((natives.value(f),)))
    return natives.value(f)


@_models("str.__mod__ bytes.__mod__ str.format_map str.translate")
def _format_with(f: Frame, native: Native, arguments: Arguments) -> Value:
    operators.format_with(f, arguments.get(1))
    return TEXT


@_models("abs round divmod pow")
@_models("ceil floor trunc", "math")
@_models("abs", "_operator")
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
_models(" ".join(_OPERATORS), "_operator")(_operator)


@_models("getitem setitem delitem contains call", "_operator")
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


@_models("__call__", "operator.itemgetter", "operator.attrgetter")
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


# Output


@_models("print")
def _print(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, union(_spread(arguments)), containers.PRINTING)
    given = arguments.get(None, "file")
    files = tuple([atom for atom in given if type(atom) is not Plain])
    if not dict(arguments.named).get("file") or files != given:
        files = (*files, f.program.root("stream", "sys.stdout").old())
    for file in files:
        cls = class_of(f, file)
        if cls is not None and not cls.is_native:
            calls.call_method(f, (file,), "write", Arguments((TEXT,)))
        else:
            f.write(file, Kind.OUTPUT, method="print")
            if type(file) is Old:
                f.assume(file)
    return NONE


@_models("open", "io", "_io")
def _open(f: Frame, native: Native, arguments: Arguments) -> Value:
    modes = [atom.text if type(atom) is Plain else None for atom in arguments.get(1, "mode")]
    if not modes or not all(mode and mode[0] in "wax" for mode in modes):
        return natives.by_rule(f, native, arguments)
    touch(f, arguments.get(0, "file"), ("__fspath__",), deep=False)
    calls.call(f, arguments.get(7, "opener"), Arguments((arguments.get(0, "file"), INT)))
    f.write(f.program.root("stream", "io").old(), Kind.OUTPUT, method="open")
    return (f.fresh(f.program.library_class("io", "StringIO")),)  # It has the same methods.


@_models("__enter__", "_io._IOBase")
def _same_stream(f: Frame, native: Native, arguments: Arguments) -> Value:
    return arguments.get(0)


@_models("warn", "_warnings")
def _warn(f: Frame, native: Native, arguments: Arguments) -> Value:
    f.write(f.program.root("stream", "warnings").old(), Kind.OUTPUT, method="warn")
    return NONE


@_models("acquire release", "_thread.lock", "_thread.RLock")
@_models("write writelines flush", "_io.TextIOWrapper")
def _changes_receiver(f: Frame, native: Native, arguments: Arguments) -> Value:
    for atom in f.reachable(arguments.get(0)):
        f.write(atom, Kind.CALL, method=native.name.rpartition(".")[2])
    if native.name.endswith("lines"):
        iterate(f, arguments.get(1))
    return INT


# Iteration


@_models("iter")
def _iter(f: Frame, native: Native, arguments: Arguments) -> Value:
    if len(arguments.positional) > 1:
        return _iterator(f, calls.call(f, arguments.get(0), Arguments()))
    return _iterator(f, iterate(f, arguments.get(0)))


@_models("next")
def _next(f: Frame, native: Native, arguments: Arguments) -> Value:
    result = arguments.get(1)
    for atom in arguments.get(0):
        found, done = special(f, atom, "__next__")
        if not done:
            containers.advance(f, atom)
            found = join(found, containers.items(f, atom))
        result = join(result, found)
    return result


@_models("tuple frozenset sorted")
def _collect(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0))
    kind = {"builtins.tuple": tuple, "builtins.frozenset": frozenset}.get(native.name, list)
    if kind is list:
        _order(f, items, arguments)
    elif kind is frozenset:
        touch(f, items, containers.HASHING)
    return (f.new(kind, items),)


def _order(f: Frame, items: Value, arguments: Arguments) -> None:
    keys = calls.call(f, arguments.get(None, "key"), Arguments((items,)))
    touch(f, keys or items, ("__lt__", "__gt__", "__eq__"))


@_models("min max")
def _extreme(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = _spread(arguments)
    items = union(given) if len(given) > 1 or arguments.more else ()
    items = join(items, iterate(f, given[0]) if len(given) == 1 else ())
    _order(f, items, arguments)
    return join(items, arguments.get(None, "default"))


@_models("sum")
def _sum(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0))
    total = operators.binary(f, "+", arguments.get(1, "start") or INT, items)
    return union([total, operators.binary(f, "+", total, items), arguments.get(1, "start")])


@_models("reversed")
def _reversed(f: Frame, native: Native, arguments: Arguments) -> Value:
    own = union([special(f, atom, "__reversed__")[0] for atom in arguments.get(0)])
    return _iterator(f, iterate(f, join(own, arguments.get(0))))


@_models("chain", "itertools")
def _chain(f: Frame, native: Native, arguments: Arguments) -> Value:
    return _iterator(f, iterate(f, union(_spread(arguments))))


@_models("islice cycle", "itertools")
def _some(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.rest().everything(), ("__index__",), deep=False)
    return _iterator(f, iterate(f, arguments.get(0)))


@_models("enumerate")
def _enumerate(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1, "start"), ("__index__",), deep=False)
    return _iterator(f, (f.new_tuple((INT, iterate(f, arguments.get(0, "iterable")))),))


@_models("zip")
@_models("product", "itertools")
def _zip(f: Frame, native: Native, arguments: Arguments) -> Value:
    columns = tuple([iterate(f, value) for value in _spread(arguments)])
    is_ragged = arguments.more or arguments.get(None, "repeat")
    return _iterator(f, (f.new(tuple, union(columns)) if is_ragged else f.new_tuple(columns),))


@_models("map")
def _map(f: Frame, native: Native, arguments: Arguments) -> Value:
    columns = tuple([iterate(f, value) for value in arguments.positional[1:]])
    given = Arguments(columns, more=iterate(f, arguments.more))
    return _iterator(f, calls.call(f, arguments.get(0), given))


@_models("filter")
@_models("filterfalse takewhile dropwhile", "itertools")
def _filter(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(1))
    tests = calls.call(f, arguments.get(0), Arguments((items,)))
    touch(f, tests or items, containers.TRUTH, deep=False)
    return _iterator(f, items)


@_models("starmap", "itertools")
def _starmap(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = Arguments(more=iterate(f, iterate(f, arguments.get(1))))
    return _iterator(f, calls.call(f, arguments.get(0), given))


# Containers


@_models("keys values items", *_DICTS)
def _view(f: Frame, native: Native, arguments: Arguments) -> Value:
    keys = union([containers.keys(f, atom) for atom in arguments.get(0)])
    values = union([containers.items(f, atom) for atom in arguments.get(0)])
    part = native.name.rpartition(".")[2]
    view = f.fresh(form="native", tag="view")
    f.put(
        view,
        ITEMS,
        (f.new_tuple((keys, values)),) if part == "items" else keys if part == "keys" else values,
    )
    return (view,)


@_models("get", *_DICTS)
def _get(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1), containers.HASHING)
    steps = [
        containers.step_for(key.text) if type(key) is Plain else ITEMS for key in arguments.get(1)
    ]
    found = [
        containers.items(f, atom, step) for atom in arguments.get(0) for step in steps or [ITEMS]
    ]
    return union([*found, arguments.get(2) or NONE])


@_models("copy", *_DICTS, "builtins.list", "builtins.set", "collections.deque", "copy")
@_models("copy", "collections.defaultdict", "collections.Counter")
def _copy(f: Frame, native: Native, arguments: Arguments) -> Value:
    result: Value = ()
    for atom in arguments.get(0):
        found, done = special(f, atom, "__copy__") if native.name == "copy.copy" else ((), False)
        result = union([result, found, () if done else containers.copy_of(f, atom)])
    if native.name == "copy.copy":
        _pickle_hooks(f, arguments.get(0))
    return result


def _pickle_hooks(f: Frame, value: Value) -> None:
    for atom in value:
        for name in ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__deepcopy__"):
            if containers.hooks(f, atom, name) and not is_a(f, atom, dict):
                f.unknown("copy()", f"the copy is made by the class's own {name}")


@_models("deepcopy", "copy")
def _deepcopy(f: Frame, native: Native, arguments: Arguments) -> Value:
    _pickle_hooks(f, tuple(f.reachable(arguments.get(0))))
    for memo in arguments.get(1, "memo"):
        f.write(memo, Kind.SET_ITEM, ITEMS)
    inside = f.fresh(tag="inside")
    f.put(inside, EVERY, (inside,))
    copies = tuple([f.fresh(class_of(f, atom), tag="copy") for atom in arguments.get(0)])
    for made in copies:
        f.put(made, EVERY, (inside,))
    return copies


@_models("memoryview")
def _memoryview(f: Frame, native: Native, arguments: Arguments) -> Value:
    """A write to the view is one to the buffer."""
    cls = f.program.live.cls(memoryview)
    places = [f.place_of(atom) for atom in arguments.get(0, "object")]
    return tuple([place.old(Hint("exact", cls)) if place else f.fresh(cls) for place in places])


@_models("replace", "dataclasses")
def _replace(f: Frame, native: Native, arguments: Arguments) -> Value:
    copies = union([containers.copy_of(f, atom) for atom in arguments.get(0)])
    for made in copies:
        for name, value in arguments.named:
            f.keep(made, "." + name, value)
        f.keep(made, EVERY, arguments.more_named)
        for member in containers.hooks(f, made, "__post_init__"):
            calls.call_member(f, member, made, Arguments(more=arguments.everything()))
    return copies


@_models("__init__", "collections.defaultdict")
def _defaultdict(f: Frame, native: Native, arguments: Arguments) -> Value:
    for target in arguments.get(0):
        f.write(target, Kind.CALL, method="__init__")
        f.keep(target, containers.FACTORY, arguments.get(1))
        natives.merge(f, target, arguments.get(2))
        f.keep(target, ITEMS, union([arguments.more_named, *dict(arguments.named).values()]))
    return NONE


@_models("__getitem__", *_DICTS, "builtins.list", "builtins.tuple")
def _getitem(f: Frame, native: Native, arguments: Arguments) -> Value:
    for atom in arguments.get(0):
        special(f, atom, "__missing__", arguments.get(1))
        if is_a(f, atom, defaultdict):
            f.write(atom, Kind.SET_ITEM, ITEMS)
    return natives.by_rule(f, native, arguments)


@_models("choice choices sample shuffle", "random.Random")
def _random(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = native.name.rpartition(".")[2]
    for atom in join(arguments.get(0), arguments.get(1) if name == "shuffle" else ()):
        f.write(atom, Kind.CALL, method=name)
    items = iterate(f, arguments.get(1, "population"))
    return items if name == "choice" else (f.new(list, items),)


# Functions


@_models("partial", "functools")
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


@_models("wraps", "functools")
def _wraps(f: Frame, native: Native, arguments: Arguments) -> Value:
    return (Native("functools.update_wrapper", None),)


@_models("cache lru_cache", "functools")
def _cache(f: Frame, native: Native, arguments: Arguments) -> Value:
    """Given a function, it is that function. Given options, it is the decorator."""
    given = arguments.get(0)
    functions = tuple([atom for atom in given if not containers.is_scalar(atom)])
    return functions if functions and functions == given else (*functions, native)


@_models("update_wrapper", "functools")
def _update_wrapper(f: Frame, native: Native, arguments: Arguments) -> Value:
    for wrapper in arguments.get(0, "wrapper"):
        f.write(wrapper, Kind.SET_ATTR, ".__wrapped__")
    return arguments.get(0, "wrapper")


@_models("cast", "typing")
def _cast(f: Frame, native: Native, arguments: Arguments) -> Value:
    return arguments.get(1, "val")
