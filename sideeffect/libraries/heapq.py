"""`heapq` and `bisect`, which keep a list in order."""

from sideeffect.rules import Fact, Library, Static
from sideeffect.rules.rule import Table, mutates
from sideeffect.rules.vocabulary import CALL, CONSUME, ITEM, REORDER, SHOW, builds, changes, value

_RULES: Table = {
    "_heapq": {
        "heapify heapify_max _heapify_max heappush heappush_max": changes(REORDER, SHOW).that(
            Fact.ONLY_COMPARES, Fact.DROPS_NOTHING
        ),
        "heappop heappop_max _heappop_max heappushpop heappushpop_max heapreplace heapreplace_max "
        "_heapreplace_max": mutates(REORDER, SHOW, result=ITEM).that(Fact.ONLY_COMPARES),
    },
    "_bisect": {
        "bisect_left bisect_right": value(SHOW, SHOW, a=SHOW, x=SHOW, key=CALL).that(
            Fact.ONLY_COMPARES
        ),
        "insort_left insort_right": changes(REORDER, SHOW, a=REORDER, x=SHOW, key=CALL).that(
            Fact.ONLY_COMPARES
        ),
    },
}

_STATIC = Static(
    rules={
        "heapq": {"nlargest nsmallest": builds(SHOW, CONSUME, key=CALL).that(Fact.ONLY_COMPARES)}
    }
)

LIBRARY = Library(rules=_RULES, static=_STATIC)
