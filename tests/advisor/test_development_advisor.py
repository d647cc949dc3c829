import subprocess
import sys
from pathlib import Path

import pytest

import sideeffect.advisor
from sideeffect.advisor import (
    DELTA_SIZE,
    FEATURES,
    CallSite,
    DevelopmentAdvisor,
    HeuristicAdvisor,
    TensorSpec,
    TrainingLogger,
    inlining_columns,
    read_log,
)

SMALL = CallSite(10, 1, 0, 2, 0, 3, 40)
HUGE = SMALL._replace(callee_size=10**6)


class Contrary:
    extra_outputs = [TensorSpec("logits", "float", (2,))]

    def run(self, features):
        return not features["inlining_default"], [[features["depth"], 0.5]]


def columns_of(logger, tmp_path):
    logger.write_stream(tmp_path / "log")
    return read_log(tmp_path / "log")[""]


def test_the_heuristic_declines_only_what_is_very_large():
    sites = [SMALL, SMALL._replace(depth=50, callee_loops=3), HUGE, SMALL._replace(trace_size=1e6)]
    assert [HeuristicAdvisor().advise(site).inline for site in sites] == [True, True, False, False]


def test_heuristic_with_a_log(tmp_path):
    logger = TrainingLogger(inlining_columns(), DELTA_SIZE)
    advisor = DevelopmentAdvisor(logger=logger)
    outer, inner, declined = map(advisor.advise, [SMALL, SMALL._replace(depth=2), HUGE])
    inner.record(True, 7)
    outer.record(False, 30)
    declined.record(False, 1)
    with pytest.raises(RuntimeError, match="already recorded"):
        inner.record(True, 7)
    columns = columns_of(logger, tmp_path)
    assert list(columns) == [*FEATURES, "inlining_default", "inlining_decision", "delta_size"]
    assert columns["depth"] == [(2,), (1,), (1,)]
    assert columns["inlining_decision"] == columns["inlining_default"] == [(1,), (1,), (0,)]
    assert columns["delta_size"] == [(7,), (0,), (0,)]


def test_model_with_a_log_and_a_final_reward(tmp_path):
    model = Contrary()
    logger = TrainingLogger(
        inlining_columns(model, failures=True), TensorSpec("reward", "float"), final=True
    )
    advisor = DevelopmentAdvisor(model=model, logger=logger)
    for site, inlined in [(SMALL, False), (HUGE, False), (HUGE, True)]:
        advisor.advise(site).record(inlined, 5)
    logger.log_final_reward(2.5)
    assert list(columns_of(logger, tmp_path).items())[len(FEATURES) :] == [
        ("logits", [(1.0, 0.5)] * 3),
        ("inlining_failed", [(0,), (1,), (0,)]),
        ("inlining_default", [(1,), (0,), (0,)]),
        ("inlining_decision", [(0,), (1,), (1,)]),
        ("reward", [(0.0,), (0.0,), (2.5,)]),
    ]


def test_model_alone():
    advisor = DevelopmentAdvisor(model=Contrary())
    assert [advisor.advise(site).inline for site in (SMALL, HUGE)] == [False, True]


def test_bad_set_ups():
    with pytest.raises(ValueError, match="a model, a logger or both"):
        DevelopmentAdvisor()
    with pytest.raises(ValueError, match="inlining_columns"):
        DevelopmentAdvisor(model=Contrary(), logger=TrainingLogger(inlining_columns()))


def test_only_the_protocol_is_imported_for_jit():
    script = (
        "import sys, sideeffect.advisor\n"
        "print(*[name for name in sys.modules if 'advisor.' in name or 'onnx' in name])"
    )
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)
    assert output.split() == ["sideeffect.advisor.protocol"]
    assert all(hasattr(sideeffect.advisor, name) for name in sideeffect.advisor.__all__)
