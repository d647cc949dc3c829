"""Calling a function that is written in Python.

Its digest is applied to the arguments. Where that is not enough, because the caller passes a
callback or an instance with methods of its own, it is gone through again in the caller's heap.
"""

from __future__ import annotations

from sideeffect.analysis.engine import application, containers
from sideeffect.analysis.engine.binding import bind_arguments
from sideeffect.analysis.engine.digests import Digest
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source import hints
from sideeffect.analysis.source.entities import SUSPENDS, Class, Function, Module, Unseen
from sideeffect.analysis.source.values import (
    DATA,
    RESULT_STEP,
    UNTYPED,
    Arguments,
    Atom,
    Hint,
    New,
    Old,
    Value,
    join,
    union,
)

MAX_INLINING = 8


def call(f: Frame, function: Function, passed: Arguments) -> Value:
    if f.program.declared and function in f.program.declared:
        return f.engine.call(f, (f.program.declared[function],), passed)
    if f.state.gaps and function.module.is_foreign and function.module is not f.state.home:
        return ()  # The verdict is settled, and the library is not worth a look.
    arguments = bind_arguments(f, function, passed)
    if function.wraps or f.state.inlines_all:
        result = inline(f, function, arguments)
    else:
        digest = f.engine.digest(function)
        is_lost = digest.hopeless or f.state.gaps  # The verdict is `unknown` either way.
        if not is_lost and (
            digest.only_calls_back or _knows_better(f, function, digest, arguments)
        ):
            result = inline(f, function, arguments)
        else:
            given = dict(zip(function.parameters, arguments, strict=True))
            result = application.Application(f, digest, given).run()
    if function.code.co_flags & SUSPENDS:
        f.state.loops = True  # Its body may run after later stores.
    if function.is_annotated and not f.program.is_nearsighted:
        result = _as_annotated(f, function, result)
    if not function.is_memoised:
        return result
    kept = function.place.child(RESULT_STEP)
    if f.state.gaps:  # What it makes was not followed.
        return join(result, (kept.old(),))
    new = [atom for atom in result if type(atom) is New]
    return join(result, tuple([kept.old(Hint("exact", a.cls) if a.cls else Hint()) for a in new]))


def _as_annotated(f: Frame, function: Function, result: Value) -> Value:
    """Give the classes of the return annotation to the old objects whose own are not known."""
    vague = [atom for atom in result if type(atom) is Old and atom.hint in (UNTYPED, DATA)]
    declared = hints.of_return(f.program, function) if vague else ()
    if not declared or not all(hint.cls for hint in declared):
        return result
    typed = [atom.place.olds(declared) for atom in vague]
    for atom in vague:
        f.assume(atom)
    return union([tuple([atom for atom in result if atom not in vague]), *typed])


def inline(f: Frame, callee: Function | New, arguments: list[Value]) -> Value:
    """Go through a callee in the caller's heap."""
    function = callee if isinstance(callee, Function) else callee.function
    assert function is not None
    outer: Frame | None = f
    while outer is not None and (outer.callee is None or outer.callee is not callee):
        outer = outer.caller
    if outer is not None:
        # Recursion: the call that is under way takes these arguments too, on the next pass.
        for position, value in enumerate(arguments):
            f.put(outer.activation, f"<{position}>", value)
        return f.own(outer.activation, containers.RESULT)
    if len(f.chain) >= MAX_INLINING:
        return f.unknown(f"{function.name}()", f"callbacks nest more than {MAX_INLINING} deep")
    inner = Frame(f.state, function, f, callee)
    inner.activation = inner.new(form="activation")
    again = [inner.own(inner.activation, f"<{position}>") for position in range(len(arguments))]
    closure = callee if isinstance(callee, New) else None
    result = f.engine.walk(inner, function, closure, list(map(join, arguments, again)))
    inner.put(inner.activation, containers.RESULT, result)
    return result


def _knows_better(f: Frame, function: Function, digest: Digest, arguments: list[Value]) -> bool:
    """Whether the arguments have classes or code that the digest did not reckon with."""
    for (root, declared), value in zip(function.declared, arguments, strict=True):
        if digest.gaps and root not in digest.open:
            continue
        expected = []
        for atom in value if declared else ():
            cls = containers.class_named(f, atom)
            if cls is None and type(atom) is Old:
                f.assume(atom)
            elif cls in declared:
                expected.append(atom)
            elif cls is not None and not containers.is_scalar(atom):
                return True
        if root not in digest.open:
            continue
        for atom in f.reachable(value):
            if type(atom) is Old:
                f.assume(atom)
            if atom in expected and not (type(atom) is New and digest.gaps):
                if type(atom) is Old and _holds_special(atom.hint):
                    return True
            elif _is_special(f, atom, bool(digest.gaps)) or (
                digest.guesses and containers.class_of(f, atom) and not containers.is_scalar(atom)
            ):
                return True
    return False


def _holds_special(hint: Hint) -> bool:
    return bool(hints.of_contents((*hint.items, *hint.keys)))


def _is_special(f: Frame, atom: Atom, has_gaps: bool) -> bool:
    """With `has_gaps`, anything that is known of the atom may help."""
    cls = containers.class_named(f, atom)
    if type(atom) is Old:
        if atom.hint.form in ("foreign", "iterator") or _holds_special(atom.hint):
            return True
        if cls is None:
            return has_gaps and (atom.place.kind != "param" or bool(atom.hint.items))
    if has_gaps or type(atom) in (Class, Module, Unseen):
        return True
    return cls is not None and not cls.is_plain
