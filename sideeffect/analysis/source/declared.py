"""The user's rules, which the analyser takes at their word in place of a callable's code."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sideeffect.analysis.source.entities import Class, Function, Module, Native, Unseen, Wrapped
from sideeffect.analysis.source.library import stand_in_for
from sideeffect.analysis.source.program import Program
from sideeffect.analysis.source.values import Atom, Bound, Value, union
from sideeffect.rules import Action, Rule
from sideeffect.rules.declarations import rule_of

_CONTAINED = Rule(Action.MUTATES, reason="stands for the word `contained`")


def static_rule_of(subject: object, what: object) -> Rule:
    """Raises ValueError, which names `subject`, if `what` is no declaration."""
    return _CONTAINED if type(subject) is str and what == "contained" else rule_of(subject, what)


def declare(program: Program, rules: Mapping[Any, Rule], importer: Module) -> None:
    """Each key is a callable, or a dotted name as `importer` would write it."""
    for subject, rule in rules.items():
        if rule is _CONTAINED:
            program.contained.append(subject)
            continue
        if type(subject) is str:
            name, atoms = subject, _named(program, subject, importer)
            program.declared[name] = Native(name, rule, knows_keywords=False)
        else:
            name, atoms = "", program.live.value(subject, program.lost)
            program.live.declared[id(subject)] = Native(type(subject).__name__, rule)
        for atom in atoms:
            _declare_atom(program, atom, name, rule)


def _named(program: Program, dotted: str, importer: Module) -> Value:
    top, *rest = dotted.split(".")
    found = program.import_module(top, 0, False, importer)
    if type(found[0]) is Unseen and not rest:
        return program.lookup(program.builtins, top)
    for name in rest:
        found = union([program.attribute(atom, name, program.lost) for atom in found])
    return found


def _declare_atom(program: Program, atom: Atom | str, name: str, rule: Rule) -> None:
    if type(atom) is Bound:
        _declare_atom(program, atom.function, name, rule)
    elif type(atom) is Wrapped:
        for function in atom.function:
            _declare_atom(program, function, name, rule)
    elif type(atom) is Function:
        program.declared[atom] = stand_in_for(atom, name or f"{atom.module.name}.{atom.name}", rule)
    elif type(atom) is Class:
        name = name or f"{atom.module.name}.{atom.name}"
        program.declared[atom] = Native(name, rule, knows_keywords=False)
    elif type(atom) is Native:
        program.declared[atom.name] = atom._replace(rule=rule)
    elif type(atom) is Unseen and not atom.decorates:
        program.declared[atom.name] = Native(atom.name, rule, knows_keywords=False)
