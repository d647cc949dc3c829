"""`dataclasses`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import MODELLED, VALUE
from sideeffect.rules.vocabulary import CALL, value

LIBRARY = Library(
    static=Static(
        rules={
            "dataclasses": {
                "replace fields": MODELLED,
                "asdict astuple": value(dict_factory=CALL, tuple_factory=CALL),
                "is_dataclass": VALUE,
            }
        }
    )
)
