"""Static analysis: what a function may change on any path, found without running it.

`source` reads what modules and classes bind, and gives the names their meaning. `engine` goes
through a function's neutral instructions with abstract values, and joins callers and callees.
`models` follows the callables for which a rule is too coarse. `scan` does all that for a tree of
source files. Each of the four imports only those before it.
"""

import types
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sideeffect.analysis.engine.decorators import decorate
from sideeffect.analysis.engine.solver import Solver
from sideeffect.analysis.engine.verdicts import summarise
from sideeffect.analysis.models import find_model
from sideeffect.analysis.results import PossibleEffect, Summary, Unknown
from sideeffect.analysis.source.declared import declare, static_rule_of
from sideeffect.analysis.source.entities import Class, Function, Wrapped
from sideeffect.analysis.source.program import Program
from sideeffect.analysis.source.values import Bound, Hint, Old, Value
from sideeffect.libraries import CATALOG
from sideeffect.rules import Registry, Rule

__all__ = ["PossibleEffect", "Summary", "Unknown", "analyze"]

MAX_SECONDS = 1.3
"""The CPU time after which `analyze` follows no more calls."""


def analyze(fn: Callable[..., object], *, rules: Mapping[Any, object] | None = None) -> Summary:
    """Say what a function or method may change, without running it.

    Globals, cells and callees are taken as they are now. Raises TypeError for anything that is
    not a function written in Python, a method or a decorator's wrapper of one.

    `rules` is as for `Tracer`, and a key may also be a dotted name.
    """
    if not isinstance(rules, Mapping | None):
        raise TypeError('rules must be a mapping such as {function: "pure"}')
    for subject in rules or ():
        if not (callable(subject) or type(subject) is str):
            raise TypeError(f"a rule is for a callable or a dotted name, not for {subject!r}")
    declared = {subject: static_rule_of(subject, what) for subject, what in (rules or {}).items()}
    return analyze_with(CATALOG.complete(), fn, declared)


def analyze_with(
    registry: Registry, fn: Callable[..., object], rules: Mapping[Any, Rule]
) -> Summary:
    """Say what a function or method may change, going by the descriptions in `registry`."""
    solver = Solver(find_model, MAX_SECONDS)
    program = Program(registry, partial(decorate, solver))
    declare(program, rules, program.builtins)
    if type(fn) is types.FunctionType and "__wrapped__" not in vars(fn):
        return summarise(solver, program.live.function(fn))
    atom = program.live.value(fn, program.root("param", "self"))[0]
    receiver = None
    if type(atom) is Old and atom.hint.cls is not None:
        members = program.member(atom.hint.cls, "__call__")
        atom = Bound(members[0], atom) if members else atom
    if type(atom) is Bound and not isinstance(atom.function, str):
        receiver, atom = atom.receiver, atom.function
    fills_cache = type(atom) is Wrapped and atom.how == "cached"
    if type(atom) is Wrapped and atom.function:
        atom = atom.function[0]
    if type(atom) is not Function:
        inner = fn.__func__ if type(fn) is types.MethodType else fn
        if type(inner) is not types.FunctionType:
            what = f"the class {fn.__name__}" if type(fn) is type else f"a {type(fn).__name__}"
            raise TypeError(f"analyze() takes a function or method written in Python, not {what}")
        atom = program.live.function(inner)
    written = _innermost(program, atom)
    first: Value = ()
    if receiver is not None:
        root = program.root("param", (*written.code.co_varnames, "self")[0])
        hint = Hint("class", receiver) if type(receiver) is Class else Hint()
        first = (root.old(receiver.hint if type(receiver) is Old else hint),)
        if not written.code.co_argcount:
            first = ()
    return summarise(solver, written, () if written is atom else (atom,), fills_cache, first)


def _innermost(program: Program, function: Function) -> Function:
    """The function that a user wrote, whose parameters name the targets."""
    seen = {function}
    while function.wrapped is not None:
        inner = program.live.value(function.wrapped, function.place)[0]
        if type(inner) is not Function or inner in seen:
            break
        seen.add(function := inner)
    return function
