"""NetworkX 3. A decorated function is compiled on its first call, under a name with a number."""

from sideeffect.rules import Library
from sideeffect.rules.looks import Look

LIBRARY = Library(
    looks={"networkx.utils.decorators.argmap": Look(caches="_argmap__count")},
    generated_globals=("networkx.utils.decorators.argmap_",),
)
