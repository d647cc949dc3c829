"""Reading, storing and deleting attributes, with properties and other descriptors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sideeffect.analysis.engine import containers
from sideeffect.analysis.engine.guesses import as_instance, members_in_sight
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source import definitions
from sideeffect.analysis.source.entities import (
    Class,
    Function,
    Module,
    Native,
    Partial,
    Unseen,
    Wrapped,
)
from sideeffect.analysis.source.members import (
    answers_for,
    is_assigned,
    is_enum_field,
    is_fixed,
    is_mentioned,
    is_stub,
    saved_method,
)
from sideeffect.analysis.source.values import (
    DATA,
    EVERY,
    FOREIGN,
    ITEMS,
    NONE,
    SCALAR,
    SHARED,
    TEXT,
    UNTYPED,
    Arguments,
    Atom,
    Bound,
    Hint,
    New,
    Old,
    Place,
    Plain,
    Super,
    Value,
    join,
    union,
    union_named,
    words,
)
from sideeffect.record.kinds import Kind

ANY_NAME = "*"
_RESHAPING = words(
    "__class__ __code__ __defaults__ __dict__ __kwdefaults__ cell_contents default_factory"
)
_CLOSED = (list, set, frozenset)
"""Their instances have no attributes but those of the class."""
_SLOT = Wrapped("slot")
GENERATOR_METHODS = words("send throw close __next__ __iter__ __enter__ __exit__")
"""Of generators, and of what `contextmanager` makes of them."""
_TEXTS = frozenset({"__name__", "__qualname__", "__module__", "__doc__"})


def load(f: Frame, owners: Value, name: str, raw: bool = False) -> Value:
    """Read an attribute. With `raw`, run no code: only follow what is stored."""
    if len(owners) == 1:
        return _READERS.get(type(owners[0]), _from_other)(f, owners[0], name, raw)
    found = [_READERS.get(type(owner), _from_other)(f, owner, name, raw) for owner in owners]
    return union(found) if raw or f.program.is_nearsighted else union_named(found, "." + name)


def with_shadow(f: Frame, place: Place, name: str, value: Value) -> Value:
    f.state.looked_at.add(place)
    shadow = f.state.shadows.get(place)
    if shadow is None:
        return value
    held = shadow.fields
    return join(join(value, held.get("." + name, ())), held.get(EVERY, ()))


def type_of(f: Frame, atom: Atom) -> Value:
    cls = containers.class_of(f, atom)
    if type(atom) is Old and (cls is None or (atom.hint.form != "exact" and not cls.is_native)):
        f.assume(atom)
        return (atom.place.child(".__class__").old(Hint("class", cls) if cls else DATA),)
    return (cls,) if cls else (f.program.lost.old(DATA),)


def _from_old(f: Frame, old: Old, name: str, raw: bool) -> Value:
    hint = old.hint
    if name == "__class__":
        return type_of(f, old)
    if hint.cls is not None:
        if hint.form == "class":
            return _from_class(f, old, name, raw)
        if (found := old.attributes.get(name)) is not None:
            return with_shadow(f, old.place, name, found)
        if name[0] == "_" and not (raw or f.program.is_nearsighted):
            if path := saved_method(hint.cls, name):
                owners = load(f, (old,), path[0]) if path[1:] else (old,)
                return with_shadow(f, old.place, name, load(f, owners, path[-1]))
        shadow = f.shadow(old.place)
        found = _from_instance(f, old, hint.cls, name, raw)
        is_as_given = shadow is None or not ("." + name in shadow.fields or EVERY in shadow.fields)
        if is_as_given and not f.state.inlines_all and _is_inert(f, old, hint.cls, name):
            old.attributes[name] = found
        return found
    f.assume(old)
    child = old.place.child("." + name).old(DATA if hint.form == "foreign" else UNTYPED)
    found = with_shadow(f, old.place, name, (child,))
    return found if raw or f.state.gaps else join(found, _guess_property(f, old, name, None))


def _guess_property(f: Frame, receiver: Old, name: str, value: Value | None) -> Value:
    """Apply the getters, or the setters, that write and that a class in sight has for `name`."""
    result: Value = ()
    for cls, member in () if f.state.gaps or f.state.inlines_all else members_in_sight(f, name):
        if type(member) is Wrapped and member.how == "cached" and value is None:
            typed = (receiver.place.old(Hint("instance", cls)),)
            result = join(result, load(f, typed, name))
        elif type(member) is Wrapped and member.how == "property":
            for each in member.function if value is None else member.setter:
                if type(each) is Function and each is not f.scope and f.engine.digest(each).writes:
                    given = (
                        as_instance(f, receiver, cls, each),
                        *([] if value is None else [value]),
                    )
                    result = join(result, f.engine.call(f, (each,), Arguments(given)))
    return result


def _is_inert(f: Frame, old: Old, cls: Class, name: str) -> bool:
    members = f.program.member(cls, name, containers.may_be_subclass(old))
    if containers.hooks(f, old, "__getattribute__") or containers.hooks(f, old, "__getattr__"):
        return False
    return all(type(each) in (Function, Native) or each == _SLOT for each in members)


def fields(f: Frame, owner: New, name: str) -> Value:
    """What a new object itself holds under an attribute name."""
    if name == ANY_NAME:
        owner.reads.add(EVERY)
        found = union([held for step, held in owner.fields.items() if step[0] == "."])
    else:
        found = join(f.own(owner, "." + name), owner.fields.get(".*", ()))
    found = join(found, owner.fields.get(EVERY, ()))
    for source in owner.sources("." + name):
        cls = source.hint.cls
        hints = f.program.field_hints(cls, name) if cls and not cls.is_native else ()
        # The methods of a copy act on the copy.
        plain = DATA if owner.cls or source.hint.form == "foreign" else SHARED
        typed = [hint if hint.cls else plain for hint in hints]
        found = join(found, source.place.child("." + name).olds(typed or [plain]))
    return found


def namespace_of(f: Frame, owner: New) -> Value:
    view = f.build(dict, fields(f, owner, ANY_NAME), tag=("vars", owner.origin))
    f.put(owner, EVERY, containers.stored(f, view))
    return (view,)


def _from_new(f: Frame, owner: New, name: str, raw: bool) -> Value:
    if name == "__class__":
        return type_of(f, owner)
    if name == "__dict__":
        return namespace_of(f, owner)
    if owner.cls is not None:
        return _from_instance(f, owner, owner.cls, name, raw)
    if name in _TEXTS:
        return TEXT
    if owner.form in ("generator", "context") and name in GENERATOR_METHODS:
        return (Bound(name, owner),)
    found = join(_beside_method(f, owner, name, fields(f, owner, name)), f.own(owner, "." + name))
    if owner.form in ("", "native"):
        return found
    return (
        join(found, tuple(f.reachable((owner,))))
        if name[0] == "_" or owner.form == "partial"
        else found
    )


def _beside_method(f: Frame, owner: New, name: str, held: Value) -> Value:
    """A method, or else what the object holds. Under a builtin method's name, that is data."""
    if f.program.descriptions.duck(name, True) is not None:
        held = tuple([each.place.old(SHARED) if type(each) is Old else each for each in held])
    if not f.program.is_nearsighted:  # Its other methods stand among its contents, beside data.
        held = tuple([atom for atom in held if not _is_unknown_method(atom)])
    return join((Bound(name, owner),), held)


def _is_unknown_method(atom: Atom) -> bool:
    return type(atom) is Bound and type(atom.function) is str and type(atom.receiver) is New


def _from_plain(f: Frame, owner: Plain, name: str, raw: bool) -> Value:
    if owner.type is type(None) and not hasattr(None, name):
        return ()
    cls = containers.class_of(f, owner)
    owner = owner if owner.text is None or name == "format" else Plain(str)
    if cls is not None and f.program.member(cls, name):
        return (
            type_of(f, owner) if name == "__class__" else _from_instance(f, owner, cls, name, raw)
        )
    return (Bound(name, owner), *SCALAR)


def _from_instance(f: Frame, owner: Atom, cls: Class, name: str, raw: bool) -> Value:
    if name == "__dict__" and type(owner) is Old:
        return (owner.place.child(".__dict__").old(Hint("exact", f.program.live.cls(dict))),)
    if name in ("name", "value") and is_enum_field(cls, name):
        return TEXT if name == "name" else _own(f, owner, cls, name, True)
    result = () if raw or cls.is_native else _by_hook(f, owner, "__getattribute__", name)
    is_open = containers.may_be_subclass(owner)
    members = f.program.member(cls, name, is_open)
    is_method = is_open and members and type(members[0]) is Function
    if is_method and all(type(m) is Function and m.is_stub for m in members):
        members = (Unseen(f"{f.spell(owner)}.{name}"),)
    for member in members:
        result = join(result, bind(f, member, owner, name, raw))
    is_mixed_in = is_method and not is_assigned(cls, name)
    own = _own(f, owner, cls, name, not (members and (is_mixed_in or f.program.member(cls, name))))
    if not (raw or members) and (type(owner) is New or not f.program.field_hints(cls, name)):
        result = join(result, _by_hook(f, owner, "__getattr__", name))
    if not (result or own or members or cls.live in _CLOSED) and type(owner) is New:
        return (Bound(name, owner),)  # We may have missed it, so a call must not count as nothing.
    return join(result, own)


def _by_hook(f: Frame, owner: Atom, hook: str, name: str) -> Value:
    if not containers.hooks(f, owner, hook):
        return ()
    return containers.special(f, owner, hook, (Plain(str, name),))[0]


def _own(f: Frame, owner: Atom, cls: Class, name: str, expected: bool) -> Value:
    """What the instance holds itself. `expected`: the class leaves the name to it."""
    if type(owner) is New:
        found = fields(f, owner, name) if expected else f.own(owner, "." + name)
        if (
            expected and cls.is_native and cls.live not in _CLOSED
        ):  # It may have been given to the constructor.
            return join(found, _beside_method(f, owner, name, containers.stored(f, owner)))
        return found
    if type(owner) is not Old:
        return SCALAR if expected else ()
    if cls.is_native:
        hints: tuple[Hint, ...] = (UNTYPED,) if expected else ()
    else:
        known = f.program.field_hints(cls, name)
        if known == (UNTYPED,) and not expected and is_fixed(cls, name):
            known = ()
        hints = tuple([DATA if hint == UNTYPED else hint for hint in known]) if known else ()
        # What the class never mentions is a subclass's, or that of another class in a union.
        hints = hints or ((DATA if is_mentioned(cls, name) else UNTYPED,) if expected else ())
    found = owner.place.child("." + name).olds(hints) if hints else ()
    return with_shadow(f, owner.place, name, found)


def bind(f: Frame, member: Atom, owner: Atom, name: str, raw: bool = False) -> Value:
    """A class attribute as an instance sees it."""
    if definitions.binds(member):
        return (Bound(member, owner),)
    cls = containers.class_of(f, owner)
    if cls is None:
        return f.unknown(f"{f.spell(owner)}.{name}", "the class of the object is not known", owner)
    if type(member) is Wrapped:
        return _unwrap(f, member, owner, cls, name, raw)
    if type(member) is Unseen and member.decorates and not raw:
        return f.unknown(f"{f.spell(owner)}.{name}", f"the decorator {member.name} is not known")
    if type(member) is Unseen:
        own = _own(f, owner, cls, name, True)
        return own if type(owner) is Old else join(own, (member,))
    if type(member) is not Old:
        return (member,)
    if member.hint.cls is not None and f.program.member(member.hint.cls, "__get__") and not raw:
        found, done = containers.special(f, member, "__get__", (owner,), type_of(f, owner))
        if not done and not member.hint.cls.is_native:
            return join(found, _own(f, owner, cls, name, True))
        return found if done else f.unknown(f.spell(member), "it is a descriptor with no rule")
    hint = DATA if member.hint == UNTYPED else member.hint
    if type(owner) is Old:
        return (owner.place.child("." + name).old(hint),)
    return join((member.place.old(hint),), _own(f, owner, cls, name, True))


def _unwrap(f: Frame, member: Wrapped, owner: Atom, cls: Class, name: str, raw: bool) -> Value:
    how = member.how
    if how == "static":
        return member.function
    if how == "class":
        return tuple([Bound(each, home) for each in member.function for home in type_of(f, owner)])
    if how in ("slot", "none"):
        own = _own(f, owner, cls, name, True)
        if type(owner) is New and cls.base_type is not object:
            own = union(
                [
                    own,
                    containers.stored(f, owner),
                    (f.build(tuple, containers.stored(f, owner), "slot"),),
                ]
            )
        return own or NONE
    if raw:
        return _own(f, owner, cls, name, True)
    found = f.engine.call(f, member.function, Arguments(((owner,),)))
    if how == "cached":
        f.write(owner, Kind.SET_ATTR, "." + name, cache_fill=True)
        f.keep(owner, "." + name, found)
        # An earlier read may have filled it, so the value may be old.
        return join(found, _own(f, owner, cls, name, True))
    return found


def _from_class(f: Frame, owner: Class | Old, name: str, raw: bool) -> Value:
    """Read an attribute of a class, or of a parameter that is some class of a family."""
    is_open = type(owner) is Old
    cls = owner.hint.cls if isinstance(owner, Old) else owner
    assert cls is not None
    if name in _TEXTS:
        return TEXT
    members = f.program.member(cls, name, is_open)
    if is_open and members and all(is_stub(member) for member in members):
        members = ()
    result: Value = ()
    for member in members:
        result = join(result, _bind_to_class(f, member, owner, name, raw))
    own = (owner.place.child("." + name).old(DATA),)
    if not members and not raw:
        if cls.is_native and not (is_open or hasattr(cls.live, name) or f.program.is_nearsighted):
            return ()
        for meta in definitions.metaclasses(cls):
            if type(meta) is not Class or (not meta.module.is_library and answers_for(meta, name)):
                f.unknown(f"{f.spell(owner)}.{name}", "its metaclass decides what this does")
    return with_shadow(f, owner.place, name, result or own)


def _bind_to_class(f: Frame, member: Atom, owner: Class | Old, name: str, raw: bool) -> Value:
    if type(member) is Wrapped and member.how == "static":
        return member.function
    if type(member) is Wrapped and member.how == "class":
        return tuple([Bound(each, owner) for each in member.function])
    if type(member) is Old:
        if not raw and containers.hooks(f, member, "__get__"):
            return containers.special(f, member, "__get__", NONE, (owner,))[0]
        place = owner.place.child("." + name)
        return (place.old(DATA if member.hint == UNTYPED else member.hint),)
    if type(member) is Unseen and not member.decorates:
        return (owner.place.child("." + name).old(FOREIGN),)
    if type(member) is Wrapped and member.how != "context":
        return (owner.place.child("." + name).old(DATA),)
    return (member,)


def _from_module(f: Frame, module: Module, name: str, raw: bool) -> Value:
    if name == "__dict__":
        return (module.place.old(Hint("exact", f.program.live.cls(dict))),)
    found = f.program.module_attribute(module, name)
    if type(found[0]) is Unseen and found[0].decorates and not module.bindings(name):
        f.unknown(found[0].name, "the module's __getattr__ decides what this does")
    return with_shadow(f, module.place, name, found)


def _from_super(f: Frame, proxy: Super, name: str, raw: bool) -> Value:
    owner = proxy.receiver
    is_class = type(owner) is Class or (type(owner) is Old and owner.hint.form == "class")
    cls = containers.class_named(f, owner)
    if cls is None or proxy.after not in cls.mro:
        cls = proxy.after
        if type(owner) is Old and not is_class:
            owner = owner.place.old(Hint("instance", cls))
    family = cls.family if containers.may_be_subclass(owner) else [cls]
    orders = [c.mro[c.mro.index(proxy.after) + 1 :] for c in family if proxy.after in c.mro]
    result: Value = ()
    for member in union([f.program.first_member(order, name) for order in orders]):
        if type(member) is Unseen:
            found: Value = (Unseen(f"super().{name}"),)
        elif name == "__new__":
            found = member.function if type(member) is Wrapped else (member,)
        elif is_class and name == "__init_subclass__" and type(member) is Function:
            found = (Bound(member, owner),)
        elif is_class and isinstance(owner, Class | Old):
            found = _bind_to_class(f, member, owner, name, raw)
        else:
            found = bind(f, member, owner, name, raw)
        result = join(result, found)
    return result or (Unseen(f"super().{name}"),)


def _from_other(f: Frame, owner: Atom, name: str, raw: bool) -> Value:
    if type(owner) is Unseen:
        is_deep = owner.name.count(".") > 4
        return (owner if is_deep else f.program.descriptions.unseen(f"{owner.name}.{name}"),)
    if name in _TEXTS:
        return TEXT
    if type(owner) is Function:
        return with_shadow(f, owner.place, name, (owner.place.child("." + name).old(DATA),))
    if type(owner) is Bound and name == "__self__":
        return (owner.receiver,)
    if type(owner) is Bound and type(owner.function) is str:
        return ()  # It stands beside the data that the same name may hold.
    return (f.program.lost.old(DATA),) if type(owner) in (Bound, Native, Partial, Wrapped) else ()


_READERS: dict[type, Callable[[Frame, Any, str, bool], Value]] = {
    Old: _from_old,
    New: _from_new,
    Plain: _from_plain,
    Class: _from_class,
    Module: _from_module,
    Super: _from_super,
}


def call_method(f: Frame, owners: Value, name: str, arguments: Arguments) -> Value:
    return f.engine.call(f, load(f, owners, name), arguments)


def store(f: Frame, owners: Value, name: str, value: Value | None, hooked: bool = True) -> None:
    """Set an attribute, or with no `value` delete it. Only if `hooked` does `__setattr__` run."""
    given = () if value is None else (value,)
    text = TEXT if name == ANY_NAME else (Plain(str, name),)
    for owner in owners:
        hook = "__delattr__" if value is None else "__setattr__"
        if hooked and containers.special(f, owner, hook, text, *given)[1]:
            continue
        if name == "__dict__" and type(owner) is New and value and _are_new(value):
            for each in value:
                f.put(owner, EVERY, containers.items(f, each))
                f.keep(each, ITEMS, fields(f, owner, ANY_NAME))
            continue
        if name in _RESHAPING and type(owner) is New:
            f.unknown(f"{f.spell(owner)}.{name} = ...", "it changes what the object does")
        cls = containers.class_of(f, owner)
        if cls is not None and not cls.is_native and _intercepted(f, owner, cls, name, given):
            continue
        if cls is None and type(owner) is Old:
            f.assume(owner)
            if value is not None:
                _guess_property(f, owner, name, value)
        f.write(owner, Kind.DEL_ATTR if value is None else Kind.SET_ATTR, "." + name)
        if value is not None:
            f.keep(owner, EVERY if name == ANY_NAME else "." + name, value)


def _are_new(value: Value) -> bool:
    return all(type(atom) is New for atom in value)


def _intercepted(f: Frame, owner: Atom, cls: Class, name: str, given: tuple[Value, ...]) -> bool:
    """Run the setters or deleters that may apply. True if one surely does."""
    is_open = containers.may_be_subclass(owner)
    if name == ANY_NAME:
        relatives = [
            base for base in (*cls.mro, *(cls.family if is_open else ())) if not base.is_native
        ]
        for each in dict.fromkeys([each for base in relatives for each in base.names()]):
            _intercepted(f, owner, cls, each, given)
        return False
    surely = False
    for member in f.program.member(cls, name, is_open):
        if type(member) is Wrapped and member.how == "property":
            accessors = member.setter if given else member.deleter
            f.engine.call(f, accessors, Arguments(((owner,), *given)))
            done = True
        elif type(member) is Old:
            hook = "__set__" if given else "__delete__"
            done = containers.special(f, member, hook, (owner,), *given)[1]
        else:
            done = False
            if type(member) is Unseen and member.decorates:
                f.unknown(f"{f.spell(owner)}.{name}", f"the decorator {member.name} is not known")
        surely |= done and member in f.program.member(cls, name)
    return surely


def follow(f: Frame, value: Value, step: str) -> Value:
    """Take one step of a callee's path from the caller's objects."""
    if step == ".**":
        return union([_everything_in(f, atom) for atom in f.reachable(value)])
    if step[0] == ".":
        return load(f, value, step[1:], raw=True)
    found = union([containers.items(f, atom, step) for atom in value])
    if step == ITEMS:
        found = union([found, *[f.own(each, "<keys>") for each in value if type(each) is New]])
    return found


def _everything_in(f: Frame, atom: Atom) -> Value:
    if type(atom) is New:
        shares = atom.cls is not None and atom.cls.shares_data
        return (atom, atom.cls.place.child(".**").old()) if shares and atom.cls else (atom,)
    place = None if containers.is_scalar(atom) else f.place_of(atom)
    return () if place is None else (place.child(".**").old(),)
