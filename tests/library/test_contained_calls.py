"""Contained calls, on C functions of the standard library whose own rules are taken away."""

import bisect
import collections
import heapq
import io
import operator
import os
import threading
import types

import pytest

import sideeffect
from sideeffect.rules import Contained, Library, Versions
from sideeffect.rules.rule import MODELLED, barrier

OWNERS = {"_heapq": "heappush heappop", "_bisect": "insort_right"}
OWNERS |= {"_collections": "_count_elements", "_operator": "call"}
FIELDS = {
    "rules": {owner: {names: MODELLED} for owner, names in OWNERS.items()},
    "contained": dict.fromkeys(OWNERS, Contained()),
}
TRACER = sideeffect.Tracer(libraries=[Library(**FIELDS)])


@pytest.fixture(autouse=True)
def no_models(monkeypatch):
    models = TRACER._settings.catalog.registry().models
    for owner, names in OWNERS.items():
        for name in names.split():
            monkeypatch.delitem(models, (owner, name), raising=False)


def refused(fn, *args, tracer=TRACER):
    with pytest.raises(sideeffect.CaptureError) as caught:
        tracer.capture(fn, *args)
    return caught.value.diagnostics[0]


def round_trip(fn, make):
    expected, state = make(), make()
    fn(expected)
    capture = TRACER.capture(fn, state)
    assert state == make()
    capture.commit()
    assert state == expected
    capture.undo()
    assert state == make()
    return capture


def test_a_change_reads_as_under_watch():
    def push(heap):
        heapq.heappush(heap, 9)

    (effect,) = round_trip(push, lambda: [1, 2]).effects
    (watched,) = sideeffect.watch(push, [1, 2]).effects
    assert (str(effect), effect.kind) == (str(watched), watched.kind)
    assert effect.location.line == push.__code__.co_firstlineno + 1


def test_a_change_to_a_dict_is_a_store():
    capture = round_trip(lambda seen: collections._count_elements(seen, "ab"), lambda: {"a": 1})
    assert list(map(str, capture.effects)) == ["seen['a']: 1 -> 2", "seen['b']: <unset> -> 1"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: types.SimpleNamespace(size=1),
        lambda: type("Slotted", (), {"__slots__": ("size",)})(),
        lambda: type("Plain", (), {"size": 1}),
        lambda: types.ModuleType("settings"),
    ],
)
def test_a_change_to_an_attribute_is_a_store(make):
    target = make()
    before = getattr(target, "size", None)
    capture = TRACER.capture(lambda: operator.call(setattr, target, "size", 2))
    assert getattr(target, "size", None) == before
    assert [(effect.kind, effect.new) for effect in capture.effects] == [("set_attr", 2)]
    capture.commit()
    assert target.size == 2
    capture.undo()
    assert getattr(target, "size", None) == before


def test_a_change_to_a_new_object_is_no_effect():
    def build():
        heap = [2]
        heapq.heappush(heap, 1)
        return heap

    capture = TRACER.capture(build)
    assert (capture.result, capture.effects) == ([1, 2], ())


def test_what_the_code_wrote_before_it_raised_is_kept_and_taken_back():
    def push(heap):
        with pytest.raises(TypeError):
            heapq.heappush(heap, "text")

    round_trip(push, lambda: [1, 2])


class Noisy:
    """Counts its comparisons in a list that the C code can reach too."""

    def __init__(self, rank, log):
        self.rank, self.log = rank, log

    def __lt__(self, other):
        self.log.append(self.rank)
        return self.rank < other.rank

    def __eq__(self, other):
        return (self.rank, self.log) == (other.rank, other.log)

    __hash__ = None


@pytest.mark.parametrize("size", [3, 300])
def test_the_code_and_its_callbacks_both_write(size):
    def make():
        log = []
        return [Noisy(rank, log) for rank in range(size)]

    capture = round_trip(lambda heap: heapq.heappush(heap, Noisy(-1, heap[0].log)), make)
    appends = [effect for effect in capture.effects if ".log" in effect.target]
    assert len(appends) == (size + 1).bit_length() - 1


@pytest.mark.parametrize("size", [3, 300])
def test_a_refusal_in_a_callback_takes_back_what_the_code_had_written(size):
    class Leaves(list):
        def __lt__(self, other):
            os.system("exit 0")

    heap = [[rank] for rank in range(size)]
    assert refused(lambda: heapq.heappush(heap, Leaves())).code.name == "BARRIER"
    assert heap == [[rank] for rank in range(size)]


def test_an_interrupt_in_a_callback_takes_it_back_too():
    class Interrupts:
        def __lt__(self, other):
            raise KeyboardInterrupt

    heap = [1, 2]
    with pytest.raises(KeyboardInterrupt):
        TRACER.capture(lambda: heapq.heappush(heap, Interrupts()))
    assert heap == [1, 2]


def test_a_commit_is_stale_if_what_the_code_could_read_has_changed():
    heap = [[1], [2]]
    capture = TRACER.capture(lambda: heapq.heappush([*heap], [0]))
    heap[1].append(0)
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


def test_c_code_that_it_is_given_to_call_goes_by_its_own_rule(capsys):
    capture = TRACER.capture(lambda: bisect.insort_right([], "text", key=print))
    assert capsys.readouterr().out == ""
    capture.commit()
    assert capsys.readouterr().out == "text\n"
    assert refused(lambda: bisect.insort_right([], "exit 0", key=os.system)).code.name == "BARRIER"


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (threading.Lock, "OPAQUE_STORE"),
        (lambda: io.BufferedReader(io.BytesIO()), "OPAQUE_STORE"),
        (lambda: iter([1]), "FOREIGN_ITERATOR"),
        (lambda: (each for each in "ab"), "FOREIGN_ITERATOR"),
        (lambda: os.system, "UNTRACED_CALLBACK"),
    ],
)
def test_what_might_escape_the_picture_is_refused(make, code):
    deep = {"in": [make()]}
    assert refused(lambda: heapq.heappush([], deep)).code.name == code


def test_a_barrier_takes_a_module_out():
    library = Library(rules=FIELDS["rules"], contained={"_heapq": barrier("beeps")})
    found = refused(lambda: heapq.heappop([1]), tracer=sideeffect.Tracer(libraries=[library]))
    assert (found.code.name, "beeps" in found.message) == ("BARRIER", True)


@pytest.mark.parametrize(
    ("version", "is_covered"),
    [("1.9.0", True), ("1.10.2rc1", True), ("1.11", False), ("1.8.9", False), (None, False)],
)
def test_a_release_that_was_not_checked_is_refused(monkeypatch, version, is_covered):
    monkeypatch.setattr("_heapq.__version__", version, raising=False)
    library = Library(**FIELDS, versions={"_heapq": Versions("1.9", "1.10")})
    tracer = sideeffect.Tracer(libraries=[library])
    if is_covered:
        assert tracer.capture(heapq.heappop, [1]).result == 1
    else:
        assert "described for 1.9 to 1.10" in refused(heapq.heappop, [1], tracer=tracer).message


@pytest.mark.parametrize(
    ("rules", "error", "words"),
    [
        ({len: "contained"}, TypeError, "is for a package"),
        ({"scikit-learn": "contained"}, ValueError, "by which a package is imported"),
        ({"os": "contained"}, ValueError, "standard library"),
        ({"shapely": "pure"}, TypeError, 'Only "contained" is for a package'),
    ],
)
def test_a_wrong_declaration_says_what_is_wrong(rules, error, words):
    with pytest.raises(error, match=words):
        sideeffect.Tracer(rules=rules)


def test_an_instance_is_made_by_the_base_that_gives_it_its_layout():
    class Both(ValueError, OSError):
        pass

    plain, made = Both(2, "gone"), sideeffect.capture(Both, 2, "gone").result
    assert (made.errno, made.args) == (plain.errno, plain.args)
