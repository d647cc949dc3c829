"""Paths in the user's names, such as `self.items` or `table['a']`, for the objects of a trace."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from types import CellType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

from sideeffect.graph.nodes import Node, Op, Trait, Write, const
from sideeffect.graph.preview import (
    ATOM_IDS,
    IMMUTABLE_TYPE,
    attributes,
    dict_of_type,
    fields_of,
    flags_of,
    instance_dict,
    mro_of,
    preview,
    type_name,
)
from sideeffect.graph.printer import (
    as_name,
    global_name,
    is_c_method,
    is_name,
    show_attribute,
    show_call,
    show_constant,
)
from sideeffect.record.containers import ListLog, SetLog
from sideeffect.record.logs import DictLog
from sideeffect.record.namesakes import Namesakes, Path, identity_of_key, is_window
from sideeffect.record.sharing import Shared
from sideeffect.rules import Registry
from sideeffect.rules.log import Log, StateLog

__all__ = ["Path", "Paths"]

_ROOTS = (Op.INPUT, Op.GLOBAL, Op.CELL)
_LOOK_UPS = frozenset(("get", "pop", "setdefault"))
_GLOBALS, _DICT = "globals()", ".__dict__"
_ENDS = 6
"""A long path keeps this many steps at each end."""
_GAP = ".<...>"
_SEARCHED = 200_000
_SOURCES = 50
_DEFINITIONS = (type, FunctionType, ModuleType)
_HIDDEN = int(Trait.LOCAL | Trait.QUIET)
_LONGEST_KEY = 40


class _Step(NamedTuple):
    """From an object to an attribute, to an item, or to something that `text` describes."""

    key: object
    attribute: bool = False
    text: str = ""


class Paths:
    """An object goes by the first path that led to it.

    What the trace got from C code (an iterator, `sorted`, `pop`) is looked for in the objects that
    went into that call, and then in all that the trace's names lead to. `logs` tell what a
    container held before the call, so that a commit does not change a path, and an object that
    the call has moved goes by the place that it had. Objects that would still share a path are
    numbered, in the order of their effects.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        new: dict[int, object],
        logs: Mapping[int, Log] | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.new = new
        self.logs = logs or {}
        self.registry = registry
        self.first: dict[int, Node] = {}
        self._paths: dict[int, Path] = {}
        self._members: dict[int, dict[int, _Step]] = {}
        self._reached: dict[int, tuple[object, _Step]] = {}
        self._starts: dict[int, Node] = {}
        self._held: dict[int, list[object]] = {}
        self._replaced: dict[int, dict[object, object]] = {}
        self._namesakes = Namesakes()
        self._nodes = nodes
        self._unnumbered = (n for n in nodes if isinstance(n, Write) and not n.traits & _HIDDEN)
        self._numbered: set[tuple[int, int]] = set()
        self._numbering = False
        self._naming_key = False
        for node in nodes:
            if id(type(node.value)) in ATOM_IDS:
                continue
            known = self.first.get(id(node.value))
            if known is None:
                if node.op in _ROOTS or self._step_to(node) is not None:
                    self.first[id(node.value)] = node
            elif node.op is known.op is Op.GLOBAL and known.inputs[0].detail:
                if not node.inputs[0].detail:  # the function's own name for another module's global
                    self.first[id(node.value)] = node
        self._walk = self._walk_heap()

    def entitle(self, shared: Shared) -> "Paths":
        """Name objects for the cached calls that gave them, unless they have names of their own."""
        if shared:
            self.new = {key: value for key, value in self.new.items() if key not in shared}
        for key, title in shared.titles.items():
            if key not in self.first or self.first[key].op not in _ROOTS:
                self.first[key] = self._starts[key] = title
        return self

    def of(self, node: Node) -> str:
        return "".join(self.path(node))

    def name(self, value: object) -> str | None:
        """The path of an old object, if the trace has followed one."""
        node = self.first.get(id(value))
        return None if node is None or id(value) in self.new else self.of(node)

    def path(self, node: Node) -> Path:
        value = node.value
        self._number_up_to(value)
        trail: dict[int, tuple[Node, Node, _Step]] = {}
        while (path := self._paths.get(id(node.value))) is None:
            node = self.first.get(id(node.value), node)
            if (path := self._root(node)) is not None:
                path = self._own(path, node.value)
                break
            link = None if id(node.value) in trail else self._link(node)
            if link is None:
                path = self._elsewhere(node, trail)
                break
            trail[id(node.value)] = (node, *link)
            node = link[0]
        for node, owner, step in reversed(trail.values()):
            path = self._own(self._extend(path, owner.value, step), node.value, owner.value)
            self._paths[id(node.value)] = path
        # Of the many objects along a long path, only those that are asked for take a number.
        return self._namesakes.numbered(path, id(value)) if _GAP in path else path

    def variable(self, cell: Node, name: str) -> Path:
        """A closure's variable. Two closures of one function each have their own."""
        self._number_up_to(cell.value)
        return self._namesakes.numbered((name,), id(cell.value), "variable")

    def attribute(self, owner: Node, name: str) -> Path:
        return self._extend(self.path(owner), owner.value, _Step(name, attribute=True))

    def item(self, owner: Node, key: object, text: str) -> Path:
        """`text` shows the key as it was."""
        path = self._extend(self.path(owner), owner.value, _Step(key), text)
        if not issubclass(type(owner.value), dict) or (identity := identity_of_key(key)) is None:
            return path
        self._number_up_to(owner.value, key)
        return self._namesakes.numbered(path, identity, "key")

    # Objects that would share a path

    def _own(self, path: Path, value: object, owner: object = ()) -> Path:
        """The path, for this object alone. A root counts as held by a container."""
        is_held = issubclass(type(owner), (dict, list, tuple, deque))
        if id(value) in self.new or id(type(value)) in ATOM_IDS or path[-1] == _DICT:
            return path
        if _GAP in path:
            return path
        return (
            self._namesakes.numbered(path, id(value)) if is_held or not is_window(value) else path
        )

    def _number_up_to(self, owner: object, key: object = None) -> None:
        """Name what earlier effects changed, so that no number depends on who asks first."""
        if self._numbering:
            return
        self._numbering = True
        try:
            wanted = (id(owner), id(key))
            while wanted not in self._numbered and (write := next(self._unnumbered, None)):
                self._number(write)
        finally:
            self._numbering = False

    def _number(self, write: Write) -> None:
        owner = write.owner
        if (id(owner.value), id(None)) not in self._numbered:
            self._numbered.add((id(owner.value), id(None)))
            if write.op in (Op.SET_CELL, Op.DEL_CELL):
                self.variable(owner, str(write.detail))
            elif write.op not in (Op.SET_GLOBAL, Op.DEL_GLOBAL):
                self.path(owner)
        if write.op in (Op.SET_ITEM, Op.DEL_ITEM):
            key = write.inputs[1].value
            if identity_of_key(key) is not None:
                self._numbered.add((id(owner.value), id(key)))
                self.item(owner, key, write.texts[1] if write.texts else preview(key))

    # How the trace got to an object

    def _root(self, node: Node) -> Path | None:
        if node.op is Op.GLOBAL:
            if type(node.value) is ModuleType and node.inputs[0].detail:  # as another imports it
                return (as_name(preview(vars(node.value).get("__name__")).strip("'")),)
            return (global_name(node),)
        if node.op in _ROOTS:
            return (str(node.detail),)
        if node.op is not Op.CONST:
            if (name := self._parameter(node)) is None:
                return None
            return (show_constant(const(node.value)) if type(node.value) is FunctionType else name,)
        if type(node.value) is dict and dict.get(node.value, "__name__") is node.detail is not None:
            return (node.detail, _DICT)
        text = show_constant(node)
        return None if text.endswith("(...)") else (text,)

    def _parameter(self, node: Node) -> str | None:
        """A default value goes by the name of its parameter."""
        if node.op is Op.ATTR or (link := self._step_to(node)) is None:
            return None
        defaults, key = link[0], link[1].key
        if defaults.op is not Op.ATTR or type(defaults.inputs[0].value) is not FunctionType:
            return None
        if defaults.detail == "__defaults__" and type(key) is int:
            code = defaults.inputs[0].value.__code__
            index = code.co_argcount - len(defaults.value) + key % len(defaults.value)
            return code.co_varnames[index] if index >= 0 else None
        return key if defaults.detail == "__kwdefaults__" and type(key) is str else None

    def _step_to(self, node: Node) -> tuple[Node, _Step] | None:
        if node.op is Op.ATTR:
            return node.inputs[0], _Step(node.detail, attribute=True)
        if node.op is Op.ITEM:
            owner, key = node.inputs
            copies = type(key.value) is slice and issubclass(type(owner.value), list | tuple)
            return None if copies else (owner, _Step(key.value))
        if node.op in (Op.CALL, Op.MUTATE) and len(node.inputs) > 2:
            callee, owner, key, *rest = node.inputs
            method = callee.value
            if is_c_method(method) and method.__name__ in _LOOK_UPS:
                fell_back = method.__name__ != "setdefault" and rest and rest[0].value is node.value
                if issubclass(method.__objclass__, (dict, MappingProxyType)) and not fell_back:
                    return owner, _Step(key.value)
        return None

    def _is_named(self, node: Node) -> bool:
        if id(node.value) in self.first:
            return id(node.value) not in self.new
        return node.op is Op.CONST and id(type(node.value)) not in ATOM_IDS

    def _link(self, node: Node) -> tuple[Node, _Step] | None:
        link = self._step_to(node)
        if link is None:
            return self._search(node)
        if node.detail == "__self__":  # `random.shuffle.__self__` is better known as `random._inst`
            return self._search(node) or link
        if self._is_named(link[0]):
            return self._as_before(node, *link)
        is_old = id(link[0].value) not in self.new and link[1].attribute
        return link if is_old or id(node.value) in self.new else self._search(node)

    def _as_before(self, node: Node, owner: Node, step: _Step) -> tuple[Node, _Step]:
        """After `rows.pop(0)`, what the call reads as `rows[0]` is `rows[1]`."""
        container: Any = owner.value
        if issubclass(type(container), dict) and not step.attribute:
            return self._key_before(node, owner, step)
        base: Any = next((b for b in (list, deque) if issubclass(type(container), b)), None)
        if base is None or type(step.key) is not int or id(container) not in self.logs:
            return owner, step
        if id(container) not in self._held:
            self._held[id(container)] = _as_it_was(
                base.__iter__(container), self.logs[id(container)]
            )
        held = self._held[id(container)]
        if -len(held) <= step.key < len(held) and held[step.key] is node.value:
            return owner, step
        return owner, self._members_of(container).get(id(node.value), step)

    def _key_before(self, node: Node, owner: Node, step: _Step) -> tuple[Node, _Step]:
        """Where a value was, if the call has put it under this key in the place of another."""
        log = self.logs.get(id(owner.value))
        if log is None or id(type(step.key)) not in ATOM_IDS:
            return owner, step
        if id(log) not in self._replaced:
            pairs = ((key, item) for key, item in _before(log) if id(type(key)) in ATOM_IDS)
            self._replaced[id(log)] = dict(reversed(list(pairs)))
        if self._replaced[id(log)].get(step.key, node.value) is node.value:
            return owner, step
        return owner, self._members_of(owner.value).get(id(node.value), step)

    def _members_of(self, owner: object) -> dict[int, _Step]:
        if id(owner) not in self._members:
            members = reversed(self._contents(owner))
            self._members[id(owner)] = {id(item): step for item, step in members}
        return self._members[id(owner)]

    def _search(self, node: Node) -> tuple[Node, _Step] | None:
        """Look for the value in the objects that its node was computed from."""
        pending, seen = deque(node.inputs), set[Node]()
        while pending and len(seen) < _SOURCES:
            source = pending.popleft()
            if source in seen or id(type(source.value)) in ATOM_IDS:
                continue
            seen.add(source)
            if source.value is not node.value and self._may_hold(source):
                if (step := self._members_of(source.value).get(id(node.value))) is not None:
                    return source, step
            pending += source.inputs[:_SOURCES]
        return None

    def _may_hold(self, node: Node) -> bool:
        """An old container that is itself the result of a search, such as a row of a grid."""
        return self._is_named(node) or (
            node.op is Op.CALL and id(node.value) not in self.new and type(node.value) is not tuple
        )

    def _elsewhere(self, node: Node, trail: dict[int, tuple[Node, Node, _Step]]) -> Path:
        """The path of an object that the trace gives no way to, or else of one on its trail."""
        while (path := self._in_heap(node.value)) is None:
            if id(node.value) not in trail and (call := self._as_call(node)) is not None:
                return self._own((call,), node.value, None)
            if not any(self._in_heap(later.value) for later, _, _ in trail.values()):
                return self._own((f"<{type_name(node.value)}>",), node.value, None)
            node = trail.popitem()[1][0]
        return path

    def _as_call(self, node: Node) -> str | None:
        """`reference()`, `next(iterator)`, `array.reshape(2, 2)`."""
        if node.op not in (Op.CALL, Op.MUTATE) or self._naming_key:
            return None
        callee, *args = node.inputs
        shown = [self._key(arg.value, preview(arg.value)) for arg in args]
        return show_call(callee.value, show_constant(callee), shown, node.detail)

    # Where an object is

    def _in_heap(self, value: object) -> Path | None:
        while id(value) not in self._reached and next(self._walk, False):
            pass
        steps = []
        while id(value) in self._reached:
            steps.append((value, *self._reached[id(value)]))
            value = steps[-1][1]
        if not steps:
            return None
        path = self._own(self._root(self._starts[id(value)]) or (preview(value),), value)
        for item, owner, step in reversed(steps):
            path = self._own(self._extend(path, owner, step), item, owner)
        return path

    def _walk_heap(self) -> Iterator[bool]:
        """Fill `_reached`, nearest objects first, for as long as anyone asks."""
        self._starts |= {key: node for key, node in self.first.items() if node.op in _ROOTS}
        roots = [node.value for node in self._starts.values()]
        yield from self._walk_from([root for root in roots if not _is_definition(root)])
        # A default is shared by way of the class or the function that declares it.
        definitions = self._definitions()
        for kind in _DEFINITIONS:
            starts = [each for each in definitions if issubclass(type(each), kind)]
            for each in starts:
                self._reached.pop(id(each), None)
                self._starts.setdefault(id(each), const(each))
            yield from self._walk_from(starts)

    def _definitions(self) -> list[object]:
        """The old classes, functions and modules that the call used."""
        used = {id(each.value): each.value for n in self._nodes for each in (n, *n.inputs)}
        found = {key: value for key, value in used.items() if _is_definition(value)}
        classes = {id(type(value)): type(value) for value in used.values()}
        classes |= {key: cls for key, cls in found.items() if issubclass(type(cls), type)}
        found |= {id(base): base for cls in classes.values() for base in mro_of(cls) or ()}
        return [value for key, value in found.items() if key not in self.new]

    def _walk_from(self, starts: list[object]) -> Iterator[bool]:
        pending, most = deque(starts), len(self._reached) + _SEARCHED
        while pending and len(self._reached) < most:
            owner = pending.popleft()
            for item, step in self._contents(owner):
                if id(item) not in self._reached and id(item) not in self._starts:
                    self._reached[id(item)] = (owner, step)
                    if step.text != _DICT and not _is_definition(item):
                        pending.append(item)
            yield True

    def _contents(self, owner: object) -> list[tuple[object, _Step]]:
        found = chain(_attributes(owner, self.logs), _items(owner, self.logs.get(id(owner))))
        return [
            (item, step)
            for item, step in islice(found, _SEARCHED)
            if id(type(item)) not in ATOM_IDS and id(item) not in self.new
        ]

    # Spelling

    def _extend(self, path: Path, owner: object, step: _Step, shown: str = "") -> Path:
        key: Any = step.key
        if step.text:
            text = step.text
        elif step.attribute:
            text = show_attribute(key)
        elif type(key) is str and is_name(key) and path == (_GLOBALS,):
            return (key,)
        elif type(key) is str and is_name(key) and path[-1] == _DICT:
            path, text = path[:-1], f".{key}"
        elif type(key) is int and (names := fields_of(owner)):
            text = show_attribute(names[key])
        else:
            text = self._key(key, shown or preview(key))
            is_index = type(key) is tuple and key and not issubclass(type(owner), dict)
            text = f"[{text.removeprefix('(').removesuffix(')') if is_index else text}]"
        if len(path) > 2 * _ENDS:
            return (*path[:_ENDS], _GAP, *path[1 - _ENDS :], text)
        return (*path, text)

    def _key(self, key: object, shown: str) -> str:
        """`edges[node]` says more than the node's attributes would."""
        if id(key) not in self.first or self._naming_key:
            return shown
        if issubclass(type(key), tuple | frozenset | str | int | float | bytes):
            return shown
        self._naming_key = True
        try:
            name = self.name(key)
        finally:
            self._naming_key = False
        return name if name and len(name) <= _LONGEST_KEY else shown


def _is_definition(value: object) -> bool:
    return issubclass(type(value), _DEFINITIONS)


def _attributes(owner: Any, logs: Mapping[int, Log]) -> Iterator[tuple[object, _Step]]:
    if issubclass(type(owner), type):
        declared = () if flags_of(owner) & IMMUTABLE_TYPE else dict_of_type(owner).items()
        yield from ((item, _Step(name, True)) for name, item in declared if type(name) is str)
        return
    if type(owner) is FunctionType:
        for field in ("__defaults__", "__kwdefaults__", "__closure__"):
            yield getattr(owner, field), _Step(field, attribute=True)
    elif type(owner) is CellType:
        with suppress(ValueError):  # it is empty
            yield owner.cell_contents, _Step("cell_contents", attribute=True)
    space = instance_dict(owner)
    before = () if space is None else _before(logs.get(id(space)))
    for name, item in chain(before, attributes(owner)):
        if type(name) is str:
            yield item, _Step(name, attribute=True)
    if space is not None:
        yield space, _Step(None, text=_DICT)


def _before(log: Log | None) -> Iterator[tuple[object, object]]:
    """The keys and items that the call has replaced or removed, and perhaps some others."""
    if isinstance(log, DictLog):
        yield from log.saved.items()
        yield from log.copy.items() if isinstance(log.copy, dict) else log.copy or ()
    elif isinstance(log, StateLog | SetLog):
        yield from enumerate(log.copy or ())


def _as_it_was(items: Iterator[object], log: Log | None) -> list[object]:
    """The items of a list or a deque before the call, whether or not that has been committed."""
    if isinstance(log, StateLog) and log.copy is not None:
        return list(log.copy)
    held = list(items)
    if isinstance(log, ListLog):
        for start, tail in reversed(log.tails):
            held[start:] = tail
        for index, item in log.saved.items():
            held[index : index + 1] = [item]
    return held


def _items(owner: Any, log: Log | None) -> Iterator[tuple[object, _Step]]:
    kind = type(owner)
    if issubclass(kind, dict):
        for key, item in chain(_before(log), dict.items(owner)):
            yield item, _Step(key)
            yield key, _Step(None, text=".keys()[*]")
    base: Any
    for base in (list, tuple, deque, set, frozenset):
        if issubclass(kind, base):
            if base in (set, frozenset):
                for _, item in chain(_before(log), enumerate(base.__iter__(owner))):
                    yield item, _Step(None, text="[*]")
            else:
                for index, item in enumerate(_as_it_was(base.__iter__(owner), log)):
                    yield item, _Step(index)
