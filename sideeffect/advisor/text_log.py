"""The text form of TensorFlow's SequenceExample, spelled as LLVM spells it."""

import math
from collections.abc import Iterable, Iterator

from sideeffect.advisor.specs import FormatError, Tensor, TensorSpec

_LISTS = {"int64_t": "int64_list", "int32_t": "int64_list", "float": "float_list"}


def check_printable(specs: Iterable[TensorSpec]) -> None:
    for spec in specs:
        if spec.type not in _LISTS:
            raise FormatError(
                f"{spec.name!r} is {spec.type}; the text log takes only {', '.join(_LISTS)}"
            )


def text_lines(columns: Iterable[tuple[TensorSpec, Iterable[Tensor]]]) -> Iterator[str]:
    yield "feature_lists: {\n"
    for spec, steps in columns:
        spell = _spell_float if spec.type == "float" else str
        yield "  feature_list: {\n"
        yield f'    key: "{_escape(spec.name)}" value: {{\n'
        for tensor in steps:
            values = ", ".join(map(spell, tensor))
            yield f"      feature: {{ {_LISTS[spec.type]}: {{ value: [{values}] }} }}\n"
        yield "    }\n"
        yield "  }\n"
    yield "}\n"


def _spell_float(value: float) -> str:
    return f"{value:e}".upper() if math.isinf(value) else f"{value:e}"


def _escape(name: str) -> str:
    return "".join(
        chr(byte) if 0x20 <= byte < 0x7F and byte not in b'"\\' else f"\\{byte:03o}"
        for byte in name.encode()
    )
