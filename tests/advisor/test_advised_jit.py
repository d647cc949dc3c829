"""What jit asks an advisor, and that no answer can change what a program does."""

import itertools
import os

from hypothesis import given
from hypothesis import strategies as st

import sideeffect
from programs import World, assert_same, changes, programs
from sideeffect.advisor import (
    DELTA_SIZE,
    DevelopmentAdvisor,
    TrainingLogger,
    inlining_columns,
    read_log,
)


class Scripted:
    """Gives its answers in turn, and keeps each question with the outcomes reported for it."""

    def __init__(self, *answers):
        self.answers = itertools.cycle(answers)
        self.asked = []

    def advise(self, site):
        self.asked.append(advice := ScriptedAdvice(site, next(self.answers)))
        return advice


class ScriptedAdvice:
    def __init__(self, site, inline):
        self.site, self.inline, self.outcomes = site, inline, []

    def record(self, inlined, delta_size):
        self.outcomes.append((inlined, delta_size))


@given(
    programs(min_helpers=1),
    st.lists(st.booleans(), min_size=1, max_size=8),
    st.lists(changes(), max_size=2),
)
def test_no_advisor_changes_any_result_or_effect(program, answers, between):
    plain, world, advisor = World(program), World(program), Scripted(*answers)
    compiled = sideeffect.Tracer(advisor=advisor).jit(world.main)
    for change in ["pass", "pass", *between]:
        plain.change(change)
        world.change(change)
        plain.call(plain.main)
        world.call(compiled)
        assert_same(plain.picture(), world.picture())
    for advice in advisor.asked:
        [(inlined, _)] = advice.outcomes
        assert advice.inline or not inlined


def leaf(log, count):
    for i in range(count):
        log.append(i)


def middle(log):
    leaf(log, 2)
    leaf(log, len(log))


def root(log):
    middle(log)
    return len(log)


def test_the_features_describe_the_call():
    advisor = Scripted(True)
    assert sideeffect.Tracer(advisor=advisor).jit(root)([]) == 4
    outer, first, second = sites = [advice.site for advice in advisor.asked]
    assert [site.name for site in sites] == ["middle", "leaf", "leaf"]
    assert [site.depth for site in sites] == [0, 1, 1]
    assert [site.callee_loops for site in sites] == [0, 1, 1]
    assert [site.earlier_calls for site in sites] == [0, 0, 1]
    assert [site.effects for site in sites] == [0, 0, 2]
    assert (outer.constant_arguments, first.constant_arguments) == (0, 1)
    assert first.trace_size < second.trace_size
    assert outer.location.line == root.__code__.co_firstlineno + 1


def test_nobody_is_asked_under_capture_or_strict():
    advisor = Scripted(False)
    tracer = sideeffect.Tracer(advisor=advisor)
    assert tracer.capture(root, []).result == 4
    assert tracer.jit(root, strict=True)([]) == 4
    assert advisor.asked == []


def test_a_failed_inlining_is_logged_as_such(tmp_path):
    folder = str(tmp_path / "folder")

    def touch(log):
        log.append("made")
        os.mkdir(folder)

    def fn(log):
        leaf(log, 1)
        touch(log)
        return log

    logger = TrainingLogger(inlining_columns(failures=True), DELTA_SIZE)
    assert sideeffect.Tracer(advisor=DevelopmentAdvisor(logger=logger)).jit(fn)([]) == [0, "made"]
    logger.write_stream(tmp_path / "log")
    columns = read_log(tmp_path / "log")[""]
    assert columns["inlining_decision"] == [(1,), (1,)]
    assert columns["inlining_failed"] == [(0,), (1,)]
    assert [size > 0 for (size,) in columns["delta_size"]] == [True, False]
