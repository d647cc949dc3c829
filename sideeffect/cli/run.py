"""`sideeffect run`: preview what a script would print and change, and commit on request."""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from sideeffect.cli import reporting
from sideeffect.cli.scripts import dry_run, started
from sideeffect.cli.targets import UsageError, tracer_of
from sideeffect.graph.diagnostics import CaptureError
from sideeffect.graph.preview import printable
from sideeffect.tracer import Tracer
from sideeffect.view import CaptureView, view_of

if TYPE_CHECKING:
    from sideeffect.dryrun import Capture

_EPILOG = (
    "Imports run for real, with all that they do. This is a preview for code that you trust, and "
    "not a sandbox. Options go before the script; what follows it is the script's. Exit status: "
    "the script's own; 1 if it was refused, or the commit failed or was declined; 2 on bad input."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [ARGS ...]"
    parser.epilog = _EPILOG
    rest = argparse.REMAINDER
    parser.add_argument("script", nargs=rest, metavar="SCRIPT", help="is run as __main__")
    parser.add_argument("-m", dest="module", nargs=rest, help="run a module, as python -m does")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--commit", action="store_true", help="carry it out: change the files, and print")
    add("--confirm", action="store_true", help="show the preview, and ask whether to commit")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="of the preview")
    reporting.add_report_options(parser)


def run(options: argparse.Namespace) -> int:
    try:
        return _run(options)
    except UsageError as error:
        _say(str(error))
        return 2


def _say(message: str) -> None:
    print(f"sideeffect run: {printable(message)}", file=sys.stderr)


class _Subject:
    """The capture as a report shows it: under the script's name, with the effects that last."""

    def __init__(self, capture: Capture[None], name: str) -> None:
        self.capture, self.name = capture, name

    def _view(self) -> CaptureView:
        from sideeffect.report.script import outlasts_process

        view = view_of(self.capture)
        effects = list(filter(outlasts_process, view.effects))
        return replace(view, name=self.name, effects=effects)


def _run(options: argparse.Namespace) -> int:
    # Before the script's folder is on the path, where it may have an `html.py` of its own.
    import_module("sideeffect.report.script")
    reporting.load_the_rest()
    name, *arguments = _words(options)
    will_commit = options.commit or options.confirm
    with started(name, options.module is not None, arguments) as script:
        tracer = Tracer() if options.tracer is None else tracer_of(options.tracer, {})
        try:
            with nullcontext() if will_commit else reporting.output_aside():
                capture = dry_run(tracer, script)
        except CaptureError as error:
            _report(error, options)
            return 1
        subject = _Subject(capture, name)
        # With --commit, standard output is the script's alone.
        with redirect_stdout(sys.stderr) if options.commit else nullcontext():
            _report(subject, options)
        if options.confirm and not _is_confirmed():
            _say("nothing was changed")
            return 1
        return _commit(capture) if will_commit else _status(capture)


def _words(options: argparse.Namespace) -> list[str]:
    words: list[str] = [*(options.module or ()), *options.script]
    words = words[words[:1] == ["--"] :]
    if not words:
        raise UsageError("give a script, or -m and a module")
    if options.confirm and not (sys.stdin and sys.stdin.isatty()):
        raise UsageError("--confirm asks on a terminal, and there is none; use --commit")
    if options.html is not None:
        reporting.check_page(options.html, words[0])
    return words


def _report(subject: _Subject | CaptureError, options: argparse.Namespace) -> None:
    from sideeffect import report
    from sideeffect.report import script

    if options.html is not None:
        reporting.save_page(options.html, report.to_html(subject))
    if options.format == "json":
        print(report.to_json(subject))
    elif isinstance(subject, CaptureError):
        print(subject, file=sys.stderr)
    else:
        view, fold = view_of(subject), not options.all
        lines = [] if options.commit else script.output_lines(view)
        lines += script.change_lines(view, fold, reporting.width_for(fold), options.diff)
        if not options.commit:
            lines += script.verdict_lines(view, is_last=not options.confirm)
        if options.diff or not options.commit:
            reporting.print_lines(lines)


def _is_confirmed() -> bool:
    sys.stdout.flush()
    print("Commit? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _status(capture: Capture[None]) -> int:
    from sideeffect.report.script import ending

    return ending(capture.exception)[0]


def _commit(capture: Capture[None]) -> int:
    from sideeffect.report.script import ending

    status, message = ending(capture.exception)  # before raising it adds to its traceback
    try:
        capture.commit()
    except BaseException as error:
        if error is not capture.exception:
            if isinstance(error, CaptureError):
                print(error, file=sys.stderr)
            elif isinstance(error, OSError) and not isinstance(error, BrokenPipeError):
                _say(f"the commit failed, and nothing was changed: {error}")
            else:
                raise
            return 1
    sys.stdout.flush()
    sys.stderr.write(message)
    return status
