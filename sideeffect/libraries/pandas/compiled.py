"""The Cython code in `pandas._libs`.

It computes on what it is given. Its readers and writers only use a stream that Python code has
opened. All that it keeps for itself are caches of offsets, time zones and formats.
"""

from sys import stdlib_module_names
from typing import Any

from sideeffect.rules import Attributes, Contained, CType, State
from sideeffect.rules.looks import Look, named
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, Table
from sideeffect.rules.vocabulary import ABCS, KEEP, value

LIBS = "pandas._libs"
INTERNALS = f"{LIBS}.internals"
_BACKED = f"{LIBS}.arrays.NDArrayBacked"
_TIME_ZONES = ("zoneinfo*", "posixpath", "genericpath")
"""These load the system's zones into a cache."""

_STANDARD = [name for module in stdlib_module_names for name in (module, f"{module}.*")]

CONTAINED = {
    "pandas": Contained(
        trusts=("pandas.core.dtypes.generic", "pandas._config.config", *_TIME_ZONES),
        makes=f"{INTERNALS}.Block {INTERNALS}.BlockManager {_BACKED} numpy.ndarray",
        # Code that cannot pass an exception on calls the first of these, and would print it.
        calls="pandas.util._exceptions:find_stack_level pandas._config:using_string_dtype",
    ),
    # It crashes if one of its calls into pandas raises, as the first call of a traced one does.
    **dict.fromkeys(
        (f"{LIBS}.json", f"{LIBS}._ujson"),
        Contained(trusts=("pandas*", "numpy*", "dateutil*", "pytz*", *_STANDARD)),
    ),
}

_ASKS_THE_TYPE = value(rest=KEEP, trusts=ABCS)

RULES: Table = {
    # These would be right as contained calls too, but are called too often for a picture each.
    f"{LIBS}.lib": {
        "is_scalar is_iterator is_list_like is_float is_integer is_int_or_none is_bool is_complex "
        "is_decimal is_np_dtype": _ASKS_THE_TYPE
    },
    f"{LIBS}.properties.CachedProperty": {"__get__ __set__": MODELLED},
    f"{LIBS}.properties.AxisProperty": {"__get__ __set__": MODELLED},
    f"{INTERNALS}.BlockValuesRefs": {"has_reference": MODELLED},
}


def _backing(array: Any) -> list[object]:
    base = c_base(array, _BACKED)
    return [base._ndarray.__get__(array), base._dtype.__get__(array)]


def _put_backing(array: Any, state: list[object]) -> None:
    c_base(array, _BACKED).__init__(array, *state)


_STORED = CType(attributes=Attributes(stored=True))

TYPES = {
    f"{INTERNALS}.Block": _STORED,
    f"{INTERNALS}.BlockManager": _STORED,
    # The garbage collector cannot see these two.
    f"{LIBS}.hashtable.Factorizer": CType(
        holds=lambda each: [getattr(each, name, None) for name in ("table", "uniques")]
    ),
    _BACKED: CType(
        State(_backing, lambda array, state: ((_put_backing, array, state),), replayed=False),
        holds=_backing,
    ),
}

_OF_MANAGERS = (
    "_known_consolidated _is_consolidated _interleaved_dtype _dtypes_cache _blknos _blklocs"
)
_UNCHANGING = Look()

LOOKS = {
    f"{INTERNALS}.Block": Look(fields="values _mgr_locs refs"),
    f"{INTERNALS}.BlockManager": Look(fields=f"blocks axes {_OF_MANAGERS}", caches=_OF_MANAGERS),
    # A dry run leaves its weak references here. They die with it, and until then they keep a
    # write to its result from reaching the caller's frame.
    f"{INTERNALS}.BlockValuesRefs": _UNCHANGING,
    f"{LIBS}.indexing.NDFrameIndexerBase": Look(fields="obj name"),
    f"{LIBS}.tslibs.offsets.BaseOffset": Look(fields="_cache", caches="_cache"),
    **named("pandas.Index pandas.api.extensions.ExtensionDtype", Look(caches="_cache")),
    # Values, and tables that are filled at their first use with what their fixed data implies.
    **named(
        "internals.BlockPlacement index.* interval.* missing.* properties.* sparse.* tslibs.*",
        _UNCHANGING,
        f"{LIBS}.",
    ),
    "pandas.Interval": _UNCHANGING,
}
