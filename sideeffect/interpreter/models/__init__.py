"""Models of the callables whose rule is MODELLED. Importing a module here registers its models.

None of them imports the library that it models, so a program that does not use it never loads it.
"""

from functools import cache
from importlib import import_module

from sideeffect.rules import index

_MODULES = """
    annotations arrays bookkeeping buffers classes compiling contexts coroutines decimals
    digests directories elements formats functions locks log_records lru objects pickling scopes
    settings streams text warning weak
"""


@cache
def load() -> None:
    """Import the models and the rule tables.

    This comes before the first trace and never during one, when the traced program may have
    changed `sys.modules` or the import hooks.
    """
    index.load()
    for name in _MODULES.split():
        import_module(f"{__name__}.{name}")
