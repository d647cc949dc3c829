"""Static models of the builtins that copy, fill or look into containers."""

from __future__ import annotations

from collections import defaultdict

from sideeffect.analysis.engine import attributes, calls, containers, native_calls, overwrites
from sideeffect.analysis.engine.containers import class_of, is_a, iterate, special, touch
from sideeffect.analysis.engine.state import Frame, Gap, Model
from sideeffect.analysis.source.entities import Class, Function, Native
from sideeffect.analysis.source.values import (
    EVERY,
    INT,
    ITEMS,
    KEYS,
    NONE,
    SCALAR,
    Arguments,
    Atom,
    Hint,
    Old,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.record.kinds import Kind

_DICTS = "builtins.dict collections.OrderedDict builtins.mappingproxy"


def _view(f: Frame, native: Native, arguments: Arguments) -> Value:
    keys = union([containers.keys(f, atom) for atom in arguments.get(0)])
    values = union([containers.items(f, atom) for atom in arguments.get(0)])
    part = native.name.rpartition(".")[2]
    view = f.new(form="native", tag="view")
    halves = {"keys": keys, "values": values}
    f.put(view, ITEMS, halves[part] if part in halves else (f.build_tuple((keys, values)),))
    return (view,)


def _steps(keys: Value) -> list[str]:
    return [containers.step_for(k.text) if type(k) is Plain else ITEMS for k in keys] or [ITEMS]


def _get(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1), containers.HASHING)
    steps = _steps(arguments.get(1))
    found = [containers.items(f, atom, step) for atom in arguments.get(0) for step in steps]
    return union([*found, arguments.get(2) or NONE])


def _fromkeys(f: Frame, native: Native, arguments: Arguments) -> Value:
    new = calls.call(f, arguments.get(0), Arguments())
    keys = iterate(f, arguments.get(1, "iterable"))
    containers.store_item(f, new, keys, ITEMS, arguments.get(2, "value") or NONE)
    return new


def _insert(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(1), ("__index__",), deep=False)
    for atom in arguments.get(0):
        f.write(atom, Kind.CALL, method="insert")
        f.keep(atom, ITEMS, union([*arguments.positional[2:], arguments.more]))
    return NONE


def _entries(f: Frame, native: Native, arguments: Arguments) -> Value:
    view = _view(f, native, arguments)
    if native.name.endswith("most_common"):
        return (f.build(list, iterate(f, view)),)
    for atom in arguments.get(0):
        f.write(atom, Kind.CALL, method="popitem")
    return iterate(f, view)


def _setdefault(f: Frame, native: Native, arguments: Arguments) -> Value:
    key, default = arguments.get(1, "key"), arguments.get(2, "default") or NONE
    for atom in arguments.get(0):
        f.write(atom, Kind.CALL, method="setdefault")
        f.keep(atom, KEYS, key)
        for step in _steps(key):
            f.keep(atom, containers.field_for(None, step), default)
    return _get(f, native, Arguments((arguments.get(0), key, default)))


def _copy(f: Frame, native: Native, arguments: Arguments) -> Value:
    result: Value = ()
    for atom in arguments.get(0):
        found, done = special(f, atom, "__copy__") if native.name == "copy.copy" else ((), False)
        result = union([result, found, () if done else containers.copy_of(f, atom)])
        if native.name == "copy.copy" and not done:
            _pickle_hooks(f, atom)
    return result


def _pickle_hooks(f: Frame, atom: Atom, call: str = "copy()") -> None:
    for name in ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"):
        if containers.hooks(f, atom, name) and not is_a(f, atom, dict):
            f.unknown(call, f"the copy is made by the class's own {name}")


def _own_deep_copy(f: Frame, atom: Atom) -> Value:
    """What the class's `__deepcopy__` gives, which may share anything with the original."""
    if is_a(f, atom, dict):
        return ()
    found, done = special(f, atom, "__deepcopy__", (f.build(dict, tag="memo"),))
    if not done:
        _pickle_hooks(f, atom)
    return found


def _deepcopy(f: Frame, native: Native, arguments: Arguments) -> Value:
    originals = tuple(f.reachable(arguments.get(0)))
    own = union([_own_deep_copy(f, atom) for atom in originals])
    uncopied = join(tuple([atom for atom in originals if type(atom) in (Class, Function)]), own)
    for memo in arguments.get(1, "memo"):
        f.write(memo, Kind.SET_ITEM, ITEMS)
    inside = f.new(tag="inside")
    f.put(inside, EVERY, (inside, *uncopied))
    copies = tuple([f.new(class_of(f, atom), tag="copy") for atom in arguments.get(0)])
    for new in copies:
        f.put(new, EVERY, (inside, *uncopied))
    return union([copies, own, tuple([atom for atom in arguments.get(0) if atom in uncopied])])


def _pickle(f: Frame, native: Native, arguments: Arguments) -> Value:
    if f.program.is_nearsighted or arguments.get(None, "buffer_callback"):
        return native_calls.by_rule(f, native, arguments)
    for atom in f.reachable(arguments.get(0, "obj")):
        _pickle_hooks(f, atom, f"{native.name}()")
    if native.name.endswith("dump"):
        attributes.call_method(f, arguments.get(1, "file"), "write", Arguments((SCALAR,)))
    return (Plain(bytes),)


def _memoryview(f: Frame, native: Native, arguments: Arguments) -> Value:
    """A write to the view is one to the buffer."""
    cls = f.program.live.cls(memoryview)
    places = [f.place_of(atom) for atom in arguments.get(0, "object")]
    return tuple([place.old(Hint("exact", cls)) if place else f.new(cls) for place in places])


def _mapping_proxy(f: Frame, native: Native, arguments: Arguments) -> Value:
    """It shows whatever the mapping holds, now or later."""
    if f.program.is_nearsighted:
        return native_calls.by_rule(f, native, arguments)
    return arguments.get(0, "mapping")


def _fields(f: Frame, native: Native, arguments: Arguments) -> Value:
    """The fields of a dataclass belong to its class, so they are old."""
    field = Hint("exact", f.program.library_class("dataclasses", "Field"))
    owners = [f.place_of(atom) or f.place_of(class_of(f, atom)) for atom in arguments.get(0)]
    places = [(each or f.program.lost).child(".__dataclass_fields__") for each in owners]
    return (f.build(tuple, tuple([place.child(ITEMS).old(field) for place in places])),)


def _replace(f: Frame, native: Native, arguments: Arguments) -> Value:
    copies = union([containers.copy_of(f, atom) for atom in arguments.get(0)])
    for new in copies:
        for name, value in arguments.named:
            f.keep(new, "." + name, value)
        f.keep(new, EVERY, arguments.more_named)
        for member in containers.hooks(f, new, "__post_init__"):
            calls.call_member(f, member, new, Arguments(more=arguments.everything()))
    return overwrites.after_store(f, copies, [("." + name, v) for name, v in arguments.named])


def _defaultdict(f: Frame, native: Native, arguments: Arguments) -> Value:
    for target in arguments.get(0):
        f.write(target, Kind.CALL, method="__init__")
        f.keep(target, containers.FACTORY, arguments.get(1))
        native_calls.merge(f, target, arguments.get(2))
        f.keep(target, ITEMS, union([arguments.more_named, *dict(arguments.named).values()]))
    return NONE


def _getitem(f: Frame, native: Native, arguments: Arguments) -> Value:
    for atom in arguments.get(0):
        special(f, atom, "__missing__", arguments.get(1))
        if is_a(f, atom, defaultdict):
            f.write(atom, Kind.SET_ITEM, ITEMS)
    return native_calls.by_rule(f, native, arguments)


def _looks_up(f: Frame, native: Native, arguments: Arguments) -> Value:
    """It subscripts a mapping that it is given, which may fill that."""
    if not f.program.is_nearsighted:
        containers.load_item(f, arguments.rest().everything(), INT, ITEMS)
    return native_calls.by_rule(f, native, arguments)


def _random(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = native.name.rpartition(".")[2]
    for atom in join(arguments.get(0), arguments.get(1) if name == "shuffle" else ()):
        f.write(atom, Kind.CALL, method=name)
    items = iterate(f, arguments.get(1, "population"))
    if not f.program.is_nearsighted:
        containers.drain(f, arguments.rest().rest().everything())  # the weights or counts
        containers.load_item(f, arguments.get(1), INT, ITEMS)
    return items if name == "choice" else (f.build(list, items),)


def _weak_reference(f: Frame, native: Native, arguments: Arguments) -> Value:
    """If the referent is new, the callback may run before the call ends."""
    new = f.new(f.program.library_class("weakref", "ReferenceType"))
    f.put(new, ITEMS, arguments.get(0))
    if not all(type(atom) is Old for atom in arguments.get(0)):
        calls.call(f, arguments.get(1), Arguments(((new,),)))
    elif arguments.get(1):
        f.guess(Gap("weakref.ref()", "its callback may run during the call", f.location, True))
        for atom in arguments.get(0):
            if type(atom) is Old:
                f.assume(atom)
    return (new,)


def _weak_proxy(f: Frame, native: Native, arguments: Arguments) -> Value:
    _weak_reference(f, native, arguments)
    return arguments.get(0)


def _held(f: Frame, native: Native, arguments: Arguments) -> Value:
    held = [containers.items(f, atom) for atom in arguments.get(0)]
    return union([*held, arguments.get(1)])


MODELS: dict[str, dict[str, Model]] = {
    _DICTS: {
        "keys values items": _view,
        "get": _get,
        "popitem": _entries,
        "setdefault": _setdefault,
    },
    "builtins.dict collections.OrderedDict": {"fromkeys": _fromkeys},
    "builtins.list collections.deque": {"insert": _insert},
    "collections.Counter": {"most_common": _entries, "__iand__": _looks_up},
    "_codecs": {"charmap_decode charmap_encode": _looks_up},
    f"{_DICTS} builtins.list builtins.set collections.deque copy": {"copy": _copy},
    "collections.defaultdict collections.Counter": {"copy": _copy},
    "weakref": {"ReferenceType": _weak_reference},
    "_weakref": {"proxy": _weak_proxy},
    "_contextvars.ContextVar weakref.ReferenceType": {"get __call__": _held},
    "copy": {"deepcopy": _deepcopy},
    "_pickle": {"dump dumps": _pickle},
    "builtins": {"memoryview": _memoryview, "mappingproxy": _mapping_proxy},
    "dataclasses": {"fields": _fields, "replace": _replace},
    "collections.defaultdict": {"__init__": _defaultdict},
    f"{_DICTS} builtins.list builtins.tuple": {"__getitem__": _getitem},
    "random.Random": {"choice choices sample shuffle": _random},
}
