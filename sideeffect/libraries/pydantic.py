"""pydantic 2, whose validators and serializers are the Rust package `pydantic_core`.

The Rust code builds new objects and calls the program's functions. It writes to one object that
it is given: the instance that is being initialised or assigned to. Each time it pauses, those
writes are taken back and made again as traced stores, so they are recorded like any other.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from gc import get_referents
from operator import is_
from sys import stdlib_module_names
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, MISSING, NONE, Node, const
from sideeffect.graph.preview import dict_of_type, flags_of, full_name, mro_of, name_of_type
from sideeffect.rules import Action, Context, Library, Log, Models, Result, Rule, Versions
from sideeffect.rules.looks import Look, named
from sideeffect.rules.names import is_c_type
from sideeffect.rules.rule import MODELLED, Table, pure
from sideeffect.rules.vocabulary import (
    CALL,
    CODECS,
    HOLDS,
    IGNORES,
    IMPORTS,
    KEEP,
    SHOW,
    alike,
    builds,
    observes,
    value,
)

models = Models()

_CORE = "pydantic_core._pydantic_core"
_RUNS = pure(rest=KEEP, trusts=CODECS, fallback=CALL)
_FIELDS_SET = "__pydantic_fields_set__"
_CALLED = ("function", "default_factory", "discriminator", "missing")
"""The keys under which a schema has something for the Rust code to call."""
_CODE = (type, FunctionType, ModuleType)
_HAS_REFERENTS = 1 << 14


# What the Rust code may call


class _Schemas(dict[int, tuple[object, list[object]]]):
    """By `id`, each validator or serializer that was checked, with its schema's constants."""


def _constants_of(cx: Context, machine: object) -> list[object]:
    """Check a schema's callables once in a run. Gives its defaults and other such values."""
    checked = cx.state(_Schemas)
    if id(machine) not in checked:
        constants: list[object] = []
        for part in _parts_of(machine.__reduce__()[1][0]):
            for key in _CALLED:
                _prepare_call(cx, part.get(key))
            if isinstance(cls := part.get("cls"), type):
                _prepare_class(cx, cls, part.get("post_init"))
            constants += [part[key] for key in ("default", "expected", "members") if key in part]
        checked[id(machine)] = machine, constants
    return checked[id(machine)][1]


def _parts_of(schema: object) -> Iterator[dict[object, object]]:
    """Each dict in a schema that says what `type` it is."""
    pending, seen = [schema], set()
    while pending:
        part = pending.pop()
        if id(part) in seen:
            continue
        seen.add(id(part))
        if type(part) is list or type(part) is tuple:
            pending += part
        elif type(part) is dict and type(part.get("type")) is str:
            yield part
            pending += [item for key, item in part.items() if key not in ("default", "metadata")]
        elif type(part) is dict:
            pending += part.values()


def _prepare_call(cx: Context, function: Any) -> None:
    """Python code is traced when Rust calls it. C code would run unseen, so it must be pure."""
    while type(function) in (partial, MethodType):
        function = function.func if type(function) is partial else function.__func__
    cx.expect_call(function)
    name = cx.registry.name_of(function)
    if name is None:
        return
    rule = cx.registry.rule_for(function)
    if rule is None or rule.action not in (Action.PURE, Action.OBSERVES):
        cx.refuse(
            Code.UNTRACED_CALLBACK,
            f"pydantic may call `{'.'.join(name).removeprefix('builtins.')}`, which is C code "
            "that is not known to change nothing",
            "Give pydantic a Python function or a lambda that calls it.",
        )
    if not isinstance(function, type):
        cx.read_deeply(cx.from_c(getattr(function, "__self__", None)), ())


def _prepare_class(cx: Context, cls: type, post_init: object) -> None:
    if type(post_init) is str:
        cx.expect(cls, post_init)
    cx.expect(cls, "__del__")  # an instance that fails validation is dropped there and then


# What the Rust code writes


def _slots_of(instance: object) -> dict[str, Any]:
    """The descriptors of an instance's slots, after that of its `__dict__`."""
    slots: dict[str, Any] = {}
    for base in mro_of(type(instance)):
        for name, member in dict_of_type(base).items():
            if name == "__dict__" and base is not type:
                slots = {name: member} | slots
            elif type(member) is MemberDescriptorType and not is_c_type(base):
                slots.setdefault(name, member)
    return slots


def _read(slot: Any, instance: object) -> Any:
    try:
        return slot.__get__(instance)
    except AttributeError:
        return MISSING


def _same_items(first: object, second: object) -> bool:
    if type(first) is not dict or type(second) is not dict or list(first) != list(second):
        return False
    return all(map(is_, first.values(), second.values()))


class _Picture(Log):
    """An instance or a dict as it is when the Rust code starts to run.

    As a log, it takes back what that code wrote if the run ends before `redo`.
    """

    __slots__ = ("entries", "fields_set", "is_open", "names", "slots", "space")

    def __init__(self, node: Node, old: bool) -> None:
        super().__init__(node.value, node, old)
        target = self.target
        slots = {} if isinstance(target, dict) else _slots_of(target)
        self.slots = {name: (slot, _read(slot, target)) for name, slot in slots.items()}
        self.space = target if not slots else self.slots.get("__dict__", (None, {}))[1]
        self.entries = list(dict.items(self.space))
        fields_set = self.slots.get(_FIELDS_SET, (None, None))[1]
        self.fields_set = fields_set if type(fields_set) is set else set()
        self.names = set(self.fields_set)
        self.is_open = True

    def observe(self) -> list[object]:
        return []

    def undo(self) -> None:
        """The Rust code only sets: it deletes no slot, key or name."""
        if not self.is_open:
            return
        for slot, old in self.slots.values():
            if _read(slot, self.target) is not old:
                slot.__delete__(self.target) if old is MISSING else slot.__set__(self.target, old)
        while dict.__len__(self.space) > len(self.entries):
            dict.popitem(self.space)
        dict.update(self.space, self.entries)
        self.fields_set.difference_update(self.fields_set - self.names)
        self.is_open = False

    def redo(self, cx: Context, assigned: object, adopt: Callable[[object], None]) -> None:
        """Make the writes again as traced stores. `assigned` is the name of a field, or None."""
        slots = {name: _read(slot, self.target) for name, (slot, _) in self.slots.items()}
        before = dict(self.entries)
        entries = [(k, v) for k, v in dict.items(self.space) if before.get(k, MISSING) is not v]
        added = sorted(self.fields_set - self.names)
        self.undo()
        for name, new in slots.items():
            old = self.slots[name][1]
            if new is old:
                continue
            is_update = name == "__dict__" and type(new) is dict and list(new) == list(before)
            if self.old and (is_update or _same_items(old, new)):
                # The new dict stands for the old one, so it stays old: a store into it is listed.
                if is_update:
                    entries += [
                        (k, v) for k, v in new.items() if before[k] is not v or k == assigned
                    ]
                    new.update(before)
                with cx.quietly():
                    self._store(cx, name, new)
            else:
                adopt(new)
                self._store(cx, name, new)
        for key, new in entries:
            adopt(new)
            self._store(cx, key, new)
        for name in added:
            cx.call(const(set.add), (cx.field(self.node, _FIELDS_SET), const(name)))

    def _store(self, cx: Context, key: object, new: object) -> None:
        store = dict.__setitem__ if self.space is self.target else object.__setattr__
        cx.call(const(store), (self.node, cx.from_c(key), cx.from_c(new)))


# One call of the Rust code


class _Run:
    """Escorts one call. What Rust hands back and could not have found anywhere, it has made."""

    def __init__(self, cx: Context, written: Sequence[Node], assigned: object) -> None:
        self.cx = cx
        self.written = list(written)
        self.assigned = assigned
        self.pictures: list[_Picture] = []
        self.found: dict[int, object] = {}
        """All that the Rust code can reach, by `id`."""
        self.is_sure = True
        """False once it can reach something that hides what it holds."""

    def give(self, values: Iterable[object]) -> None:
        """Note what the Rust code is about to get, and may read."""
        values = [item for item in values if type(item) not in ATOMS]
        for item in values:
            self.cx.read_deeply(self.cx.from_c(item), ())
        for item in self._not_found(values):
            cls = type(item)
            if issubclass(cls, defaultdict):  # a look-up by an alias's path fills it
                self.written.append(self.cx.from_c(item))
            elif not flags_of(cls) & _HAS_REFERENTS:
                package = full_name(cls).partition(".")[0]
                self.is_sure &= package in stdlib_module_names or package == "pydantic_core"
            if self.cx.is_old(item) and any(map(_is_c_iterator, mro_of(cls))):
                self.cx.refuse(
                    Code.FOREIGN_ITERATOR,
                    f"pydantic is given a {name_of_type(cls)} that was made before the call, and "
                    "may advance it",
                )

    def _not_found(self, values: Iterable[object]) -> Iterator[object]:
        pending = list(values)
        while pending:
            item = pending.pop()
            if type(item) in ATOMS or id(item) in self.found:
                continue
            self.found[id(item)] = item
            if not issubclass(type(item), _CODE):
                yield item
                pending += get_referents(item)
            elif issubclass(type(item), type) and not is_c_type(item):  # type: ignore[arg-type]
                pending += _class_attributes(item)  # type: ignore[arg-type]

    def adopt(self, made: object) -> None:
        for item in self._not_found([made]):
            if self.is_sure and _is_built_by_rust(type(item)):
                self.cx.adopt(item)

    def resume(self, values: Iterable[object] = ()) -> None:
        self.give(values)
        self.pictures = [_Picture(node, self.cx.is_old(node.value)) for node in self.written]
        for picture in self.pictures:
            self.cx.keep(picture)

    def pause(self, values: Iterable[object] = ()) -> None:
        pictures, self.pictures = self.pictures, []
        for picture in pictures:
            picture.redo(self.cx, self.assigned, self.adopt)
        for item in values:
            self.adopt(item)

    def call(self, function: object, args: Sequence[Node], kwargs: dict[str, Node]) -> Node:
        cx = self.cx
        for node in (*args, *kwargs.values()):
            cx.to_c(node)
        context = kwargs.get("context", NONE).value  # it is only passed on
        self.found.update({id(item): item for item in (context, args and args[0].value)})
        self.resume(
            node.value for node in (*args[1:], *kwargs.values()) if node.value is not context
        )
        runs = cx.state(_Runs)
        runs.append(self)
        try:
            return cx.native_escorted(self, function, _RUNS, args, kwargs)
        finally:
            runs.pop()


class _Runs(list[_Run]):
    """The calls of the Rust code that have not returned, innermost last."""


def _is_c_iterator(cls: type) -> bool:
    return "__next__" in dict_of_type(cls) and is_c_type(cls) and cls.__name__ != "generator"


def _class_attributes(cls: type) -> list[object]:
    """Those that reading an instance's attribute could give."""
    return [
        item
        for base in mro_of(cls)
        for name, item in dict_of_type(base).items()
        if type(name) is str and not name.startswith("__") and not is_c_type(base)
    ]


def _is_built_by_rust(cls: type) -> bool:
    """Whether the Rust code gets an instance by building one, and never from a cache."""
    if cls in (dict, list, set, deque):
        return True
    names = ("__pydantic_validator__", "__dataclass_fields__")
    return any(name in dict_of_type(base) for base in mro_of(cls) for name in names)


def _start(cx: Context, machine: Node, written: Sequence[Node], assigned: object = None) -> _Run:
    run = _Run(cx, [node for node in written if node.value is not None], assigned)
    run.give(_constants_of(cx, machine.value))
    return run


_VALIDATES = "validate_python validate_json validate_strings isinstance_python get_default_value"


@models.of(f"{_CORE}.SchemaValidator", _VALIDATES)
@models.of(f"{_CORE}.SchemaSerializer", "to_python to_json")
def _by_schema(cx: Context, function: object, machine: Node, /, *args: Node, **named: Node) -> Node:
    run = _start(cx, machine, [named.get("self_instance", NONE)])
    return run.call(function, (machine, *args), named)


@models.of(f"{_CORE}.SchemaValidator", "validate_assignment")
def _assign(cx: Context, function: object, machine: Node, /, *args: Node, **named: Node) -> Node:
    given = dict(zip(("obj", "field_name"), args, strict=False)) | named
    run = _start(cx, machine, [given.get("obj", NONE)], given.get("field_name", NONE).value)
    return run.call(function, (machine, *args), named)


@models.of(_CORE, "to_json to_jsonable_python")
def _by_inference(cx: Context, function: object, /, *args: Node, **named: Node) -> Node:
    run = _Run(cx, (), None)
    run.give(node.value for node in args)
    return run.call(function, args, named)


_HANDLERS = "ValidatorCallable AssignmentValidatorCallable SerializationCallable"


@models.of(" ".join(f"{_CORE}.{name}" for name in _HANDLERS.split()), "__call__")
def _handle(cx: Context, function: object, /, *args: Node, **named: Node) -> Node | None:
    """The handler that a wrapping validator or serializer gets goes on with the call around it."""
    runs = cx.state(_Runs)
    return runs[-1].call(function, args, named) if runs else None


_DESCRIBES = value(rest=SHOW, trusts=IMPORTS)
_BUILDS = builds(rest=SHOW, trusts=IMPORTS)
_MACHINE: dict[str, Rule] = {"__new__": _BUILDS, "__reduce__": HOLDS, "__repr__": IGNORES}
_ERRORS = """
    PydanticCustomError PydanticKnownError PydanticOmit PydanticUseDefault SchemaError
    PydanticSerializationError PydanticSerializationUnexpectedValue ValidationError
    _schema_gather.MissingDefinitionError
"""
_OF_VALUES = """
    __new__ __deepcopy__ __getnewargs__ __reduce__ build hosts query_params unicode_host
    unicode_string utcoffset tzname dst fromutc
"""
_RULES: Table = {
    _CORE: {
        "from_json list_all_errors": _DESCRIBES,
        "validate_core_schema": _BUILDS,
        "to_json to_jsonable_python": MODELLED,
    },
    "_pydantic_core._schema_gather": {"gather_schemas_for_cleaning": _BUILDS},
    f"{_CORE}.SchemaValidator": _MACHINE | {f"{_VALIDATES} validate_assignment": MODELLED},
    f"{_CORE}.SchemaSerializer": _MACHINE | {"to_python to_json": MODELLED},
    **alike(_HANDLERS, {"__call__": MODELLED, "__new__": IGNORES}, f"{_CORE}."),
    **alike("Url MultiHostUrl TzInfo", {_OF_VALUES: _DESCRIBES}, f"{_CORE}."),
    **alike("ArgsKwargs Some", {"__new__": HOLDS}, f"{_CORE}."),
    **alike("ValidationInfo SerializationInfo", {"__new__ mode_is_json": IGNORES}, f"{_CORE}."),
    f"{_CORE}.PydanticUndefinedType": {
        "__new__ new __copy__ __deepcopy__ __reduce__": pure(rest=KEEP)
    },
    **alike(
        _ERRORS,
        {
            "__new__": HOLDS,
            "from_exception_data errors __reduce__": _BUILDS,
            "error_count message json": _DESCRIBES,
        },
        f"{_CORE}.",
    ),
}

_LOOKS = {
    "pydantic.main.BaseModel": Look(caches="__pydantic_setattr_handlers__"),
    **named("SchemaValidator SchemaSerializer Url MultiHostUrl TzInfo", Look(), f"{_CORE}."),
}

LIBRARY = Library(
    rules=_RULES,
    # The first model loads the installed plugins. Like an import, that stays.
    python_rules={"pydantic.plugin._loader": {"get_plugins": observes(result=Result.ANY)}},
    versions={"pydantic_core": Versions("2.18", "2.50")},
    models=models,
    looks=_LOOKS,
)
