import subprocess
import sys
from pathlib import Path

import pytest
from log_checks import joined, parse_text_log

from sideeffect.advisor import OnnxRunner, read_log

SCRIPT = Path(__file__).parents[2] / "examples" / "train_inliner.py"


def test_the_whole_loop(tmp_path):
    for extra in "onnx", "onnxruntime", "sklearn":
        pytest.importorskip(extra)
    output = subprocess.check_output(
        [sys.executable, SCRIPT, tmp_path / "out", "--seconds", "0"], text=True
    )
    assert "geometric mean" in output
    columns = joined(read_log(tmp_path / "out" / "train.log"))
    assert set(columns["inlining_decision"]) == {(0,), (1,)}
    assert parse_text_log(tmp_path / "out" / "train.textproto") == columns
    inline, [[advantage]] = OnnxRunner(tmp_path / "out").run({"callee_size": 20})
    assert inline == (advantage > 0)
