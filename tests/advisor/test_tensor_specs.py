import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sideeffect.advisor import FormatError, TensorSpec, read_output_spec

SIZES = {"float": 4, "double": 8} | {
    f"{sign}int{bits}_t": bits // 8 for sign in ("", "u") for bits in (8, 16, 32, 64)
}
GOOD = {"name": "x", "type": "int64_t", "port": 0, "shape": [2, 3]}


@given(st.text(), st.sampled_from(list(SIZES)), st.lists(st.integers(0, 9)), st.integers())
def test_round_trip(name, kind, shape, port):
    spec = TensorSpec(name, kind, shape, port)
    again = TensorSpec.from_json(json.loads(json.dumps(spec.to_json())))
    assert again == spec
    assert hash(again) == hash(spec)


def test_key_order_and_unknown_keys():
    assert list(TensorSpec.from_json({"more": 1, **GOOD}).to_json().items()) == list(GOOD.items())


@pytest.mark.parametrize("change", [{"name": "y"}, {"type": "float"}, {"port": 1}, {"shape": [6]}])
def test_every_field_counts_for_equality(change):
    assert TensorSpec.from_json(GOOD | change) != TensorSpec.from_json(GOOD)


@pytest.mark.parametrize(("kind", "size"), SIZES.items())
@pytest.mark.parametrize(("shape", "count"), [((), 1), ((2, 3), 6), ((4, 0), 0)])
def test_sizes(kind, size, shape, count):
    spec = TensorSpec("x", kind, shape)
    assert (spec.element_count, spec.element_size, spec.byte_size) == (count, size, count * size)
    assert len(spec.pack([1] * count)) == spec.byte_size


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([], "must be an object"),
        ({}, "'name' is missing"),
        (GOOD | {"name": 1, "type": 1}, "'name' must be a string"),
        (GOOD | {"type": None, "port": ""}, "'type' must be a string"),
        (GOOD | {"port": 1.5, "shape": 1}, "'port' must be an integer"),
        (GOOD | {"port": True}, "'port' must be an integer"),
        (GOOD | {"shape": 1, "type": "bool"}, "'shape' must be an array of integers"),
        (GOOD | {"shape": [True]}, "'shape' must be an array of integers"),
        (GOOD | {"shape": [-1]}, "'shape' must be free of negative"),
        (GOOD | {"type": "int"}, "'type' must be one of float, double"),
    ],
)
def test_the_first_bad_field_is_named_and_the_json_echoed(value, message):
    with pytest.raises(FormatError, match=message) as caught:
        TensorSpec.from_json(value)
    assert json.dumps(value) in str(caught.value)


def test_the_constructor_checks_too():
    with pytest.raises(FormatError, match="'type' must be a string"):
        TensorSpec("x", int)


def entry(name="inlining_decision", **fields):
    return {"logging_name": name, "tensor_spec": GOOD | fields}


def test_output_spec(tmp_path):
    path = tmp_path / "output_spec.json"
    path.write_text(json.dumps([entry(), entry("score", type="float", port=1)]))
    assert list(read_output_spec(path).items()) == [
        ("inlining_decision", TensorSpec("x", "int64_t", (2, 3))),
        ("score", TensorSpec("x", "float", (2, 3), 1)),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read"),
        (b"[", "not valid JSON"),
        (b"\xff[]", "not valid JSON"),
        ({}, "expected an array"),
        ([{}, entry(type="double")], "the output 'x' is double"),
        ([entry("other"), 3], "entry 1 has no valid 'tensor_spec'"),
        ([entry(port=None)], "entry 0 has no valid 'tensor_spec': 'port'"),
        ([entry(7)], "entry 0 has no string 'logging_name'"),
        ([], "the first entry must"),
        ([entry("other"), entry()], "the first entry must"),
        ([entry(), entry()], "two columns are named"),
    ],
)
def test_output_spec_errors(tmp_path, content, message):
    path = tmp_path / "output_spec.json"
    if content is not None:
        path.write_bytes(content if type(content) is bytes else json.dumps(content).encode())
    with pytest.raises(FormatError, match=re.escape(message)) as caught:
        read_output_spec(path)
    assert str(path) in str(caught.value)
