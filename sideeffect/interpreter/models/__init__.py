"""Models of the callables whose rule is MODELLED. Importing a module here registers its models."""

from sideeffect.interpreter.models import classes, coroutines, functions, objects, scopes, text

__all__ = ["classes", "coroutines", "functions", "objects", "scopes", "text"]
