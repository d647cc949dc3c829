"""The effects that are probably bugs.

Each check picks from the effects that the analyser found, and asks the syntax how one came about.
They are tuned to say little: a change that looks meant is left out.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from sideeffect.analysis.results import PossibleEffect, Summary, Suspect
from sideeffect.analysis.scan import intent
from sideeffect.analysis.scan.copies import CHANGES_CONTAINER, base_of, copy_behind
from sideeffect.analysis.scan.syntax import Definition, SourceFile, last_name, own_nodes, steps_of
from sideeffect.analysis.source.entities import Class, Function
from sideeffect.analysis.source.values import DEEP, RESULT_STEP, Old, words
from sideeffect.graph.location import Location
from sideeffect.record.kinds import Kind

_MUTABLE = words("Counter OrderedDict bytearray defaultdict deque dict list set")
_DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_ITEM_STORES = (Kind.SET_ITEM, Kind.DEL_ITEM)
_ATTRIBUTE_STORES = (Kind.SET_ATTR, Kind.DEL_ATTR)
_MAX_CALLS = 3
"""A change that lies deeper than this in callees is theirs to answer for."""


class Change(NamedTuple):
    """An effect on a container or an attribute, as the function itself brings it about."""

    effect: PossibleEffect
    path: list[str]
    """The steps to the object that is changed."""
    place: Location
    act: ast.expr | None

    @property
    def what(self) -> str:
        return "".join(self.path)

    @property
    def is_by_method(self) -> bool:
        """Whether a public or special method lies between the function and the write."""
        names = [frame.function.rpartition(".") for frame in self.effect.stack[:-1]]
        return any(dot and (name[0] not in "_<" or name[:2] == "__") for _, dot, name in names)

    @property
    def is_to_container(self) -> bool:
        return self.effect.kind not in _ATTRIBUTE_STORES


class Subject:
    """A function under suspicion."""

    def __init__(self, function: Function, definition: Definition, source: SourceFile) -> None:
        self.function, self.definition, self.source = function, definition, source

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(own_nodes(self.definition))

    @cached_property
    def results(self) -> list[ast.expr]:
        """What it returns, less constants, which only say how the call went."""
        values = [node.value for node in self.nodes if isinstance(node, ast.Return)]
        return [each for each in values if each and not isinstance(each, ast.Constant)]

    @cached_property
    def is_public(self) -> bool:
        names = self.function.name.split(".")
        listed = self.source.exported
        return not any(name[0] in "_<" for name in names) and (not listed or names[0] in listed)

    def is_rebound_for(self, change: Change) -> bool:
        """Whether the change is to a variable that a closure shares, after it got a new object.

        The analyser does not follow the order of stores to such a variable.
        """
        act = change.act.func if isinstance(change.act, ast.Call) else change.act
        if act is None or (name := base_of(act)) not in self.function.code.co_cellvars:
            return False
        stores = [n for n in self.nodes if isinstance(n, ast.Assign) and n.lineno < act.lineno]
        own = [n for n in stores if name in [getattr(each, "id", "") for each in n.targets]]
        last = max(own, key=lambda node: node.lineno, default=None)
        is_made = last is not None and isinstance(last.value, (ast.Call, *_DISPLAYS))
        return is_made and len(change.path) == 1


def _is_mutable(node: ast.expr | None) -> bool:
    is_made = isinstance(node, ast.Call) and last_name(node.func) in _MUTABLE
    return is_made or isinstance(node, _DISPLAYS)


def _has_mutable_default(definition: Definition, name: str) -> bool:
    """Not if the function tests the parameter and binds it anew, as in `rows = rows or []`."""
    given = definition.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [
        *zip(reversed(positional), reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    if not any(each.arg == name and _is_mutable(default) for each, default in defaults):
        return False
    uses = [n for n in own_nodes(definition) if isinstance(n, ast.Name) and n.id == name]
    is_rebound = any(isinstance(each.ctx, ast.Store) for each in uses)
    tested = [
        node.operand if isinstance(node, ast.UnaryOp) else node.values[0]
        for node in own_nodes(definition)
        if isinstance(node, ast.UnaryOp | ast.BoolOp)
    ]
    is_replaced = is_rebound and any(each in uses for each in tested)
    return not (is_replaced or name[0] == "_" or intent.is_memory(name))


def _mutable_default(subject: Subject, change: Change) -> str | None:
    name, owner = change.path[0], subject.function.owner
    if change.effect.root == "argument" and _has_mutable_default(subject.definition, name):
        if len(change.path) == 1 or change.path[1][:2] == "['":
            return f"The default of `{name}` is changed, and later calls get it as changed."
    if change.effect.root != "self" or owner is None or len(change.path) != 2:
        return None
    for method in _assigners(owner, change.path[1][1:]):
        home = subject.source.definitions.get(method.line)
        for term in method.body.fields[change.path[1][1:]]:
            is_here = home and method.module is subject.function.module
            if (
                home
                and is_here
                and term.kind == "variable"
                and len(method.bindings(term.value)) == 1
            ):
                if _has_mutable_default(home, term.value):
                    return (
                        f"`{change.what}` may be the default of `{term.value}` in `{method.name}`, "
                        "which instances then share."
                    )
    return None


def _assigners(cls: Class, name: str) -> list[Function]:
    methods = [method for users in cls.assigned for method in users.get(name, ())]
    return [method for method in methods if name in method.body.fields]


def _class_container(subject: Subject, change: Change) -> str | None:
    owner = subject.function.owner
    if owner is None or change.path[0] != "self" or not change.is_to_container:
        return None
    if len(change.path) < 2 or any(step[0] != "[" for step in change.path[2:]):
        return None
    name = change.path[1][1:]
    home = next((base for base in owner.mro if name in base.own_names), None)
    if home is None or intent.is_memory(name) or name.isupper() or not _is_shared(home, name):
        return None
    # A metaclass or a decorator may give each instance a copy, as pydantic and attrs do.
    if owner.metaclass or issubclass(owner.base_type, type) or any(b.is_opaque for b in owner.mro):
        return None
    terms = [term for method in _assigners(owner, name) for term in method.body.fields[name]]
    if any(term.kind != "binary" or term.value[-1] != "=" for term in terms):
        return None
    return (
        f"`self.{name}` belongs to the class `{home.name}`, so all its instances see this change."
    )


def _is_shared(home: Class, name: str) -> bool:
    """Whether the class has a container of this name, and does not say that it is shared."""
    program, written = home.program, home.annotations.get(name)
    if written is not None:
        outer = written.parts[0] if written.kind == "item" else written
        if home.decorators or "ClassVar" in f"{outer.value} {program.dotted(outer, home)}":
            return False
    members = program.member(home, name)
    classes = [each.cls.name if type(each) is Old and each.cls else "" for each in members]
    return bool(classes) and set(classes) <= _MUTABLE


def _cached_result(subject: Subject, change: Change) -> str | None:
    if change.effect.root != "global":
        return None
    if RESULT_STEP in change.path:
        cache = "".join(change.path[: change.path.index(RESULT_STEP) + 1])
        return f"This changes what the cache of `{cache}` returned, which later calls get too."
    # An entry of a dict that another function keeps as its cache.
    cache = next((step for step in change.path[:-1] if "cache" in step.lower()), "").lstrip(".")
    names = {last_name(node) for node in subject.nodes if isinstance(node, ast.expr)}
    if cache and cache not in names and len(change.effect.stack) == 1:
        return f"This changes an entry of `{cache}`, which later calls get too."
    return None


def _shallow_copy(subject: Subject, change: Change) -> str | None:
    if change.act is None or len(change.path) < 2 or DEEP in change.path:
        return None
    copy, made = copy_behind(change.act, subject.definition, subject.source)
    if made is None or intent.is_declared(subject.definition):
        return None
    # A class with methods that change it has most likely a `copy` of its own, which goes deeper.
    is_own_copy = isinstance(made, ast.Call) and not made.args
    if change.is_by_method and (is_own_copy or change.path[0] not in map(last_name, _parts(made))):
        return None
    # A copy that is only looped over is a snapshot, and its items are meant to be the same.
    loops = [node.iter for node in subject.nodes if isinstance(node, ast.For)]
    is_kept = any(last_name(part) == copy for each in subject.results for part in _parts(each))
    if not is_kept and any(last_name(part) == copy for each in loops for part in _parts(each)):
        return None
    return f"`{copy}` is a shallow copy, so this changes `{change.what}` too."


def _parts(node: ast.expr) -> list[ast.expr]:
    return [part for part in ast.walk(node) if isinstance(part, ast.expr)]


def _changed_argument(subject: Subject, change: Change) -> str | None:
    name, function = change.path[0], subject.function
    if change.effect.root != "argument" or not (subject.is_public and subject.results):
        return None
    if any(step == DEEP or step[:2] == "._" for step in steps_of(change.effect.target)):
        return None
    if intent.is_meant(subject.definition, name) or _overrides(function):
        return None
    # Calling a method of the argument, or setting up an object to hand it back, is plain to see.
    is_handed_back = all(last_name(each) == name for each in subject.results)
    is_far = len(change.effect.stack) > 1 or len(change.path) > 1
    if change.is_by_method or (not change.is_to_container and (is_handed_back or is_far)):
        return None
    title = function.code.co_name
    return f"`{title}` returns a result, and also changes its caller's `{change.what}`."


def _overrides(function: Function) -> bool:
    """Then its base class has settled what it does to its arguments."""
    bases = function.owner.mro[1:] if function.owner else []
    return any(function.code.co_name in base.own_names for base in bases)


class Check(NamedTuple):
    find: Callable[[Subject, Change], str | None]
    """Gives the sentence for a change that it suspects."""
    title: str
    advice: str


CHECKS = {
    "mutable-default": Check(
        _mutable_default,
        "A mutable default is changed",
        "A default is made once, when the function is defined. Let it be None, and make the "
        "container in the call.",
    ),
    "class-container": Check(
        _class_container,
        "A container of the class is changed through self",
        "All instances share it. Make it in __init__ or, if it is meant to be shared, annotate it "
        "as a ClassVar.",
    ),
    "cached-result": Check(
        _cached_result,
        "What a cache returned is changed",
        "The cache gives the same object to every caller. Copy it before you change it.",
    ),
    "shallow-copy": Check(
        _shallow_copy,
        "A change reaches the original through a shallow copy",
        "The copy holds the same inner objects as the original. Copy the inner object too, or use "
        "copy.deepcopy.",
    ),
    "changed-argument": Check(
        _changed_argument,
        "A public function returns a result and also changes an argument",
        "Callers who use the result do not expect that. Work on a copy, or say in the docstring "
        "that the argument is modified.",
    ),
}
"""By code. A change is reported under the first that suspects it."""


def _is_container_call(effect: PossibleEffect, source: SourceFile, file: str) -> bool:
    """A list's `reverse` gives None, so one whose result is used is that of some other class."""
    if effect.kind is not Kind.CALL or effect.method not in CHANGES_CONTAINER:
        return False
    if effect.location.file != file or effect.method.startswith(("pop", "setdefault", "__")):
        return True
    return source.act_for(effect, 0) in source.statements


def _changes(summary: Summary, source: SourceFile) -> Iterator[Change]:
    for effect in sorted(summary.effects, key=lambda each: len(each.stack)):
        is_store = effect.kind in (*_ITEM_STORES, *_ATTRIBUTE_STORES)
        is_call = _is_container_call(effect, source, summary.location.file)
        if (is_store or is_call) and not effect.cache_fill and len(effect.stack) <= _MAX_CALLS:
            place = effect.stack[-1]
            steps = steps_of(effect.target)
            if place.file == summary.location.file and (path := steps[:-1] if is_store else steps):
                yield Change(effect, path, place, source.act_for(effect))


def find(function: Function, summary: Summary, source: SourceFile) -> Iterator[Suspect]:
    """One suspect for each variable and line. `summary` is of the function without decorators."""
    seen: set[object] = set()
    for change in _changes(summary, source):
        definition = source.definitions.get(function.line)
        if definition is None:
            return
        subject = Subject(function, definition, source)
        if subject.is_rebound_for(change):
            continue
        verdicts = ((code, check.find(subject, change)) for code, check in CHECKS.items())
        code, message = next(((code, text) for code, text in verdicts if text), ("", ""))
        key = (code, *change.path[: 1 + (change.effect.root != "argument")])
        lines = {change.place.line, getattr(change.act, "end_lineno", 0), definition.lineno}
        is_new = seen.isdisjoint([key, change.place.line])
        if message and is_new and not any(source.silences(n, code) for n in lines):
            seen.update([key, change.place.line])
            place = source.span(change.place, change.act)
            yield Suspect(code, message, change.effect, place, source.line(place.line).strip())
