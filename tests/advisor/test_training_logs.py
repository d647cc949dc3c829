import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_checks import joined, parse_text_log

from sideeffect.advisor import FormatError, TensorSpec, TrainingLogger, read_log

DEPTHS = TensorSpec("depths", "int64_t", (2,))
REWARD = TensorSpec("reward", "float")

TEXT = """\
feature_lists: {
  feature_list: {
    key: "depths" value: {
      feature: { int64_list: { value: [1, -2] } }
      feature: { int64_list: { value: [10, 4] } }
    }
  }
  feature_list: {
    key: "reward" value: {
      feature: { float_list: { value: [0.000000e+00] } }
      feature: { float_list: { value: [3.140000e+00] } }
    }
  }
}
"""
HEADER = (
    b'{"features":[{"name":"depths","type":"int64_t","port":0,"shape":[2]}],'
    b'"score":{"name":"reward","type":"float","port":0,"shape":[1]}}\n'
)
CONTEXT = b'{"context":""}\n'
FIRST = (
    b'{"observation":0}\n\x01\0\0\0\0\0\0\0\xfe\xff\xff\xff\xff\xff\xff\xff\n'
    b'{"outcome":0}\n\0\0\0\0\n'
)
SECOND = (
    b'{"observation":1}\n\x0a\0\0\0\0\0\0\0\x04\0\0\0\0\0\0\0\n{"outcome":1}\n\xc3\xf5\x48\x40\n'
)
STREAM = HEADER + CONTEXT + FIRST + SECOND


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "log"


def written(write, path):
    write(path)
    return path.read_bytes()


@pytest.mark.parametrize("final", [False, True])
def test_both_formats_byte_for_byte(final, path):
    logger = TrainingLogger([DEPTHS], REWARD, final=final)
    logger.log({"depths": [1, -2]}, None if final else 0)
    logger.log({"depths": [10, 4]}, None if final else 3.14)
    if final:
        logger.log_final_reward(3.14)
    assert written(logger.write_text, path) == TEXT.encode()
    assert written(logger.write_stream, path) == STREAM


def test_no_steps(path):
    logger = TrainingLogger([DEPTHS], REWARD, final=True)
    assert written(logger.write_stream, path) == HEADER + CONTEXT
    assert read_log(path) == {}
    assert written(logger.write_text, path) == b""
    assert read_log(path) == {}


def test_spelling_of_floats_and_names(path):
    name = 'é"\\b\b\f\n'
    logger = TrainingLogger([TensorSpec(name, "float", (5,))])
    logger.log({name: [math.nan, math.inf, -1e39, 16777217, -0.0]})
    assert 'é\\"\\\\b\\u0008\\u000c\\n'.encode() in written(logger.write_stream, path)
    assert b"[nan, INF, -INF, 1.677722e+07, -0.000000e+00]" in written(logger.write_text, path)
    assert repr(parse_text_log(path)) == repr(
        {name: [(math.nan, math.inf, -math.inf, 16777220.0, -0.0)]}
    )


def elements(kind):
    if kind in ("float", "double"):
        return st.floats(allow_nan=False, width=32 if kind == "float" else 64)
    bits = int(kind.strip("uint_"))
    low = 0 if kind.startswith("u") else -(2 ** (bits - 1))
    return st.integers(low, low + 2**bits - 1)


@st.composite
def logs(draw, kinds):
    """A full logger, and the records that it should give."""
    names = draw(st.lists(st.text(max_size=4), min_size=2, max_size=4, unique=True))
    shapes = st.lists(st.integers(0, 2), max_size=2)
    specs = [TensorSpec(name, draw(st.sampled_from(kinds)), draw(shapes)) for name in names]
    mode = draw(st.sampled_from(["none", "step", "final"]))
    *columns, reward = specs
    logger = TrainingLogger(columns, None if mode == "none" else reward, final=mode == "final")

    def tensor(spec):
        return tuple(draw(elements(spec.type)) for _ in range(spec.element_count))

    records = {}
    for context in draw(st.lists(st.text(max_size=2), max_size=3, unique=True)):
        logger.start_context(context)
        count = draw(st.integers(1, 3))
        record = {spec.name: [tensor(spec) for _ in range(count)] for spec in specs}
        for number in range(count):
            row = {spec.name: record[spec.name][number] for spec in columns}
            logger.log(row, record[reward.name][number] if mode == "step" else None)
        if mode == "final":
            logger.log_final_reward(record[reward.name][-1])
            record[reward.name][:-1] = [(0,) * reward.element_count] * (count - 1)
        elif mode == "none":
            del record[reward.name]
        records[context] = record
    return logger, records


INTEGERS = [f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@given(logs(["float", "double", *INTEGERS]))
def test_the_streaming_log_round_trips(path, log):
    logger, records = log
    logger.write_stream(path)
    assert read_log(path) == records


@given(logs(["float", "int32_t", "int64_t"]))
def test_protobuf_finds_the_same_rows_in_the_text_log(path, log):
    logger, records = log
    logger.write_text(path)
    parsed, expected = parse_text_log(path), joined(records)
    assert parsed.keys() == expected.keys()
    for name, steps in expected.items():
        for got, tensor in zip(parsed[name], steps, strict=True):
            floats = any(type(element) is float for element in tensor)
            assert got == (pytest.approx(tensor, rel=1e-6, abs=0) if floats else tensor)


def test_a_context_that_returns_goes_on_counting(path):
    header = HEADER.replace(b"}}\n", b'}, "advice": {}}\n')
    path.write_bytes(header + FIRST + b'{"context": "other"}\n' + FIRST + CONTEXT + SECOND)
    depths = {context: record["depths"] for context, record in read_log(path).items()}
    assert depths == {"": [(1, -2), (10, 4)], "other": [(1, -2)]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (STREAM.replace(b"int64_t", b"int128"), "'type' must be one of"),
        (STREAM.replace(b"[2]", b"[1000000000000000000000]"), "'depths' of observation 0 is cut"),
        (STREAM[:-2], "'reward' of outcome 1 is cut short"),
        (STREAM[:-1], "no newline follows outcome 1"),
        (STREAM.replace(b'"outcome":1', b'"outcome":0'), "expected outcome 1"),
        (HEADER + SECOND, "expected observation 0"),
        (HEADER + FIRST[: FIRST.index(b'{"outcome')], "the log ends"),
        (HEADER + b'{"context":[]}\n', "must be a string"),
        (b"{}\n", "no array 'features'"),
        (TEXT.encode(), "expected a JSON object"),
    ],
)
def test_damaged_logs(path, data, message):
    path.write_bytes(data)
    with pytest.raises(FormatError, match=message):
        read_log(path)


@pytest.mark.parametrize(
    ("row", "reward", "message"),
    [
        ({"other": 1}, 0, r"differ in \['depths', 'other'\]"),
        ({"depths": [1]}, 0, "takes 2 of int64_t"),
        ({"depths": [1, 2**63]}, 0, "takes 2 of int64_t"),
        ({"depths": [1, 0.5]}, 0, "takes 2 of int64_t"),
        ({"depths": [1, 2]}, "a", "takes 1 of float"),
        ({"depths": [1, 2]}, None, "a reward with every row"),
    ],
)
def test_a_bad_row_is_not_logged(path, row, reward, message):
    logger = TrainingLogger([DEPTHS], REWARD)
    with pytest.raises(ValueError, match=message):
        logger.log(row, reward)
    assert written(logger.write_stream, path) == HEADER + CONTEXT


def test_a_final_reward_comes_once_and_alone(path):
    row = {"depths": [1, 2]}
    with pytest.raises(ValueError, match="takes no final reward"):
        TrainingLogger([DEPTHS], REWARD).log_final_reward(1)
    logger = TrainingLogger([DEPTHS], REWARD, final=True)
    with pytest.raises(ValueError, match="only a final"):
        logger.log(row, 1)
    logger.log(row)
    with pytest.raises(ValueError, match="no final reward yet"):
        logger.write_stream(path)
    logger.log_final_reward(1)
    with pytest.raises(ValueError, match="already has"):
        logger.log_final_reward(1)
    with pytest.raises(ValueError, match="no row can follow"):
        logger.log(row)
    with pytest.raises(ValueError, match="already in the log"):
        logger.start_context("")


def test_bad_columns(tmp_path):
    with pytest.raises(FormatError, match="two columns are named 'reward'"):
        TrainingLogger([REWARD], REWARD)
    with pytest.raises(FormatError, match="'x' is double"):
        TrainingLogger([TensorSpec("x", "double")]).write_text(tmp_path / "log")
    assert not (tmp_path / "log").exists()
