"""Changes that were found by comparing an object with its picture, and that no store describes."""

from typing import Any, NamedTuple

from sideeffect.record.kinds import Kind


class Found(NamedTuple):
    """The value of such a change's write. `step` follows the path of the write's owner."""

    kind: Kind
    step: str
    old: Any
    new: Any
    old_text: str
    new_text: str
