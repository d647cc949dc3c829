"""Tells apart the objects that would have one path: the second member of a set is `tags[*]#2`."""

import re
from collections.abc import Hashable
from types import BuiltinMethodType, MappingProxyType, MethodType

from sideeffect.graph.preview import WIDTH, dict_of_type, mro_of

Path = tuple[str, ...]
"""A name and the steps from it: `("self", ".rows", "[0]")`."""

_SURELY_WHOLE = WIDTH // len(ascii("\U0010ffff"))
"""No text of up to this length is cut, however many of its characters are escaped."""
_NUMBER = re.compile(r"#\d+$")
_WINDOWS = frozenset(map(id, (memoryview, MappingProxyType, MethodType, BuiltinMethodType)))


class Namesakes:
    def __init__(self) -> None:
        self._bearers: dict[tuple[str, Path], dict[Hashable, int]] = {}

    def numbered(self, path: Path, bearer: Hashable, role: str = "object") -> Path:
        """The first to ask for a path gets it as it is. Each role is counted by itself."""
        bearers = self._bearers.setdefault((role, path), {})
        number = bearers.setdefault(bearer, len(bearers) + 1)
        return path if number == 1 else (*path[:-1], f"{path[-1]}#{number}")


def unnumbered(path: Path) -> Path:
    return tuple(_NUMBER.sub("", step) if "#" in step else step for step in path)


def is_window(value: object) -> bool:
    """Whether each read may give another object for the same thing, as with a row of an array."""
    kind = type(value)
    return id(kind) in _WINDOWS or any("__array__" in dict_of_type(base) for base in mro_of(kind))


def identity_of_key(key: object) -> Hashable:
    """What tells two keys with one text apart, or None where only their own code could."""
    if type(key) is str or type(key) is bytes:
        return key if len(key) > _SURELY_WHOLE else None
    hashing = next(base for base in mro_of(type(key)) if "__hash__" in dict_of_type(base))
    return id(key) if hashing is object else None
