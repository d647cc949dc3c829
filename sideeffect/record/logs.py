"""The logs of dicts, classes and the fields that C descriptors give access to."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from gc import get_referents
from itertools import chain, islice, repeat
from operator import is_
from typing import Any, Protocol

from sideeffect.graph.nodes import ATOMS, MISSING, Node
from sideeffect.graph.preview import dict_of_type, preview
from sideeffect.rules.log import Log, Replay, carry_out

Contents = dict[object, object] | list[tuple[object, object]]
Cache = dict[object, Node | None]
"""For each key of one place, the last node that was stored there or loaded from there."""


def _copy_of(mapping: Any) -> Contents:
    """A dict's contents, in its order. No key is hashed, as that may run the key's code."""
    if issubclass(type(mapping), OrderedDict):
        return _ordered_items(mapping)
    if type(mapping) is dict or type(mapping).__iter__ is dict.__iter__:
        return dict.copy(mapping)
    return list(dict.items(mapping))


def items_of(mapping: Any) -> list[tuple[object, object]]:
    contents = _copy_of(mapping)
    return list(contents.items()) if isinstance(contents, dict) else contents


def _put_contents(mapping: Any, contents: Any) -> None:
    """If the keys are in place, only values are stored, so that a loop over the dict goes on."""
    base: Any = OrderedDict if issubclass(type(mapping), OrderedDict) else dict
    if type(contents) is dict:
        if len(contents) == dict.__len__(mapping) and all(map(is_, contents, dict.keys(mapping))):
            dict.update(mapping, contents)
        else:
            carry_out(((dict.clear, mapping), (dict.update, mapping, contents)))
        return
    try:
        present = items_of(mapping)
    except KeyError:  # a method of `dict` has taken a key out of an OrderedDict, past its order
        present = [(MISSING, MISSING)]
    pairs = list(zip(contents, present, strict=False))
    if len(contents) == len(present) and all(then[0] is now[0] for then, now in pairs):
        changed = [then for then, now in pairs if then[1] is not now[1]]
        carry_out(tuple((base.__setitem__, mapping, *item) for item in changed))
    elif base is dict:
        carry_out(((dict.clear, mapping), (dict.update, mapping, dict(contents))))
    else:
        dict(contents)  # a key that cannot be hashed any more fails here, before all are gone
        stores = [(OrderedDict.__setitem__, mapping, *item) for item in contents]
        carry_out(((OrderedDict.clear, mapping), *stores))


def _ordered_items(mapping: Any) -> list[tuple[object, object]]:
    keys = dict.keys(mapping)
    if ATOMS.issuperset(map(type, keys)):
        return list(OrderedDict.items(mapping))
    # The collector is shown the keys in their order, and then each key and value of the dict.
    end = -2 * len(keys)
    values = dict(zip(map(id, keys), dict.values(mapping), strict=True))
    return [(key, values[id(key)]) for key in get_referents(mapping)[end - len(keys) : end]]


class DictLog(Log):
    """A dict, which may be an instance's attributes or a module's globals.

    `nodes` is its cache. `read_set` has the keys that the call read or wrote, in order, which must
    be unchanged at a commit. Undoing a delete takes a copy, as a dict cannot insert in the middle.
    With `get_dict`, the dict is an instance's, which must keep it and its class to be unchanged.
    `reach` is at least how far a loop has read from the start.
    """

    __slots__ = (
        "attributes",
        "copy",
        "get_dict",
        "nodes",
        "plain",
        "probes",
        "reach",
        "read_set",
        "saved",
        "sized",
    )

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        self.target = target
        self.node = node
        self.old = old
        self.whole = self.sized = self.attributes = False
        self.get_dict: Callable[[object], object] | None = None
        self.plain: bool | None = None
        self.probes = self.reach = 0
        self.nodes: Cache = {}
        self.read_set: dict[object, None] = {}
        self.saved: dict[object, object] = {}
        self.copy: Contents | None = None

    def read_key(self, key: object) -> None:
        self.read_set[key] = None

    def save_key(self, key: object, deleting: bool) -> None:
        self.read_set[key] = self.nodes[key] = None
        if self.old and self.copy is None:
            if key not in self.saved:
                self.saved[key] = dict.get(self.target, key, MISSING)
            if deleting and self.saved[key] is not MISSING:
                self.copy = _copy_of(self.target)

    def read(self, method: str, args: Sequence[object]) -> None:
        if method == "__len__":
            self.sized = True
        else:
            self.whole = True

    def save(self, method: str, args: Sequence[object]) -> None:
        self.whole = True
        if self.old and self.copy is None:
            self.copy = _copy_of(self.target)

    def _base(self) -> Any:
        return OrderedDict if issubclass(type(self.target), OrderedDict) else dict

    def original(self, key: object) -> object:
        """What a plain key led to before the call. MISSING also where that is slow to tell."""
        if key in self.saved or type(self.copy) is not dict:
            return self.saved.get(key, MISSING)
        return self.copy.get(key, MISSING)

    def rehearsal(self) -> Replay:
        """Calls that hash and compare keys as the undo and the commit will, and change nothing."""
        return (dict, self.copy), (dict, _copy_of(self.target))

    def may_run_code(self) -> bool:
        """Whether `undo` may hash or compare keys that have code of their own."""
        return self.copy is not None and not (
            type(self.copy) is dict and ATOMS.issuperset(map(type, self.copy))
        )

    def undo(self) -> None:
        if self.copy is not None:
            _put_contents(self.target, self.copy)
        target = self.target
        if type(target) is dict:
            for key, value in self.saved.items():
                if value is not MISSING:
                    target[key] = value
                elif key in target:
                    del target[key]
            return
        base = self._base()
        for key, value in self.saved.items():
            if value is not MISSING:
                base.__setitem__(target, key, value)
            elif dict.__contains__(target, key):
                base.__delitem__(target, key)

    def observe(self) -> list[object]:
        target = self.target
        if type(target) is dict and not (self.whole or self.sized):
            state = []
            for key in self.read_set:  # there are usually few, and then a loop is quickest
                state.append(target.get(key, MISSING))
        elif self.whole and self._base() is OrderedDict:
            state = list(chain.from_iterable(_ordered_items(target)))
        elif self.whole:
            state = [*dict.keys(target), *dict.values(target)]
        else:
            state = list(map(dict.get, repeat(target), self.read_set, repeat(MISSING)))
            if self.sized:
                state.append(dict.__len__(target))
            if self.reach:  # the keys that the call has deleted may have stood before those
                first = islice(dict.items(target), self.reach + len(self.saved))
                state += chain.from_iterable(first)
        if self.get_dict is not None:
            owner = self.node.value
            state.append(type(owner))
            try:
                state.append(self.get_dict(owner) is target)
            except TypeError:  # it has been given a class of another family
                state.append(False)
        return state

    def describe(self, index: int) -> str:
        if self.whole or index >= len(self.read_set):
            return ""
        return self.part(list(self.read_set)[index])

    def part(self, key: object) -> str:
        return f".{key}" if self.attributes else f"[{preview(key)}]"

    def prepare_commit(self) -> None:
        if self.copy is not None:
            self.copy = _copy_of(self.target)
            self.whole = True

    def final_state(self) -> Replay:
        return ((_put_contents, self.target, _copy_of(self.target)),)


def real_dict(cls: type) -> dict[str, object]:
    """The dict behind a class's mapping proxy. CPython's caches would not see a write to it."""
    space: dict[str, object] = get_referents(dict_of_type(cls))[0]
    return space


class ClassLog(DictLog):
    """The attributes of a class."""

    __slots__ = ("cls",)

    def __init__(self, cls: type, node: Node, old: bool) -> None:
        super().__init__(real_dict(cls), node, old)
        self.cls = cls
        self.attributes = True

    def undo(self) -> None:
        space = self.target
        wanted: dict[Any, object] = dict(self.copy or ()) | self.saved
        for name, value in wanted.items():
            if space.get(name, MISSING) is value:
                continue
            if value is MISSING:
                type.__delattr__(self.cls, name)
            else:
                type.__setattr__(self.cls, name, value)
        if self.copy is not None:
            for name in [name for name in space if name not in wanted]:
                type.__delattr__(self.cls, name)
            # Only the order is left to mend, which no cache depends on.
            for name in wanted:
                if name in space:
                    space[name] = space.pop(name)


class Descriptor(Protocol):
    """What gives access to a slot, a cell's contents or another field that C keeps."""

    @property
    def __name__(self) -> str: ...
    @property
    def __objclass__(self) -> type: ...
    def __get__(self, target: object, cls: type, /) -> object: ...
    def __set__(self, target: object, value: object, /) -> None: ...
    def __delete__(self, target: object, /) -> None: ...


def read_member(descriptor: Descriptor, target: object) -> object:
    try:
        return descriptor.__get__(target, type(target))
    except (AttributeError, ValueError, TypeError):  # an empty slot or cell, or another class's
        return MISSING


CLASS = object.__dict__["__class__"]


class MemberLog(Log):
    """The fields that C descriptors give access to: slots, a cell's contents, `__defaults__`."""

    __slots__ = ("nodes", "read_set", "saved", "unchecked")

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        self.target = target
        self.node = node
        self.old = old
        self.nodes: Cache = {}
        self.read_set: dict[Descriptor, None] = {}
        self.saved: dict[Descriptor, Any] = {}
        self.unchecked: Sequence[Descriptor] = ()
        """Fields that are caches, and that may change before a commit."""

    def undo(self) -> None:
        saved = list(reversed(self.saved.items()))
        if CLASS in self.saved:  # first, as the other descriptors are that class's
            saved.insert(0, (CLASS, self.saved[CLASS]))
        for descriptor, value in saved:
            if read_member(descriptor, self.target) is value:
                continue
            if value is MISSING:
                descriptor.__delete__(self.target)
            else:
                descriptor.__set__(self.target, value)

    def observe(self) -> list[object]:
        if self.unchecked:
            fields, skipped = self.read_set, self.unchecked
            return [None if at in skipped else read_member(at, self.target) for at in fields]
        return list(map(read_member, self.read_set, repeat(self.target)))

    def describe(self, index: int) -> str:
        name = list(self.read_set)[index].__name__
        return "" if name == "cell_contents" else f".{name}"
