"""The registry: the descriptions of some libraries, indexed for look-up."""

import builtins
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from types import BuiltinFunctionType, FunctionType, ModuleType, WrapperDescriptorType
from typing import Any, NamedTuple

from sideeffect.graph.nodes import Node
from sideeffect.graph.preview import IMMUTABLE_TYPE, dict_of_type, flags_of, mro_of
from sideeffect.rules import names
from sideeffect.rules.c_types import CType
from sideeffect.rules.context import Args, Context, Kwargs
from sideeffect.rules.library import CallableType, Library
from sideeffect.rules.log import State
from sideeffect.rules.looks import Look
from sideeffect.rules.models import Model, Override
from sideeffect.rules.names import Name
from sideeffect.rules.packages import Contained, Versions
from sideeffect.rules.rule import EVERYTHING, MODELLED, Action, Fact, Result, Rule, Table, Use, pure

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

_INERT_SLOTS = "__repr__ __str__ __format__ __hash__ __bool__ __sizeof__ __dir__"
_COMPARISONS = "__eq__ __ne__ __lt__ __le__ __gt__ __ge__"
_HOOKS = "__getattribute__ __setattr__ __delattr__ __get__ __set__ __delete__ __call__"
_SHOWS = pure(rest=Use.SHOW, result=Result.VALUE)
_ANY_TYPE = {
    **dict.fromkeys(_INERT_SLOTS.split(), _SHOWS),
    **dict.fromkeys(_COMPARISONS.split(), _SHOWS.that(Fact.ONLY_COMPARES)),
}
_UNDESCRIBED = CType()
_DESCRIBED_TYPE = {
    **dict.fromkeys(_HOOKS.split(), MODELLED),
    "__class_getitem__": pure(rest=Use.KEEP, result=Result.CONTAINER),
}
_EXCEPTIONS = frozenset(
    f"builtins.{name}"
    for name, value in vars(builtins).items()
    if issubclass(type(value), type) and issubclass(value, BaseException)
)


class Resolution(NamedTuple):
    """All that is known of one callable. With no rule and no model, it is refused."""

    name: Name | None
    rule: Rule | None
    models: tuple[Model, ...]
    """To be tried in order, before the rule."""
    contained: Contained | None = None
    """For a call that neither a model nor a rule takes."""
    versions: Versions | None = None
    """Those of its package for which all this holds."""


class Registry:
    """It never changes, and a look-up imports nothing and runs none of the program's code.

    Where two libraries describe one callable or type, the later counts. A rule is for the unbound
    form of a method: position 0 is `self`, or `cls` for `__new__` and class methods.
    """

    def __init__(self, libraries: Iterable[Library]) -> None:
        self.libraries = tuple(libraries)
        self.rules = _by_name(library.rules for library in self.libraries)
        self.python_rules = _by_name(library.python_rules for library in self.libraries)
        self.models: dict[Name, Model] = {}
        self.overrides: dict[str, dict[str, Override]] = {}
        """For Python functions, by qualified name and then by module."""
        self.types: dict[str, CType] = {}
        self.settings = [each for library in self.libraries for each in library.settings]
        self._looks = {name: look for each in self.libraries for name, look in each.looks.items()}
        self._callable_types: dict[str, CallableType] = {}
        self._contained: dict[str, Contained | Rule] = {}
        self._versions: dict[str, Versions | None] = {}
        self._aliases: dict[str, str] = {}
        self._c_types: dict[int, tuple[type, tuple[CType, ...]]] = {}
        self._methods: dict[tuple[int, str], tuple[type, Rule | None]] = {}
        self._ordinary: dict[WrapperDescriptorType, bool] = {}
        for library in self.libraries:
            self.models.update(library.models.of_c)
            self.types.update(library.types)
            self._callable_types.update(library.callable_types)
            for owner, said in library.contained.items():
                if said != Contained() or type(self._contained.get(owner)) is not Contained:
                    self._contained[owner] = said
            self._versions.update(library.versions)
            self._aliases.update(library.aliases)
            for (module, name), override in _overrides_of(library):
                self.overrides.setdefault(name, {})[module] = override

    # Names

    def owner_of(self, cls: type) -> str:
        """The key of a C type."""
        owner = names.owner_of(cls)
        return self._aliases.get(owner, owner)

    def name_of(self, function: object) -> Name | None:
        """The key of a C callable, the same on every CPython. None for anything else."""
        return self._locate(function)[0]

    def _locate(self, function: object) -> tuple[Name | None, type | None]:
        name, home = names.locate(function)
        if name is None and (kind := self._callable_type(function)) is not None:
            name = kind.name(function)
        return name and (self._aliases.get(name[0], name[0]), name[1]), home

    def _callable_type(self, function: object) -> CallableType | None:
        cls = type(function)
        is_fixed = flags_of(cls) & IMMUTABLE_TYPE
        return self._callable_types.get(self.owner_of(cls)) if is_fixed else None

    def lasts(self, function: Any) -> bool:
        """Whether a cache may hold this callable, and keep nothing alive that would else go."""
        cls = type(function)
        if cls is BuiltinFunctionType:
            owner = function.__self__
            return type(owner) is ModuleType or (type(owner) is type and self.lasts(owner))
        if issubclass(cls, type):
            return bool(flags_of(function) & IMMUTABLE_TYPE)
        home = getattr(function, "__objclass__", None) if flags_of(cls) & IMMUTABLE_TYPE else None
        if type(home) is type:
            return self.lasts(home)
        kind = self._callable_type(function)
        return kind is not None and kind.lasts

    # Callables

    def resolve(self, function: object) -> Resolution:
        name, rule = self.name_of(function), self.rule_for(function)
        if name is None:
            return Resolution(None, None, ())
        own = self.models.get(name)
        of_package = self.models.get((f"{name[0].partition('.')[0]}.*", "*"))
        is_modelled = rule is not None and rule.action is Action.MODELLED
        of_any_type = self.models.get(("*", name[1])) if is_modelled else None
        models = (own,) if own else (*filter(None, (of_package, of_any_type)),)
        contained = self.containment(name[0]) if rule is None or is_modelled else None
        if isinstance(contained, Rule):
            rule, contained = contained, None
        versions = self._versions.get(name[0].partition(".")[0])
        return Resolution(name, rule, models, contained, versions)

    def override_of(self, function: FunctionType, qualname: str) -> Override | None:
        """What takes over a Python function: by its name, or else for all of its module."""
        if qualname not in self.overrides and "*" not in self.overrides:
            return None
        module = function.__globals__.get("__name__")
        if type(module) is not str:
            return None
        own = self.overrides.get(qualname, {}).get(module)
        return own or self.overrides.get("*", {}).get(module)

    def containment(self, owner: str) -> Contained | Rule | None:
        """What is said of an owner, or else of the nearest module or package around it."""
        while owner and owner not in self._contained:
            owner = owner.rpartition(".")[0]
        return self._contained.get(owner)

    def rule_for(self, function: object) -> Rule | None:
        """The rule of a C callable. For a C type, position 0 is its first argument."""
        name, home = self._locate(function)
        if name is None:
            return None
        if home is not None:
            return (
                self._of_constructor(home) if home is function else self.method_rule(home, name[1])
            )
        rule = self._find(*name, is_type=False, is_exception=False)
        kind = self._callable_type(function) if rule is None else None
        return kind.rule(self, function) if kind is not None and kind.rule is not None else rule

    def rule_named(self, owner: str, name: str) -> Rule | None:
        """The rule of a type's method (`"builtins.list", "pop"`) or of a module's function."""
        return self._find(owner, name, is_type="." in owner, is_exception=owner in _EXCEPTIONS)

    def _find(self, owner: str, name: str, *, is_type: bool, is_exception: bool) -> Rule | None:
        """The owner's rule for the name, else a default for slots, else the owner's `*`."""
        rules = self.rules.get(owner)
        if rules is not None and name in rules:
            return rules[name]
        if is_exception:
            return self._find("builtins.BaseException", name, is_type=True, is_exception=False)
        if is_type and name in _ANY_TYPE:
            return _ANY_TYPE[name]
        if rules is None:
            return None
        if is_type and name in _DESCRIBED_TYPE:
            return _DESCRIBED_TYPE[name]
        return rules.get("*")

    def method_rule(self, cls: type, name: str) -> Rule | None:
        """The rule of a method that a C type itself defines."""
        known = self._methods.get((id(cls), name))
        if known is None:
            is_exception = issubclass(cls, BaseException)
            rule = self._find(self.owner_of(cls), name, is_type=True, is_exception=is_exception)
            known = cls, rule
            if flags_of(cls) & IMMUTABLE_TYPE:
                self._methods[id(cls), name] = known
        return known[1]

    def _of_constructor(self, cls: type) -> Rule | None:
        if not (self.owner_of(cls) in self.rules or issubclass(cls, BaseException)):
            return None
        new = self.method_rule(_definer(cls, "__new__"), "__new__")
        slot = "__new__" if _definer(cls, "__init__") is object else "__init__"
        rule = self.method_rule(_definer(cls, slot), slot)
        if new is None or rule is None:
            return None
        rule = _without_receiver(rule, slot)
        if new.action is Action.PURE or rule.action is not Action.PURE:
            return rule
        return rule._replace(action=new.action, reason=new.reason)

    def is_deferrable(self, name: Name | None) -> bool:
        """Whether a barrier can be of use with its result dropped, and the call put off."""
        return _is_listed(name, (library.deferrable for library in self.libraries))

    def is_for_result(self, function: object) -> bool:
        """Whether a callable is known to be of no use without its result."""
        name, rule, models, *_ = self.resolve(function)
        if name is not None and name[1] == "__new__":
            return True
        if rule is not None and rule.action in (Action.PURE, Action.OBSERVES) and not models:
            return True
        return _is_listed(name, (library.for_result for library in self.libraries))

    # Types

    def c_types(self, cls: type) -> tuple[CType, ...]:
        """The descriptions of a class and of its bases, nearest first."""
        known = self._c_types.get(id(cls))
        if known is None:
            found = (self.types.get(self.owner_of(base)) for base in mro_of(cls) or ())
            known = cls, tuple(each for each in found if each is not None)
            if flags_of(cls) & IMMUTABLE_TYPE:
                self._c_types[id(cls)] = known
        return known[1]

    def c_type(self, cls: type) -> CType:
        """The description of this very class, and not of a base. It is empty if there is none."""
        return self.types.get(self.owner_of(cls), _UNDESCRIBED)

    def look_of(self, cls: type) -> Look | None:
        """The look of this very class, or for a C type that of the nearest package around it."""
        name = self.owner_of(cls)
        look = self._looks.get(name)
        while look is None and "." in name:
            name = name.rpartition(".")[0]
            look = self._looks.get(f"{name}.*")
            if look is not None and not names.is_c_type(cls):
                return None
        return look

    def is_ordinary(self, hook: WrapperDescriptorType) -> bool:
        """Whether a C `__getattribute__`, `__setattr__` or `__delattr__` acts like `object`'s."""
        known = self._ordinary.get(hook)
        if known is None:
            home, name = hook.__objclass__, hook.__name__.replace("del", "set")
            package = self.owner_of(home).partition(".")[0]
            of_package = self.types.get(f"{package}.*", _UNDESCRIBED)
            said = self.c_type(home).attributes or of_package.attributes
            known = name not in said.own_hooks if said else package in sys.stdlib_module_names
            self._ordinary[hook] = known
        return known

    def state_of(self, cls: type) -> State | None:
        return next((each.state for each in self.c_types(cls) if each.state is not None), None)

    def is_view(self, value: object) -> bool:
        """Whether a write to it may land in another object's memory, even though it is new."""
        state = self.state_of(type(value))
        return state is not None and state.root is not None and state.root(value) is not value


def _is_listed(name: Name | None, lists: Iterable[Mapping[str, str]]) -> bool:
    return name is not None and any(name[1] in each.get(name[0], "").split() for each in lists)


def _by_name(tables: Iterable[Table]) -> Mapping[str, Mapping[str, Rule]]:
    """One name to a key. Of two rows with a name, the later counts."""
    merged: dict[str, dict[str, Rule]] = {}
    for table in tables:
        for owner, rows in table.items():
            rules = merged.setdefault(owner, {})
            for row, rule in rows.items():
                rules.update(dict.fromkeys(row.split(), rule))
    return merged


def _overrides_of(library: Library) -> Iterable[tuple[Name, Override]]:
    for owner, rules in _by_name([library.python_rules]).items():
        for name, rule in rules.items():
            parts = [*owner.split("."), name]
            for cut in range(1, len(parts)):  # an owner does not say where its module's name ends
                yield (".".join(parts[:cut]), ".".join(parts[cut:])), partial(_by_rule, rule)
    yield from library.models.of_python.items()


def _by_rule(rule: Rule, cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    return cx.untraced(function, rule._replace(trusts=rule.trusts or EVERYTHING), args, kwargs)


def _definer(cls: type, name: str) -> type:
    return next(base for base in mro_of(cls) if name in dict_of_type(base))


def _without_receiver(rule: Rule, slot: str) -> Rule:
    """The object that a constructor fills is new, so filling it is no effect."""
    if (sharper := rule.sharper) is not None:
        rule = rule._replace(sharper=lambda args: _without_receiver(sharper((None, *args)), slot))
    rule = rule._replace(uses=rule.uses[1:])
    if rule.action is Action.MUTATES and Use.WRITE not in rule.uses:
        rule = rule._replace(action=Action.PURE)
    return rule._replace(result=Result.CONTAINER) if slot == "__init__" else rule
