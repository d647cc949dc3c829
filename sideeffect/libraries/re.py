"""`re`."""

from typing import Any

from sideeffect.graph.nodes import ATOMS, Node
from sideeffect.graph.preview import full_name
from sideeffect.rules import Args, Context, CType, Inert, Kwargs, Library, Models, Result, Static
from sideeffect.rules.context import Warned
from sideeffect.rules.helpers import quiet
from sideeffect.rules.rule import MODELLED, VALUE, Table, mutates, pure
from sideeffect.rules.vocabulary import CALL, IMPORTS, KEEP, MEASURES, PEEK, REGEX, builds, value

models = Models()
_IMMUTABLE = pure(rest=KEEP)

_COMPILES = value(rest=KEEP, trusts=(*REGEX, "types", *IMPORTS))
_DEBUG = 128


@models.override("re", "_compile")
def _compile(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """The pattern stays in the cache. One that warns does not, or it would never warn again."""
    kinds = [cx.type_of(node) for node in args]
    if kwargs or not all(kind in ATOMS or full_name(kind) in _OF_RE for kind in kinds):
        return None
    flags = cx.pin(args[-1])
    if not isinstance(flags, int) or int.__and__(flags, _DEBUG):
        return None
    count = cx.state(Warned).count
    try:
        return cx.untraced(function, _COMPILES, args, {})
    finally:
        if cx.state(Warned).count != count:
            _forget(function.value.__globals__, args[0].value)


_OF_RE = ("re.Pattern", "re.RegexFlag")


def _forget(space: dict[str, Any], pattern: object) -> None:
    for cache in (space["_cache"], space.get("_cache2", {})):
        for key in [key for key in cache if key[1] is pattern]:
            del cache[key]


models.override("re", "_compile_repl purge")(quiet)


_RULES: Table = {
    "_sre": {
        "compile template": builds(),
        "ascii_iscased ascii_tolower unicode_iscased unicode_tolower getcodesize": VALUE,
    },
    "re.Pattern": {
        "match fullmatch search finditer scanner": builds(KEEP),
        "findall split": value(KEEP),
        "sub subn": value(KEEP, CALL, repl=CALL, trusts=(*REGEX, *IMPORTS)),
        "__copy__ __deepcopy__": _IMMUTABLE,
    },
    "re.Match": {
        "start end span group __getitem__": MEASURES,
        "groups groupdict": builds(PEEK, rest=KEEP),
        "expand": value(PEEK, trusts=(*REGEX, *IMPORTS)),
        "__copy__ __deepcopy__": _IMMUTABLE,
    },
    "_sre.SRE_Scanner": {"match search": mutates(result=Result.CONTAINER)},
}

_STATIC = Static(
    rules={
        "re": {
            "compile escape findall finditer fullmatch match search split": VALUE,
            "sub subn": MODELLED,
        },
        # A match holds its pattern and its text, and nothing can be changed through it.
        "re.Pattern": {
            "match fullmatch search finditer scanner": value(KEEP),
            "__copy__ __deepcopy__": _IMMUTABLE._replace(result=Result.VALUE),
        },
    },
    factories={"re.compile": "re.Pattern"},
    give_iterators="re.finditer",
    common_types="re.Match re.Pattern",
    vague_methods="scanner start end expand",
)

LIBRARY = Library(
    rules=_RULES,
    types=dict.fromkeys(("re.Pattern", "re.Match"), CType(inert=Inert())),
    models=models,
    static=_STATIC,
)
