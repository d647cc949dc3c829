"""The interpreter's own services: `sys`, `gc`, `signal`, `atexit` and the import system.

Those that look at frames are modelled by the interpreter, in `interpreter/models/`.
"""

import sys

from sideeffect.graph.nodes import NONE, Node
from sideeffect.rules import Args, Context, Kwargs, Library, Models, Result, Static
from sideeffect.rules.helpers import setting
from sideeffect.rules.rule import MODELLED, OBSERVES, OUTPUT, VALUE, Table, barrier, pure
from sideeffect.rules.vocabulary import HOLDS, IGNORES, KEEP, PEEK, WRITE, observes

models = Models()

_FINDS = observes(KEEP, result=Result.ANY)
_PRINTS = OUTPUT._replace(named={"file": WRITE})
_SEES_THE_TRACER = barrier("would see the tracer's own objects")

models.of("sys", "set_int_max_str_digits")(setting(lambda _: sys.get_int_max_str_digits()))


@models.override(
    "importlib._bootstrap _frozen_importlib",
    "_ImportLockContext.__enter__ _ImportLockContext.__exit__",
)
def _asks_a_finder(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """`find_spec` loads nothing, so it is traced without keeping other threads from importing."""
    cx.unguarded("looks for a module")
    return NONE


_RULES: Table = {
    "_signal": {
        "getsignal strsignal valid_signals": observes(result=Result.ANY),
        "*": barrier("sends or handles signals"),
    },
    "atexit": {"*": barrier("changes what runs when the process ends")},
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
        "find_frozen": OBSERVES,
        "*": barrier("drives the import system"),
    },
    "_warnings": {
        "warn warn_explicit _filters_mutated _filters_mutated_lock_held _acquire_lock "
        "_release_lock": MODELLED
    },
}

_STATIC = Static(
    rules={
        "importlib": {"import_module": MODELLED},
        "importlib.metadata": {"version": OBSERVES},
        "importlib.resources._common": {"files": OBSERVES},
        "importlib.util": {"find_spec": OBSERVES},
        "inspect": {
            "isabstract isasyncgenfunction iscoroutinefunction isgeneratorfunction": IGNORES,
            "getdoc getfullargspec signature": HOLDS,
            "getfile getsource getsourcefile getsourcelines": observes(KEEP),
        },
        "traceback": {
            "format_exc format_exception format_exception_only format_stack format_tb": OBSERVES,
            "print_exc print_exception print_stack print_tb": _PRINTS,
        },
        "sysconfig": {"get_config_var get_path get_paths get_platform": OBSERVES},
        "warnings": {"filterwarnings resetwarnings simplefilter warn": OUTPUT},
        "warnings.catch_warnings": {"__enter__ __exit__": OUTPUT},
    },
    acts_outside={
        "_signal": "*",
        "_warnings": "warn_explicit",
        "atexit": "register unregister",
        "gc": "collect disable enable freeze unfreeze set_debug set_threshold",
        "sys": "addaudithook excepthook set_asyncgen_hooks set_int_max_str_digits setprofile "
        "setrecursionlimit setswitchinterval settrace",
    },
)

_PYTHON_RULES: Table = {
    # They read the metadata of every installed package, which takes seconds to trace.
    "importlib.metadata": {"entry_points version": observes(result=Result.CONTAINER)},
}

LIBRARY = Library(python_rules=_PYTHON_RULES, rules=_RULES, models=models, static=_STATIC)
