"""`typing` and `abc`."""

from sideeffect.rules import Library, Result, Static
from sideeffect.rules.rule import MODELLED, Table, pure
from sideeffect.rules.vocabulary import (
    ABCS,
    HOLDS,
    IGNORES,
    ITEM,
    KEEP,
    SHOW,
    TYPING,
    WRITE,
    alike,
    builds,
    changes,
    observes,
    value,
)

_FINDS = observes(KEEP, result=Result.ANY)
_TYPE_PARAMETER = {
    "__new__": MODELLED,  # It takes its `__module__` from the calling frame.
    "__or__ __ror__ __getitem__ __iter__ __typing_subst__ __typing_prepare_subst__": pure(
        rest=SHOW, trusts=TYPING
    ),
    "has_default __mro_entries__ __reduce__": IGNORES,
}


_RULES: Table = {
    "_abc": {
        "_abc_instancecheck _abc_subclasscheck": value(rest=KEEP, trusts=ABCS),
        "_abc_init _reset_caches _reset_registry": changes(WRITE, trusts=ABCS),
        "_abc_register": changes(WRITE, KEEP, trusts=ABCS)._replace(result=ITEM),
        "get_cache_token _get_dump": _FINDS,
    },
    "_typing": {"_idfunc": pure(rest=KEEP)},
    **alike("TypeVar TypeVarTuple ParamSpec TypeAliasType", _TYPE_PARAMETER, "typing."),
    **alike("ParamSpecArgs ParamSpecKwargs", {"__new__ __mro_entries__": HOLDS}, "typing."),
    "builtins.NoDefaultType": {"__new__ __reduce__": IGNORES},
    "typing.Generic": {
        "__class_getitem__": builds(KEEP, rest=SHOW, trusts=TYPING),
        "__init_subclass__": changes(WRITE, rest=KEEP, trusts=TYPING),
    },
}

_STATIC = Static(
    rules={
        "typing": {"cast": MODELLED, "get_args get_origin": pure(KEEP)},
        # Subscripting a type fills a private cache, in a wrapper that has this name.
        "typing._tp_cache.<locals>.decorator.<locals>": {"inner": HOLDS},
        "typing._CallableType": {"__getitem__": HOLDS},
        "abc.ABCMeta": {"__instancecheck__ __subclasscheck__": IGNORES},
    }
)

LIBRARY = Library(
    rules=_RULES,
    aliases={"typing.Union": "types.UnionType"},
    static=_STATIC,
)
