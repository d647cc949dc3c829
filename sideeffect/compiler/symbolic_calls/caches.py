"""`functools.cache` and `lru_cache`. A guard tells a hit from a miss, and the restore counts it."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from sideeffect.compiler.call_table import substitutes
from sideeffect.compiler.keys import require_key
from sideeffect.compiler.mappings import ABSENT
from sideeffect.graph.nodes import MISSING, Node, Op, Write, const
from sideeffect.interpreter.signals import Thrown
from sideeffect.libraries.functools.lru_state import Filler, info_of, key_of, parts_of
from sideeffect.rules.helpers import cell_of, is_standard

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

WRAPPER: Any = type(lru_cache(id))


class _Cache:
    """What generated code does with one wrapper."""

    def __init__(self, wrapper: Any) -> None:
        self.wrapper = wrapper
        self.parts = parts_of(wrapper)._replace(links=[])
        self.limit = info_of(wrapper).maxsize
        parameters = vars(wrapper).get("cache_parameters")
        self.typed = is_standard(parameters) and bool(cell_of(parameters, "typed"))
        self.filler = Filler(wrapper, self.parts, self.typed)

    def key(self, names: tuple[str, ...], *values: object) -> object:
        split = len(values) - len(names)
        named = dict(zip(names, values[split:], strict=True))
        return key_of(self.parts.mark, self.typed, values[:split], named)

    def peek(self, key: object) -> object:
        if self.limit is None or key not in self.parts.table:
            return self.parts.table.get(key, MISSING)
        links = parts_of(self.wrapper).links
        return links[2 * links[::2].index(key) + 1]

    def has_room(self, count: int) -> bool:
        return self.limit is None or len(self.parts.table) + count <= self.limit


class _Caches(dict[int, tuple[_Cache, list[tuple[Node, Node]]]]):
    """By the `id` of a wrapper: its helper, and the keys and results that the segment adds."""


@substitutes(WRAPPER.__call__)
def _call(m: "JitMachine", _: object, wrapper: Node, /, *args: Node, **kwargs: Node) -> Node:
    real, given = m.pin(wrapper), (*args, *kwargs.values())
    cache, added = m.state(_Caches).setdefault(id(real), (_Cache(real), []))
    if cache.limit == 0 or cache.filler.function is None:
        m.unguarded("calls a cache that keeps nothing, or is not of a Python function")
    if not all(require_key(m, node) for node in given):
        m.unguarded("calls a cached function with an argument that is no plain key")
    key = m.ask(cache.key, const(tuple(kwargs)), *given)
    if added and not m.test(m.ask(cache.has_room, const(len(added)))):
        m.unguarded("calls a cached function again, after a call that may push an entry out")
    result = next((result for other, result in added if _is_equal(m, key, other)), None)
    if result is None:
        result = m.add(Op.MAKE, cache.peek(key.value), (const(cache.peek), key), ())
        m.old_nodes.add(result)
    if not m.is_(result, ABSENT):
        _restore(m, real, (const(real), *given), tuple(kwargs))
        return result
    try:
        result = m.call(const(cache.parts.function), args, kwargs)
    except Thrown:
        _restore(m, real, (const(cache.filler.miss),))
        raise
    added.append((key, result))
    _restore(m, real, (const(cache.filler.call), key, result))
    return result


def _is_equal(m: "JitMachine", key: Node, other: Node) -> bool:
    is_equal = bool(key.value == other.value)
    m.holds(key, "==", other, is_equal)
    return is_equal


def _restore(
    m: "JitMachine", wrapper: object, call: tuple[Node, ...], names: tuple[str, ...] = ()
) -> None:
    m.add_write(Write(Op.MUTATE, call, names, m.at, m.site, const(wrapper), id(wrapper)))
