import collections
import copy
import csv
import dataclasses
import decimal
import io
import json
import mmap
import os
import pickle
import struct
import sys
import tokenize
import xml.etree.ElementTree as ET

import pytest
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code

TEXT = '{"a": [1, 2.5, {"b": null}], "c": NaN}'


@dataclasses.dataclass
class Point:
    x: object
    seen: list = dataclasses.field(default_factory=list)


class Noisy:
    def __init__(self):
        self.dumped = 0

    def __getstate__(self):
        self.dumped += 1
        return {"dumped": self.dumped}

    def __str__(self):
        self.dumped += 1
        return "noisy"


class Remover:
    def __reduce__(self):
        return os.mkfifo, ("no such file",)


def test_json_hooks_are_traced():
    def fn(log):
        def hook(fields):
            log.append(sorted(fields))
            fields["seen"] = True
            fields.get("a", []).append(3)
            return fields

        return json.loads(TEXT, object_hook=hook, parse_int=log.append, parse_float=decimal.Decimal)

    assert len(agrees(fn, lambda: ([],))) == 3


@pytest.mark.parametrize("indent", [None, 2])
def test_json_encodes_the_present_state(indent):
    def fn(table, odd, out):
        table["new"] = [odd, collections.OrderedDict(z=1)]
        json.dump(table, out, default=str, indent=indent)
        return json.dumps(table, default=str, sort_keys=True, indent=indent)

    agrees(fn, lambda: ({"é": 1.5}, Noisy(), io.StringIO()))


@pytest.mark.parametrize(
    "fn",
    [
        lambda: json.loads(TEXT),
        lambda: json.loads('{"a": }'),
        lambda: json.loads('["\\x"]'),
        lambda: json.dumps({1}),
        lambda: json.dumps(float("nan"), allow_nan=False),
        lambda: [*map(tuple, tokenize.generate_tokens(io.StringIO("a + 1").readline))],
        lambda: csv.writer(None),
        lambda: csv.writer(io.StringIO()).writerow(5),
        lambda: list(csv.reader(['"a'], strict=True)),
        lambda: pickle.dumps(lambda: 0) and None,
    ],
)
def test_results_and_errors_are_cpythons(fn):
    if "pickle" in fn.__code__.co_names:
        assert type(sideeffect.capture(fn).exception) in (AttributeError, pickle.PicklingError)
    else:
        assert agrees(fn) == []


def test_csv_reads_and_writes_streams():
    def make():
        out = io.StringIO()
        return io.StringIO("a,b\r\n1,2\r\n3,4\r\n"), out, csv.writer(out, delimiter=";"), Noisy()

    def fn(source, out, writer, odd):
        writer.writerows(row.values() for row in csv.DictReader(source))
        csv.writer(sys.stdout).writerow([odd, 'say "x"'])

    assert "sys.stdout: " in agrees(fn, make)[-1]


def test_a_text_layer_over_new_bytes():
    def fn():
        text = io.TextIOWrapper(io.BytesIO(), encoding="utf-16", newline="")
        print("é", file=text)
        text.writelines(["a\n", "b"])
        text.seek(0)
        return list(text), text.detach().getvalue()

    assert agrees(fn) == []
    buffer = io.BytesIO()
    assert refusal(io.TextIOWrapper, buffer).code is Code.FINALIZER
    assert not buffer.closed


def test_streams_in_memory():
    def fn(text, data):
        data.writelines(line.encode() for line in text)
        with text:
            return data.tell()

    agrees(fn, lambda: (io.StringIO("a\nb"), io.BytesIO(b"12345")))


def test_writes_through_views():
    def fn(data, stream):
        view = memoryview(data)
        view[1:][0] = 7
        struct.pack_into("B", view, 2, 9)
        stream.getbuffer()[:2] = view[1:3]
        return view.tolist()

    agrees(fn, lambda: (bytearray(4), io.BytesIO(b"abc")))


def test_a_view_of_unknown_memory_is_not_written():
    memory = mmap.mmap(-1, 4)
    code = refusal(lambda: memoryview(memory).__setitem__(0, 1)).code
    assert (code, memory[0]) == (Code.OPAQUE_STORE, 0)


def test_a_view_does_not_keep_a_buffer_from_shrinking_back():
    def grown(view):
        def fn(data):
            data += b"cd"
            return view(data)

        return fn

    agrees(grown(lambda data: memoryview(data)[1:].tolist()), lambda: (bytearray(b"ab"),))
    data = bytearray(b"ab")
    for view in (memoryview, lambda data: len([*struct.iter_unpack("B", data)])):
        assert (refusal(grown(view), data).code, data) == (Code.NOT_RESTORABLE, b"ab")


def test_pickle_and_copy():
    def fn(point, out):
        point.seen.append(point)
        data = pickle.dumps(point)
        pickle.dump(point.x, out)
        twin = pickle.loads(data)
        twin.seen.append(1)
        return data, twin, copy.deepcopy(point), copy.copy(point)

    effects = agrees(fn, lambda: (Point(Noisy()), io.BytesIO()))
    assert len(effects) == 5


def test_a_pickle_reads_attributes():
    point = Point(Point(1))
    capture = sideeffect.capture(pickle.dumps, point)
    point.x.x = 2
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


def test_what_a_pickle_calls_is_traced():
    assert "os.mkfifo" in refusal(pickle.loads, pickle.dumps(Remover())).hint
    assert refusal(pickle.loads, b"\x80\x04junk").code is Code.NO_RULE


def test_element_trees():
    def fn(root):
        parsed = ET.fromstring("<p k='v'>a<q>b</q>c</p>")
        parsed[0].set("new", "1")
        ET.SubElement(root, "c", x="1").text = "t"
        root.set("k", root.find("b").get("n"))
        root.remove(root[0])
        root[0].clear()
        root.text = "".join(parsed.itertext())
        root.extend(parsed.iter("q"))
        return ET.tostring(root), root.findtext("c"), root.keys(), ET.tostring(parsed)

    agrees(fn, lambda: (ET.fromstring("<a><b n='2'/><d e='f'>g</d></a>"),), ET.tostring)


def test_a_view_is_released_only_if_the_call_made_it():
    def fn(data):
        with memoryview(data) as view, memoryview(b"ab") as constant:
            size = len(view)
            constant[0] = size

    assert agrees(fn, lambda: (bytearray(2),)) == []
    view = memoryview(bytearray(1))
    assert (refusal(view.release).code, view[0]) == (Code.OPAQUE_STORE, 0)


def test_only_a_view_that_the_call_returns_pins_its_buffer():
    data = bytearray(b"ab")
    dropped = sideeffect.capture(lambda: memoryview(data)[1:][0])
    data += b"c"
    assert dropped.result == ord("b")
    assert sideeffect.capture(lambda: [memoryview(data)[1:]]).commit()[0].tobytes() == b"bc"
