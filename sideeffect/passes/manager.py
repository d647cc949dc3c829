"""The pass manager: runs passes in order, checks what they return, and tells the collector."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sideeffect.graph.collector import Collector
from sideeffect.graph.diagnostics import CaptureError, Code, Diagnostic
from sideeffect.graph.graph import Graph
from sideeffect.graph.location import CallStack, Location
from sideeffect.graph.nodes import Node
from sideeffect.graph.preview import name_of_type, preview
from sideeffect.passes.liveness import dead_nodes, liveness
from sideeffect.passes.merging import dead_stores, merge_changes
from sideeffect.rules import Registry

Pass = Callable[[Graph], Graph]

DEFAULT_PASSES: tuple[Pass, ...] = (liveness, merge_changes, dead_stores, dead_nodes)
_READ_RULES = (merge_changes, dead_stores)


class Step(NamedTuple):
    """What one pass did. The nodes include the writes; a pass that adds some counts below zero."""

    name: str
    nodes_removed: int
    writes_removed: int


class Pipeline(NamedTuple):
    """The graph after the last pass, and how it came about."""

    graph: Graph
    steps: tuple[Step, ...]


def run_passes(
    graph: Graph,
    passes: Sequence[Pass] | None = None,
    collector: Collector | None = None,
    *,
    registry: Registry | None = None,
) -> Pipeline:
    """Run `passes`, or the default ones, and leave `graph` as it is.

    Our own passes read `registry`, or else the installed descriptions, to learn what a call does.
    Raises CaptureError, which names the pass, if one fails or returns a malformed graph.
    """
    collector = collector or Collector()
    steps = []
    for each in DEFAULT_PASSES if passes is None else passes:
        name = _name_of(each)
        collector.before("passes", name, graph)
        try:
            copy = graph.with_nodes(graph.nodes)
            informed = next((ours for ours in _READ_RULES if each is ours), None)
            result = each(copy) if informed is None else informed(copy, registry)
            if not any(each is ours for ours in DEFAULT_PASSES):
                _check(result, each, name)
        except Exception as error:
            collector.failed(error)
        collector.after()
        steps.append(Step(name, len(graph) - len(result), len(graph.writes) - len(result.writes)))
        graph = result
    return Pipeline(graph, tuple(steps))


def _unwrapped(each: object) -> object:
    return each.func if isinstance(each, partial) else each


def _name_of(each: Pass) -> str:
    function = _unwrapped(each)
    name = getattr(function, "__name__", None)
    return name if type(name) is str else name_of_type(type(function))


def _definition_of(each: Pass) -> CallStack:
    function = _unwrapped(each)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return ()
    return (Location(code.co_filename, code.co_firstlineno, function=code.co_qualname),)


def _check(result: object, each: Pass, name: str) -> None:
    if not isinstance(result, Graph):
        fault = f"the pass `{name}` returned {preview(result)}, not a graph"
    elif not all(isinstance(node, Node) for node in (*result.nodes, *result.outputs)):
        fault = f"the pass `{name}` returned a graph that holds something other than nodes"
    else:
        try:
            return result.check()
        except CaptureError as error:
            (found,) = error.diagnostics
        message = f"after the pass `{name}`, {found.message}"
        raise CaptureError([found._replace(message=message)])
    raise CaptureError([Diagnostic(Code.INVALID_GRAPH, fault, _definition_of(each))])
