"""The engines go by the facts on a rule, and not by a method's name."""

import pytest

import sideeffect
from sideeffect.libraries import CATALOG
from sideeffect.passes import DEFAULT_PASSES, run_passes
from sideeffect.rules import Fact, Library, Registry
from sideeffect.rules.vocabulary import KEEP, WRITE, changes


def test_a_fact_holds_for_each_rule_that_a_call_may_choose():
    rule = changes().unless(bool, changes(WRITE, KEEP)).that(Fact.ATOMIC)
    assert [rule.sharper(args).facts for args in ((), (1,))] == [(Fact.ATOMIC,)] * 2


def test_writes_are_merged_only_across_a_call_that_is_confined():
    def fn(table, items):
        table["key"] = 1
        items.reverse()
        table["key"] = 2

    graph = sideeffect.capture(fn, {}, [1, 2]).graph
    graph = graph.with_nodes(graph.nodes)
    graph.evaluated = True
    silent = Library(rules={"builtins.list": {"reverse": changes()}})
    registry = Registry([*CATALOG.registry().libraries, silent])
    assert len(run_passes(graph).graph.writes) == 2
    assert len(run_passes(graph, DEFAULT_PASSES, registry=registry).graph.writes) == 3


@pytest.mark.parametrize("dtype", [None, object])
def test_a_store_to_an_array_that_fails_half_way_is_committed(dtype):
    numpy = pytest.importorskip("numpy")

    def fn(array, source):
        try:
            array[:] = source
        except ValueError:
            return "failed"

    source = [1, 2, "x"] if dtype is None else numpy.array([1, 2, "x"], dtype)
    expected, array = numpy.zeros(3), numpy.zeros(3)
    fn(expected, source)
    run = sideeffect.capture(fn, array, source)
    assert array.tolist() == [0, 0, 0]
    run.commit()
    assert array.tolist() == expected.tolist() == [1, 2, 0]
