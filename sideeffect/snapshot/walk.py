"""The walk that reads all that some roots reach: breadth first, so that paths are the shortest."""

import builtins
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from types import FunctionType, ModuleType
from typing import Any

from sideeffect.graph.location import is_generated
from sideeffect.graph.preview import IMMUTABLE_TYPE, flags_of, full_name, instance_dict
from sideeffect.record.logs import real_dict
from sideeffect.snapshot import containers
from sideeffect.snapshot.chunks import Chunk, without_atoms
from sideeffect.snapshot.facets import Facet, Reading
from sideeffect.snapshot.naming import Origin, Root
from sideeffect.snapshot.objects import Fields, Settings
from sideeffect.snapshot.plans import Plans
from sideeffect.snapshot.scope import Scope, is_ours

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_OF_IMPORTS = "__builtins__ __spec__ __loader__ __warningregistry__ __annotate__"
_OF_NOTEBOOKS = "_ih _oh _dh In Out get_ipython exit quit _ __ ___"
_OF_CLASSES = "_abc_impl __slotnames__ __dict__ __weakref__ __annotations_cache__".split()
_GLOBALS = containers.Globals(_OF_IMPORTS.split())
_NOTEBOOK = containers.Globals(f"{_OF_IMPORTS} {_OF_NOTEBOOKS}".split())
_MODULE_SURFACE = containers.ModuleSurface(
    f"{_OF_IMPORTS} last_exc last_type last_value last_traceback path argv filters".split()
)
_BUILTINS = containers.Builtins(_OF_IMPORTS.split())
_CLASS = containers.ClassAttributes(_OF_CLASSES)
_CLASS_SURFACE = containers.ClassSurface(_OF_CLASSES)
_WRAPPER = Fields([vars(FunctionType)["__dict__"]], containers.Namespace())
_qualname_of = vars(type)["__qualname__"].__get__
_OWN_RESULTS = ("sideeffect.snapshot.", "sideeffect.watched.")
_MOST_ADDED = 48
"""The objects that updates gather in one chunk, all of which are read again when it has grown."""

_Level = defaultdict[Facet, list[Any]]


class Walk:
    """Fills `chunks`. `found` has, by `id`, each object's root or the chunk that led to it.

    An object is in `found` only while a chunk or a root holds it. None stands for one to stay out
    of. A module or a class that is met on the way becomes a root, so that it goes by its own name.
    """

    def __init__(self, plans: Plans, scope: Scope, limit: int, home: str | None) -> None:
        self.plans = plans
        self.scope = scope
        self.room = limit
        self.home = home
        self.chunks: list[Chunk] = []
        self.found: dict[int, Chunk | Root | None] = {}
        self.holders: dict[int, object] = {}
        """By the `id` of a namespace, the object whose attributes it holds."""
        self.unseen: list[object] = []
        self.met: list[Root] = []
        self.put_off: dict[int, Chunk | None] = {}
        """Globals not to follow for now, each with the chunk of globals that leads to it."""
        self._avoided: list[object] = []
        self._open: dict[Facet, Chunk] = {}
        self._open_to_updates: dict[bool, dict[Facet, Chunk]] = {False: {}, True: {}}
        self._near = False
        self._next: _Level = defaultdict(list)

    def avoid(self, objects: Iterable[object]) -> None:
        for each in objects:
            if id(each) not in self.found:
                self.found[id(each)] = None
                self._avoided.append(each)

    def start(self, roots: Iterable[Root], near: bool) -> None:
        """Read all that the roots reach, apart from the modules and classes that are met."""
        self._open, self._near = {}, near
        for root in roots:
            value, known = root.value, self.found.get(id(root.value), root)
            if known is not root and not (known is None and _is_definition(value)):
                continue
            self.found[id(value)] = root
            if root.origin is Origin.GLOBALS:
                self._next[_globals_facet(value)].append(value)
            elif type(value) is Settings:
                self._next[value].append(value)
            elif issubclass(type(value), ModuleType | type):
                self._enter_definition(root)
            elif without_atoms([value]):
                self._sort([value])
        self.finish()

    def finish_met(self) -> None:
        while self.met:
            roots, self.met = self.met, []
            self.start(roots, near=False)

    def take_up(self, value: object, wanted: bool) -> None:
        """Read a global that was put off, or else leave it unseen."""
        chunk = self.put_off.pop(id(value), None)
        if chunk is not None and id(value) not in self.found:
            self.found[id(value)] = chunk
            if wanted:
                self._open, self._near = {}, chunk.near
                self._sort([value])
                self.finish()
                self.finish_met()
            else:
                self.unseen.append(value)

    def growing(self) -> list[Chunk]:
        """The chunks to which `resume` may add objects."""
        return [chunk for each in self._open_to_updates.values() for chunk in each.values()]

    def resume(self, chunk: Chunk, objects: Sequence[Any], reading: Reading) -> None:
        """Queue what some objects of a chunk lead to, now that they have been read again."""
        self._open, self._near = self._open_to_updates[chunk.near], chunk.near
        self._follow(chunk, objects, reading)

    def finish(self) -> None:
        while self._next:
            level, self._next = self._next, defaultdict(list)
            for facet, objects in level.items():
                self._read_all(facet, objects)

    def _read_all(self, facet: Facet, objects: list[Any]) -> None:
        for start in range(0, len(objects), facet.chunk_size):
            self._read(facet, objects[start : start + facet.chunk_size])

    def _read(self, facet: Facet, objects: list[Any]) -> None:
        weighs = type(facet).weight is not Facet.weight
        weight = len(objects) + (sum(map(facet.weight, objects)) if weighs else 0)
        reading = facet.read(objects) if weight <= self.room else Reading([], [])
        weight += len(reading.flat)
        if weight > self.room:
            if len(objects) > 1 and self.room > 1:
                self._read(facet, objects[: len(objects) // 2])
                self._read(facet, objects[len(objects) // 2 :])
            else:
                self.unseen += objects
            return
        self.room -= weight
        chunk = self._open.get(facet)
        is_update = self._open is self._open_to_updates[self._near]
        most = _MOST_ADDED if is_update else facet.chunk_size
        if chunk is None or len(chunk.objects) + len(objects) > most:
            chunk = self._open[facet] = Chunk(facet, self._near)
            self.chunks.append(chunk)
        chunk.extend(objects, reading, weight)
        if type(facet).sees is not Facet.sees:
            self.unseen += [o for at, o in enumerate(objects) if not facet.sees(reading.of(at))]
        self._follow(chunk, objects, reading)

    def _follow(self, chunk: Chunk, objects: Sequence[Any], reading: Reading) -> None:
        facet, found = chunk.facet, self.found
        if isinstance(facet, Fields) and facet.namespace is not None:
            width, spaces = len(facet.descriptors), []
            for holder, space in zip(objects, reading.flat[width - 1 :: width], strict=True):
                if issubclass(type(space), dict) and (key := id(space)) not in found:
                    found[key], self.holders[key] = chunk, holder
                    spaces.append(space)
            self._read_all(facet.namespace, spaces)  # at once, as an attribute is one step
        inside = without_atoms(facet.leads_to(reading).flat)
        new = dict(zip(map(id, inside), inside, strict=True))
        for key in new.keys() & found.keys():
            del new[key]
        if isinstance(facet, containers.Globals):
            for key in new.keys() & self.put_off.keys():
                self.put_off[key] = self.put_off[key] or chunk
                del new[key]
        found.update(dict.fromkeys(new, chunk))
        self._sort(new.values())

    def _sort(self, objects: Iterable[Any]) -> None:
        """Queue each object for the facets of its class."""
        for _, run in groupby(objects, lambda each: id(type(each))):
            alike = list(run)
            cls = type(alike[0])
            if cls is FunctionType:
                alike = self._own_functions(alike)
            elif issubclass(cls, ModuleType | type):
                for definition in alike:
                    self._meet(definition)
                continue
            elif not flags_of(cls) & IMMUTABLE_TYPE and self._is_shunned(cls):
                continue
            for facet in self.plans.of(cls).facets if alike else ():
                self._next[facet] += alike

    def _is_shunned(self, cls: type) -> bool:
        name = full_name(cls)
        if name.startswith(self.scope.shunned):
            return True
        return is_ours(name) and (name.startswith(_OWN_RESULTS) or not self.scope.names(name))

    def _own_functions(self, functions: list[FunctionType]) -> list[FunctionType]:
        """Of another package's functions, only one that was made by a call is anybody's data."""
        own = []
        for function in functions if self.scope.definitions else ():
            if self.scope.passes_over(function):
                continue
            name = function.__globals__.get("__name__")
            if is_generated(function.__code__.co_filename):
                self._next[_WRAPPER].append(function)
            elif self.scope.has_globals(function.__globals__):
                own.append(function)
            elif type(name) is str and is_ours(name):
                self._next[_WRAPPER].append(function)
            elif function.__closure__ and "<locals>" in function.__code__.co_qualname:
                own.append(function)
        self.avoid(cell for function in own for cell in _class_dict_cells(function))
        return own

    def _meet(self, definition: Any) -> None:
        if issubclass(type(definition), type):
            if flags_of(definition) & IMMUTABLE_TYPE:
                return
            module, name = _module_of(definition), _qualname_of(definition).split(">.")[-1]
            name = name if module == self.home else f"{module}.{name}"
        else:
            given = (instance_dict(definition) or {}).get("__name__")
            name = given if type(given) is str else "<module>"
        self.found[id(definition)] = None
        if self.scope.definitions:
            self.met.append(Root(name, definition, Origin.MODULE))

    def _enter_definition(self, root: Root) -> None:
        """Queue the namespace of a module or a class."""
        value: Any = root.value
        is_class = issubclass(type(value), type)
        space = real_dict(value) if is_class else instance_dict(value)
        if space is None or id(space) in self.found or (is_class and _is_fixed(value)):
            return
        is_own = root.origin is Origin.ARGUMENT or (
            self.scope.has_module(_module_of(value)) if is_class else self.scope.has_globals(space)
        )
        if is_own or (self.scope.surfaces and not is_ours(root.name)):
            facets = (_CLASS_SURFACE, _CLASS) if is_class else (_MODULE_SURFACE, _GLOBALS)
            facet = _globals_facet(space) if is_own and not is_class else facets[is_own]
            facet = _BUILTINS if value is builtins else facet
            self.found[id(space)], self.holders[id(space)] = root, value
            self._next[facet].append(space)
        if is_class and is_own:
            for base in (*vars(type)["__bases__"].__get__(value), type(value)):
                if id(base) not in self.found:
                    self._meet(base)


def _class_dict_cells(function: FunctionType) -> Iterable[object]:
    """Lazy annotations hold their class's own dict, which is read only by way of the class."""
    names = function.__code__.co_freevars
    if "__classdict__" not in names or function.__closure__ is None:
        return ()
    return [function.__closure__[names.index("__classdict__")]]


def _is_fixed(cls: type) -> bool:
    return bool(flags_of(cls) & IMMUTABLE_TYPE)


def _is_definition(value: object) -> bool:
    return issubclass(type(value), ModuleType | type)


def _module_of(cls: type) -> str:
    return full_name(cls).rpartition(".")[0]


def _globals_facet(space: Any) -> Facet:
    """IPython keeps its history, and a way into all of itself, among a notebook's globals."""
    return _NOTEBOOK if "_ih" in space and "get_ipython" in space else _GLOBALS
