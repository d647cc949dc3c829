"""Classes: making them, making instances, `isinstance` and `super`."""

from collections.abc import Callable
from types import BuiltinFunctionType, CellType, FunctionType, UnionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, FALSE, NONE, TRUE, Node, Op, const
from sideeffect.graph.preview import dict_of_type, flags_of, mro_of
from sideeffect.interpreter.boundary.callbacks import expect
from sideeffect.interpreter.frames import program_frame, program_of, run
from sideeffect.interpreter.language import calls
from sideeffect.interpreter.language.char_hooks import NEW, has_slot
from sideeffect.interpreter.language.displays import hashes_as_str
from sideeffect.interpreter.language.instance_checks import quick_check
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.scopes import as_if_from_the_program
from sideeffect.interpreter.shapes import c_name, is_subclass
from sideeffect.record.record import CELL_CONTENTS
from sideeffect.rules import Library, Models
from sideeffect.rules.names import is_c_type
from sideeffect.rules.readings import rely_on
from sideeffect.rules.rule import Use, pure

models = Models()

_ABSTRACT = 1 << 20
_OBJECT_NEW, _OBJECT_INIT = object.__new__, object.__init__
_BASE = vars(type)["__base__"]
_MAKES_CLASS = pure(Use.KEEP, Use.KEEP, Use.KEEP, Use.KEEP, Use.PEEK, rest=Use.KEEP)
_KEEPS = pure(rest=Use.KEEP)


@models.of("builtins.type", "__call__", guardable=True)
def _instantiate(m: Machine, _: object, node: Node, /, *args: Node, **kwargs: Node) -> Node:
    cls = m.pin(node)
    if cls is type and len(args) == 1 and not kwargs:
        return const(m.type_of(args[0]))
    shape = m.shape(cls)
    if cls is not type and (shape.fixed or is_c_type(cls)):
        return m.resolve(cls).call(m, args, kwargs)
    new, init = m.lookup(shape, "__new__"), m.lookup(shape, "__init__")
    if new is None or init is None:
        m.fail(cls, *args, **kwargs)
    if type(m.pin(new)) is BuiltinFunctionType and new.value is not _OBJECT_NEW:
        new = _inherited_new(m, cls, new)
    if m.pin(new) is _OBJECT_NEW and m.pin(init) is not _OBJECT_INIT:
        instance = _allocate(m, _OBJECT_NEW, node) or _allocate_in_c(m, node)
    else:
        instance = m.call(m.bind(new, None, cls, "__new__"), (node, *args), kwargs)
        if not is_subclass(m.type_of(instance), cls):
            return instance
        init = m.lookup(m.shape_of(instance), "__init__")
        assert init is not None
    calls.check_init(m, m.call_special(init, instance, args, kwargs))
    return instance


def _inherited_new(m: Machine, cls: Any, found: Node) -> Node:
    """Where the first `__new__` of the bases is a C type's, CPython takes that of the base which
    gives instances their layout. That need not be the first."""
    if found.value.__name__ != "__new__" or not is_subclass(type(found.value.__self__), type):
        return found
    while not is_c_type(cls):
        cls = _BASE.__get__(cls)
    return m.lookup(m.shape(cls), "__new__") or found


def _allocate_in_c(m: Machine, cls: Node) -> Node:
    """For an abstract class, or one with a C base that has no `__new__` of its own."""
    if flags_of(cls.value) & _ABSTRACT:
        m.fail(_OBJECT_NEW, cls)
    if not has_slot(cls.value, NEW):
        m.fail(cls.value)
    return m.call(const(_OBJECT_NEW), (cls,))


@models.of("builtins.object", "__new__", guardable=True)
def _allocate(m: Machine, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    if function is not _OBJECT_NEW or len(args) != 1 or kwargs:
        return None
    if not is_subclass(m.type_of(args[0]), type):
        return None
    cls = m.pin(args[0])
    if flags_of(cls) & _ABSTRACT or sum(fixed for _, _, fixed in m.shape(cls).bases) > 1:
        return None
    m.check_finalizer(args[0])
    return m.make(_OBJECT_NEW, args[0])


def _new_class(make: Callable[..., object], *args: object, **kwargs: object) -> object:
    return make(*args, **kwargs)


@models.of("builtins.type", "__new__")
def _make_class(m: Machine, function: object, /, *args: Node, **kwargs: Node) -> Node:
    if len(args) == 4 and type(args[2].value) is tuple and is_subclass(type(args[3].value), dict):
        for base in args[2].value:
            if is_subclass(type(base), type):
                expect(m, (m.lookup(m.shape(base), "__init_subclass__") or NONE).value)
        if not all(
            hashes_as_str(m, const(key))
            for key in dict.keys(args[3].value)
            if type(key) not in ATOMS
        ):
            m.refuse(Code.INTROSPECTION, "a class is given a name that has a hash of its own")
        if (slots := dict.get(args[3].value, "__slots__")) is not None:
            m.read_all(m.foreign(slots, "slots", args[3]), iterates=True)
        for value in dict.values(args[3].value):
            expect(m, (m.lookup(m.shape(type(value)), "__set_name__") or NONE).value)
    creating, m.creating = m.creating, True
    try:
        # The class takes its `__module__` from the globals of the frame that asks for it.
        new = m.native(
            as_if_from_the_program(m, _new_class), _MAKES_CLASS, (const(function), *args), kwargs
        )
    finally:
        m.creating = creating
    if new.value is not None and is_subclass(type(new.value), type):
        m.note_new_class(new.value)
    return new


@models.of("sys", "_clear_type_descriptors")
def _clear_descriptors(m: Machine, function: object, cls: Node, /) -> Node | None:
    """`dataclass(slots=True)` does this to the class that it replaces."""
    if id(cls.value) not in m.record.new:
        return None
    m.forget_shapes()
    return m.native(function, _KEEPS, (cls,), {})


def _resolve_bases(m: Machine, bases: tuple[Node, ...], original: Node) -> list[Node]:
    resolved: list[Node] = []
    for base in bases:
        entries = (
            None if is_subclass(type(base.value), type) else m.find_attr(base, "__mro_entries__")
        )
        if entries is None:
            resolved.append(base)
            continue
        found = m.call(entries, (original,))
        if type(found.value) is not tuple:
            raise m.error(TypeError, "__mro_entries__ must return a tuple")
        resolved += m.elements(found)
    return resolved


def _most_derived(m: Machine, meta: Node, bases: list[Node]) -> Node:
    winner = meta.value
    for base in bases:
        kind = type(base.value)
        if is_subclass(kind, winner):
            winner = kind
        elif not is_subclass(winner, kind):
            raise m.error(
                TypeError,
                "metaclass conflict: the metaclass of a derived class must be a (non-strict) "
                "subclass of the metaclasses of all its bases",
            )
    return const(winner)


@models.of("builtins", "__build_class__")
def _build_class(
    m: Machine,
    function: Callable[..., object],
    body: Node,
    name: Node,
    /,
    *given: Node,
    **kwargs: Node,
) -> Node:
    if type(body.value) is not FunctionType or not is_subclass(type(name.value), str):
        m.fail(function, body, name)
    original = m.build(tuple, given)
    resolved = _resolve_bases(m, given, original)
    bases = original if resolved == list(given) else m.build(tuple, resolved)
    meta = kwargs.pop("metaclass", None) or const(type(resolved[0].value) if resolved else type)
    is_class = is_subclass(type(meta.value), type)
    if is_class:
        meta = _most_derived(m, meta, resolved)
    prepare = m.find_attr(meta, "__prepare__")
    space = m.build(dict, ()) if prepare is None else m.call(prepare, (name, bases), kwargs)
    if m.lookup(m.shape_of(space), "__getitem__") is None:
        title = meta.value.__name__ if is_class else "<metaclass>"
        complaint = f"{title}.__prepare__() must return a mapping, not {c_name(space.value)}"
        raise m.error(TypeError, complaint)
    frame = calls.new_frame(m, body, program_of(m.open(body)), (), {})
    frame.namespace = space
    run(m, frame)
    if bases is not original:
        m.set_item(space, const("__orig_bases__"), original)
    new = m.call(meta, (name, bases, space), kwargs)
    if type(frame.result.value) is CellType and is_subclass(type(new.value), type):
        held = m.load_member(frame.result, CELL_CONTENTS, "__class__", Op.CELL)
        if held is None or held.value is not new.value:
            _complain_about_cell(m, name, new, held)
    return new


def _complain_about_cell(m: Machine, name: Node, new: Node, held: Node | None) -> None:
    defining = f"defining {name.value!r} as {m.call(const(repr), (new,)).value}"
    if held is None:
        complaint = f"__class__ not set {defining}. Was __classcell__ propagated to type.__new__?"
        raise m.error(RuntimeError, complaint)
    raise m.error(TypeError, f"__class__ set to {m.call(const(repr), (held,)).value} {defining}")


def _check(m: Machine, function: Any, subject: Node, classes: Node, hook: str) -> Node:
    kind = m.type_of(classes)
    if kind is UnionType:
        classes, kind = const(m.pin(classes).__args__), tuple
    if kind is tuple:
        verdicts = (m.call(const(function), (subject, each)) for each in m.elements(classes))
        return TRUE if any(map(m.truth, verdicts)) else FALSE
    method = m.lookup(m.shape(kind), hook)
    if method is None:
        m.unguarded(f"gives `{function.__name__}` something else than a class")
        return m.native(function, _KEEPS, (subject, classes), {})
    return m.unary("bool", m.call_special(method, classes, (subject,)))


@models.of("builtins", "isinstance", guardable=True)
def _isinstance(m: Machine, function: object, subject: Node, classes: Node, /) -> Node:
    if is_subclass(m.type_of(classes), type) and m.type_of(subject) is m.pin(classes):
        return TRUE
    quick = quick_check(m, subject, classes)
    return quick or _check(m, function, subject, classes, "__instancecheck__")


@models.of("builtins", "issubclass", guardable=True)
def _issubclass(m: Machine, function: object, subject: Node, classes: Node, /) -> Node:
    if is_subclass(type(subject.value), type):
        rely_on(m, subject, mro_of, ".__mro__")
    return _check(m, function, subject, classes, "__subclasscheck__")


@models.of("builtins.type", "__subclasses__ mro")
def _relatives(m: Machine, function: Any, cls: Node, /) -> None:
    if is_subclass(type(cls.value), type):
        read = mro_of if function.__name__ == "mro" else _subclasses
        rely_on(m, cls, read, f".{function.__name__}()")


def _subclasses(cls: type) -> object:
    return tuple(type.__subclasses__(cls))


@models.of("builtins.object builtins.type", "__dir__")
def _dir(m: Machine, function: Any, subject: Node, /) -> None:
    cls = subject.value if function.__objclass__ is type else m.type_of(subject)
    rely_on(m, const(cls), _inherited_names, ".__dict__")


def _inherited_names(cls: type) -> object:
    return tuple(name for base in mro_of(cls) for name in dict_of_type(base))


@models.of("builtins", "callable", guardable=True)
def _callable(m: Machine, _: object, subject: Node, /) -> None:
    m.lookup(m.shape_of(subject), "__call__")


@models.of("builtins.type", "__instancecheck__", guardable=True)
def _instancecheck(m: Machine, _: object, node: Node, subject: Node, /) -> Node:
    cls, shape = m.pin(node), m.shape_of(subject)
    if any(base is cls for base, _, _ in shape.bases):
        return TRUE
    claimed = m.find_attr(subject, "__class__")
    if claimed is None or not is_subclass(m.type_of(claimed), type):
        return FALSE
    return TRUE if any(base is cls for base, _, _ in m.shape(m.pin(claimed)).bases) else FALSE


@models.of("builtins.super", "__new__", guardable=True)
def _super(m: Machine, function: object, /, *args: Node) -> Node:
    if function is not super:
        return m.native(function, _KEEPS, args, {})
    args = args or _implicit_arguments(m)
    if len(args) == 2 and is_subclass(m.type_of(args[0]), type):
        cls, kind = m.pin(args[0]), m.type_of(args[1])
        of_class = is_subclass(kind, type) and is_subclass(m.pin(args[1]), cls)
        if of_class or is_subclass(kind, cls):
            return m.make(super, const(cls), args[1])
    m.unguarded("gives `super` unusual arguments")
    return m.native(super, _KEEPS, args, {})


@models.of("builtins.super", "__init__")
def _init_super(m: Machine, function: object, instance: Node, /, *args: Node) -> Node:
    if id(instance.value) not in m.record.new or instance.op is Op.MAKE:
        m.refuse(Code.INTROSPECTION, "a `super` object is set up a second time")
    return m.native(function, _KEEPS, (instance, *(args or _implicit_arguments(m))), {})


def _implicit_arguments(m: Machine) -> tuple[Node, ...]:
    frame = program_frame(m)
    if frame is None or not frame.program.code.co_argcount:
        raise m.error(RuntimeError, "super(): no arguments")
    code, names = frame.program.code, frame.program.routine.names
    first = frame.registers[0]
    if first is not None and names[0] in code.co_cellvars:
        first = m.load_member(first, CELL_CONTENTS, names[0], Op.CELL)
    if first is None:
        raise m.error(RuntimeError, "super(): arg[0] deleted")
    if "__class__" not in code.co_freevars:
        raise m.error(RuntimeError, "super(): __class__ cell not found")
    cell = frame.registers[frame.program.first_free + code.co_freevars.index("__class__")]
    cls = m.load_member(cell, CELL_CONTENTS, "__class__", Op.CELL)
    if cls is None:
        raise m.error(RuntimeError, "super(): empty __class__ cell")
    if not is_subclass(m.type_of(cls), type):
        raise m.error(RuntimeError, f"super(): __class__ is not a type ({c_name(cls.value)})")
    return cls, first


LIBRARY = Library(models=models)
