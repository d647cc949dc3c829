"""`collections`."""

from collections import OrderedDict, deque

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.libraries.collections.stand_ins import count_elements, missing, reset_default_dict
from sideeffect.rules import Context, CType, Library, Models, State, Static
from sideeffect.rules.choosers import at, may_fill
from sideeffect.rules.rule import MODELLED, VALUE, Table, mutates, pure
from sideeffect.rules.vocabulary import (
    COMPARES,
    CONSUME,
    COPY,
    HOLDS,
    ITEM,
    KEEP,
    MEASURES,
    PAIRS,
    PEEK,
    PICKLES,
    READ,
    REORDER,
    SHOW,
    VIEWS,
    WRITE,
    alike,
    builds,
    changes,
    iterator_of,
    value,
)

models = Models()
_GETS = pure(PEEK, SHOW, KEEP, result=ITEM)
_HAS_KEY = value(PEEK, SHOW)
_SEQUENCE = {
    "__len__": MEASURES,
    "__iter__ __reversed__ __mul__ __rmul__": VIEWS,
    "__getitem__": pure(PEEK),  # An item, or for a slice a new container.
    "__add__": builds(PEEK, PEEK),
    "__contains__ count index": COMPARES,
}
MUTABLE_SEQUENCE = {
    **_SEQUENCE,
    "__new__": HOLDS,
    "copy": VIEWS,
    "append": changes(WRITE, KEEP),
    "insert": changes(WRITE, READ, KEEP),
    "extend": changes(WRITE, COPY),
    "__iadd__": mutates(WRITE, COPY),
    "__imul__": mutates(),
    "pop": mutates(result=ITEM),
    "remove": changes(REORDER, SHOW),
    "clear reverse __delitem__": changes(),
}
_MAPPING = {
    "__len__": MEASURES,
    "__iter__ __reversed__ keys values items copy": VIEWS,
    "get": _GETS,
    "__getitem__": _GETS.unless(at(0, may_fill), MODELLED),
    "__contains__": _HAS_KEY,
    "__or__ __ror__": builds(PEEK, PEEK),
}
DICT = {
    **_MAPPING,
    "__new__": HOLDS,
    "__init__ update": changes(WRITE, PAIRS, rest=KEEP),
    "__ior__": mutates(WRITE, PAIRS),
    "fromkeys": builds(KEEP, CONSUME, KEEP, iterable=CONSUME, value=KEEP),
    "__setitem__ __delitem__": changes(WRITE, SHOW, KEEP),
    "pop setdefault": mutates(WRITE, SHOW, KEEP, key=SHOW, default=KEEP, result=ITEM),
    "popitem": mutates(),
    "clear": changes(),
}


_MAXLEN = deque.__dict__["maxlen"].__get__


@models.of("collections._tuplegetter", "__get__", guardable=True)
def _field(cx: Context, function: object, getter: Node, owner: Node, cls: Node = NONE, /) -> Node:
    index = cx.pin(getter).__reduce__()[1][0]
    if issubclass(cx.type_of(owner), tuple):
        return cx.call(const(tuple.__getitem__), (owner, const(index)))
    return cx.native(function, pure(rest=KEEP), (getter, owner, cls), {})


@models.of("collections.defaultdict", "__init__", guardable=True)
def _reset(
    cx: Context, function: object, mapping: Node, /, *args: Node, **kwargs: Node
) -> Node | None:
    """An old `defaultdict` has a factory to put back, besides its contents."""
    if not cx.is_old(mapping.value):
        return None
    return cx.call(cx.stand_in(reset_default_dict), (mapping, *args), kwargs)


@models.of("collections.OrderedDict", "__init__ update __ior__ setdefault")
def _ordered(cx: Context, _: object, mapping: Node, /, *args: Node, **kwargs: Node) -> None:
    """Unlike a dict's, these call a subclass's own methods."""
    if type(mapping.value) is not OrderedDict:
        cx.expect(cx.type_of(mapping), "__setitem__", "__getitem__", "__contains__")


models.stand_in("collections.defaultdict", "__missing__")(missing)
models.stand_in("_collections", "_count_elements")(count_elements)


_RULES: Table = {
    "collections.deque": {
        **MUTABLE_SEQUENCE,
        "__init__": changes(WRITE, COPY, iterable=COPY),
        "__setitem__": changes(WRITE, READ, KEEP),
        "appendleft": changes(WRITE, KEEP),
        "extendleft": changes(WRITE, COPY),
        "popleft": mutates(result=ITEM),
        "rotate": changes(),
        "__copy__": VIEWS,
        "__reduce__": PICKLES,
    },
    "collections.OrderedDict": {
        **DICT,
        "move_to_end": changes(WRITE, SHOW, key=SHOW),
        "__reduce__": PICKLES,
    },
    "collections.defaultdict": {
        "__init__": changes(WRITE, KEEP, PAIRS, rest=KEEP),
        "__missing__": MODELLED,
        "copy __copy__ __reduce__": VIEWS,
        "__or__ __ror__": builds(PEEK, PEEK),
    },
    "collections._tuplegetter": {"__new__ __reduce__": HOLDS},
    "_collections": {"_count_elements": MODELLED},
    **alike("_deque_iterator _deque_reverse_iterator", iterator_of(PEEK), "collections."),
}

_COUNTS = changes(WRITE, CONSUME)
_STATIC = Static(
    rules={
        "collections.Counter": {
            "__init__ update subtract": _COUNTS,
            "__iadd__ __isub__ __ior__ __iand__": mutates(),
            "__delitem__": changes(),
            "most_common elements copy __add__ __sub__ __or__ __and__": builds(),
            "total __repr__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__": VALUE,
        }
    },
    common_types="collections.deque collections.OrderedDict",
    common_methods={"most_common": builds(), "subtract": _COUNTS},
)

LIBRARY = Library(
    rules=_RULES,
    models=models,
    types={
        "collections.deque": CType(
            State(
                lambda target: [*deque.__iter__(target), _MAXLEN(target)],
                lambda target, state: ((deque.__init__, target, state[:-1], state[-1]),),
            )
        ),
    },
    aliases={
        "_collections._deque_iterator": "collections._deque_iterator",
        "_collections._deque_reverse_iterator": "collections._deque_reverse_iterator",
        "_collections._tuplegetter": "collections._tuplegetter",
    },
    static=_STATIC,
)
