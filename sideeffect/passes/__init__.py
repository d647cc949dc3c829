"""Passes, which shrink a graph between the record and the code generator.

docs/passes.md describes them, and how to write one with the names that are exported here.
"""

from sideeffect.graph.diagnostics import Code, Diagnostic
from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Node, Op, Trait, Write, const
from sideeffect.passes.liveness import dead_nodes, liveness
from sideeffect.passes.manager import DEFAULT_PASSES, Pass, Pipeline, run_passes
from sideeffect.passes.merging import dead_stores, merge_changes

__all__ = [
    "DEFAULT_PASSES",
    "Code",
    "Diagnostic",
    "Graph",
    "Node",
    "Op",
    "Pass",
    "Pipeline",
    "Trait",
    "Write",
    "const",
    "dead_nodes",
    "dead_stores",
    "liveness",
    "merge_changes",
    "run_passes",
]
