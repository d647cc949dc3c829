"""Items, iteration, and the special methods that builtin operations run."""

from __future__ import annotations

from collections import defaultdict

from sideeffect.analysis.engine.guesses import guess_more_writes
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source.entities import Class, Function, Module, Native, Unseen, Wrapped
from sideeffect.analysis.source.values import (
    ADDED,
    EVERY,
    INT,
    ITEMS,
    KEYS,
    SCALAR,
    SCALARS,
    SOURCE,
    TEXT,
    UNTYPED,
    Arguments,
    Atom,
    Hint,
    New,
    Old,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.graph.location import CallStack, Location
from sideeffect.record.kinds import Kind

SLICE = "[:]"
FACTORY = "<factory>"
RESULT = "<result>"

TRUTH = ("__bool__", "__len__")
PRINTING = ("__repr__", "__str__", "__format__")
HASHING = ("__hash__", "__eq__")
COMPARING = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")
CONVERTING = (
    "__index__",
    "__int__",
    "__float__",
    "__bytes__",
    "__fspath__",
    "__abs__",
    "__round__",
)
FORMATTING = (*PRINTING, "__index__", "__int__", "__float__", "__bytes__")
SHOWING = (*PRINTING, *COMPARING, *TRUTH, "__hash__")
READING = (*SHOWING, *CONVERTING, "__floor__", "__ceil__", "__trunc__", "__divmod__", "__pow__")
_BINARY = frozenset((*COMPARING, "__divmod__", "__pow__", "__add__", "__radd__", "__mul__"))
_NO_ARGUMENTS = Arguments()
_COMPARED = ("outside", "(the other operand)")


def class_of(f: Frame, atom: Atom) -> Class | None:
    if type(atom) is Old or type(atom) is New:
        return atom.cls
    return (
        f.program.live.cls(atom.type) if type(atom) is Plain and atom.type is not object else None
    )


def class_named(f: Frame, atom: Atom) -> Class | None:
    """The class of an instance, or the class that the atom is."""
    if type(atom) is Class:
        return atom
    return atom.hint.cls if type(atom) is Old else class_of(f, atom)


def is_a(f: Frame, atom: Atom, kind: type | tuple[type, ...]) -> bool:
    if type(atom) is Plain:
        return issubclass(atom.type, kind)
    cls = class_of(f, atom)
    return cls is not None and issubclass(cls.base_type, kind)


def is_scalar(atom: Atom) -> bool:
    if type(atom) is Old:
        cls = atom.hint.cls
        return (
            cls is not None and cls.is_native and atom.hint.form != "class" and cls.live in SCALARS
        )
    return type(atom) is Plain


def may_be_subclass(atom: Atom) -> bool:
    return type(atom) is Old and atom.hint.form != "exact"


def _is_hook(member: Atom) -> bool:
    if type(member) is Native:
        return member.is_hook
    if type(member) is Unseen:
        return bool(member.decorates)
    return type(member) is not Wrapped or member.how not in ("none", "slot")


def _hook_class(atom: Atom) -> Class | None:
    """The class in which Python looks for the object's special methods."""
    if type(atom) is Old:
        return atom.cls or (atom.hint.cls and atom.hint.cls.metaclass)
    if type(atom) is New:
        return atom.cls
    return atom.metaclass if type(atom) is Class else None


def hooks(f: Frame, atom: Atom, name: str) -> Value:
    """The special methods of this name, written in Python, that the object's class may have."""
    cls = (atom.cls if type(atom) is Old else None) or _hook_class(atom)
    if cls is None:
        if type(atom) is Old:
            f.assume(atom)
        return ()
    if cls.is_native:
        return ()
    overrides = may_be_subclass(atom)
    found = cls.hooks.get((name, overrides))
    if found is None:
        members = f.program.member(cls, name, overrides)
        found = cls.hooks[name, overrides] = tuple(filter(_is_hook, members))
    return found


def special(f: Frame, atom: Atom, name: str, *arguments: Value) -> tuple[Value, bool]:
    """Call the object's special methods of this name that are written in Python.

    Return their result, and whether no builtin behaviour is left to consider.
    """
    if type(atom) is Plain or (type(atom) is New and (atom.cls is None or atom.cls.is_native)):
        return (), False
    found = hooks(f, atom, name)
    if not found:
        return (), False
    result = union([f.engine.call_member(f, each, atom, Arguments(arguments)) for each in found])
    cls = _hook_class(atom)
    own = [each for each in f.program.member(cls, name) if _is_hook(each)] if cls else []
    is_abstract = may_be_subclass(atom) and all(type(m) is Function and m.is_stub for m in own)
    return result, bool(own) and not is_abstract


def touch(f: Frame, value: Value, names: tuple[str, ...], deep: bool = True) -> None:
    """Run the named special methods of the objects and, if `deep`, of all that they hold."""
    if f.state.gaps or (len(value) == 1 and type(value[0]) is Plain):
        return
    pending = [atom for atom in value if type(atom) is not Plain]
    if len(pending) == 1 and type(old := pending[0]) is Old and old.hint is UNTYPED:
        f.assume(old)
        return
    seen = set(pending)
    while pending:
        atom = pending.pop()
        cls = _hook_class(atom)
        if cls is not None and not cls.is_native:
            _run_hooks(f, atom, cls, names)
            if cls.keeps_to_itself:
                continue
        if type(atom) is Old and (cls is None or deep):
            f.assume(atom)
            if not (atom.hint.items or atom.hint.keys or cls):
                continue
        if deep:
            for each in _inside(f, atom):
                if type(each) is not Plain and each not in seen:
                    seen.add(each)
                    pending.append(each)
    f.state.spend(len(seen))


def _run_hooks(f: Frame, atom: Atom, cls: Class, names: tuple[str, ...]) -> None:
    key = (names, may_be_subclass(atom))
    if key not in cls.touched:
        found = [(name, member) for name in names for member in hooks(f, atom, name)]
        # A rule would only touch the object again.
        cls.touched[key] = [(name, member) for name, member in found if type(member) is not Native]
    state = f.state
    if not cls.touched[key] or (atom, names) in state.quiet:
        return
    before = state.findings
    for name, member in cls.touched[key]:
        # The other operand is most likely its like, but may be any object.
        anywhere = f.program.lost if f.program.is_nearsighted else f.program.root(*_COMPARED)
        other = (atom, anywhere.old(Hint("instance", cls)))
        f.engine.call_member(f, member, atom, Arguments((other,) if name in _BINARY else ()))
    if state.findings == before:
        state.quiet.add((atom, names))


def _inside(f: Frame, atom: Atom) -> list[Atom]:
    if type(atom) is New and atom.function is None:
        atom.reads.add(EVERY)
        return [each for held in atom.fields.values() for each in held]
    if type(atom) is not Old:
        return []
    inside: list[Atom] = [
        atom.place.child(ITEMS).old(h) for h in (*atom.hint.items, *atom.hint.keys)
    ]
    cls = class_of(f, atom)
    if cls is not None and not cls.is_native:
        for name, *_ in cls.record or ():
            inside += atom.place.child("." + name).olds(f.program.field_hints(cls, name))
    return inside


def step_for(key: object) -> str:
    """The step for a constant key."""
    if type(key) is slice:
        return SLICE
    return f"[{key!r}]" if (type(key) is str and len(key) < 60) or _is_index(key) else ITEMS


def _is_index(key: object) -> bool:
    return type(key) is int and -1000 < key < 1000


def field_for(owner: Atom | None, step: str) -> str:
    """The field that holds an item. Positions shift, so only those of a tuple are told apart."""
    if step[1] in "'\"":
        return step
    if step[1] not in "*:" and type(owner) is New and owner.length:
        return f"[{int(step[1:-1]) % owner.length}]"
    return ITEMS


def stored(f: Frame, owner: New, step: str = ITEMS) -> Value:
    """The items that a new object holds under a key."""
    owner.reads.add(ITEMS)
    fields = owner.fields
    step = field_for(owner, step)
    if step == ITEMS:
        found = union([held for key, held in fields.items() if key[0] == "["])
    else:
        found = join(fields.get(step, ()), fields.get(ITEMS, ()))
    found = join(found, fields.get(EVERY, ()))
    for source in owner.sources(step) if SOURCE in fields else ():
        found = join(found, _old_items(source, step if step[1] in "'\"" else ITEMS))
    return found


def _old_items(old: Old, step: str) -> Value:
    return (old,) if old.place.kind == "lost" else old.place.child(step).olds(old.hint.items)


def items(f: Frame, atom: Atom, step: str = ITEMS) -> Value:
    """What a builtin container holds under a key. For a mapping, these are its values."""
    if type(atom) is New:
        return stored(f, atom, step)
    if type(atom) is Plain or is_scalar(atom):
        return TEXT if is_a(f, atom, str) else INT if is_a(f, atom, (range, bytes)) else SCALAR
    place = f.place_of(atom)
    if place is None:
        return ()
    found = _old_items(atom if type(atom) is Old else place.old(), step)
    if type(atom) is Unseen:
        return (Unseen(atom.name.removesuffix(ITEMS) + ITEMS),)
    shadow = f.shadow(place)
    return found if shadow is None else join(found, peek(f, shadow, step))


def peek(f: Frame, shadow: New, step: str) -> Value:
    found = stored(f, shadow, step)
    shadow.reads.clear()
    return found


def keys(f: Frame, atom: Atom) -> Value:
    """The keys of a mapping, or the members of a set that were added one by one."""
    if type(atom) is New:
        sources = [keys(f, source) for source in f.own(atom, SOURCE) if not is_a(f, source, _ROWS)]
        return union([f.own(atom, KEYS), f.own(atom, EVERY), *sources])
    if type(atom) is Old and atom.hint.keys:
        return atom.place.child(ITEMS).olds(atom.hint.keys)
    if type(atom) is Old and not is_scalar(atom):
        is_mapping = atom.hint.form == "mapping" or is_a(f, atom, dict)
        return _old_items(atom.place.old() if is_mapping else atom, ITEMS)
    return ()


_ROWS = (list, tuple)


def share(f: Frame, target: Atom, source: Atom) -> None:
    """Give `target` all that `source` holds, as a shallow copy would."""
    if type(source) is New:
        source.reads.add(EVERY)
        for step, held in list(source.fields.items()):
            if step != ADDED:
                f.keep(target, field_for(None, step) if step[0] == "[" else step, held)
    elif type(source) is Old and not (source.cls and is_scalar(source)):
        f.keep(target, SOURCE, (source,))
        if (shadow := f.shadow(source.place)) is not None:
            for step, held in list(shadow.fields.items()):
                f.keep(target, step, held)
    else:
        f.keep(target, ITEMS, items(f, source))


def copy_of(f: Frame, atom: Atom, keep_class: bool = True) -> Value:
    """A shallow copy."""
    if is_scalar(atom):
        return (Plain(cls.base_type if (cls := class_of(f, atom)) else object),)
    new = f.new(class_of(f, atom) if keep_class else None, tag="copy")
    f.making = new
    share(f, new, atom)
    f.making = None
    return (new,)


def load_item(f: Frame, owners: Value, key: Value, step: str) -> Value:
    result: Value = ()
    for owner in owners:
        found, done = special(f, owner, "__getitem__", key)
        if not done:
            found = join(found, _builtin_item(f, owner, key, step))
        result = join(result, found)
    touch(f, key, (*HASHING, "__index__"))
    return result


def _builtin_item(f: Frame, owner: Atom, key: Value, step: str) -> Value:
    if type(owner) is Class:
        if "enum.Enum" in owner.ancestry:
            return (owner.place.child(ITEMS).old(Hint("exact", owner)),)
        for member in f.program.member(owner, "__class_getitem__"):
            if type(member) is Function and not member.module.is_library:
                return f.engine.call(f, (member,), Arguments(((owner,), key)))
        return (owner,)
    if type(owner) is Old:
        f.state.indexed.add(owner.place)
    if step == SLICE:
        cls = class_of(f, owner)
        is_builtin = cls is None or cls.module.name == "builtins" or is_a(f, owner, _ROWS)
        is_foreign = type(owner) is Old and owner.hint.form == "foreign"
        if type(owner) is Old:
            f.assume(owner)
        # An array's slice is a view of it.
        is_view = is_foreign or not is_builtin or is_a(f, owner, memoryview)
        return (owner,) if is_view else copy_of(f, owner)
    missing, _ = special(f, owner, "__missing__", key)
    if is_a(f, owner, defaultdict):
        f.write(owner, Kind.SET_ITEM, step)
        if type(owner) is New:
            factories = tuple([each for each in f.own(owner, FACTORY) if type(each) is not Plain])
            f.put(owner, ITEMS, f.engine.call(f, factories, _NO_ARGUMENTS))
            f.put(owner, KEYS, key)
    elif type(owner) is Old:
        f.assume(owner)
    return join(missing, items(f, owner, step))


def store_item(f: Frame, owners: Value, key: Value, step: str, value: Value | None) -> None:
    """Set an item, or with no `value` delete it."""
    name = "__delitem__" if value is None else "__setitem__"
    arguments = (key,) if value is None else (key, value)
    for owner in owners:
        # Where the method could not be followed, the store itself is still worth listing.
        if special(f, owner, name, *arguments)[1] and not (f.state.gaps and _is_foreign(owner)):
            continue
        if type(owner) is Old and owner.hint.cls is None:
            guess_more_writes(f, owner, name, Arguments(arguments))
        f.write(
            owner,
            Kind.DEL_ITEM if value is None else Kind.SET_ITEM,
            ITEMS if step == SLICE else step,
        )
        if value is not None:
            f.keep(owner, field_for(None, step), iterate(f, value) if step == SLICE else value)
            if type(owner) is New and not is_a(f, owner, list):
                f.put(owner, KEYS, key)
    touch(f, key, (*HASHING, "__index__"))


def _is_foreign(atom: Atom) -> bool:
    return type(atom) is Old and atom.cls is not None and atom.cls.module.is_dependency


def is_iterator(f: Frame, old: Old) -> bool:
    cls = class_of(f, old)
    if cls is None:
        return old.hint.form == "iterator"
    return any(type(member) is Native for member in f.program.member(cls, "__next__"))


def note_loop(f: Frame, old: Old, location: Location, calls: CallStack = ()) -> None:
    """Whether a loop uses up an object of unknown class is left to `exhaustion`."""
    if old.place.kind == "param" and old.hint.form in ("", "data") and not f.program.is_nearsighted:
        f.assume(old)
        f.state.looped.setdefault(old.place, (location, calls + f.chain))


def iterate(f: Frame, value: Value, may_be_text: bool = False) -> Value:
    """All that a loop over the objects may get. With `may_be_text`, names say nothing of them."""
    result: Value = ()
    for atom in value:
        if type(atom) is Old and not may_be_text:
            note_loop(f, atom, f.location)
        iterators, done = special(f, atom, "__iter__")
        for iterator in iterators:
            found, advanced = special(f, iterator, "__next__")
            result = union([result, found, () if advanced else _elements(f, iterator)])
        if not done:
            if hooks(f, atom, "__getitem__") and not is_a(f, atom, (dict, list, tuple)):
                result = join(result, special(f, atom, "__getitem__", INT)[0])
            result = join(result, _elements(f, atom))
    return result


def drain(f: Frame, value: Value) -> None:
    """Loop over those of the objects that are known to notice it: C may, if it is given them."""
    for atom in value:
        is_hooked = any(type(each) is not Native for each in hooks(f, atom, "__iter__"))
        if is_hooked or (type(atom) is Old and is_iterator(f, atom)):
            iterate(f, (atom,))


def _elements(f: Frame, atom: Atom) -> Value:
    if type(atom) is Old:
        if is_iterator(f, atom):
            advance(f, atom)
        if atom.hint.form == "mapping" or is_a(f, atom, dict):
            return keys(f, atom)
    elif type(atom) is New:
        if is_a(f, atom, dict):
            return keys(f, atom)
        return join(stored(f, atom), f.own(atom, KEYS))
    elif type(atom) is Class:
        if not _may_iterate(f, atom):
            return ()
        if "enum.Enum" not in atom.ancestry:
            return f.unknown(f"iter({f.spell(atom)})", "its metaclass decides what this does")
        return (atom.place.child(ITEMS).old(Hint("exact", atom)),)
    elif type(atom) is Module:
        return ()
    return items(f, atom)


def _may_iterate(f: Frame, cls: Class) -> bool:
    return any(base.is_opaque for base in cls.mro) or any(
        type(meta) is not Class
        or f.program.member(meta, "__iter__")
        or f.program.member(meta, "__getitem__")
        for meta in f.program.metaclasses_of(cls)
    )


def advance(f: Frame, atom: Atom) -> None:
    """Take an item from an iterator that has no `__next__` in Python."""
    f.write(atom, Kind.CALL, method="__next__")
    cls = class_of(f, atom)
    if type(atom) is Old and cls is not None and cls.name in ("generator", "map", "filter"):
        f.unknown(f"next({f.spell(atom)})", "it runs code that was started before the call")
