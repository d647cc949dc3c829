"""The table of static models, by the dotted name of what each stands for."""

from collections.abc import Callable

from sideeffect.analysis.entities import Native
from sideeffect.analysis.state import Frame
from sideeffect.analysis.values import Arguments, Value

Model = Callable[[Frame, Native, Arguments], Value]

MODELS: dict[str, Model] = {}


def models(names: str, *owners: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        for owner in owners or ("builtins",):
            MODELS.update({f"{owner}.{name}": model for name in names.split()})
        return model

    return register
