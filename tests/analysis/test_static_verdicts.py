"""Verdicts from files and from function objects, against what running the function does."""

import pytest
from sample_runs import cases, loaded, run, summaries

TRICKY = ("tricky_aliases", "tricky_calls", "tricky_classes")


def each_case(*samples):
    pairs = [(sample, name) for sample in samples for name in cases(sample)]
    return pytest.mark.parametrize(("sample", "name"), pairs)


@each_case(*TRICKY)
def test_a_function_that_changes_something_is_never_pure(sample, name):
    changed, _ = run(sample, name)
    assert changed
    assert "pure" not in [summary.verdict for summary in summaries(sample, name)]


@each_case("everyday_readers")
def test_an_everyday_function_that_changes_nothing_is_pure(sample, name):
    assert run(sample, name) == (False, None)
    for summary in summaries(sample, name):
        assert summary.verdict == "pure", str(summary)


@each_case("everyday_writers")
def test_an_everyday_function_has_exactly_its_effects(sample, name):
    assert run(sample, name) == (True, None)
    with loaded(sample) as module:
        expected = set(getattr(module, name).__doc__.split("; "))
    for summary in summaries(sample, name):
        assert summary.verdict == "effects", str(summary)
        assert {f"{effect.kind} {effect.target}" for effect in summary.effects} == expected
