"""Collects the rows that a policy is trained on."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from sideeffect.advisor.specs import Tensor, TensorSpec, check_distinct
from sideeffect.advisor.stream_log import Step, stream_chunks
from sideeffect.advisor.text_log import check_printable, text_lines


@dataclass(slots=True)
class _Context:
    steps: list[Step] = field(default_factory=list)
    final_reward: bytes | None = None


def _pack(spec: TensorSpec, value: Tensor | float) -> bytes:
    return spec.pack(value if isinstance(value, Iterable) else [value])


class TrainingLogger:
    """Keeps rows in memory, and writes them in either of MLGO's formats.

    With a `reward`, every row brings its own; or, if `final`, each context gets one at its end.
    A tensor is given as its elements in row-major order, or as a number if it has just one.
    """

    def __init__(
        self,
        columns: Iterable[TensorSpec],
        reward: TensorSpec | None = None,
        *,
        final: bool = False,
    ) -> None:
        if final and reward is None:
            raise ValueError("a final reward needs a spec: pass reward=")
        self.columns = tuple(columns)
        self.reward = reward
        self.final = final
        self._specs = self.columns if reward is None else (*self.columns, reward)
        check_distinct([spec.name for spec in self._specs])
        self._current = _Context()
        self._contexts = {"": self._current}

    def start_context(self, name: str) -> None:
        """Put the rows that follow in a new episode. Until then they are in the context ''."""
        if not isinstance(name, str):
            raise TypeError(f"a context's name is a str, not {name!r}")
        if "" in self._contexts and not self._contexts[""].steps:
            del self._contexts[""]
        if name in self._contexts:
            raise ValueError(f"the context {name!r} is already in the log")
        self._current = self._contexts[name] = _Context()

    def log(self, row: Mapping[str, Tensor | float], reward: Tensor | float | None = None) -> None:
        """Add a row, which has a value for each column. A bad row leaves the log as it was."""
        if wrong := row.keys() ^ {spec.name for spec in self.columns}:
            raise ValueError(f"the row and the log's columns differ in {sorted(wrong)}")
        if self._current.final_reward is not None:
            raise ValueError("no row can follow the final reward: start another context")
        step = [_pack(spec, row[spec.name]) for spec in self.columns]
        if self.reward is not None and not self.final:
            if reward is None:
                raise ValueError("this log needs a reward with every row")
            step.append(_pack(self.reward, reward))
        elif reward is not None:
            raise ValueError(f"this log takes {'only a final' if self.final else 'no'} reward")
        self._current.steps.append(tuple(step))

    def log_final_reward(self, reward: Tensor | float) -> None:
        """End the context. Its last row gets this reward, and the others zero."""
        if self.reward is None or not self.final:
            raise ValueError("this log takes no final reward: make it with final=True")
        if self._current.final_reward is not None:
            raise ValueError("this context already has its final reward")
        self._current.final_reward = _pack(self.reward, reward)

    def write_stream(self, path: str | os.PathLike[str]) -> None:
        """Write the streaming log, which `read_log` reads."""
        self._check_complete()
        contexts = ((name, self._steps(context)) for name, context in self._contexts.items())
        with open(path, "wb") as file:
            file.writelines(stream_chunks(self.columns, self.reward, contexts))

    def write_text(self, path: str | os.PathLike[str]) -> None:
        """Write one SequenceExample with the rows of all contexts. No rows give an empty file."""
        self._check_complete()
        check_printable(self._specs)
        columns = ((spec, self._column(index)) for index, spec in enumerate(self._specs))
        with open(path, "w", encoding="ascii", newline="\n") as file:
            if any(context.steps for context in self._contexts.values()):
                file.writelines(text_lines(columns))

    def _check_complete(self) -> None:
        for name, context in self._contexts.items():
            if self.final and context.steps and context.final_reward is None:
                raise ValueError(f"the context {name!r} has no final reward yet")

    def _steps(self, context: _Context) -> Iterator[Step]:
        if (final := context.final_reward) is None:
            yield from context.steps
        else:
            for number, step in enumerate(context.steps, 1):
                yield (*step, final if number == len(context.steps) else bytes(len(final)))

    def _column(self, index: int) -> Iterator[Tensor]:
        for context in self._contexts.values():
            for step in self._steps(context):
                yield self._specs[index].unpack(step[index])
