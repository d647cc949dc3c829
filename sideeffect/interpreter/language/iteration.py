"""Iterators: getting one, advancing it, and unpacking."""

from collections.abc import Callable, Sequence
from gc import get_referents
from types import WrapperDescriptorType
from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import ATOMS, MISSING, NONE, Node, Op, const
from sideeffect.interpreter.boundary.callbacks import Feed, guarded
from sideeffect.interpreter.boundary.costs import NATIVE_COST
from sideeffect.interpreter.boundary.glances import OVER_DICTS, note_step
from sideeffect.interpreter.language.caller_iterators import INDEXED, INERT_ITERATORS, stand_in_for
from sideeffect.interpreter.language.operators import judged
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.interpreter.signals import Thrown
from sideeffect.record.containers import ListLog
from sideeffect.rules.rule import Use, pure

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine


_NEXT, _OVER_LIST, _ITEM = const(next), const(list.__iter__), Op.ITEM
_POSITIONS = tuple(map(const, range(256)))
_WRAPS = pure(Use.READ)


class Cursor:
    """Where a loop has got to in a list, so that only that much counts as read."""

    __slots__ = ("index", "log", "source")

    def __init__(self, source: Node, log: ListLog) -> None:
        self.source = source
        self.log = log
        self.index = 0


def iterate_list(m: "Machine", node: Node) -> Node:
    iterator = list.__iter__(node.value)
    m.record.new[id(iterator)] = iterator
    m.cursors[id(iterator)] = Cursor(node, m.record.list_log(node.value, node))
    return m.node(Op.MAKE, iterator, (_OVER_LIST, node), ())


def is_iterable(m: "Machine", node: Node) -> bool:
    shape = m.shape_of(node)
    if m.lookup(shape, "__iter__") is not None:
        return True
    return m.lookup(shape, "__getitem__") is not None and not is_subclass(shape.target, dict)


def iterate(m: "Machine", node: Node) -> Node:
    """`iter(node)`."""
    if id(node.value) in m.generators and type(node.value) is m.generators[id(node.value)].iterable:
        return node
    method = m.lookup(m.shape_of(node), "__iter__")
    if method is None and is_iterable(m, node):
        return m.native(iter, _WRAPS, (node,), {})  # the old protocol of `__getitem__`
    if method is None or method.value is None:
        m.fail(iter, node)
    if type(method.value) is WrapperDescriptorType and type(node.value) in INERT_ITERATORS:
        return node
    iterator = m.call_special(method, node)
    if iterator.op is not Op.FOREIGN and m.lookup(m.shape_of(iterator), "__next__") is None:
        judged(m, iter, iterator)
    return iterator


def advance(m: "Machine", iterator: Node) -> Node | None:
    """The next item, or None at the end."""
    generator = m.generators.get(id(iterator.value))
    if generator is not None and generator.iterable is not None:
        returned, value = generator.resume(m, NONE)
        return None if returned else value
    method = m.lookup(m.shape_of(iterator), "__next__")
    if method is None:
        m.fail(next, iterator)
    callee = m.resolve(method.value) if type(method.value) is WrapperDescriptorType else None
    if callee is not None and not (callee.models or callee.contained is not None):
        callee.require(m)
        return m.step(iterator, method.value)
    try:
        return m.call_special(method, iterator)
    except Thrown as thrown:
        if not m.is_a(thrown.node, StopIteration):
            raise
    return None


def step(m: "Machine", iterator: Node, function: Callable[..., object]) -> Node | None:
    """Advance an iterator that is written in C."""
    source = iterator.value
    if id(source) not in m.record.new:
        source = stand_in_for(m, iterator)
    if (cursor := m.cursors.get(id(source))) is not None:
        return step_in_list(m, source, cursor)
    if type(source) in INDEXED:
        box = [next(source, MISSING)]
    else:
        if type(source) in OVER_DICTS:
            note_step(m, source)
        is_quiet = _is_quiet(m, source)
        m.fuel -= 1 if is_quiet else NATIVE_COST
        box, error = (_unwatched if is_quiet else guarded)(m, function, (source,))
        if error is not None:
            m.check_native_error(error)
            thrown = m.caught(error)
            if not issubclass(type(error), StopIteration):
                raise thrown
            m.last_stop = thrown.node
            return None
    if box[0] is MISSING:
        return None
    if type(box[0]) not in ATOMS:
        m.record.adopt(box)
        if (known := m.known.get(id(box[0]))) is not None:
            return known
    return m.node(Op.CALL, box[0], (_NEXT, iterator), ())


def _is_quiet(m: "Machine", source: object) -> bool:
    """Whether a step of a C iterator is sure to run no Python code but a feed's."""
    if type(source) is not enumerate and type(source) is not zip:
        return type(source) in INERT_ITERATORS
    parts = get_referents(source)  # its sources come first
    for each in parts[:1] if type(source) is enumerate else parts[0]:
        if not (each.is_quiet(m) if type(each) is Feed else type(each) in INERT_ITERATORS):
            return False
    return True


def _unwatched(
    m: "Machine", function: Callable[..., object], args: tuple[object]
) -> tuple[list[object], BaseException | None]:
    """As `guarded`, for a call that needs no watching."""
    m.trusts = ()
    try:
        return [function(*args)], None
    except (StopIteration, RuntimeError, ValueError) as error:
        return [], error
    finally:
        m.trusts = None


def step_in_list(m: "Machine", source: Any, cursor: Cursor) -> Node | None:
    value = next(source, MISSING)
    log = cursor.log
    if value is MISSING:
        log.sized = True
        return None
    index = cursor.index
    cursor.index = index + 1
    if log.reach <= index:
        log.reach = index + 1
    items = cursor.source
    if id(log.target) in m.record.changed:
        items = m.record.current(items, m.at)
    position = _POSITIONS[index] if index < len(_POSITIONS) else const(index)
    return m.node(_ITEM, value, (items, position), None)


def drain(m: "Machine", node: Node) -> Sequence[Node]:
    """All the items of an iterable."""
    if m.type_of(node) in (tuple, list):
        return m.elements(node)
    iterator = m.iterate(node)
    items = []
    while (item := m.advance(iterator)) is not None:
        items.append(item)
        m.spend(1)
    return items


def drain_as(m: "Machine", kind: type, node: Node) -> Sequence[Node]:
    """All the items of an iterable, as `list` or `tuple` takes them: asking for its length too."""
    return drain(m, node if m.shape_of(node).fixed else m.call(const(kind), (node,)))


def _unpack_natively(source: object, count: int, star: int | None) -> None:
    targets = ", ".join("*_" if index == star else "_" for index in range(count))
    exec(compile(f"[{targets}] = source", __file__, "exec"), {"source": source})


def unpack(m: "Machine", node: Node, count: int, star: int | None) -> Sequence[Node]:
    """The values for `count` targets. CPython words the errors, given a like number of items."""
    if m.type_of(node) in (tuple, list):
        items = list(drain(m, node))
    elif is_iterable(m, node):
        iterator, items = m.iterate(node), []
        wanted = count + 1 if star is None else star
        while len(items) < wanted and (item := m.advance(iterator)) is not None:
            items.append(item)
        if len(items) == star:
            items += drain_as(m, list, iterator)
    else:
        m.fail(_unpack_natively, node, const(count), const(star))
    if len(items) != count if star is None else len(items) < count - 1:
        sized = type(node.value) in (tuple, list, dict)
        like = const((None,) * len(node.value)) if sized else const("x" * len(items))
        m.fail(_unpack_natively, like, const(count), const(star))
    if star is None:
        return items
    end = len(items) - (count - star - 1)
    return [*items[:star], m.build(list, items[star:end]), *items[end:]]
