"""`queue.SimpleQueue`. The other queues are Python, on the locks of `threading`.

A put wakes a thread, and nothing can take that back. So a dry run leaves an old queue alone.
"""

from collections import deque
from contextlib import suppress
from gc import get_referents
from itertools import repeat
from sys import modules
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, TRUE, Node, const
from sideeffect.rules import Context, CType, Library, Log, Models, State
from sideeffect.rules.holds import Claim, is_alone
from sideeffect.rules.log import OvertakenError, carry_out
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, Table, mutates
from sideeffect.rules.vocabulary import IGNORES, ITEM, KEEP, MEASURES, WRITE, changes

models = Models()
_PUTS = changes(WRITE, KEEP, item=KEEP)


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


class _QueueLog(Log, Claim):
    """The queue as the program sees it: the real items but those `taken`, and then `added`.

    `before` is what the real one held at the start of the commit.
    """

    __slots__ = ("added", "ahead", "base", "before", "taken")

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.base = c_base(target, "_queue.SimpleQueue")
        self.taken: list[object] = []
        self.ahead: deque[object] = deque()
        self.added: deque[Node] = deque()
        self.before: list[object] | None = None

    def real_items(self) -> int:
        return max(0, int(self.base.qsize(self.target)) - len(self.taken))

    def take(self) -> bool:
        self.ahead = self.ahead or deque(_queued(self.target)[len(self.taken) :])
        if self.ahead:
            self.taken.append(self.ahead.popleft())
            return True
        return False

    def _is_intact(self) -> bool:
        """Before the commit: what was taken is still there. After it: no other has used it."""
        if self.before is None:
            expected, items = self.taken, _queued(self.target)[: len(self.taken)]
        else:
            expected = self.before[len(self.taken) :] + [node.value for node in self.added]
            items = _queued(self.target)
        return list(map(id, items)) == list(map(id, expected))

    def observe(self) -> list[object]:
        # A new object differs from all that was seen.
        return [self._is_intact() or object(), self.whole and self.base.qsize(self.target)]

    def prepare_commit(self) -> None:
        """Take the items at once, before another thread can."""
        self.before = _queued(self.target)
        got: list[object] = []
        with suppress(modules["_queue"].Empty):
            got += map(self.base.get_nowait, [self.target] * len(self.taken))
        if list(map(id, got)) != list(map(id, self.taken)):
            self.before = None
            _put_in_front(self.target, got)
            raise OvertakenError(self)

    def cancel_commit(self) -> None:
        if self.before is not None:
            _put_in_front(self.target, self.taken)
            self.before = None

    def undo(self) -> None:
        if self.before is not None and (is_alone() or self._is_intact()):
            _refill_queue(self.target, self.before)
            self.before = None
        self.cancel_commit()  # one that has failed, and whose puts another thread may have seen


def _put_in_front(target: object, items: list[object]) -> None:
    base, rest = c_base(target, "_queue.SimpleQueue"), list(items)
    if items:
        with suppress(modules["_queue"].Empty):
            rest += map(base.get_nowait, repeat(target))
        carry_out(tuple((base.put, target, item) for item in rest))


class _QueueLogs(dict[int, _QueueLog]):
    """By the `id` of the queue."""

    def fork(self) -> "_QueueLogs":
        forked = _QueueLogs()
        for key, log in self.items():
            twin = forked[key] = _QueueLog(log.target, log.node, log.old)
            twin.taken, twin.added = log.taken.copy(), log.added.copy()
        return forked


def _log_of(cx: Context, queue: Node) -> _QueueLog:
    logs, key = cx.state(_QueueLogs), id(queue.value)
    if key not in logs:
        cx.keep(logs.setdefault(key, _QueueLog(queue.value, queue, old=True)))
    return logs[key]


@models.of("_queue.SimpleQueue", "put put_nowait")
def _put(cx: Context, function: Any, queue: Node, /, *args: Node, **kwargs: Node) -> Node | None:
    if not cx.is_old(queue.value):
        return None
    log = _log_of(cx, queue)
    trial = cx.native(log.base, IGNORES, (), {})
    cx.native(function, _PUTS, (trial, *args), kwargs)  # checks the arguments
    item = args[0] if args else kwargs["item"]
    log.added.append(item)
    cx.record_call(log, (const(function), queue, item), (function, queue.value, item.value), 0)
    return NONE


@models.of("_queue.SimpleQueue", "get_nowait")
def _take(cx: Context, function: Any, queue: Node, /) -> Node | None:
    if not cx.is_old(queue.value):
        return None
    log = _log_of(cx, queue)
    shown = (const(function), queue)
    if log.take():
        cx.record_call(log, shown, (bool,), 0)  # `prepare_commit` has taken it
        return cx.foreign(log.taken[-1], "item", queue)
    log.whole = True
    if not log.added:
        cx.fail(function, const(log.base()))
    cx.record_call(log, shown, (function, queue.value), 0)
    return log.added.popleft()


@models.of("_queue.SimpleQueue", "empty qsize")
def _measure(cx: Context, function: Any, queue: Node, /) -> Node | None:
    if not cx.is_old(queue.value):
        return None
    log = _log_of(cx, queue)
    log.whole = True
    size = log.real_items() + len(log.added)
    return cx.foreign(size if function.__name__ == "qsize" else not size, "size", queue)


def _refuse_waiting(cx: Context, what: str) -> None:
    cx.refuse(
        Code.WOULD_BLOCK,
        f"the call would wait for {what}",
        "Wait before the traced function is called, or use `jit`, which really waits.",
    )


def _is_empty(cx: Context, base: Any, queue: Node) -> bool:
    if not cx.is_old(queue.value):
        return bool(base.empty(queue.value))
    log = _log_of(cx, queue)
    return not (log.real_items() or log.added)


@models.of("_queue.SimpleQueue", "get")
def _get(
    cx: Context, function: Any, queue: Node, /, block: Node = TRUE, timeout: Node = NONE
) -> Node:
    base, waits = function.__objclass__, cx.truth(block)
    if waits and timeout.value is not None and cx.truth(cx.compare("<", timeout, const(0))):
        cx.fail(function, queue, TRUE, timeout)
    if waits and _is_empty(cx, base, queue):
        _refuse_waiting(cx, "an item of an empty queue")
    return cx.call(const(base.get_nowait), (queue,))


_RULES: Table = {
    "_queue.SimpleQueue": {
        "__new__": IGNORES,
        "put put_nowait": _PUTS,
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
