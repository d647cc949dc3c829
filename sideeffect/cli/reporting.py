"""What `trace` and `run` share: the options of a report, and writing it to a terminal or a page."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from io import StringIO
from shutil import get_terminal_size
from typing import TYPE_CHECKING, TextIO

from sideeffect.cli.targets import UsageError
from sideeffect.tracer import Tracer
from sideeffect.view import view_of

if TYPE_CHECKING:
    from sideeffect.report.text import Line

_PIPED_WIDTH = 160
_STYLES = {
    "title": "bold",
    "target": "bold",
    "faint": "dim",
    "raised": "red",
    "new": "green",
    "set": "blue",
    "del": "red",
    "create": "green",
    "write": "blue",
    "move": "magenta",
    "link": "magenta",
    "call": "magenta",
    "output": "cyan",
}


def add_report_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--all", action="store_true", help="give every effect a row, and cut values less")
    add("--diff", action="store_true", help="add a unified diff of the text files that change")
    add("--html", metavar="FILE", help="also write a self-contained page")
    add(
        "--tracer",
        metavar="EXPRESSION",
        help="a Tracer with rules or limits, such as 'Tracer(rules={send: \"deferred\"})'",
    )


def width_for(fold: bool) -> int:
    if not fold:
        return 1000
    return get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH


def load_the_rest() -> None:
    """Import what a capture and its report would otherwise import on first use."""
    view = view_of(Tracer().capture(lambda: None))
    view.pipeline()
    view.restore()
    import_module("sideeffect.record.diffs")
    if sys.stdout.isatty():
        import_module("rich.console")


@contextmanager
def output_aside() -> Iterator[None]:
    """Send what the target prints as it loads to standard error, as it is no part of the report.

    The stand-in is a stream of its own, so that effects can tell the two apart.
    """
    stream: TextIO
    try:
        stream = open(  # noqa: SIM115 (the target may keep it, and write at exit)
            sys.stderr.fileno(), "w", 1, sys.stdout.encoding, sys.stdout.errors, closefd=False
        )
    except OSError:  # standard error is no file
        stream = StringIO()
    try:
        with redirect_stdout(stream):
            yield
    finally:
        if isinstance(stream, StringIO):
            sys.stderr.write(stream.getvalue())
        elif not stream.closed:
            stream.flush()


def check_page(page: str, target: str) -> None:
    is_target = os.path.exists(page) and os.path.exists(target) and os.path.samefile(page, target)
    if is_target or page.endswith(".py"):
        raise UsageError(f"--html {page} would write a page in the place of Python source")


def save_page(file: str, page: str) -> None:
    try:
        with open(file, "w", encoding="ascii") as stream:
            stream.write(page)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None


def print_lines(lines: list[Line]) -> None:
    from sideeffect.report.text import plain

    def encodable(text: str) -> str:
        encoding = sys.stdout.encoding or "utf-8"
        return text.encode(encoding, "backslashreplace").decode(encoding)

    if not sys.stdout.isatty():
        print(encodable(plain(lines)))
        return
    from rich.console import Console
    from rich.text import Text

    console = Console()
    for line in lines:
        spans = ((encodable(text), _STYLES.get(role, "")) for text, role in line)
        console.print(Text.assemble(*spans), soft_wrap=True)
