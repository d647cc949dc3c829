"""What the command line, the configuration and the marker ask of the plugin."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

import pytest

Mode = Literal["report", "fail", "restore"]
MARKER = "sideeffect_allow"
_OLDEST_PYTEST = (8, 4)


class Patterns:
    """A pattern matches a target, and all that is inside it. Only `*` is special."""

    def __init__(self, patterns: Iterable[str]) -> None:
        each = (".*".join(map(re.escape, text.replace('"', "'").split("*"))) for text in patterns)
        self._regex = re.compile(rf"(?:{'|'.join(each) or '(?!)'})(?:$|[.\[(])", re.DOTALL)

    def __contains__(self, target: object) -> bool:
        return self._regex.match(str(target).replace('"', "'")) is not None


class Options(NamedTuple):
    """`mode` is None if the only question is `why`."""

    mode: Mode | None
    lines: bool
    why: str | None
    json: Path | None
    packages: list[str]
    ignored: Patterns


def read_options(config: pytest.Config) -> Options:
    """Raises `pytest.UsageError` for what cannot work."""
    if pytest.version_tuple[:2] < _OLDEST_PYTEST:
        raise pytest.UsageError(f"sideeffect needs pytest 8.4 or later, not {pytest.__version__}")
    option, here = config.option, config.invocation_params.dir
    json = here / os.path.expanduser(option.sideeffect_json) if option.sideeffect_json else None
    if json is not None and json.is_dir():
        raise pytest.UsageError(f"--sideeffect-json needs a file, and {json} is a folder")
    packages = config.getini("sideeffect_packages")
    for name in packages:
        if not all(map(str.isidentifier, name.split("."))):
            raise pytest.UsageError(f"sideeffect_packages: {name!r} is not a name to import")
    why = _node_id(config, option.sideeffect_why) if option.sideeffect_why else None
    mode: Mode | None = option.sideeffect or (None if why else "report")
    ignored = Patterns([*config.getini("sideeffect_ignore"), *_reset_by_plugins(config)])
    return Options(mode, option.sideeffect_lines, why, json, packages, ignored)


def _node_id(config: pytest.Config, given: str) -> str:
    """pytest prints a test's file from the working folder, and knows it from the root folder."""
    file, separator, rest = given.partition("::")
    path = Path(os.path.abspath(config.invocation_params.dir / file))
    if path.is_file() and path.is_relative_to(config.rootpath):
        file = path.relative_to(config.rootpath).as_posix()
    return file + separator + rest


def _reset_by_plugins(config: pytest.Config) -> Iterable[str]:
    """The targets that pytest or a plugin sets afresh for each test."""
    yield "os.environ['PYTEST_CURRENT_TEST']"
    if config.pluginmanager.has_plugin("warnings"):
        yield "warnings.filters"
    if config.getoption("capture", "no") != "no":
        yield from ("sys.stdout", "sys.stderr")
    if config.getoption("randomly_reset_seed", False):
        yield from ("random.getstate()", "numpy.random.get_state()")


def allowed_by(node: pytest.Item | pytest.Collector) -> Patterns:
    """What the markers on a test, its class and its module allow."""
    marks = list(node.iter_markers(MARKER))
    for mark in marks:
        if mark.kwargs or not all(type(each) is str for each in mark.args):
            advice = f"{node.nodeid}: {MARKER} takes only patterns of targets, as strings"
            node.warn(pytest.PytestWarning(advice))
    patterns = (each for mark in marks for each in mark.args or ["*"] * (not mark.kwargs))
    return Patterns(each for each in patterns if type(each) is str)
