"""`linecache`."""

from sideeffect.graph.nodes import Node
from sideeffect.libraries.files.session import Files
from sideeffect.rules import Args, Context, Kwargs, Library, Models, Result, Static
from sideeffect.rules.helpers import quiet
from sideeffect.rules.rule import EVERYTHING, OBSERVES
from sideeffect.rules.vocabulary import KEEP, observes

models = Models()
_READS_SOURCE = observes(result=Result.ANY, trusts=EVERYTHING)._replace(rest=KEEP)


@models.override("linecache", "getlines updatecache checkcache lazycache")
def _source_lines(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """Source files are read for real, as an import reads them, and their lines stay cached.

    One that the call has changed is read from the overlay.
    """
    cx.unguarded("reads source lines")
    if args and cx.state(Files).hides(cx, args[0].value):
        return quiet(cx, function, args, kwargs)
    return cx.untraced(function, _READS_SOURCE, args, kwargs)


LIBRARY = Library(
    models=models,
    static=Static(rules={"linecache": {"checkcache getline getlines lazycache": OBSERVES}}),
)
