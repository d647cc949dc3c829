"""What a call or a block can reach, under the names that its code uses."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any, NamedTuple

from sideeffect.graph.location import is_generated
from sideeffect.graph.preview import full_name, instance_dict
from sideeffect.interpreter.roots import argument_names, functions_behind, holds_placeholder
from sideeffect.snapshot import Origin, Root


class Reach(NamedTuple):
    """`home` is the globals of the code that is watched, or None if that is written in C."""

    arguments: list[Root]
    variables: list[Root]
    home: dict[str, Any] | None

    @property
    def module(self) -> str | None:
        name = None if self.home is None else self.home.get("__name__")
        return name if type(name) is str else None

    @property
    def package(self) -> str | None:
        """The top package of the code, also where it is run by `python -m`."""
        name = None if self.home is None else self.home.get("__package__") or self.module
        return name.partition(".")[0] if type(name) is str else None


def reach_of_call(function: Any, args: Sequence[object], kwargs: Mapping[str, object]) -> Reach:
    while type(function) is MethodType or (
        type(function) is partial and not holds_placeholder(function)
    ):
        if type(function) is MethodType:
            function, args = function.__func__, (function.__self__, *args)
        else:
            args, kwargs = (*function.args, *args), {**function.keywords, **kwargs}
            function = function.func
    behind = functions_behind(function)
    functions = [each for each in behind if not is_generated(each[0].__code__.co_filename)]
    named = [*zip(argument_names(functions, len(args)), args, strict=True), *kwargs.items()]
    arguments = [Root(name, value) for name, value in (*_callee(function, functions), *named)]
    variables = [root for each, _ in reversed(functions) for root in _variables(each)]
    variables += [Root(each.__name__, each, Origin.VARIABLE) for each, _ in functions]
    if full_name(type(function)) == "functools._lru_cache_wrapper" and functions:
        variables.insert(0, Root(functions[-1][0].__name__, function, Origin.VARIABLE))
    return Reach(arguments, variables, _home(function, functions))


def _callee(function: Any, functions: list[tuple[FunctionType, int]]) -> list[tuple[str, object]]:
    """An object that is called, or whose C method is, is an argument like any other."""
    kind = type(function)
    if kind is BuiltinFunctionType or kind is MethodWrapperType:
        receiver = function.__self__
        return [] if issubclass(type(receiver), ModuleType | type) else [("self", receiver)]
    if issubclass(kind, FunctionType | type) or full_name(kind) == "functools._lru_cache_wrapper":
        return []
    is_method = bool(functions) and functions[0][1] > 0
    return [(argument_names([(functions[0][0], 0)], 1)[0] if is_method else "self", function)]


def _variables(function: FunctionType) -> Iterator[Root]:
    code, defaults = function.__code__, function.__defaults__ or ()
    parameters = reversed(code.co_varnames[: code.co_argcount])
    for name, value in (
        *zip(code.co_freevars, function.__closure__ or (), strict=True),
        *zip(parameters, reversed(defaults), strict=False),
        *(function.__kwdefaults__ or {}).items(),
    ):
        if name != "__class__":
            yield Root(name, value, Origin.VARIABLE)


def _home(function: object, functions: list[tuple[FunctionType, int]]) -> dict[str, Any] | None:
    """An object that is called is at home with its class, and not with the base that it calls."""
    if functions and functions[0][1]:
        cls = function if issubclass(type(function), type) else type(function)
        module = sys.modules.get(full_name(cls).rpartition(".")[0])  # type: ignore[arg-type]
        space = instance_dict(module)
        if space is not None and space.get("__name__") != functions[-1][0].__module__:
            return space
    return functions[-1][0].__globals__ if functions else None
