"""The interpreter's own services: `sys`, `abc`, `typing`, contexts, threads and weak references."""

from sideeffect.rules.rule import MODELLED, OBSERVES, VALUE, Result, Table, barrier, mutates, pure
from sideeffect.rules.vocabulary import (
    ABCS,
    HOLDS,
    IGNORES,
    ITEM,
    ITSELF,
    KEEP,
    MEASURES,
    PEEK,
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

_FINDS = observes(KEEP, result=Result.ANY)
_SEES_THE_TRACER = barrier("would see the tracer's own objects")

_LOCK = {
    "__new__": IGNORES,
    "acquire acquire_lock release release_lock locked locked_lock __enter__ __exit__": MODELLED,
    "_at_fork_reinit": barrier("resets a lock"),
}
_TYPE_PARAMETER = {
    "__new__": MODELLED,  # It takes its `__module__` from the calling frame.
    "__or__ __ror__ __getitem__ __iter__ __typing_subst__ __typing_prepare_subst__": pure(
        rest=SHOW, trusts=TYPING
    ),
    "has_default __mro_entries__ __reduce__": IGNORES,
}

TABLE: Table = {
    "sys": {
        "exc_info exception _getframe _getframemodulename": MODELLED,
        "intern getdefaultencoding getfilesystemencoding getfilesystemencodeerrors": VALUE,
        "exit audit": IGNORES,
        "getsizeof": pure(PEEK, KEEP, default=KEEP),
        "getrecursionlimit getswitchinterval get_int_max_str_digits getdlopenflags is_finalizing "
        "get_coroutine_origin_tracking_depth _is_gil_enabled": OBSERVES,
        "gettrace get_asyncgen_hooks": _FINDS,
        "getprofile getrefcount getallocatedblocks _current_frames "
        "_current_exceptions": _SEES_THE_TRACER,
        "settrace setprofile _settraceallthreads _setprofileallthreads call_tracing "
        "addaudithook": barrier("changes the interpreter's hooks"),
        "breakpointhook": barrier("starts a debugger"),
        "displayhook excepthook unraisablehook": barrier("writes to the terminal"),
        "*": barrier("reaches into the interpreter's own state"),
    },
    "sys.monitoring": {"*": barrier("reaches into the interpreter's hooks")},
    "gc": {
        "isenabled get_threshold get_debug": OBSERVES,
        "is_tracked is_finalized": observes(KEEP),
        "get_objects get_referrers get_referents get_count get_stats": _SEES_THE_TRACER,
        "*": barrier("controls the garbage collector"),
    },
    "_imp": {
        "is_builtin is_frozen is_frozen_package extension_suffixes source_hash": VALUE,
        "*": barrier("drives the import system"),
    },
    "_warnings": {
        "warn warn_explicit _filters_mutated _filters_mutated_lock_held _acquire_lock "
        "_release_lock": MODELLED
    },
    "ast.AST": {
        "__new__": HOLDS,
        "__init__": changes(WRITE, rest=KEEP),
        "__reduce__ __replace__": builds(PEEK, rest=KEEP),
        "__deepcopy__": MODELLED,  # It calls `copy.deepcopy`.
    },
    "_abc": {
        "_abc_instancecheck _abc_subclasscheck": value(rest=KEEP, trusts=ABCS),
        "_abc_init _reset_caches _reset_registry": changes(WRITE, trusts=ABCS),
        "_abc_register": changes(WRITE, KEEP, trusts=ABCS)._replace(result=ITEM),
        "get_cache_token _get_dump": _FINDS,
    },
    "_asyncio": {
        "current_task get_running_loop _get_running_loop": _FINDS,
        "*": barrier("drives an event loop"),
    },
    "_typing": {"_idfunc": pure(rest=KEEP)},
    **alike("TypeVar TypeVarTuple ParamSpec TypeAliasType", _TYPE_PARAMETER, "typing."),
    **alike("ParamSpecArgs ParamSpecKwargs", {"__new__ __mro_entries__": HOLDS}, "typing."),
    "builtins.NoDefaultType": {"__new__ __reduce__": IGNORES},
    "typing.Generic": {
        "__class_getitem__": builds(KEEP, rest=SHOW, trusts=TYPING),
        "__init_subclass__": changes(WRITE, rest=KEEP, trusts=TYPING),
    },
    "_contextvars": {"copy_context": observes(result=Result.CONTAINER)},
    "_contextvars.ContextVar": {"__new__": HOLDS, "get set reset": MODELLED},
    "_contextvars.Token": {"__new__": IGNORES, "__enter__": ITSELF, "__exit__": MODELLED},
    "_contextvars.Context": {
        "__new__": IGNORES,
        "run": MODELLED,
        "__getitem__ get": pure(PEEK, KEEP, KEEP, result=ITEM),
        "__len__ __contains__": value(PEEK, KEEP),
        "__iter__ keys values items copy": VIEWS,
    },
    "_thread": {
        "allocate allocate_lock exit exit_thread": IGNORES,
        "get_ident get_native_id _get_main_thread_ident _is_main_interpreter _count _get_name "
        "daemon_threads_allowed": OBSERVES,
        "start_new start_new_thread start_joinable_thread": barrier("starts a thread"),
        "*": barrier("controls threads"),
    },
    "_thread.lock": _LOCK,
    "_thread.RLock": {
        **_LOCK,
        "_acquire_restore _release_save _is_owned _recursion_count": MODELLED,
    },
    "_queue.SimpleQueue": {
        "__new__": IGNORES,
        "put put_nowait": changes(WRITE, KEEP, item=KEEP),
        "get_nowait": mutates(result=ITEM),
        "get": MODELLED,
        "empty qsize": MEASURES,
    },
    "_thread._local": {"__new__": HOLDS},
    "_thread._ThreadHandle": {
        "__new__": IGNORES,
        "is_done": observes(KEEP),
        "*": barrier("controls a thread"),
    },
    "_weakref": {
        "proxy": MODELLED,
        "getweakrefcount getweakrefs": _FINDS,
        "_remove_dead_weakref": changes(WRITE, SHOW),
    },
    "weakref.ReferenceType": {"__new__ __init__": MODELLED},
    # A proxy does whatever its referent does.
    **alike(
        "weakref.ProxyType weakref.CallableProxyType",
        {"* __str__ __bool__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__": MODELLED},
    ),
}
