"""What contained C code has changed: each difference is taken back, and made again as a write."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import MISSING, Node, Op, Write, const
from sideeffect.graph.preview import preview
from sideeffect.interpreter.boundary.natives import describe_type
from sideeffect.interpreter.contained.reach import Reach, Seen
from sideeffect.interpreter.memory import QUIET
from sideeffect.record.found import Found
from sideeffect.snapshot import Difference, Root
from sideeffect.snapshot.containers import ClassAttributes, Entries, Namespace
from sideeffect.snapshot.facets import ORDER, Delta
from sideeffect.snapshot.naming import Place
from sideeffect.snapshot.objects import Fields
from sideeffect.snapshot.restoring import restore

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_UNNAMED = Place(Root("", None), ())
"""The record finds the paths of its writes for itself."""


def _differences(seen: Seen) -> list[Difference]:
    owner, holder, facet, then = seen
    now = facet.reread([owner], then)
    deltas = () if now is then else facet.compare(owner, then.flat, now.flat)
    return [Difference(owner, holder, facet, d, then.flat, now.flat, _UNNAMED) for d in deltas]


def take_back(reach: Reach) -> list[list[Difference]]:
    """Make all as the picture has it. Gives the differences that there were, object by object."""
    found = list(filter(None, map(_differences, reach.seen)))
    m = reach.m
    for differences in found:
        if restore(differences, m.registry):
            m.refuse(
                Code.NOT_UNDONE,
                f"`{reach.callee}` has changed a {describe_type(differences[0].holder)} "
                "in a way that could not be taken back",
                "Make this call outside the traced function.",
            )
    return found


def record(m: "Machine", function: object, differences: Sequence[Difference]) -> None:
    """Make one object's differences again, by the tracer's own stores where it has such."""
    first = differences[0]
    facet, holder = first.facet, m.from_c(first.holder)
    if type(facet) is Fields:
        for index in dict.fromkeys(each.delta.key for each in differences):
            descriptor = facet.descriptors[index]
            value = _node(m, first.after[index])
            m.store_member(holder, descriptor, value, descriptor.__name__, direct=False)
    elif isinstance(facet, Entries) and all(each.delta.part is not ORDER for each in differences):
        for each in differences:
            _store(m, facet, holder, each.owner, each.delta.key, _node(m, each.delta.new))
    else:
        _put(m, function, holder, differences)


def _node(m: "Machine", value: object) -> Node | None:
    return None if value is MISSING else m.from_c(value)


def _store(
    m: "Machine", facet: Entries, holder: Node, mapping: Any, key: object, value: Node | None
) -> None:
    method = const(facet.base.__delitem__ if value is None else facet.base.__setitem__)
    rest = (m.from_c(key),) if value is None else (m.from_c(key), value)
    if isinstance(facet, ClassAttributes) and type(key) is str:
        setter = const(type.__delattr__ if value is None else type.__setattr__)
        m.store_class(holder, key, value, (setter, holder, *rest))
    elif isinstance(facet, Namespace) and type(key) is str:
        m.store(Op.SET_ATTR, holder, mapping, key, value, (method, const(mapping), *rest))
    else:
        m.call(method, (holder if mapping is holder.value else m.from_c(mapping), *rest))


def _put(m: "Machine", function: object, holder: Node, differences: Sequence[Difference]) -> None:
    """No store describes these, so the commit puts the object's last state."""
    owner, record = differences[0].owner, m.record
    log = record.log_of(owner, holder)
    assert log is not None
    log.save("", ())
    log.whole = True
    record.by_state[id(owner)] = log
    record.unsure[id(owner)] = record.unsure.get(id(owner), 0) + 1
    restore(differences, m.registry, forward=True)
    for each in differences:
        call, traits = (const(function), holder), 0 if each.listed else QUIET
        write = Write(Op.MUTATE, call, (), m.at, m.site, holder, id(owner), traits=traits)
        write.value = found_in(each.delta)
        m.write(write)


def found_in(delta: Delta) -> Found:
    texts = delta.texts or (preview(delta.old), preview(delta.new))
    return Found(delta.kind, delta.step, delta.old, delta.new, *texts)
