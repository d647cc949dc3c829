"""Static models of the builtins that iterate, copy, or look into containers."""

from __future__ import annotations

from collections import defaultdict

from sideeffect.analysis import calls, containers, natives, operators, overwrites
from sideeffect.analysis.containers import class_of, is_a, iterate, special, touch
from sideeffect.analysis.entities import Class, Function, Native
from sideeffect.analysis.model_table import models
from sideeffect.analysis.state import Frame
from sideeffect.analysis.values import (
    EVERY,
    INT,
    ITEMS,
    KEYS,
    NONE,
    Arguments,
    Hint,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.record.kinds import Kind

_DICTS = ("builtins.dict", "collections.OrderedDict", "builtins.mappingproxy")


def _iterator(f: Frame, items: Value) -> Value:
    made = f.fresh(form="generator")
    f.put(made, ITEMS, items)
    return (made,)


# Iteration


@models("iter")
def _iter(f: Frame, native: Native, arguments: Arguments) -> Value:
    if len(arguments.positional) > 1:
        return _iterator(f, calls.call(f, arguments.get(0), Arguments()))
    return _iterator(f, iterate(f, arguments.get(0)))


@models("next")
def _next(f: Frame, native: Native, arguments: Arguments) -> Value:
    result = arguments.get(1)
    for atom in arguments.get(0):
        found, done = special(f, atom, "__next__")
        if not done:
            containers.advance(f, atom)
            found = join(found, containers.items(f, atom))
        result = join(result, found)
    return result


@models("tuple frozenset sorted")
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


@models("min max")
def _extreme(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = arguments.spread()
    items = union(given) if len(given) > 1 or arguments.more else ()
    items = join(items, iterate(f, given[0]) if len(given) == 1 else ())
    _order(f, items, arguments)
    return join(items, arguments.get(None, "default"))


@models("sum")
def _sum(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0))
    total = operators.binary(f, "+", arguments.get(1, "start") or INT, items)
    return union([total, operators.binary(f, "+", total, items), arguments.get(1, "start")])


@models("reversed")
def _reversed(f: Frame, native: Native, arguments: Arguments) -> Value:
    own = union([special(f, atom, "__reversed__")[0] for atom in arguments.get(0)])
    return _iterator(f, iterate(f, join(own, arguments.get(0))))


@models("chain", "itertools")
def _chain(f: Frame, native: Native, arguments: Arguments) -> Value:
    return _iterator(f, iterate(f, union(arguments.spread())))


@models("from_iterable", "itertools.chain")
def _flatten(f: Frame, native: Native, arguments: Arguments) -> Value:
    return _iterator(f, iterate(f, iterate(f, arguments.get(1))))


@models("islice cycle", "itertools")
def _some(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.rest().everything(), ("__index__",), deep=False)
    return _iterator(f, iterate(f, arguments.get(0)))


@models("enumerate")
def _enumerate(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1, "start"), ("__index__",), deep=False)
    return _iterator(f, (f.new_tuple((INT, iterate(f, arguments.get(0, "iterable")))),))


@models("zip")
@models("product", "itertools")
def _zip(f: Frame, native: Native, arguments: Arguments) -> Value:
    columns = tuple([iterate(f, value) for value in arguments.spread()])
    is_ragged = arguments.more or arguments.get(None, "repeat")
    return _iterator(f, (f.new(tuple, union(columns)) if is_ragged else f.new_tuple(columns),))


@models("pairwise", "itertools")
def _pairwise(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0))
    return _iterator(f, (f.new_tuple((items, items)),))


@models("batched combinations combinations_with_replacement permutations", "itertools")
def _selections(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.rest().everything(), ("__index__",), deep=False)
    return _iterator(f, (f.new(tuple, iterate(f, arguments.get(0, "iterable"))),))


@models("groupby", "itertools")
def _groupby(f: Frame, native: Native, arguments: Arguments) -> Value:
    items, key = iterate(f, arguments.get(0, "iterable")), arguments.get(1, "key")
    keys = calls.call(f, key, Arguments((items,)))
    if not key or any(map(containers.is_scalar, key)):
        keys = join(keys, items)
    touch(f, keys, ("__eq__",))
    group = f.fresh(form="generator", tag="group")
    f.put(group, ITEMS, items)
    return _iterator(f, (f.new_tuple((keys, (group,))),))


@models("median median_high median_low", "statistics")
def _median(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0, "data"))
    touch(f, items, containers.COMPARING)
    if not native.name.endswith("median"):
        return items
    return join(items, operators.binary(f, "/", operators.binary(f, "+", items, items), INT))


@models("map")
def _map(f: Frame, native: Native, arguments: Arguments) -> Value:
    columns = tuple([iterate(f, value) for value in arguments.positional[1:]])
    given = Arguments(columns, more=iterate(f, arguments.more))
    return _iterator(f, calls.call(f, arguments.get(0), given))


@models("filter")
@models("filterfalse takewhile dropwhile", "itertools")
def _filter(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(1))
    tests = calls.call(f, arguments.get(0), Arguments((items,)))
    touch(f, tests or items, containers.TRUTH, deep=False)
    return _iterator(f, items)


@models("starmap", "itertools")
def _starmap(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = Arguments(more=iterate(f, iterate(f, arguments.get(1))))
    return _iterator(f, calls.call(f, arguments.get(0), given))


# Containers


@models("keys values items", *_DICTS)
def _view(f: Frame, native: Native, arguments: Arguments) -> Value:
    keys = union([containers.keys(f, atom) for atom in arguments.get(0)])
    values = union([containers.items(f, atom) for atom in arguments.get(0)])
    part = native.name.rpartition(".")[2]
    view = f.fresh(form="native", tag="view")
    halves = {"keys": keys, "values": values}
    f.put(view, ITEMS, halves[part] if part in halves else (f.new_tuple((keys, values)),))
    return (view,)


@models("get", *_DICTS)
def _get(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1), containers.HASHING)
    steps = [
        containers.step_for(key.text) if type(key) is Plain else ITEMS for key in arguments.get(1)
    ]
    found = [
        containers.items(f, atom, step) for atom in arguments.get(0) for step in steps or [ITEMS]
    ]
    return union([*found, arguments.get(2) or NONE])


@models("fromkeys", "builtins.dict", "collections.OrderedDict")
def _fromkeys(f: Frame, native: Native, arguments: Arguments) -> Value:
    made = calls.call(f, arguments.get(0), Arguments())
    keys = iterate(f, arguments.get(1, "iterable"))
    containers.store_item(f, made, keys, ITEMS, arguments.get(2, "value") or NONE)
    return made


@models("insert", "builtins.list", "collections.deque")
def _insert(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1), ("__index__",), deep=False)
    for atom in arguments.get(0):
        f.write(atom, Kind.CALL, method="insert")
        f.keep(atom, ITEMS, union([*arguments.positional[2:], arguments.more]))
    return NONE


@models("most_common", "collections.Counter")
@models("popitem", *_DICTS)
def _entries(f: Frame, native: Native, arguments: Arguments) -> Value:
    view = _view(f, native, arguments)
    if native.name.endswith("most_common"):
        return (f.new(list, iterate(f, view)),)
    for atom in arguments.get(0):
        f.write(atom, Kind.CALL, method="popitem")
    return iterate(f, view)


@models("setdefault", *_DICTS)
def _setdefault(f: Frame, native: Native, arguments: Arguments) -> Value:
    key, default = arguments.get(1, "key"), arguments.get(2, "default") or NONE
    for atom in arguments.get(0):
        f.write(atom, Kind.CALL, method="setdefault")
        f.keep(atom, KEYS, key)
        f.keep(atom, ITEMS, default)
    return _get(f, native, Arguments((arguments.get(0), key, default)))


@models("copy", *_DICTS, "builtins.list", "builtins.set", "collections.deque", "copy")
@models("copy", "collections.defaultdict", "collections.Counter")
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


@models("deepcopy", "copy")
def _deepcopy(f: Frame, native: Native, arguments: Arguments) -> Value:
    originals = tuple(f.reachable(arguments.get(0)))
    _pickle_hooks(f, originals)
    uncopied = tuple([atom for atom in originals if type(atom) in (Class, Function)])
    for memo in arguments.get(1, "memo"):
        f.write(memo, Kind.SET_ITEM, ITEMS)
    inside = f.fresh(tag="inside")
    f.put(inside, EVERY, (inside, *uncopied))
    copies = tuple([f.fresh(class_of(f, atom), tag="copy") for atom in arguments.get(0)])
    for made in copies:
        f.put(made, EVERY, (inside, *uncopied))
    return join(copies, tuple([atom for atom in arguments.get(0) if atom in uncopied]))


@models("memoryview")
def _memoryview(f: Frame, native: Native, arguments: Arguments) -> Value:
    """A write to the view is one to the buffer."""
    cls = f.program.live.cls(memoryview)
    places = [f.place_of(atom) for atom in arguments.get(0, "object")]
    return tuple([place.old(Hint("exact", cls)) if place else f.fresh(cls) for place in places])


@models("fields", "dataclasses")
def _fields(f: Frame, native: Native, arguments: Arguments) -> Value:
    """They belong to the class."""
    field = Hint("exact", f.program.library_class("dataclasses", "Field"))
    owners = [f.place_of(atom) or f.place_of(class_of(f, atom)) for atom in arguments.get(0)]
    places = [(each or f.program.lost).child(".__dataclass_fields__") for each in owners]
    return (f.new(tuple, tuple([place.child(ITEMS).old(field) for place in places])),)


@models("replace", "dataclasses")
def _replace(f: Frame, native: Native, arguments: Arguments) -> Value:
    copies = union([containers.copy_of(f, atom) for atom in arguments.get(0)])
    for made in copies:
        for name, value in arguments.named:
            f.keep(made, "." + name, value)
        f.keep(made, EVERY, arguments.more_named)
        for member in containers.hooks(f, made, "__post_init__"):
            calls.call_member(f, member, made, Arguments(more=arguments.everything()))
    return overwrites.after_store(f, copies, [("." + name, v) for name, v in arguments.named])


@models("__init__", "collections.defaultdict")
def _defaultdict(f: Frame, native: Native, arguments: Arguments) -> Value:
    for target in arguments.get(0):
        f.write(target, Kind.CALL, method="__init__")
        f.keep(target, containers.FACTORY, arguments.get(1))
        natives.merge(f, target, arguments.get(2))
        f.keep(target, ITEMS, union([arguments.more_named, *dict(arguments.named).values()]))
    return NONE


@models("__getitem__", *_DICTS, "builtins.list", "builtins.tuple")
def _getitem(f: Frame, native: Native, arguments: Arguments) -> Value:
    for atom in arguments.get(0):
        special(f, atom, "__missing__", arguments.get(1))
        if is_a(f, atom, defaultdict):
            f.write(atom, Kind.SET_ITEM, ITEMS)
    return natives.by_rule(f, native, arguments)


@models("choice choices sample shuffle", "random.Random")
def _random(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = native.name.rpartition(".")[2]
    for atom in join(arguments.get(0), arguments.get(1) if name == "shuffle" else ()):
        f.write(atom, Kind.CALL, method=name)
    items = iterate(f, arguments.get(1, "population"))
    return items if name == "choice" else (f.new(list, items),)
