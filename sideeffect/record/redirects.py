"""Standard streams that were replaced after a dry run. Output goes to those of the moment."""

import sys
from collections.abc import Mapping, Sequence
from io import IOBase
from typing import Any

from sideeffect.graph.graph import Graph
from sideeffect.graph.nodes import Node, Op, Write, const
from sideeffect.record.record import Record

STREAM_METHODS = ("write", "writelines", "flush")
STREAM = IOBase.__mro__[1]
"""The base, in C, of every stream whose output is deferred."""
_SYS = vars(sys)


def only_read(record: Record) -> dict[str, Node]:
    """The standard streams that the call loaded from `sys` by name, and did not replace."""
    log = record.find_dict_log(_SYS)
    if log is None or log.whole:
        return {}
    nodes = {name: log.nodes.get(name) for name in ("stdout", "stderr") if name not in log.saved}
    return {name: node for name, node in nodes.items() if node is not None}


def excused(record: Record, names: Mapping[str, Node]) -> list[list[object]]:
    """What the journal remembers, as if these streams had been the present ones then."""
    seen = record.journal.seen.copy()
    log = record.find_dict_log(_SYS)
    assert log is not None
    at = record.journal.logs.index(log)
    seen[at] = state = seen[at].copy()
    for index, name in enumerate(log.read_set):
        if type(name) is str and name in names:
            state[index] = _SYS.get(name)
    return seen


def can_follow(record: Record, graph: Graph, name: str, stream: Node) -> bool:
    """Whether the stream is another by now, and the call did nothing with it but write."""
    now = _SYS.get(name)
    if now is None or now is stream.value or id(now) in record.logs:
        return False
    if record.is_thin or not issubclass(type(stream.value), STREAM):  # not all its uses are known
        return False
    methods = {node for node in graph.nodes if _is_method_of(node, stream)}
    for node in graph.nodes:
        if node in methods or _is_output_to(node, stream):
            continue
        if stream in node.inputs or not methods.isdisjoint(node.inputs):
            return False
    return stream not in graph.outputs and methods.isdisjoint(graph.outputs)


def _is_method_of(node: Node, stream: Node) -> bool:
    return node.op is Op.METHOD and node.inputs[1] is stream and node.detail in STREAM_METHODS


def _is_output_to(node: Node, stream: Node) -> bool:
    return isinstance(node, Write) and node.op is Op.OUTPUT and node.owner is stream


def write(stream: Any, text: str) -> None:
    """Write with whatever method the stream has at the commit."""
    stream.write(text)


def _send(name: str, *text: str) -> None:
    stream: Any = _SYS[name]
    (stream.write if text else stream.flush)(*text)


def redirected(writes: Sequence[Write], streams: Mapping[str, Node]) -> list[Write]:
    """The writes, with the output to these streams sent to those of the same names."""
    result = list(writes)
    for name, stream in streams.items():
        for index, each in enumerate(writes):
            if _is_output_to(each, stream):
                call = (const(_send), const(name), *each.inputs[2:])
                result[index] = Write(Op.OUTPUT, call, (), each.location, each.site, stream, 0)
    return result
