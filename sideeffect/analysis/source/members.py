"""Questions about what a name means in a class."""

from sideeffect.analysis.source.definitions import binds
from sideeffect.analysis.source.entities import Class, Function, Native, Wrapped
from sideeffect.analysis.source.terms import Term
from sideeffect.analysis.source.values import Atom

_MAX_HOPS = 6


def is_fixed(cls: Class, name: str) -> bool:
    """Whether the name is of a static method or a class, which no instance replaces."""
    if any(name in each for each in cls.assigned) or any(base.decorators for base in cls.mro):
        return False
    members = cls.program.member(cls, name)
    return all(type(m) is Class or (type(m) is Wrapped and m.how == "static") for m in members)


def is_assigned(cls: Class, name: str) -> bool:
    """Whether a method of the class or of a relative may assign an attribute of this name."""
    is_used = any(name in each for each in cls.assigned)
    return is_used and (cls.program.is_nearsighted or bool(cls.program.field_hints(cls, name)))


def answers_for(meta: Class, name: str) -> bool:
    """Whether a metaclass has code of its own for an attribute that its class does not define."""
    names = (name, "__getattr__", "__getattribute__")
    found = [member for each in names for member in meta.program.member(meta, each)]
    is_builtin = all(type(member) is Native or member == Wrapped("slot") for member in found)
    return meta.program.is_nearsighted or not is_builtin


def is_mentioned(cls: Class, name: str) -> bool:
    """Whether the class or a subclass defines the name, or may assign it."""
    return bool(cls.program.member(cls, name, True)) or any(name in each for each in cls.assigned)


def saved_method(cls: Class, name: str) -> tuple[str, ...]:
    """For a private attribute that is only set as in `self._pop = self.items.pop`, that path."""
    if name not in cls.saved_methods:
        methods = [method for users in cls.assigned for method in users.get(name, ())]
        paths = {_path(each, term) for each in methods for term in each.body.fields.get(name, ())}
        path = paths.pop() if len(paths) == 1 and not cls.program.member(cls, name, True) else ()
        cls.saved_methods[name] = path if path and _is_method(cls, path) else ()
    return cls.saved_methods[name]


def _path(method: Function, term: Term) -> tuple[str, ...]:
    """The attributes that lead from `self` to a term; none if it is anything else."""
    path: tuple[str, ...] = ()
    for _ in range(_MAX_HOPS):
        if term.kind == "attr":
            path, term = (term.value, *path), term.parts[0]
        elif term.kind == "variable" and len(method.bindings(term.value)) == 1:
            term = method.bindings(term.value)[0]
    return path if term.kind == "param" and (term.value,) == method.parameters[:1] else ()


def _is_method(cls: Class, path: tuple[str, ...]) -> bool:
    owners = [hint.cls for hint in cls.program.field_hints(cls, path[0])] if path[1:] else [cls]
    members = [cls.program.member(owner, path[-1]) if owner else () for owner in owners]
    return len(path) < 3 and bool(members) and all(m and all(map(binds, m)) for m in members)


def is_enum_field(cls: Class, name: str) -> bool:
    if "enum.Enum" not in cls.ancestry:
        return False
    return not any(each.bindings(name) for each in cls.mro if not each.module.is_library)


def is_stub(member: Atom) -> bool:
    inner = member.function if type(member) is Wrapped else (member,)
    return bool(inner) and all(type(each) is Function and each.is_stub for each in inner)
