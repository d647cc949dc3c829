"""Users' passes: adding them, editing a graph, and every way to fail."""

import functools

import pytest
from pass_checks import Box

import sideeffect
from sideeffect.passes import DEFAULT_PASSES, Code, Diagnostic, Graph, Op, const, run_passes
from sideeffect.view import view_of


def fn(box, items):
    box.total = box.total + 1
    box.cache = 5
    items.append(box.total)


def refusal(*passes):
    box, items = Box(total=0), []
    with pytest.raises(sideeffect.CaptureError) as caught:
        sideeffect.Tracer(passes=[*DEFAULT_PASSES, *passes]).capture(fn, box, items)
    assert (vars(box), items) == ({"total": 0}, [])
    return caught.value


def test_a_pass_drops_a_write_and_the_effects_still_list_it():
    def no_cache(graph):
        return graph.edit({write: None for write in graph.writes if write.detail == "cache"})

    box = Box(total=0)
    capture = sideeffect.Tracer(passes=[no_cache]).capture(fn, box, [])
    capture.commit()
    assert vars(box) == {"total": 1}
    assert len(capture.effects) == 3
    assert view_of(capture).pipeline().steps == (("no_cache", 1, 1),)


def test_the_users_of_a_replaced_node_get_the_new_one():
    def seven(graph):
        return graph.edit({node: const(7) for node in graph if node.op is Op.BINARY})

    box, items = Box(total=0), []
    sideeffect.Tracer(passes=[seven]).capture(fn, box, items).commit()
    assert (box.total, items) == (7, [7])


def test_a_node_is_replaced_by_an_earlier_one():
    def no_increment(graph):
        return graph.edit({node: node.inputs[0] for node in graph if node.op is Op.BINARY})

    items = []
    sideeffect.Tracer(passes=[no_increment]).capture(fn, Box(total=4), items).commit()
    assert items == [4]


def test_removing_a_node_in_use_is_a_fault_where_values_are_not_known():
    def careless(graph):
        return graph.edit({node: None for node in graph if node.op is Op.BINARY})

    graph = sideeffect.capture(fn, Box(total=0), []).graph
    with pytest.raises(sideeffect.CaptureError, match="INVALID_GRAPH: after the pass `careless`"):
        run_passes(Graph("fn", graph.nodes, graph.outputs), [careless])


def test_a_pass_has_a_list_of_nodes_of_its_own():
    def clears(graph):
        graph.nodes.clear()
        return graph

    capture = sideeffect.Tracer(passes=[clears]).capture(fn, Box(total=0), [])
    assert len(capture.graph.writes) == 3
    assert view_of(capture).pipeline().steps[0].writes_removed == 3


def test_the_default_passes_wait_until_they_are_needed():
    capture = sideeffect.capture(fn, Box(total=0), [])
    assert not {"_pipeline", "_generated"} & vars(capture).keys()


def buggy(graph, divisor=0):
    return 1 / divisor


class Buggy:
    def __call__(self, graph):
        return buggy(graph)


@pytest.mark.parametrize(
    ("each", "name"), [(buggy, "buggy"), (functools.partial(buggy), "buggy"), (Buggy(), "Buggy")]
)
def test_a_bug_in_a_pass_is_one_unknown_record_that_names_it(each, name):
    error = refusal(each)
    (record,) = error.diagnostics
    assert (record.code, record.component, record.subcomponent) == (Code.UNKNOWN, "passes", name)
    assert f"the pass `{name}` failed: ZeroDivisionError" in record.message
    assert record.location[:3] == (__file__, buggy.__code__.co_firstlineno + 1, 11)
    assert type(error.__cause__) is ZeroDivisionError


@pytest.mark.parametrize(
    ("each", "words"),
    [
        (lambda graph: None, "returned None, not a graph"),
        (lambda graph: graph.with_nodes([1]), "something other than nodes"),
        (lambda graph: graph.with_nodes(reversed(graph.nodes)), "does not stand before it"),
        (lambda graph: graph.with_nodes(graph.nodes * 2), "listed twice"),
    ],
)
def test_a_malformed_result_is_refused(each, words):
    (record,) = refusal(each).diagnostics
    assert (record.code, record.subcomponent) == (Code.INVALID_GRAPH, "<lambda>")
    assert words in record.message
    assert record.location.file == __file__


def test_a_pass_refuses_with_records_that_are_completed_ordered_and_unique():
    def forbid(graph):
        found = [Diagnostic(Code.BARRIER, "no", (write.location,)) for write in graph.writes]
        raise sideeffect.CaptureError(found * 2)

    records = refusal(forbid).diagnostics
    assert [record.operation for record in records] == ["set_attr", "set_attr", "mutate"]
    assert {(r.component, r.subcomponent, bool(r.hint)) for r in records} == {
        ("passes", "forbid", True)
    }


@pytest.mark.parametrize("diagnostics", [[], "text", [Diagnostic(12, None)]])
def test_a_refusal_that_is_not_made_of_diagnostics_is_a_bug(diagnostics):
    def odd(graph):
        raise sideeffect.CaptureError(diagnostics)

    assert "UNKNOWN: the pass `odd` failed" in str(refusal(odd))


def test_an_interrupt_in_a_pass_is_passed_on():
    def interrupted(graph):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        refusal(interrupted)
