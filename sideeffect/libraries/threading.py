"""`threading`. A lock that a dry run takes is kept until its writes have been taken back."""

from _thread import LockType, RLock, allocate_lock, get_ident
from collections.abc import Callable
from functools import partial
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import FALSE, NONE, TRUE, Node, Op, Write, const
from sideeffect.libraries.logging import Handling
from sideeffect.rules import Args, Context, Kwargs, Library, Log, Models, Static
from sideeffect.rules.holds import (
    MOMENT,
    PATIENCE,
    Hold,
    is_alone,
    is_call_out,
    is_deferred_call,
)
from sideeffect.rules.log import QUIET
from sideeffect.rules.rule import MODELLED, OBSERVES, VALUE, Table, barrier
from sideeffect.rules.vocabulary import CALL, HOLDS, IGNORES, KEEP, WRITE, changes, observes

models = Models()
_LOCK = {
    "__new__": IGNORES,
    "acquire acquire_lock release release_lock locked locked_lock __enter__ __exit__": MODELLED,
    "_at_fork_reinit": barrier("resets a lock"),
}

_LOCKS = "_thread.lock _thread.RLock"
_MOST_WAITS = 12
"""How often one call may start again because another thread had a lock."""


class LockLog(Log):
    """A dry run only pretends to release an old lock: that would let other threads see its writes,
    or wake one. The commit takes the real steps."""

    __slots__ = ("base", "hold", "moves", "start", "steps")

    def __init__(self, hold: Hold, node: Node, old: bool) -> None:
        super().__init__(hold.lock, node, old)
        self.hold, self.base = hold, hold.base
        self.start = hold.depth, hold.pretended
        self.steps: list[tuple[int, Write]] = []
        self.moves: list[tuple[int, Write]] = []
        """The steps that no later one has made up for."""

    @property
    def depth(self) -> int:
        """How many times more the program holds the lock than its caller did."""
        return self.hold.depth + self.hold.pretended

    def take(self) -> None:
        self.hold.depth += 1
        self.hold.settle(-1)

    def give(self) -> None:
        self.hold.depth -= 1
        self.hold.settle(0)

    def give_up(self) -> None:
        self.give()
        self.hold.let_go()

    def undo(self) -> None:
        self.hold.depth, self.hold.pretended = self.start
        self.hold.settle(0)

    def observe(self) -> list[object]:
        return [self.hold.holds()]


class _LockLogs(dict[int, LockLog]):
    """By the `id` of the lock."""


class _Learnt:
    def __init__(self) -> None:
        self.waits = 0
        self.pause = MOMENT / 10
        self.in_handlers: set[int] = set()
        """The ids of the locks that log handlers take."""


def _log_of(cx: Context, lock: Node) -> LockLog:
    logs = cx.state(_LockLogs)
    if id(lock.value) not in logs:
        log = LockLog(cx.kept_locks.on(lock.value), lock, cx.is_old(lock.value))
        cx.keep(logs.setdefault(id(lock.value), log))
    return logs[id(lock.value)]


def _moved(cx: Context, log: LockLog, step: int) -> None:
    method, replay = (log.base.acquire, log.take) if step > 0 else (log.base.release, log.give)
    write = cx.record_call(log, (const(method), log.node), (replay,))
    if not log.steps:
        cx.at_end(partial(_review, cx, log))
    log.steps.append((step, write))
    if log.moves and log.moves[-1][0] != step:
        log.moves.pop()
    else:
        log.moves.append((step, write))


def _review(cx: Context, log: LockLog) -> None:
    for _, write in log.moves:
        write.traits &= ~QUIET
    if log.hold.is_needed and log.base is LockType:
        _free_for_deferred_calls(cx, log)


def _free_for_deferred_calls(cx: Context, log: LockLog) -> None:
    """A deferred call may take a lock that the program has released, so the commit cannot keep it.

    The calls that come after the last store find all locks free anyway.
    """
    may_take = is_call_out if id(log.target) in cx.learnt(_Learnt).in_handlers else is_deferred_call
    steps = {write: step for step, write in log.steps}
    release = call = None
    for write in cx.writes:
        if release is not None and may_take(write):
            call = write
        elif call is not None and release is not None and write.op is not call.op:
            release.via = (const(log.give_up),)
            if steps.get(write) and not is_alone():
                cx.at = call.location
                cx.refuse(
                    Code.NOT_RESTORABLE,
                    "a deferred call comes between two holds of a lock, so the commit could "
                    "neither keep other threads out nor let them in",
                    "Make the call while the lock is held or after its last use, or use an RLock.",
                )
        if write in steps:
            release, call = write if steps[write] < 0 else None, None


def _wait_of(blocking: Any = True, timeout: Any = -1) -> float:
    LockType.acquire(allocate_lock(), blocking, timeout)  # checks the arguments
    return timeout if blocking else 0


def _refuse_waiting(cx: Context, what: str) -> None:
    cx.refuse(
        Code.WOULD_BLOCK,
        f"the call would wait for {what}",
        "Wait before the traced function is called, or use `jit`, which really waits.",
    )


@models.of(_LOCKS, "acquire acquire_lock __enter__")
def _acquire(cx: Context, function: Any, lock: Node, /, *args: Node, **kwargs: Node) -> Node:
    wait = -1
    if args or kwargs:
        if len(args) + len(kwargs) > 2 or not kwargs.keys() <= {"blocking", "timeout"}:
            cx.fail(function, lock, *args, **kwargs)
        wait = cx.native(_wait_of, VALUE, args, kwargs).value
    log = _log_of(cx, lock)
    if not (log.old and log.depth < 0) and not _take(cx, log, wait):
        return FALSE
    log.hold.pretended += log.old
    _moved(cx, log, 1)
    return TRUE


def _take(cx: Context, log: LockLog, wait: float) -> bool:
    hold, is_brief = log.hold, 0 <= wait <= PATIENCE
    if log.base is LockType and log.depth > 0:
        if not (is_brief or log.old or is_alone()):  # this is how a `Condition` waits
            _wait_for_others(cx)
    elif not log.old:
        hold.depth += 1
        if hold.settle(0):
            return True
        hold.depth -= 1
    elif hold.keep(wait if is_brief else MOMENT):
        hold.is_needed = True
        if cx.state(Handling).depth:
            cx.learnt(_Learnt).in_handlers.add(id(log.target))
        return True
    elif not is_brief and not is_alone():
        _wait_outside(cx, hold)
    if not is_brief:
        _refuse_waiting(cx, "a lock that is held")
    return False


def _wait_for_others(cx: Context) -> None:
    """Start again a little later: a semaphore or a queue may be empty for only a moment."""
    learnt = cx.learnt(_Learnt)
    if learnt.pause < 2 * PATIENCE:
        cx.kept_locks.pause = learnt.pause = 2 * learnt.pause
        cx.retry(Code.WOULD_BLOCK, "the call would wait for another thread")


def _wait_outside(cx: Context, hold: Hold) -> None:
    """The holder may be waiting for what this run keeps, so start again with this lock."""
    learnt, awaited = cx.learnt(_Learnt), cx.kept_locks.awaited
    if learnt.waits < _MOST_WAITS and hold not in awaited:
        learnt.waits += 1
        awaited.append(hold)
        cx.retry(Code.WOULD_BLOCK, "the call would wait for a lock that is held")


@models.of(_LOCKS, "release release_lock")
def _release(cx: Context, _: object, lock: Node, /) -> Node:
    log = _log_of(cx, lock)
    if not log.hold.holds():
        cx.fail(log.base.release, const(RLock() if log.base is RLock else allocate_lock()))
    if not log.old:
        log.give()
    else:
        log.hold.pretended -= 1
        if log.depth <= 0 and is_alone():
            log.hold.let_go()
    _moved(cx, log, -1)
    return NONE


@models.of(_LOCKS, "__exit__")
def _exit(cx: Context, function: object, lock: Node, /, *_: Node) -> Node:
    return _release(cx, function, lock)


@models.of(_LOCKS, "locked locked_lock")
def _locked(cx: Context, function: Callable[..., object], lock: Node, /) -> Node:
    hold = _log_of(cx, lock).hold
    return const(bool(hold.holds() if hold.kept or hold.pretended else function(lock.value)))


@models.of("_thread.RLock", "_is_owned _recursion_count")
def _owned(cx: Context, function: Callable[..., object], lock: Node, /) -> Node:
    holds = _log_of(cx, lock).hold.holds()
    return const(holds > 0 if function.__name__ == "_is_owned" else holds)


@models.of("_thread.RLock", "_release_save")
def _release_all(cx: Context, function: object, lock: Node, /) -> Node:
    holds = _log_of(cx, lock).hold.holds()
    for _ in range(max(holds, 1)):
        _release(cx, function, lock)
    return const((holds, get_ident()))


@models.of("_thread.RLock", "_acquire_restore")
def _acquire_again(cx: Context, function: object, lock: Node, state: Node, /) -> Node | None:
    saved = state.value
    if type(saved) is not tuple or list(map(type, saved)) != [int, int] or saved[1] != get_ident():
        return None
    for _ in range(saved[0]):
        _acquire(cx, function, lock)
    return NONE


class _Flags(dict[int, bool]):
    """By `id`, the old events that the call has set or cleared. Threads poll those with no lock."""

    def fork(self) -> "_Flags":
        return _Flags(self)


class _EventLog(Log):
    __slots__ = ("before",)

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.before: bool | None = None

    def observe(self) -> list[object]:
        return [] if self.before is None else [vars(self.target)["_flag"]]

    def prepare_commit(self) -> None:
        self.before = vars(self.target)["_flag"]

    def undo(self) -> None:
        if self.before is not None:
            vars(self.target)["_flag"] = self.before


@models.override("threading", "Event.set Event.clear")
def _flip(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    if len(args) != 1 or kwargs or not cx.is_old(args[0].value):
        return None
    cx.unguarded("sets or clears an event")
    [event], flags, flag = args, cx.state(_Flags), function.value.__name__ == "set"
    if "_flag" not in getattr(event.value, "__dict__", ()):
        return None
    replay = (function.value, event.value)
    write = cx.record_call(cx.own_log(_EventLog, event), (event, const(flag)), replay, 0)
    write.op, write.detail = Op.SET_ATTR, "_flag"
    write.old = flags.get(id(event.value), vars(event.value)["_flag"])
    flags[id(event.value)] = flag
    return NONE


@models.override("threading", "Event.is_set Event.wait")
def _ask(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    flag = cx.state(_Flags).get(id(args[0].value)) if args else None
    if flag is None:
        return None
    like = cx.call(const(function.value.__globals__["Event"]))
    cx.call(const(setattr), (like, const("_flag"), const(flag)))
    return cx.trace(function, (like, *args[1:]), kwargs)


_RULES: Table = {
    "_thread": {
        "allocate allocate_lock exit exit_thread": IGNORES,
        "get_ident get_native_id _get_main_thread_ident _is_main_interpreter _count _get_name "
        "daemon_threads_allowed": OBSERVES,
        "start_new start_new_thread start_joinable_thread": barrier("starts a thread"),
        "*": barrier("controls threads"),
    },
    "_thread.lock": _LOCK,
    "_thread.RLock": {
        **_LOCK,
        "_acquire_restore _release_save _is_owned _recursion_count": MODELLED,
    },
    "_thread._local": {"__new__": HOLDS},
    "_thread._ThreadHandle": {
        "__new__": IGNORES,
        "is_done": observes(KEEP),
        "*": barrier("controls a thread"),
    },
}

_STATIC = Static(
    rules={
        "threading.Condition": {
            "__enter__ __exit__": IGNORES,
            "acquire notify notify_all release wait": changes(),
            "wait_for": changes(WRITE, CALL),
        },
        "threading": {"current_thread main_thread": MODELLED},
    },
    factories={"threading.Lock": "_thread.LockType", "threading.RLock": "_thread.RLock"},
    common_methods={"acquire notify_all release": changes(), "locked": OBSERVES},
)

LIBRARY = Library(rules=_RULES, models=models, static=_STATIC)
