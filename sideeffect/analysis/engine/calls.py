"""Calling: functions, methods, classes, and methods of objects whose class is not known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sideeffect.analysis.engine import attributes, containers, function_calls, native_calls
from sideeffect.analysis.engine.binding import bind_arguments
from sideeffect.analysis.engine.guesses import (
    as_instance,
    guess_more_writes,
    methods_beside,
    methods_in_sight,
)
from sideeffect.analysis.engine.state import UNKNOWN_CALLEE, Frame, Gap
from sideeffect.analysis.source import definitions
from sideeffect.analysis.source.entities import (
    Class,
    Field,
    Function,
    Native,
    Partial,
    Unseen,
    Wrapped,
)
from sideeffect.analysis.source.values import (
    DEEP,
    ITEMS,
    NUMBERS,
    Arguments,
    Atom,
    Bound,
    Hint,
    New,
    Old,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.record.kinds import Kind
from sideeffect.rules import Action

CALLEE, MORE, MORE_NAMED = "<callee>", "<more>", "<more named>"
"""The fields of a new `partial`: its function, and what was unpacked for it."""
MAX_CALLEES = 40
_MAX_GUESSED = 6
_CALLEES_IF_UNKNOWN = 3
_WITH = ("__enter__", "__exit__")
_UNKNOWN_CLASS = "the class of the object is not known"
_ARITY = {
    "get": (1, 2),
    "join": (1, 1),
    "replace": (2, 3),
    "count": (1, 3),
    "index": (1, 3),
    "find": (1, 3),
    "center": (1, 2),
    "translate": (1, 1),
    **dict.fromkeys(["copy", "keys", "values", "items", "lower", "upper", "title"], (0, 0)),
}
"""Positional arguments of the builtin methods whose names are also in other use: `queue.get()`."""
_ALSO_ON_FILES = ("copy", "replace")
"""With one argument they are a path's, even on an object that a rule gave."""


def call(f: Frame, callees: Value, arguments: Arguments) -> Value:
    state = f.state
    if len(callees) == 1:
        state.steps += 1
        f.is_method_call = False
        caller = _CALLERS.get(type(callees[0]))
        return caller(f, callees[0], arguments) if caller else ()
    if len(callees) > MAX_CALLEES and (f.program.is_nearsighted or _are_too_many(callees)):
        name = callees[0].function if type(callees[0]) is Bound else callees[0]
        return f.unknown(f"{getattr(name, 'name', '')}()", f"it has over {MAX_CALLEES} targets")
    result: Value = ()
    state.spend(len(callees))
    is_method_call = any(type(each) is Bound and type(each.function) is str for each in callees)
    for callee in callees:
        if state.gaps and result and len(callees) > _CALLEES_IF_UNKNOWN:
            break
        f.is_method_call = is_method_call
        caller = _CALLERS.get(type(callee))
        if caller is not None:
            found = caller(f, callee, arguments)
            result = join(result, found) if result else found
    return result


def _are_too_many(callees: Value) -> bool:
    """One method counts once, however many objects it may be called on."""
    return len({each.function if type(each) is Bound else each for each in callees}) > MAX_CALLEES


def call_member(f: Frame, member: Atom, owner: Atom, arguments: Arguments) -> Value:
    return call(f, attributes.bind(f, member, owner, "(special method)"), arguments)


def _call_bound(f: Frame, bound: Bound, arguments: Arguments) -> Value:
    if type(bound.function) is str:
        return _duck(f, bound.receiver, bound.function, arguments)
    caller = _CALLERS.get(type(bound.function))
    f.is_method_call = False
    receiver = bound.receiver
    if type(receiver) is Old and type(bound.function) is Function and receiver.cls:
        owner = bound.function.owner
        if _is_hook_of_dependency(bound.function) and receiver.hint.form == "instance":
            spelled = f"{f.spell(receiver)}.{bound.function.code.co_name}()"
            f.guess(Gap(spelled, "a subclass that was not read may override it", f.location, True))
        is_base = owner and receiver.cls in owner.mro[1:] and receiver.hint.form == "instance"
        if is_base and not f.program.is_nearsighted:
            receiver = receiver.place.old(Hint("instance", owner))  # Only such a one runs it.
    return caller(f, bound.function, arguments.after((receiver,))) if caller else ()


def _is_hook_of_dependency(method: Function) -> bool:
    """A method that does nothing is there to be overridden, perhaps in a module not yet read."""
    return method.module.is_dependency and not method.code.co_names


def _call_wrapped(f: Frame, wrapped: Wrapped, arguments: Arguments) -> Value:
    if wrapped.how == "static":
        return call(f, wrapped.function, arguments)
    if wrapped.how != "context":
        return ()
    manager = f.new(form="context")
    f.put(manager, ITEMS, containers.iterate(f, call(f, wrapped.function, arguments)))
    return (manager,)


def _call_unseen(f: Frame, unseen: Unseen, arguments: Arguments) -> Value:
    if unseen.decorates:
        return f.unknown(unseen.name, "what this decorator makes of a function is not known")
    program, name = f.program, unseen.name
    if (
        name in program.declared
        or program.descriptions.acts_outside(name)
        or program.is_contained(name)
    ):
        return native_calls.call(f, Native(unseen.name, None), arguments)
    return f.unknown(f"{unseen.name}()", "it has no source that can be found, and no rule")


def _call_new(f: Frame, callee: New, arguments: Arguments) -> Value:
    if callee.function is not None:
        return function_calls.inline(f, callee, bind_arguments(f, callee, arguments))
    if callee.form == "partial":
        return _call_partial(f, callee, arguments)
    if callee.cls is not None:
        return _call_instance(f, callee, callee.cls, arguments)
    if f.is_method_call:
        return ()  # The data that stands beside a method of the same name.
    return f.unknown("(...)()", "the callee is computed")


def _call_partial(f: Frame, partial: New, arguments: Arguments) -> Value:
    partial.reads.add("<every>")
    fields = partial.fields
    if partial in f.calling:
        return f.unknown("partial(...)()", "it wraps itself")
    first = [fields.get(f"[{position}]", ()) for position in range(partial.length or 0)]
    named = {step[1:]: value for step, value in fields.items() if step[0] == "."}
    whole = Partial(fields.get(CALLEE, ()), tuple(first), tuple(named.items()))
    if MORE in fields:  # The positions of the call's own arguments are not known.
        more = union([fields[MORE], *arguments.spread()])
        arguments = replace(arguments, positional=(), more=more)
    arguments = replace(
        arguments, more_named=join(arguments.more_named, fields.get(MORE_NAMED, ()))
    )
    f.calling.append(partial)
    try:
        return _apply(f, whole, arguments)
    finally:
        f.calling.pop()


def _apply(f: Frame, partial: Partial, arguments: Arguments) -> Value:
    named = dict(arguments.named)
    for name, value in partial.named:
        # What `**` passes may be absent, or may replace what the partial holds.
        if arguments.more_named:
            named[name] = join(value, arguments.get(None, name))
        named.setdefault(name, value)
    positional = (*partial.positional, *arguments.positional)
    merged = Arguments(positional, tuple(named.items()), arguments.more, arguments.more_named)
    return call(f, partial.function, merged)


def _call_instance(f: Frame, callee: Atom, cls: Class, arguments: Arguments) -> Value:
    members = f.program.member(cls, "__call__", containers.may_be_subclass(callee))
    if not members and type(callee) is New:
        return ()
    if not members or callee in f.calling or any(type(each) is Unseen for each in members):
        return f.unknown(f"{f.spell(callee)}()", UNKNOWN_CALLEE, callee)
    f.calling.append(callee)
    try:
        return union([call_member(f, member, callee, arguments) for member in members])
    finally:
        f.calling.pop()


def _call_old(f: Frame, callee: Old, arguments: Arguments) -> Value:
    hint, place = callee.hint, callee.place
    if hint.form == "shared" and f.is_method_call:
        return ()
    if containers.is_scalar(callee):
        return ()
    if hint.cls is not None:
        if hint.form == "class":
            return call(f, tuple(hint.cls.family), arguments)
        return _call_instance(f, callee, hint.cls, arguments)
    if hint.callees:  # More may have been put into the table since.
        f.guess(Gap(f"{f.spell(callee)}()", UNKNOWN_CALLEE, f.location, False))
        return call(f, hint.callees, arguments)
    is_method = place.step[:1] == "." and place.step not in (".**", ".*")
    if not hint.form and is_method and place.parent and place is not place.variable():
        return _duck(f, place.parent.old(), place.step[1:], arguments)
    if is_method and place.parent and place is not place.variable() and hint.form == "data":
        # It may be a method of a class that we cannot see, or else a callback of that name.
        owner, name = place.parent.old(), place.step[1:]
        if _builtin_method(f, name, owner, arguments) and not f.program.is_nearsighted:
            f.guess(Gap(f"{f.spell(callee)}()", UNKNOWN_CALLEE, f.location, place.kind == "param"))
            return _duck(f, owner, name, arguments)
        if native := _by_receiver_name(f, owner, name):
            return native_calls.call(f, native, arguments.after((owner,)))
    if arguments == Arguments() and f.program.descriptions.dereferences_in(f.scope.module):
        return containers.items(f, callee)
    is_given = all(step[0] == "[" for step in place.steps)
    if place.kind == "param" and is_given and not f.program.is_nearsighted:
        return f.call_back(callee)
    return f.unknown(f"{f.spell(callee)}()", UNKNOWN_CALLEE, callee)


# Objects of unknown class


def _builtin_method(f: Frame, name: str, receiver: Atom, arguments: Arguments) -> Native | None:
    is_native = type(receiver) is Plain or (type(receiver) is New and receiver.form == "native")
    if name == "join" and any(containers.is_a(f, atom, NUMBERS) for atom in arguments.get(0)):
        return None  # a thread's
    if arguments.named and not arguments.spread() and not f.program.is_nearsighted:
        if native := f.program.descriptions.by_keywords(name, [key for key, _ in arguments.named]):
            return native
    is_of_path = name in _ALSO_ON_FILES and len(arguments.positional) == 1
    if name in _ARITY and (is_of_path or not is_native) and not arguments.more:
        fewest, most = _ARITY[name]
        if not fewest <= len(arguments.positional) <= most or arguments.named:
            return None
    return f.program.descriptions.duck(name, is_native)


def _by_receiver_name(f: Frame, receiver: Old, name: str) -> Native | None:
    """The method of a logger, say, going by what the object is called. It is never `pure`."""
    native = f.program.descriptions.named_output(receiver.place.step, name)
    if native and native.rule and native.rule.action is not Action.OUTPUT:
        f.guess(Gap(f"{f.spell(receiver)}.{name}()", _UNKNOWN_CLASS, f.location, True))
    return native


def _duck(f: Frame, receiver: Atom, name: str, arguments: Arguments) -> Value:
    """Judge a method by its name: as a builtin type's, or as that of a class in sight."""

    def give_up(reason: str) -> Value:
        return f.unknown(f"{f.spell(receiver)}.{name}()", reason, receiver)

    if type(receiver) is New and receiver.form in ("generator", "context"):
        if name in attributes.GENERATOR_METHODS:
            return (receiver,) if name == "__iter__" else containers.stored(f, receiver)
        if receiver.form == "generator" and not name.startswith(("__", "a")):
            return ()  # It has no such method.
        return give_up("there is no rule for it")
    if name in _WITH and type(receiver) is New and receiver.form == "native":
        return (receiver,)  # What C code does to an object that it has just made was counted then.
    native = _builtin_method(f, name, receiver, arguments)
    is_ours = type(receiver) is Old or (type(receiver) is New and not receiver.form)
    if type(receiver) is Old:
        f.assume(receiver)
    methods = methods_in_sight(f, name, arguments) if is_ours else []
    if native and native.rule and native.rule.action is Action.OUTPUT and is_ours:
        native = None if methods or f.program.is_nearsighted else native  # `node.unlink()`
    if native is None and not methods and type(receiver) is Old:
        native = _by_receiver_name(f, receiver, name)
    if native is None or native.rule is None:
        if type(receiver) is Plain:  # No method changes a constant.
            containers.drain(f, arguments.everything())
            return native_calls.value(f)
        if _is_apart(f, receiver, arguments):
            f.guess(Gap(f"{f.spell(receiver)}.{name}()", _UNKNOWN_CLASS, f.location, False))
            return (receiver,)
        if is_ours:
            methods = methods or methods_beside(f, name, arguments)
            if 0 < len(methods) <= _MAX_GUESSED and not all(m.is_stub for _, m in methods):
                return _call_guessed(f, receiver, methods, arguments)
        if type(receiver) is Old:
            if name in _WITH:  # most often a lock or a file
                f.write(receiver, Kind.CALL, method="with")
                f.guess(Gap(f"with {f.spell(receiver)}", _UNKNOWN_CLASS, f.location, True))
                return (receiver,)
            if "inplace" in dict(arguments.named) and not f.program.is_nearsighted:
                f.write(receiver, Kind.CALL, method=name)
        return give_up(_UNKNOWN_CLASS)
    if name.startswith("__") and not is_ours and not f.program.is_nearsighted:
        containers.drain(f, arguments.everything())  # Many types have one of this name.
    result: Value = ()
    if native.rule.action is Action.MUTATES:
        if is_ours:
            guess_more_writes(f, receiver, name, arguments)
    else:
        for cls, method in methods:
            if method is f.scope or (digest := f.engine.digest(method)).is_pure:
                continue
            if digest.gaps or type(receiver) is not Old:
                reason = f"it may be {method.name}, which is not pure"
                f.guess(Gap(f"{f.spell(receiver)}.{name}()", reason, f.location, True))
            else:
                result = join(result, _call_guessed(f, receiver, [(cls, method)], arguments))
    result = join(result, native_calls.call(f, native, arguments.after((receiver,))))
    if name == "copy":  # It alone is trusted to give something new.
        for _, method in methods:
            if any(type(atom) is Old for atom in f.engine.digest(method).result):
                result = join(result, (receiver, *attributes.follow(f, (receiver,), DEEP)))
    return result


def _is_apart(f: Frame, receiver: Atom, arguments: Arguments) -> bool:
    """Whether a method is of what a rule gave, and is given nothing old or of the program's."""
    if type(receiver) is not New or receiver.form != "native":
        return False
    return all(
        containers.is_scalar(atom) or (type(atom) is New and atom.form == "native")
        for atom in f.reachable((receiver, *arguments.everything()))
    )


def _call_guessed(
    f: Frame, receiver: Atom, methods: list[tuple[Class, Function]], arguments: Arguments
) -> Value:
    result: Value = ()
    for cls, method in methods:
        given = arguments.after(as_instance(f, receiver, cls, method))
        result = join(result, call(f, (method,), given))
    if not (f.program.is_nearsighted and any(f.engine.digest(m).may_write for _, m in methods)):
        spelled = f"{f.spell(receiver)}.{methods[0][1].code.co_name}()"
        f.guess(Gap(spelled, _UNKNOWN_CLASS, f.location, True))
    return result


# Classes


def _construct(f: Frame, cls: Class, arguments: Arguments) -> Value:
    if cls in f.program.declared:
        held = native_calls.by_rule(f, f.program.declared[cls], arguments)
        return native_calls.holder(f, held, cls)
    is_modelled = cls.module.is_library and f.engine.model(f"{cls.module.name}.{cls.name}")
    if cls.is_native or is_modelled:  # The library may have a twin in Python of a class in C.
        return native_calls.construct(f, cls, arguments)
    if "enum.Enum" in cls.ancestry:
        found = (cls.place.child(ITEMS).old(Hint("exact", cls)),)
        for member in f.program.member(cls, "_missing_"):
            if type(member) is Wrapped and not all(
                each.module.is_library for each in member.function if type(each) is Function
            ):
                call(f, member.function, arguments.after((cls,)))
        return found
    if any(base.is_opaque for base in cls.mro):
        f.unknown(f"{cls.name}()", "it inherits from a class whose source cannot be found")
    for meta in definitions.metaclasses(cls):
        if type(meta) is not Class:
            return f.unknown(f"{cls.name}()", "its metaclass is not known")
        if hooked := [
            each for each in f.program.member(meta, "__call__") if type(each) is not Native
        ]:
            call(f, tuple(hooked), arguments.after((cls,)))
            return f.unknown(f"{cls.name}()", "its metaclass decides what this does")
    if f.state.gaps:
        return (f.new(cls),)
    new = _allocate(f, cls, arguments)
    for instance in new:
        actual = containers.class_of(f, instance)
        if actual is not None and cls in actual.mro:
            _initialise(f, instance, actual, arguments)
            if type(instance) is New:
                containers.special(f, instance, "__del__")
    return new


def _allocate(f: Frame, cls: Class, arguments: Arguments) -> Value:
    for base in cls.mro:
        if (
            base.is_native
            or base.is_opaque
            or (base.record is not None and base.base_type is tuple)
        ):
            break
        if found := definitions.own_member(base, "__new__"):
            result = call(f, found, arguments.after((cls,)))
            if all(type(each) is Native for each in found):
                break
            return result
    return (native_calls.allocate(f, cls, arguments),)


def _initialise(f: Frame, instance: Atom, cls: Class, arguments: Arguments) -> None:
    for base in cls.mro:
        if base.is_opaque:
            return
        if found := definitions.own_member(base, "__init__"):
            for member in found:
                call_member(f, member, instance, arguments)
            return
        if not base.is_native and base.record is not None:
            fill_record(f, instance, base.record, arguments)
            return


def fill_record(f: Frame, instance: Atom, record: list[Field], arguments: Arguments) -> None:
    """What a generated constructor does."""
    cls = containers.class_of(f, instance)
    in_order = all(field.in_order for field in record)
    anywhere = () if in_order else union([*arguments.positional, arguments.more])
    for position, field in enumerate(record):
        value = join(anywhere, arguments.get(position if in_order else None, field.name))
        if field.factory and (not value or arguments.more or arguments.more_named or anywhere):
            value = join(value, call(f, field.factory, Arguments()))
        if cls is not None and issubclass(cls.base_type, tuple):
            if not value or arguments.more or arguments.more_named:
                defaults = cls.place.child("._field_defaults")
                value = join(value, (defaults.child(containers.step_for(field.name)).old(),))
            f.keep(instance, "." + field.name, value)
            f.keep(instance, ITEMS, value)
        elif value:
            attributes.store(f, (instance,), field.name, value)
    given = arguments.everything()
    for member in containers.hooks(f, instance, "__post_init__"):
        call_member(f, member, instance, Arguments(more=given))


_CALLERS: dict[type, Callable[[Frame, Any, Arguments], Value]] = {
    Function: function_calls.call,
    Native: native_calls.call,
    Bound: _call_bound,
    Class: _construct,
    Wrapped: _call_wrapped,
    Partial: _apply,
    Unseen: _call_unseen,
    New: _call_new,
    Old: _call_old,
}
