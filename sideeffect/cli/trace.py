"""`sideeffect trace`: dry-run or watch one call, and report its effects."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from sideeffect.cli.reporting import (
    add_report_options,
    check_page,
    load_the_rest,
    output_aside,
    print_lines,
    save_page,
    width_for,
)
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
from sideeffect.tracer import Tracer, watch_options
from sideeffect.view import CaptureView, view_of
from sideeffect.watched import Watch, watch_call
from sideeffect.watched.bodies import finish

if TYPE_CHECKING:
    from sideeffect.dryrun import Capture
    from sideeffect.report.text import Line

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
    add("--watch", action="store_true", help="make the call for real, and report its net change")
    add_report_options(parser)
    for name, summary in _SECTIONS.items():
        add(f"--{name}", action="store_true", help=summary)
    parser.epilog = "Exit status: 0 if the call was made, 1 if it was refused, 2 on bad input."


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
    from sideeffect.report.text import table_lines

    load_the_rest()
    subject: Capture[object] | Watch[object] | CaptureError
    try:
        subject = _watch(options) if options.watch else _capture(options)
    except CaptureError as error:
        subject = error
    if options.html is not None:
        save_page(options.html, report.to_html(subject))
    if options.format == "json":
        print(report.to_json(subject, **{name: getattr(options, name) for name in _SECTIONS}))
    elif isinstance(subject, CaptureError):
        print(subject, file=sys.stderr)
    elif isinstance(subject, Watch):
        print_lines(table_lines(view_of(subject), not options.all, width_for(not options.all)))
    elif options.format == "dot":
        sys.stdout.flush()
        sys.stdout.buffer.write(f"{report.to_dot(subject)}\n".encode())  # DOT is UTF-8
    else:
        _show(view_of(subject), options)
    return int(isinstance(subject, CaptureError))


def _watch(options: argparse.Namespace) -> Watch[object]:
    """What the call prints goes to standard error, as it is no part of the report."""
    expression = parse_call(options.call)
    asked = [f"--{name}" for name in (*_SECTIONS, "diff") if getattr(options, name)]
    if asked := [*filter("--net".__ne__, asked), *["--format dot"] * (options.format == "dot")]:
        raise UsageError(f"only a dry run has what {asked[0]} shows; leave out that or --watch")
    if options.html is not None:
        check_page(options.html, options.target)
    with output_aside(), loaded(options.target) as module:
        tracer = Tracer() if options.tracer is None else tracer_of(options.tracer, vars(module))
        call = evaluate(expression, module)
        return watch_call(watch_options(tracer), call.function, call.args, call.kwargs, finish)


def _capture(options: argparse.Namespace) -> Capture[object]:
    from sideeffect.bodies import Body, capture_whole

    expression = parse_call(options.call)
    if options.format == "dot" and (options.net or options.passes or options.restore):
        raise UsageError(
            "--format dot shows the graph alone; leave out --net, --passes and --restore"
        )
    if options.html is not None:
        check_page(options.html, options.target)
    with output_aside(), loaded(options.target) as module:
        tracer = Tracer() if options.tracer is None else tracer_of(options.tracer, vars(module))
        call = evaluate(expression, module)
        work = partial(capture_whole, tracer, call.function, call.args, call.kwargs)
        # A callable with no source is located at its caller, which should be the command.
        whole: tuple[Capture[object], Body | None] = eval(
            compile("work()", COMMAND, "eval"), {"work": work}
        )
    capture, body = whole
    if body is not None:
        print(f"The {body.noun} that the call makes is run to its end.", file=sys.stderr)
    _name_inputs(capture, call)
    return capture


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


def _show(view: CaptureView, options: argparse.Namespace) -> None:
    from sideeffect.report import text
    from sideeffect.report.listing import disassemble

    fold = not options.all
    width = width_for(fold)
    lines = text.table_lines(view, fold, width)
    if options.diff:
        lines += text.diff_lines(view.effects)
    if options.net:
        lines += [[], *text.net_lines(view, fold, width)]
    if options.passes:
        lines += [[], *text.pass_lines(view)]
    if options.graph:
        lines += _section("Value graph", str(view.graph).split("\n"))
    if options.restore:
        lines += _section("Restore bytecode", (f"    {each}" for each in disassemble(view)))
    print_lines(lines)


def _section(title: str, texts: Iterable[str]) -> list[Line]:
    return [[], [(title, "title")], *([(printable(text), "")] for text in texts)]
