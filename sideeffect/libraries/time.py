"""`time` and `locale`."""

from sideeffect.libraries.datetime import STRPTIME
from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OBSERVES, Table, barrier
from sideeffect.rules.vocabulary import value

_SETS_LOCALE = barrier("changes the process's locale")


_RULES: Table = {
    "time": {
        "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns process_time "
        "process_time_ns thread_time thread_time_ns clock_gettime clock_gettime_ns clock_getres "
        "get_clock_info pthread_getcpuclockid asctime ctime gmtime localtime mktime "
        "strftime": OBSERVES,
        "strptime": value(trusts=STRPTIME),
        "sleep": barrier("waits"),
        "clock_settime clock_settime_ns": barrier("sets a clock"),
        "tzset": barrier("changes the process's time zone"),
    },
    "_locale": {
        "getencoding localeconv nl_langinfo strcoll strxfrm gettext dgettext dcgettext": OBSERVES,
        "setlocale": _SETS_LOCALE.unless(lambda args: len(args) < 2 or args[1] is None, OBSERVES),
        "*": _SETS_LOCALE,
    },
}

LIBRARY = Library(
    rules=_RULES,
    static=Static(acts_outside=dict.fromkeys(_RULES, "*")),
    deferrable={"time": "sleep"},
)
