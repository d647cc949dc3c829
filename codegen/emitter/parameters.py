"""The signature of a generated function."""

from types import CodeType
from typing import NamedTuple, Self

from bytecode import CompilerFlags


class Parameters(NamedTuple):
    """The names in a signature. Defaults belong to the function, not to its code."""

    positional: tuple[str, ...] = ()
    positional_only: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    star: str | None = None
    double_star: str | None = None

    @classmethod
    def of(cls, code: CodeType) -> Self:
        names = code.co_varnames
        end = code.co_argcount + code.co_kwonlyargcount
        rest = iter(names[end:])
        return cls(
            positional=names[code.co_posonlyargcount : code.co_argcount],
            positional_only=names[: code.co_posonlyargcount],
            keyword_only=names[code.co_argcount : end],
            star=next(rest) if code.co_flags & CompilerFlags.VARARGS else None,
            double_star=next(rest) if code.co_flags & CompilerFlags.VARKEYWORDS else None,
        )

    @property
    def names(self) -> tuple[str, ...]:
        """All of them, in the order of `co_varnames`."""
        stars = (name for name in (self.star, self.double_star) if name is not None)
        return (*self.positional_only, *self.positional, *self.keyword_only, *stars)
