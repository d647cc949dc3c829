"""Files: a dry run reads the real disk, and writes to an overlay that only it can see.

The functions at the bottom of `os` and `io` are modelled, so `pathlib`, `shutil` and `tempfile` are
traced like any other Python. Their rules are in the descriptions of `os` and `io`, and apply to
whatever these models decline.
"""

import sys
from errno import EOPNOTSUPP
from io import TextIOWrapper
from os import strerror

from sideeffect.graph.nodes import Node, const
from sideeffect.libraries.files import calls, listing, streams
from sideeffect.rules import Args, Context, Kwargs, Library, Models, Result
from sideeffect.rules.helpers import quiet
from sideeffect.rules.rule import EVERYTHING
from sideeffect.rules.vocabulary import KEEP, observes

models = Models()
_DRAWS = observes(KEEP, result=Result.ANY, trusts=EVERYTHING)


@models.override("tempfile", "_get_candidate_names _RandomNameSequence.__next__")
def _random_name(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """Names are drawn for real, so that two dry runs neither share one nor go stale by it."""
    cx.unguarded("names a temporary file")
    return cx.untraced(function, _DRAWS, args, kwargs)


@models.override("_sitebuiltins", "Quitter.__call__")
def _quit(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """`exit()` closes standard input, which can wait for the commit."""
    cx.unguarded("closes standard input")
    if len(args) > 2 or kwargs:
        return None
    stdin = cx.get_attr(const(sys, "sys"), "stdin")
    if type(stdin.value) is not TextIOWrapper or not cx.is_old(stdin.value):
        return None
    cx.record_output(stdin, "close()", (TextIOWrapper.close, stdin.value))
    raise cx.error(SystemExit, *args[1:] or (None,))


@models.override("pathlib._os", "_ficlone")
def _clone(cx: Context, *_: object) -> None:
    """`Path.copy` tries this first, and copies the bytes where a disk cannot share them."""
    cx.unguarded("copies a file")
    raise cx.error(OSError, EOPNOTSUPP, strerror(EOPNOTSUPP))


models.override("tempfile", "_gettempdir")(quiet)

for _part in (calls, listing, streams):
    models.of_c.update(_part.models.of_c)
    models.of_python.update(_part.models.of_python)

LIBRARY = Library(models=models)
