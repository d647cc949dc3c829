"""Decides which calls `jit` inlines, logs those decisions, and takes them from a model.

`jit` needs only the protocol, so the rest is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sideeffect.advisor.protocol import (
    FEATURES,
    Advice,
    Advisor,
    CallSite,
    Decision,
    HeuristicAdvisor,
)

if TYPE_CHECKING:
    from sideeffect.advisor.development import (
        DELTA_SIZE,
        DevelopmentAdvisor,
        ModelRunner,
        inlining_columns,
    )
    from sideeffect.advisor.logger import TrainingLogger
    from sideeffect.advisor.onnx_runner import ModelError, OnnxRunner
    from sideeffect.advisor.specs import FormatError, TensorSpec, read_output_spec
    from sideeffect.advisor.stream_log import read_log

__all__ = [
    "DELTA_SIZE",
    "FEATURES",
    "Advice",
    "Advisor",
    "CallSite",
    "Decision",
    "DevelopmentAdvisor",
    "FormatError",
    "HeuristicAdvisor",
    "ModelError",
    "ModelRunner",
    "OnnxRunner",
    "TensorSpec",
    "TrainingLogger",
    "inlining_columns",
    "read_log",
    "read_output_spec",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for home in ("specs", "stream_log", "logger", "development", "onnx_runner"):
                if name in vars(module := import_module(f"{__name__}.{home}")):
                    return vars(module)[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
