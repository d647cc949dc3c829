"""`queue.SimpleQueue`. The other queues are Python, on the locks of `threading`."""

from gc import get_referents
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, TRUE, Node, const
from sideeffect.rules import Context, CType, Library, Models, State
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, Table, mutates
from sideeffect.rules.vocabulary import IGNORES, ITEM, KEEP, MEASURES, WRITE, changes

models = Models()


def _queued(target: object) -> list[object]:
    """The collector sees the items, or a list that ends in them, and then the type."""
    base = c_base(target, "_queue.SimpleQueue")
    inside = get_referents(target)[:-1]
    items = inside[-1] if len(get_referents(base())) > 1 else inside
    return items[len(items) - base.qsize(target) :]


def _refill_queue(target: object, items: list[object]) -> None:
    base = c_base(target, "_queue.SimpleQueue")
    for _ in range(base.qsize(target)):
        base.get_nowait(target)
    for item in items:
        base.put(target, item)


def _refuse_waiting(cx: Context, what: str) -> None:
    cx.refuse(
        Code.WOULD_BLOCK,
        f"the call would wait for {what}",
        "Wait before the traced function is called, or use `jit`, which really waits.",
    )


@models.of("_queue.SimpleQueue", "get")
def _get(
    cx: Context, function: Any, queue: Node, /, block: Node = TRUE, timeout: Node = NONE
) -> Node:
    base, waits = function.__objclass__, cx.truth(block)
    if waits and timeout.value is not None and cx.truth(cx.compare("<", timeout, const(0))):
        cx.fail(function, queue, TRUE, timeout)
    if waits and base.empty(queue.value):
        _refuse_waiting(cx, "an item of an empty queue")
    return cx.call(const(base.get_nowait), (queue,))


_RULES: Table = {
    "_queue.SimpleQueue": {
        "__new__": IGNORES,
        "put put_nowait": changes(WRITE, KEEP, item=KEEP),
        "get_nowait": mutates(result=ITEM),
        "get": MODELLED,
        "empty qsize": MEASURES,
    },
}

LIBRARY = Library(
    rules=_RULES,
    models=models,
    types={
        "_queue.SimpleQueue": CType(
            State(_queued, lambda target, items: ((_refill_queue, target, items),))
        ),
    },
)
