"""`asyncio`. An event loop that the call makes is traced, so long as it has nothing to wait for.

Such a loop has no selector and no socket to wake it, and its clock stands still: a dry run is far
slower than the call, and must not run into a timeout for that. Its futures and tasks are CPython's
own. They call the loop and the coroutines, which leads back into the tracer.
"""

import sys
from collections.abc import Callable
from contextvars import copy_context
from copy import copy
from functools import cache, partial
from time import monotonic
from types import BuiltinMethodType
from typing import Any, NoReturn, Self

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import FALSE, NONE, TRUE, Node, const
from sideeffect.graph.preview import name_of_type
from sideeffect.libraries import asyncio_stand_ins as stand_ins
from sideeffect.rules import Args, Context, Kwargs, Library, Log, Models, Result, Static
from sideeffect.rules.helpers import quiet
from sideeffect.rules.log import QUIET
from sideeffect.rules.rule import Action, Rule, Table, barrier, mutates
from sideeffect.rules.vocabulary import (
    ADVANCES,
    HOLDS,
    IGNORES,
    ITSELF,
    KEEP,
    WRITE,
    changes,
    observes,
)

models = Models()

_FINDS = observes(KEEP, result=Result.ANY)
_DRIVES = barrier("drives an event loop of the caller's")
_ASKS = "done cancelled get_loop"
_OF_TASKS = ("_weakrefset",)
"""Some CPythons list all tasks in a `WeakSet`, which a task leaves as it is freed."""
_STEPS = Rule(Action.MUTATES, (WRITE,), KEEP, trusts=_OF_TASKS)
_LISTS = observes(KEEP, result=Result.CONTAINER, trusts=(*_OF_TASKS, "asyncio.*"))
_CALLED_BY_TASKS = ("call_soon", "get_debug", "is_running", "_asyncgen_firstiter_hook")
_FUTURES = "_asyncio.Future _asyncio.Task"
_LOOP = "BaseEventLoop"
_STAND_INS = stand_ins.__name__


# A coroutine that is run by itself


class _Alone:
    """How many coroutines are being run with no loop."""

    depth = 0

    def fork(self) -> Self:
        return copy(self)


class _Wanted:
    """Whether one of those has asked for a loop."""

    loop = False


def _needs_loop(cx: Context) -> None:
    if cx.state(_Alone).depth:
        cx.learnt(_Wanted).loop = True
        cx.retry(Code.WOULD_BLOCK, "a coroutine needs an event loop")


@models.override(_STAND_INS, "starts_alone")
def _starts_alone(cx: Context, *_: object) -> Node:
    cx.unguarded("runs a coroutine to its end")
    if cx.learnt(_Wanted).loop:
        return FALSE
    cx.state(_Alone).depth += 1
    return TRUE


@models.override(_STAND_INS, "ends_alone")
def _ends_alone(cx: Context, *_: object) -> Node:
    cx.state(_Alone).depth -= 1
    return NONE


@models.override(_STAND_INS, "leaves_behind")
def _leaves_behind(cx: Context, _: Node, args: Args, kwargs: Kwargs) -> Node:
    at = cx.at

    def refuse() -> NoReturn:
        cx.at = at
        cx.refuse(
            Code.NOT_RESTORABLE,
            "the coroutine leaves a task, a future or a callback behind, but its event loop "
            "ends with it",
            "Await what it starts, or start that after it has returned.",
        )

    if args[1].value:
        refuse()
    cx.at_end(lambda: refuse() if cx.outliving([args[0].value]) else None)
    return NONE


# The loop


class _Loops(dict[int, float]):
    """By its `id`, the time on the clock of each loop that the call has made."""

    def fork(self) -> Self:
        return copy(self)


@cache
def _idle_selector(name: str) -> object:
    """It goes by the name of the real one, which a loop logs."""
    return type(name, (stand_ins.IdleSelector,), {})()


@models.override("asyncio.selector_events", "BaseSelectorEventLoop.__init__")
def _make_loop(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    if not args or kwargs or cx.is_old(args[0].value) or any(n.value is not None for n in args[1:]):
        return None
    cx.unguarded("makes an event loop")
    loop = args[0]
    cx.stand_in(stand_ins.run_alone)
    cx.state(_Loops)[id(loop.value)] = monotonic()
    cx.at_end(partial(_hand_over, cx, loop))
    selector = _idle_selector(sys.modules["selectors"].DefaultSelector.__name__)
    return cx.trace(function, (loop, const(selector, "selector")), {})


def _hand_over(cx: Context, loop: Node) -> None:
    """A loop that is left open gets its selector and its sockets from the commit."""
    if not vars(loop.value).get("_closed", True):
        cx.record_output(loop, "", (_equip, loop.value), QUIET)


def _equip(loop: Any) -> None:
    loop._selector = sys.modules["selectors"].DefaultSelector()
    loop._make_self_pipe()


@models.override(
    "asyncio.selector_events",
    " ".join(
        f"BaseSelectorEventLoop.{name}"
        for name in ("_make_self_pipe", "_close_self_pipe", "_write_to_self")
    ),
)
def _do_without_sockets(cx: Context, _: Node, args: Args, kwargs: Kwargs) -> Node | None:
    return NONE if args and id(args[0].value) in cx.state(_Loops) else None


@models.override("asyncio.base_events", f"{_LOOP}.time")
def _time(cx: Context, _: Node, args: Args, kwargs: Kwargs) -> Node | None:
    now = cx.state(_Loops).get(id(args[0].value)) if args else None
    return None if now is None else const(now)


@models.override("asyncio.base_events", f"{_LOOP}.call_soon {_LOOP}.call_at")
def _schedule(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    _needs_loop(cx)
    callback: Any = args[1].value if len(args) > 1 else None
    if name_of_type(type(callback)) == "TaskStepMethWrapper":
        cx.adopt(callback)  # a task has just made it
    elif type(callback) is BuiltinMethodType and callback.__name__ == "task_wakeup":
        return cx.trace(function, (args[0], cx.stand_in(stand_ins.wake), *args[1:]), kwargs)
    return None


@models.override(_STAND_INS, "wake")
def _wake(cx: Context, _: Node, args: Args, kwargs: Kwargs) -> Node:
    wakeup, future = args
    if cx.is_old(wakeup.value.__self__):
        cx.refuse(Code.BARRIER, "the call wakes a task that was made before it")
    return _step(cx, wakeup.value, (future,), {})


@models.override("asyncio.base_events", f"{_LOOP}.call_soon_threadsafe")
def _from_another_thread(cx: Context, _: Node, args: Args, kwargs: Kwargs) -> None:
    """It queues the callback before it meets a barrier, and the loop could run that at once."""
    if args and cx.is_old(args[0].value):
        cx.refuse(
            Code.BARRIER,
            "`call_soon_threadsafe` wakes an event loop, which cannot be undone",
            "Make the call from a function of your own, and declare that deferred.",
        )


@models.override(_STAND_INS, "waits")
def _waits(cx: Context, _: Node, args: Args, kwargs: Kwargs) -> Node:
    seconds = args[0].value
    what = "the outside" if seconds is None else f"a timer that is {seconds:.3g} seconds away"
    cx.refuse(
        Code.WOULD_BLOCK,
        f"the event loop has no task that can go on, and would wait for {what}",
        "Await that before or after the traced call. Only `sleep(0)` needs no waiting.",
    )


@models.override(_STAND_INS, "uses_files")
def _uses_files(cx: Context, *_: object) -> Node:
    cx.refuse(Code.BARRIER, "the event loop is to watch a file or a socket")


def _is_runner(cx: Context) -> bool:
    return cx.caller_globals().get("__name__") == "asyncio.runners"


@models.override("signal", "signal")
def _keep_ctrl_c(cx: Context, *_: object) -> Node | None:
    """`asyncio.run` would turn Ctrl-C into a cancellation. It is to end the dry run instead."""
    return NONE if _is_runner(cx) else None


@models.override("asyncio.events", "set_event_loop")
def _set_loop(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    return quiet(cx, function, args, kwargs) if _is_runner(cx) else None


models.override("asyncio.events", "_init_event_loop_policy")(quiet)
models.override("asyncio.coroutines", "iscoroutine")(quiet)  # it notes the types that it has met


# What a running loop sets for its thread


def _running() -> tuple[object, object]:
    loop = sys.modules["_asyncio"]._get_running_loop()
    return loop, loop and sys.modules["asyncio"].current_task(loop)


class _ThreadLog(Log):
    """The running loop, its task, and what it has hooked. The call must leave those alone."""

    __slots__ = ("first",)

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.first = self.state()

    def state(self) -> tuple[Any, ...]:
        depth = sys.get_coroutine_origin_tracking_depth()
        return *_running(), *sys.get_asyncgen_hooks(), depth

    def undo(self) -> None:
        loop, task, first_step, finalizer, depth = self.first
        sys.set_asyncgen_hooks(first_step, finalizer)
        sys.set_coroutine_origin_tracking_depth(depth)
        sys.modules["_asyncio"]._set_running_loop(loop)
        if task is not None and _running()[1] is None:
            sys.modules["_asyncio"]._enter_task(loop, task)

    def observe(self) -> list[object]:
        return []


class _Borrowed(list[_ThreadLog]):
    """Has the log, once the call has set any of that."""


def _check_given_back(cx: Context, log: _ThreadLog) -> None:
    if any(now is not then for now, then in zip(log.state(), log.first, strict=True)):
        cx.refuse(Code.NOT_RESTORABLE, "the call leaves an event loop's settings on its thread")


@models.of("_asyncio", "_set_running_loop _enter_task _leave_task")
@models.of("sys", "set_asyncgen_hooks set_coroutine_origin_tracking_depth")
def _set_for_thread(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    if "_asyncio" not in sys.modules:
        return None
    if not (borrowed := cx.state(_Borrowed)):
        borrowed.append(_ThreadLog(sys, const(sys, "sys"), old=True))
        cx.keep(borrowed[0])
        cx.at_end(partial(_check_given_back, cx, borrowed[0]))
    return cx.native(function, IGNORES, args, kwargs)


@models.of("_asyncio", "get_running_loop get_event_loop _get_event_loop")
def _get_loop(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    if sys.modules["_asyncio"]._get_running_loop() is not None:
        return cx.native(function, _FINDS, args, kwargs)
    _needs_loop(cx)
    if function.__name__ == "get_running_loop":
        return None
    in_python = getattr(sys.modules["asyncio.events"], f"_py_{function.__name__}")
    return cx.call(const(in_python), args, kwargs)


# Futures and tasks


@models.of(_FUTURES, "__new__")
def _make_future(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    """In two steps, as a task that is refused half way must not complain as it is dropped."""
    _needs_loop(cx)
    if not isinstance(function, type):
        return cx.native(function, HOLDS, args, kwargs)
    future = cx.native(function.__new__, HOLDS, (const(function),), {})
    cx.finalizes(future)
    cx.call(cx.get_attr(future, "__init__"), args, kwargs)
    return future


def _with_context(cx: Context, kwargs: Kwargs) -> Kwargs:
    """C code would copy the context itself, and that copy would not be known to be new."""
    if kwargs.get("context", NONE).value is not None:
        return kwargs
    return {**kwargs, "context": cx.call(const(copy_context))}


@models.of(_FUTURES, "__init__")
def _set_up(cx: Context, function: Any, future: Node, /, *args: Node, **named: Node) -> Node | None:
    loop = named.get("loop", NONE)
    if loop.value is None:
        loop = cx.call(const(sys.modules["_asyncio"].get_event_loop))
    if cx.is_old(future.value) or cx.is_old(loop.value):
        return None
    kwargs: Kwargs = {**named, "loop": loop}
    if function.__objclass__.__name__ == "Task":
        kwargs = _with_context(cx, kwargs)
        if args and cx.is_old(args[0].value) and hasattr(type(args[0].value), "send"):
            args = (cx.call(cx.stand_in(stand_ins.awaiting), args[:1]), *args[1:])
    cx.expect(type(loop.value), *_CALLED_BY_TASKS)
    cx.expect(type(future.value), "cancel")
    return _step(cx, function, (future, *args), kwargs)


def _step(cx: Context, function: object, args: Args, kwargs: Kwargs) -> Node:
    for node in args:
        cx.to_c(node)
    return cx.native(function, _STEPS, args, kwargs)


@models.of(
    _FUTURES,
    "result exception set_result set_exception add_done_callback remove_done_callback cancel "
    "uncancel set_name _make_cancelled_error __await__ __iter__",
)
@models.of("_asyncio", "future_add_to_awaited_by future_discard_from_awaited_by")
@models.of("_asyncio.TaskStepMethWrapper builtins.TaskStepMethWrapper", "__call__")
def _use(
    cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node
) -> Node | None:
    if not args or cx.is_old(args[0].value):
        return None
    if function.__name__ == "add_done_callback":
        return _step(cx, function, args, _with_context(cx, kwargs))
    return _step(cx, function, args, kwargs)


# In C these print whatever is raised in them, even a refusal.
models.stand_in("_asyncio.Future", "__del__")(stand_ins.drop_future)
models.stand_in("_asyncio.Task", "__del__")(stand_ins.drop_task)


_RULES: Table = {
    "_asyncio": {
        "current_task get_running_loop _get_running_loop": _FINDS,
        "all_tasks": _LISTS,
        "*": _DRIVES,
    },
    "_asyncio.Future": {_ASKS: _FINDS, "*": _DRIVES},
    "_asyncio.Task": {f"{_ASKS} get_name get_coro get_context cancelling": _FINDS, "*": _DRIVES},
    "_asyncio.FutureIter": {
        "__iter__": ITSELF,
        "__next__": ADVANCES,
        "send throw close": mutates(WRITE, rest=KEEP),
    },
}
_PYTHON_RULES: Table = {
    "asyncio.tasks": {"all_tasks": _LISTS},
    "asyncio.unix_events": {"can_use_pidfd": observes(trusts=("asyncio.*",))},
}

# What these are given runs later, and so is no part of the call.
_SCHEDULES = (
    "add_done_callback call_at call_later call_soon call_soon_threadsafe set_exception set_result"
)
_STATIC = Static(
    rules={"asyncio.tasks": {"sleep": Rule(Action.OUTPUT, result=Result.VALUE)}},
    common_methods={f"{_SCHEDULES} cancel": changes(rest=KEEP)},
)

LIBRARY = Library(rules=_RULES, python_rules=_PYTHON_RULES, models=models, static=_STATIC)
