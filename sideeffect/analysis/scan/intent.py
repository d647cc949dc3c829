"""Signs that a change to an argument is meant, read from names and docstrings."""

import ast
import re

from sideeffect.analysis.scan.syntax import Definition
from sideeffect.analysis.source.values import words

_CHANGING_VERBS = words(
    "add advance annotate append apply assign attach bind clear consume del delete discard drain "
    "drop enrich extend fill handle inject inplace insert install link mark modify move mutate "
    "patch pop populate prune push put record register remove replace reset set setup shuffle "
    "swap take update visit write"
)
_FILLED_IN = words(
    "acc accumulator buf buffer cache collector context ctx dest destination dst env environ "
    "errors heap into kw kwargs kwds lines memo namespace node ns out output parser path queue "
    "registry request response result results scope seen session stack state stream target tokens "
    "visited"
)
_CHOOSES = words("copy in_place inplace")
_SAYS_SO = re.compile(
    r"in[- ]?place|modif(y|ie[sd])|mutat|destructive|side[- ]effect|consum|populat"
    r"|(is|are|be|get|gets) (changed|updated|filled|altered|removed|added)"
    r"|new (\w+ ){1,2}(is|will be) created",
    re.IGNORECASE,
)
_DENIES = re.compile(r"(not|never|without|n't|no)\s+(\w+\s+){0,2}(" + _SAYS_SO.pattern + ")", re.I)
_MEMORIES = re.compile(r"cache|memo|regist|instances|intern|pool|seen|singleton", re.IGNORECASE)


def _words_in(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def is_memory(name: str) -> bool:
    """Whether the name is that of a container which is there to outlive a call."""
    return bool(_MEMORIES.search(name))


def is_declared(definition: Definition) -> bool:
    """Whether a function's docstring says that it changes something, or its caller chooses."""
    given = definition.args
    names = {each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)}
    text = _DENIES.sub("", ast.get_docstring(definition) or "")
    return bool(_SAYS_SO.search(text)) or not names.isdisjoint(_CHOOSES)


def is_meant(definition: Definition, parameter: str) -> bool:
    """Whether a caller would expect the function to change this argument."""
    return (
        not _CHANGING_VERBS.isdisjoint(_words_in(definition.name))
        or not _FILLED_IN.isdisjoint(_words_in(parameter)[-1:])
        or definition.name.endswith("into")
        or parameter[0] == "_"
        or is_memory(parameter)
        or is_declared(definition)
    )
