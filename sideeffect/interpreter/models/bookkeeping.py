"""The standard library's own caches, which no program means as an effect."""

from typing import Any

from sideeffect.graph.nodes import ATOMS, Node
from sideeffect.graph.preview import full_name
from sideeffect.interpreter.boundary.callees import override
from sideeffect.interpreter.language.calls import Args, Kwargs
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import enter, quietly
from sideeffect.interpreter.process.patches import unpatched
from sideeffect.rules.rule import EVERYTHING, Result
from sideeffect.rules.vocabulary import IMPORTS, KEEP, REGEX, observes, value

_COMPILES = value(rest=KEEP, trusts=(*REGEX, "types", *IMPORTS))
_READS_SOURCE = observes(result=Result.ANY, trusts=EVERYTHING)._replace(rest=KEEP)
_DEBUG = 128


@override("re", "_compile")
def _compile(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """The pattern stays in the cache. One that warns does not, or it would never warn again."""
    kinds = [m.type_of(node) for node in args]
    if kwargs or not all(kind in ATOMS or full_name(kind) in _OF_RE for kind in kinds):
        return None
    flags = m.pin(args[-1])
    if not isinstance(flags, int) or int.__and__(flags, _DEBUG):
        return None
    count = m.notes.get("warnings", 0)
    try:
        return m.native(unpatched(m.pin(function)), _COMPILES, args, {})
    finally:
        if m.notes.get("warnings", 0) != count:
            _forget(function.value.__globals__, args[0].value)


_OF_RE = ("re.Pattern", "re.RegexFlag")


def _forget(space: dict[str, Any], pattern: object) -> None:
    for cache in (space["_cache"], space.get("_cache2", {})):
        for key in [key for key in cache if key[1] is pattern]:
            del cache[key]


@override("linecache", "getlines updatecache checkcache lazycache")
def _source_lines(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """Source files are read for real, as an import reads them, and their lines stay cached."""
    m.unguarded("reads source lines")
    return m.native(unpatched(function.value), _READS_SOURCE, args, kwargs)


@override("re", "_compile_repl purge")
@override("enum", "Flag._missing_")
@override("copyreg", "_slotnames")
@override("functools", "singledispatch.<locals>.dispatch")
@override("logging", "Manager.getLogger Manager._clear_cache _addHandlerRef")
@override("logging", "_register_at_fork_reinit_lock")
@override("_weakrefset", "_IterationGuard.__enter__ _IterationGuard.__exit__")
def _keeps_books(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node:
    with quietly(m):
        return enter(m, function, args, kwargs)
