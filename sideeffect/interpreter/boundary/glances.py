"""Reads that look at a small part of a large container, and so must not log all of it.

Each glance notes the parts that the call will read, and gives a rule that only keeps the container.
It gives None to leave the call to the callable's own rule.
"""

from collections.abc import Callable, Sequence
from functools import partial
from gc import get_referents
from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import ATOMS, MISSING, Node, const
from sideeffect.graph.preview import instance_dict
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary.callback_detection import FORBIDDEN, Disturbed, from_signal
from sideeffect.interpreter.boundary.callbacks import NO_KEYWORDS, guarded
from sideeffect.interpreter.boundary.natives import has_plain_key
from sideeffect.interpreter.memory import BUILTINS
from sideeffect.record.containers import SetLog
from sideeffect.record.logs import DictLog
from sideeffect.rules import Action, Rule, Use
from sideeffect.rules.readings import rely_on

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

Glance = Callable[["Machine", Any, Sequence[Node]], tuple[Use, ...] | None]

LARGE = 64
"""A smaller container is logged whole, and so is one that has had a glance for so many items."""
_SAMPLES = ({0: 0}.keys(), {0: 0}.values(), {0: 0}.items())
_VIEWS = tuple(map(type, _SAMPLES))
_KEYS = _VIEWS[0]
OVER_DICTS = frozenset(type(iter(view)) for view in _SAMPLES)
_KEPT = (Use.KEEP, Use.KEEP)


def narrowed(m: "Machine", function: Any, rule: Rule, args: Sequence[Node]) -> Rule:
    """The rule for one call without keywords."""
    if type(function) in METHOD_TYPES and rule.action is Action.PURE:
        for glance in _GLANCES.get(function.__name__, ()):
            if (uses := glance(m, function, args)) is not None:
                return rule._replace(uses=uses)
    return rule


class _Counts(dict[int, int]):
    """By `id`, how many glances each container has had."""


def _is_worth_it(m: "Machine", container: Any) -> bool:
    size = len(container)
    if size <= LARGE or not m.is_old(container) or container is BUILTINS:
        return False
    counts = m.state(_Counts)
    count = counts[id(container)] = counts.get(id(container), 0) + 1
    return count <= size // LARGE


def _dict_behind(m: "Machine", node: Node) -> DictLog | None:
    """The log of a large exact dict, given that or a view of it."""
    mapping = get_referents(node.value)[0] if type(node.value) in _VIEWS else node.value
    if type(mapping) is not dict or len(mapping) <= LARGE or mapping is BUILTINS:
        return None
    return m.record.dict_log(mapping, node)


def _view(m: "Machine", function: Any, args: Sequence[Node]) -> tuple[Use, ...] | None:
    """Making a view reads nothing."""
    is_dict = function.__objclass__ is dict and len(args) == 1
    return _KEPT if is_dict and _dict_behind(m, args[0]) else None


def _size(m: "Machine", function: Any, args: Sequence[Node]) -> tuple[Use, ...] | None:
    """Or an iterator, whose steps `note_step` counts."""
    if len(args) != 1 or (log := _dict_behind(m, args[0])) is None:
        return None
    log.sized = True
    return _KEPT


def note_step(m: "Machine", iterator: object) -> None:
    """An iterator over a dict is about to give one more of its first items."""
    for source in get_referents(iterator)[:1]:
        if (log := m.record.find_dict_log(source)) is not None:
            log.reach += 1


def _key_in_view(m: "Machine", function: Any, args: Sequence[Node]) -> tuple[Use, ...] | None:
    if len(args) != 2 or type(args[0].value) is not _KEYS or type(args[1].value) not in ATOMS:
        return None
    if (log := _dict_behind(m, args[0])) is None or not has_plain_key(m, log, args[1].value):
        return None
    log.read_key(args[1].value)
    return _KEPT


def _of_state(m: "Machine", function: Any, args: Sequence[Node]) -> tuple[Use, ...] | None:
    """The length or one item of an object that is otherwise copied whole, such as an array."""
    value = args[0].value
    state = m.registry.state_of(type(value))
    if state is None or state.item is None or type(value) is not function.__objclass__:
        return None
    if not m.is_old(value):  # it may be a view of an old one
        return None
    if function.__name__ == "__len__":
        rely_on(m, args[0], function)
        return _KEPT
    if len(args) != 2 or not _is_index(key := args[1].value):
        return None
    read = partial(_item_of, state.item, key)
    if read(value) is MISSING or not _is_worth_it(m, value):
        return None
    rely_on(m, args[0], read, f"[{key}]", (key,))
    return _KEPT


def _is_index(key: object) -> bool:
    return type(key) is int or (type(key) is tuple and all(type(each) is int for each in key))


def _item_of(item: Callable[[Any, Any], object], key: object, container: object) -> object:
    try:
        return item(container, key)
    except (LookupError, TypeError, ValueError, OverflowError):
        return MISSING


def _small_with_large(m: "Machine", function: Any, args: Sequence[Node]) -> tuple[Use, ...] | None:
    """An operation on two sets that only looks the members of the smaller up in the larger."""
    if len(args) != 2 or any(type(node.value) is not set for node in args):
        return None
    small, large = sorted(args, key=lambda node: len(node.value))
    if len(small.value) * LARGE >= len(large.value) or len(large.value) <= LARGE:
        return None
    if (function.__name__ in _OF_THE_FIRST and small is not args[0]) or not m.is_old(large.value):
        return None
    log = m.record.log_of(large.value, large)
    assert type(log) is SetLog
    if not all(type(key) in ATOMS and has_plain_key(m, log, key) for key in small.value):
        return None
    log.sized = True
    for key in small.value:
        log.read_key(key)
    return (Use.SHOW, Use.KEEP) if small is args[0] else (Use.KEEP, Use.SHOW)


_OF_THE_FIRST = ("__sub__", "difference")
"""These give all the rest of the first set."""


def _early_in_list(m: "Machine", function: Any, args: Sequence[Node]) -> tuple[Use, ...] | None:
    """A search that ends near the start, with no comparison that runs Python code."""
    items = args[0].value
    if len(args) != 2 or type(items) is not list or not _is_worth_it(m, items):
        return None
    m.read_all(args[1])
    box, error = guarded(m, list.index, (items, args[1].value, 0, LARGE), NO_KEYWORDS, FORBIDDEN)
    if error is not None:
        if from_signal(error) or not issubclass(type(error), Exception | Disturbed):
            raise error
        return None
    [found] = box
    assert type(found) is int
    log = m.record.list_log(items, args[0])
    log.reach = max(log.reach, found + 1)
    for item in items[: found + 1]:
        m.read_all(m.foreign(item, "read", args[0]))
    return _KEPT


def _own_hash(m: "Machine", function: Any, args: Sequence[Node]) -> tuple[Use, ...] | None:
    """A look-up of a key whose hash is Python code. The commit looks it up again.

    That runs the code once more, so it must have no effects, and the key must stay as it is.
    """
    container = args[0].value
    if len(args) < 2 or not (type(container) is dict or type(container) is set):
        return None
    key = args[1].value
    if type(key) in ATOMS or type(key) is set or m.record.is_thin or m.record.aside:
        return None
    if not _is_worth_it(m, container):
        return None
    log = m.record.log_of(container, args[0])
    assert isinstance(log, DictLog | SetLog)
    if has_plain_key(m, log, key):
        return None
    m.at_end(partial(_look_again, m, args[0], log, key, _versions(m, key)))
    return Use.KEEP, Use.SHOW, Use.KEEP


def _versions(m: "Machine", key: object) -> list[tuple[bool, Node | None]]:
    """For a key and what it holds: whether each is old, and its last write."""
    found: list[tuple[bool, Node | None]] = []
    pending = [key]
    while pending and len(found) < LARGE:
        part = pending.pop()
        if type(part) not in ATOMS and not issubclass(type(part), type):
            space = instance_dict(part)
            for place in (id(part), -id(part), id(space)):
                found.append((m.is_old(part), m.record.changed.get(place)))
            pending += get_referents(part) if space is None else space.values()
    return found if not pending else [(True, const(key))]


def _look_again(
    m: "Machine",
    node: Node,
    log: DictLog | SetLog,
    key: object,
    then: list[tuple[bool, Node | None]],
) -> None:
    is_steady = _versions(m, key) == then and not any(old and write for old, write in then)
    if m.hashing_writes or m.thinning or not is_steady:
        log.whole = True
    elif not log.whole:
        rely_on(m, node, partial(_look_up, key), "", id(key))


def _look_up(key: object, container: Any) -> object:
    try:
        return container.get(key, MISSING) if type(container) is dict else key in container
    except Exception as error:
        return type(error)


_OF_SETS = "__and__ __le__ __ge__ __eq__ __ne__ intersection isdisjoint issubset issuperset"
_GLANCES: dict[str, tuple[Glance, ...]] = {
    **dict.fromkeys(("keys", "values", "items"), (_view,)),
    **dict.fromkeys((*_OF_SETS.split(), *_OF_THE_FIRST), (_small_with_large,)),
    "__iter__": (_size,),
    "__len__": (_size, _of_state),
    "__getitem__": (_own_hash, _of_state),
    "get": (_own_hash,),
    "__contains__": (_key_in_view, _own_hash, _early_in_list),
    "index": (_early_in_list,),
}
