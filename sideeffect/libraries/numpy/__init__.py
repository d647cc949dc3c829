"""NumPy 1.26 and 2."""

from types import BuiltinFunctionType
from typing import Any

from sideeffect.libraries.numpy.looks import LOOKS, SETTINGS
from sideeffect.libraries.numpy.models import models
from sideeffect.libraries.numpy.rules import DISPATCHER, MULTIARRAY, RULES, UFUNC, ufunc_rule
from sideeffect.libraries.numpy.states import TYPES
from sideeffect.rules import CallableType, Library, Registry, Rule
from sideeffect.rules.names import Name, locate
from sideeffect.rules.rule import MODELLED

_RANDOM = {
    "_generator": "Generator",
    "mtrand": "RandomState",
    "bit_generator": "SeedSequence",
    "_mt19937": "MT19937",
    "_pcg64": "PCG64 PCG64DXSM",
    "_philox": "Philox",
    "_sfc64": "SFC64",
}
"""The modules that `numpy.random` takes its types from."""
_ALIASES = {
    "numpy.bool_": "numpy.bool",
    "numpy.core._multiarray_umath": MULTIARRAY,
    "numpy.core.multiarray.flagsobj": "numpy._core.multiarray.flagsobj",
    **{f"numpy.random.{module}": "numpy.random" for module in _RANDOM},
    **{
        f"numpy.random.{module}.{name}": f"numpy.random.{name}"
        for module, names in _RANDOM.items()
        for name in names.split()
    },
}


def _name_of_ufunc(ufunc: Any) -> Name:
    """All have one owner, as a ufunc need not know its module."""
    return "numpy.ufuncs", ufunc.__name__


def _rule_of_ufunc(_: Registry, ufunc: Any) -> Rule | None:
    """One from `frompyfunc` has none: it calls a function that only its model can find."""
    return None if ufunc.__name__.endswith(" (vectorized)") else ufunc_rule(ufunc.nin, ufunc.nout)


def _name_of_dispatcher(dispatcher: Any) -> Name | None:
    inner = dispatcher._implementation
    if type(inner) is BuiltinFunctionType:
        return locate(inner)[0]
    module, name = vars(dispatcher).get("__module__"), vars(dispatcher).get("__name__")
    return (module, name) if type(module) is str and type(name) is str else None


def _rule_of_dispatcher(registry: Registry, dispatcher: Any) -> Rule | None:
    """Its model traces an implementation that is written in Python."""
    return MODELLED if registry.name_of(dispatcher._implementation) is None else None


LIBRARY = Library(
    rules=RULES,
    models=models,
    types=TYPES,
    looks=LOOKS,
    settings=SETTINGS,
    callable_types={
        UFUNC: CallableType(_name_of_ufunc, _rule_of_ufunc, lasts=True),
        DISPATCHER: CallableType(_name_of_dispatcher, _rule_of_dispatcher),
    },
    aliases=_ALIASES,
)
