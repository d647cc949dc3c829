"""The entry point of sideeffect's pytest plugin: its options, its settings and its marker.

pytest imports this in every run, so it stands outside the package and imports that only on demand.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType

import pytest

PUT_ASIDE: dict[str, ModuleType] = {}
"""The parts of sideeffect that were imported before the package, until that takes them over."""


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    group = parser.getgroup("sideeffect", "state that tests leave changed")
    group.addoption(
        "--sideeffect",
        choices=("report", "fail", "restore", "off"),
        help="what to do with the state that a test leaves changed: report it, fail that test, "
        "or restore the state so that later tests start clean",
    )
    group.addoption(
        "--sideeffect-lines",
        action="store_true",
        help="add the line that made each leak; this is slower, and may run a leaking test "
        "again after putting its leak back",
    )
    group.addoption(
        "--sideeffect-why",
        metavar="NODEID",
        help="find the earlier change that makes this test fail, and the test that made it; "
        "this runs the named test several times",
    )
    group.addoption("--sideeffect-json", metavar="FILE", help="write what was found as JSON")
    parser.addini(
        "sideeffect_packages", "installed packages to watch besides the project", type="args"
    )
    parser.addini(
        "sideeffect_ignore",
        "targets that are never leaks, one on a line; * stands for any text",
        type="linelist",
    )
    # pytest would compile all of a package that has a plugin anew, to rewrite its asserts.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("sideeffect")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "sideeffect_allow(*patterns): the test may leave these targets changed; with no "
        "pattern, any",
    )
    option = config.option
    asked = (option.sideeffect_lines, option.sideeffect_why, option.sideeffect_json)
    if option.sideeffect != "off" and (option.sideeffect or any(asked)):
        restores = (
            option.sideeffect == "restore" or option.sideeffect_lines or option.sideeffect_why
        )
        plugin = None if restores else _plugin_without_the_tracer()
        (plugin or import_module("sideeffect.plugin")).register(config)


def _plugin_without_the_tracer() -> ModuleType | None:
    """The plugin, imported without running the package's `__init__`. None if that cannot be done.

    `__init__` loads the tracer and the code generator. A report needs neither, and a short suite
    would pay for them at the start and again in each full collection of garbage. What is imported
    here is put aside, so that a test's own import of any part still begins with `__init__`.
    """
    spec = None if "sideeffect" in sys.modules else find_spec("sideeffect")
    if spec is None or not os.path.isdir(os.path.join(os.path.dirname(spec.origin or ""), "graph")):
        return None  # In a checkout with no links, only `__init__` knows where all the parts are.
    sys.modules["sideeffect"] = module_from_spec(spec)
    try:
        if import_module("sideeffect.rules.catalog").installed():
            return None  # Another package's description may use any part.
        import_module("sideeffect.libraries").CATALOG.complete()
        return import_module("sideeffect.plugin")
    except Exception:  # It will come up again, where it is reported.
        return None
    finally:
        del sys.modules["sideeffect"]
        for name in [name for name in sys.modules if name.startswith("sideeffect.")]:
            PUT_ASIDE[name] = sys.modules.pop(name)
