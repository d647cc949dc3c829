"""`typing`'s C types, the syntax for type parameters and t-strings, and `abc`'s checks."""

import abc
from collections.abc import Callable
from types import FunctionType
from typing import Any

from sideeffect.codegen.emitter.intrinsics import intrinsic_function
from sideeffect.graph.nodes import Node, const
from sideeffect.graph.preview import dict_of_type
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language.intrinsics import INTRINSICS
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.scopes import as_if_from_the_program
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.rules import Args, Kwargs, Library, Models
from sideeffect.rules.readings import rely_on
from sideeffect.rules.vocabulary import (
    ABCS,
    HOLDS,
    KEEP,
    SHOW,
    TYPING,
    WRITE,
    builds,
    changes,
    value,
)

models = Models()

_MAKES = builds(KEEP, rest=SHOW, trusts=TYPING)
_CHECKS = value(rest=KEEP, trusts=ABCS)
_REGISTERS = changes(KEEP, WRITE, KEEP, trusts=ABCS)
_INSTRUCTIONS = {
    "type_var": "TYPEVAR",
    "type_var_bound": "TYPEVAR_WITH_BOUND",
    "type_var_choices": "TYPEVAR_WITH_CONSTRAINTS",
    "param_spec": "PARAMSPEC",
    "type_var_tuple": "TYPEVARTUPLE",
    "set_type_default": "SET_TYPEPARAM_DEFAULT",
    "set_type_params": "SET_FUNCTION_TYPE_PARAMS",
    "subscript_generic": "SUBSCRIPT_GENERIC",
    "type_alias": "TYPEALIAS",
}


def _call(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    return function(*args, **kwargs)


@models.of("typing.TypeVar typing.TypeVarTuple typing.ParamSpec typing.TypeAliasType", "__new__")
def _new(m: Machine, function: object, /, *args: Node, **kwargs: Node) -> Node:
    """These take their `__module__` from the frame that makes them."""
    return m.native(as_if_from_the_program(m, _call), _MAKES, (const(function), *args), kwargs)


def _instruction(name: str) -> Callable[..., Node]:
    def run(m: Machine, _: Frame, *args: Node) -> Node:
        m.unguarded("makes a type parameter or alias")
        result = m.native(intrinsic_function(name, len(args)), _MAKES._replace(rest=KEEP), args, {})
        return args[0] if result.value is args[0].value else result

    return run


INTRINSICS.update({name: _instruction(spelling) for name, spelling in _INSTRUCTIONS.items()})

_TEMPLATE: Any = None
try:
    _TEMPLATE = eval('t"{0}"')
except SyntaxError:
    pass


def _interpolation(m: Machine, _: Frame, *args: Node) -> Node:
    return m.native(type(_TEMPLATE.interpolations[0]), HOLDS, args, {})


def _template(m: Machine, _: Frame, strings: Node, interpolations: Node) -> Node:
    first, *rest = m.elements(strings)
    pairs = zip(m.elements(interpolations), rest, strict=True)
    return m.native(type(_TEMPLATE), HOLDS, (first, *(part for pair in pairs for part in pair)), {})


INTRINSICS.update(interpolation=_interpolation, template=_template)

_CALL_FROM_ABC = FunctionType(_call.__code__, vars(abc), "check")
_REGISTER_FROM_ABC = FunctionType(_call.__code__, vars(abc), "register")


@models.of("_abc", "_abc_instancecheck _abc_subclasscheck _abc_register", guardable=True)
def _check(m: Machine, function: Any, cls: Node, subject: Node, /) -> Node:
    """Any of these may ask a protocol, which behaves differently unless `abc` is its caller."""
    args = (const(function), cls, subject)
    if function.__name__ == "_abc_register":
        return m.native(_REGISTER_FROM_ABC, _REGISTERS, args, {})
    verdict = m.native(_CALL_FROM_ABC, _CHECKS, args, {})
    kind = subject.value if function.__name__ == "_abc_subclasscheck" else type(subject.value)
    if verdict.value is False and m.is_old(kind):
        asked = (function, id(kind))
        rely_on(m, cls, _Registrations(function, subject.value), ".register()", asked)
    return verdict


class _Registrations:
    """Whether a check that said no still does. Only a registration can change that."""

    def __init__(self, check: Callable[..., object], subject: object) -> None:
        self.check = check
        self.subject = subject
        self.token = abc.get_cache_token()

    def __call__(self, cls: type) -> object:
        return self.token != abc.get_cache_token() and _CALL_FROM_ABC(self.check, cls, self.subject)


@models.override("typing", "_generic_init_subclass")
def _new_generic(m: Machine, _: Node, args: Args, kwargs: Kwargs) -> None:
    """C calls this while it makes the class. Every old generic class has been through it."""
    cls: Any = args[0].value if args else None
    if is_subclass(type(cls), type) and "__parameters__" not in dict_of_type(cls):
        m.note_new_class(cls)


LIBRARY = Library(models=models)
