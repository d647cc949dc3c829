"""`sideeffect.analyze` on the kinds of callable that users have."""

import functools
import json
import logging
import os

import pytest

import sideeffect


class Report:
    def __init__(self):
        self.rows = []

    def add(self, row):
        self.rows.append(row)

    def __call__(self):
        self.add(1)

    @functools.cached_property
    def size(self):
        return len(self.rows)

    def doubled(self):
        return 2 * self.size


def described(function):
    return [effect.describe() for effect in sideeffect.analyze(function).effects]


def test_the_mark_returns_the_function_itself():
    assert sideeffect.pure(described) is described


@pytest.mark.parametrize("callable_", [Report.add, Report().add, Report()])
def test_methods_and_callable_objects(callable_):
    assert described(callable_) == ["call self.rows (append)"]


def test_an_effect_has_its_line_and_its_chain():
    def fill(report: Report):
        report.add(1)

    (effect,) = sideeffect.analyze(fill).effects
    assert (effect.kind, effect.target) == ("call", "report.rows")
    lines = [Report.add.__code__.co_firstlineno + 1, fill.__code__.co_firstlineno + 1]
    assert [(at.file, at.line) for at in effect.stack] == [(__file__, line) for line in lines]


def test_a_cache_fill_is_marked():
    (effect,) = sideeffect.analyze(Report.doubled).effects
    assert (effect.kind, effect.target, effect.cache_fill) == ("set_attr", "self.size", True)


def test_cells():
    count, seen = 0, []

    def note():
        nonlocal count
        count += 1
        seen.append(count)

    assert described(note) == ["set_cell count", "call seen (append)"]
    assert (count, seen) == (0, [])


def test_unknown_names_the_call_and_keeps_the_effects():
    def notify(listener, log):
        listener.changed()
        Report.add(log, 1)

    summary = sideeffect.analyze(notify)
    assert (summary.verdict, summary.unknowns[0].call) == ("unknown", "listener.changed()")
    assert [effect.target for effect in summary.effects] == ["log.rows"]


def test_an_annotation_settles_an_in_place_operator():
    def number(a: int, b):
        a += b

    def items(a: list, b):
        a += b

    def either(a, b):
        a += b

    verdicts = [sideeffect.analyze(each).verdict for each in (number, items, either)]
    assert verdicts == ["pure", "effects", "unknown"]


def test_a_class_beside_the_function_is_in_sight():
    class Route:
        def join(self, other):
            self.end = other

    def link(first, second):
        first.join(second)

    assert sideeffect.analyze(link).verdict == "effects"
    assert described(link) == ["set_attr first.end"]


def test_opening_a_file_to_write_is_output():
    def save(path, text):
        with open(path, "w") as file:
            file.write(text)

    assert sideeffect.analyze(save).verdict == "effects"
    assert described(save) == ["output io (open)"]


@pytest.mark.parametrize("wrong", [len, Report, 3])
def test_anything_else_is_a_type_error(wrong):
    with pytest.raises(TypeError, match="function or method written in Python"):
        sideeffect.analyze(wrong)


def _named_logger(self):
    self._log.warning("slow")


def _logger_in_passing():
    logging.getLogger("shop").info("open")


def _level():
    logging.getLogger("shop").disabled = True


def _folder(path):
    os.mkdir(path)


def _variable(name):
    os.environ[name] = "1"


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (_named_logger, ("output", "logging")),
        (_logger_in_passing, ("output", "logging")),
        (_level, ("set_attr", "logging.getLogger(...).disabled")),
        (_folder, ("output", "os")),
        (_variable, ("set_item", "os.environ[*]")),
    ],
)
def test_changes_to_the_process_and_beyond_are_effects(function, expected):
    summary = sideeffect.analyze(function)
    assert summary.verdict == "effects"
    assert [(effect.kind, effect.target) for effect in summary.effects] == [expected]


def test_json_calls_its_hook_for_constants():
    def read(text, seen):
        return json.loads(text, parse_constant=lambda name: seen.append(name))

    assert [effect.target for effect in sideeffect.analyze(read).effects] == ["seen"]
