"""The effects that are probably bugs.

Each check picks from the effects that the analyser found, and asks the syntax how one came about.
They are tuned to say little: a change that looks meant is left out.
"""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from sideeffect.analysis.results import PossibleEffect, Summary, Suspect
from sideeffect.analysis.scan import intent, order
from sideeffect.analysis.scan.copies import CHANGES_CONTAINER, base_of, copy_behind
from sideeffect.analysis.scan.syntax import (
    DISPLAYS,
    Definition,
    SourceFile,
    last_name,
    own_nodes,
    steps_of,
)
from sideeffect.analysis.source.entities import Class, Function
from sideeffect.analysis.source.values import DEEP, RESULT_STEP, Old, words
from sideeffect.graph.location import Location
from sideeffect.record.kinds import Kind

_MUTABLE = words("Counter OrderedDict bytearray defaultdict deque dict list set")
_BUILTIN_METHODS = frozenset([*dir(list), *dir(dict), *dir(set), *dir(deque)])
_CHANGES = CHANGES_CONTAINER | words(
    "__imul__ __ixor__ heapify heappop heappush heappushpop heapreplace insort_left insort_right "
    "move_to_end rotate subtract symmetric_difference_update"
)
_ANSWERS = words("__eq__ __hash__ __len__ __repr__ __str__")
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
    def is_memo(self) -> bool:
        """Whether it is made by a method that only gives an answer, such as `__hash__`."""
        return any(each.function.rpartition(".")[2] in _ANSWERS for each in self.effect.stack)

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

    def is_mistaken_in(self, change: Change) -> bool:
        """Whether the source shows that the analyser's "may" does not come about."""
        checks = (self._is_rebound_for, self._was_replaced_for, self._has_own_copy_for)
        return any(check(change) for check in checks)

    def _is_rebound_for(self, change: Change) -> bool:
        """Whether the change is to a variable that a closure shares, after it got a new object.

        The analyser does not follow the order of stores to such a variable.
        """
        act = change.act.func if isinstance(change.act, ast.Call) else change.act
        if act is None or (name := base_of(act)) not in self.function.code.co_cellvars:
            return False
        value = order.last_value(self.definition, name, act)
        if value is None or not isinstance(value, (ast.Call, *DISPLAYS)):
            return False
        return len(change.path) == 1 or change.path[0] not in map(last_name, _parts(value))

    def _was_replaced_for(self, change: Change) -> bool:
        """Whether the line that makes the change works on an item that was just made."""
        write = change.effect.location
        if write.file != change.place.file:
            return False
        home, act = self.source.definition_around(write.line), self.source.act_for(change.effect, 0)
        return bool(home and act and order.was_replaced(home, act))

    def _has_own_copy_for(self, change: Change) -> bool:
        """Whether the change is to what `x.copy()` gave, and `x` is no builtin container.

        Nothing is known of such a copy, which the analyser takes to be shallow.
        """
        if change.act is None or change.effect.root != "argument":
            return False
        copy, made = copy_behind(change.act, self.definition, self.source)
        if not isinstance(made, ast.Call) or made.args or last_name(made.func) != "copy":
            return False
        if any(root.step == change.path[0] and known for root, known in self.function.declared):
            return False
        names = (copy, ast.unparse(made.func).removesuffix(".copy"))
        used = [n for n in self.nodes if isinstance(n, ast.Attribute)]
        return any(n.attr not in _BUILTIN_METHODS and ast.unparse(n.value) in names for n in used)


def _is_mutable(node: ast.AST | None, source: SourceFile) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.left, ast.List)
    if not isinstance(node, ast.Call):
        return isinstance(node, DISPLAYS)
    name = last_name(node.func)
    return name in _MUTABLE or isinstance(source.globals.get(name), ast.ClassDef)


def _mutable_default_of(definition: Definition, name: str, source: SourceFile) -> ast.AST | None:
    """The default of a parameter, if it is mutable and is not there to remember things."""
    given = definition.args
    positional = [*given.posonlyargs, *given.args]
    defaults = [
        *zip(reversed(positional), reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    default: ast.AST | None = next((value for each, value in defaults if each.arg == name), None)
    if isinstance(default, ast.Name) and default.id.isupper() and not intent.is_memory(default.id):
        default = source.globals.get(default.id)
    is_meant = name[0] == "_" or intent.is_memory(name)
    return default if _is_mutable(default, source) and not is_meant else None


def _is_tested(definition: Definition, name: str) -> bool:
    """Whether the function asks if the parameter is empty, as in `rows or []`."""
    tested = [
        node.values[0] if isinstance(node, ast.BoolOp) else getattr(node, "operand", None)
        for node in own_nodes(definition)
        if isinstance(node, ast.UnaryOp | ast.BoolOp)
    ]
    tested += [node.test for node in own_nodes(definition) if isinstance(node, ast.IfExp)]
    return any(isinstance(each, ast.Name) and each.id == name for each in tested)


def _holds_something(default: ast.AST) -> bool:
    """Then a change to an item may be to one of the default's own."""
    return any(getattr(default, part, None) for part in ("elts", "keys", "args", "elt", "left"))


def _mutable_default(subject: Subject, change: Change) -> str | None:
    name, function, definition = change.path[0], subject.function, subject.definition
    if change.effect.root == "self":
        return _kept_default(subject, change)
    default = _mutable_default_of(definition, name, subject.source)
    if change.effect.root != "argument" or default is None:
        return None
    is_filled = _holds_something(default)
    if len(function.bindings(name)) > 1 and _is_tested(definition, name) and not is_filled:
        return None
    if len(change.path) == 1 or change.path[1][:2] == "['" or is_filled:
        return f"The default of `{name}` is changed, and later calls get it as changed."
    return None


def _kept_default(subject: Subject, change: Change) -> str | None:
    """A change to an attribute that was set from a parameter with a mutable default."""
    owner, source = subject.function.owner, subject.source
    if owner is None or len(change.path) != 2:
        return None
    for method in _assigners(owner, change.path[1][1:]):
        home = source.definitions.get(method.line)
        if home is None or method.module is not subject.function.module:
            continue
        for term in method.body.fields[change.path[1][1:]]:
            is_choice = term.kind == "either"
            for name in [t.value for t in (term, *term.parts * is_choice) if t.kind == "variable"]:
                default = _mutable_default_of(home, name, source)
                if default is None:
                    continue
                is_replaced = is_choice and _is_tested(home, name) and not _holds_something(default)
                if len(method.bindings(name)) == 1 and not is_replaced:
                    return (
                        f"`{change.what}` may be the default of `{name}` in `{method.name}`, "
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
    if change.effect.root != "global" or change.is_memo:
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
    if effect.kind is not Kind.CALL:
        return False
    if effect.method not in _CHANGES:
        act = source.act_for(effect, 0) if effect.location.file == file else None
        options = act.keywords if isinstance(act, ast.Call) else []
        return "inplace=True" in map(ast.unparse, options)
    is_telling = effect.method.startswith(("heap", "insort", "pop", "setdefault", "__"))
    if effect.location.file != file or is_telling:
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
        verdicts = ((code, check.find(subject, change)) for code, check in CHECKS.items())
        code, message = next(((code, text) for code, text in verdicts if text), ("", ""))
        if not message or subject.is_mistaken_in(change):
            continue
        key = (code, *change.path[: 1 + (change.effect.root != "argument")])
        lines = {change.place.line, getattr(change.act, "end_lineno", 0), definition.lineno}
        is_new = seen.isdisjoint([key, change.place.line])
        if is_new and not any(source.silences(n, code) for n in lines):
            seen.update([key, change.place.line])
            place = source.span(change.place, change.act)
            yield Suspect(code, message, change.effect, place, source.line(place.line).strip())
