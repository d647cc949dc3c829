"""Static models: for callables whose rule is `MODELLED`, or too coarse to follow aliases through.

Each module ends in a table, by owner (a module or a class) and then by name. A key may list several
owners or names, with spaces between them.
"""

from sideeffect.analysis.engine.state import Model
from sideeffect.analysis.models import (
    containers,
    functions,
    iteration,
    objects,
    output,
    special_methods,
)

_MODELS = {
    f"{owner}.{name}": model
    for module in (containers, functions, iteration, objects, output, special_methods)
    for owners, row in module.MODELS.items()
    for owner in owners.split()
    for names, model in row.items()
    for name in names.split()
}


def find_model(name: str) -> Model | None:
    """The model of the callable that has this dotted name, such as `builtins.dict.get`."""
    return _MODELS.get(name, objects.allocate if name.endswith(".__new__") else None)
