"""Generated file programs: for real in one folder, and as dry run, commit and undo in its twin."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from library.file_checks import tree_of

import sideeffect

NAMES = "a b c d e d/a d/b d/e d/e/a e/a e/d l l/a d/l".split()
SPELLINGS = "./a d/../b d/ a/ e/ l/ d/. d/e/.. d//a a/a".split()
paths = st.sampled_from(NAMES * 2 + SPELLINGS)
contents = st.sampled_from([b"", b"x", b"one\ntwo\n", b"\xff\0" * 5000])
handles = st.integers(0, 1)
modes = st.sampled_from([0o755, 0o700, 0o644, 0o600, 0o500, 0o444])


def write(path, mode, data):
    with open(path, mode) as file:
        return file.write(data), file.tell()


def read(path):
    with open(path, "rb") as file:
        return file.read()


def status(function, path):
    found = function(path)
    is_folder = stat.S_ISDIR(found.st_mode)
    return found.st_mode, is_folder or (found.st_size, found.st_nlink)


def entries(path):
    with os.scandir(path) as found:
        return sorted((each.path, each.is_symlink(), each.is_dir()) for each in found)


def listing(path):
    return sorted(os.listdir(path))


def call(*parts):
    return st.tuples(*(p if isinstance(p, st.SearchStrategy) else st.just(p) for p in parts))


calls = st.one_of(
    call(write, paths, st.sampled_from(["wb", "ab", "xb", "r+b", "w+b"]), contents),
    call(read, paths),
    call(st.sampled_from([os.mkdir, os.makedirs]), paths),
    call(st.sampled_from([os.rmdir, os.unlink, shutil.rmtree]), paths),
    # Of two faults in one rename, as with a needless final slash, kernels differ on which counts.
    call(os.rename, st.sampled_from(NAMES), st.sampled_from([*NAMES, "./a", "d/."])),
    call(os.replace, st.sampled_from(NAMES), st.sampled_from(NAMES)),
    call(os.symlink, st.sampled_from(["a", "d", "e/", "l", "missing"]), paths),
    call(lambda old, new: os.link(old, new, follow_symlinks=False), paths, paths),
    call(st.sampled_from([shutil.copy, shutil.copy2, os.path.samefile]), paths, paths),
    call(os.chmod, paths, modes),
    call(os.truncate, paths, st.integers(0, 12)),
    call(status, st.sampled_from([os.stat, os.lstat]), paths),
    call(st.sampled_from([listing, entries, os.readlink, os.path.exists]), paths),
    call("open", handles, paths, st.sampled_from(["rb", "wb", "ab", "r+b", "a+b"])),
    call("write", handles, contents),
    call(st.sampled_from(["read", "flush", "truncate", "close"]), handles),
    call("seek", handles, st.integers(0, 9)),
)
programs = st.lists(calls, min_size=1, max_size=10)


def carry_out(program):
    results, files, opened = [], {}, []
    for action, *args in program:
        try:
            if action == "open":
                opened.append(open(*args[1:]))
                files[args[0]] = opened[-1]
            elif not isinstance(action, str):
                results.append(action(*args))
            elif args[0] in files:
                results.append(getattr(files[args[0]], action)(*args[1:]))
        except (OSError, ValueError) as error:
            results.append((type(error), str(error)))
    for file in opened:
        file.close()
    return results


class Twins(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = tempfile.TemporaryDirectory()
        self.real, self.twin = (Path(self.home.name, name) for name in ("real", "twin"))
        for root in (self.real, self.twin):
            (root / "d/e").mkdir(parents=True)
            for name in ("a", "d/a", "d/e/a"):
                (root / name).write_text(f"{name}\n")
            os.link(root / "a", root / "d/b")
            (root / "l").symlink_to("d")
        self.has_run = False

    def dry_run(self, program):
        before = tree_of(self.twin)
        with contextlib.chdir(self.twin):
            capture = sideeffect.capture(carry_out, program)
        assert tree_of(self.twin) == before
        return capture, before

    @rule(program=programs)
    def commit_undo_and_commit(self, program):
        with contextlib.chdir(self.real):
            expected = carry_out(program)
        capture, before = self.dry_run(program)
        assert capture.commit() == expected
        after = tree_of(self.twin)
        assert after == tree_of(self.real)
        changed = {key for key in before | after if before.get(key) != after.get(key)}
        assert bool(capture.effects) >= bool(changed)
        capture.undo()
        assert tree_of(self.twin) == before
        self.dry_run(program)[0].commit()
        self.has_run = True

    @precondition(lambda self: self.has_run)
    @rule(program=programs)
    def drop_a_dry_run(self, program):
        self.dry_run(program)

    @invariant()
    def twins_are_alike(self):
        assert tree_of(self.twin) == tree_of(self.real)

    def teardown(self):
        self.home.cleanup()


TestTwins = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="it mirrors Linux")(
    Twins.TestCase
)
TestTwins.settings = settings(stateful_step_count=4, deadline=None)


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="it mirrors Linux")
@pytest.mark.parametrize("target", ["e/", "a/", "l/", "absent/", "absent/e/", "e"])
def test_a_file_is_not_made_through_a_link_that_ends_in_a_slash(target):
    twins = Twins()
    try:
        twins.commit_undo_and_commit([(os.symlink, target, "e"), (write, "e", "wb", b"")])
    finally:
        twins.teardown()
