"""What a description can say of a whole package: which versions it covers, and that its C code is
contained."""

import re
import sys
from typing import NamedTuple

from sideeffect.graph.preview import instance_dict

_RELEASE = re.compile(r"(\d+)\.(\d+)")


class Contained(NamedTuple):
    """Says that C code changes only what its arguments reach, and does no input or output.

    It may keep caches of its own, so long as no program could tell that they were filled.
    """

    trusts: tuple[str, ...] = ()
    """Modules whose Python code is contained too, and so runs untraced when the C code calls it."""
    makes: str = ""
    """Types of which the C code keeps no instance for itself. So one that it gives to a callback,
    and that it could not reach before, is new."""
    calls: str = ""
    """Python functions that it calls, as `module:name`. The first call of any other is cut short by
    an exception, and the dry run starts again."""

    def callbacks(self) -> list[object]:
        places = (each.partition(":") for each in self.calls.split())
        return [(instance_dict(sys.modules.get(at)) or {}).get(name) for at, _, name in places]


class Versions(NamedTuple):
    """The first and the last release that a description was checked against, as in `"3.1"`."""

    first: str
    last: str

    def __str__(self) -> str:
        return self.first if self.first == self.last else f"{self.first} to {self.last}"

    def objection(self, package: str) -> str | None:
        """Why the description does not hold for the package as it was imported, if it does not."""
        given = (instance_dict(sys.modules.get(package)) or {}).get("__version__")
        version = str.__str__(given) if isinstance(given, str) else "of no known version"
        if _release(self.first) <= _release(version) <= _release(self.last):
            return None
        return f"{package} is described for {self}, and this is {package} {version}"


def _release(version: str) -> tuple[int, ...]:
    found = _RELEASE.match(version)
    return () if found is None else tuple(map(int, found.groups()))
