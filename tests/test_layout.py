"""The rules of the source tree, which docs/architecture.md gives the reasons for."""

import ast
import functools
import graphlib
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = {
    "graph": "sideeffect.graph",
    "codegen": "sideeffect.codegen",
    "sideeffect": "sideeffect",
}
LAYERS = [
    "graph marker",
    "codegen rules advisor",
    "libraries record",
    "passes analysis.results snapshot",
    "interpreter analysis.source view plugin",
    "analysis.engine report",
    "analysis.models compiler",
    "backends",
    "analysis dryrun watched",
    "analysis.scan tracer",
    "bodies",
    "transaction",
    "testing cli",
    "__main__",
]
"""A part may import only parts on earlier lines."""
RANKS = {part: rank for rank, line in enumerate(LAYERS) for part in line.split()}
VERSION_AWARE = ("sideeffect.graph.lowering", "sideeffect.codegen.emitter")
VERSION_NAMES = {"hexversion", "python_version", "python_version_tuple", "version_info"}


def package_of(path):
    top, *rest = path.parent.relative_to(ROOT).parts
    return ".".join([FOLDERS[top], *rest])


SOURCES = {path: package_of(path) for top in FOLDERS for path in (ROOT / top).rglob("*.py")}
MODULES = {
    path: package if path.stem == "__init__" else f"{package}.{path.stem}"
    for path, package in SOURCES.items()
}


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@functools.cache
def nodes_of(path):
    return list(ast.walk(ast.parse(path.read_text("utf-8"))))


def names_in(path):
    return (getattr(node, "attr", None) or getattr(node, "id", None) for node in nodes_of(path))


def imports_of(path, nodes=None):
    for node in nodes_of(path) if nodes is None else nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [SOURCES[path].rsplit(".", node.level - 1)[0]] if node.level else []
            module = [node.module] if node.module else []
            yield from (".".join([*base, *module, alias.name]) for alias in node.names)


@functools.cache
def module_in(name):
    """The module that an imported name is, or is in."""
    while name not in MODULES.values():
        name = name.rpartition(".")[0]
    return name


@functools.cache
def part_of(name):
    """The innermost entry of LAYERS that a module is in, or None."""
    parts = [part for part in RANKS if within(name, f"sideeffect.{part}")]
    return max(parts, key=len, default=None)


def our_imports(path, nodes=None):
    return {module_in(name) for name in imports_of(path, nodes) if within(name, "sideeffect")}


def test_every_module_is_in_a_layer():
    assert [name for name in MODULES.values() if not part_of(name)] == ["sideeffect"]


def test_imports_point_down():
    wrong = [
        f"{module} imports {name}"
        for path, module in MODULES.items()
        if (part := part_of(module))
        for name in our_imports(path)
        if part_of(name) != part and RANKS.get(part_of(name), len(LAYERS)) >= RANKS[part]
    ]
    assert wrong == []


def test_descriptions_import_only_their_interface_and_the_standard_library():
    allowed = ("sideeffect.graph", "sideeffect.rules", "sideeffect.libraries")
    wrong = [
        f"{module} imports {name}"
        for path, module in MODULES.items()
        if within(module, "sideeffect.rules", "sideeffect.libraries")
        for name in imports_of(path)
        if not within(name, *allowed, *sys.stdlib_module_names)
    ]
    assert wrong == []


def run_at_import(statements):
    """Leaves out the bodies of functions, and what only a type checker reads."""
    for node in statements:
        is_typing = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        if not (is_typing or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)):
            yield node
            yield from run_at_import(ast.iter_child_nodes(node))


def test_no_import_cycle_at_import_time():
    imported = {
        module: our_imports(path, run_at_import(nodes_of(path)[0].body)) - {module}
        for path, module in MODULES.items()
    }
    assert len(list(graphlib.TopologicalSorter(imported).static_order())) == len(MODULES)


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
