"""NumPy's handling of floating-point errors: the settings, and the handlers that C code calls."""

from collections.abc import Callable
from functools import cache, partial
from sys import modules
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Write, const
from sideeffect.rules import Args, Context, Kwargs, Log, Rule, Use
from sideeffect.rules.log import QUIET
from sideeffect.rules.rule import OBSERVES

_TELLING = ("call", "log", "print")
"""The modes in which C code tells someone of an error, and neither warns nor raises."""
_OF_SETTINGS = ("_make_extobj", "_get_extobj_dict")
_MOST_REMEMBERED = 64


class _Settings:
    """One state of the settings. NumPy 2 has an unchanging object for it, and 1.26 a list."""

    __slots__ = ("as_errors", "stored", "telling")

    def __init__(self, numpy: Any, stored: object) -> None:
        modes = numpy.geterr()
        self.stored = stored
        self.telling = {kind: mode for kind, mode in modes.items() if mode in _TELLING}
        with numpy.errstate(**{kind: "raise" for kind, mode in modes.items() if mode != "ignore"}):
            self.as_errors = _stored()


_known: dict[object, _Settings] = {}


@cache
def _variable() -> Any:
    """The context variable that holds the settings, or None in NumPy 1.26."""
    return getattr(modules.get("numpy._core._multiarray_umath"), "_extobj_contextvar", None)


def _stored() -> Any:
    variable = _variable()
    return modules["numpy"].geterrobj()[:] if variable is None else variable.get()


def _present() -> _Settings:
    """`numpy.geterr` takes longer than most operations, so it is asked once for each state."""
    variable = _variable()
    stored = _stored() if variable is None else variable.get()
    key = (stored[0], stored[1], id(stored[2])) if type(stored) is list else id(stored)
    settings = _known.get(key)
    if settings is None:
        if len(_known) > _MOST_REMEMBERED:
            _known.clear()
        settings = _known[key] = _Settings(modules["numpy"], stored)
    return settings


def raise_on_errors() -> Callable[[], object]:
    """Make each error that is not ignored an exception, until the result is called."""
    settings, variable = _present(), _variable()
    if variable is not None:
        return partial(variable.reset, variable.set(settings.as_errors))
    _put(settings.as_errors)
    return partial(_put, settings.stored)


def call_numpy(cx: Context, function: Any, rule: Rule, args: Args, kwargs: Kwargs) -> Node:
    """As `cx.native`, with the program's error handler traced if NumPy calls it."""
    telling = _present().telling
    if not telling or getattr(function, "__name__", "") in _OF_SETTINGS:
        return cx.native(function, rule, args, kwargs)
    numpy = modules["numpy"]
    handler, prints = numpy.geterrcall(), "print" in telling.values()
    if handler is None and not prints:  # NumPy raises an error that says so
        return cx.native(function, rule, args, kwargs)
    relay = _Relay(cx, None if prints else const(handler, "numpy.geterrcall()"))
    logged = {kind: "log" for kind, mode in telling.items() if mode == "print"}
    with numpy.errstate(call=relay, **logged):
        return cx.native(function, rule, args, kwargs)


class _Relay:
    """Stands in for the handler of `numpy.seterrcall`, or with none for NumPy's own printing."""

    def __init__(self, cx: Context, handler: Node | None) -> None:
        self.cx = cx
        self.handler = handler

    def __call__(self, *args: object) -> None:
        self.cx.reenter(partial(self._tell, "__call__", args))

    def write(self, *args: object) -> None:
        self.cx.reenter(partial(self._tell, "write", args))

    def _tell(self, method: str, args: tuple[object, ...]) -> None:
        cx = self.cx
        cx.unguarded("calls NumPy's error handler")
        if self.handler is None:
            cx.refuse(
                Code.BARRIER,
                "NumPy prints a floating-point error, which can be neither undone nor put off",
                'Give `numpy.seterr` the mode "warn" in place of "print".',
            )
        cx.call(cx.get_attr(self.handler, method), [*map(const, args)])


# NumPy 1.26 keeps the settings in a list for each thread.


def _put(stored: Any) -> None:
    modules["numpy"].seterrobj(list(stored))


class _SettingsLog(Log):
    __slots__ = ("first", "writes")

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.first = _stored()
        self.writes: list[Write] = []

    def observe(self) -> list[object]:
        return list(_stored())

    def undo(self) -> None:
        if self.writes:
            _put(self.first)

    def list_if_changed(self) -> None:
        """Settings that are put back, as by `errstate`, are no effect."""
        now = _stored()
        if now[:2] != self.first[:2] or now[2] is not self.first[2]:
            for write in self.writes:
                write.traits &= ~QUIET


def _log(cx: Context) -> _SettingsLog:
    return cx.own_log(_SettingsLog, const(modules["numpy"], "numpy"))


def get_settings(cx: Context, function: object, /) -> Node:
    """Gives a copy, as `seterr` changes the list in place before it hands that back."""
    _log(cx)
    return cx.call(const(list), (cx.native(function, OBSERVES, (), {}),))


def set_settings(cx: Context, function: object, settings: Node, /) -> Node:
    log = _log(cx)
    if not log.writes:
        cx.at_end(log.list_if_changed)
    cx.native(function, OBSERVES.using(0, Use.PEEK), (settings,), {})
    log.writes.append(cx.record_call(log, (const(function), settings), (_put, _stored())))
    _put(_stored())  # or NumPy would hold the program's own list
    return NONE
