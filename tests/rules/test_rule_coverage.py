"""Everything that the running CPython offers in a covered type or module has a rule."""

import importlib
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest
from described import REGISTRY, name_of, rule_for

import sideeffect
from sideeffect.rules import Action, Use
from sideeffect.rules.names import is_c_type

OWNERS = list(REGISTRY.rules)
C_METHODS = (
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.ClassMethodDescriptorType,
    types.BuiltinFunctionType,
)
# Every C type that these export must have a table.
WHOLE_MODULES = (
    "builtins types collections array itertools functools operator re struct decimal datetime "
    "zoneinfo contextvars io weakref typing _json _csv _random _thread _hashlib"
).split()
# One rule for all that is not named is a refusal, or else it would hide a missing rule.
NEVER_RUN = (Action.BARRIER, Action.MODELLED)


def imported(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def c_types():
    for name in [*WHOLE_MODULES, "numpy", "sqlite3", "socket", "zlib", "hashlib"]:
        imported(name)
    found, stack = {}, [object]
    while stack:
        cls = stack.pop()
        if id(cls) not in found:
            found[id(cls)] = cls
            stack += type.__subclasses__(cls)
    return [cls for cls in found.values() if is_c_type(cls)]


def methods_of(cls):
    members = (m.__func__ if type(m) is staticmethod else m for m in vars(cls).values())
    return [member for member in members if isinstance(member, C_METHODS)]


def is_contained(cls):
    return REGISTRY.containment(REGISTRY.owner_of(cls)) is not None


def test_every_method_of_a_covered_type_has_a_rule():
    covered = [
        cls
        for cls in c_types()
        if (REGISTRY.owner_of(cls) in OWNERS and not is_contained(cls))
        or (issubclass(cls, BaseException) and cls.__module__ == "builtins")
    ]
    assert {list, KeyError, type(iter({})), re.Pattern} <= set(covered)
    missing = [name_of(m) or m for cls in covered for m in methods_of(cls) if not rule_for(m)]
    assert missing + [cls for cls in covered if rule_for(cls) is None] == []


@pytest.mark.parametrize("name", [owner for owner in OWNERS if "." not in owner])
def test_every_function_of_a_covered_module_has_a_rule(name):
    module = imported(name)
    if module is None:
        pytest.skip(f"this CPython has no {name}")
    functions = [f for f in vars(module).values() if isinstance(f, types.BuiltinFunctionType)]
    assert [name_of(f) or f for f in functions if rule_for(f) is None] == []


@pytest.mark.parametrize("name", WHOLE_MODULES)
def test_every_type_of_a_covered_module_has_a_table(name):
    exported = [cls for cls in vars(imported(name)).values() if isinstance(cls, type)]
    with_methods = [cls for cls in exported if is_c_type(cls) and methods_of(cls)]
    assert [cls for cls in with_methods if rule_for(cls) is None] == []


def test_every_c_callable_that_numpy_exports_has_a_rule():
    numpy = pytest.importorskip("numpy")
    named = [f for f in vars(numpy).values() if name_of(f)]
    assert len(named) > 300
    assert [name_of(f) for f in named if rule_for(f) is None] == [("numpy.object_", "__new__")]


def test_the_tables_are_consistent():
    described = [owner for library in REGISTRY.libraries for owner in library.rules]
    assert sorted(described) == sorted(OWNERS)  # each in one description
    for owner in OWNERS:
        for name, rule in REGISTRY.rules[owner].items():
            uses = {*rule.uses, rule.rest, *rule.named.values()}
            writes = bool(uses & {Use.WRITE, Use.REORDER})
            assert writes == (rule.action is Action.MUTATES), (owner, name)
            assert bool(rule.reason) == (rule.action is Action.BARRIER), (owner, name)
            assert name != "*" or rule.action in NEVER_RUN, owner


def test_the_descriptions_import_no_library_that_a_program_may_not_use():
    program = """
import sys
from sideeffect.libraries import CATALOG
from sideeffect.rules.catalog import installed
installed()
before = set(sys.modules)
assert CATALOG.registry().rule_named("numpy.ndarray", "fill") is None
registry = CATALOG.complete()
assert registry.rule_named("numpy.ndarray", "fill") and registry.rule_named("_sqlite3", "connect")
print([
    name for name in set(sys.modules) - before
    if not name.startswith(("sideeffect.", "_"))
])
"""
    root = Path(sideeffect.__file__).parent.parent
    done = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


def test_every_modelled_rule_has_a_model():
    modelled = [
        (owner, name)
        for owner in OWNERS
        for name, rule in REGISTRY.rules[owner].items()
        if rule.action is Action.MODELLED
    ]
    assert len(modelled) > 100
    missing = [
        (owner, name)
        for owner, name in modelled
        if not REGISTRY.models.keys()
        & {(owner, name), ("*", name), (f"{owner.partition('.')[0]}.*", "*")}
    ]
    assert missing == []
