"""Descriptions of tensors, in the JSON form of LLVM's MLGO."""

import json
import math
import os
import struct
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

Tensor = Sequence[float]
"""A tensor's elements in row-major order."""

DECISION = "inlining_decision"

_STRUCT_CODES = {
    "float": "f",
    "double": "d",
    "int8_t": "b",
    "uint8_t": "B",
    "int16_t": "h",
    "uint16_t": "H",
    "int32_t": "i",
    "uint32_t": "I",
    "int64_t": "q",
    "uint64_t": "Q",
}
_OUTPUT_TYPES = ("int64_t", "int32_t", "float")


class FormatError(ValueError):
    """A tensor spec, an `output_spec.json` or a log is not as its format says."""


def _is_integer(value: object) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _is_shape(value: object) -> bool:
    return isinstance(value, list | tuple) and all(map(_is_integer, value))


_CHECKS: list[tuple[str, Callable[[Any], bool], str]] = [
    ("name", lambda value: isinstance(value, str), "a string"),
    ("type", lambda value: isinstance(value, str), "a string"),
    ("port", _is_integer, "an integer"),
    ("shape", _is_shape, "an array of integers"),
    ("type", _STRUCT_CODES.__contains__, f"one of {', '.join(_STRUCT_CODES)}"),
    ("shape", lambda shape: all(size >= 0 for size in shape), "free of negative dimensions"),
]


def _echo(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)


def _check(fields: dict[str, object]) -> None:
    for key, holds, wanted in _CHECKS:
        if key not in fields:
            raise FormatError(f"'{key}' is missing from the tensor spec {_echo(fields)}")
        if not holds(fields[key]):
            raise FormatError(f"'{key}' must be {wanted} in the tensor spec {_echo(fields)}")


@dataclass(frozen=True, slots=True)
class TensorSpec:
    """A tensor's name, element type and shape. `port` tells the outputs of one name apart."""

    name: str
    type: str
    shape: tuple[int, ...] = (1,)
    port: int = 0

    def __post_init__(self) -> None:
        _check({"name": self.name, "type": self.type, "port": self.port, "shape": self.shape})
        object.__setattr__(self, "shape", tuple(self.shape))

    @property
    def element_count(self) -> int:
        return math.prod(self.shape)

    @property
    def element_size(self) -> int:
        return struct.calcsize(f"<{_STRUCT_CODES[self.type]}")

    @property
    def byte_size(self) -> int:
        return self.element_count * self.element_size

    def to_json(self) -> dict[str, object]:
        """The value to give to `json.dumps`."""
        return {"name": self.name, "type": self.type, "port": self.port, "shape": [*self.shape]}

    @classmethod
    def from_json(cls, value: object) -> Self:
        """The spec in a value that `json.loads` gave. Keys other than the four are ignored."""
        if not isinstance(value, dict):
            raise FormatError(f"a tensor spec must be an object, not {_echo(value)}")
        _check(value)
        return cls(value["name"], value["type"], value["shape"], value["port"])

    def pack(self, tensor: Tensor) -> bytes:
        """Little-endian bytes. A `float` that is too large becomes infinite, as in C."""
        try:
            return struct.pack(
                self._layout, *(array("f", tensor) if self.type == "float" else tensor)
            )
        except (struct.error, TypeError, OverflowError) as error:
            raise ValueError(
                f"{self.name!r} takes {self.element_count} of {self.type}, "
                f"not {tensor!r:.80}: {error}"
            ) from None

    def unpack(self, data: bytes) -> Tensor:
        return struct.unpack(self._layout, data)

    @property
    def _layout(self) -> str:
        return f"<{self.element_count}{_STRUCT_CODES[self.type]}"


def read_output_spec(path: str | os.PathLike[str]) -> dict[str, TensorSpec]:
    """A model's outputs by their logging names: the decision, then the extra ones."""
    try:
        with open(path, "rb") as file:
            return _outputs(json.load(file))
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from error
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path} is not valid JSON: {error}") from None


def _outputs(entries: object) -> dict[str, TensorSpec]:
    if not isinstance(entries, list):
        raise FormatError("expected an array of objects with 'logging_name' and 'tensor_spec'")
    outputs: list[tuple[str, TensorSpec]] = []
    faults = []
    for number, entry in enumerate(entries):
        fields = entry if isinstance(entry, dict) else {}
        try:
            spec = TensorSpec.from_json(fields.get("tensor_spec"))
        except FormatError as error:
            faults.append(f"entry {number} has no valid 'tensor_spec': {error}")
            continue
        if spec.type not in _OUTPUT_TYPES:
            raise FormatError(
                f"the output {spec.name!r} is {spec.type}; "
                f"only {', '.join(_OUTPUT_TYPES)} are supported"
            )
        if isinstance(name := fields.get("logging_name"), str):
            outputs.append((name, spec))
        else:
            faults.append(f"entry {number} has no string 'logging_name'")
    if faults:
        raise FormatError(faults[0])
    if not outputs or outputs[0][0] != DECISION:
        raise FormatError(f"the first entry must have the logging name {DECISION!r}")
    check_distinct([name for name, _ in outputs])
    return dict(outputs)


def check_distinct(names: Sequence[str]) -> None:
    """Refuse a name that is given twice, as a log's columns are found by name."""
    seen = set()
    for name in names:
        if name in seen:
            raise FormatError(f"two columns are named {name!r}")
        seen.add(name)
