"""Scanning a tree of files, on all cores if it is big."""

import marshal
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from types import CodeType, MappingProxyType
from typing import NamedTuple, TypeVar

from sideeffect.analysis.engine.solver import Solver
from sideeffect.analysis.models import find_model
from sideeffect.analysis.scan.files import Exclusion, discover
from sideeffect.analysis.scan.tree import Entry, Tree
from sideeffect.analysis.source.compiling import MAX_FILE_SIZE, Problem, compile_file
from sideeffect.analysis.source.declared import declare
from sideeffect.libraries import CATALOG
from sideeffect.rules import Rule

T = TypeVar("T")

FILES_PER_JOB = 100
"""With fewer files than this, a process costs more than it saves."""
_FILES_PER_UNASKED_JOB = 500
"""Each process analyses the common callees anew, which for fewer files is much of its work."""
_BATCHES_PER_JOB = 2
"""Neighbouring files share callees, which each process analyses for itself."""
_MAX_COMMON = 100
BYTES_PER_SHIFT = 16_000_000
"""What a worker learns stays in its memory, so after so much source a new one takes over."""

Progress = Callable[[str, int, int], None]
"""Told the stage, how many files are through it, and how many there are."""

_tree: Tree | None = None  # Forked workers inherit it.


class Scan(NamedTuple):
    files: list[str]
    entries: list[Entry]
    problems: list[Problem]
    jobs: int = 1


class Manner(NamedTuple):
    """How the files are analysed."""

    rules: Mapping[str, Rule] = MappingProxyType({})
    """The user's, by dotted name."""
    with_suspects: bool = False
    is_nearsighted: bool = False
    only: Collection[str] | None = None
    """The files to report on, if not all."""


def scan(
    paths: Sequence[str],
    exclusions: Sequence[Exclusion] = (),
    jobs: int | None = None,
    max_size: int = MAX_FILE_SIZE,
    progress: Progress = lambda stage, done, total: None,
    manner: Manner | None = None,
) -> Scan:
    """Analyse every function in the Python files in and below `paths`."""
    global _tree
    manner = manner or Manner()
    files, problems = discover(paths, exclusions)
    jobs = jobs or min(_cores(), len(files) // _FILES_PER_UNASKED_JOB)
    jobs = min(jobs, len(files) // FILES_PER_JOB) or 1
    try:
        compiled: dict[str, CodeType] = {}
        codes = _each(partial(_compiled, max_size=max_size), files, jobs)
        for done, (file, code) in enumerate(zip(files, codes, strict=True), 1):
            if isinstance(code, Problem):
                problems.append(code)
            else:
                compiled[file] = marshal.loads(code)
            progress("Compiling", done, len(files))
        folders = [path for path in paths if os.path.isdir(path)]
        solver = Solver(find_model)
        _tree = Tree(CATALOG.complete(), solver, compiled, folders, max_size, manner.is_nearsighted)
        declare(_tree, manner.rules, next(iter(_tree.modules.values()), _tree.builtins))
        wanted = [file for file in compiled if manner.only is None or file in manner.only]
        entries: list[Entry] = []
        results: dict[str, list[Entry] | Problem] = {}
        for file, found in _analysed(_tree, wanted, jobs, manner.with_suspects):
            results[file] = found
            progress("Analysing", len(results), len(wanted))
        for found in map(results.__getitem__, wanted):
            if isinstance(found, Problem):
                problems.append(found)
            else:
                entries += found
    finally:
        _tree = None
    return Scan(wanted, _without_echoes(entries), problems, jobs)


def _without_echoes(entries: list[Entry]) -> list[Entry]:
    """A change that is suspect in a callee is not so again in each of its callers."""
    depths: dict[tuple[str, int], int] = {}
    for suspect in (suspect for entry in entries for suspect in entry.suspects):
        write = suspect.effect.location[:2]
        depths[write] = min(len(suspect.stack), depths.get(write, len(suspect.stack)))
    return [
        entry._replace(
            suspects=tuple(
                [s for s in entry.suspects if len(s.stack) == depths[s.effect.location[:2]]]
            )
        )
        if entry.suspects
        else entry
        for entry in entries
    ]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _analysed(
    tree: Tree, wanted: list[str], jobs: int, with_suspects: bool
) -> Iterator[tuple[str, list[Entry] | Problem]]:
    # Every worker would need these, so they are analysed once, before the workers are forked.
    common = [file for file in _most_imported(tree) if file in wanted] if jobs > 1 else []
    work = partial(_entries, with_suspects=with_suspects)
    yield from zip(common, map(work, common), strict=True)
    shifts = _shifts([file for file in wanted if file not in common], jobs * BYTES_PER_SHIFT)
    for files in shifts:
        yield from zip(files, _each(work, files, jobs, len(shifts) > 1), strict=True)


def _most_imported(tree: Tree) -> list[str]:
    """The files that most others import, by a rough count of the bodies that mention each."""
    modules = tree.modules
    uses = Counter(name for each in modules.values() if each.code for name in each.code.co_names)
    ranked = sorted(modules, key=lambda file: -uses[modules[file].name])
    return [f for f in ranked[: min(len(ranked) // 8, _MAX_COMMON)] if uses[modules[f].name] > 2]


def _shifts(files: list[str], size: int) -> list[list[str]]:
    """Runs of files, each with about `size` bytes."""
    shifts: dict[int, list[str]] = {}
    total = 0
    for file in files:
        shifts.setdefault(total // size, []).append(file)
        with suppress(OSError):
            total += os.path.getsize(file)
    return list(shifts.values())


def _compiled(file: str, max_size: int) -> bytes | Problem:
    code = compile_file(file, max_size)
    try:
        return code if isinstance(code, Problem) else marshal.dumps(code)
    except ValueError:
        return Problem(file, "it nests more deeply than CPython can store")


def _entries(file: str, with_suspects: bool) -> list[Entry] | Problem:
    assert _tree is not None
    try:
        return _tree.entries(file, with_suspects)
    except RecursionError:
        return Problem(file, "its definitions nest too deeply to follow")


def _each(
    work: Callable[[str], T], files: list[str], jobs: int, apart: bool = False
) -> Iterator[T]:
    """With `apart`, even a single job has a process of its own."""
    can_fork = "fork" in multiprocessing.get_all_start_methods() and threading.active_count() == 1
    if (jobs < 2 and not apart) or not can_fork:
        yield from map(work, files)
        return
    ignore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), ignore_interrupts)
    try:
        yield from pool.map(work, files, chunksize=len(files) // (jobs * _BATCHES_PER_JOB) or 1)
    finally:
        pool.shutdown(cancel_futures=True)
