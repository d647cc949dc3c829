"""What a condition says of the variable that it tests."""

from __future__ import annotations

from collections.abc import Generator, Iterator

from sideeffect.analysis.engine import containers, unpacking
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source import hints
from sideeffect.analysis.source.entities import Class
from sideeffect.analysis.source.values import DATA, Atom, Hint, Old, Value

_MAX_CLASSES = 3
_ITERATORS = (Iterator, Generator)
_EXACT = (type(None), dict, list, set)


def classes_tested(f: Frame, value: Value) -> list[Class]:
    """The classes in the second argument; none if it is not plain which classes pass the test."""
    parts = unpacking.row_of(f, value) or (value,)
    classes = [part[0] for part in parts if len(part) == 1 and type(part[0]) is Class]
    is_plain = len(classes) == len(parts) <= _MAX_CLASSES and all(map(_is_concrete, classes))
    return classes if is_plain else []


def _is_concrete(cls: Class) -> bool:
    """An abstract class of the library also passes objects that do not inherit from it."""
    if cls.live in _ITERATORS:
        return True
    if cls.is_native:
        return cls.live is not object and cls.live is not type
    if any(base.is_opaque for base in cls.mro) or hints.is_protocol(cls) or cls.metaclass:
        return False
    return not (cls.module.is_library and cls.program.metaclasses_of(cls))


def _is_one(atom: Atom, classes: list[Class]) -> bool:
    return type(atom) is Old and atom.cls is not None and any(c in atom.cls.mro for c in classes)


def if_passed(f: Frame, value: Value, classes: list[Class]) -> Value:
    """No old object is dropped: one that is not known to pass gets the classes of the test."""
    passing = {atom.place for atom in value if type(atom) is Old and _is_one(atom, classes)}
    result: dict[Atom, None] = {}
    for atom in value:
        if type(atom) is not Old or _is_one(atom, classes) or _says_more(atom.hint):
            result[atom] = None
        elif atom.cls is None or atom.place not in passing or len(classes) > 1:
            f.assume(atom)
            result.update({atom.place.old(_hint_for(cls)): None for cls in classes})
    return tuple([atom for atom in result if _outcome(f, atom, classes) is not False] or result)


def _hint_for(cls: Class) -> Hint:
    return Hint("iterator") if cls.live in _ITERATORS else Hint("instance", cls)


def _outcome(f: Frame, atom: Atom, classes: list[Class]) -> bool | None:
    """What the test gives for None, or for a builtin container that the call made."""
    cls = None if type(atom) is Old else containers.class_of(f, atom)
    if cls is None or cls.live not in _EXACT:
        return None
    return any(each in cls.mro for each in classes)


def _says_more(hint: Hint) -> bool:
    return hint.form in ("class", "iterator") or bool(hint.cls is None and hint.items)


def if_failed(value: Value, classes: list[Class]) -> Value:
    """Of the classes that a union allows an object, those that pass are ruled out."""
    others = {atom.place for atom in value if type(atom) is Old and not _is_one(atom, classes)}
    ruled_out = [a for a in value if type(a) is Old and a.place in others and _is_one(a, classes)]
    return tuple([atom for atom in value if atom not in ruled_out])


def note_tested(f: Frame, value: Value) -> None:
    """What a condition tests is no array."""
    f.state.tested.update([atom.place for atom in value if type(atom) is Old])


def as_number(f: Frame, value: Value) -> Value:
    """What a condition orders against a number is neither a container nor an array."""
    number = Hint("instance", f.program.live.cls(float))
    untyped = [atom for atom in value if type(atom) is Old and atom.hint in (Hint(), DATA)]
    return tuple([atom.place.old(number) if atom in untyped else atom for atom in value])
