"""Werkzeug 3, as a picture sees it."""

from sideeffect.rules import Library
from sideeffect.rules.looks import Look

# A map sorts its rules at the first request after one was added.
LIBRARY = Library(looks={"werkzeug.routing.map.Map": Look(caches="_remap")})
