"""`warnings`. Filters decide at the moment of a warning, and what they let through is output."""

import _warnings
import sys
import warnings
from collections.abc import Callable
from functools import partial
from operator import index
from types import BuiltinFunctionType, FrameType
from typing import Any, NamedTuple

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import MISSING, NONE, Node, Op, const
from sideeffect.graph.preview import name_of_type
from sideeffect.interpreter.boundary.callbacks import reenter, tracing
from sideeffect.interpreter.boundary.listeners import has_told
from sideeffect.interpreter.language import exceptions
from sideeffect.interpreter.language.frame_views import stack_views
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.memory import QUIET
from sideeffect.interpreter.own_code import OUR_FILES
from sideeffect.interpreter.process import warning_interception
from sideeffect.interpreter.process.warning_interception import active_filters, settings
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules import Args, Kwargs, Library, Models
from sideeffect.rules.context import Warned
from sideeffect.rules.log import Log
from sideeffect.rules.vocabulary import KEEP, WRITE, changes

models = Models()

_OWNER = const(object(), "warnings")
_REGISTRIES_LOG = Log(None, _OWNER, old=True)
_DECIDES = ("abc", "warnings", "_py_warnings", "importlib*", "_frozen_importlib*")
_HOOKS = ("_showwarnmsg", "_showwarnmsg_impl", "showwarning", "formatwarning", "_formatwarnmsg")
_ONE = const(1)
_NO_PREFIXES = const(())
_SKIPS_FILES = "skip_file_prefixes" in (_warnings.warn.__text_signature__ or "")  # type: ignore[attr-defined]


class Origin(NamedTuple):
    """Where a warning is from. Its registry is that of the globals `space`, if there are any."""

    file: Any
    line: int
    module: Any
    space: dict[str, Any] | None = None


_Warning = tuple[str, type, Origin]
"""The text, the category and the origin of a warning."""


class _State:
    """What one run knows of its warnings."""

    def __init__(self) -> None:
        self.changed_filters = False
        self.registries: dict[int, Node] = {}
        """The copies that are marked in place of modules' registries, by `id` of their globals."""
        self.unshown: object = None
        """The last `WarningMessage` that C code made, until it is shown."""
        self.deferred: dict[object, _Warning] = {}


def _module() -> Node:
    return const(sys.modules.get("warnings", warnings), "warnings")


def _action(text: str, category: type, origin: Origin) -> str:
    for item in active_filters():
        if item is warning_interception.FILTER:
            continue
        action, message, wanted, module, line = item
        fits = _matches(message, text) and _matches(module, origin.module)
        if fits and issubclass(category, wanted) and line in (0, origin.line):
            return action  # type: ignore[no-any-return]
    return settings().get("defaultaction", "default")  # type: ignore[no-any-return]


def _matches(pattern: Any, text: str) -> bool:
    return pattern is None or bool(pattern == text if type(pattern) is str else pattern.match(text))


class _ProbeWarning(Warning):
    pass


def _version() -> object:
    """C keeps a count of the changes to the filters, and shows it only by stamping a registry."""
    registry: dict[Any, Any] = {}
    filters = active_filters()
    ignored = ("ignore", None, _ProbeWarning, None, 0)
    try:
        filters.insert(0, ignored)
        _warnings.warn_explicit("", _ProbeWarning, "", 0, "", registry)
    finally:
        if ignored in filters:
            filters.remove(ignored)
    return registry["version"]


def _decide(
    registry: dict[object, object] | None, text: str, category: type, origin: Origin
) -> str:
    """Marks the registry as CPython would. The verdict "once" is left to the global registry."""
    key = (text, category, origin.line)
    if registry is not None and _is_marked(registry, key):
        return "ignore"
    action = _action(text, category, origin)
    if action in ("error", "ignore"):
        return action
    if action in ("always", "all"):
        return "show"
    if action not in ("default", "module", "once"):
        return "unknown"
    if registry is None:
        return "once" if action == "once" else "show"
    registry[key] = True
    if action == "default":
        return "show"
    return _first_time(registry, text, category, *(() if action == "once" else (0,)))


def _first_time(registry: dict[object, object], *key: object) -> str:
    if _is_marked(registry, key):
        return "ignore"
    registry[key] = True
    return "show"


def _is_marked(registry: dict[object, object], key: object) -> bool:
    if registry.get("version") != (version := _version()):
        registry.clear()
        registry["version"] = version
    return bool(registry.get(key))


def _registry_of(origin: Origin) -> dict[Any, Any] | None:
    return None if origin.space is None else origin.space.setdefault("__warningregistry__", {})


def _mark(text: str, category: type, origin: Origin) -> None:
    _decide(_registry_of(origin), text, category, origin)


def _issue_late(message: Any, category: Any, origin: Origin, source: object) -> None:
    _warnings.warn_explicit(message, category, *origin[:3], _registry_of(origin), None, source)


class _NoErrorLog(Log):
    """Filters may change before the commit, so long as they make no error of a deferred warning."""

    __slots__ = ()

    def observe(self) -> list[object]:
        return [_action(*warning) == "error" for warning in self.target.values()]


def _rewritten(m: Machine, space: dict[str, object], names: tuple[str, ...]) -> bool:
    log = m.record.logs.get(id(space))
    saved = {} if log is None else log.saved
    return any(name in saved and saved[name] is not space.get(name, MISSING) for name in names)


def _has_own_settings(m: Machine) -> bool:
    """Whether the call has changed what becomes of a warning."""
    return (
        m.state(_State).changed_filters
        or id(active_filters()) in m.record.changed
        or _rewritten(m, settings(), ("filters", "defaultaction", *_HOOKS))
        or _rewritten(m, vars(sys), ("stderr",))
        or id(sys.stderr) in m.retry_state.written
    )


def issue(
    m: Machine, message: Node, category: Node, origin: Origin, source: Node, registry: Node = NONE
) -> Node:
    if is_subclass(type(message.value), Warning):
        text, category = m.call(const(str), (message,)), const(type(message.value))
    else:
        text, message = message, m.call(category, (message,))
    if not settings().keys() >= {"filters", "onceregistry", "_showwarnmsg", "_filters_mutated"}:
        m.refuse(Code.INTROSPECTION, "a part of the warnings module has been deleted")
    m.state(Warned).count += 1
    own = _has_own_settings(m) or registry.value is not None
    if origin.space is not None:
        real = origin.space.get("__warningregistry__")
        shadows = m.state(_State).registries
        if id(origin.space) not in shadows:
            shadows[id(origin.space)] = m.make(dict, const(real if type(real) is dict else ()))
        registry = shadows[id(origin.space)]
    with m.quietly():
        rule = changes(WRITE, KEEP, KEEP, KEEP, trusts=_DECIDES)
        verdict = m.native(_decide, rule, (registry, text, category, const(origin)), {}).value
        if verdict == "once":
            own, registry = True, m.get_attr(_module(), "onceregistry")
            verdict = m.native(_first_time, rule, (registry, text, category), {}).value
    if verdict == "unknown":
        m.refuse(Code.INTROSPECTION, "a warning meets a filter with an unknown action")
    if verdict == "error":
        _rely_on_filters(m)
        raise exceptions.thrown(m, exceptions.instance_of(m, message, "a warning is no exception"))
    warning = (text.value, category.value, origin)
    show = partial(_show, m, message, category, origin, source, warning)
    defer = partial(_defer, m, (message.value, category.value, origin, source.value), warning)
    if verdict == "ignore":
        if own:
            _rely_on_filters(m)
        else:
            defer()
        return NONE
    _deliver(m, own, show, defer, category.value, text.value)
    return NONE


def _deliver(
    m: Machine, own: bool, show: Callable[[], object], defer: Callable[[], object], *what: Any
) -> None:
    count, hook = len(m.record.writes), _hook()
    if own:
        with m.quietly():
            show()
    elif hook is None:
        m.written_streams[id(sys.stderr)] = const(sys.stderr)
        defer()
    else:
        m.tell(const(hook), show, defer)
    if has_told(m, count):
        category, text = what
        m.record_output(_OWNER, f"{name_of_type(category)}: {text if type(text) is str else '?'}")


def _hook() -> object:
    """What is told of warnings in place of `sys.stderr`, if anything is."""
    if settings().get("showwarning") is not settings().get("_showwarning_orig"):
        return settings().get("showwarning")
    if "_get_context" in settings() and (log := settings()["_get_context"]().log) is not None:
        return log  # where `catch_warnings` records, with context-aware warnings
    recorder = settings().get("_showwarnmsg_impl")
    return recorder if type(recorder) is BuiltinFunctionType else None


def _rely_on_filters(m: Machine) -> None:
    filters = m.load(Op.ATTR, _module(), settings(), "filters")
    if filters is not None and filters.value is not active_filters():
        filters = m.call(m.get_attr(_module(), "_get_filters"))
    if filters is not None:
        m.read_all(filters)


def _show(
    m: Machine,
    message: Node,
    category: Node,
    origin: Origin,
    source: Node,
    warning: _Warning,
) -> None:
    _rely_on_filters(m)
    fields = (message, category, const(origin.file), const(origin.line), NONE, NONE, source)
    shown = m.call(m.get_attr(_module(), "WarningMessage"), fields)
    m.call(m.get_attr(_module(), "_showwarnmsg"), (shown,))
    if origin.space is not None:
        m.record_call(_REGISTRIES_LOG, (const(_mark), _OWNER), (_mark, *warning))


@models.override("warnings _py_warnings", "WarningMessage.__init__")
def _new_message(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> None:
    """C code makes one for a warning that was not overheard."""
    if len(args) > 3 and args[0].op is Op.FOREIGN and not vars(args[0].value):
        m.unguarded("issues a warning")
        if type(args[3].value) is str and args[3].value.startswith(OUR_FILES):
            warning_interception.missed(m)
        m.record.new[id(args[0].value)] = m.state(_State).unshown = args[0].value


@models.override("warnings _py_warnings", "_showwarnmsg")
def _show_for_c(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """A warning with a location of its own, as from `compile`, that CPython has let through."""
    state = m.state(_State)
    shown: Any = state.unshown
    state.unshown = None
    if len(args) != 1 or args[0].value is not shown:
        return None
    text = m.call(const(str), (m.get_attr(args[0], "message"),)).value
    late = partial(m.record_output, _OWNER, "", (function.value, shown), QUIET)
    show = partial(m.trace, function, args, kwargs)
    _deliver(m, _has_own_settings(m), show, late, shown.category, text)
    return NONE


def _defer(m: Machine, arguments: tuple[object, ...], warning: _Warning) -> None:
    deferred = m.state(_State).deferred
    if not deferred:
        m.keep(_NoErrorLog(deferred, const(None, "warnings.filters"), True))
    text, category, origin = warning
    deferred[id(text), id(category), origin[:2]] = warning
    m.record_output(_OWNER, "", (_issue_late, *arguments), QUIET)


def _origin_of(frame: FrameType | None) -> Origin:
    space = vars(sys) if frame is None else frame.f_globals
    name = space.get("__name__", "<string>")
    module = name if name is None or type(name) is str else "<string>"
    if frame is None:
        return Origin(*_NO_FRAME, module, space)
    return Origin(frame.f_code.co_filename, frame.f_lineno, module, space)


_NO_FRAME = ("<sys>", 0) if hasattr(warnings, "deprecated") else ("sys", 1)


def _is_internal(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return "importlib" in file and "_bootstrap" in file


def _caller(m: Machine, level: int, skipped: tuple[str, ...] = ()) -> Origin:
    frames = stack_views(m)
    if level > 1 and frames and not _is_internal(frames[0]):
        frames[1:] = [
            frame
            for frame in frames[1:]
            if not (_is_internal(frame) or frame.f_code.co_filename.startswith(skipped))
        ]
    return _origin_of(next(iter(frames[max(level, 1) - 1 :]), None))


@models.of("_warnings", "warn")
def _warn(
    m: Machine,
    function: Callable[..., object],
    /,
    message: Node,
    category: Node = NONE,
    stacklevel: Node = _ONE,
    source: Node = NONE,
    *,
    skip_file_prefixes: Node = _NO_PREFIXES,
) -> Node:
    skipped = skip_file_prefixes.value
    if skip_file_prefixes is not _NO_PREFIXES and not (
        _SKIPS_FILES and type(skipped) is tuple and all(type(item) is str for item in skipped)
    ):
        m.fail(function, message, skip_file_prefixes=skip_file_prefixes)
    level = m.call(const(index), (stacklevel,)).value
    if is_subclass(type(message.value), Warning):
        category = const(type(message.value))
    elif category.value is None:
        category = const(UserWarning)
    elif not (is_subclass(type(category.value), type) and is_subclass(category.value, Warning)):
        m.fail(function, message, category)
    origin = _caller(m, max(level, 2) if skipped else level, skipped)
    return NONE if origin.module is None else issue(m, message, category, origin, source)


@models.of("_warnings", "warn_explicit")
def _warn_explicit(
    m: Machine,
    function: Callable[..., object],
    /,
    message: Node,
    category: Node,
    filename: Node,
    lineno: Node,
    module: Node | None = None,
    registry: Node = NONE,
    module_globals: Node = NONE,
    source: Node = NONE,
) -> Node:
    file, line = filename.value, lineno.value
    if type(file) is not str or type(line) is not int or type(registry.value) not in _REGISTRIES:
        m.refuse(Code.INTROSPECTION, "`warn_explicit` is given unusual arguments")
    if type(module_globals.value) not in _REGISTRIES:
        m.fail(function, message, category, filename, lineno, module_globals=module_globals)
    if module_globals.value:
        m.refuse(Code.INTROSPECTION, "`warn_explicit` would ask a module's loader for its source")
    name = (file.removesuffix(".py") if file else "<unknown>") if module is None else module.value
    if name is None:
        return NONE
    return issue(m, message, category, Origin(file, line, name), source, registry)


_REGISTRIES = (dict, type(None))


@models.of("_warnings", "_filters_mutated _filters_mutated_lock_held")
def _filters_mutated(m: Machine, _: object, /) -> Node:
    """This only lets warnings show once more, and cannot be undone."""
    m.state(_State).changed_filters = True
    settings()["_filters_mutated"]()
    m.record_output(_OWNER, "", (settings()["_filters_mutated"],), QUIET)
    return NONE


@models.of("_warnings", "_acquire_lock _release_lock")
def _lock(m: Machine, _: object, /) -> Node:
    return NONE


@models.override("warnings _py_warnings", "catch_warnings.__enter__ catch_warnings.__exit__")
def _catch(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """It puts back all that it changes."""
    m.unguarded("catches warnings")
    with m.quietly():
        return m.trace(function, args, kwargs)


def overheard(category: type, text: object, module: object) -> bool:
    """Issue a warning for C code. False leaves it to the ordinary filters."""
    m = tracing()
    if m is None or category is _ProbeWarning:
        return False
    frame: FrameType | None = sys._getframe(2)
    level = 0
    while frame is not None and frame.f_globals.get("__name__") != module:
        level += frame.f_code.co_filename.startswith(OUR_FILES)
        frame = frame.f_back
    if frame is None:  # as from `compile`, which names a file of its own
        return False
    ours = frame.f_code.co_filename.startswith(OUR_FILES)

    def work() -> None:
        m.unguarded("issues a warning")
        origin = _caller(m, level + 1) if ours else _origin_of(frame)
        issue(m, const(text), const(category), origin, NONE)

    reenter(m, work)
    return True


LIBRARY = Library(models=models)
