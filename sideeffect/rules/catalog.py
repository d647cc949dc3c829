"""Where descriptions come from, and when they are loaded."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from importlib import import_module

from sideeffect.rules.library import Library
from sideeffect.rules.registry import Registry

ENTRY_POINTS = "sideeffect.libraries"
"""The group by which another package supplies a description. Each entry's name is the package
that it describes, and its value is a `Library`."""

Source = tuple[str | None, Callable[[], Library]]
"""The module whose import makes a description needed (None: it always is), and what loads it."""


def in_modules(modules: Mapping[str, str | None]) -> list[Source]:
    """Sources for the `LIBRARY` of each module, given with the module that it waits for."""
    return [(awaited, partial(_library_in, name)) for name, awaited in modules.items()]


def _library_in(module: str) -> Library:
    library: Library = import_module(module).LIBRARY
    return library


@cache
def installed() -> list[Source]:
    """The descriptions that other packages supply. The search is made once."""
    from importlib.metadata import entry_points

    found = sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: (entry.name, entry.value))
    return [(entry.name, partial(_supplied, entry.load, entry.value)) for entry in found]


def _supplied(load: Callable[[], object], value: str) -> Library:
    where = f"the entry point `{value}` in the group {ENTRY_POINTS}"
    try:
        library = load()
    except Exception as error:
        raise ImportError(f"{where} cannot be loaded: {error!r}") from error
    if not isinstance(library, Library):
        raise ImportError(f"{where} is a {type(library).__name__}, not a sideeffect.rules.Library")
    return library


class Catalog:
    """Gives the registry for the packages that have been imported so far.

    Loading imports modules, so ask before a trace and never during one, when the program may have
    changed `sys.modules` or the import hooks. `given` libraries win over those from `sources`.
    """

    def __init__(
        self, sources: Callable[[], Iterable[Source]], given: Iterable[Library] = ()
    ) -> None:
        self._sources = sources
        self._given = tuple(given)
        self._current: tuple[Registry, dict[str, None]] | None = None
        """The last registry, and the modules that the descriptions left out of it wait for."""
        self._complete: Registry | None = None

    def extended(self, libraries: Iterable[Library]) -> "Catalog":
        return Catalog(self._sources, (*self._given, *libraries))

    def is_behind(self) -> bool:
        """Whether a package has been imported whose description has not been loaded."""
        return self._current is None or not self._current[1].keys().isdisjoint(sys.modules.keys())

    def registry(self) -> Registry:
        while self._current is None or self.is_behind():
            sources = list(self._sources())
            waiting = {name: None for name, _ in sources if name and name not in sys.modules}
            loaded = [load() for name, load in sources if name not in waiting]
            self._current = Registry((*loaded, *self._given)), waiting
        return self._current[0]

    def complete(self) -> Registry:
        """The registry with every description, for code that is read and not imported."""
        if self._complete is None:
            self._complete = Registry((*(load() for _, load in self._sources()), *self._given))
        return self._complete
