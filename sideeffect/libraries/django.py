"""Django."""

from sideeffect.graph.nodes import Node
from sideeffect.rules import Args, Context, Kwargs, Library, Models
from sideeffect.rules.log import QUIET

models = Models()


@models.override("django.utils.functional", "SimpleLazyObject._setup")
def _set_up(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """Its last write keeps the object that it stands for, which is no effect. Later changes are."""
    result = cx.trace(function, args, kwargs)
    cx.writes[-1].traits |= QUIET
    if cx.is_old(args[0].value):
        cx.share(cx.writes[-1].inputs[-1])
    return result


LIBRARY = Library(models=models)
