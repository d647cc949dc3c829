"""The text and syntax tree of a scanned file, for what its bytecode does not tell."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from sideeffect.analysis.results import PossibleEffect, Unknown
from sideeffect.analysis.source.compiling import source_of
from sideeffect.graph.location import Location

Definition = ast.FunctionDef | ast.AsyncFunctionDef
DISPLAYS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.SetComp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_Stored = ast.Attribute | ast.Subscript | ast.Name
_SILENCES = re.compile(r"#\s*sideeffect:\s*ignore(?:\s*\[([^]]*)\]|(?![\w\[-]))")
_STEP = re.compile(r"""\.\*\*?|\.?\w+|\(\)|\[(?:'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^]]*)\]""")


def steps_of(target: str) -> list[str]:
    """`rows[*].name` as `rows`, `[*]` and `.name`."""
    return _STEP.findall(target) or [target]


def own_nodes(definition: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a function, without what the functions and classes in it hold."""
    pending = list(ast.iter_child_nodes(definition))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def last_name(node: ast.expr) -> str:
    """`copy` for both `copy` and `old.copy`; empty for anything but a name or an attribute."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


class SourceFile:
    """A file that cannot be read or parsed is taken to be empty."""

    def __init__(self, path: str) -> None:
        self._text = source_of(path)
        self._lines = self._text.split("\n")

    def line(self, number: int) -> str:
        return self._lines[number - 1] if 0 < number <= len(self._lines) else ""

    @cached_property
    def nodes(self) -> list[ast.AST]:
        with (
            warnings.catch_warnings(),
            suppress(SyntaxError, ValueError, RecursionError, MemoryError),
        ):
            warnings.simplefilter("ignore")
            return list(ast.walk(ast.parse(self._text)))
        return []

    @cached_property
    def definitions(self) -> dict[int, Definition]:
        """Each `def`, by its line and by those of its decorators."""
        return {
            part.lineno: node
            for node in self.nodes
            if isinstance(node, Definition)
            for part in (node, *node.decorator_list)
        }

    def definition_around(self, line: int) -> Definition | None:
        """The innermost `def` that has this line."""
        found = [d for d in self.definitions.values() if d.lineno <= line <= (d.end_lineno or 0)]
        return max(found, key=lambda each: each.lineno, default=None)

    @cached_property
    def globals(self) -> dict[str, ast.expr | ast.ClassDef]:
        """The classes that the module's own lines define, and the values that they assign."""
        body = self.nodes[0].body if self.nodes and isinstance(self.nodes[0], ast.Module) else []
        found: dict[str, ast.expr | ast.ClassDef] = {}
        for node in body:
            if isinstance(node, ast.ClassDef):
                found[node.name] = node
            elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                found[getattr(target, "id", "")] = node.value
        return found

    @cached_property
    def statements(self) -> set[ast.expr]:
        """The expressions whose value is dropped."""
        return {node.value for node in self.nodes if isinstance(node, ast.Expr)}

    @cached_property
    def exported(self) -> set[object]:
        """The names that are written into `__all__`."""
        values = [
            node.value
            for node in self.nodes
            if isinstance(node, ast.Assign | ast.AugAssign)
            and last_name(node.target if isinstance(node, ast.AugAssign) else node.targets[0])
            == "__all__"
        ]
        return {n.value for each in values for n in ast.walk(each) if isinstance(n, ast.Constant)}

    @cached_property
    def _acts(self) -> dict[int, list[ast.expr]]:
        """The calls and the targets of stores, by each line on which CPython may place them."""
        found: dict[int, list[ast.expr]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Call):
                lines = {node.lineno, node.func.end_lineno}
            elif isinstance(node, _Stored) and not isinstance(node.ctx, ast.Load):
                lines = {node.lineno, node.end_lineno}
            else:
                continue
            for line in filter(None, lines):
                found.setdefault(line, []).append(node)
        return found

    def _act(self, line: int, name: str | None) -> ast.expr | None:
        """The call on a line, by preference of something with this name; for None, the store."""
        acts = self._acts.get(line, [])
        nodes = [n for n in acts if isinstance(n, ast.Call) == bool(name)]
        named = [n for n in nodes if isinstance(n, ast.Call) and last_name(n.func) == name]
        deep = [n for n in nodes if not isinstance(n, ast.Name)]
        return next(iter(named or deep or nodes or acts), None)

    def act_for(self, finding: PossibleEffect | Unknown, depth: int = -1) -> ast.expr | None:
        """The expression at one place in a finding's stack; by default, at the outermost."""
        stack = finding.stack
        if depth % len(stack):
            name: str | None = stack[depth - 1].function.rpartition(".")[2]
        elif isinstance(finding, Unknown):
            name = finding.call.removesuffix("()").rpartition(".")[2]
        else:
            name = None if finding.method.startswith("__i") else finding.method or None
        return self._act(stack[depth].line, name)

    def span(self, place: Location, node: ast.expr | None) -> Location:
        """The place, with the columns of a node on its line, or else those of the whole line."""
        text = self.line(place.line).encode(errors="replace")
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        if node is not None and node.lineno == place.line:
            start = node.col_offset
        if node is not None and node.end_lineno == place.line and node.end_col_offset:
            end = node.end_col_offset
        if start >= end:
            return place
        return place._replace(column=start, end_line=place.line, end_column=end)

    @cached_property
    def _silenced(self) -> dict[int, list[str]]:
        found: dict[int, list[str]] = {}
        text = self._text if "sideeffect" in self._text else ""
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(text).readline):
                if token.type == tokenize.COMMENT and (match := _SILENCES.search(token.string)):
                    found[token.start[0]] = re.findall(r"[\w-]+", match[1] or "")
        return found

    def silences(self, line: int, code: str) -> bool:
        """Whether the line has the comment `sideeffect: ignore`, bare or with this code."""
        codes = self._silenced.get(line)
        return codes is not None and (not codes or code in codes)
