"""`sideeffect scan`: say what each function in a tree of files may change."""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import sys
import time
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sideeffect.analysis.scan.baseline import Baseline, Finding
    from sideeffect.analysis.scan.formats import Failures, Filter, Line
    from sideeffect.analysis.scan.scanner import Progress, Scan
    from sideeffect.analysis.scan.settings import Settings

DEFAULT_BASELINE = "sideeffect-baseline.json"

_STYLES = {"pure": "green", "effects": "yellow", "unknown": "magenta"}
_POINTER = (
    "To see less, use --suspects for probable bugs, --verdict effects, or --root argument, "
    "self or global."
)
_REDRAW_SECONDS = 0.1
_PIECES_PER_WRITE = 200
_MANY_OBJECTS = 100_000


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def _some_of(choices: Collection[str], text: str) -> list[str]:
    for word in (found := text.split(",")):
        if word not in choices:
            raise argparse.ArgumentTypeError(f"must be one of {', '.join(choices)}, not {word!r}")
    return found


def _codes(text: str) -> list[str]:
    from sideeffect.analysis.scan.suspects import CHECKS

    return _some_of(CHECKS, text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files and folders (default: the current folder)")
    add("--format", choices=["text", "json", "sarif"], help="what to print (default: text)")
    add(
        "--check",
        action=argparse.BooleanOptionalAction,
        help="exit 1 if a function marked @sideeffect.pure is not",
    )
    add(
        "--suspects",
        action=argparse.BooleanOptionalAction,
        help="list only what is probably a bug, and exit 1 if there is any",
    )
    add(
        "--ignore",
        action="extend",
        default=[],
        type=_codes,
        metavar="CODE",
        help="leave out the suspects with this code; may be repeated",
    )
    for option, choices, what in (
        ("--verdict", ("pure", "effects", "unknown"), "functions with this verdict"),
        ("--root", ("argument", "self", "global", "outside"), "effects on this"),
    ):
        add(
            option,
            action="extend",
            default=[],
            type=partial(_some_of, choices),
            metavar="|".join(choices),
            help=f"list only the {what}; may be repeated",
        )
    add("--baseline", metavar="FILE", help="exit 1 on any effect that is not in this file")
    add(
        "--update-baseline",
        action="store_true",
        help=f"accept all present effects into the baseline (default: {DEFAULT_BASELINE})",
    )
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave out; may be repeated")
    add("--config", metavar="FILE", help="read [tool.sideeffect] from this file")
    add(
        "-j",
        "--jobs",
        type=_positive,
        metavar="N",
        help="processes (default: by the number of files)",
    )


def run(options: argparse.Namespace) -> int:
    """0 if all is well, 1 if a check fails, 2 if the command cannot be carried out."""
    from sideeffect.analysis.scan import formats, settings

    try:
        start = options.paths[0] if options.paths else "."
        found = settings.load(options.config) if options.config else settings.find(start)
        with _no_collector():
            return _run(options, found)
    except (settings.SettingsError, ImportError) as error:  # The second: a broken description.
        print(f"sideeffect scan: {formats.printable(str(error))}", file=sys.stderr)
        return 2


@contextlib.contextmanager
def _no_collector() -> Iterator[None]:
    """Nearly all that a scan makes lives to its end, so collecting would only cost time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if gc.get_count()[0] > _MANY_OBJECTS:
            gc.freeze()  # The process is about to end.
        if was_enabled:
            gc.enable()


def _run(options: argparse.Namespace, settings: Settings) -> int:
    from sideeffect.analysis.scan import formats, gate, scanner
    from sideeffect.analysis.scan.files import Exclusion
    from sideeffect.analysis.scan.settings import SettingsError

    paths = options.paths or settings.paths or ["."]
    for path in paths:
        if not os.path.lexists(path):
            raise SettingsError(f"no such file or folder: {path}")
    baseline = _baseline(options.baseline or settings.baseline, options.update_baseline)
    exclusions = [Exclusion(pattern, settings.folder) for pattern in settings.exclude]
    exclusions += [Exclusion(pattern, ".") for pattern in options.exclude]
    check = settings.check if options.check is None else options.check
    suspects = settings.suspects if options.suspects is None else options.suspects
    manner = scanner.Manner(settings.rules, suspects or options.update_baseline)
    # The order of the work, on which a baseline depends, is only fixed in one process.
    jobs = 1 if options.update_baseline else options.jobs or settings.jobs
    with _progress() as progress:

        def run_scan(jobs: int | None, manner: scanner.Manner) -> Scan:
            return scanner.scan(paths, exclusions, jobs, settings.max_file_size, progress, manner)

        if baseline is not None and options.update_baseline:
            scan = run_scan(jobs, manner)
            baseline.update(scan.files, scan.entries)
            failed: list[list[Finding]] = [[] for _ in scan.entries]
        else:
            # With --suspects alone, a new effect that is no suspect does not fail.
            held = baseline if check or not suspects else None
            scan, failed = gate.judged(run_scan, jobs, manner, check, held)
    for problem in scan.problems:
        print(formats.printable(str(problem)), file=sys.stderr)
    if baseline is not None and options.update_baseline:
        baseline.save()
        print(f"wrote {formats.printable(baseline.path)}", file=sys.stderr)
    shown = formats.Filter(options.verdict, options.root)
    if suspects:
        ignored = [*settings.ignore, *options.ignore]
        failed = gate.with_suspects(scan, failed, baseline, ignored, shown)
    is_gate = check or suspects or baseline is not None
    _report(options.format or settings.format, scan, failed, suspects, is_gate, shown)
    return int(any(failed) or (check and _may_hide_marks(scan)))


def _baseline(path: str | None, is_updated: bool) -> Baseline | None:
    from sideeffect.analysis.scan.baseline import Baseline

    if not is_updated:
        return Baseline.load(path) if path else None
    path = path or DEFAULT_BASELINE
    return Baseline.load(path) if os.path.exists(path) and os.path.getsize(path) else Baseline(path)


def _report(
    form: str, scan: Scan, failed: Failures, suspects: bool, is_gate: bool, shown: Filter
) -> None:
    from sideeffect.analysis.scan import formats, sarif

    if form == "sarif":
        _write(sarif.as_sarif(scan, failed, is_gate, shown))
    elif form == "json":
        _write(
            formats.suspects_as_json(scan, failed)
            if suspects
            else formats.as_json(scan, failed, shown)
        )
    elif suspects:
        _show(formats.suspects_as_text(scan, failed))
    else:
        _show(formats.as_text(scan, failed, is_gate, shown), "" if is_gate else _POINTER)


def _may_hide_marks(scan: Scan) -> bool:
    """A check must not pass because the file with the marked function was skipped."""
    for problem in scan.problems:
        if os.path.isfile(problem.file) and not problem.file.endswith(".gitignore"):
            try:
                with open(problem.file, "rb") as file:
                    if any(b"sideeffect" in line.replace(b"\0", b"") for line in file):
                        return True
            except OSError:
                return True
    return False


def _write(pieces: Iterator[str]) -> None:
    """In batches, as a report can be large and the stream unbuffered."""
    while batch := "".join(islice(pieces, _PIECES_PER_WRITE)):
        sys.stdout.write(batch)


def _show(lines: Iterable[Line], pointer: str = "") -> None:
    """`pointer` ends a listing that does not fit on the terminal."""
    encoding = sys.stdout.encoding or "utf-8"
    safe = ((text.encode(encoding, "backslashreplace").decode(encoding), v) for text, v in lines)
    if not sys.stdout.isatty():
        _write(text + "\n" for text, _ in safe)
        return
    from rich.console import Console

    console = Console(highlight=False)
    count = 0
    for text, verdict in safe:
        console.out(text, style=_STYLES.get(verdict))
        count += 1
    if pointer and count > console.height:
        console.out(pointer, style="bold")


@contextlib.contextmanager
def _progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    import rich.console
    import rich.progress

    # Redrawn by hand: a thread of its own would keep the scanner from forking.
    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(
        console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Looking for files", total=None)
        drawn = 0.0

        def update(stage: str, done: int, total: int) -> None:
            nonlocal drawn
            if time.monotonic() - drawn > _REDRAW_SECONDS or done == total:
                drawn = time.monotonic()
                bar.update(task, description=stage, completed=done, total=total, refresh=True)

        yield update
