"""Runs the Python blocks of every page: in order, in one namespace, in an empty folder."""

import importlib.util
import linecache
import re
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^( *)```(?:python|py)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)")
OPTIONAL = {"jax", "numba", "numpy", "onnx", "onnxruntime", "sklearn"}
"""What the extras install. A page that imports a missing one is skipped."""


def source_of(text):
    """A page with all but its Python blanked, so that tracebacks give the page's own lines."""
    lines = [""] * text.count("\n")
    for block in BLOCK.finditer(text):
        first = text.count("\n", 0, block.start(2))
        for number, line in enumerate(block[2].splitlines(), first):
            lines[number] = line.removeprefix(block[1])
    return "\n".join(lines) + "\n"


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of
)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    source = source_of(page.read_text("utf-8"))
    imported = set(re.findall(r"^\s*(?:import|from) (\w+)", source, re.MULTILINE))
    if missing := [name for name in imported & OPTIONAL if not importlib.util.find_spec(name)]:
        pytest.skip(f"needs {', '.join(sorted(missing))}")

    module = types.ModuleType("documentation_page")
    module.__file__ = str(page)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(linecache.cache, str(page), (0, None, source.splitlines(True), str(page)))
    monkeypatch.chdir(tmp_path)
    exec(compile(source, str(page), "exec"), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    assert [link for link in LINK.findall(prose) if not (page.parent / link).exists()] == []


def test_blocks_keep_their_lines():
    page = "# Title\n```python\na = 1\n```\n```text\nno\n```\n- item\n  ```python\n  b = 2\n  ```\n"
    lines = dict(enumerate(source_of(page).splitlines(), 1))
    assert {number: line for number, line in lines.items() if line} == {3: "a = 1", 10: "b = 2"}


@pytest.mark.parametrize(
    "module", ["", ".advisor", ".analysis", ".backends", ".passes", ".report", ".testing"]
)
def test_the_reference_lists_every_export(module):
    listed = set(re.findall(r"`(\w+)[`(]", (ROOT / "docs" / "api.md").read_text("utf-8")))
    assert set(importlib.import_module(f"sideeffect{module}").__all__) - listed == set()
