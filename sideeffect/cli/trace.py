"""`sideeffect trace`: dry-run one call and report its effects."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from importlib import import_module
from io import StringIO
from typing import TYPE_CHECKING, TextIO

from sideeffect.cli.targets import (
    COMMAND,
    Call,
    UsageError,
    evaluate,
    loaded,
    parse_call,
    tracer_of,
)
from sideeffect.graph.diagnostics import CaptureError
from sideeffect.graph.preview import printable
from sideeffect.tracer import Tracer
from sideeffect.view import CaptureView, view_of

if TYPE_CHECKING:
    from sideeffect.dryrun import Capture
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
    "call": "magenta",
    "output": "cyan",
}
_SECTIONS = {
    "net": "add the net change, which is what a commit carries out",
    "passes": "add what each pass removed",
    "graph": "add the value graph",
    "restore": "add the bytecode of the restore function",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="FILE_OR_MODULE", help="is loaded without running its __main__ block")
    add("call", metavar="CALL", help="such as 'add(cart, 7)'; the arguments are evaluated for real")
    add("--format", choices=["text", "json", "dot"], default="text", help="(default: text)")
    add("--all", action="store_true", help="give every effect a row, and cut values less")
    for name, summary in _SECTIONS.items():
        add(f"--{name}", action="store_true", help=summary)
    add("--html", metavar="FILE", help="also write a self-contained page")
    add(
        "--tracer",
        metavar="EXPRESSION",
        help="a Tracer with rules or limits, such as 'Tracer(rules={send: \"deferred\"})'",
    )
    parser.epilog = "Exit status: 0 if the call was captured, 1 if it was refused, 2 on bad input."


def run(options: argparse.Namespace) -> int:
    """0 if the call was captured, even if it raised; 1 if it was refused; 2 on bad input."""
    try:
        return _run(options)
    except UsageError as error:
        print(f"sideeffect trace: {printable(str(error))}", file=sys.stderr)
        return 2


def _run(options: argparse.Namespace) -> int:
    # Before the target's folder is on the path, where it may have an `html.py` of its own.
    from sideeffect import report

    _load_the_rest()
    subject: Capture[object] | CaptureError
    try:
        subject = _capture(options)
    except CaptureError as error:
        subject = error
    if options.html is not None:
        _save(options.html, report.to_html(subject))
    if options.format == "json":
        print(report.to_json(subject, **{name: getattr(options, name) for name in _SECTIONS}))
    elif isinstance(subject, CaptureError):
        print(subject, file=sys.stderr)
    elif options.format == "dot":
        sys.stdout.flush()
        sys.stdout.buffer.write(f"{report.to_dot(subject)}\n".encode())  # DOT is UTF-8
    else:
        _show(view_of(subject), options)
    return int(isinstance(subject, CaptureError))


def _capture(options: argparse.Namespace) -> Capture[object]:
    from sideeffect.bodies import Body, NeedsEventLoop, capture_whole

    expression = parse_call(options.call)
    if options.format == "dot" and (options.net or options.passes or options.restore):
        raise UsageError(
            "--format dot shows the graph alone; leave out --net, --passes and --restore"
        )
    if options.html is not None:
        _check_page(options.html, options.target)
    with _output_aside(), loaded(options.target) as module:
        tracer = Tracer() if options.tracer is None else tracer_of(options.tracer, module)
        call = evaluate(expression, module)
        work = partial(capture_whole, tracer, call.function, call.args, call.kwargs)
        # A callable with no source is located at its caller, which should be the command.
        whole: tuple[Capture[object], Body | None] = eval(
            compile("work()", COMMAND, "eval"), {"work": work}
        )
    capture, body = whole
    if type(capture.exception) is NeedsEventLoop:
        raise UsageError(f"cannot trace {call.spellings[0]}: {capture.exception}")
    if body is not None:
        print(f"The {body.noun} that the call makes is run to its end.", file=sys.stderr)
    _name_inputs(capture, call)
    return capture


def _load_the_rest() -> None:
    """Import what a capture and its report would otherwise import on first use."""
    view = view_of(Tracer().capture(lambda: None))
    view.pipeline()
    view.restore()
    if sys.stdout.isatty():
        import_module("rich.console")


@contextmanager
def _output_aside() -> Iterator[None]:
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


def _name_inputs(capture: Capture[object], call: Call) -> None:
    """A callable with no parameter names, such as `items.append`, takes those of the command."""
    if view_of(capture).location.file == COMMAND:
        capture.graph.name = call.spellings[0]
    names = {"callee": call.spellings[0]}
    names |= {f"args[{index}]": text for index, text in enumerate(call.spellings[1:])}
    values = dict(zip(names, (call.function, *call.args), strict=False))
    for node in capture.graph.inputs:
        text = names.get(node.detail, "")
        if values.get(node.detail) is node.value and text[:1].isidentifier():
            node.detail = text


def _check_page(page: str, target: str) -> None:
    is_target = os.path.exists(page) and os.path.exists(target) and os.path.samefile(page, target)
    if is_target or page.endswith(".py"):
        raise UsageError(f"--html {page} would write a page in the place of Python source")


def _save(file: str, page: str) -> None:
    try:
        with open(file, "w", encoding="ascii") as stream:
            stream.write(page)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None


def _show(view: CaptureView, options: argparse.Namespace) -> None:
    from shutil import get_terminal_size

    from sideeffect.report import text
    from sideeffect.report.listing import disassemble

    fold = not options.all
    width = get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    width = width if fold else 1000
    lines = text.table_lines(view, fold, width)
    if options.net:
        lines += [[], *text.net_lines(view, fold, width)]
    if options.passes:
        lines += [[], *text.pass_lines(view)]
    if options.graph:
        lines += _section("Value graph", str(view.graph).split("\n"))
    if options.restore:
        lines += _section("Restore bytecode", (f"    {each}" for each in disassemble(view)))
    _print(lines)


def _section(title: str, texts: Iterable[str]) -> list[Line]:
    return [[], [(title, "title")], *([(printable(text), "")] for text in texts)]


def _print(lines: list[Line]) -> None:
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
