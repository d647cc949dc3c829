"""The collector, the text of a message, and the JSON of a record."""

import json
import linecache
import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sideeffect
from sideeffect.codegen import restore
from sideeffect.graph.collector import Collector
from sideeffect.graph.diagnostics import CaptureError, Code, Diagnostic
from sideeffect.graph.location import Location

SOURCE = """\
def inner(path):
\treturn "日本", os.system(path)  # \x1b[31m

def outer():
    inner("")
"""


@pytest.fixture
def refusal(tmp_path):
    path = tmp_path / "app.py"
    path.write_text(SOURCE, "utf-8")
    space = {"os": os}
    exec(compile(SOURCE, str(path), "exec"), space)
    with pytest.raises(CaptureError) as caught:
        sideeffect.capture(space["outer"])
    return caught.value


def test_a_message_marks_the_source_and_says_what_to_try(refusal, tmp_path):
    head, *middle, hint = str(refusal).replace(f"{tmp_path}{os.sep}", "").split("\n")
    assert head.startswith("app.py:2: BARRIER: `")
    assert middle == [
        '    2 | return "日本", os.system(path)  # \\x1b[31m',
        "      |                ^^^^^^^^^^^^^^^",
        "  called from app.py:5, in outer",
    ]
    assert hint.startswith("  hint: ")


def test_the_json_has_a_version_and_the_stack_innermost_first(refusal, tmp_path):
    document = json.loads(refusal.to_json())
    (record,) = document["diagnostics"]
    file = str(tmp_path / "app.py")
    assert document["version"] == 1
    assert (record["component"], record["error_code"]) == ("tracer", "ERROR_BARRIER")
    assert record["operator"]["name"].endswith(".system")
    assert record["location"] == {
        "type": "CALLSITELOC",
        "call": [
            {"name": "inner", "source": {"filename": file, "line": 2, "column": 19}},
            {"name": "outer", "source": {"filename": file, "line": 5, "column": 5}},
        ],
    }


def test_an_error_survives_pickling(refusal):
    assert pickle.loads(pickle.dumps(refusal)).diagnostics == refusal.diagnostics


def test_a_long_note_is_cut_between_characters():
    record = Diagnostic(Code.UNKNOWN, "m", hint="h", notes=("x" * 1024, "x" + "é" * 600)).as_json()
    assert record == {
        "error_code": "UNKNOWN",
        "error_message": f"m\n{'x' * 1024}\nx{'é' * 511}...\nhint: h",
        "location": {"type": "UNKNOWNLOC", "call": []},
    }


def test_protobuf_reads_the_record(refusal):
    pytest.importorskip("google.protobuf")
    from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

    messages = {
        "Source": "filename:string line:uint32 column:uint32",
        "Call": "name:string source:Source",
        "Location": "type:LocationType call:Call",
        "Operator": "name:string",
        "Data": "component:string subcomponent:string error_code:ErrorCode "
        "error_message:string operator:Operator location:Location",
    }
    enums = {
        "LocationType": {"UNKNOWNLOC": 0, "NAMELOC": 1, "CALLSITELOC": 2, "FUSEDLOC": 3},
        "ErrorCode": {"UNKNOWN": 0} | {f"ERROR_{code.name}": code for code in Code if code},
    }
    file = descriptor_pb2.FileDescriptorProto(name="errors.proto")
    for name, values in enums.items():
        file.enum_type.add(name=name, value=[{"name": k, "number": v} for k, v in values.items()])
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (field, kind) in enumerate((f.split(":") for f in fields.split()), 1):
            typed = {"type": f"TYPE_{kind.upper()}"} if kind.islower() else {"type_name": kind}
            label = "LABEL_REPEATED" if field == "call" else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    data = message_factory.GetMessageClass(pool.FindMessageTypeByName("Data"))()
    record = refusal.diagnostics[0]._replace(subcomponent="mine").as_json()
    json_format.ParseDict(record, data)
    assert data.error_code == Code.BARRIER
    assert json_format.MessageToDict(data, preserving_proto_field_name=True) == record


texts = st.text(st.characters() | st.sampled_from("\x1b\x9b\r\n\t\0\u202e\ud800"), max_size=200)
numbers = st.none() | st.integers(-2, 300)


@given(texts, texts, texts, numbers, numbers)
def test_any_text_stays_text(text, file, line, column, end_column):
    file += ".generated"
    at = Location(file, 1, column, 1, end_column, text)
    elsewhere = at._replace(file=text)
    error = CaptureError([Diagnostic(Code.BARRIER, text, (at, elsewhere), text, (text,))])
    linecache.cache[file] = (0, None, [line], file)
    try:
        lines = str(error).split("\n")
    finally:
        del linecache.cache[file]
    assert all(map(str.isprintable, lines))
    assert all(line.startswith("  ") for line in lines[1:])
    assert ".generated:1: BARRIER: " in lines[0]
    assert json.dumps(json.loads(error.to_json()), ensure_ascii=False).encode()


def test_a_long_line_is_cut_around_the_mark(tmp_path):
    path = tmp_path / "long.py"
    path.write_text("a" * 500 + "HERE" + "b" * 500)
    at = Location(str(path), 1, 500, 1, 504)
    _, source, mark, _ = str(Diagnostic(Code.BARRIER, "m", (at,))).split("\n")
    assert len(source) < 140
    assert source[mark.index("^") : len(mark)] == "HERE"


def test_where_there_is_no_source_the_caller_is_marked():
    stack = (Location("<made up>", 9), Location(__file__, 3))
    lines = str(Diagnostic(Code.BARRIER, "m", stack)).split("\n")
    assert lines[1:4] == [
        f"  called from {__file__}:3",
        "    3 | import json",
        "      | ^^^^^^^^^^^",
    ]


def test_a_problem_in_a_package_starts_with_the_users_line_and_names_the_package():
    inner = Location("/env/site-packages/numpy/linalg.py", 9, function="solve")
    stack = (inner, Location("/env/site-packages/shapely/base.py", 4), Location(__file__, 3))
    assert str(Diagnostic(Code.BARRIER, "m", stack)).split("\n")[:4] == [
        f"{__file__}:3: BARRIER: in shapely: m",
        "    3 | import json",
        "      | ^^^^^^^^^^^",
        f"  which leads to {inner}, in solve",
    ]


def test_a_deep_stack_is_folded():
    places = [Location("missing.py", line) for line in range(1, 101)]
    lines = str(Diagnostic(Code.DEPTH_LIMIT, "m", (*places[:1] * 50, *places[1:]))).split("\n")
    assert lines[1] == "  called from missing.py:1 (49 times)"
    assert (len(lines), lines[6]) == (13, "  ... 90 more ...")


def test_a_collector_keeps_order_and_tells_locations_apart():
    first, second = (Diagnostic(Code.BARRIER, "m", (Location("a.py", n),)) for n in (2, 1))
    collector = Collector()
    with collector.stage("tracer"):
        for diagnostic in (first, second, first):
            collector.report(diagnostic)
    assert [(d.location.line, d.component) for d in collector.diagnostics] == [
        (2, "tracer"),
        (1, "tracer"),
    ]
    assert Collector().diagnostics == ()


def test_a_fault_of_the_code_generator_is_a_record_and_changes_nothing(monkeypatch):
    items = []
    capture = sideeffect.capture(lambda: items.append(1))
    with monkeypatch.context() as patch:
        patch.setattr(restore, "emit_write", None)
        with pytest.raises(CaptureError) as caught:
            capture.commit()
    assert [(d.code, d.component) for d in caught.value.diagnostics] == [(Code.UNKNOWN, "codegen")]
    assert items == []
    capture.commit()
    assert items == [1]
