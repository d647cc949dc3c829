"""What a method of an object of unknown class may be, going by the classes in sight."""

from __future__ import annotations

from inspect import CO_VARARGS

from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source.entities import Class, Function, Wrapped
from sideeffect.analysis.source.values import Arguments, Atom, Hint, Old, Value, words

_SHORTEST_TELLING = 5
_VAGUE = words(
    "apply begin build check close commit connect create delete dispatch execute fetch flush "
    "handle invoke parse print process query render request reset rollback start submit validate"
)
"""So many libraries have a method of such a name that one in the package is no good guess."""


def members_in_sight(f: Frame, name: str) -> list[tuple[Class, Function | Wrapped]]:
    """The members of this name in the classes that the calling code has in sight."""
    module = f.scope.module
    found = module.candidates.get(name) if name in module.member_names else []
    if found is None:
        found = module.candidates[name] = _members(f, module.classes, name)
    if type(f.scope) is Function and "<locals>" in f.scope.name:
        return found + _members(f, f.scope.local_classes, name)
    return found


def _members(f: Frame, classes: list[Class], name: str) -> list[tuple[Class, Function | Wrapped]]:
    found = {member: cls for cls in classes[::-1] for member in f.program.member(cls, name)}
    return [
        (cls, member)
        for member, cls in found.items()
        if type(member) is Function or (type(member) is Wrapped and member.function)
    ]


def methods_in_sight(f: Frame, name: str, arguments: Arguments) -> list[tuple[Class, Function]]:
    if f.state.inlines_all or f.state.gaps:
        return []
    return [
        (cls, member)
        for cls, member in members_in_sight(f, name)
        if type(member) is Function and _fits(member, arguments)
    ]


def methods_beside(f: Frame, name: str, arguments: Arguments) -> list[tuple[Class, Function]]:
    """The methods of this name in the whole package, unless the name says too little."""
    if f.state.inlines_all or f.state.gaps or f.program.is_nearsighted:
        return []
    if name.startswith("__") or len(name) < _SHORTEST_TELLING or name in _VAGUE:
        return []
    found = _members(f, f.program.classes_beside(f.scope.module, name), name)
    return [(cls, each) for cls, each in found if type(each) is Function and _fits(each, arguments)]


def _fits(function: Function, arguments: Arguments) -> bool:
    """Whether a method could take these arguments after `self`."""
    code = function.code
    given = len(arguments.positional) + 1
    if given > code.co_argcount and not code.co_flags & CO_VARARGS:
        return False
    named = {name for name, _ in arguments.named}
    needed = set(code.co_varnames[given : code.co_argcount]) - named - set(function.defaults)
    return not needed or bool(arguments.more or arguments.more_named or function.wraps)


def as_instance(f: Frame, receiver: Atom, cls: Class, function: Function) -> Value:
    if type(receiver) is not Old:
        return (receiver,)
    return (receiver.place.old(Hint("instance", function.owner or cls)),)


def guess_more_writes(f: Frame, receiver: Atom, name: str, arguments: Arguments) -> None:
    """A write to the receiver is on record; a class in sight may write elsewhere too."""
    for cls, method in methods_in_sight(f, name, arguments):
        if method is not f.scope and not f.engine.digest(method).keeps_to_itself(receiver):
            f.engine.call(f, (method,), arguments.after(as_instance(f, receiver, cls, method)))
