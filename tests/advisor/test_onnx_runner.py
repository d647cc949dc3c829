import json
import re

import pytest

from sideeffect.advisor import CallSite, DevelopmentAdvisor, ModelError, OnnxRunner, TensorSpec

pytest.importorskip("onnxruntime")
parser = pytest.importorskip("onnx.parser")

DECISION = TensorSpec("choice", "int64_t")
MODEL = """
<ir_version: 8, opset_import: ["": 17]>
policy (int64[N] action_depth{inputs}) => (int64[1] choice, float[M] score) {{
    two = Constant<value = int64[1] {{2}}>()
    shallow = Less(action_depth, two)
    choice = Cast<to = 7>(shallow)
    depth = Cast<to = 1>(action_depth)
    score = Concat<axis = 0>(depth, depth)
}}
"""


def save(folder, inputs="", decision=DECISION, **extras):
    model = parser.parse_model(MODEL.format(inputs=inputs and f", {inputs}"))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    specs = {"inlining_decision": decision, **extras}
    entries = [{"logging_name": key, "tensor_spec": spec.to_json()} for key, spec in specs.items()]
    (folder / "output_spec.json").write_text(json.dumps(entries))
    return folder


def test_a_model_that_takes_one_feature(tmp_path):
    runner = OnnxRunner(save(tmp_path, logged=TensorSpec("score", "float", (2,))))
    assert runner.extra_outputs == [TensorSpec("logged", "float", (2,))]
    assert runner.run({"depth": 3, "effects": 9}) == (False, [[3.0, 3.0]])
    advisor = DevelopmentAdvisor(model=runner)
    sites = [CallSite(1, depth, 0, 0, 0, 0, 0) for depth in (1, 2)]
    assert [advisor.advise(site).inline for site in sites] == [True, False]


def test_training_inputs_and_an_output_spec_elsewhere(tmp_path):
    save(
        tmp_path,
        "float[1] action_discount, float[1] action_reward, int32[1] action_step_type, "
        "int64[1] action_inlining_default",
    )
    moved = (tmp_path / "output_spec.json").rename(tmp_path / "moved.json")
    with pytest.raises(ModelError, match=r"cannot read .*output_spec\.json"):
        OnnxRunner(tmp_path)
    assert OnnxRunner(tmp_path / "model.onnx", output_spec=moved).run({"depth": 0}) == (True, [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "int64[1] effects"}, "the input 'effects' is none of action_callee_size"),
        ({"inputs": "float[1] action_effects"}, "has type tensor(float), not int64_t"),
        ({"inputs": "int64[2] action_effects"}, "'action_effects' has shape [2], not [1]"),
        ({"inputs": "int64[1, 1] action_effects"}, "has shape [1, 1], not [1]"),
        ({"decision": TensorSpec("other", "int64_t")}, "no output 'other', only choice, score"),
        ({"decision": TensorSpec("choice", "int64_t", port=1)}, "no output 'choice:1'"),
        ({"decision": TensorSpec("choice", "int32_t")}, "has type tensor(int64), not int32_t"),
        ({"decision": TensorSpec("score", "float", (2,))}, "must be one integer"),
        ({"extra": TensorSpec("score", "float", (3,))}, "'score' has shape [2], not [3]"),
    ],
)
def test_a_misfit_is_found_on_loading(tmp_path, options, message):
    with pytest.raises(ModelError, match=re.escape(message)):
        OnnxRunner(save(tmp_path, **options))


def test_another_prefix(tmp_path):
    with pytest.raises(ModelError, match="'action_depth' is none of feed_callee_size"):
        OnnxRunner(save(tmp_path), prefix="feed_")


def test_missing_and_damaged_files(tmp_path):
    with pytest.raises(ModelError, match=r"no model file at .*model\.onnx"):
        OnnxRunner(tmp_path)
    (save(tmp_path) / "model.onnx").write_text("not a model")
    with pytest.raises(ModelError, match="not a model that ONNX Runtime can load"):
        OnnxRunner(tmp_path)
