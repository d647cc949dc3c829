"""The builtin functions, the object model and exceptions."""

from collections.abc import Callable, Iterable
from gc import get_referents
from operator import attrgetter
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

from sideeffect.graph.nodes import const
from sideeffect.graph.preview import IMMUTABLE_TYPE, flags_of, mro_of
from sideeffect.rules import Attributes, Context, CType, Fact, Inert, Library, Result, Static
from sideeffect.rules.choosers import at, is_class
from sideeffect.rules.readings import Reader, names_of_class, rely_on
from sideeffect.rules.rule import MODELLED, VALUE, Table, barrier, mutates, pure
from sideeffect.rules.vocabulary import (
    CALL,
    CODECS,
    COMPARES,
    CONSUME,
    COPYREG,
    HOLDS,
    IGNORES,
    ITSELF,
    KEEP,
    MEASURES,
    PAIRS,
    PEEK,
    READ,
    SHOW,
    TYPING,
    VIEWS,
    WRITE,
    alike,
    builds,
    changes,
    observes,
    value,
)

_TYPE_EXPRESSION = pure(rest=SHOW, trusts=TYPING)
_PICKS = pure(key=CALL, default=KEEP).that(Fact.DRAINS, Fact.ONLY_COMPARES)
_FILLS = changes(WRITE, rest=KEEP)
_DEL = {"__del__": barrier("runs a finalizer")}


_RULES: Table = {
    "builtins": {
        "getattr setattr delattr hasattr isinstance issubclass iter next len print locals globals "
        "vars dir exec eval __import__ __build_class__ aiter anext": MODELLED,
        "bin chr hex oct ord": VALUE,
        "abs divmod pow round": pure(),
        "ascii format repr": COMPARES.that(Fact.FIXED_TYPE),
        "hash": COMPARES.that(Fact.ONLY_COMPARES),
        "callable id": IGNORES,
        "all any": value(CONSUME),
        "sum": pure(CONSUME).that(Fact.DRAINS),
        "sorted": builds(CONSUME, key=CALL).that(Fact.DRAINS, Fact.LISTS_FIRST, Fact.ONLY_COMPARES),
        "max min": _PICKS.unless(lambda args: len(args) == 1, _PICKS.using(0, CONSUME)),
        "compile": value(trusts=CODECS),
        "open": barrier("opens a file"),
        "input": barrier("reads from the terminal"),
        "breakpoint": barrier("starts a debugger"),
    },
    "builtins.object": {
        "__new__": HOLDS,
        "__init__ __init_subclass__ __subclasshook__ __hash__ __repr__ __sizeof__ __eq__ __lt__ "
        "__le__ __gt__ __ge__": IGNORES,
        "__reduce__ __reduce_ex__": builds(trusts=COPYREG),
        "__getstate__": pure(SHOW, trusts=COPYREG),
    },
    "builtins.type": {
        "__new__ __call__ __instancecheck__": MODELLED,
        "__init__ __prepare__ __subclasscheck__ __repr__": IGNORES,
        "mro": HOLDS,
        "__subclasses__": observes(KEEP, result=Result.CONTAINER),
        "__or__ __ror__": _TYPE_EXPRESSION,
    },
    "builtins.PyCapsule": {},
    "builtins.super": {"__new__ __init__": MODELLED},
    **alike("NoneType NotImplementedType ellipsis", {"__new__ __reduce__": IGNORES}, "builtins."),
    "builtins.module": {"__new__": HOLDS, "__init__": _FILLS},
    # Functions and descriptors. Their calls and hooks are modelled, so they only keep functions.
    **alike(
        "function method instancemethod cell traceback builtin_function_or_method method-wrapper "
        "method_descriptor classmethod_descriptor wrapper_descriptor member_descriptor "
        "getset_descriptor",
        {"__new__ __reduce__": HOLDS},
        "builtins.",
    ),
    **alike("classmethod staticmethod", {"__new__": HOLDS, "__init__": _FILLS}, "builtins."),
    "builtins.property": {
        "__new__ getter setter deleter": HOLDS,
        "__init__ __set_name__": _FILLS,
    },
    "builtins.code": {
        "__new__ replace __replace__": builds(),
        "co_lines co_positions co_branches _varname_from_oparg": value(KEEP),
    },
    "builtins.frame": {"clear": barrier("clears a frame")},
    "builtins.FrameLocalsProxy": {
        "__new__": HOLDS,
        "__getitem__ get": pure(PEEK, SHOW, KEEP, result=Result.ITEM),
        "__contains__": value(PEEK, SHOW),
        "__len__": MEASURES,
        "__iter__ __reversed__ keys values items copy": VIEWS,
        "__or__ __ror__": builds(PEEK, PEEK),
        "__setitem__ __delitem__ __ior__ pop setdefault update": barrier(
            "changes the variables of a running frame"
        ),
    },
    "builtins.generator": {"__iter__": ITSELF, "__next__ send throw close": MODELLED, **_DEL},
    "builtins.coroutine": {"__await__ send throw close": MODELLED, **_DEL},
    "builtins.async_generator": {"__aiter__ __anext__ asend athrow aclose": MODELLED, **_DEL},
    **alike(
        "coroutine_wrapper async_generator_asend async_generator_athrow",
        {"__await__ __iter__ __next__ send throw close": MODELLED, **_DEL},
        "builtins.",
    ),
    "builtins.anext_awaitable": {"*": barrier("advances an iterator of the caller's")},
    "types.SimpleNamespace": {
        "__new__": HOLDS,
        "__init__": changes(WRITE, PAIRS, rest=KEEP).that(Fact.DRAINS),
        "__reduce__ __replace__": builds(PEEK, rest=KEEP),
    },
    "types.GenericAlias": {
        "__new__ __iter__ __mro_entries__ __reduce__": HOLDS,
        "__getitem__ __or__ __ror__": _TYPE_EXPRESSION,
        "__instancecheck__ __subclasscheck__": IGNORES,  # They only raise TypeError.
    },
    "types.UnionType": {
        "__getitem__ __class_getitem__ __or__ __ror__": _TYPE_EXPRESSION,
        "__mro_entries__": IGNORES,
    },
    "builtins.BaseException": {
        "__new__": HOLDS,
        "__init__ add_note": _FILLS,
        "with_traceback": mutates(WRITE, KEEP),
        "__setstate__": changes(WRITE, PEEK),
        "__reduce__ __getstate__": VIEWS,
    },
    # These look into an argument that they also keep in `args`, so no proxy may stand in for it.
    "builtins.SyntaxError": {"__init__": changes(WRITE, KEEP, READ, rest=KEEP)},
    "builtins.UnicodeDecodeError": {"__init__": changes()},
    "builtins.BaseExceptionGroup": {
        "__new__": builds(KEEP, KEEP, READ),
        "__init__": changes(WRITE, KEEP, READ),
        "derive": builds(PEEK, READ),
        # A class is matched, and never called.
        "split subgroup": pure(SHOW, CALL).unless(at(1, is_class), pure(SHOW, KEEP)),
    },
}

_STATIC = Static(
    give_iterators="builtins.iter",
    result_types="builtins.BaseException",
    common_methods={"co_lines co_positions": IGNORES},
)


def _shown(error: BaseException) -> Iterable[object]:
    files = (error.filename, error.filename2) if isinstance(error, OSError) else ()
    return (*error.args, *files)


_FIELDS = (MemberDescriptorType, GetSetDescriptorType)
_NOT_SHOWN = ("__dict__", "__traceback__", "__context__", "__cause__", "__suppress_context__")


def _fields_of_error(error: BaseException) -> object:
    """Its arguments, and the fields that the builtin classes word their messages from."""
    bases = [base for base in mro_of(type(error)) if flags_of(base) & IMMUTABLE_TYPE][:-1]
    fields = [field for base in bases for field in vars(base).values() if type(field) in _FIELDS]
    return tuple(_read(field, error) for field in fields if field.__name__ not in _NOT_SHOWN)


def _read(field: Any, owner: object) -> object:
    try:
        return field.__get__(owner)
    except AttributeError:
        return None


def _shows(read: Reader, part: str) -> Callable[[Context, object], None]:
    """For `CType.sighted`: C code may make its text of what `read` gives."""
    return lambda cx, shown: rely_on(cx, const(shown), read, part)


_STORED = Attributes(stored=True)
_TYPES = {
    **dict.fromkeys(
        ("builtins.builtin_function_or_method", "builtins.NotImplementedType"),
        CType(inert=Inert()),
    ),
    "builtins.type": CType(sighted=_shows(names_of_class, ".__name__"), inert=Inert()),
    **dict.fromkeys(
        ("builtins.method", "types.SimpleNamespace", "types.GenericAlias"),
        CType(holds=get_referents),
    ),
    "builtins.function": CType(
        sighted=_shows(attrgetter("__qualname__"), ".__qualname__"),
        attributes=_STORED,
        inert=Inert(),
    ),
    "builtins.cell": CType(holds=get_referents, attributes=_STORED),
    "builtins.traceback": CType(attributes=_STORED),
    "builtins.BaseException": CType(
        sighted=_shows(_fields_of_error, ".args"),
        holds=get_referents,
        attributes=_STORED,
        inert=Inert(_shown),
    ),
}

LIBRARY = Library(rules=_RULES, types=_TYPES, static=_STATIC)
