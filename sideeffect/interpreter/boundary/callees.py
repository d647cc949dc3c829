"""Calling what has no bytecode: by its models, else as its rule allows, else not at all."""

from collections.abc import Mapping, Sequence
from types import BuiltinFunctionType, FunctionType
from typing import TYPE_CHECKING, Any, NoReturn
from weakref import WeakKeyDictionary

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op
from sideeffect.graph.preview import full_name
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary import hints
from sideeffect.interpreter.contained import calls as contained_calls
from sideeffect.interpreter.memory import BUILTINS
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.interpreter.signals import Barrier, Thrown
from sideeffect.rules import Action, Args, Contained, Kwargs, Registry, Rule, Versions
from sideeffect.rules.keywords import in_any_form
from sideeffect.rules.registry import Resolution

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_PICKLING = ("__reduce__", "__reduce_ex__", "__reduce_cython__", "__getstate__", "__getnewargs__")
"""These only read their object."""
_STATEMENTS = (Op.SET_ITEM, Op.DEL_ITEM)
"""A call of `__setitem__` or `__delitem__` is recorded as one of these, which have no value."""


class Callee:
    """A C function, unbound method or type, with all that the registry says about it."""

    __slots__ = (
        "allocates",
        "contained",
        "function",
        "models",
        "name",
        "receiver",
        "rule",
        "versions",
    )

    def __init__(self, function: Any, resolution: Resolution) -> None:
        self.function = function
        self.name, self.rule, self.models, self.contained, self.versions = resolution
        self.receiver: type | None = (
            function.__objclass__ if type(function) in METHOD_TYPES else None
        )
        self.allocates = type(function) is BuiltinFunctionType and function.__name__ == "__new__"

    def __str__(self) -> str:
        if self.name is None:
            if type(self.function) is FunctionType:
                return f"{self.function.__module__}.{self.function.__qualname__}"
            return full_name(type(self.function))
        owner, name = self.name
        text = owner if issubclass(type(self.function), type) else f"{owner}.{name}"
        return text.removeprefix("builtins.")

    @property
    def package(self) -> str:
        """Empty if it is not known."""
        return "" if self.name is None else self.name[0].partition(".")[0]

    def require(self, m: "Machine") -> None:
        """Refuse unless C code may call this on its own."""
        if self.contained is not None and self.name is not None and self.name[1] in _PICKLING:
            return
        if self.rule is None or self.rule.action is Action.BARRIER:
            self.refuse(m, self.rule)

    def refuse(self, m: "Machine", rule: Rule | None, args: Sequence[Node] = ()) -> NoReturn:
        if rule is not None and rule.action is Action.BARRIER:
            message = f"`{self}` {rule.reason}, which can be neither undone nor put off"
            m.refuse(Code.BARRIER, message, hints.for_barrier(m, self))
        message = f"`{self}` is C code with no rule, so nothing is known of what it changes"
        m.refuse(Code.NO_RULE, message, hints.for_no_rule(m, self, args))

    def _check_version(self, m: "Machine", versions: Versions) -> None:
        package = self.package
        if (objection := versions.objection(package)) is not None:
            message = f"`{self}` is C code of a release that has not been checked: {objection}"
            m.refuse(Code.NO_RULE, message, hints.for_version(package))

    def _check_declaration(self, m: "Machine", rule: Rule, count: int, kwargs: Kwargs) -> None:
        """Refuse a call that the user's rule cannot be true of."""
        if rule.action is Action.OUTPUT and m.registry.is_for_result(self.function):
            m.refuse(
                Code.BARRIER,
                f"`{self}` is declared deferred, but it is called for its result, "
                "and a deferred call gives None",
                "Take that rule out of the Tracer.",
            )
        is_unplaced = rule.action is Action.MUTATES and count < len(rule.uses) and not rule.named
        if is_unplaced and any(type(node.value) not in ATOMS for node in kwargs.values()):
            m.refuse(
                Code.NO_RULE,
                f"the rule for `{self}` goes by position, and its keywords are not known",
                'Pass that argument by position, or declare ("mutates", "its_keyword").',
            )

    def _leave_guards(self, m: "Machine") -> None:
        """Under `jit` a model of this kind is a break, for which a barrier says more."""
        try:
            m.unguarded(f"calls `{self}`")
        except Barrier:
            if self.rule is not None and self.rule.action is Action.BARRIER:
                self.refuse(m, self.rule)
            raise

    def call(self, m: "Machine", args: Sequence[Node], kwargs: Mapping[str, Node]) -> Node:
        function, rule = self.function, self.rule
        if self.receiver is not None and not (
            args and is_subclass(m.type_of(args[0]), self.receiver)
        ):
            m.fail(function, *args, **kwargs)
        if self.versions is not None:
            self._check_version(m, self.versions)
        if self.allocates and args:
            m.check_finalizer(args[0])
        for entry in self.models:
            if len(args) > entry.most or len(args) + len(kwargs) < entry.least:
                m.fail(function, *args, **kwargs)
            if kwargs and not (entry.keywords is None or entry.keywords.issuperset(kwargs)):
                if entry.keywords:
                    m.refuse(Code.NO_RULE, f"`{self}` is not modelled with these keywords")
                m.fail(function, *args, **kwargs)
            if not entry.guardable:
                self._leave_guards(m)
            result: Node | None = entry.body(m, function, *args, **kwargs)
            if result is not None:
                return result
        if self.contained is not None:
            return contained_calls.call(m, self, self.contained, args, kwargs)
        if rule is not None and rule.sharper is not None:
            rule = rule.sharper([node.value for node in args])
        if rule is None or rule.action is Action.BARRIER or rule.action is Action.MODELLED:
            self.refuse(m, rule, args)
        if kwargs and rule.misses_any(kwargs):
            rule = in_any_form(rule, function)
        if m.settings.rules and id(function) in m.settings.rules:
            self._check_declaration(m, rule, len(args), kwargs)
        if self.name is not None and self.name[1] == "__next__" and len(args) == 1:
            m.last_stop = None
            if (item := m.step(args[0], function)) is None:
                raise m.error(StopIteration) if m.last_stop is None else Thrown(m.last_stop)
            return item
        if self.name is not None and self.name[1] == "__reduce__":
            if m.builtins is not BUILTINS or (m.frame and m.frame.builtins is not BUILTINS):
                m.refuse(Code.INTROSPECTION, f"`{self}` may look in builtins that were changed")
        if rule.action is Action.OUTPUT:
            return m.defer(function, args, kwargs)
        result = m.native(function, rule, args, kwargs)
        return NONE if result.op in _STATEMENTS else result


_lasting: WeakKeyDictionary[Registry, dict[int, Callee]] = WeakKeyDictionary()


def cache_for(registry: Registry) -> dict[int, Callee]:
    """By the `id` of their functions, the callees that all runs with this registry share."""
    cache = _lasting.get(registry)
    return _lasting.setdefault(registry, {}) if cache is None else cache


class _OfThisRun(dict[int, Callee]):
    """The methods of C types that may not outlive the run, by `id`."""


def resolve(m: "Machine", function: object) -> Callee:
    if m.settings.rules and (given := m.settings.rules.get(id(function))):
        return m.declared(function, given[1])
    callee = m.callees.get(id(function)) or m.state(_OfThisRun).get(id(function))
    if callee is None:
        callee = Callee(function, m.registry.resolve(function))
        if m.registry.lasts(function):
            m.callees[id(function)] = callee
        elif type(function) in METHOD_TYPES:
            m.state(_OfThisRun)[id(function)] = callee
    return callee


class _Declared(dict[int, Callee]):
    """By the `id` of their functions."""


def declared(m: "Machine", function: object, rule: Rule) -> Callee:
    """How to call something that is taken at its rule's word, whatever else is known of it."""
    known = m.state(_Declared)
    if id(function) not in known:
        rule = in_any_form(rule, function)
        known[id(function)] = Callee(function, Resolution(m.registry.name_of(function), rule, ()))
    return known[id(function)]


def assign_in_contained(m: "Machine", setter: object, contained: Contained, args: Args) -> None:
    """Assign through a descriptor of a contained type. `args` start with that descriptor."""
    descriptor = args[0].value
    name = m.registry.owner_of(descriptor.__objclass__), descriptor.__name__
    callee = Callee(setter, Resolution(name, None, (), contained))
    contained_calls.call(m, callee, contained, args, {})
