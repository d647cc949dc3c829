"""`statistics` and `fractions`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import MODELLED, VALUE
from sideeffect.rules.vocabulary import CONSUME, value

LIBRARY = Library(
    static=Static(
        rules={
            "statistics": {
                "fmean mean pstdev pvariance stdev variance": value(rest=CONSUME),
                "median median_high median_low": MODELLED,
            },
            "fractions": {"*": VALUE},
        }
    )
)
