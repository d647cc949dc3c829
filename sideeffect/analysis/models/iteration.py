"""Static models of the builtins that iterate."""

from __future__ import annotations

from sideeffect.analysis.engine import calls, containers, operators
from sideeffect.analysis.engine.containers import iterate, special, touch
from sideeffect.analysis.engine.state import Frame, Model
from sideeffect.analysis.source.entities import Native
from sideeffect.analysis.source.values import INT, ITEMS, Arguments, Value, join, union


def _iterator(f: Frame, items: Value) -> Value:
    new = f.new(form="generator")
    f.put(new, ITEMS, items)
    return (new,)


def _iter(f: Frame, native: Native, arguments: Arguments) -> Value:
    if len(arguments.positional) > 1:
        return _iterator(f, calls.call(f, arguments.get(0), Arguments()))
    return _iterator(f, iterate(f, arguments.get(0)))


def _next(f: Frame, native: Native, arguments: Arguments) -> Value:
    result = arguments.get(1)
    for atom in arguments.get(0):
        found, done = special(f, atom, "__next__")
        if not done:
            containers.advance(f, atom)
            found = join(found, containers.items(f, atom))
        result = join(result, found)
    return result


def _collect(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0))
    kind = {"builtins.tuple": tuple, "builtins.frozenset": frozenset}.get(native.name, list)
    if kind is list:
        _order(f, items, arguments)
    elif kind is frozenset:
        touch(f, items, containers.HASHING)
    return (f.build(kind, items),)


def _order(f: Frame, items: Value, arguments: Arguments) -> None:
    keys = calls.call(f, arguments.get(None, "key"), Arguments((items,)))
    touch(f, keys or items, ("__lt__", "__gt__", "__eq__"))


def _extreme(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = arguments.spread()
    items = union(given) if len(given) > 1 or arguments.more else ()
    items = join(items, iterate(f, given[0]) if len(given) == 1 else ())
    _order(f, items, arguments)
    return join(items, arguments.get(None, "default"))


def _sum(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0))
    total = operators.binary(f, "+", arguments.get(1, "start") or INT, items)
    return union([total, operators.binary(f, "+", total, items), arguments.get(1, "start")])


def _reversed(f: Frame, native: Native, arguments: Arguments) -> Value:
    own = union([special(f, atom, "__reversed__")[0] for atom in arguments.get(0)])
    return _iterator(f, iterate(f, join(own, arguments.get(0))))


def _chain(f: Frame, native: Native, arguments: Arguments) -> Value:
    return _iterator(f, iterate(f, union(arguments.spread())))


def _flatten(f: Frame, native: Native, arguments: Arguments) -> Value:
    return _iterator(f, iterate(f, iterate(f, arguments.get(1))))


def _some(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.rest().everything(), ("__index__",), deep=False)
    return _iterator(f, iterate(f, arguments.get(0)))


def _enumerate(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1, "start"), ("__index__",), deep=False)
    return _iterator(f, (f.build_tuple((INT, iterate(f, arguments.get(0, "iterable")))),))


def _zip(f: Frame, native: Native, arguments: Arguments) -> Value:
    columns = tuple([iterate(f, value) for value in arguments.spread()])
    is_ragged = arguments.more or arguments.get(None, "repeat")
    return _iterator(f, (f.build(tuple, union(columns)) if is_ragged else f.build_tuple(columns),))


def _pairwise(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0))
    return _iterator(f, (f.build_tuple((items, items)),))


def _selections(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.rest().everything(), ("__index__",), deep=False)
    return _iterator(f, (f.build(tuple, iterate(f, arguments.get(0, "iterable"))),))


def _groupby(f: Frame, native: Native, arguments: Arguments) -> Value:
    items, key = iterate(f, arguments.get(0, "iterable")), arguments.get(1, "key")
    keys = calls.call(f, key, Arguments((items,)))
    if not key or any(map(containers.is_scalar, key)):
        keys = join(keys, items)
    touch(f, keys, ("__eq__",))
    group = f.new(form="generator", tag="group")
    f.put(group, ITEMS, items)
    return _iterator(f, (f.build_tuple((keys, (group,))),))


def _median(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(0, "data"))
    touch(f, items, containers.COMPARING)
    if not native.name.endswith("median"):
        return items
    return join(items, operators.binary(f, "/", operators.binary(f, "+", items, items), INT))


def _map(f: Frame, native: Native, arguments: Arguments) -> Value:
    columns = tuple([iterate(f, value) for value in arguments.positional[1:]])
    given = Arguments(columns, more=iterate(f, arguments.more))
    return _iterator(f, calls.call(f, arguments.get(0), given))


def _filter(f: Frame, native: Native, arguments: Arguments) -> Value:
    items = iterate(f, arguments.get(1))
    tests = calls.call(f, arguments.get(0), Arguments((items,)))
    touch(f, tests or items, containers.TRUTH, deep=False)
    return _iterator(f, items)


def _starmap(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = Arguments(more=iterate(f, iterate(f, arguments.get(1))))
    return _iterator(f, calls.call(f, arguments.get(0), given))


MODELS: dict[str, dict[str, Model]] = {
    "builtins": {
        "iter": _iter,
        "next": _next,
        "tuple frozenset sorted": _collect,
        "min max": _extreme,
        "sum": _sum,
        "reversed": _reversed,
        "enumerate": _enumerate,
        "zip": _zip,
        "map": _map,
        "filter": _filter,
    },
    "itertools": {
        "chain": _chain,
        "islice cycle": _some,
        "product": _zip,
        "pairwise": _pairwise,
        "batched combinations combinations_with_replacement permutations": _selections,
        "groupby": _groupby,
        "filterfalse takewhile dropwhile": _filter,
        "starmap": _starmap,
    },
    "itertools.chain": {"from_iterable": _flatten},
    "statistics": {"median median_high median_low": _median},
}
