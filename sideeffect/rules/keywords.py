"""Makes a rule hold however an argument is passed: by position or by keyword."""

import re
from functools import lru_cache
from types import FunctionType
from typing import Any

from sideeffect.rules.names import is_c_type
from sideeffect.rules.rule import Rule
from sideeffect.rules.stubs import code_of

Parameters = tuple[str | None, ...]
"""The keyword of each positional parameter, or None for one that has none."""
_DEFAULT = re.compile(r"""'[^']*'|"[^"]*"|\([^()]*\)""")


def parameters_of(function: Any) -> Parameters | None:
    """None if the callable does not say. A method's `self` is first. No code of the user's runs."""
    if type(function) is FunctionType:
        return _of_code(code_of(function))
    if issubclass(type(function), type):
        text = vars(type)["__text_signature__"].__get__(function) if is_c_type(function) else None
        return _of_text(text)
    if not is_c_type(type(function)):
        return None
    if (code := getattr(function, "__code__", None)) is not None:  # Cython's
        return _of_code(code)
    if getattr(function, "__name__", "") in ("__new__", "__init__"):
        home = getattr(function, "__objclass__", None) or getattr(function, "__self__", None)
        named = parameters_of(home) if issubclass(type(home), type) else None
        return None if named is None else (None, *named)
    return _of_text(getattr(function, "__text_signature__", None), hasattr(function, "__self__"))


def _of_code(code: Any) -> Parameters:
    unnamed = code.co_posonlyargcount
    return (*[None] * unnamed, *code.co_varnames[unnamed : code.co_argcount])


@lru_cache(maxsize=512)
def _of_text(signature: object, is_bound: bool = False) -> Parameters | None:
    """From a signature such as `($module, /, a, x, lo=0, *, key=None)`."""
    if type(signature) is not str:
        return None
    names: list[str | None] = []
    for parameter in _DEFAULT.sub("", signature[1:-1]).split(","):
        name = parameter.partition("=")[0].strip()
        if name.startswith("*"):
            break
        if name == "/":
            names = [None] * len(names)
        elif name and not (is_bound and name.startswith("$")):
            names.append(name)
    return tuple(names)


def in_any_form(rule: Rule, function: object) -> Rule:
    """The rule, with what it says of a position said of that keyword too, and the reverse."""
    if not (rule.uses or rule.named):
        return rule
    return for_parameters(rule, parameters_of(function) or ())


def for_parameters(rule: Rule, parameters: Parameters) -> Rule:
    """As `in_any_form`, for a callable of which only the parameters are at hand."""
    named = {}
    for position, name in enumerate(parameters):
        if name is not None and name in rule.named:
            if rule.use(position) is rule.rest:
                rule = rule.using(position, rule.named[name])
        elif name is not None and position < len(rule.uses):
            named[name] = rule.uses[position]
    return rule._replace(named={**named, **rule.named}) if named else rule
