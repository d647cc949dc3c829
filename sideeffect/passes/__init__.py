"""Passes, which shrink a graph between the record and the code generator."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from sideeffect.graph.graph import Graph

Pass = Callable[[Graph], Graph]


class Pipeline(NamedTuple):
    graph: Graph


def run_passes(graph: Graph, passes: Sequence[Pass] | None) -> Pipeline:
    for each in passes or ():
        graph = each(graph)
    return Pipeline(graph)
