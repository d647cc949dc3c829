"""A long call lets go of the values that no effect needs, and nothing else shows it."""

import sys
import weakref
from contextlib import nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st
from recording import hot, thin

import sideeffect
from programs import World, assert_same, programs
from sideeffect import Limits, Tracer
from sideeffect.interpreter import keeping


def outcome_of(program):
    world = World(program)
    try:
        with world.printing():
            capture = sideeffect.capture(world.main, *world.arguments)
    except sideeffect.CaptureError as error:
        return error.diagnostics[0].code, world.picture()
    capture.graph.check()
    effects = [(each.kind, each.target, each.location) for each in capture.effects]
    _, *seen = capture._record.journal.seen  # the first has the code of new functions too
    sizes = list(map(len, seen))
    world.call(lambda *_: capture.commit())
    return (effects, sizes), world.picture()


@given(programs(), st.booleans())
def test_a_thin_record_gives_the_same_effects_reads_and_state(program, compiled):
    listed, state = outcome_of(program)
    with thin(), hot() if compiled else nullcontext():
        thin_listed, thin_state = outcome_of(program)
    assert thin_listed == listed
    assert_same(state, thin_state)


@given(programs())
def test_writes_that_atomic_keeps_equal_those_that_it_would_commit(program):
    kept, committed = World(program), World(program)
    try:
        kept.call(sideeffect.atomic(kept.main))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(keeping, "_is_all_done", lambda m: False)
            committed.call(sideeffect.atomic(committed.main))
    finally:
        assert_same(committed.picture(), kept.picture())


@pytest.mark.parametrize("odd", ["", "'text'", "1 / 0", "Loud()", "10**400"])
@pytest.mark.parametrize("drain", ["sum", "list", "sorted", "' '.join"])
def test_taking_items_ahead_for_c_code_does_not_show(drain, odd):
    source = f"""
def job(log):
    class Loud:
        def __radd__(self, other):
            log.append("add")
            return self
        __add__ = __radd__
    def items():
        for number in range(40):
            log.append(number)
            yield ({odd or 0}) if number == 20 else number / 2
    try:
        log.append(type({drain}(items())).__name__)
    except Exception as error:
        log.append(str(error))
"""
    exec(source, space := {})
    expected, log = [], []
    space["job"](expected)
    with thin():
        sideeffect.capture(space["job"], log).commit()
    assert log == expected


def build_text(log):
    text = ""
    for _ in range(3000):
        line, end = "a line of forty characters, and no more\n".partition("\n")[:2]
        text += line + end
    log.append(len(text))


def copy_lists(log):
    items = [0] * 10_000
    for _ in range(300):
        items = items[1:] + [1]
    log.append(sum(items))


def fill_holders(log):
    class Holder:
        def __init__(self, size):
            self.parts = {"data": bytes(size)}

    log.append(sum(len(Holder(100_000).parts["data"]) for _ in range(300)))


def step_arrays(log):
    array = sys.modules["numpy"].ones(10_000)
    for _ in range(200):
        array = array * 0.5 + 1
        array += array[::-1] * 0.1
    log.append(float(array[0]))


@pytest.mark.parametrize("job", [build_text, copy_lists, fill_holders, step_arrays])
def test_large_values_are_let_go(job):
    if job is step_arrays:
        pytest.importorskip("numpy")
    expected, log = [], []
    job(expected)
    Tracer(limits=Limits(memory=5_000_000)).capture(job, log).commit()
    assert log == expected


def test_the_graph_of_a_long_call_has_its_start_and_its_effects():
    def job(shop):
        total = 0
        for number in range(80_000):
            total += number % 7
        for row in sorted(shop["rows"], key=len):
            row["total"] = total

    shop = {"rows": [{"a": 1}, {}]}
    capture = sideeffect.capture(job, shop)
    capture.graph.check()
    assert len(capture.graph) < 110_000
    assert [effect.target for effect in capture.effects] == [
        "shop['rows'][1]['total']",
        "shop['rows'][0]['total']",
    ]
    assert "['total'] = 239994" in str(capture.graph).splitlines()[-2]


def test_no_object_whose_death_shows_is_freed_early():
    def job(log):
        class Noisy:
            def __del__(self):
                log.append("del")

        class Plain: ...

        for number in range(3):
            pair = [Noisy(), Plain()]
            weakref.finalize(pair[1], log.append, number)
            del pair
            log.append("next")

    expected, log = [], []
    job(expected)
    with thin():
        capture = sideeffect.capture(job, log)
    assert log == []
    capture.commit()
    assert log == expected
