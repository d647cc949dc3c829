"""`datetime` and `zoneinfo`."""

from sideeffect.rules import CType, Inert, Library, Result, Static
from sideeffect.rules.rule import EVERYTHING, VALUE, Table, barrier
from sideeffect.rules.vocabulary import (
    ARITHMETIC,
    HOLDS,
    IMPORTS,
    KEEP,
    REGEX,
    WRITE,
    builds,
    changes,
    observes,
    value,
)

STRPTIME = ("_strptime", "locale", "calendar", "datetime", *REGEX, *IMPORTS)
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


_RULES: Table = {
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
    "datetime.timedelta": {
        "__new__": value(KEEP),
        f"{ARITHMETIC} total_seconds __reduce__": VALUE,
    },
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

_STATIC = Static(
    common_types="datetime.datetime datetime.date datetime.timedelta",
    vague_methods="now today time date",
    telling_keywords={
        "datetime.datetime.replace": "year month day hour minute second microsecond tzinfo fold"
    },
)

LIBRARY = Library(
    rules=_RULES,
    types={
        **dict.fromkeys(
            ("datetime.datetime", "datetime.time"),
            CType(inert=Inert(lambda moment: (moment.tzinfo,))),
        ),
        **dict.fromkeys(
            ("datetime.date", "datetime.timedelta", "datetime.timezone"), CType(inert=Inert())
        ),
    },
    static=_STATIC,
)
