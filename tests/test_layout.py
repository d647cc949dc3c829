"""The rules of the source tree, which docs/architecture.md gives the reasons for."""

import ast
import functools
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = {
    "graph": "sideeffect.graph",
    "codegen": "sideeffect.codegen",
    "sideeffect": "sideeffect",
}
VERSION_AWARE = ("sideeffect.graph.lowering", "sideeffect.codegen.emitter")
VERSION_NAMES = {"hexversion", "python_version", "python_version_tuple", "version_info"}


def package_of(path):
    top, *rest = path.parent.relative_to(ROOT).parts
    return ".".join([FOLDERS[top], *rest])


SOURCES = {path: package_of(path) for top in FOLDERS for path in (ROOT / top).rglob("*.py")}


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@functools.cache
def nodes_of(path):
    return list(ast.walk(ast.parse(path.read_text("utf-8"))))


def names_in(path):
    return (getattr(node, "attr", None) or getattr(node, "id", None) for node in nodes_of(path))


def imports_of(path):
    for node in nodes_of(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [SOURCES[path].rsplit(".", node.level - 1)[0]] if node.level else []
            module = [node.module] if node.module else []
            yield from (".".join([*base, *module, alias.name]) for alias in node.names)


def test_imports_point_one_way():
    allowed = {
        "sideeffect.graph": ["sideeffect.graph"],
        "sideeffect.codegen": ["sideeffect.graph", "sideeffect.codegen"],
    }
    wrong = [
        f"{path.relative_to(ROOT)} imports {name}"
        for layer, below in allowed.items()
        for path, package in SOURCES.items()
        if within(package, layer)
        for name in imports_of(path)
        if within(name, "sideeffect") and not within(name, *below)
    ]
    assert wrong == []


def test_only_the_lowering_and_the_emitter_know_the_version():
    knowing = {
        path
        for path in SOURCES
        if VERSION_NAMES & set(names_in(path))
        or any(within(name, "bytecode", "opcode") for name in imports_of(path))
    }
    assert knowing
    assert [path for path in knowing if not within(SOURCES[path], *VERSION_AWARE)] == []


def test_every_package_is_listed_for_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    assert set(project["tool"]["setuptools"]["packages"]) == set(SOURCES.values())


def test_every_package_has_an_init():
    assert [path for path in SOURCES if not path.with_name("__init__.py").exists()] == []
