"""From the words of `sideeffect run` to a dry run of a whole script, as `python` would start it."""

import _signal  # type: ignore[import-not-found]
import builtins
import logging
import os
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from sideeffect.cli.targets import UsageError, giving_way, reported
from sideeffect.dryrun import Capture
from sideeffect.graph.diagnostics import CaptureError, Diagnostic
from sideeffect.graph.nodes import Node, const
from sideeffect.interpreter.frames import traced
from sideeffect.interpreter.language.endings import Shutdown
from sideeffect.rules import Args, Context, Kwargs, Library, Models
from sideeffect.tracer import Tracer

models = Models()
_Handler = tuple[Callable[..., object], tuple[object, ...], dict[str, object]]


class Script(NamedTuple):
    """`variables` are those that its module starts with."""

    code: CodeType
    variables: dict[str, object]


def run_as_main(script: Script) -> None:
    """Traced, so the module is new, and what the script stores in it is no effect."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(script.variables)
    handlers = _exit_handlers()
    try:
        exec(script.code, vars(module))
    finally:
        _run_handlers(handlers)
        _run_handlers([(each, (), {}) for each in _made(weakref.finalize) if each.atexit])
        _run_handlers([(_shut_down, (each,), {}) for each in _made(logging.Handler)])


traced(run_as_main)


def dry_run(tracer: Tracer, script: Script) -> Capture[None]:
    """Raises CaptureError, with the script's own frames alone."""
    main = FunctionType(run_as_main.__code__, globals())
    vars(main)["__wrapped__"] = FunctionType(script.code, {})  # where reports place the call
    try:
        return tracer.capture(main, script)
    except CaptureError as error:
        raise CaptureError(map(_without_start, error.diagnostics)) from error.__cause__


def _without_start(diagnostic: Diagnostic) -> Diagnostic:
    return diagnostic._replace(stack=diagnostic.stack[:-1] or diagnostic.stack)


def _exit_handlers() -> list[_Handler]:
    return []


def _run_handlers(handlers: list[_Handler]) -> None:
    while handlers:
        function, args, kwargs = handlers.pop()
        try:
            function(*args, **kwargs)
        except (Exception, SystemExit) as error:
            print(f"Exception ignored in atexit callback: {error!r}", file=sys.stderr)


def _made(cls: type) -> list[Any]:
    """In a trace, the instances that the script has made, from first to last."""
    return []


def _shut_down(handler: Any) -> None:
    """What `logging` does at exit, which only shows for a handler that holds records back."""
    if type(handler).__module__ != "logging" and not getattr(handler, "_closed", True):
        logging.shutdown([lambda: handler])


def _add_handler(handlers: list[_Handler], function: Any, /, *args: Any, **kwargs: Any) -> object:
    if not callable(function):
        raise TypeError("the first argument must be callable")
    handlers.append((function, args, kwargs))
    return function


def _remove_handler(handlers: list[_Handler], function: object, /) -> None:
    handlers[:] = [handler for handler in handlers if handler[0] != function]


class _AtExit:
    handlers: Node | None = None


@models.override(__name__, "_exit_handlers")
def _note_handlers(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    cx.state(Shutdown).follows = True
    handlers = cx.state(_AtExit).handlers = cx.trace(function, args, kwargs)
    return handlers


@models.override(__name__, "_made")
def _find_made(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    cls = args[0].value
    made = tuple(each for each in cx.new_objects.values() if issubclass(type(each), cls))
    return cx.foreign(made, "made")


@models.of("atexit", "register unregister")
def _at_exit(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """A script's exit handlers are part of its run, so the preview shows what they do."""
    if (handlers := cx.state(_AtExit).handlers) is None:
        return None
    stand_in = _add_handler if function.__name__ == "register" else _remove_handler
    return cx.call(const(stand_in), (handlers, *args), kwargs)


class _SignalHandlers(dict[int, Node]):
    """Those that the script has set. They end with it, so the process never gets them."""


_CAUGHT = _signal.valid_signals() - {getattr(_signal, name, 0) for name in ("SIGKILL", "SIGSTOP")}


@models.of("_signal", "signal getsignal")
def _handle_signal(cx: Context, function: Any, /, *args: Node) -> Node | None:
    if not cx.state(Shutdown).follows or len(args) != 1 + (function is _signal.signal):
        return None
    if not issubclass(type(args[0].value), int) or (number := int(args[0].value)) not in _CAUGHT:
        return None
    handlers = cx.state(_SignalHandlers)
    before = handlers.get(number) or cx.foreign(_signal.getsignal(number), "handler")
    for handler in args[1:]:
        value = handler.value
        if not (callable(value) or value is _signal.SIG_IGN or value is _signal.SIG_DFL):
            return None
        handlers[number] = handler
    return before


LIBRARY = Library(models=models)


@contextmanager
def started(name: str, is_module: bool, arguments: Sequence[str]) -> Iterator[Script]:
    """The script, with `sys.path` and `sys.argv` as it would find them.

    Its imports leave no `__pycache__`, so a preview adds nothing to the user's folders.
    """
    before = sys.path[:], sys.argv, sys.dont_write_bytecode, sys.modules["__main__"]
    file = os.path.join(name, "__main__.py") if os.path.isdir(name) else name
    folder = os.getcwd() if is_module else os.path.dirname(os.path.realpath(file))
    sys.argv, sys.dont_write_bytecode = ["-m" if is_module else name, *arguments], True
    sys.path.insert(0, folder)
    try:
        with giving_way(folder):
            script = _of_module(name) if is_module else _of_file(file)
            script.variables["__builtins__"] = builtins
            yield script
    finally:
        sys.path[:], sys.argv, sys.dont_write_bytecode, sys.modules["__main__"] = before


def _of_file(name: str) -> Script:
    file = os.path.abspath(name)
    try:
        source = Path(file).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    with reported(f"cannot load {name}"):
        code = compile(source, file, "exec", dont_inherit=True)
    loader = SourceFileLoader("__main__", file)
    return Script(code, {"__file__": file, "__cached__": None, "__loader__": loader})


def _of_module(name: str) -> Script:
    """The packages that it is in are imported for real, and its own code is not run."""
    with reported(f"cannot load {name}"):
        spec = find_spec(name)
        if spec is not None and spec.submodule_search_locations is not None:
            spec = find_spec(name := f"{name}.__main__")
        get_code = getattr(spec and spec.loader, "get_code", None)
        code = get_code and get_code(name)
    if spec is None or code is None:
        raise UsageError(f"no such module, or it has no Python code: {name}")
    sys.argv[0] = spec.origin or name
    variables: dict[str, object] = {"__file__": spec.origin, "__cached__": spec.cached}
    variables |= {"__loader__": spec.loader, "__package__": spec.parent, "__spec__": spec}
    return Script(code, variables)
