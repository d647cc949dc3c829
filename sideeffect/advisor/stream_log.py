"""MLGO's streaming log: one-line JSON objects, with raw tensors between them."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence

from sideeffect.advisor.specs import FormatError, Tensor, TensorSpec, check_distinct

Step = tuple[bytes, ...]
"""The packed tensors of one row, then its reward if the log has one."""

Record = dict[str, list[Tensor]]
"""The columns of one context by name, each with a tensor for every step."""

_LLVM_ESCAPES = {r"\b": r"\u0008", r"\f": r"\u000c"}


def stream_chunks(
    features: Sequence[TensorSpec],
    score: TensorSpec | None,
    contexts: Iterable[tuple[str, Iterable[Step]]],
) -> Iterator[bytes]:
    scored = {} if score is None else {"score": score.to_json()}
    yield _line({"features": [spec.to_json() for spec in features], **scored})
    for name, steps in contexts:
        yield _line({"context": name})
        for number, step in enumerate(steps):
            yield _line({"observation": number}) + b"".join(step[: len(features)]) + b"\n"
            if score is not None:
                yield _line({"outcome": number}) + step[-1] + b"\n"


def _line(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return re.sub(r"\\.", lambda m: _LLVM_ESCAPES.get(m[0], m[0]), text).encode() + b"\n"


def read_log(path: str | os.PathLike[str]) -> dict[str, Record]:
    """A streaming log's record for each context that has steps. The reward is its last column."""
    with open(path, "rb") as file:
        reader = _Reader(file.read())
    try:
        return reader.records()
    except FormatError as error:
        raise FormatError(f"{path}, before byte {reader.data.tell()}: {error}") from None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = io.BytesIO(data)
        self.size = len(data)

    def records(self) -> dict[str, Record]:
        if not self.size:
            return {}
        features, scores = self.header()
        names = [spec.name for spec in (*features, *scores)]
        check_distinct(names)
        steps: dict[str, list[list[Tensor]]] = {}
        context = ""
        while self.data.tell() < self.size:
            event = self.line()
            if "context" in event:
                if not isinstance(named := event["context"], str):
                    raise FormatError(f"a context must be a string, not {named!r}")
                context = named
                continue
            earlier = steps.setdefault(context, [])
            step = self.tensors(event, "observation", len(earlier), features)
            if scores:
                step += self.tensors(self.line(), "outcome", len(earlier), scores)
            earlier.append(step)
        return {
            context: dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
            for context, rows in steps.items()
        }

    def header(self) -> tuple[list[TensorSpec], list[TensorSpec]]:
        header = self.line()
        if not isinstance(features := header.get("features"), list):
            raise FormatError("the header has no array 'features'")
        scores = [TensorSpec.from_json(header["score"])] if "score" in header else []
        return [*map(TensorSpec.from_json, features)], scores

    def line(self) -> dict[str, object]:
        text = self.data.readline()
        if not text.endswith(b"\n"):
            raise FormatError("the log ends where a line of JSON and its newline should be")
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise FormatError(f"expected a JSON object, found {text!r:.80}")
        return value

    def tensors(
        self, event: dict[str, object], kind: str, number: int, specs: Sequence[TensorSpec]
    ) -> list[Tensor]:
        if event.get(kind) != number:
            raise FormatError(f"expected {kind} {number}, found {json.dumps(event):.80}")
        tensors = []
        for spec in specs:
            # By size, never by line: a tensor may hold a newline.
            if spec.byte_size > self.size - self.data.tell():
                raise FormatError(f"the tensor {spec.name!r} of {kind} {number} is cut short")
            tensors.append(spec.unpack(self.data.read(spec.byte_size)))
        if self.data.read(1) != b"\n":
            raise FormatError(f"no newline follows {kind} {number}")
        return tensors
