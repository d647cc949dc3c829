import runpy
import subprocess
import sys
import types
from pathlib import Path

import pytest
from log_checks import joined, parse_text_log

from sideeffect.advisor import OnnxRunner, read_log

SCRIPT = Path(__file__).parents[2] / "examples" / "train_inliner.py"


def test_the_whole_loop(tmp_path):
    for extra in "onnx", "onnxruntime", "sklearn":
        pytest.importorskip(extra)
    output = subprocess.check_output(
        [sys.executable, SCRIPT, tmp_path / "out", "--seconds", "0", "--backend", "none"], text=True
    )
    assert "geometric mean" in output
    columns = joined(read_log(tmp_path / "out" / "train.log"))
    assert set(columns["inlining_decision"]) == {(0,), (1,)}
    assert parse_text_log(tmp_path / "out" / "train.textproto") == columns
    inline, [[advantage]] = OnnxRunner(tmp_path / "out").run({"callee_size": 20})
    assert inline == (advantage > 0)


def test_the_released_flags_train_on_jax_steps(tmp_path, monkeypatch, capsys):
    for extra in "jax", "onnx", "onnxruntime", "sklearn":
        pytest.importorskip(extra)
    steps = types.ModuleType("inliner_jax_steps")
    vars(steps).update(runpy.run_path(str(SCRIPT.with_name("inliner_jax_steps.py"))))
    steps.TRAINING, steps.HELD_OUT = [steps.weight_average], [steps.running_means]
    monkeypatch.setitem(sys.modules, "inliner_jax_steps", steps)
    monkeypatch.setattr(sys, "argv", [SCRIPT.name, str(tmp_path), "--seconds", "0", "--seed", "1"])
    script = runpy.run_path(str(SCRIPT))
    script["JaxTask"].repeats = 1
    script["main"]()
    assert "running_means" in capsys.readouterr().out
    episodes = read_log(tmp_path / "train.log")
    assert list(episodes) == ["weight_average/0", "weight_average/1"]
    assert parse_text_log(tmp_path / "train.textproto") == joined(episodes)
