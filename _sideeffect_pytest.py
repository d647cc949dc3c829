"""The entry point of sideeffect's pytest plugin: its options, its settings and its marker.

pytest imports this in every run, so it stands outside the package and imports that only on demand.
"""

import pytest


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
        from sideeffect.plugin import register

        register(config)
