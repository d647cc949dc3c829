"""`enum`."""

from sideeffect.rules import Library, Models
from sideeffect.rules.helpers import quiet

models = Models()
models.override("enum", "Flag._missing_")(quiet)


LIBRARY = Library(
    models=models,
)
