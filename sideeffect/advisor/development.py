"""The advisor for training: it logs its decisions, takes them from a model, or both."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from sideeffect.advisor.logger import TrainingLogger
from sideeffect.advisor.protocol import FEATURES, Advice, CallSite, Decision, HeuristicAdvisor
from sideeffect.advisor.specs import DECISION, Tensor, TensorSpec

DEFAULT = "inlining_default"
FAILED = "inlining_failed"
DELTA_SIZE = TensorSpec("delta_size", "int64_t")
"""The usual per-step reward: how many nodes an inlining added to the trace."""


class ModelRunner(Protocol):
    """A trained policy, which turns the features of a call into a decision."""

    @property
    def extra_outputs(self) -> Sequence[TensorSpec]:
        """What it gives besides the decision, under the names that a log uses."""

    def run(self, features: Mapping[str, int]) -> tuple[bool, Sequence[Tensor]]:
        """The decision and the extra outputs, given `FEATURES` and `inlining_default`."""


def inlining_columns(
    model: ModelRunner | None = None, *, failures: bool = False
) -> list[TensorSpec]:
    """The columns of a logger for `DevelopmentAdvisor(model=model)`.

    A failed inlining has decision 1 and a per-step reward of 0. `failures` also marks it in a
    column of its own, which is the only way to tell when the reward is final.
    """
    answers = (FAILED, DEFAULT, DECISION) if failures else (DEFAULT, DECISION)
    return [
        *(TensorSpec(name, "int64_t") for name in FEATURES),
        *(() if model is None else model.extra_outputs),
        *(TensorSpec(name, "int64_t") for name in answers),
    ]


@dataclass(slots=True)
class _LoggedAdvice:
    inline: bool
    logger: TrainingLogger
    row: dict[str, Tensor | float] | None

    def record(self, inlined: bool, delta_size: int) -> None:
        row, self.row = self.row, None
        if row is None:
            raise RuntimeError("the outcome of this advice is already recorded")
        if FAILED in row:
            row[FAILED] = int(self.inline and not inlined)
        if self.logger.reward is None or self.logger.final:
            self.logger.log(row)
        else:
            self.logger.log(row, delta_size if self.inline and inlined else 0)


class DevelopmentAdvisor:
    """Follows `model`, or else the heuristic. `logger` gets a row as each outcome is known."""

    def __init__(
        self, *, model: ModelRunner | None = None, logger: TrainingLogger | None = None
    ) -> None:
        if model is None and logger is None:
            raise ValueError("a DevelopmentAdvisor needs a model, a logger or both")
        self._model, self._logger = model, logger
        self._heuristic = HeuristicAdvisor()
        self._failures = False
        if logger is not None:
            self._failures = any(spec.name == FAILED for spec in logger.columns)
            if list(logger.columns) != inlining_columns(model, failures=self._failures):
                raise ValueError("the logger's columns must be inlining_columns(model)")
            if logger.reward and not logger.final and logger.reward.element_count != 1:
                raise ValueError("a per-step reward must have one element")

    def advise(self, site: CallSite) -> Advice:
        inline = self._heuristic.advise(site).inline
        features = {name: getattr(site, name) for name in FEATURES} | {DEFAULT: int(inline)}
        row: dict[str, Tensor | float] = {**features}
        if self._model is not None:
            inline, extras = self._model.run(features)
            row.update(zip((s.name for s in self._model.extra_outputs), extras, strict=True))
        if self._logger is None:
            return Decision(bool(inline))
        row[DECISION] = int(bool(inline))
        if self._failures:
            row[FAILED] = 0
        return _LoggedAdvice(bool(inline), self._logger, row)
