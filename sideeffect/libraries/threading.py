"""`threading`. Locks are really taken, to keep other threads out, and the undo gives them back."""

from _thread import LockType, RLock, allocate_lock, get_ident
from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import FALSE, NONE, TRUE, Node, Write, const
from sideeffect.rules import Context, Library, Log, Models, Static
from sideeffect.rules.log import QUIET
from sideeffect.rules.rule import MODELLED, OBSERVES, VALUE, Table, barrier
from sideeffect.rules.vocabulary import HOLDS, IGNORES, KEEP, observes

models = Models()
_LOCK = {
    "__new__": IGNORES,
    "acquire acquire_lock release release_lock locked locked_lock __enter__ __exit__": MODELLED,
    "_at_fork_reinit": barrier("resets a lock"),
}

PATIENCE = 0.25
"""Seconds to wait for a lock, which another thread may hold for only a moment."""
_LOCKS = "_thread.lock _thread.RLock"


class LockLog(Log):
    """`depth` is how many times more the program holds the lock than its caller did.

    Below zero that is only pretended: to let go of the caller's hold would let other threads in.
    Each real step is noted in `taken` or `given` by the C call that takes it, so that no interrupt
    can come between the two.
    """

    __slots__ = ("base", "depth", "given", "has_moved", "moves", "taken", "was_free")

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.base: Any = RLock if issubclass(type(target), RLock) else LockType
        self.depth = 0
        self.taken: list[object] = []
        self.given: list[object] = []
        self.moves: list[tuple[int, Write]] = []
        """The steps that no later one has made up for."""
        self.was_free = self.has_moved = False

    def take(self, wait: float = -1) -> bool:
        count = len(self.taken)
        self.taken.extend(filter(None, starmap(self.base.acquire, [(self.target, True, wait)])))
        return len(self.taken) > count

    def give(self) -> None:
        self.given.extend(map(self.base.release, [self.target]))

    def real_holds(self) -> int:
        """How often the lock is held. For an RLock, only this thread's holds count."""
        if self.base is LockType:
            return int(LockType.locked(self.target))
        if not self.base._is_owned(self.target):
            return 0
        return int(self.base.__repr__(self.target).partition(" count=")[2].split()[0])

    def holds(self) -> int:
        return self.real_holds() + (min(self.depth, 0) if self.old else 0)

    def undo(self) -> None:
        while len(self.taken) > len(self.given) and self.real_holds():
            self.give()
        while len(self.taken) < len(self.given) and self.take(0):
            pass

    def observe(self) -> list[object]:
        if self.base is LockType and self.was_free and len(self.taken) == len(self.given):
            try:  # a hold that ends in a moment is no change
                return [0 if not self.real_holds() or self.take(PATIENCE) else 1]
            finally:
                self.undo()
        return [self.real_holds()]


def _moved(cx: Context, log: LockLog, step: int) -> None:
    log.depth += step
    method, replay = (log.base.acquire, log.take) if step > 0 else (log.base.release, log.give)
    write = cx.record_call(log, (const(method), log.node), (replay,))
    if log.moves and log.moves[-1][0] != step:
        log.moves.pop()
    else:
        log.moves.append((step, write))
    if not log.has_moved:
        log.has_moved = True
        cx.at_end(partial(_list_unbalanced, log))


def _list_unbalanced(log: LockLog) -> None:
    for _, write in log.moves:
        write.traits &= ~QUIET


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
    log = cx.own_log(LockLog, lock)
    if not (log.old and log.depth < 0):
        hopeless = not log.old or (log.base is LockType and log.depth > 0)
        brief = 0 <= wait <= PATIENCE
        if not log.take(wait if brief else 0 if hopeless else PATIENCE):
            if not brief:
                _refuse_waiting(cx, "a lock that is held")
            return FALSE
        log.was_free |= len(log.taken) == 1 and not log.depth and not log.moves
    _moved(cx, log, 1)
    return TRUE


@models.of(_LOCKS, "release release_lock")
def _release(cx: Context, _: object, lock: Node, /) -> Node:
    log = cx.own_log(LockLog, lock)
    if not log.holds():
        cx.fail(log.base.release, const(RLock() if log.base is RLock else allocate_lock()))
    if log.depth > 0 or not log.old:
        log.give()
    _moved(cx, log, -1)
    return NONE


@models.of(_LOCKS, "__exit__")
def _exit(cx: Context, function: object, lock: Node, /, *_: Node) -> Node:
    return _release(cx, function, lock)


@models.of(_LOCKS, "locked locked_lock")
def _locked(cx: Context, function: Callable[..., object], lock: Node, /) -> Node:
    log = cx.own_log(LockLog, lock)
    return const(bool(log.holds() if log.depth < 0 else function(lock.value)))


@models.of("_thread.RLock", "_is_owned _recursion_count")
def _owned(cx: Context, function: Callable[..., object], lock: Node, /) -> Node:
    holds = cx.own_log(LockLog, lock).holds()
    return const(holds > 0 if function.__name__ == "_is_owned" else holds)


@models.of("_thread.RLock", "_release_save")
def _release_all(cx: Context, function: object, lock: Node, /) -> Node:
    holds = cx.own_log(LockLog, lock).holds()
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
    factories={"threading.Lock": "_thread.LockType", "threading.RLock": "_thread.RLock"}
)

LIBRARY = Library(rules=_RULES, models=models, static=_STATIC)
