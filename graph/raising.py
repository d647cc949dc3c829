"""The operations that cannot raise. For a call, its rule says so."""

from sideeffect.graph.nodes import Op
from sideeffect.graph.operators import COMPARISONS

SAFE_OPS = frozenset((Op.BUILD, Op.MAKE, Op.METHOD, Op.CHANGED))
SAFE_OPERATORS = frozenset(("is", "is not"))
"""Those that cannot raise whatever their operands are."""
SAFE_ON_NUMBERS = frozenset(("+", "-", "*", "+=", "-=", "*=", *COMPARISONS))
"""The operators that cannot raise on two ints or on two floats."""
