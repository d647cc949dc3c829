"""`math`, `cmath` and the C part of `statistics`."""

from sideeffect.rules import Fact, Library
from sideeffect.rules.rule import VALUE, Table, pure
from sideeffect.rules.vocabulary import CONSUME, value

_TRIGONOMETRY = "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh"


_RULES: Table = {
    "math": {
        f"{_TRIGONOMETRY} atan2 cbrt comb copysign degrees erf erfc exp exp2 expm1 fabs factorial "
        "fma fmod frexp gamma gcd hypot isclose isfinite isinf isnan isqrt lcm ldexp lgamma log "
        "log10 log1p log2 modf nextafter perm pow radians remainder sqrt ulp": VALUE,
        "ceil floor trunc": pure(),
        "fsum": value(CONSUME).that(Fact.DRAINS),
        "dist": value(CONSUME, CONSUME),
        "prod": pure(CONSUME).that(Fact.DRAINS),
        "sumprod": pure(CONSUME, CONSUME),
    },
    "cmath": {
        f"{_TRIGONOMETRY} exp isclose isfinite isinf isnan log log10 phase polar rect sqrt": VALUE
    },
    "_statistics": {"_normal_dist_inv_cdf": VALUE},
}

LIBRARY = Library(rules=_RULES)
