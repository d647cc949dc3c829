"""`enum`."""

from sideeffect.rules import Library, Models, Static
from sideeffect.rules.helpers import interning
from sideeffect.rules.rule import VALUE, pure

models = Models()
models.override("enum", "Flag._missing_")(interning)


_STATIC = Static(
    rules={
        "enum.Enum": {"__repr__ __str__ __format__ __hash__": VALUE},
        "enum": {"global_enum_repr global_flag_repr global_str": VALUE},
        "enum.Flag": {
            "__and__ __bool__ __contains__ __invert__ __iter__ __len__ __or__ __repr__ __str__ "
            "__xor__": VALUE
        },
        "enum.EnumType": {"__iter__ __getitem__ __contains__ __len__": pure()},
    }
)

LIBRARY = Library(
    models=models,
    static=_STATIC,
)
