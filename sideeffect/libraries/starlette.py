"""Starlette, and so FastAPI, as a picture sees it."""

from sideeffect.rules import Library
from sideeffect.rules.looks import Look

# An application builds its stack of middleware at its first request.
LIBRARY = Library(looks={"starlette.applications.Starlette": Look(caches="middleware_stack")})
