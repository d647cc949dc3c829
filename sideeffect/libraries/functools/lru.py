"""`functools.lru_cache`. A dry run keeps its changes beside the cache, for the commit to make."""

from collections import OrderedDict
from collections.abc import Callable
from itertools import islice
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.installed import is_installed
from sideeffect.graph.nodes import ATOMS, MISSING, NONE, Node, const
from sideeffect.graph.preview import preview
from sideeffect.libraries.functools.lru_state import Entry, Filler, info_of, key_of, parts_of
from sideeffect.rules import Action, Args, Context, Kwargs, Log, Models
from sideeffect.rules.helpers import cell_of, is_standard
from sideeffect.rules.log import QUIET
from sideeffect.rules.vocabulary import KEEP, SHOW, builds

models = Models()
_OWNER = "functools._lru_cache_wrapper"
_HASHES = builds(KEEP, SHOW)


class _Key:
    """Hashes a key once, as the wrapper does, and finds the equal key that a table holds."""

    __slots__ = ("found", "hash", "value")

    def __init__(self, value: object) -> None:
        self.value = value
        self.hash = hash((*value,) if type(value) is tuple else value)  # a tuple may cache its own
        self.found: object = MISSING

    def __hash__(self) -> int:
        return self.hash

    def __eq__(self, other: object) -> bool:
        other = other.value if type(other) is _Key else other
        same = other is self.value or bool(other == self.value)
        self.found = other if same else MISSING
        return same


class CacheLog(Log):
    """The cache as the program sees it: the real entries, unless `cleared`, and then `added`.

    A bounded cache has only those that are still in `order`, which goes by the `id` of their keys.
    The standard library's own caches are `private`: they hold the results of pure functions, so
    they make no commit stale and no undo has to empty them.
    """

    def __init__(self, target: object, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.parts = parts = parts_of(target)
        self.hits, self.misses, self.limit, _ = self.info = info_of(target)
        parameters = vars(target).get("cache_parameters")
        self.typed = is_standard(parameters) and bool(cell_of(parameters, "typed"))
        self.filler = Filler(target, parts, self.typed)
        self.private = is_standard(self.filler.function)
        keys, results = parts.links[::2], parts.links[1::2]
        self.order = OrderedDict(zip(map(id, keys), zip(keys, results, strict=True), strict=True))
        self.added: dict[_Key, Entry] = {}
        self.asked: dict[_Key, None] = {}
        self.cleared = False
        self.before: tuple[Any, list[Entry] | None] | None = None

    def find(self, value: object) -> tuple[_Key, Entry | None]:
        key = _Key(value)
        entry = self.added.get(key)
        if entry is None and not self.cleared:
            self.asked[key] = None
            found = self.parts.table.get(key, MISSING)
            entry = None if found is MISSING else (key.found, found)
        if entry is not None and self.limit is not None:
            entry = self.order.get(id(entry[0]))
        return key, entry

    def add(self, key: _Key, result: object) -> None:
        entry = self.added[key] = (key.value, result)
        if self.limit is not None:
            self.order[id(key.value)] = entry
            if len(self.order) > self.limit:
                self.order.popitem(last=False)
                self.whole = True

    def size(self) -> int:
        if self.limit is not None:
            return len(self.order)
        return len(self.added) + (0 if self.cleared else self.info.currsize)

    def stored(self) -> list[Entry]:
        return list((self.added if self.limit is None else self.order).values())

    def _entries(self) -> list[Entry]:
        parts = parts_of(self.target)
        if self.limit is None:
            return list(parts.table.items())
        return list(zip(parts.links[::2], parts.links[1::2], strict=True))

    def observe(self) -> list[object]:
        if self.private:
            return []
        table = self.parts.table
        counts = info_of(self.target) if self.whole else ()
        if self.limit is None:
            return [*counts, *(table.get(key, MISSING) for key in self.asked)]
        results = {id(key): result for key, result in self._entries()}
        # What a miss will push out depends on how full the cache is.
        crowded = len(results) + len(self.added) > self.limit
        return [
            *counts,
            crowded,
            *(results.get(id(key.found)) if key in table else MISSING for key in self.asked),
        ]

    def prepare_commit(self) -> None:
        if not self.private:
            # An undo may forget later uses of a library's cache, but not of the user's own.
            function = self.filler.function
            self.whole |= function is None or not is_installed(function.__code__.co_filename)
            only_grows = self.limit is None and not self.cleared
            self.before = info_of(self.target), None if only_grows else self._entries()

    def undo(self) -> None:
        if self.before is not None:
            info, entries = self.before
            if entries is None:
                entries = list(islice(self.parts.table.items(), info.currsize))
                self.before = info, entries
            self.filler.rebuild(entries, info.hits, info.misses)


def _find(cx: Context, log: CacheLog, value: object) -> tuple[_Key, Entry | None]:
    """The commit hashes the key again, so a `__hash__` may write only the first time."""
    arguments = (const(log, "cache"), const(value))
    for _ in range(2):
        writes, count = len(cx.writes), len(cx.new_objects)
        found: tuple[_Key, Entry | None] = cx.native(CacheLog.find, _HASHES, arguments, {}).value
        scratch = set(islice(reversed(cx.new_objects), len(cx.new_objects) - count))
        changes = (write for write in cx.writes[writes:] if not write.traits & QUIET)
        if all(id(write.owner.value) in scratch for write in changes):
            return found
    cx.refuse(
        Code.NOT_RESTORABLE,
        "hashing or comparing the arguments of a cached function has effects, "
        "which filling the cache at the commit would repeat",
    )


def _step(cx: Context, log: CacheLog, method: object, *replay: Any, traits: int = QUIET) -> None:
    if log.old:
        cx.record_call(log, (const(method), log.node), replay, traits)
    else:  # nothing will be undone, and the wrapper may outlive the call
        cx.at_end(lambda: replay[0](*replay[1:]))


@models.of(_OWNER, "__call__")
def _call(
    cx: Context, method: Callable[..., object], wrapper: Node, /, *args: Node, **kwargs: Node
) -> Node:
    log = cx.own_log(CacheLog, wrapper)
    named = {name: node.value for name, node in kwargs.items()}
    value = key_of(log.parts.mark, log.typed, tuple(node.value for node in args), named)
    entry = None if log.limit == 0 else _find(cx, log, value)[1]
    if entry is not None:
        log.hits += 1
        if log.limit is not None:
            log.order.move_to_end(id(entry[0]))
        _step(cx, log, method, log.filler.call, value, entry[1])
        return _given_out(cx, log, cx.from_c(entry[1]), args, kwargs)
    function = log.parts.function
    rule = None if log.filler.function else cx.registry.rule_for(function)
    if not (log.filler.function or (rule is not None and rule.action is Action.PURE)):
        _refuse_filling(cx)
    log.misses += 1
    result = None
    try:
        result = cx.call(cx.from_c(function), args, kwargs)
    finally:
        if result is None and log.filler.function:
            _step(cx, log, method, log.filler.miss)
    if not log.filler.function and not all(type(n.value) in ATOMS for n in (result, *args)):
        _refuse_filling(cx)
    key, entry = (None, None) if log.limit == 0 else _find(cx, log, value)
    if key is None or entry is not None:  # it keeps nothing, or an inner call has stored this key
        if log.filler.function:
            _step(cx, log, method, log.filler.miss)
    else:
        log.add(key, result.value)
        _step(cx, log, method, log.filler.call, value, result.value)
        if type(result.value) not in ATOMS:
            cx.to_c(result)
        return _given_out(cx, log, result, args, kwargs)
    return result


def _given_out(cx: Context, log: CacheLog, result: Node, args: Args, kwargs: Kwargs) -> Node:
    """All callers of a cache that outlasts the call get this one object."""
    if log.old and type(result.value) not in ATOMS and log.filler.function is not None:
        name = log.filler.function.__name__

        def title() -> str:
            named = (f"{key}={preview(node.value)}" for key, node in kwargs.items())
            return f"{name}({', '.join([*(preview(node.value) for node in args), *named])})"

        cx.share(result, None if log.private else title)
    return result


def _refuse_filling(cx: Context) -> None:
    cx.refuse(
        Code.NOT_RESTORABLE,
        "a cached callable is not a Python function, so its cache cannot be filled "
        "at the commit without calling it again",
        "Cache a function that calls it.",
    )


@models.of(_OWNER, "cache_info")
def _info(cx: Context, _: object, wrapper: Node, /) -> Node:
    log = cx.own_log(CacheLog, wrapper)
    log.whole, log.private = True, False
    info = log.info._replace(hits=log.hits, misses=log.misses, currsize=log.size())
    return cx.foreign(info, "cache_info", wrapper)


@models.of(_OWNER, "cache_clear")
def _clear(cx: Context, method: Callable[..., object], wrapper: Node, /) -> Node:
    log = cx.own_log(CacheLog, wrapper)
    log.cleared, log.hits, log.misses = True, 0, 0
    log.added.clear()
    log.order.clear()
    _step(cx, log, method, method, wrapper.value, traits=QUIET * log.private)
    return NONE
