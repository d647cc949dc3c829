"""Calls that are judged by a rule from a library's description."""

from __future__ import annotations

from io import IOBase

from sideeffect.analysis.engine import attributes, containers, overwrites
from sideeffect.analysis.engine.containers import class_of, is_a, iterate, touch
from sideeffect.analysis.engine.state import Frame, Gap
from sideeffect.analysis.source.entities import Class, Function, Native, Partial
from sideeffect.analysis.source.values import (
    BOOL,
    DEEP,
    EVERY,
    INT,
    ITEMS,
    KEYS,
    SCALARS,
    TEXT,
    Arguments,
    Atom,
    Bound,
    New,
    Old,
    Plain,
    Value,
    join,
    union,
    words,
)
from sideeffect.record.kinds import Kind
from sideeffect.rules import Action, Result, Rule, Use

_WRITING = (Use.WRITE, Use.REORDER)
_ITERATING = (Use.COPY, Use.CONSUME, Use.LAZY, Use.LAZY_READ, Use.LAZY_NESTED)
_REMOVING = words(
    "remove discard pop __delitem__ difference_update intersection_update move_to_end"
)
_FILLED = words(
    "builtins.list builtins.dict builtins.set collections.deque collections.OrderedDict "
    "collections.defaultdict types.SimpleNamespace"
)
"""Classes whose instances start empty, and are filled by `__init__`."""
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
_FILL_BUFFERS = words("ioctl preadv readv")
"""They write to a buffer that they are given, as do those with `into` in their name."""

_CALLABLE = ("closure", "partial")
_SPREAD = 3
"""How many positions an unpacked `*arguments` is tried at."""


def call(f: Frame, native: Native, arguments: Arguments) -> Value:
    native = f.program.declared.get(native.name, native) if not native.parameters else native
    if native.parameters and (arguments.named or arguments.more_named):
        arguments = arguments.by_position(native.parameters)
    if (model := f.engine.model(native.name)) is not None:
        return model(f, native, arguments)
    return by_rule(f, native, arguments)


def by_rule(f: Frame, native: Native, arguments: Arguments) -> Value:
    rule = native.rule
    name = native.name.removeprefix("builtins.")
    is_vague = rule is None or rule.action in (Action.MODELLED, Action.BARRIER)
    if is_vague and f.program.descriptions.acts_outside(native.name):
        return _act_outside(f, native, arguments)
    if rule is None and f.program.is_contained(native.name):
        return _act_within(f, native, arguments)
    if rule is None or rule.action is Action.MODELLED:
        return f.unknown(f"{name}()", "it is written in C, and there is no static rule for it")
    if rule.action is Action.BARRIER:
        return f.unknown(f"{name}()", f"it {rule.reason}")
    if not native.knows_keywords and _may_pass_by_keyword(rule, arguments):
        return f.unknown(f"{name}()", "its rule goes by position, and this call has keywords")
    owner, _, method = native.name.rpartition(".")
    if rule.action is Action.OUTPUT:
        _output(f, native.name)
    is_value = rule.result is Result.VALUE
    only_reads = is_value and rule.action is not Action.MUTATES
    if only_reads and (f.state.gaps or all(map(containers.is_scalar, arguments.everything()))):
        return _plain_result(f, native, arguments)
    used = _uses(rule, arguments)
    if not f.program.is_nearsighted:
        used += _hidden_uses(f, native, rule, arguments)
    written = union([value for _, use, value in used if use in _WRITING])
    keepers = tuple([a for a in written if method not in _REMOVING and not is_a(f, a, IOBase)])
    wants_held = not is_value or any(use is Use.CALL for _, use, _ in used)
    held, results = _read(f, used, keepers, wants_held)
    for atom in written:
        cls = class_of(f, atom)
        if cls and not cls.is_native and cls.base_type is object and owner not in cls.ancestry:
            f.unknown(f"{name}()", f"it calls methods of {cls.name}")
        f.write(atom, Kind.CALL, method=method)
    if is_value:
        new = _plain_result(f, native, arguments)
        results = tuple([atom for atom in results if not containers.is_scalar(atom)])
        return union([new, results, holder(f, results)]) if results else new
    if rule.result is Result.ITEM:
        first = arguments.get(0)
        inside = [
            containers.items(f, each) if _is_mapping(f, each) else iterate(f, (each,))
            for each in first
        ]
        return union([*inside, *[value for _, use, value in used[1:] if use is Use.KEEP]])
    new = holder(f, held)
    if rule.result is Result.CONTAINER:
        return new
    given = union([value for _, use, value in used if use is not Use.CALL])
    return union([new, given, held])


def _output(f: Frame, name: str) -> None:
    module = name.partition(".")[0].lstrip("_")
    stream = "os" if module in ("posix", "nt") else module
    f.write(f.program.root("stream", stream).old(), Kind.OUTPUT, method=name.rpartition(".")[2])


def _act_outside(f: Frame, native: Native, arguments: Arguments) -> Value:
    """A use of a file, a socket or the process. It also changes its receiver, and any buffer."""
    method = native.name.rpartition(".")[2]
    receivers, others = (arguments.get(0), arguments.rest()) if native.binds else ((), arguments)
    given = others.everything()
    if not receivers or not all(type(atom) is Old for atom in receivers):
        _output(f, native.name)
    fills = "into" in method or method in _FILL_BUFFERS
    for atom in (*receivers, *(f.reachable(given) if fills else ())):
        if not containers.is_scalar(atom):
            f.write(atom, Kind.CALL, method=method)
    touch(f, given, containers.CONVERTING, deep=False)
    containers.drain(f, given)
    return receivers if method in ("__enter__", "__iter__") else value(f)


def _act_within(f: Frame, native: Native, arguments: Arguments) -> Value:
    """Contained C code may change, call or give all that its arguments reach, and nothing else."""
    reached = attributes.follow(f, arguments.everything(), DEEP)
    for atom in reached:
        if type(atom) is Old:
            f.write(atom, Kind.CALL, method=native.name.rpartition(".")[2])
            f.assume(atom)
    for atom in f.reachable(arguments.everything()):
        if type(atom) in (Function, Bound, Partial) or (
            type(atom) is New and atom.form in _CALLABLE
        ):
            f.engine.call(f, (atom,), Arguments(more=reached or value(f)))
        elif type(atom) is New:
            f.put(atom, EVERY, reached)
    f.guess(
        Gap(f"{native.name}()", "it is C code that is only said to be contained", f.location, False)
    )
    return join(holder(f, reached), reached)


def _may_pass_by_keyword(rule: Rule, arguments: Arguments) -> bool:
    """Whether a keyword may stand for a position that the rule has a use of its own for."""
    has_others = arguments.more_named or any(key not in rule.named for key, _ in arguments.named)
    return bool(has_others) and len(arguments.positional) < len(rule.uses)


def _plain_result(f: Frame, native: Native, arguments: Arguments) -> Value:
    if native.name in f.program.descriptions.keep_class:
        return tuple([f.new(class_of(f, atom)) for atom in arguments.get(0)])
    return _PLAIN_RESULTS.get(native.name) or value(f)


def _is_mapping(f: Frame, atom: Atom) -> bool:
    return class_of(f, atom) is None or not is_a(f, atom, (set, frozenset))


def value(f: Frame) -> Value:
    """A new object of some C class that shares nothing with any other."""
    new = f.new(form="native", tag="value")
    f.put(new, EVERY, (new,))
    return (new,)


def holder(f: Frame, held: Value, cls: Class | None = None) -> Value:
    """A new object that holds things, perhaps in new containers of its own."""
    new = f.new(cls, "" if cls else "native", "holder")
    nest = f.build(tuple, held, "nest")
    f.put(nest, ITEMS, (nest,))
    f.put(new, EVERY, (*held, nest))
    return (new,)


def _uses(rule: Rule, arguments: Arguments) -> list[tuple[int | str, Use, Value]]:
    positional = [*arguments.positional, *([arguments.more] * _SPREAD if arguments.more else [])]
    keyed: list[tuple[int | str, Value]] = [*enumerate(positional), *arguments.named]
    if arguments.more_named:
        keyed += [(name, arguments.more_named) for name in (*rule.named, "")]
    return [(key, rule.use(key), value) for key, value in keyed]


def _hidden_uses(
    f: Frame, native: Native, rule: Rule, arguments: Arguments
) -> list[tuple[int | str, Use, Value]]:
    """What the call may do besides what its rule plainly says."""
    found: list[tuple[int | str, Use, Value]] = []
    # The names of a C callable's parameters are not known, so a keyword may fill any free position.
    free = [] if native.parameters else rule.uses[len(arguments.positional) :]
    unnamed = [use for use in dict.fromkeys(free) if use not in rule.named.values()]
    for key, use, given in _uses(rule, arguments):
        if type(key) is str and key not in rule.named:
            found += [(key, other, given) for other in unnamed]
        if use is Use.READ:
            containers.drain(f, given)  # The tracer refuses such a call, but CPython makes it.
        elif use in _WRITING and key == "out":  # NumPy takes a tuple of arrays.
            rows = tuple([atom for atom in given if is_a(f, atom, tuple)])
            found.append((key, use, iterate(f, rows)))
    return found


def _read(
    f: Frame, used: list[tuple[int | str, Use, Value]], targets: Value, wants_held: bool
) -> tuple[Value, Value]:
    """Do to the arguments what the rule says.

    Return all that the call may have got hold of, and the part of it that callbacks gave.
    """
    held: Value = ()
    for key, use, given in used:
        step, found = ITEMS, given
        if use in _ITERATING:
            found = iterate(f, given)
            if use is Use.LAZY_NESTED:
                found = iterate(f, found)
            elif use in (Use.CONSUME, Use.LAZY_READ):
                touch(f, found, containers.READING)
        elif use is Use.PAIRS:
            for target in targets:
                merge(f, target, given)
            step, found = "", _contents(f, given)
        elif use is Use.CALL:
            continue
        elif use is not Use.KEEP:
            needed = wants_held or use is Use.REORDER
            step, found = "", _contents(f, given) if needed else ()
            if use is Use.REORDER:
                touch(f, found, containers.COMPARING)
            elif use in (Use.READ, Use.SHOW):
                touch(f, given, containers.READING if use is Use.READ else containers.SHOWING)
                step, found = KEYS, join(given, found)
        held = join(held, found)
        for target in targets if step else ():
            if step == KEYS:
                f.keep(target, KEYS if is_a(f, target, dict) else ITEMS, given)
            elif use in _ITERATING and is_a(f, target, dict):  # a Counter
                f.keep(target, KEYS, found)
                f.keep(target, ITEMS, INT)
            else:
                f.keep(target, ITEMS, found)
            if type(key) is str and key and use is Use.KEEP:
                f.keep(target, "." + key, found)
    callbacks = union([given for _, use, given in used if use is Use.CALL])
    if callbacks:
        pool = f.new(tag="pool")
        f.put(pool, ITEMS, held)
        results = f.engine.call(f, callbacks, Arguments(more=f.own(pool, ITEMS) or value(f)))
        touch(f, results, containers.SHOWING)
        if not all(key == "key" for key, use, _ in used if use is Use.CALL):
            f.put(pool, ITEMS, results)  # `reduce` feeds them back
            return join(held, results), results
    return held, ()


def _contents(f: Frame, given: Value) -> Value:
    holders = [atom for atom in given if type(atom) in (Old, New)]
    return union([join(containers.items(f, atom), containers.keys(f, atom)) for atom in holders])


def merge(f: Frame, target: Atom, sources: Value) -> None:
    """What `dict.update` does. An object of unknown class is taken for a mapping."""
    for source in sources:
        cls = class_of(f, source)
        if cls and not cls.is_native and f.program.member(cls, "keys"):
            names = iterate(f, attributes.call_method(f, (source,), "keys", Arguments()))
            f.keep(target, KEYS, names)
            f.keep(target, ITEMS, containers.load_item(f, (source,), names, ITEMS))
            continue
        is_old = type(source) is Old and source.hint.form != "iterator"
        if cls is None or is_a(f, source, dict) or cls.name == "mappingproxy":
            if type(source) is Old:
                f.assume(source)
            if is_old or cls or (type(source) is New and source.form != "generator"):
                containers.share(f, target, source)
            if is_old or cls:
                continue
        for pair in iterate(f, (source,)):
            if type(pair) is New and pair.length == 2:
                key, item = (containers.stored(f, pair, step) for step in ("[0]", "[1]"))
            else:
                key = item = iterate(f, (pair,))
            touch(f, key, containers.HASHING)
            f.keep(target, KEYS, key)
            f.keep(target, ITEMS, item)


def allocate(f: Frame, cls: Class, arguments: Arguments) -> New:
    """What a C `__new__` does for a class written in Python."""
    new = f.new(cls)
    is_record = any(base.record is not None for base in cls.mro if not base.is_native)
    if issubclass(cls.base_type, (tuple, frozenset)) and not is_record:
        f.put(new, ITEMS, iterate(f, arguments.get(0)))
    elif cls.base_type is not object and not issubclass(cls.base_type, (list, dict, set, tuple)):
        if not issubclass(cls.base_type, BaseException):
            construct(f, f.program.live.cls(cls.base_type), arguments)
        f.put(new, ITEMS, arguments.everything())
    elif issubclass(cls.base_type, tuple) and not any(b.record for b in cls.mro[:1]):
        f.put(new, EVERY, arguments.everything())
    return new


def construct(f: Frame, cls: Class, arguments: Arguments) -> Value:
    """Call a C class."""
    name = f.program.descriptions.dotted(cls.module.name, cls.name)
    native = Native(name, cls.rule)
    if (model := f.engine.model(name)) is not None:
        return model(f, native, arguments)
    if issubclass(cls.base_type, BaseException):
        return (f.build(cls.base_type, arguments.everything()),)
    if name in _FILLED:
        new = f.making = f.new(cls)
        attributes.call_method(f, (new,), "__init__", arguments)
        f.making = None
        named = [(containers.step_for(key), given) for key, given in arguments.named]
        return overwrites.after_store(f, (new,), named if cls.live is dict else ())
    result = by_rule(f, native, arguments)
    if native.rule is None or not result:
        return result
    if cls.live in SCALARS:
        return (Plain(cls.base_type),)
    if native.rule.result is Result.ANY:
        return result
    return holder(f, union([f.own(each, EVERY) for each in result if type(each) is New]), cls)
