"""`heapq`, `bisect`, `operator`, `functools`, `math` and their like."""

from sideeffect.rules.rule import MODELLED, VALUE, Table, mutates, pure
from sideeffect.rules.vocabulary import (
    CALL,
    CONSUME,
    HOLDS,
    IGNORES,
    ITEM,
    KEEP,
    MEASURES,
    READ,
    REORDER,
    SHOW,
    VIEWS,
    WRITE,
    alike,
    builds,
    changes,
    observes,
    value,
)

_TRIGONOMETRY = "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh"

TABLE: Table = {
    "_heapq": {
        "heapify heapify_max heappush heappush_max": changes(REORDER, SHOW),
        "heappop heappop_max heappushpop heappushpop_max heapreplace heapreplace_max": mutates(
            REORDER, SHOW, result=ITEM
        ),
    },
    "_bisect": {
        "bisect_left bisect_right": value(SHOW, SHOW, a=SHOW, x=SHOW, key=CALL),
        "insort_left insort_right": changes(REORDER, SHOW, a=REORDER, x=SHOW, key=CALL),
    },
    "_operator": {
        "abs add and_ call concat contains delitem eq floordiv ge getitem gt iadd iand iconcat "
        "ifloordiv ilshift imatmul imod imul inv invert ior ipow irshift isub itruediv ixor le "
        "lshift lt matmul mod mul ne neg not_ or_ pos pow rshift setitem sub truediv truth "
        "xor": MODELLED,
        "is_ is_not is_none is_not_none": IGNORES,
        "index length_hint _compare_digest": VALUE,
        "countOf indexOf": value(CONSUME, SHOW),
    },
    **alike("attrgetter itemgetter methodcaller", {"__new__ __reduce__": HOLDS}, "operator."),
    "_functools": {
        # CONSUME and not COPY: the function runs between one item and the next.
        "reduce": pure(CALL, CONSUME, KEEP, initial=KEEP),
        "cmp_to_key": pure(CALL, mycmp=CALL),
    },
    "functools.KeyWrapper": {"__call__": HOLDS},
    "functools.partial": {
        "__new__": HOLDS,
        "__reduce__": VIEWS,
        "__setstate__": changes(WRITE, READ),
    },
    "functools._PlaceholderType": {"__new__ __reduce__": IGNORES},
    "functools._lru_cache_wrapper": {
        "__new__": builds(KEEP, KEEP, user_function=KEEP),
        "cache_clear cache_info": MODELLED,
        "__copy__ __deepcopy__": pure(rest=KEEP),
        "__reduce__": IGNORES,
    },
    "math": {
        f"{_TRIGONOMETRY} atan2 cbrt comb copysign degrees erf erfc exp exp2 expm1 fabs factorial "
        "fma fmod frexp gamma gcd hypot isclose isfinite isinf isnan isqrt lcm ldexp lgamma log "
        "log10 log1p log2 modf nextafter perm pow radians remainder sqrt ulp": VALUE,
        "ceil floor trunc": pure(),
        "fsum": value(CONSUME),
        "dist": value(CONSUME, CONSUME),
        "prod": pure(CONSUME),
        "sumprod": pure(CONSUME, CONSUME),
    },
    "cmath": {
        f"{_TRIGONOMETRY} exp isclose isfinite isinf isnan log log10 phase polar rect sqrt": VALUE
    },
    "_statistics": {"_normal_dist_inv_cdf": VALUE},
    "_random.Random": {
        "__new__": observes(KEEP),  # With no seed, a new generator takes one from the system.
        "__init__ seed": changes(WRITE, SHOW),
        "random getrandbits setstate": changes(),
        "getstate": MEASURES,
    },
}
