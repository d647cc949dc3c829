"""The `pure` decorator. It imports nothing, so marking a function costs a program nothing."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    F = TypeVar("F")


def pure(function: "F") -> "F":
    """Declare that a function changes nothing. `sideeffect scan --check` holds it to that.

    The function is returned as it is.
    """
    return function
