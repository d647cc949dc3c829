"""The state of the process that the standard library keeps, as a picture reads and sets it.

None of these imports a module: one that the program has not imported has no state yet.
"""

import _signal  # type: ignore[import-not-found]
import os
import sys
import threading
import warnings
from _random import Random
from collections import Counter
from collections.abc import Iterable, Mapping
from contextvars import ContextVar, copy_context
from itertools import chain, compress, filterfalse, repeat
from operator import itemgetter
from os import chdir, environ, getcwd
from threading import Thread
from types import ModuleType
from typing import Any

from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import full_name, instance_dict, preview, type_name
from sideeffect.rules import Library
from sideeffect.rules.looks import Setting, another_state, single, was_there

_modules = sys.modules


def _put_item(mapping: Any, key: object, value: object) -> None:
    if value is MISSING:
        del mapping[key]
    else:
        mapping[key] = value


def _put_items(items: list[Any], values: Iterable[object]) -> None:
    items[:] = values


def _traffic(old: tuple[object, ...], new: tuple[object, ...]) -> tuple[str, str]:
    """For a long sequence that has lost or gained a few items."""
    before, after = (Counter(map(preview, each)) for each in (old, new))
    moved = (("lost", before - after), ("gained", after - before))
    return "", "; ".join(
        f"{verb} {', '.join(texts)}" for verb, texts in moved if texts
    ) or "reordered"


def _listed(name: str) -> Setting:
    """A list in `sys`, which counts by its items alone."""
    return single(
        f"sys.{name}",
        lambda: tuple(getattr(sys, name)),
        lambda items: _put_items(getattr(sys, name), items),
        texts=_traffic,
        covers=lambda: [getattr(sys, name)],
        sources=lambda: [getattr(sys, name)],
    )


class _Environment:
    """Decodes only the variables that have changed, as a picture is checked often."""

    def __init__(self) -> None:
        self._last: tuple[dict[object, object], dict[str, str]] = {}, {}

    def read(self) -> Mapping[str, str]:
        then, decoded = self._last
        if vars(environ)["_data"] != then:
            now, decoded = vars(environ)["_data"].copy(), decoded.copy()
            for key in then.keys() - now.keys():
                del decoded[environ.decodekey(key)]
            for key, value in filterfalse(then.items().__contains__, now.items()):
                decoded[environ.decodekey(key)] = environ.decodevalue(value)
            self._last = now, decoded
        return decoded


def _folder() -> object:
    try:
        return getcwd()
    except OSError:  # it has been removed
        return None


def _is_replaced(name: object, old: object, new: object) -> bool:
    """A first import is no change, and nor is what a library adds under a name of its own."""
    if old is not MISSING:
        return True
    space = instance_dict(new) or {}
    if issubclass(type(new), ModuleType) and (space.get("__spec__") or space.get("__file__")):
        return False
    package = str(name).partition(".")[0]
    is_part = package != name and (instance_dict(_modules.get(package)) or {}).get("__spec__")
    is_made_by_c = package.startswith(("_cython", "cython_runtime", "_pybind", "swig_runtime"))
    return not ((is_part and not full_name(type(new)).startswith("unittest.")) or is_made_by_c)


# Loggers

_OF_A_LOGGER: dict[str, object] = {
    "level": 0,
    "propagate": True,
    "disabled": False,
    "handlers": (),
    "filters": (),
}
_flags_of = itemgetter(*(field for field, usual in _OF_A_LOGGER.items() if usual != ()))
_lists_of = itemgetter(*(field for field, usual in _OF_A_LOGGER.items() if usual == ()))
_DISABLE = ("", "manager.disable")


def _loggers() -> dict[str, Any]:
    logging = _modules.get("logging")
    if logging is None:
        return {}
    every = {"": logging.root, **logging.root.manager.loggerDict}
    return {name: each for name, each in every.items() if issubclass(type(each), logging.Logger)}


def _is_pytests(handler: object) -> bool:
    """pytest adds and removes its handlers around each phase of a test."""
    return full_name(type(handler)).startswith("_pytest.")


def _logging() -> dict[tuple[str, str], object]:
    """Only what is not as in a new logger, so that to make one is no change."""
    loggers, found = _loggers(), dict[tuple[str, str], object]()
    for name, logger in loggers.items():
        space = vars(logger)
        for field, usual in _OF_A_LOGGER.items():
            value = space.get(field, usual)
            if field == "handlers" and value:
                value = [each for each in value if not _is_pytests(each)]
            if value is not usual and (value or usual is True):
                found[name, field] = tuple(value) if type(value) is list else value
    if loggers:
        found["", "level"] = loggers[""].level
        found[_DISABLE] = loggers[""].manager.disable
    return found


def _logging_sources() -> Iterable[object]:
    """The items of each list and not the list, which `removeHandler` may replace with a copy."""
    logging = _modules.get("logging")
    if logging is None:
        return ()
    manager = logging.root.manager
    named = list(manager.loggerDict.values())
    is_logger = map(issubclass, map(type, named), repeat(logging.Logger))
    spaces = list(map(vars, (logging.root, *compress(named, is_logger))))
    flags = chain.from_iterable(map(_flags_of, spaces))
    lists = list(chain.from_iterable(map(_lists_of, spaces)))
    items = chain.from_iterable(map(list.__iter__, lists))
    return [manager.loggerDict, manager.disable, *flags, *map(list.__len__, lists), *items]


def _as_new(key: tuple[str, str]) -> object:
    return 30 if key == ("", "level") else _OF_A_LOGGER.get(key[1], 0)


def _configures(key: tuple[str, str], old: Any, new: Any) -> bool:
    """A library that gives its logger a `NullHandler` as it is imported configures nothing."""
    if key[1] != "handlers":
        return True
    then, now = ([id(h) for h in each if type_name(h) != "NullHandler"] for each in (old, new))
    return then != now


def _put_logging(key: tuple[str, str], value: Any) -> None:
    logging, (name, field) = _modules["logging"], key
    logger = _loggers()[name]
    if key == _DISABLE:
        logging.disable(value)
    elif field == "level":
        logging.Logger.setLevel(logger, value)
    elif type(value) is tuple:
        _put_items(vars(logger)[field], [*value, *filter(_is_pytests, vars(logger)[field])])
    else:
        vars(logger)[field] = value


def _logging_texts(old: object, new: object) -> tuple[str, str]:
    then, now = (
        f"[{', '.join(f'<{type_name(item)}>' for item in each)}]"
        if type(each) is tuple
        else preview(each)
        for each in (old, new)
    )
    return then, now


# Warnings, random numbers, context variables


_RANDOM = "random.getstate()"
_BATCHES = [2**power for power in range(10, 22)]
"""A state that is more than four million words ahead is taken to come from a seed."""


def _filters() -> list[Any]:
    current = getattr(warnings, "_get_filters", None)  # where they may be the context's own
    return warnings.filters if current is None else current()  # type: ignore[return-value]


def _put_filters(filters: Iterable[object]) -> None:
    _put_items(_filters(), filters)
    vars(warnings)["_filters_mutated"]()


class _GlobalGenerator:
    """Gives the same object while the state is the same, which spares comparing 625 numbers."""

    def __init__(self) -> None:
        self._last: dict[str, object] = {}

    def read(self) -> dict[str, object]:
        random = _modules.get("random")
        now = {} if random is None else {_RANDOM: random._inst.getstate()}
        if now != self._last:
            self._last = now
        return self._last


def _random_sources() -> Iterable[object]:
    random = _modules.get("random")
    return () if random is None else (random._inst, random._inst.gauss_next)


def is_drawn_from(old: tuple[int, ...], new: tuple[int, ...]) -> bool:
    """Whether a Mersenne Twister gets from one state to another by draws alone, with no seeding."""
    before, after = Random(0), Random(0)
    before.setstate(old)
    after.setstate(new)
    wanted, drawn = after.getrandbits(128).to_bytes(16, "little"), b""
    for words in _BATCHES:
        drawn = drawn[-16:] + before.getrandbits(32 * words).to_bytes(4 * words, "little")
        if wanted in drawn:
            return True
    return False


_DECIMAL = "decimal.Context"


def _is_decimals(variable: ContextVar[object]) -> bool:
    """Whether `_decimal`, or a second copy of it, keeps its context in this variable."""
    return variable.name == "decimal_context" and full_name(type(variable.get())) == _DECIMAL


def _decimal_contexts() -> list[Any]:
    return [variable.get() for variable in copy_context() if _is_decimals(variable)]


def _variables() -> dict[ContextVar[object], object]:
    """Without those in which `warnings` and `decimal` keep what other settings read."""
    of_warnings = vars(warnings).get("_warnings_context")
    return {
        variable: value
        for variable, value in copy_context().items()
        if variable is not of_warnings and not _is_decimals(variable)
    }


_OF_DECIMAL = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")


def _context_in_force() -> list[Any]:
    """Empty until `decimal` has been imported."""
    decimal = _modules.get("_decimal")
    if decimal is None:
        return []
    own = (each for each in _decimal_contexts() if type(each) is decimal.Context)
    return [next(own, decimal.DefaultContext)]


def _decimal() -> dict[str, object]:
    """Without the flags, which ordinary arithmetic raises."""
    return next(map(_settings_in, _context_in_force()), {})


def _settings_in(context: Any) -> dict[str, object]:
    traps = tuple([signal for signal, is_on in context.traps.copy().items() if is_on])
    return {**{name: getattr(context, name) for name in _OF_DECIMAL}, "traps": traps}


def _as_imported(name: str) -> object:
    decimal = _modules.get("_decimal")
    return MISSING if decimal is None else _settings_in(decimal.DefaultContext)[name]


def _put_decimal(name: str, value: Any) -> None:
    context = _modules["_decimal"].getcontext()
    is_traps = name == "traps"
    setattr(context, name, {s: s in value for s in context.traps} if is_traps else value)


# Signals and threads

_SIGNALS = {
    number: name
    for name, number in reversed(vars(_signal).items())
    if name.startswith("SIG") and name[3] != "_" and number in _signal.valid_signals()
}
_WAITS, _SECONDS_TO_WAIT = 50, 0.002
_ACTIONS = {id(_signal.SIG_DFL): "SIG_DFL", id(_signal.SIG_IGN): "SIG_IGN"}


def _handlers() -> Iterable[object]:
    return map(_signal.getsignal, _SIGNALS)


def _threads() -> dict[tuple[int, str], object]:
    running = (each for each in threading.enumerate() if type_name(each) != "_DummyThread")
    return {(id(thread), vars(thread)["_name"]): thread for thread in running}


def is_ending(value: object) -> bool:
    """Whether a thread is on its way out, as a pool's is after a shutdown with no wait."""
    if not isinstance(value, Thread) or value.ident is None:
        return False
    for _ in range(_WAITS):
        if not Thread.is_alive(value) or idle_pool_of(value) is not None:
            break
        Thread.join(value, _SECONDS_TO_WAIT)
    return not Thread.is_alive(value)


def idle_pool_of(value: object) -> object:
    """The open pool for whose next job a thread is waiting, or None.

    A worker's first argument refers weakly to its pool, and the thread ends when that is collected.
    """
    pools: Any = _modules.get("concurrent.futures.thread")
    if pools is None or not isinstance(value, Thread):
        return None
    space, frame = dict(vars(value)), sys._current_frames().get(value.ident or 0)
    if frame is None or frame.f_code is not pools._worker.__code__ or "_args" not in space:
        return None
    pool = space["_args"][0]()
    return None if pool is None or pool._shutdown or not pool._work_queue.empty() else pool


def _streams() -> Iterable[object]:
    """What goes to these is output."""
    return [vars(sys).get(name) for name in ("stdout", "stderr", "__stdout__", "__stderr__")]


MODULES = Setting(
    _modules.copy,
    lambda name: f"sys.modules[{preview(name)}]",
    lambda name, module: _put_item(_modules, name, module),
    counts=_is_replaced,
    covers=lambda: [_modules],
    sources=lambda: [_modules],
)
_SETTINGS = (
    Setting(
        _Environment().read,
        lambda name: f"os.environ[{name!r}]",
        lambda name, value: _put_item(environ, name, value),
        covers=lambda: [environ, vars(os).get("environb"), vars(environ)["_data"], *_streams()],
    ),
    single(
        "os.getcwd()", _folder, chdir, can_put=lambda _, path: bool(path and os.path.isdir(path))
    ),
    _listed("path"),
    _listed("argv"),
    single("sys.getrecursionlimit()", sys.getrecursionlimit, sys.setrecursionlimit),
    MODULES,
    Setting(
        _logging,
        lambda key: f"logging.getLogger({repr(key[0]) if key[0] else ''}).{key[1]}",
        _put_logging,
        counts=_configures,
        absent=_as_new,
        texts=_logging_texts,
        sources=_logging_sources,
        covers=lambda: [
            each for logger in _loggers().values() for each in (logger, logger.manager)
        ],
    ),
    single(
        "warnings.filters",
        lambda: tuple(_filters()),
        _put_filters,
        texts=_traffic,
        covers=lambda: [_filters()],
        per_thread=bool(getattr(sys.flags, "context_aware_warnings", False)),
    ),
    Setting(
        _GlobalGenerator().read,
        str,
        lambda _, state: _modules["random"]._inst.setstate(state),
        counts=was_there,
        is_routine=lambda old, new: is_drawn_from(old[1], new[1]),
        texts=another_state,
        covers=lambda: [vars(_modules["random"]).get("_inst")] if "random" in _modules else [],
        sources=_random_sources,
        whole=_RANDOM,
    ),
    Setting(
        _variables,
        lambda variable: f"ContextVar({variable.name!r}).get()",
        ContextVar.set,
        lambda _, value: value is not MISSING,  # only the token of its first `set` unsets one
        followed=True,
        per_thread=True,
    ),
    Setting(
        _decimal,
        lambda name: f"decimal.getcontext().{name}",
        _put_decimal,
        absent=_as_imported,
        covers=_decimal_contexts,
        sources=_context_in_force,
        per_thread=True,
    ),
    Setting(
        lambda: dict(zip(_SIGNALS, _handlers(), strict=True)),
        lambda number: f"signal.getsignal(signal.{_SIGNALS[number]})",
        _signal.signal,
        lambda _, handler: (
            handler is not None and threading.current_thread() is threading.main_thread()
        ),
        texts=lambda old, new: (
            _ACTIONS.get(id(old)) or preview(old),
            _ACTIONS.get(id(new)) or preview(new),
        ),
        sources=_handlers,
    ),
    Setting(
        _threads,
        lambda key: f"thread {key[1]!r}",
        counts=lambda _, old, new: old is MISSING,
        texts=lambda *_: ("", "left running"),
        outside=True,
    ),
)

LIBRARY = Library(settings=_SETTINGS)
