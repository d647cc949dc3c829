"""The picture of all that one call of contained C code can reach, and what it may not reach."""

from collections import Counter
from collections.abc import Iterable
from sys import getrefcount
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node, Op
from sideeffect.graph.preview import instance_dict
from sideeffect.interpreter.boundary import hints
from sideeffect.interpreter.boundary.callbacks import expect
from sideeffect.interpreter.boundary.natives import describe_type
from sideeffect.interpreter.boundary.reads import GENERATORS, admit
from sideeffect.interpreter.contained.parts import Layout, Layouts
from sideeffect.interpreter.language.in_use import Unplaced
from sideeffect.libraries.files.streams import uses_own_stream
from sideeffect.record.containers import SetLog
from sideeffect.record.logs import CLASS, DictLog, real_dict
from sideeffect.record.twins import TwinLog
from sideeffect.rules import Action
from sideeffect.snapshot.chunks import without_atoms
from sideeffect.snapshot.containers import ClassAttributes, Namespace
from sideeffect.snapshot.facets import Facet, Reading

if TYPE_CHECKING:
    from sideeffect.interpreter.boundary.callees import Callee
    from sideeffect.interpreter.machine import Machine

_COMPUTING = ("_operator", "operator", "numpy", "builtins")
_NOT_COMPUTING = frozenset("print input exec eval breakpoint __import__".split())
_OF_A_CLASS, _OF_A_MODULE = ClassAttributes(["__slotnames__"]), Namespace(["__warningregistry__"])
_REFERENCES_PER_STEP = 256
_HERE = 2
"""The references to an object that is being looked at: a table's, and `getrefcount`'s argument."""


class Seen(NamedTuple):
    """One facet of an old object, as it was before the C code ran."""

    owner: object
    holder: object
    """The object whose attributes or memory the owner holds, or else the owner."""
    facet: Facet
    reading: Reading


class _Handed(dict[int, dict[int, object]]):
    """By the `id` of a new object that hides what it holds: all that it may have been given."""


class _Relied(dict[int, Node]):
    """The old objects that a commit is to check, by `id`."""


def may_escape(m: "Machine", function: Any) -> bool:
    """Whether this is C code which, if other C code called it, could do what no picture shows."""
    if not callable(function) or m.registry.name_of(function) is None:
        return False
    if uses_own_stream(m, function):
        return False
    callee = m.resolve(function)
    assert callee.name is not None
    action = callee.rule and callee.rule.action
    if action in (Action.BARRIER, Action.OUTPUT):
        return True
    if callee.contained is not None or action not in (None, Action.MODELLED):
        return False
    package, name = callee.name[0].partition(".")[0], callee.name[1]
    if issubclass(type(function), type):
        return package == "_io"
    return package not in _COMPUTING or name in _NOT_COMPUTING


class Reach:
    """`objects` has all that was reached, by `id`, and `seen` the picture of the old ones."""

    def __init__(self, m: "Machine", callee: "Callee") -> None:
        self.m = m
        self.callee = callee
        self.layouts = m.state(Layouts)
        self.given: dict[int, object] = {}
        self.objects: dict[int, object] = {}
        self._holders: dict[int, int] = {}
        """From the `id` of a dict of attributes to that of their object."""
        self._shown_by: dict[int, object] = {}
        """By `id`, the old view through which an object was reached, and which users may know."""
        self.seen: list[Seen] = []
        self.places: set[int] = set()
        """Those of the pictured objects, as writes name them."""
        self.weight = 0
        """What it costs to compare the picture, in steps."""
        self.has_written = False
        """Whether traced code had written to one of those when it was pictured."""

    def add(self, values: Iterable[object]) -> None:
        """Take in what some values reach."""
        m, objects, handed = self.m, self.objects, self.m.state(_Handed)
        roots = without_atoms(list(values))
        self.given.update(zip(map(id, roots), roots, strict=True))
        for root in roots:
            if issubclass(type(root), type | ModuleType) and m.is_old(root):
                self._enter_definition(root)
        pending = [(value, False) for value in reversed(roots)]
        while pending:
            value, in_cache = pending.pop()
            if id(value) in objects:
                continue
            objects[id(value)] = value
            layout = self.layouts.of(m, type(value))
            m.fuel -= 1
            if self._admit(value, layout):
                cached = self._enter(value, layout, in_cache)
                parts = [*layout.parts(value), *handed.get(id(value), {}).values()]
                if (space := layout.space(value)) is not None:
                    parts += without_atoms(list(dict.values(space)))
                pending += [(part, in_cache or id(part) in cached) for part in parts]
        m.spend(0)

    def forget(self, places: set[int]) -> list[object]:
        """Give up the new objects that traced code has written to, which may lead further now."""
        keys = {self._holders.get(abs(place), abs(place)) for place in places}
        return [self.objects.pop(key) for key in keys if key in self.objects]

    def _admit(self, value: Any, layout: Layout) -> bool:
        """Get ready for C code to use an object, or refuse. False if nothing is behind it."""
        m, cls = self.m, type(value)
        if cls is FunctionType:
            expect(m, value)
            return False
        if (layout.is_iterator or cls in GENERATORS) and m.is_old(value):
            m.refuse_iterator(value)
        if may_escape(m, value):
            m.refuse(
                Code.UNTRACED_CALLBACK,
                f"`{self.callee}` can reach `{m.resolve(value)}`, and might call it unseen",
                "Wrap that in a Python function or a lambda.",
            )
        shape = m.shape(cls)
        if not (shape.fixed or shape.admitted or layout.is_traced):
            admit(m, shape)
        for sighted in layout.sighted:
            sighted(m, value)
        return not layout.is_traced and not (callable(value) and self._is_definition(value))

    def _enter_definition(self, definition: Any) -> None:
        """Of a class or module that is itself an argument, picture the attributes, and no more."""
        is_class = issubclass(type(definition), type)
        if id(definition) in self.places or (is_class and self.m.shape(definition).fixed):
            return
        space = real_dict(definition) if is_class else instance_dict(definition)
        self._picture(space, definition, _OF_A_CLASS if is_class else _OF_A_MODULE)
        self.places.add(id(definition))
        self.has_written |= id(definition) in self.m.record.changed

    def _is_definition(self, function: Any) -> bool:
        """Whether this is a C function that is bound to no object."""
        is_named = self.m.registry.name_of(function) is not None
        return is_named and getattr(function, "__self__", None) is None

    def _enter(self, value: object, layout: Layout, in_cache: bool) -> set[int]:
        """Picture an object and its attributes. Gives the ids of the caches that it holds."""
        m, space = self.m, layout.space(value)
        is_old = m.is_old(value)
        if is_old and (layout.is_opaque or _is_shared(m, value, layout)):
            self._refuse(value)
        if space is not None and id(space) not in self.objects:
            self.objects[id(space)], self._holders[id(space)] = space, id(value)
            if not is_old:
                m.space_of(m.from_c(value), m.shape(type(value)))  # finds whether that is new too
            if m.is_old(space) and layout.fields and layout.fields.namespace:
                self._picture(space, value, layout.fields.namespace)
        root = layout.root(value)
        if root is not value and m.is_old(root) and type(root) is not bytes:
            if m.registry.state_of(type(root)) is None:  # C code could write through the view
                self._refuse(root)
        if root is not value and is_old and id(root) not in self.given:
            self._shown_by.setdefault(id(root), self._shown_by.get(id(value), value))
        if is_old and -id(value) not in self.places:
            is_view = root is not value
            for facet in layout.facets:
                if facet is layout.fields:
                    self._picture(value, value, facet)
                elif not is_view:
                    self._picture(value, self._shown_by.get(id(value), value), facet)
            if layout.facets and not in_cache:
                _rely_on(m, value, layout, space)
        m.before_reading(value)
        return _caches_of(value, layout, space) if layout.caches else set()

    def _picture(self, owner: object, holder: object, facet: Facet) -> None:
        reading = facet.read([owner])
        if not facet.sees(reading.flat):
            self._refuse(holder)
        self.seen.append(Seen(owner, holder, facet, reading))
        places = (id(owner), -id(owner))
        self.places.update(places)
        self.has_written |= not self.m.record.changed.keys().isdisjoint(places)
        self.weight += 1 + (len(reading.flat) + facet.weight(owner)) // _REFERENCES_PER_STEP

    def _refuse(self, value: object) -> None:
        self.m.refuse(
            Code.OPAQUE_STORE,
            f"`{self.callee}` can reach a {describe_type(value)} that was made before the call, "
            "and a change to that could be neither seen nor undone",
            hints.for_opaque(self.callee),
        )

    # What the C code has made

    def adopt_made(self, box: list[object]) -> None:
        """At the end: find the new objects in the result, and in all that the C code could fill."""
        self._adopt(box, list(self.objects), frozenset())
        for key, value in self.objects.items():
            self._hand_over(value)
            if isinstance(log := self.m.record.logs.get(key), DictLog | SetLog):
                log.plain = None

    def adopt_given(self, values: list[object], makes: frozenset[str]) -> None:
        """Find the new objects among the arguments of a callback, which the C code still holds."""
        self._adopt(values, (), makes)

    def _adopt(self, box: list[object], holders: Iterable[int], makes: frozenset[str]) -> None:
        """An object that was not reached before is new if it is of a type in `makes`, or if nothing
        refers to it but `box`, the holders and other new objects."""
        m, new = self.m, self.m.record.new
        found: dict[int, Any] = {}
        counts: Counter[int] = Counter()
        fresh = self._count(without_atoms(box), found, counts)
        for key in holders:
            fresh += self._count(self._parts(self.objects[key]), found, counts)
        done: set[int] = set()
        while fresh:
            key = fresh.pop()
            if key in done:
                continue
            kind = type(found[key])
            is_alone = getrefcount(found[key]) == counts[key] + _HERE
            if key in new or is_alone or self._is_made(kind, makes):
                done.add(key)
                new[key] = found[key]
                fresh += self._count(self._parts(found[key]), found, counts)
                self._hand_over(found[key])
            elif makes and (kind is tuple or kind is list):
                done.add(key)
                fresh += self._count(self._parts(found[key]), found, Counter())
        m.state(Unplaced).update(item for item in found.items() if item[0] not in new)
        m.fuel -= len(found) >> 2

    def _parts(self, value: object) -> list[Any]:
        return self.layouts.of(self.m, type(value)).parts(value)

    def _count(self, parts: list[Any], found: dict[int, Any], counts: Counter[int]) -> list[int]:
        keys = [id(part) for part in parts if id(part) not in self.objects]
        found.update((id(part), part) for part in parts if id(part) not in self.objects)
        counts.update(keys)
        return keys

    def _is_made(self, cls: type, makes: frozenset[str]) -> bool:
        owners = (self.m.registry.owner_of(base) for base, _, _ in self.m.shape(cls).bases)
        return bool(makes) and not makes.isdisjoint(owners)

    def _hand_over(self, value: object) -> None:
        if self.layouts.of(self.m, type(value)).is_opaque:
            self.m.state(_Handed).setdefault(id(value), {}).update(self.given)


def _is_shared(m: "Machine", value: object, layout: Layout) -> bool:
    """Whether a dry run leaves this object alone, and works on something else in its place."""
    if layout.state is None:
        return False
    node = m.from_c(value)
    return m.is_deferred_stream(node) or type(m.log_of(node)) is TwinLog


def _caches_of(value: object, layout: Layout, space: Any) -> set[int]:
    values = [dict.get(space, name) for name in layout.caches if space is not None]
    fields = zip(
        layout.descriptors(), layout.fields.one(value) if layout.fields else (), strict=True
    )
    return {*map(id, values), *(id(item) for at, item in fields if at.__name__ in layout.caches)}


def _rely_on(m: "Machine", value: object, layout: Layout, space: Any) -> None:
    """Have a commit check that an old object is still as the C code found it, but for caches."""
    relied = m.state(_Relied)
    if id(value) in relied:
        return
    node = relied[id(value)] = m.from_c(value)
    if (log := m.log_of(node)) is not None:
        log.whole = True
    for descriptor in layout.descriptors():
        if descriptor is not CLASS and descriptor.__name__ not in (*layout.caches, "__dict__"):
            m.record.member_log(node).read_set[descriptor] = None
    if space is not None:
        attributes: DictLog = m.attribute_log(Op.ATTR, node, space)
        attributes.whole |= not layout.caches
        attributes.read_set.update(dict.fromkeys(dict.keys(space) - layout.caches))
