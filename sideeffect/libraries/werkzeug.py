"""Werkzeug 3. A map sorts its rules at the first request after one was added."""

from sideeffect.rules import Library, Models
from sideeffect.rules.helpers import quiet
from sideeffect.rules.looks import Look

models = Models()
models.override("werkzeug.routing.map", "Map.update")(quiet)

LIBRARY = Library(models=models, looks={"werkzeug.routing.map.Map": Look(caches="_remap")})
