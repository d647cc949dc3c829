"""What to do about a callable that has no bytecode: follow its rule, or use a model of it.

A model is a function `(m, function, *arguments)` that does the callable's work on nodes. A
stand-in is ordinary Python that does the same as the callable, and is traced in its place.
"""

from collections.abc import Callable, Mapping, Sequence
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, const
from sideeffect.graph.preview import IMMUTABLE_TYPE, flags_of, full_name
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.frames import STAND_INS
from sideeffect.interpreter.memory import BUILTINS
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules import Action, Rule, chooser_for, name_of, rule_for
from sideeffect.rules.names import spelling_of

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

F = TypeVar("F", bound=Callable[..., Any])
Name = tuple[str, str]
_STATEMENTS = (Op.SET_ITEM, Op.DEL_ITEM)
"""A call of `__setitem__` or `__delitem__` is recorded as one of these, which have no value."""


class Model:
    """`guardable`: it learns about values only through the machine's primitives."""

    __slots__ = ("body", "guardable", "keywords", "least", "most")

    def __init__(self, body: Any, guardable: bool) -> None:
        code = body.__code__
        count = code.co_argcount - 2
        self.body = body
        self.guardable = guardable
        self.most = 1 << 30 if code.co_flags & CO_VARARGS else count
        self.least = count - len(body.__defaults__ or ())
        named = code.co_varnames[
            max(2, code.co_posonlyargcount) : count + 2 + code.co_kwonlyargcount
        ]
        self.keywords = None if code.co_flags & CO_VARKEYWORDS else frozenset(named)


MODELS: dict[Name, Model] = {}
"""By the names of the rule tables. The owner `*` is any type whose rule says MODELLED, and
`("package.*", "*")` is all of a package."""
OVERRIDES: dict[str, dict[str, Callable[..., Node | None]]] = {}
"""For Python functions, by qualified name and then module. One that gives None declines."""


def model(owners: str, names: str, *, guardable: bool = False) -> Callable[[F], F]:
    def register(body: F) -> F:
        entry = Model(body, guardable)
        MODELS.update({(owner, name): entry for owner in owners.split() for name in names.split()})
        return body

    return register


def traced(function: F) -> Node:
    """The node to call for a function of ours that is written to be traced."""
    STAND_INS.add(function.__code__.co_filename)
    return const(function)


def stand_in(owners: str, names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        node = traced(function)

        def body(m: "Machine", _: object, /, *args: Node, **kwargs: Node) -> Node:
            return m.call(node, args, kwargs)

        model(owners, names, guardable=True)(body)
        return function

    return register


def override(modules: str, names: str) -> Callable[[F], F]:
    """Register `(m, function node, args, kwargs)` to take over calls of Python functions."""

    def register(body: F) -> F:
        for name in names.split():
            OVERRIDES.setdefault(name, {}).update(dict.fromkeys(modules.split(), body))
        return body

    return register


class Callee:
    """A C function, unbound method or type, with all that the tables say about it."""

    __slots__ = ("chooser", "function", "model", "name", "receiver", "rule")

    def __init__(self, function: Any, rule: Rule | None = None) -> None:
        self.function = function
        self.name = name = name_of(function)
        self.rule = rule or rule_for(function)
        self.chooser = None if rule else chooser_for(function)
        self.receiver: type | None = (
            function.__objclass__ if type(function) in METHOD_TYPES else None
        )
        self.model = None
        if name is not None and not rule:
            self.model = MODELS.get(name) or MODELS.get((f"{name[0].partition('.')[0]}.*", "*"))
        if self.model is None and name and self.rule and self.rule.action is Action.MODELLED:
            self.model = MODELS.get(("*", name[1]))

    def __str__(self) -> str:
        if self.name is None:
            if type(self.function) is FunctionType:
                return f"{self.function.__module__}.{self.function.__qualname__}"
            return full_name(type(self.function))
        owner, name = self.name
        text = owner if issubclass(type(self.function), type) else f"{owner}.{name}"
        return text.removeprefix("builtins.")

    def require(self, m: "Machine") -> None:
        """Refuse unless C code may call this on its own."""
        if self.rule is None or self.rule.action is Action.BARRIER:
            self.refuse(m, self.rule)

    def refuse(self, m: "Machine", rule: Rule | None) -> NoReturn:
        spelling = spelling_of(self.function) or "the_function"
        if rule is not None and rule.action is Action.BARRIER:
            m.refuse(
                Code.BARRIER,
                f"`{self}` {rule.reason}, which can be neither undone nor put off",
                "Make this call outside the traced function, or use `jit`, which runs it for real."
                + (f' If its result is not needed: Tracer(rules={{{spelling}: "deferred"}}).'),
            )
        m.refuse(
            Code.NO_RULE,
            f"`{self}` is C code with no rule, so nothing is known of what it changes",
            f'If it changes nothing, say so: Tracer(rules={{{spelling}: "pure"}}). '
            'Write "mutates" if it changes its first argument, or "deferred" if it is output.',
        )

    def call(self, m: "Machine", args: Sequence[Node], kwargs: Mapping[str, Node]) -> Node:
        function, entry, rule = self.function, self.model, self.rule
        if self.receiver is not None and not (
            args and is_subclass(m.type_of(args[0]), self.receiver)
        ):
            m.fail(function, *args, **kwargs)
        if entry is not None:
            if len(args) > entry.most or len(args) + len(kwargs) < entry.least:
                m.fail(function, *args, **kwargs)
            if kwargs and not (entry.keywords is None or entry.keywords.issuperset(kwargs)):
                if entry.keywords:
                    m.refuse(Code.NO_RULE, f"`{self}` is not modelled with these keywords")
                m.fail(function, *args, **kwargs)
            if not entry.guardable:
                m.unguarded(f"calls `{self}`")
            result: Node | None = entry.body(m, function, *args, **kwargs)
            if result is not None:
                return result
        if self.chooser is not None:
            rule = self.chooser([node.value for node in args])
        if rule is None or rule.action is Action.BARRIER or rule.action is Action.MODELLED:
            self.refuse(m, rule)
        if (
            self.name is not None
            and self.name[1] == "__new__"
            and type(function) is BuiltinFunctionType
        ):
            m.check_finalizer(args[0] if args else const(function))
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


_callees: dict[int, Callee] = {}


def resolve(m: "Machine", function: Any) -> Callee:
    if m.settings.rules and (given := m.settings.rules.get(id(function))):
        return m.declared(function, given[1])
    callee: Callee | None = _callees.get(id(function)) or m.notes.get(("callee", id(function)))
    if callee is None:
        callee = Callee(function)
        if _lasts(function):
            _callees[id(function)] = callee
        elif type(function) in METHOD_TYPES:
            m.notes["callee", id(function)] = callee
    return callee


def _lasts(function: Any) -> bool:
    """Whether caching it keeps nothing alive that would otherwise go."""
    kind = type(function)
    if kind is BuiltinFunctionType:
        owner = function.__self__
        return type(owner) is ModuleType or (type(owner) is type and _lasts(owner))
    if issubclass(kind, type):
        return bool(flags_of(function) & IMMUTABLE_TYPE)
    home = getattr(function, "__objclass__", None) if flags_of(kind) & IMMUTABLE_TYPE else None
    return (type(home) is type and _lasts(home)) or full_name(kind) == "numpy.ufunc"
