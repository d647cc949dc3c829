"""Traces a function that JAX calls back, and carries the state that it writes out of JAX.

JAX itself only ever runs the graph that this gives, so what the function reads is guarded or is an
operand. Under `grad` and `vmap` it runs exactly once: its writes stay in the trace, and the arrays
that they need become further results of the operation. Under `scan` and its kin, an array that it
assigns is carried from one run to the next, and no other write has a single meaning.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import jax

from sideeffect.backends.jax_callables import Transform
from sideeffect.backends.jax_nodes import Trees
from sideeffect.backends.jax_operations import (
    Array,
    Callback,
    Given,
    Recording,
    Slot,
    is_operation,
    only_slots,
    operation_of,
    pick,
    signature,
)
from sideeffect.backends.jax_trees import differences, is_mutable
from sideeffect.codegen.segment import generate_core
from sideeffect.compiler.partition import Flow, as_graph
from sideeffect.compiler.places import Place
from sideeffect.compiler.symbolic_calls.caches import WRAPPER
from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, MISSING, Node, Op, Write
from sideeffect.graph.preview import name_of_type, preview
from sideeffect.interpreter.memory import LOCAL
from sideeffect.interpreter.signals import Thrown

if TYPE_CHECKING:
    from sideeffect.backends.jax_attempt import Attempt
    from sideeffect.backends.jax_machine import JaxTracing

NUMBERS = (int, float, complex)


class State(NamedTuple):
    """A slot that a callback sets: what it held before, and how to read it and set it."""

    before: Node | None
    load: Callable[[], Node | None]
    store: Callable[[Node], None]


States = dict[tuple[Place, object], State]
Carried = dict[tuple[Place, object], tuple[State, Array]]


def refuse_write(m: "JaxTracing", write: Write, what: str) -> NoReturn:
    m.at, m.site = write.location, write.site
    m.refuse(
        Code.WRITE_UNDER_TRANSFORM,
        f"a function that JAX transforms {what}",
        "Return the value (from vmap or scan), and store it outside.",
    )


class Recorder:
    """Records one call of a callback."""

    def __init__(self, attempt: "Attempt", callback: Callback, given: object) -> None:
        self.attempt = attempt
        self.m = attempt.m
        self.callback = callback
        self.given = given
        self.start = len(self.m.nodes)
        self.outputs: list[Node] = []
        self.contents: dict[object, Node] = {}
        """What each carried slot holds when the callback starts."""
        self.trees = Trees(self.m)

    def run(self) -> object:
        """Gives JAX a result of the right shape."""
        m, attempt = self.m, self.attempt
        pattern, parameters, (args, kwargs), made = self._take_parameters()
        states: States = {}
        if is_staged := attempt.operation.transform is Transform.STAGES:
            m.stores.append(states)
        m.callbacks.append(self.start)
        m.recordings += 1
        try:
            for slot, (state, array) in attempt.carried.items():
                parameters.append(m.array(Op.FOREIGN, array, (), "array"))
                self.contents[slot] = parameters[-1]
                state.store(parameters[-1])
            named = {key.value: value for key, value in m.entries(kwargs)}
            result = m.call(attempt.origins[id(self.callback)], m.elements(args), named)
        except Thrown as thrown:
            m.unguarded(f"raises {preview(thrown.node.value)} in a function that JAX transforms")
        finally:
            m.callbacks.pop()
            del m.stores[len(m.stores) - is_staged :]
        written = self._carry(states) if is_staged else self._export()
        changes = {
            (owner, key): item
            for node, (owner, fields) in made.items()
            for key, item in differences(fields, self.trees.fields(node) or {}).items()
        }
        self.trees.given = {node: owner for node, (owner, _) in made.items()}
        opened = partial(self.trees.open, leaf=self._output)
        template = (
            opened(result),
            [item if item is MISSING else opened(item) for item in changes.values()],
            {index: opened(node) for index, node in written.items()},
        )
        free, function = self._lift(parameters)
        recording = Recording(pattern, len(attempt.carried), free, function, template, [*changes])
        self.callback.recordings[signature(self.given)].append(recording)
        known = attempt.tracers | dict(zip(parameters, pick(pattern, self.given), strict=False))
        arrays = [known[node] if node in known else self._like(node) for node in self.outputs]
        return recording.finish(self.given, arrays)[0]

    def _take_parameters(
        self,
    ) -> tuple[object, list[Node], Sequence[Node], dict[Node, tuple[Given, dict[Any, Node]]]]:
        """The last part has the new objects among them, with their fields as they are now."""
        m, attempt = self.m, self.attempt
        arrays: list[Array] = []
        pattern = attempt.outline(self.given, arrays, {})
        parameters = [m.array(Op.FOREIGN, array, (), "array") for array in arrays]
        closer = Trees(m)
        whole = closer.close(pattern, lambda leaf: attempt.node_for(leaf, parameters))
        copies: dict[int, object] = {}
        pattern = only_slots(pattern, copies)
        made = {
            node: (Given(id(copies[id(part)])), closer.fields(node) or {})
            for part, node in closer.passed.values()
            if is_mutable(part)
        }
        return pattern, parameters, whole.inputs, made

    def _output(self, node: Node, within: type | None) -> object:
        m, kind = self.m, type(node.value)
        is_number = self.attempt.may_change(node, within)
        if is_number or (m.has_shape(node) and (m.is_array(node) or not within)):
            self.outputs.append(m.operand(node))
            return Slot(len(self.outputs) - 1)
        if kind not in ATOMS and not (m.is_input(node) or m.is_fixed(node)):
            m.unguarded(f"returns a {name_of_type(kind)} to JAX")
        return self.attempt.static(node)

    def _like(self, node: Node) -> object:
        if self.m.has_shape(node):
            return Array.of(node.value).canonical().zeros()
        return self.attempt.trees.stands_for(jax.lax.full((), type(node.value)()), node)

    def _outer_writes(self) -> list[Write]:
        """The writes since the start to objects that are older than that."""
        recent = self.m.nodes[self.start :]
        own = {*recent, *(place.copy for place in self.m.places.values())}
        return [
            node
            for node in recent
            if isinstance(node, Write) and not (node.traits & LOCAL and node.owner in own)
        ]

    def _export(self) -> dict[int, Node]:
        """The arrays of this call that its writes need, by their place in the state."""
        m, attempt = self.m, self.attempt
        writes = self._outer_writes()
        if not writes:
            return {}
        attempt.first_write = attempt.first_write or writes[0]
        recent = m.nodes[self.start :]
        needed = Flow(m, recent).needed_for(
            writes, lambda node: m.origins.get(id(node.value)) is node
        )
        found = {}
        for node in recent:
            if node in needed and type(node.value) is Array and m.origin(node) is node:
                found[len(attempt.operation.state)] = node
                attempt.operation.state.append((node.value, None))
                attempt.exported.append(node)
        return found

    def _carry(self, states: States) -> dict[int, Node]:
        """Put back all that was stored, and give the arrays that the state gets."""
        m, attempt = self.m, self.attempt
        recent = set(m.nodes[self.start :])
        states = {slot: state for slot, state in states.items() if _is_outer(slot[0], recent)}
        places = {id(place) for place, _ in states}
        writes = self._outer_writes()
        for write in writes:
            is_store = write.place in places and write.op is not Op.MUTATE
            if not is_store and type(write.inputs[0].value) is not WRAPPER:
                refuse_write(m, write, "has a side effect, and JAX may run it any number of times")
        found = {}
        for slot, state in states.items():
            before, after = state.before, state.load()
            if _is_unchanged(m, before, after):
                continue
            own = [write for write in writes if write.place == id(slot[0])]
            write = next((write for write in reversed(own) if write.inputs[-1] is after), own[-1])
            if before is None or after is None or not _can_carry(m, before, after):
                refuse_write(m, write, "assigns something else than an array of the same kind")
            attempt.first_write = attempt.first_write or write
            attempt.found.setdefault(slot, (state, Array.of(after.value)))
            if slot in attempt.carried and after is not self.contents[slot]:
                found[list(attempt.carried).index(slot)] = after
            state.store(before)
        if attempt.found:
            gone = {w for w in self._outer_writes() if _stores_carried(m, w, attempt.found)}
            m.nodes[self.start :] = [node for node in m.nodes[self.start :] if node not in gone]
            m.record.writes[:] = [write for write in m.record.writes if write not in gone]
        return found

    def _lift(self, parameters: list[Node]) -> tuple[list[int], Callable[..., Sequence[object]]]:
        """Move the array operations since the start into a function of their own."""
        m, operation = self.m, self.attempt.operation
        inside = list(filter(is_operation, m.nodes[self.start :]))
        bound = {*parameters, *inside}
        used = (*(operand for node in inside for operand in node.inputs), *self.outputs)
        free = [n for n in dict.fromkeys(used) if n not in bound and n.op is not Op.CONST]
        graph = as_graph(m, "callback", inside, [*parameters, *free], self.outputs)
        for inner in filter(None, map(operation_of, inside)):
            operation.size += inner.size
            operation.has_effects |= inner.has_effects
        for node in inside:
            node.op, node.inputs, node.detail = Op.FOREIGN, (), "array"
        function = generate_core(graph, m.has_effects)
        return [self.attempt.slot(node).index for node in free], function


def _is_outer(place: Place, recent: set[Node]) -> bool:
    return not (place.is_new and place.node in recent)


def _is_unchanged(m: "JaxTracing", before: Node | None, after: Node | None) -> bool:
    if before is None or after is None or before is after:
        return before is after
    kind = type(before.value)
    if kind in ATOMS and type(after.value) is kind and before.value == after.value:
        return repr(m.pin(before)) == repr(m.pin(after))
    return before.value is after.value and m.is_(before, after)


def _can_carry(m: "JaxTracing", before: Node, after: Node) -> bool:
    if not m.is_array(after):
        return False
    if m.type_of(before) in (int, float):
        kinds = "fiu" if type(before.value) is int else "f"
        return not after.value.shape and getattr(after.value.dtype, "kind", "?") in kinds
    old, new = before.value, after.value
    return m.is_array(before) and (old.shape, old.dtype) == (new.shape, new.dtype)


def _stores_carried(m: "JaxTracing", write: Write, carried: Carried) -> bool:
    value = write.inputs[-1]
    is_start = any(state.before is value for state, _ in carried.values())
    return write.op is not Op.MUTATE and (is_start or m.is_array(value))
