"""`def` and `class` statements in source, and what their decorators make of them."""

from __future__ import annotations

import re
import typing
from collections import namedtuple
from collections.abc import Callable
from types import CodeType
from typing import TYPE_CHECKING

from sideeffect.analysis.source import hints
from sideeffect.analysis.source.entities import (
    Class,
    Field,
    Function,
    Native,
    Partial,
    Scope,
    Unseen,
    Wrapped,
    memoised,
)
from sideeffect.analysis.source.terms import OPAQUE, Term, elements, pairs
from sideeffect.analysis.source.values import (
    ITEMS,
    NONE,
    Arguments,
    Hint,
    Old,
    Place,
    Value,
    join,
    words,
)

if TYPE_CHECKING:
    from sideeffect.analysis.source.program import Program

Decorate = Callable[[Scope, Value, list[Arguments], Place], Value]
"""Calls a decorator, then its result, with each of the arguments in turn. Empty if unknown."""

MARKS_PURE = ("sideeffect.pure", "sideeffect.marker.pure")

_TRANSPARENT = words(
    "abc.abstractmethod dataclasses.dataclass enum.unique "
    "functools.total_ordering functools.wraps sideeffect.jit typing.final typing.no_type_check "
    "typing.overload typing.override typing.runtime_checkable typing.dataclass_transform "
    "typing_extensions.final typing_extensions.override typing_extensions.overload"
) | set(MARKS_PURE)
_REGISTERS = re.compile(r"(collections\.abc|_collections_abc|numbers)\.\w+\.register")
_CACHES = re.compile("(?i)^_?(cached|lazy|memoized)_?(property|attribute)$|^reify$")
_WRAPPERS = {
    "builtins.staticmethod": "static",
    "builtins.classmethod": "class",
    "functools.cached_property": "cached",
    "contextlib.contextmanager": "context",
    "contextlib.asynccontextmanager": "context",
}
_ACCESSORS: dict[str, Callable[[Wrapped, Value], Wrapped]] = {
    "getter": lambda wrapped, function: wrapped._replace(function=function),
    "setter": lambda wrapped, function: wrapped._replace(setter=function),
    "deleter": lambda wrapped, function: wrapped._replace(deleter=function),
}
_SPECIAL_BASES = {
    "typing.NamedTuple": tuple,
    "typing.TypedDict": dict,
    "typing_extensions.TypedDict": dict,
    "typing.Generic": object,
    "abc.ABC": object,
}


def named_count(code: CodeType) -> int:
    return code.co_argcount + code.co_kwonlyargcount


def binds(member: object) -> bool:
    """Whether a class attribute becomes a method of the instance that it is read from."""
    if type(member) is Wrapped:
        return member.how == "context"
    return type(member) is Function or (type(member) is Native and member.binds)


def _decorator_name(term: Term, scope: Scope) -> str:
    term = term.single()
    return scope.program.dotted(term.parts[0] if term.kind == "call" else term, scope)


def _decorators(scope: Scope, term: Term) -> list[str]:
    names = []
    outer = scope.body.definitions.get(term, term)
    while outer is not term:
        names.append(_decorator_name(outer.parts[0], scope))
        outer = outer.parts[1]
    return names


def function(scope: Scope, term: Term) -> Function:
    if term not in scope.defined_functions:
        code, line = term.value
        made = scope.defined_functions[term] = Function(scope.program, code, scope)
        made.line = line
        defaults, kwdefaults, annotations, annotate = term.parts
        if defaults is not OPAQUE:
            names = code.co_varnames[: code.co_argcount][::-1]
            made.defaults = dict(zip(names, elements(defaults)[::-1], strict=False))
            made.has_unread_defaults = not made.defaults
        if kwdefaults is not OPAQUE:
            made.defaults |= pairs(kwdefaults)
        if annotations is not OPAQUE or annotate is not OPAQUE:
            made.written = (annotations, annotate)
        if scope.body.definitions.get(term, term) is not term:
            made.decorators = _decorators(scope, term)
            made.is_marked = any(name in MARKS_PURE for name in made.decorators)
    return scope.defined_functions[term]


def cls(scope: Scope, term: Term) -> Class:
    if term not in scope.defined_classes:
        code = term.parts[0].value[0] if term.parts[0].kind == "function" else None
        made = Class(scope.program, code.co_qualname if code else "?", code, scope)
        scope.defined_classes[term] = made
        made.term = term
        made.decorators = _decorators(scope, term)
    return scope.defined_classes[term]


def _base_terms(made: Class) -> list[Term]:
    written = made.term.parts[2 : len(made.term.parts) - len(made.term.value or ())]
    return [term.parts[0] if term.kind == "item" else term for term in written]


def bases(made: Class) -> list[Class]:
    program, scope = made.program, made.parent or made.module
    if made.declared is not None:
        return [_tuple_base(made, made.declared)]
    found = []
    for term in _base_terms(made):
        if (special := _SPECIAL_BASES.get(program.dotted(term, scope))) is tuple:
            found.append(_tuple_base(made, list(made.annotations)))
            continue
        if special is not None:
            found += [] if special is object else [program.live.cls(special)]
            continue
        options = _aliased(program, term, scope) or program.resolve(term, scope, program.lost)
        # The library may have a class in C, and its twin in Python to fall back on.
        are_twins = all(type(each) is Class and each.module.is_library for each in options)
        only = (
            options[0]
            if len(options) == 1 or (options and are_twins and not program.is_nearsighted)
            else None
        )
        found.append(only if isinstance(only, Class) else program.unseen_class)
    return list(dict.fromkeys(found)) or [program.live.cls(object)]


def _aliased(program: Program, term: Term, scope: Scope) -> Value:
    """The class for which a name such as `typing.Dict` stands."""
    module, _, name = program.dotted(term, scope).partition(".")
    origin = typing.get_origin(vars(typing).get(name)) if module == "typing" else None
    is_class = isinstance(origin, type) and not program.is_nearsighted
    return (program.live.cls(origin),) if origin and is_class else ()


def _tuple_base(made: Class, names: list[str]) -> Class:
    """A real named tuple lends its `_replace` and the rest."""
    return made.program.live.cls(namedtuple("NamedTuple", names, rename=True, module="collections"))


def metaclasses(made: Class) -> Value:
    program = made.program
    for base in made.mro:
        if base.live is not None and type(base.live) is not type:
            return (program.live.cls(type(base.live)),)
        names = base.term.value or ()
        if "metaclass" in names:
            term = base.term.parts[names.index("metaclass") - len(names)]
            return program.resolve(term, base.parent or base.module, program.lost)
    return ()


def fields(made: Class) -> list[Field] | None:
    if made.declared is not None:
        return [Field(name) for name in made.declared]
    program, scope = made.program, made.parent or made.module
    is_tuple = any(program.dotted(t, scope) == "typing.NamedTuple" for t in _base_terms(made))
    if not is_tuple and "dataclasses.dataclass" not in made.decorators:
        return None
    found = {f.name: f for base in made.mro[:0:-1] for f in base.record or ()}
    for name in made.annotations:
        options = _field_options(made, name)
        factory = options.get("default_factory")
        written = made.annotations[name]
        text = f"{written.value}{spell(written.parts[0] if written.kind == 'item' else written)}"
        is_odd = (
            "init" in options or "kw_only" in options or "ClassVar" in text or "KW_ONLY" in text
        )
        found[name] = Field(
            name, program.resolve(factory, made, made.place) if factory else (), not is_odd
        )
    return list(found.values())


def _keywords(term: Term) -> dict[str, Term]:
    return dict(zip(term.value, term.parts[len(term.parts) - len(term.value) :], strict=True))


def _field_options(made: Class, name: str) -> dict[str, Term]:
    for term in made.bindings(name):
        if term.kind == "call" and made.program.dotted(term.parts[0], made) == "dataclasses.field":
            return {"": term, **_keywords(term)}
    return {}


def own_member(owner: Class, name: str) -> Value:
    program = owner.program
    if name not in owner.own_names:
        return ()
    if owner.live is None and (options := _field_options(owner, name)):
        place = owner.place.child("." + name)
        default = program.resolve(options["default"], owner, place) if "default" in options else ()
        return default or (Wrapped("slot"),)
    terms = owner.bindings(name)
    if terms and all(term.value is None and term.kind in ("const", "live") for term in terms):
        found: Value = (Wrapped("none"),)
    else:
        found = program.lookup(owner, name) if terms else ()
    found = join(found, owner.patched.get(name, ()))
    if owner.parent is not None and owner.live is None:
        for term in owner.parent.body.patches.get(owner.term, {}).get(name, ()):
            found = join(found, program.resolve(term, owner.parent, owner.place.child("." + name)))
        if name in owner.set_by_bases:
            return (Unseen("__init_subclass__", decorates=True),)
    is_data = found and name[0] != "_" and type(found[0]) is Old
    if is_data and "enum.Enum" in owner.ancestry and owner.name != "Enum":
        return (owner.place.child("." + name).old(Hint("exact", owner)),)
    return found


def call(scope: Scope, term: Term, place: Place) -> Value:
    """A call that is part of a definition, or whose result a variable keeps."""
    program = scope.program
    if term in scope.call_results:
        return scope.call_results[term]
    callee, *arguments = term.parts
    name = program.dotted(callee, scope)
    first = arguments[0] if arguments else OPAQUE
    if name in ("collections.namedtuple", "typing.NamedTuple") and len(arguments) > 1:
        found = _named_tuple(scope, first, arguments[1])
    elif name == "builtins.property":
        given = dict(
            zip(
                ("fget", "fset", "fdel"),
                arguments[: len(arguments) - len(term.value)],
                strict=False,
            )
        )
        given |= _keywords(term)
        parts = [given.get(part) for part in ("fget", "fset", "fdel")]
        found = (
            Wrapped("property", *[program.resolve(p, scope, place) if p else () for p in parts]),
        )
    elif name == "functools.partial" and arguments and OPAQUE not in arguments:
        found = _partial(scope, term, place)
    elif name == "typing.cast" and len(arguments) == 2:
        found = program.resolve(arguments[1], scope, place)
    elif len(arguments) == 1 and _is_definition(first):
        found = _decorate(scope, term, program.resolve(first, scope, place), place)
    elif name in _WRAPPERS:
        found = (Wrapped(_WRAPPERS[name], program.resolve(first, scope, place)),)
    elif not (found := _made_function(scope, term, place)):
        return place.olds(dict.fromkeys(hints.of_result(program, callee, scope)))
    scope.call_results[term] = found
    return found


def _partial(scope: Scope, term: Term, place: Place) -> Value:
    held = place.child(".args").child(ITEMS)
    function, *values = [
        scope.program.resolve(part, scope, held) or NONE for part in term.parts[1:]
    ]
    given = Arguments.of(tuple(values), term.value)
    return (Partial(function, given.positional, given.named),)


def _made_function(scope: Scope, term: Term, place: Place) -> Value:
    """The function that a module gets by calling a factory of functions."""
    program = scope.program
    if type(scope) is Function or program.is_nearsighted:
        return ()
    callee = program.resolve(term.parts[0], scope, program.lost)
    if (
        len(callee) != 1
        or type(factory := callee[0]) is not Function
        or not factory.code.co_cellvars
    ):
        return ()
    result = factory.body.result
    options = factory.bindings(result.value) if result.kind == "variable" else [result]
    if not options or not all(map(_is_definition, options)) or OPAQUE in term.parts:
        return ()
    values = [program.resolve(part, scope, place) or NONE for part in term.parts[1:]]
    made = program.decorate(scope, callee, [Arguments.of(tuple(values), term.value)], place)
    return made if all(type(atom) is Function for atom in made) else ()


def _is_definition(term: Term) -> bool:
    term = term.single()
    while term.kind == "call" and len(term.parts) == 2:
        term = term.parts[1].single()
    return term.kind in ("function", "class")


def _named_tuple(scope: Scope, title: Term, names: Term) -> Value:
    made = Class(scope.program, str(title.value), None, scope)
    if type(names.value) is str:
        made.declared = names.value.replace(",", " ").split()
    else:
        made.declared = [str((*elements(name), name)[0].value) for name in elements(names)]
    return (made,)


def _decorate(scope: Scope, term: Term, inner: Value, place: Place) -> Value:
    program = scope.program
    decorator = term.parts[0].single()
    name = _decorator_name(decorator, scope)
    if name in _TRANSPARENT or (_REGISTERS.fullmatch(name) and not program.is_nearsighted):
        return inner
    if name in ("functools.cache", "functools.lru_cache"):
        return memoised(inner)
    if name in _WRAPPERS:
        return (Wrapped(_WRAPPERS[name], inner),)
    if decorator.kind == "attr" and decorator.value in _ACCESSORS:
        owners = program.resolve(decorator.parts[0], scope, place)
        properties = [each for each in owners if type(each) is Wrapped and each.how == "property"]
        if owners and len(properties) == len(owners):
            return tuple([_ACCESSORS[decorator.value](each, inner) for each in properties])
    unseen = Unseen("@" + (name or spell(decorator)), decorates=True)
    calls = [Arguments((inner,))]
    if decorator.kind == "call":
        values = [program.resolve(part, scope, place) for part in decorator.parts[1:]]
        calls.insert(0, Arguments.of(tuple(values), decorator.value))
        decorator = decorator.parts[0]
    callee = program.resolve(decorator, scope, place)
    if callee and all(map(_keeps_results, callee)) and len(calls) == 1:
        if not program.is_nearsighted:
            return (Wrapped("cached", inner),)
    made = program.decorate(scope, callee, calls, place)
    return made or (unseen,)


def _keeps_results(decorator: object) -> bool:
    """Whether it is a library's own `cached_property`. As one, it never makes a read `pure`."""
    if type(decorator) is not Class or not _CACHES.search(decorator.name):
        return False
    return any("__get__" in base.own_names for base in decorator.mro)


def spell(term: Term) -> str:
    """A term as it might have been written, for a message."""
    term = term.single()
    if term.kind in ("global", "variable"):
        return str(term.value)
    if term.kind == "function":
        return str(term.value[0].co_name)
    if term.kind == "import":
        return str(term.value[0])
    if term.kind in ("attr", "call"):
        owner = spell(term.parts[0])
        return f"{owner}.{term.value}".lstrip(".") if term.kind == "attr" else owner
    return ""
