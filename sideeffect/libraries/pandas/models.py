"""pandas' descriptors, and the questions that it asks about who else holds an object.

A trace keeps every value alive, so real weak references and reference counts would mislead it.
Whatever changes a frame passes through one of these models first.
"""

from sys import modules
from typing import Any

from sideeffect.graph.nodes import FALSE, NONE, TRUE, Node, const
from sideeffect.libraries.pandas.compiled import INTERNALS, LIBS
from sideeffect.rules import Args, Context, Kwargs, Log, Models
from sideeffect.rules.context import Thrown
from sideeffect.rules.helpers import quiet

models = Models()

_CACHED, _AXIS = f"{LIBS}.properties.CachedProperty", f"{LIBS}.properties.AxisProperty"
_ABSENT = const(object())
_MANY = const(100)
"""More references than pandas would take for those of a temporary."""


@models.of(_CACHED, "__get__")
def _get_cached(cx: Context, _: object, cached: Node, owner: Node, cls: Node = NONE, /) -> Node:
    """What is cached follows from what cannot change, so a fill makes no commit stale."""
    if owner.value is None:
        return cached
    cx.between_changes()
    cache = cx.find_attr(owner, "_cache")
    if cache is None or cache.value is None:
        cache = cx.call(const(dict))
        try:
            with cx.quietly():
                cx.call(const(setattr), (owner, const("_cache"), cache))
        except Thrown as thrown:
            if issubclass(type(thrown.node.value), AttributeError):
                return cached
            raise
    if cx.logged(cache.value) is None and type(cache.value) is dict:
        cx.log_as_cache(cache)
    name = const(cached.value.name)
    found = cx.call(const(dict.get), (cache, name, _ABSENT))
    if found.value is _ABSENT.value:
        found = cx.call(cx.field(cached, "fget"), (owner,))
        with cx.quietly():
            cx.call(const(dict.__setitem__), (cache, name, found))
    return found


@models.stand_in(_CACHED, "__set__")
def _set_cached(cached: Any, owner: object, value: object, /) -> None:
    raise AttributeError("Can't set attribute")


@models.of(_AXIS, "__get__")
def _get_axis(cx: Context, _: object, axis: Node, owner: Node, cls: Node = NONE, /) -> Node:
    if owner.value is None:
        return axis
    cx.between_changes()
    axes = cx.get_attr(cx.get_attr(owner, "_mgr"), "axes")
    return cx.call(const(list.__getitem__), (axes, const(axis.value.axis)))


@models.of(_AXIS, "__set__")
def _set_axis(cx: Context, _: object, axis: Node, owner: Node, labels: Node, /) -> Node:
    cx.between_changes()
    cx.call(cx.get_attr(owner, "_set_axis"), (const(axis.value.axis), labels))
    return NONE


def _sharers(references: Any) -> list[object]:
    """The blocks and indexes that show one array, as often as each is listed."""
    referents = (reference() for reference in references.referenced_blocks)
    return [each for each in referents if each is not None]


class _Unshared(Log):
    """The call took an array for unshared, and may have written into it where pandas would copy."""

    __slots__ = ("own",)

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.own: Any = {}

    def observe(self) -> list[object]:
        return [sum(id(each) not in self.own for each in _sharers(self.target)) > 1]


@models.of(f"{INTERNALS}.BlockValuesRefs", "has_reference")
def _has_reference(cx: Context, _: object, references: Node, /) -> Node:
    """Copy-on-write asks this. The answer decides whether NumPy's views see a write."""
    sharers = _sharers(references.value)
    if len(sharers) > 1 and sum(map(cx.in_use(sharers).__contains__, map(id, sharers))) > 1:
        return TRUE
    cx.own_log(_Unshared, references).own = cx.new_objects
    return FALSE


@models.of(f"{LIBS}.json {LIBS}._ujson", "ujson_dumps")
def _to_json(cx: Context, _: object, /, *args: Node, **kwargs: Node) -> None:
    """It crashes if `column_arrays` raises, as a callback that comes as a surprise would."""
    manager = getattr(modules.get("pandas.core.internals.managers"), "BlockManager", None)
    if manager is not None:
        cx.expect_call(getattr(vars(manager).get("column_arrays"), "fget", None))


@models.of("sys", "getrefcount")
def _count_references(cx: Context, _: object, subject: Node, /) -> Node | None:
    """pandas asks this to warn of a chained assignment, whose target no variable holds."""
    if not str(cx.caller_globals().get("__name__")).startswith("pandas.core."):
        return None
    cx.between_changes()
    return _MANY if cx.in_use([subject.value], by_callers=True) else const(1)


@models.override("pandas._config.config", "set_option _set_option_impl")
def _set_option(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """`option_context`, which showing a frame enters, puts back all that it sets."""
    return quiet(cx, function, args, kwargs) if cx.at.function == "option_context" else None


@models.override("pandas.util._exceptions", "find_stack_level")
def _find_stack_level(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """It notes the package's folder in globals at its first call."""
    return quiet(cx, function, args, kwargs)
