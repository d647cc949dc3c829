"""The libraries' descriptions, indexed as the analyser asks about them: by dotted name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from sideeffect.analysis.source.entities import Function, Module, Native, Unseen
from sideeffect.analysis.source.stdlib import import_library, is_standard
from sideeffect.rules import Action, Contained, Registry, Rule
from sideeffect.rules.keywords import for_parameters
from sideeffect.rules.rule import Table


class Descriptions:
    """What one registry says. It holds nothing of any program, so analyses can share it."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._static: dict[str, Rule] = {}
        self._python: dict[str, Rule] = {}
        self._aliases: dict[str, str] = {}
        for library in registry.libraries:
            for name, _ in _dotted(library.rules):
                self._static.pop(name, None)  # The later description counts.
            self._static.update(_dotted(library.static.rules))
            self._python.update(_dotted(library.python_rules))
            self._python.update(_dotted(library.static.rules))
            self._aliases.update(library.aliases)
        parts = [library.static for library in registry.libraries]
        self.factories = {
            name: cls for p in parts for names, cls in p.factories.items() for name in names.split()
        }
        self._outside = frozenset(
            f"{owner}.{name}"
            for part in parts
            for owners, names in part.acts_outside.items()
            for owner in owners.split()
            for name in names.split()
        )
        self.give_iterators = frozenset(_words(part.give_iterators for part in parts))
        self.keep_class = frozenset(
            f"{owner}.{name}"
            for part in parts
            for owner, names in part.keep_class.items()
            for name in names.split()
        )
        self._common_methods = {
            name: rule
            for part in parts
            for names, rule in part.common_methods.items()
            for name in names.split()
        }
        self._common_types = _words(part.common_types for part in parts)
        self._result_types = _words(part.result_types for part in parts)
        self._vague_methods = frozenset(_words(part.vague_methods for part in parts))
        self._named_outputs = {
            word: cls
            for part in parts
            for names, cls in part.named_outputs.items()
            for word in names.split()
        }
        self._dereferencing = frozenset(_words(part.dereferences for part in parts))
        self._keywords = {
            dotted: frozenset(names.split())
            for part in parts
            for dotted, names in part.telling_keywords.items()
        }
        self._ducks: dict[tuple[str, bool], Native | None] = {}

    def dotted(self, module: str, qualname: str) -> str:
        """The name that the descriptions use, which is the same on every CPython."""
        return f"{self._aliases.get(module, module)}.{qualname}"

    def name_of(self, live: object) -> str | None:
        """The dotted name of a C callable. None for anything else."""
        name = self._registry.name_of(live)
        return None if name is None else ".".join(name)

    def rule_for(self, live: object, name: str) -> Rule | None:
        """The rule of a C callable that has this dotted name."""
        return self._static.get(name) or self._registry.rule_for(live)

    def acts_outside(self, name: str) -> bool:
        """Whether a C callable or class is described as acting on files, sockets or the process."""
        return not self._outside.isdisjoint((name, f"{name}.*", f"{name.rpartition('.')[0]}.*"))

    def is_contained(self, name: str) -> bool:
        """Whether a description says that this C callable changes only what its arguments reach."""
        return isinstance(self._registry.containment(name), Contained)

    def stand_in(self, function: Function) -> Function | Native:
        """What callers see of a function: itself, or the rule for it."""
        module = function.module
        name = self.dotted(module.name, function.name)
        rule = self._python.get(name) or self._static.get(self.dotted(module.name, "*"))
        if rule is None or rule.sharper is not None:  # Only a real call can choose a sharper one.
            return function
        if is_standard(module.name) and not module.is_library:
            return function  # A user's module with the name of a standard one.
        is_hook = name in self._python or rule.action is not Action.PURE
        return stand_in_for(function, name, rule, is_hook)

    def unseen(self, name: str) -> Native | Unseen:
        """Something in a package whose code is not at hand: the rule for it, if there is one."""
        owner, _, last = name.rpartition(".")
        in_c = self._registry.rules.get(self._aliases.get(owner, owner), {})
        rule = self._python.get(name) or in_c.get(last)
        if rule is None or rule.sharper is not None or rule.action is Action.MODELLED:
            return Unseen(name)
        # The parameters' names are not known, so any keyword may be the one that is written.
        return Native(name, rule, knows_keywords=False)

    def duck(self, name: str, is_native: bool) -> Native | None:
        """The method that one of this name is taken to be, on an object of unknown class."""
        if (name, is_native) not in self._ducks:
            self._ducks[name, is_native] = self._duck(name, is_native)
        return self._ducks[name, is_native]

    def _duck(self, name: str, is_native: bool) -> Native | None:
        if name in self._common_methods:
            return Native(name, self._common_methods[name], binds=True)
        if name in self._vague_methods and not is_native:
            return None
        for owner in (*self._common_types, *(self._result_types if is_native else ())):
            if _defines(owner, name):
                dotted = f"{owner}.{name}"
                if rule := self._static.get(dotted) or self._registry.rule_named(owner, name):
                    return Native(dotted, rule, binds=True)
        return None

    def by_keywords(self, name: str, keywords: list[str]) -> Native | None:
        """The method that this is, going by its keywords: `moment.replace(tzinfo=zone)`."""
        for dotted, telling in self._keywords.items():
            owner, _, method = dotted.rpartition(".")
            if method == name and telling.issuperset(keywords):
                return Native(dotted, self._registry.rule_named(owner, name), binds=True)
        return None

    def dereferences_in(self, module: Module) -> bool:
        """Whether what this module calls with no arguments, if unknown, is a weak reference."""
        is_seen = module.is_library and not module.program.is_nearsighted
        return is_seen and module.name in self._dereferencing

    def named_output(self, receiver: str, name: str) -> Native | None:
        """The method that this is, going by the receiver's name: `self._log.info`."""
        owner = self._named_outputs.get(re.split(r"[._]", receiver.lower())[-1])
        rule = (
            self._python.get(f"{owner}.{name}", self._static.get(f"{owner}.*")) if owner else None
        )
        return None if rule is None else Native(f"{owner}.{name}", rule, binds=True)


@lru_cache(maxsize=8)
def descriptions_in(registry: Registry) -> Descriptions:
    """Indexing a registry costs more than analysing a small function, so it is kept."""
    return Descriptions(registry)


def stand_in_for(function: Function, name: str, rule: Rule, is_hook: bool = True) -> Native:
    """A rule in place of a function, which holds however the arguments are passed."""
    parameters = function.parameters[: function.code.co_argcount]
    complete = for_parameters(rule, parameters)
    if function.program.is_nearsighted:
        complete, parameters = complete._replace(uses=rule.uses), ()
    return Native(name, complete, not name.endswith("__new__"), is_hook, parameters=parameters)


def class_named(dotted: str) -> type | None:
    """A class of the standard library, or of a module that has been imported."""
    module, _, name = dotted.rpartition(".")
    found = getattr(import_library(module), name, None)
    return found if isinstance(found, type) else None


def _defines(owner: str, name: str) -> bool:
    """A table may have a rule for `*`, so only the class can tell which methods there are."""
    return callable(vars(class_named(owner) or object).get(name))


def _dotted(table: Table) -> Iterator[tuple[str, Rule]]:
    for owner, rows in table.items():
        for names, rule in rows.items():
            for name in names.split():
                yield f"{owner}.{name}", rule


def _words(texts: Iterable[str]) -> list[str]:
    return " ".join(texts).split()
