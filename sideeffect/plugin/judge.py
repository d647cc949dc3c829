"""Which of the changes that a test or a fixture has left are leaks."""

import builtins
from collections.abc import Iterable
from dis import get_instructions
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast
from weakref import ProxyTypes, ReferenceType

from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import dict_of_type
from sideeffect.libraries.process import idle_pool_of, is_ending
from sideeffect.plugin.accounts import Account
from sideeffect.plugin.options import Patterns
from sideeffect.record.kinds import Kind
from sideeffect.snapshot import Difference
from sideeffect.snapshot.containers import ClassSurface, Members, ModuleSurface
from sideeffect.snapshot.likeness import is_replaced_by_its_like
from sideeffect.snapshot.standing import StandingPicture

globals()["__builtins__"] = vars(builtins).copy()  # A test may patch the real ones.


class Judge:
    """It remembers the cache fills that it has seen, since to drop one again is no leak."""

    def __init__(self, picture: StandingPicture, ignored: Patterns) -> None:
        self._picture = picture
        self._ignored = ignored
        self._filled: set[str] = set()
        libraries = picture.registry.libraries
        self._generated = tuple(start for each in libraries for start in each.generated_globals)

    def leaks(self, changes: list[Difference], account: Account) -> dict[Difference, Difference]:
        """For each change that later tests can come upon, that change as it is to be shown."""
        picture, old_values, found = self._picture, account.old_values(), {}
        compiled = [each for each in changes if _is_compiled_on_use(each)]
        homes = {id(cast(FunctionType, each.owner).__globals__) for each in compiled}
        for change in changes:
            is_new_global = change.kind is Kind.SET_GLOBAL and change.delta.old is MISSING
            if is_new_global and issubclass(type(change.delta.new), ModuleType):
                continue  # an import, as by `global np; np = pytest.importorskip("numpy")`
            if change.facet.outside and is_ending(change.delta.new):
                continue
            if change.listed and not is_replaced_by_its_like(change, picture.plans, old_values):
                shown = picture.confirmed(change)
                if shown is not None and shown.target not in self._ignored:
                    is_its_helper = is_new_global and (
                        id(change.owner) in homes or shown.target.startswith(self._generated)
                    )
                    shown.cache_fill |= is_its_helper or change in compiled
                    found[change] = self._labelled(shown)
        return found

    def _labelled(self, change: Difference) -> Difference:
        is_eviction = change.delta.new is MISSING and change.target in self._filled
        change.cache_fill = (
            change.cache_fill or is_eviction or self._is_fleeting(change) or _is_own_doing(change)
        )
        if change.cache_fill and change.delta.old is MISSING:
            self._filled.add(change.target)
        return change

    def _is_fleeting(self, change: Difference) -> bool:
        """Whether weak entries have come or gone, for objects that nothing in the picture holds.

        An idle thread is such an entry for its pool.
        """
        delta = change.delta
        if change.facet.outside:
            pool = idle_pool_of(delta.new)
            return pool is not None and not self._picture.has(pool)
        if isinstance(change.facet, Members):
            before, after = ({id(m): m for m in each} for each in (change.before, change.after))
            either = before | after
            return all(self._is_loose(either[key]) for key in before.keys() ^ after.keys())
        if delta.old is not MISSING and delta.new is not MISSING:
            return False
        return any(map(self._is_loose, (delta.key, delta.old, delta.new)))

    def _is_loose(self, value: object) -> bool:
        if not issubclass(type(value), ReferenceType):
            return issubclass(type(value), ProxyTypes)
        return not self._picture.has(ReferenceType.__call__(value))  # type: ignore[arg-type]


def _is_own_doing(change: Difference) -> bool:
    """Whether a library has set up something of its own on first use.

    That is a variable, as in `mimetypes`, or a class's attribute for which a descriptor has stood
    in, as for the pattern of `string.Template` from Python 3.14.
    """
    space: Any = change.owner
    old, key = change.delta.old, change.delta.key
    if type(change.facet) is ModuleSurface and not callable(old):
        functions = (each for each in space.values() if type(each) is FunctionType)
        return _stores((f for f in functions if f.__globals__ is space), "STORE_GLOBAL", key)
    if type(change.facet) is ClassSurface and _is_descriptor_in_python(old):
        methods = (each.__func__ for each in space.values() if type(each) is classmethod)
        return _stores((each for each in methods if type(each) is FunctionType), "STORE_ATTR", key)
    return False


def _is_descriptor_in_python(value: object) -> bool:
    return type(dict_of_type(type(value)).get("__get__")) is FunctionType


def _stores(functions: Iterable[FunctionType], opname: str, name: object) -> bool:
    codes = (each.__code__ for each in functions if name in each.__code__.co_names)
    steps = (step for code in codes for step in get_instructions(code))
    return any((step.opname, step.argval) == (opname, name) for step in steps)


def _is_compiled_on_use(change: Difference) -> bool:
    """Whether a function has been given code that was generated, and is in no source file."""
    code = change.delta.new
    is_code = type(change.owner) is FunctionType and type(code) is CodeType
    return is_code and not code.co_filename.endswith(".py")
