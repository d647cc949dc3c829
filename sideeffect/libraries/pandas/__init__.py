"""pandas 3."""

from sideeffect.libraries.pandas import compiled
from sideeffect.libraries.pandas.contents import CONTENTS
from sideeffect.libraries.pandas.models import models
from sideeffect.rules import Library, Versions

LIBRARY = Library(
    rules=compiled.RULES,
    contained=compiled.CONTAINED,
    versions={"pandas": Versions("3.0", "3.1")},
    models=models,
    types=compiled.TYPES,
    looks={**compiled.LOOKS, **CONTENTS},
)
