"""Models of the callables that are part of the language, and so need the whole machine.

They make classes, run frames or look at them. All other models are in `sideeffect/libraries/`.
"""

from sideeffect.rules.catalog import in_modules

_MODULES = "annotations classes compiling coroutines functions objects scopes text warnings"

SOURCES = in_modules(
    {
        **dict.fromkeys(f"{__name__}.{name}" for name in _MODULES.split()),
        "sideeffect.interpreter.boundary.output": None,
        "sideeffect.interpreter.language.imports": None,
        "sideeffect.cli.scripts": "sideeffect.cli.scripts",
        "sideeffect.dryrun": "sideeffect.dryrun",
        "sideeffect.transaction": "sideeffect.transaction",
    }
)
