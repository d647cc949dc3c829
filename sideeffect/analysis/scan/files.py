"""Finding the source files in a tree."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sideeffect.analysis.source.compiling import Problem

_NEVER_SOURCE = frozenset({".git", ".hg", ".svn", "__pycache__", "node_modules", "site-packages"})
_MARKS_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


class Exclusion(NamedTuple):
    """A glob. One with a slash is a path from `base`; one without matches a name at any depth."""

    pattern: str
    base: str

    def matches(self, path: str) -> bool:
        pattern = self.pattern.replace("\\", "/").rstrip("/")
        if "/" not in pattern:
            return fnmatchcase(os.path.basename(path), pattern)
        whole = os.path.abspath(path)
        if not os.path.isabs(pattern):
            whole = os.path.relpath(whole, self.base)
        whole, pattern = whole.replace(os.sep, "/"), pattern.removeprefix("./")
        return fnmatchcase(whole, pattern) or fnmatchcase(whole, pattern.removeprefix("**/"))


def discover(
    paths: Sequence[str], exclusions: Sequence[Exclusion]
) -> tuple[list[str], list[Problem]]:
    """The Python files in and below `paths`. What is named outright is never left out."""
    found: dict[str, str] = {}
    problems: list[Problem] = []
    for path in map(os.path.normpath, paths):
        for file in _walk(path, exclusions, problems) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values()), problems


def _walk(top: str, exclusions: Sequence[Exclusion], problems: list[Problem]) -> Iterator[str]:
    def note(error: OSError) -> None:
        problems.append(Problem(os.path.normpath(error.filename), error.strerror or str(error)))

    def is_wanted(path: str) -> bool:
        return path not in ignored and not any(each.matches(path) for each in exclusions)

    ignored: set[str] = set()
    repositories: list[str] = []
    for folder, folders, files in os.walk(top, onerror=note):
        is_covered = any((folder + os.sep).startswith(each) for each in repositories)
        if (
            folder == top
            or ".git" in (*folders, *files)
            or (".gitignore" in files and not is_covered)
        ):
            listed = _ignored_by_git(folder, ".gitignore" in files, problems)
            if listed is not None:
                ignored |= listed
                repositories.append(folder + os.sep)
        folders[:] = [
            name
            for name in sorted(folders)
            if name not in _NEVER_SOURCE
            and is_wanted(inner := os.path.normpath(os.path.join(folder, name)))
            and not any(os.path.exists(os.path.join(inner, mark)) for mark in _MARKS_ENVIRONMENT)
        ]
        sources = [name for name in sorted(files) if name.endswith((".py", ".pyw"))]
        yield from filter(is_wanted, [os.path.normpath(os.path.join(folder, n)) for n in sources])


def _git(folder: str, *arguments: str) -> bytes | None:
    # A repository's own settings could name a program to run as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    # Inside a git hook, these would point every command at the hook's repository.
    inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {name: value for name, value in os.environ.items() if name not in inherited}
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return done.stdout if done.returncode == 0 else None


def _ignored_by_git(folder: str, has_rules: bool, problems: list[Problem]) -> set[str] | None:
    """None if git has nothing to say of the folder, or ignores the whole of it."""
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    try:
        output = _git(folder, *listing)
        if has_rules and (output is None or b"./" in output.split(b"\0")):
            # An unpacked archive has the rules but no repository, so lend it an empty one.
            with tempfile.TemporaryDirectory() as empty:
                _git(empty, "init", "--bare", "--quiet")
                output = _git(folder, f"--git-dir={empty}", "--work-tree=.", *listing)
    except OSError as error:
        if has_rules:
            reason = f"git is needed to apply it, and could not be run ({error.strerror})"
            problems.append(Problem(os.path.join(folder, ".gitignore"), reason))
        return None
    if output is None or b"./" in output.split(b"\0"):
        return None
    names = map(os.fsdecode, filter(None, output.split(b"\0")))
    return {os.path.normpath(os.path.join(folder, name)) for name in names}
