"""The dotted name under which something was imported, told without evaluating it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NewType, TypeVar

from sideeffect.analysis.source import definitions
from sideeffect.analysis.source.entities import Class, Module, Scope, Unseen
from sideeffect.analysis.source.terms import OPAQUE, Term
from sideeffect.analysis.source.values import Value

if TYPE_CHECKING:
    from sideeffect.analysis.source.program import Program

_MAX_ALIASES = 8


def dotted(program: Program, term: Term, scope: Scope, depth: int = 0) -> str:
    """`depth` counts the aliases that were followed to get here."""
    term = term.single()
    if term.kind == "import":
        name, level, top = term.value
        return "" if level else name.partition(".")[0] if top else name
    if term.kind == "attr":
        if exported := _exported(program, term.parts[:1], term.value, scope, depth):
            return exported
        owner = dotted(program, term.parts[0], scope, depth)
        return owner and f"{owner}.{term.value}"
    if term.kind == "live":
        return _live_name(program, term.value)
    if term.kind == "global":
        options = scope.module.bindings(term.value)
        if not options:
            stars = scope.module.body.stars
            return _exported(program, stars, term.value, scope, depth) or f"builtins.{term.value}"
        if scope.module.is_library and options[-1].kind in ("function", "class", "call"):
            return f"{scope.module.name}.{term.value}"
    elif term.kind == "variable":
        while scope.parent and term.value not in scope.body.names:
            scope = scope.parent
        options = scope.bindings(term.value)
    else:
        options = list(term.parts) if term.kind == "either" else []
    names = [
        dotted(program, option, scope, depth + 1) for option in options if depth < _MAX_ALIASES
    ]
    return next(filter(None, names), "")


def importable(program: Program, terms: list[Term], module: Module, name: str) -> list[Term]:
    """A name's bindings, less imports that fail on this CPython and that have a fallback."""
    has_builtin = bool(program.builtins.bindings(name))
    if len(terms) + has_builtin < 2:
        return terms
    kept = [term for term in terms if not _fails(program, term, module)]
    if module.is_library and kept and _is_from_c(program, kept[0], module):
        return [term for term in kept if term is not OPAQUE]  # `dump, load = _dump, _load`
    return kept if kept or has_builtin else terms


def _is_from_c(program: Program, term: Term, module: Module) -> bool:
    if term.kind != "attr" or term.parts[0].kind != "import":
        return False
    source = _modules_named(program, term.parts[0], module)[0]
    return type(source) is Module and source.name[0] == "_" and source.namespace is not None


def _fails(program: Program, term: Term, module: Module) -> bool:
    """Whether it is a `from` import of something that a standard module does not have."""
    if term.kind != "attr" or term.parts[0].kind != "import" or term.parts[0].value[1]:
        return False
    source = _modules_named(program, term.parts[0], module)[0]
    if type(source) is not Module or not source.is_library or source.namespace is None:
        return False
    is_defined = source.bindings(term.value) or source.bindings("__getattr__")
    is_elsewhere = program.descriptions.acts_outside(f"{source.name}.{term.value}")
    return not (is_defined or is_elsewhere or program.submodule(source, term.value))


def _exported(
    program: Program, sources: Sequence[Term], name: str, scope: Scope, depth: int
) -> str:
    """The origin of a name that one of the user's modules imports and passes on."""
    for source in sources if depth < _MAX_ALIASES else ():
        for module in _modules_named(program, source.single(), scope):
            if isinstance(module, Unseen):
                if f"{module.name}.{name}" in definitions.MARKS_PURE:
                    return f"{module.name}.{name}"
            elif isinstance(module, Module) and module.code and not module.is_foreign:
                found = dotted(program, Term("global", name), module, depth + 1)
                if found and not found.startswith("builtins."):
                    return found
    return ""


def _modules_named(program: Program, term: Term, scope: Scope) -> Value:
    """Only imports are followed, as this is asked before the classes are linked."""
    if term.kind == "global":
        term = (scope.module.bindings(term.value) or [OPAQUE])[-1]
    if term.kind == "import":
        return program.import_module(term.value[0], term.value[1], term.value[2], scope.module)
    if term.kind != "attr" or term.parts[0].single().kind != "import":
        return ()
    packages = _modules_named(program, term.parts[0].single(), scope)
    found = [program.submodule(p, term.value) for p in packages if isinstance(p, Module)]
    return tuple(filter(None, found))


def _live_name(program: Program, live: object) -> str:
    if type(live) in (TypeVar, NewType):
        return ""
    if program.live.cls(type(live)).module.name == "typing" and not issubclass(type(live), type):
        return f"typing.{getattr(live, '_name', None)}"
    atom = program.live.value(live, program.lost)[0]
    if isinstance(atom, Class):
        return f"{atom.module.name}.{atom.name}"
    return atom.name if isinstance(atom, Module) else ""
