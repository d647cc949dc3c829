"""Decimals, dates and time zones."""

from sideeffect.rules.rule import EVERYTHING, MODELLED, VALUE, Result, Table, barrier, pure
from sideeffect.rules.vocabulary import (
    ABCS,
    ARITHMETIC,
    CONVERSIONS,
    HOLDS,
    IGNORES,
    IMPORTS,
    ITEM,
    KEEP,
    MEASURES,
    PEEK,
    READ,
    REGEX,
    SHOW,
    VIEWS,
    WRITE,
    builds,
    changes,
    observes,
    value,
)

STRPTIME = ("_strptime", "locale", "calendar", "datetime", *REGEX, *IMPORTS)

# It leaves rare formats to `_pydecimal`, whose `__name__` is "decimal".
_FORMATS_DECIMAL = ("decimal", "_pydecimal", *REGEX, *ABCS, *IMPORTS)
_UNARY = (
    "exp ln log10 logb logical_invert next_minus next_plus normalize sqrt number_class is_normal "
    "is_subnormal to_eng_string"
)
_BINARY = (
    "compare compare_signal compare_total compare_total_mag copy_sign logical_and logical_or "
    "logical_xor max max_mag min min_mag next_toward remainder_near rotate same_quantum scaleb "
    "shift"
)
_ROUNDING = "to_integral to_integral_exact to_integral_value"
_TESTS = "is_canonical is_finite is_infinite is_nan is_qnan is_signed is_snan is_zero"

_FORMATS_TIME = value(trusts=IMPORTS)
_MOMENT = {
    "__new__ fromisoformat": builds(KEEP),
    "replace __replace__ __reduce__ __reduce_ex__": builds(),
    "isoformat": VALUE,
    "strftime __format__": _FORMATS_TIME,
    "strptime": value(KEEP, trusts=STRPTIME),
}
_DATE = {
    **_MOMENT,
    "__add__ __radd__ __sub__ __rsub__": builds(),
    "ctime isocalendar isoweekday toordinal weekday": VALUE,
    "timetuple": _FORMATS_TIME,
    "fromisocalendar fromordinal": value(KEEP),
    # A timestamp is converted by the local time zone.
    "today fromtimestamp": observes(KEEP, result=Result.CONTAINER, trusts=IMPORTS),
}
_OFFSETS = {"dst tzname utcoffset": VALUE}
_ZONE = {**_OFFSETS, "fromutc __reduce__ __getinitargs__": builds(trusts=("copyreg",))}

TABLE: Table = {
    "_decimal": {"getcontext setcontext localcontext": MODELLED, "IEEEContext": VALUE},
    "decimal.ContextManager": {"__enter__ __exit__": MODELLED},
    # Given no context, these use the thread's, and may set its flags. So do `sum` and `round` of
    # decimals, which is why that context is the tracer's to watch and not a rule's.
    "decimal.Decimal": {
        f"{ARITHMETIC} {CONVERSIONS} {_TESTS}": VALUE,
        "adjusted as_integer_ratio canonical conjugate copy_abs copy_negate radix": VALUE,
        "__reduce__": VALUE,
        "as_tuple": value(trusts=("namedtuple_DecimalTuple",)),
        "__format__": value(trusts=_FORMATS_DECIMAL),
        "__eq__ __ne__ __lt__ __le__ __gt__ __ge__": value(rest=SHOW, trusts=ABCS),
        "__copy__ __deepcopy__": IGNORES,
        "from_float from_number": value(KEEP),
        "__new__": changes(KEEP, READ, WRITE, context=WRITE),
        _UNARY: changes(READ, WRITE, context=WRITE),
        f"{_BINARY} {_ROUNDING}": changes(READ, READ, WRITE, context=WRITE),
        "fma quantize": changes(READ, READ, READ, WRITE, context=WRITE),
    },
    "decimal.Context": {
        "__new__": IGNORES,
        f"{_UNARY} {_BINARY} {_ROUNDING} __init__ _apply abs add clear_flags clear_traps "
        "copy_abs copy_decimal copy_negate create_decimal create_decimal_from_float divide "
        "divide_int divmod fma minus multiply plus power quantize remainder subtract "
        "to_sci_string": changes(),
        f"{_TESTS} Etiny Etop canonical radix copy __copy__ __reduce__": MEASURES,
    },
    "decimal.SignalDictMixin": {
        "__new__": IGNORES,
        "__getitem__": pure(PEEK, KEEP, result=ITEM),
        "__len__": MEASURES,
        "__iter__ copy": VIEWS,
        "__init__ __setitem__ __delitem__": changes(WRITE, KEEP, SHOW),
    },
    "datetime.date": _DATE,
    "datetime.time": {**_MOMENT, **_OFFSETS},
    "datetime.datetime": {
        **_DATE,
        **_OFFSETS,
        "combine utcfromtimestamp": builds(KEEP),
        "date time timetz": builds(),
        "utctimetuple": _FORMATS_TIME,
        "now utcnow": observes(KEEP, result=Result.CONTAINER),
        "astimezone timestamp": observes(result=Result.CONTAINER),
    },
    "datetime.timedelta": {"__new__": value(KEEP), f"{ARITHMETIC} total_seconds __reduce__": VALUE},
    "datetime.IsoCalendarDate": {"__new__ __reduce__": value(KEEP)},
    "datetime.tzinfo": {**_ZONE, "__new__": HOLDS},
    "datetime.timezone": {**_ZONE, "__new__": value(KEEP)},
    "zoneinfo.ZoneInfo": {
        **_ZONE,
        # They search for the zone's file, read it and cache the result, partly in Python.
        "__new__ no_cache _unpickle": observes(KEEP, result=Result.ANY, trusts=EVERYTHING),
        "__init_subclass__": changes(WRITE, rest=KEEP, trusts=("weakref",)),
        "from_file": barrier("reads from a file"),
        "clear_cache": barrier("clears the cache of time zones"),
    },
}
