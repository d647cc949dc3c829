"""Scanning a tree of files, on all cores if it is big."""

import marshal
import multiprocessing
import os
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from types import CodeType
from typing import NamedTuple, TypeVar

from sideeffect.analysis.engine.solver import Solver
from sideeffect.analysis.models import find_model
from sideeffect.analysis.scan.files import Exclusion, discover
from sideeffect.analysis.scan.tree import Entry, Tree
from sideeffect.analysis.source.compiling import MAX_FILE_SIZE, Problem, compile_file
from sideeffect.libraries import CATALOG

T = TypeVar("T")

FILES_PER_JOB = 100
"""With fewer files than this, a process costs more than it saves."""
_BATCHES_PER_JOB = 6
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


def scan(
    paths: Sequence[str],
    exclusions: Sequence[Exclusion] = (),
    jobs: int | None = None,
    max_size: int = MAX_FILE_SIZE,
    progress: Progress = lambda stage, done, total: None,
) -> Scan:
    """Analyse every function in the Python files in and below `paths`."""
    global _tree
    files, problems = discover(paths, exclusions)
    jobs = min(jobs or _cores(), len(files) // FILES_PER_JOB) or 1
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
        _tree = Tree(CATALOG.complete(), Solver(find_model), compiled, folders, max_size)
        entries: list[Entry] = []
        results: dict[str, list[Entry] | Problem] = {}
        for file, found in _analysed(_tree, jobs):
            results[file] = found
            progress("Analysing", len(results), len(compiled))
        for found in map(results.__getitem__, compiled):
            if isinstance(found, Problem):
                problems.append(found)
            else:
                entries += found
    finally:
        _tree = None
    return Scan(list(compiled), entries, problems, jobs)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _analysed(tree: Tree, jobs: int) -> Iterator[tuple[str, list[Entry] | Problem]]:
    # Every worker would need these, so they are analysed once, before the workers are forked.
    common = _most_imported(tree) if jobs > 1 else []
    yield from zip(common, map(_entries, common), strict=True)
    shifts = _shifts([file for file in tree.modules if file not in common], jobs * BYTES_PER_SHIFT)
    for files in shifts:
        yield from zip(files, _each(_entries, files, jobs, len(shifts) > 1), strict=True)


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


def _entries(file: str) -> list[Entry] | Problem:
    assert _tree is not None
    try:
        return _tree.entries(file)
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
