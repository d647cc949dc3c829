"""`ast` and `tokenize`."""

from sys import modules

from sideeffect.graph.nodes import Node, const
from sideeffect.rules import Context, Library, Models
from sideeffect.rules.rule import MODELLED, Table
from sideeffect.rules.vocabulary import CALL, HOLDS, KEEP, PEEK, WRITE, builds, changes, iterator_of

models = Models()


@models.of("ast.AST", "__deepcopy__")
def _deep_copy(cx: Context, _: object, tree: Node, memo: Node, /) -> Node | None:
    """What `copy.deepcopy` would do if the type had no such method."""
    if "copy" not in modules:
        return None
    recipe = cx.elements(cx.call(cx.get_attr(tree, "__reduce__")))
    return cx.call(const(modules["copy"]._reconstruct), (tree, memo, *recipe))


_RULES: Table = {
    "_tokenize.TokenizerIter": iterator_of(CALL),
    "ast.AST": {
        "__new__": HOLDS,
        "__init__": changes(WRITE, rest=KEEP),
        "__reduce__ __replace__": builds(PEEK, rest=KEEP),
        "__deepcopy__": MODELLED,  # It calls `copy.deepcopy`.
    },
}

LIBRARY = Library(rules=_RULES, models=models)
