"""Questions about what a name means in a class."""

from sideeffect.analysis.source.entities import Class, Function, Wrapped
from sideeffect.analysis.source.values import Atom


def is_fixed(cls: Class, name: str) -> bool:
    """Whether the name is of a static method or a class, which no instance replaces."""
    if any(name in each for each in cls.assigned) or any(base.decorators for base in cls.mro):
        return False
    members = cls.program.member(cls, name)
    return all(type(m) is Class or (type(m) is Wrapped and m.how == "static") for m in members)


def is_mentioned(cls: Class, name: str) -> bool:
    """Whether the class or a subclass defines the name, or may assign it."""
    return bool(cls.program.member(cls, name, True)) or any(name in each for each in cls.assigned)


def is_enum_field(cls: Class, name: str) -> bool:
    if "enum.Enum" not in cls.ancestry:
        return False
    return not any(each.bindings(name) for each in cls.mro if not each.module.is_library)


def is_stub(member: Atom) -> bool:
    inner = member.function if type(member) is Wrapped else (member,)
    return bool(inner) and all(type(each) is Function and each.is_stub for each in inner)
