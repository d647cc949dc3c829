"""Static models of the builtins that work on attributes and classes."""

from __future__ import annotations

from sideeffect.analysis.engine import attributes, calls, containers, native_calls
from sideeffect.analysis.engine.containers import is_a, iterate, special, touch
from sideeffect.analysis.engine.flow import CONTENTS
from sideeffect.analysis.engine.state import Frame, Gap, Model
from sideeffect.analysis.source.entities import Class, Function, Module, Native, Unseen, Variable
from sideeffect.analysis.source.values import (
    BOOL,
    DATA,
    EVERY,
    FOREIGN,
    INT,
    ITEMS,
    KEYS,
    NONE,
    TEXT,
    Arguments,
    Atom,
    Hint,
    New,
    Old,
    Plain,
    Super,
    Value,
    join,
    union,
)
from sideeffect.record.kinds import Kind

_MAX_NAMES = 100
"""The most attributes that a class may have, for a read by a computed name to be followed."""


def _names(value: Value) -> list[str]:
    texts = [atom.text if type(atom) is Plain else None for atom in value]
    return list(dict.fromkeys([text or attributes.ANY_NAME for text in texts]))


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
                result = join(result, _any_attribute(f, owner, _start_of(f, arguments.get(1))))
    return BOOL if native.name.endswith("hasattr") else result


def _start_of(f: Frame, names: Value) -> str:
    """What a computed name is known to start with, as `"visit_" + kind` does."""
    only = names[0] if len(names) == 1 and not f.program.is_nearsighted else None
    return only.start if type(only) is Plain else ""


def _dispatch(f: Frame, owner: Atom, names: list[str]) -> Value:
    """The methods that a name with a known start may pick. An instance may have more."""
    f.guess(Gap(f"getattr({f.spell(owner)}, ...)", "the name is computed", f.location, False))
    return union([attributes.load(f, (owner,), name) for name in names])


def _any_attribute(f: Frame, owner: Atom, start: str) -> Value:
    """Read an attribute whose name is computed: any property may run. A call of it is unknown."""
    cls = containers.class_of(f, owner)
    family = [] if cls is None else cls.family if containers.may_be_subclass(owner) else [cls]
    bases = dict.fromkeys([base for each in family for base in each.mro if not base.is_native])
    names = dict.fromkeys([name for base in bases for name in base.names() if name[:2] != "__"])
    home = f.place_of(owner) or f.place_of(cls)
    is_unseen = type(owner) is Unseen or any(base.is_opaque for base in bases)
    is_lazy = type(owner) is Module and owner.bindings("__getattr__")
    if start and cls and not is_unseen and not containers.hooks(f, owner, "__getattr__"):
        assigned = [name for users in cls.assigned for name in users if name.startswith(start)]
        if picked := [name for name in names if name.startswith(start)]:
            return _dispatch(f, owner, list(dict.fromkeys([*picked, *assigned])))
    if home is None or is_unseen or is_lazy or len(names) > _MAX_NAMES or f.state.gaps:
        return f.unknown(f"getattr({f.spell(owner)}, ...)", "the name is computed", owner)
    result = attributes.with_shadow(f, home, attributes.ANY_NAME, (home.child(".*").old(DATA),))
    if (shadow := f.shadow(home)) is not None:
        result = union([result, *shadow.fields.values()])
    if type(owner) is New:
        result = join(result, attributes.fields(f, owner, attributes.ANY_NAME))
        result = join(result, containers.stored(f, owner))
    for name in names if cls else ():
        if cls and not all(type(m) is Function for m in f.program.member(cls, name, True)):
            result = join(result, attributes.load(f, (owner,), name))
    hooked = [special(f, owner, hook, TEXT)[0] for hook in ("__getattribute__", "__getattr__")]
    return union([result, *hooked])


def _setattr(f: Frame, native: Native, arguments: Arguments) -> Value:
    value = None if "delattr" in native.name else arguments.get(2)
    for name in _names(arguments.get(1)):
        attributes.store(f, arguments.get(0), name, value, hooked="__" not in native.name)
    return NONE


def _vars(f: Frame, native: Native, arguments: Arguments) -> Value:
    if not arguments.get(0):
        return f.unknown("vars()", "the frame's variables are not followed")
    return attributes.load(f, arguments.get(0), "__dict__")


def _locals(f: Frame, native: Native, arguments: Arguments) -> Value:
    """A write to the dict changes no variable of a function."""
    if f.scope.code is None or f.program.is_nearsighted:
        return native_calls.by_rule(f, native, arguments)
    held: list[Value] = []
    for atom in union(f.registers[: len(f.program.lower(f.scope.code).names)]):
        if type(atom) is Variable:
            held.append(f.program.variable(atom.function, atom.name)[1])
        else:
            is_cell = type(atom) is New and atom.form == "cell"
            held.append(f.own(atom, CONTENTS) if type(atom) is New and is_cell else (atom,))
    new = f.build(dict, union(held))
    f.put(new, KEYS, TEXT)
    return (new,)


def _exception(f: Frame, native: Native, arguments: Arguments) -> Value:
    return (f.program.lost.old(),)


def _found_outside(f: Frame, native: Native, arguments: Arguments) -> Value:
    return (f.program.root("outside", f"{native.name}()").old(DATA),)


def _import(f: Frame, native: Native, arguments: Arguments) -> Value:
    """Which module is run is not known, so it is listed. What is then done with it is unknown."""
    f.write(f.program.root("stream", "importlib").old(), Kind.OUTPUT, method="import")
    return (f.program.root("outside", "sys.modules").child(ITEMS).old(FOREIGN),)


def _globals(f: Frame, native: Native, arguments: Arguments) -> Value:
    return attributes.load(f, (f.scope.module,), "__dict__")


def _type(f: Frame, native: Native, arguments: Arguments) -> Value:
    if len(arguments.positional) != 1:
        return f.unknown("type()", "it defines a class")
    return union([attributes.type_of(f, atom) for atom in arguments.get(0)])


def _super(f: Frame, native: Native, arguments: Arguments) -> Value:
    given = arguments.get(0) or f.program.variable(f.scope, "__class__")[1]
    receivers = arguments.get(1) if arguments.positional else f.first
    classes = [atom for atom in given if type(atom) is Class]
    if len(classes) != len(given):
        return f.unknown("super()", "the class is not known")
    return tuple(
        [Super(cls, each) for cls in classes for each in receivers if type(each) is not Super]
    )


def allocate(f: Frame, native: Native, arguments: Arguments) -> Value:
    """The model of every `__new__` that is written in C."""
    result: Value = ()
    for atom in arguments.get(0):
        family = [atom] if type(atom) is Class else []
        if type(atom) is Old and atom.hint.form == "class" and atom.hint.cls:
            family = atom.hint.cls.family
        if not 0 < len(family) <= calls.MAX_CALLEES:
            return f.unknown(f"{native.name}()", "the class is not known", atom)
        if native.name == "builtins.type.__new__":
            return f.unknown("type.__new__()", "it defines a class")
        for cls in family:
            new = native_calls.allocate(f, cls, arguments.rest())
            if is_a(f, new, tuple):
                f.put(new, EVERY, iterate(f, arguments.get(1)))
            result = join(result, (new,))
    return result


def _isinstance(f: Frame, native: Native, arguments: Arguments) -> Value:
    name = "__instancecheck__" if "instance" in native.name else "__subclasscheck__"
    for cls in f.reachable(arguments.get(1)):
        special(f, cls, name, arguments.get(0))
    return BOOL


def _dir(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(0), ("__dir__",), deep=False)
    return (f.build(list, TEXT),)


def _getter(f: Frame, native: Native, arguments: Arguments) -> Value:
    subject = arguments.get(1)
    if "itemgetter" in native.name:
        found = containers.load_item(f, subject, INT, ITEMS)
        return join(found, (f.build(tuple, found),))
    held = [atom for atom in f.reachable(arguments.get(0)) if type(atom) in (Plain, Old)]
    found = ()
    for path in _names(tuple(held)):
        value = subject
        for name in path.split("."):
            value = _getattr(f, native, Arguments((value, (Plain(str, name),))))
        found = join(found, value)
    return join(found, (f.build(tuple, found),))


MODELS: dict[str, dict[str, Model]] = {
    "builtins": {
        "getattr hasattr object.__getattribute__": _getattr,
        "setattr delattr object.__setattr__ object.__delattr__ type.__setattr__": _setattr,
        "vars": _vars,
        "locals": _locals,
        "__import__": _import,
        "globals": _globals,
        "type": _type,
        "super": _super,
        "isinstance issubclass": _isinstance,
        "dir": _dir,
    },
    "builtins.BaseException builtins.dict": {"__setattr__ __delattr__": _setattr},
    "sys": {"exc_info exception": _exception, "_getframe": _found_outside},
    "threading": {"current_thread main_thread": _found_outside},
    "_decimal": {"getcontext": _found_outside},
    "importlib": {"import_module": _import},
    "operator.itemgetter operator.attrgetter": {"__call__": _getter},
}
