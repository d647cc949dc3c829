"""`collections`."""

from collections import OrderedDict, defaultdict, deque
from itertools import compress, count
from operator import is_not

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.libraries.builtins.containers import (
    DICT,
    MUTABLE_SEQUENCE,
    ONE_STEP,
    STORES_ITEM,
    container,
    keys_and_values,
)
from sideeffect.libraries.collections.stand_ins import count_elements, missing, reset_default_dict
from sideeffect.rules import Context, CType, Fact, Inert, Library, Models, State, Static
from sideeffect.rules.choosers import at as at
from sideeffect.rules.choosers import may_fill as may_fill
from sideeffect.rules.holds import listed
from sideeffect.rules.log import carry_out
from sideeffect.rules.rule import MODELLED, VALUE, Table, mutates, pure
from sideeffect.rules.vocabulary import COMPARES as COMPARES
from sideeffect.rules.vocabulary import (
    CONSUME,
    COPY,
    HOLDS,
    ITEM,
    KEEP,
    PAIRS,
    PEEK,
    PICKLES,
    SHOW,
    VIEWS,
    WRITE,
    alike,
    builds,
    changes,
    iterator_of,
)
from sideeffect.rules.vocabulary import MEASURES as MEASURES
from sideeffect.rules.vocabulary import READ as READ
from sideeffect.rules.vocabulary import REORDER as REORDER
from sideeffect.rules.vocabulary import value as value

models = Models()
_MOST_STEPS = 10**10
"""Of stores times items. A store by index walks the deque, 64 items at a time."""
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


def _put_items(target: deque[object], items: list[object], maxlen: int | None) -> None:
    """If the size is right, only items are stored, so that a loop over the deque goes on."""
    present = listed(deque.__iter__, target)
    if len(present) == len(items) and _MAXLEN(target) == maxlen:
        changed = list(compress(count(), map(is_not, present, items)))
        if len(changed) * len(items) <= _MOST_STEPS:
            carry_out(tuple((deque.__setitem__, target, at, items[at]) for at in changed))
            return
    deque.__init__(target, items, maxlen)


_RULES: Table = {
    "collections.deque": {
        **MUTABLE_SEQUENCE,
        "__init__": changes(WRITE, COPY, iterable=COPY).that(Fact.DRAINS),
        "__setitem__": STORES_ITEM,
        "appendleft": MUTABLE_SEQUENCE["append"],
        "extendleft": changes(WRITE, COPY).that(Fact.CANNOT_RAISE),
        "popleft": mutates(result=ITEM).that(*ONE_STEP),
        "rotate": changes().that(Fact.CANNOT_RAISE, Fact.CONFINED, Fact.DROPS_NOTHING),
        "__copy__": VIEWS,
        "__reduce__": PICKLES,
    },
    "collections.OrderedDict": {
        **DICT,
        "move_to_end": changes(WRITE, SHOW, key=SHOW).that(*ONE_STEP, Fact.DROPS_NOTHING),
        "__reduce__": PICKLES,
    },
    "collections.defaultdict": {
        "__init__": changes(WRITE, KEEP, PAIRS, rest=KEEP).that(Fact.DRAINS),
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
        "collections.OrderedDict": CType(
            inert=Inert(keys_and_values, mutable=True, copy=OrderedDict.copy)
        ),
        "collections.defaultdict": CType(
            inert=Inert(keys_and_values, mutable=True, copy=defaultdict.copy)
        ),
        "collections.deque": container(
            Inert(deque.__iter__, mutable=True, copy=deque.copy)
        )._replace(
            state=State(
                lambda target: [*listed(deque.__iter__, target), _MAXLEN(target)],
                lambda target, state: ((_put_items, target, state[:-1], state[-1]),),
                item=deque.__getitem__,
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
