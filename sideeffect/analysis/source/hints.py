"""Annotations, and what is assigned to variables and attributes, as hints of a class."""

from __future__ import annotations

import re
import types
import typing
import warnings
from inspect import CO_GENERATOR
from typing import TYPE_CHECKING

from sideeffect.analysis.source.entities import (
    SUSPENDS,
    Class,
    Function,
    Module,
    Native,
    Partial,
    Scope,
    Unseen,
)
from sideeffect.analysis.source.library import class_named
from sideeffect.analysis.source.terms import Term, elements
from sideeffect.analysis.source.values import FOREIGN, UNTYPED, Atom, Bound, Hint, Old

if TYPE_CHECKING:
    from sideeffect.analysis.source.program import Program

Hints = tuple[Hint, ...]

_MAX_NESTING = 6
_TYPING = ("typing.", "typing_extensions.", "collections.abc.", "_collections_abc.")
_CONCRETE = {
    "List": ("builtins", "list"),
    "Dict": ("builtins", "dict"),
    "Set": ("builtins", "set"),
    "FrozenSet": ("builtins", "frozenset"),
    "Tuple": ("builtins", "tuple"),
    "Deque": ("collections", "deque"),
    "DefaultDict": ("collections", "defaultdict"),
    "OrderedDict": ("collections", "OrderedDict"),
    "Counter": ("collections", "Counter"),
    "Pattern": ("re", "Pattern"),
    "Match": ("re", "Match"),
}
_FORMS = {
    **dict.fromkeys(["Iterator", "Generator", "IO", "TextIO", "BinaryIO"], "iterator"),
    **dict.fromkeys(["Mapping", "MutableMapping"], "mapping"),
    **dict.fromkeys(["MutableSequence", "MutableSet"], "mutable"),
}
_TRANSPARENT = ("Annotated", "Final", "ClassVar", "Required", "NotRequired")


def annotated(program: Program, term: Term, scope: Scope, depth: int = 0) -> Hints:
    """The classes that an annotation allows, leaving out None."""
    if depth > _MAX_NESTING:
        return (UNTYPED,)
    term = _expanded(program, term.single())
    if term.kind in ("const", "live") and (term.value is None or term.value is types.NoneType):
        return ()
    if term.kind == "binary" and term.value == "|":
        return _any_of(program, term.parts, scope, depth)
    arguments: tuple[Term, ...] = ()
    if term.kind == "item":
        term, key = term.parts
        arguments = (key.value is not list and elements(key)) or (key,)
    name = program.dotted(term, scope)
    if name.startswith(_TYPING):
        return _special(program, name.rpartition(".")[2], arguments, scope, depth + 1)
    if name.startswith("_typeshed."):  # It exists only for type checkers.
        return (FOREIGN if program.is_nearsighted else UNTYPED,)
    if name == "builtins.type":
        return _special(program, "Type", arguments, scope, depth + 1)
    if term.kind == "global" and not arguments:
        alias = scope.module.bindings(term.value)
        if len(alias) == 1 and _expanded(program, alias[0]).kind in ("item", "binary"):
            return annotated(program, alias[0], scope.module, depth + 1)
    if not program.is_nearsighted and (meant := _aliased(program, term, scope)) is not None:
        if not arguments or meant[0].kind != "item":
            return annotated(program, *meant, depth + 1)
        return tuple([Hint(h.form, h.cls) for h in annotated(program, *meant, depth + 1)])
    found = program.resolve(term, scope, program.lost)
    hints = [_instance(program, atom, arguments, scope, depth + 1) for atom in found]
    return tuple(dict.fromkeys(hints)) or (UNTYPED,)


def _aliased(program: Program, term: Term, scope: Scope) -> tuple[Term, Scope] | None:
    """What an alias, a `NewType` or a bound `TypeVar` stands for, in whichever module it is."""
    for _ in range(_MAX_NESTING):
        if term.kind == "global":
            home: object = scope.module
        elif term.kind == "attr":
            home = next(iter(program.resolve(term.parts[0], scope, program.lost)), None)
        else:
            break
        if type(home) is not Module or len(bound := home.bindings(term.value)) != 1:
            return None
        term, scope = _expanded(program, bound[0].single()), home
    if term.kind in ("item", "binary"):
        return term, scope
    if term.kind == "live" and type(term.value) in (typing.TypeVar, typing.NewType):
        meant = getattr(term.value, "__bound__", None) or getattr(term.value, "__supertype__", None)
        return None if meant is None else (Term("live", meant), scope)
    name = program.dotted(term.parts[0], scope) if term.kind == "call" else ""
    if name.endswith(".TypeVar") and "bound" in term.value:
        return term.parts[term.value.index("bound") - len(term.value)], scope
    return (term.parts[-1], scope) if name == "typing.NewType" else None


def _expanded(program: Program, term: Term) -> Term:
    """A quoted annotation or a generic alias of this process, as if it were written out."""
    value = term.value
    if term.kind not in ("const", "live"):
        return term
    kind = type(value)
    if kind is typing.ForwardRef:
        value, kind = value.__forward_arg__, str
    if kind is str:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                code = compile(value.strip(), "<annotation>", "eval", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return Term("opaque")
        written = program.read(code).result
        is_quoted_twice = written.kind == "const" and type(written.value) is str
        return _expanded(program, written) if is_quoted_twice else written
    if program.live.cls(kind).module.name in ("types", "typing") and typing.get_args(value):
        origin = typing.get_origin(value)
        origin = typing.Union if origin is types.UnionType else origin
        arguments = tuple([Term("live", each) for each in typing.get_args(value)])
        return Term("item", None, (Term("live", origin), Term("build", tuple, arguments)))
    return term


def _any_of(program: Program, terms: tuple[Term, ...], scope: Scope, depth: int) -> Hints:
    named = [term for term in terms if term.value is not Ellipsis]
    hints = [hint for term in named for hint in annotated(program, term, scope, depth + 1)]
    return tuple(dict.fromkeys(hints))


def _special(
    program: Program, name: str, arguments: tuple[Term, ...], scope: Scope, depth: int
) -> Hints:
    if name in ("Optional", "Union"):
        return _any_of(program, arguments, scope, depth)
    if name in _TRANSPARENT and arguments:
        return annotated(program, arguments[0], scope, depth)
    if name == "Type":
        hints = _any_of(program, arguments, scope, depth) or (UNTYPED,)
        return tuple([Hint("class", hint.cls) if hint.cls else FOREIGN for hint in hints])
    if name in _CONCRETE:
        return (
            _instance(program, program.library_class(*_CONCRETE[name]), arguments, scope, depth),
        )
    if name in ("Callable", "Literal", "Awaitable", "Coroutine"):
        return (UNTYPED,)
    arguments = arguments[:1] if name == "Generator" else arguments
    return (_holding(program, Hint(_FORMS.get(name, "")), arguments, scope, depth),)


def _instance(
    program: Program, atom: object, arguments: tuple[Term, ...], scope: Scope, depth: int
) -> Hint:
    if not isinstance(atom, Class):
        return FOREIGN if isinstance(atom, Unseen) else UNTYPED
    if atom.live is object:
        return UNTYPED
    if is_protocol(atom):
        return FOREIGN
    hint = Hint("instance", atom)
    return _holding(program, hint, arguments, scope, depth) if atom.is_native else hint


def is_protocol(cls: Class) -> bool:
    """A protocol's methods say nothing of what the objects that satisfy it do."""
    return any(base.name == "Protocol" and base.module.is_library for base in cls.bases)


def _holding(
    program: Program, hint: Hint, arguments: tuple[Term, ...], scope: Scope, depth: int
) -> Hint:
    if hint.form == "mapping" or (hint.cls and issubclass(hint.cls.base_type, dict)):
        keys, items = (
            _any_of(program, part, scope, depth) for part in (arguments[:1], arguments[1:])
        )
        return hint._replace(keys=keys, items=items)
    return hint._replace(items=_any_of(program, arguments, scope, depth))


def of_parameter(program: Program, function: Function, name: str) -> Hints:
    is_first = function.owner and name == function.parameters[0]
    if not (function.is_annotated or is_first or name in function.defaults):
        return ()
    if name not in function.hints:
        found = function.hints[name] = _of_parameter(program, function, name)
        if changed := tuple(filter(_is_changed_by_reading, of_default(program, function, name))):
            function.hints[name] = reconcile(found or (UNTYPED,), changed)
    return function.hints[name]


def of_default(program: Program, function: Function, name: str) -> Hints:
    """The class of a default that is made where it is written."""
    term = function.defaults.get(name)
    if term is None or term.kind not in ("build", "call", "live") or program.is_nearsighted:
        return ()
    found = program.resolve(term, function.parent or function, program.lost)
    return tuple([atom.hint for atom in found if type(atom) is Old])


def _is_changed_by_reading(hint: Hint) -> bool:
    if hint.cls is None or not hint.cls.is_native:
        return hint.form == "iterator"
    return "__next__" in hint.cls.own_names or "default_factory" in hint.cls.own_names


def _of_parameter(program: Program, function: Function, name: str) -> Hints:
    owner = function.owner
    is_first = function.code.co_argcount and function.parameters[0] == name
    if owner and is_first and "builtins.staticmethod" not in function.decorators:
        if name == "self" or (name == "cls" and issubclass(owner.base_type, type)):
            return (Hint("instance", owner),)
        if name == "cls" or "builtins.classmethod" in function.decorators:
            return (Hint("class", owner),)
    term = function.annotations.get(name)
    return annotated(program, term, function.parent or function) if term else ()


def of_return(program: Program, function: Function) -> Hints:
    """The classes that the annotation of a function's result allows; none if it has none."""
    if "return" not in function.hints:
        term = None if function.code.co_flags & SUSPENDS else function.annotations.get("return")
        scope = function.parent or function
        function.hints["return"] = annotated(program, term, scope) if term else ()
    return function.hints["return"]


def of_result(program: Program, callee: Term, scope: Scope) -> Hints:
    """What a call gives, as far as the callee's name or annotation says."""
    made = program.descriptions.factories.get(program.dotted(callee, scope))
    if made is not None and (known := class_named(made)) is not None:
        return (Hint("exact", program.live.cls(known)),)
    hints: list[Hint] = []
    place = program.lost if program.is_nearsighted else program.root("outside", "a result")
    for found in program.resolve(callee, scope, place):
        atom = found.function if type(found) is Bound and not program.is_nearsighted else found
        if isinstance(atom, Class):
            hints.append(Hint("instance", atom))
        elif type(atom) is Old and atom.hint.form == "class" and not program.is_nearsighted:
            hints.append(Hint("instance", atom.hint.cls))
        elif isinstance(atom, Function) and atom.code.co_flags & CO_GENERATOR:
            hints.append(Hint("exact", program.live.cls(types.GeneratorType)))
        elif isinstance(atom, Function) and "return" in atom.annotations:
            declared = annotated(program, atom.annotations["return"], atom.parent or atom)
            is_loose = all(hint.cls is None or hint.cls.live is dict for hint in declared)
            seen = _returned(program, atom) if is_loose else ()
            hints += reconcile(declared, tuple(filter(_is_changed_by_reading, seen)))
        elif isinstance(atom, Function):
            hints += _returned(program, atom)
        elif isinstance(atom, Native) and atom.name in program.descriptions.give_iterators:
            hints.append(Hint("iterator"))
        elif isinstance(atom, Native) and atom.name == "builtins.len":
            hints.append(Hint("exact", program.live.cls(int)))
        else:
            is_foreign = isinstance(atom, Unseen) or (
                isinstance(atom, Old) and atom.hint == FOREIGN
            )
            hints.append(FOREIGN if is_foreign else UNTYPED)
    return tuple(hints) or (UNTYPED,)


def _returned(program: Program, function: Function) -> Hints:
    """What a function's `return` statements give, as far as they show it."""
    if program.is_nearsighted or function.code.co_flags & SUSPENDS:
        return (UNTYPED,)
    place = program.root("outside", "a result")
    atoms = [a for term in function.body.results for a in program.resolve(term, function, place)]
    found = [a.hint if type(a) is Old and a.hint != FOREIGN else UNTYPED for a in atoms]
    # What may hand back an argument is most often written for many classes, and is given one.
    return (UNTYPED,) if UNTYPED in found or not found else tuple(dict.fromkeys(found))


def _made_by(program: Program, factory: Atom) -> Hints:
    if type(factory) is Class:
        return (Hint("exact", factory),)
    if type(factory) is Partial and not program.is_nearsighted:
        return tuple([hint for each in factory.function for hint in _made_by(program, each)])
    return _returned(program, factory) if type(factory) is Function else ()


def of_field(program: Program, cls: Class, name: str) -> Hints:
    """What an instance's attribute holds: by its annotation, else by all that methods put there."""
    if name not in cls.field_hints:
        cls.field_hints[name] = ()
        cls.field_hints[name] = _of_field(program, cls, name)
    return cls.field_hints[name]


def _of_field(program: Program, cls: Class, name: str) -> Hints:
    hints: list[Hint] = []
    for users in cls.assigned:
        for method in users.get(name, ()):
            for term in method.body.fields.get(name, ()):
                for atom in program.resolve(term, method, program.lost, assigned=True):
                    other = FOREIGN if isinstance(atom, Unseen) else UNTYPED
                    if type(atom) is Class and not program.is_nearsighted:
                        other = Hint("class", atom)
                    elif name[0] == "_" and _is_global_function(atom):
                        other = UNTYPED if program.is_nearsighted else Hint(callees=(atom,))
                    hints.append(atom.hint if type(atom) is Old else other)
    for base in cls.mro:
        if not base.is_native and name in base.annotations:
            fields = [field for field in base.record or () if field.name == name]
            hints += [h for each in fields for a in each.factory for h in _made_by(program, a)]
            return reconcile(annotated(program, base.annotations[name], base), tuple(hints))
    for users in () if program.is_nearsighted else cls.assigned:
        for method in users.get(name, ()):
            if (declared := _declared_in(program, method, name)) not in ((), (UNTYPED,)):
                return reconcile(declared, tuple(hints))
    return tuple(dict.fromkeys(hints))


def _is_global_function(atom: Atom) -> bool:
    return type(atom) is Native or (type(atom) is Function and "<" not in atom.name)


def _declared_in(program: Program, method: Function, name: str) -> Hints:
    """The annotation in `self.name: T = ...`, read from the text as the compiler drops it."""
    number = method.body.field_lines.get(name)
    if number is None or not method.is_annotated:
        return ()
    written = re.match(
        rf"\s*\w+\.{name}\s*:([^=#]+)=", program.line(method.code.co_filename, number)
    )
    return annotated(program, Term("const", written[1]), method.module) if written else ()


def of_contents(found: Hints) -> Hints:
    """Hints for a mutable container's items: those `found`, or anything by the time of a call."""
    telling = [
        hint
        for hint in dict.fromkeys(found)
        if hint.items or hint.form == "iterator" or (hint.cls and not hint.cls.is_plain)
    ]
    return (*telling, UNTYPED) if telling else ()


def reconcile(declared: Hints, seen: Hints) -> Hints:
    """The declared hints, and those seen that say more: a defaultdict declared as a dict."""
    classes = [hint.cls for hint in declared if hint.cls]
    more = [
        hint
        for hint in seen
        if hint.items or hint.form == "iterator" or (hint.cls and hint.cls not in classes)
        if not (classes and _is_proxy(hint.cls, classes)) and not _says_less(hint, declared)
    ]
    # A table that is seen to hold only some functions says more than `dict[str, Callable]`.
    tables = [hint for hint in seen if hint.items and hint.items[0].callees]
    if tables and len(tables) == len(seen):
        return tuple(dict.fromkeys(tables))
    return tuple(dict.fromkeys([*declared, *more]))


def _says_less(seen: Hint, declared: Hints) -> bool:
    """Whether it is a plain container, and the annotation gives the classes of its items."""
    if seen.cls is None or not seen.cls.is_plain or seen.cls.program.is_nearsighted:
        return False
    is_typed = any(hint.items and all(item.cls for item in hint.items) for hint in declared)
    return is_typed and not any(map(_is_changed_by_reading, seen.items))


def _is_proxy(cls: Class | None, declared: list[Class]) -> bool:
    """Whether instances forward their attributes to one of a class that they are not of."""
    if cls is None or cls.program.is_nearsighted or not set(declared).isdisjoint(cls.mro):
        return False
    return "__getattr__" in cls.own_names and "Proxy" in cls.name
