"""Places in source code."""

from typing import NamedTuple


class Location(NamedTuple):
    """A span of source. Lines count from 1; columns are UTF-8 offsets from 0, as in `dis`."""

    file: str
    line: int
    column: int | None = None
    end_line: int | None = None
    end_column: int | None = None
    function: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


NOWHERE = Location("<unknown>", 0)

CallStack = tuple[Location, ...]
"""The calls that lead to a place, innermost first."""


def is_generated(file: str) -> bool:
    """Whether code with this file name is of our making, as a jitted function's is."""
    return file.startswith("<sideeffect")
