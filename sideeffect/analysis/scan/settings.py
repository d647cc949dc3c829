"""The `[tool.sideeffect]` table of `pyproject.toml`."""

import codecs
import difflib
import os
import tomllib
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from sideeffect.analysis.scan.suspects import CHECKS
from sideeffect.analysis.source.compiling import MAX_FILE_SIZE
from sideeffect.analysis.source.declared import static_rule_of
from sideeffect.rules import Rule

FORMATS = ("text", "json", "sarif")


class SettingsError(Exception):
    """A settings or baseline file cannot be used. The message names the file and the cause."""


class Settings(NamedTuple):
    folder: str = "."
    """What the paths in the file are relative to."""
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    baseline: str | None = None
    check: bool = False
    format: str = "text"
    jobs: int | None = None
    max_file_size: int = MAX_FILE_SIZE
    suspects: bool = False
    ignore: tuple[str, ...] = ()
    rules: Mapping[str, Rule] = MappingProxyType({})


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value


_TEXTS = (lambda v: isinstance(v, list) and all(map(_is_text, v)), "a list of strings")
_SWITCH = (lambda v: isinstance(v, bool), "true or false")
_COUNT = (lambda v: type(v) is int and v > 0, "a whole number above 0")
_KEYS: dict[str, tuple[Callable[[object], bool], str]] = {
    "paths": _TEXTS,
    "exclude": _TEXTS,
    "baseline": (_is_text, "a file name"),
    "check": _SWITCH,
    "suspects": _SWITCH,
    "ignore": (
        lambda v: isinstance(v, list) and all(type(code) is str and code in CHECKS for code in v),
        f"a list of codes ({', '.join(CHECKS)})",
    ),
    "rules": (lambda v: isinstance(v, dict), 'a table, as in rules = {"shop.slug" = "pure"}'),
    "format": (lambda v: v in FORMATS, '"text", "json" or "sarif"'),
    "jobs": _COUNT,
    "max-file-size": _COUNT,
}


def read_text(path: str) -> str:
    """UTF-8, or what a byte order mark says: Windows tools write those."""
    try:
        with open(path, "rb") as file:
            data = file.read()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"{path}:{line}: this is not UTF-8; save the file as UTF-8") from None


def find(start: str) -> Settings:
    """The settings of the nearest `pyproject.toml`, at or above `start`, that has any."""
    folder = os.path.abspath(start)
    while True:
        path = os.path.join(folder, "pyproject.toml")
        if os.path.isfile(path) and _mentions_us(path) and (found := _load(path)) is not None:
            return found
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return Settings()
        folder = os.path.dirname(folder)


def _mentions_us(path: str) -> bool:
    """A broken file of some other project is not our concern."""
    try:
        with open(path, "rb") as file:
            return b"sideeffect" in file.read().replace(b"\0", b"")
    except OSError:
        return True


def load(path: str) -> Settings:
    found = _load(path)
    if found is None:
        raise SettingsError(f"{path} has no [tool.sideeffect] table")
    return found


def _load(path: str) -> Settings | None:
    try:
        tools = tomllib.loads(read_text(path)).get("tool")
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    table = tools.get("sideeffect") if isinstance(tools, dict) else None
    if table is None:
        return None
    if not isinstance(table, dict):
        raise SettingsError(f"{path}: tool.sideeffect must be a table")
    folder = os.path.dirname(os.path.abspath(path))
    values: dict[str, Any] = {}
    for written, value in table.items():
        key = written.replace("_", "-")
        if key not in _KEYS:
            near = difflib.get_close_matches(key.lower(), _KEYS, 1)
            advice = (
                f"did you mean {near[0]!r}?" if near else f"the settings are {', '.join(_KEYS)}"
            )
            raise SettingsError(f"{path}: [tool.sideeffect] has no setting {written!r}; {advice}")
        is_valid, expected = _KEYS[key]
        if not is_valid(value):
            raise SettingsError(f"{path}: {written} must be {expected}, not {value!r}")
        values[key.replace("-", "_")] = tuple(value) if isinstance(value, list) else value

    def located(name: str) -> str:
        return os.path.relpath(os.path.join(folder, name.replace("\\", "/")))

    values["paths"] = tuple(map(located, values.get("paths", ())))
    try:
        values["rules"] = dict(_rules(values.get("rules", {})))
    except ValueError as error:
        raise SettingsError(f"{path}: {error}") from None
    if "baseline" in values:
        values["baseline"] = located(values["baseline"])
    return Settings(folder, **values)


def _rules(table: dict[str, object], prefix: str = "") -> Iterator[tuple[str, Rule]]:
    """TOML makes nested tables of a dotted name that is not in quotes."""
    for name, what in table.items():
        if isinstance(what, dict):
            yield from _rules(what, f"{prefix}{name}.")
        elif not all(map(str.isidentifier, name.split("."))):
            raise ValueError(f"a rule is for a dotted name such as shop.slug, not for {name!r}")
        else:
            yield prefix + name, static_rule_of(prefix + name, what)
