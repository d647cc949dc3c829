"""How a dry run shows its files, what it refuses, and its limit."""

import gc
import logging
import mmap
import os
import sqlite3
import tempfile
import tracemalloc
from pathlib import Path

import pytest
from file_checks import fill, same_on_disk, tree_of
from library_checks import refusal

import sideeffect
from sideeffect import report
from sideeffect.graph.diagnostics import Code
from sideeffect.libraries.files import descriptors
from sideeffect.report.text import diff_lines, plain
from sideeffect.testing import assert_effects, assert_pure


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    fill(tmp_path)
    monkeypatch.chdir(tmp_path)


def tidy():
    Path("draft").write_text("one\n2\nthree\nfour")
    os.replace("draft", "a.txt")
    os.rename("b.txt", "data/b.txt")
    os.remove("data/rows.csv")
    os.rmdir("empty")
    os.mkdir("out")
    Path("out/<b>.bin").write_bytes(b"\0\1")
    os.symlink("out", "link")
    os.chmod("hard", 0o600)


def test_effects_name_the_file_and_what_happens_to_it():
    effects = sideeffect.capture(tidy).effects
    assert [f"{effect.kind} {effect}" for effect in effects] == [
        "write_file a.txt: +2 -1",
        "move_file b.txt: moved to data/b.txt",
        "move_file data/b.txt: moved from b.txt",
        "del_file data/rows.csv: removed, -3",
        "del_dir empty: removed",
        "create_dir out: created",
        "create_file out/<b>.bin: created, 2 bytes",
        "link_file link: symbolic link to out",
        "set_metadata hard: mode 644 -> 600",
    ]
    assert (effects[0].old, effects[0].new) == (b"one\ntwo\nthree\n", b"one\n2\nthree\nfour")
    assert effects[6].old is sideeffect.MISSING
    assert effects[6].location.line == tidy.__code__.co_firstlineno + 7


def test_the_diff_and_the_page():
    capture = sideeffect.capture(tidy)
    capture.commit()
    assert plain(diff_lines(capture.effects[:1])).splitlines()[1:] == [
        "--- a/a.txt",
        "+++ b/a.txt",
        "@@ -1,3 +1,4 @@",
        " one",
        "-two",
        "+2",
        " three",
        "+four",
        "\\ No newline at end of file",
    ]
    page = report.to_html(capture)
    assert '<span class="del">-two</span>' in page
    assert "out/&lt;b&gt;.bin" in page


def test_the_files_of_a_loop_fold_into_one_row():
    capture = sideeffect.capture(lambda: [Path(f"empty/{n}").write_text("x\n") for n in range(9)])
    assert "empty/*  9 paths: 0 (created, +1), 1 (created, +1)" in str(capture)


def test_what_came_and_went_is_no_effect():
    def scratch():
        number, name = tempfile.mkstemp()
        os.close(number)
        os.rename("a.txt", "aside")
        os.rename("aside", "a.txt")
        os.remove(name)
        open("b.txt", "a").close()

    assert_pure(scratch)
    assert_effects(Path("empty/x").touch, only=["empty/*"])


def test_what_cannot_be_mirrored_is_refused():
    os.mkfifo("pipe")
    before = tree_of(".")

    def mapped():
        with open("a.txt", "r+b") as file:
            mmap.mmap(file.fileno(), 0)

    with open("a.txt") as older:
        for call in (
            Path("pipe").read_bytes,
            Path("pipe").unlink,
            Path("/dev/zero").open,
            lambda: sqlite3.connect("new.db"),
            mapped,
            older.read,
            lambda: open(older.fileno(), closefd=False),
        ):
            assert refusal(call).code is Code.BARRIER
    assert tree_of(".") == before


def test_an_import_of_a_module_that_the_call_wrote_is_refused(monkeypatch):
    def generate():
        Path("generated_by_a_dry_run.py").write_text("x = 1")
        __import__("generated_by_a_dry_run")

    monkeypatch.syspath_prepend(".")
    assert "an import would not see" in refusal(generate).message


def test_reading_what_an_older_handler_has_yet_to_write_is_refused():
    logger, handler = logging.Logger("older"), logging.FileHandler("app.log")
    logger.addHandler(handler)
    found = refusal(lambda: logger.warning("x") or Path("app.log").read_text())
    handler.close()
    assert "a log handler will only write to at the commit" in found.message


def test_the_limit():
    def fill_up(count, keep):
        for number in range(count):
            Path(f"f{number}").write_bytes(b"x" * 600)
            if not keep:
                os.remove(f"f{number}")

    tracer = sideeffect.Tracer(limits=sideeffect.Limits(files=2000))
    assert len(tracer.capture(fill_up, 3, True).effects) == 3
    assert tracer.capture(fill_up, 30, False).effects == ()
    for call in (lambda: fill_up(4, True), lambda: os.truncate("a.txt", 1 << 40)):
        with pytest.raises(sideeffect.CaptureError, match=r"(?s)MEMORY_LIMIT.*Limits\(files="):
            tracer.capture(call)


def test_a_large_file_is_read_and_moved_without_a_copy():
    def look():
        with open("large", "rb") as file:
            file.seek(-2, os.SEEK_END)
            os.rename("large", "moved")
            return file.read()

    sideeffect.capture(tidy)
    Path("large").touch()
    os.truncate("large", 1 << 32)
    tracemalloc.start()
    try:
        assert sideeffect.capture(look).commit() == b"\0\0"
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    os.remove("moved")


def test_no_descriptor_is_left_open():
    def leave(refused):
        tempfile.mkstemp(dir=".")
        for number in range(40):
            Path(f"f{number}").write_text("x")
        with open("a.txt"), open("b.txt", "w"):
            return refused and input()

    sideeffect.capture(leave, False)
    gc.collect()
    before = os.listdir("/dev/fd")
    refusal(leave, True)
    sideeffect.capture(leave, False)
    gc.collect()
    assert os.listdir("/dev/fd") == before


def test_scratch_files_on_the_disk_serve_as_well(tmp_path, monkeypatch):
    monkeypatch.setattr(descriptors, "_IN_MEMORY", False)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "empty"))
    assert len(same_on_disk(tidy, tmp_path)) == 9
    assert os.listdir("empty") == []
