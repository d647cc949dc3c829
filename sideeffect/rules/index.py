"""Loading the tables when they are first needed, and the defaults behind them."""

import builtins
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module

from sideeffect.rules.rule import MODELLED, Result, Rule, Table, Use, pure

globals()["__builtins__"] = vars(builtins).copy()  # The captured code may patch the real ones.

BUILTIN_TABLES = ("core", "scalars", "containers", "iterators")
LIBRARY_TABLES = ("algorithms", "formats", "values", "runtime", "outside")
NUMPY_TABLES = ("arrays",)

INERT_SLOTS = (
    "__repr__ __str__ __format__ __hash__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__ __bool__ "
    "__sizeof__ __dir__"
)
_HOOKS = "__getattribute__ __setattr__ __delattr__ __get__ __set__ __delete__ __call__"

_ANY_TYPE = dict.fromkeys(INERT_SLOTS.split(), pure(rest=Use.SHOW, result=Result.VALUE))
_COVERED_TYPE = {
    **dict.fromkeys(_HOOKS.split(), MODELLED),
    "__class_getitem__": pure(rest=Use.KEEP, result=Result.CONTAINER),
}

_loaded: dict[str, Table] = {}
_expanded: dict[str, dict[str, Rule] | None] = {}


def table(module: str) -> Table:
    """The table in one module of this package."""
    if module not in _loaded:
        _loaded[module] = import_module(f"{__package__}.{module}").TABLE
    return _loaded[module]


def load() -> None:
    """Import every table now, so that no later look-up has to."""
    for module in BUILTIN_TABLES + LIBRARY_TABLES + NUMPY_TABLES:
        table(module)
    _choosers()


def rules_of(owner: str) -> dict[str, Rule] | None:
    """An owner's own rules, one name to a key. Of two rows with a name, the later counts."""
    if owner not in _expanded:
        modules = NUMPY_TABLES if owner.startswith("numpy") else BUILTIN_TABLES + LIBRARY_TABLES
        rows = next((table(module)[owner] for module in modules if owner in table(module)), None)
        _expanded[owner] = (
            None if rows is None else {name: rows[row] for row in rows for name in row.split()}
        )
    return _expanded[owner]


def covers(owner: str) -> bool:
    return rules_of(owner) is not None


def find(owner: str, name: str, *, is_type: bool, is_exception: bool) -> Rule | None:
    """The owner's rule for the name, else a default for slots, else the owner's `*`."""
    rules = rules_of(owner)
    if rules is not None and name in rules:
        return rules[name]
    if is_exception:
        return find("builtins.BaseException", name, is_type=True, is_exception=False)
    if is_type and name in _ANY_TYPE:
        return _ANY_TYPE[name]
    if rules is None:
        return None
    if is_type and name in _COVERED_TYPE:
        return _COVERED_TYPE[name]
    return rules.get("*")


@cache
def _choosers() -> dict[tuple[str, str], Callable[[Sequence[object]], Rule]]:
    from sideeffect.rules.choosers import CHOOSERS

    return CHOOSERS


def chooser(name: tuple[str, str]) -> Callable[[Sequence[object]], Rule] | None:
    return _choosers().get(name)


@cache
def ufunc_rule(name: str, inputs: int, outputs: int) -> Rule | None:
    """An output may be absent or None, and `out=` may be a tuple of them."""
    if name.endswith(" (vectorized)"):
        return None  # From `frompyfunc`: it calls a function that nothing can reach.
    usual = table("arrays")["numpy.ufunc"]["outer"]
    return usual._replace(uses=(*[Use.READ] * inputs, *[Use.WRITE] * outputs))
