"""A commit or an undo of files loses nothing, whichever step fails and however."""

import contextlib
import errno
import itertools
import os
import shutil
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from file_checks import fill, same_on_disk, tree_of

import sideeffect
from sideeffect.libraries.files import steps

CHANGING = "open mkdir rmdir unlink rename replace link symlink chmod chown utime fsync".split()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    fill(tmp_path)
    monkeypatch.chdir(tmp_path)


def migrate(done):
    done.append("start")
    print("migrating")
    Path("a.txt").write_text("new a\n")
    Path("hard").write_text("new contents for both names\n")
    os.replace("b.txt", "data/rows.csv")
    os.makedirs("out/inner")
    Path("out/inner/x").write_text("x")
    os.rename("data", "out/data")
    shutil.rmtree("out/data/deep")
    os.remove("soft")
    os.symlink("out", "link")
    os.chmod("empty", 0o700)
    done.append("end")


@contextlib.contextmanager
def failing(number, fault, is_after):
    """The call of this number that changes the disk meets `fault`, before or after it acts."""
    count = itertools.count()

    def wrap(function):
        def wrapper(*args, **kwargs):
            is_hit = next(count) == number
            if is_hit and not is_after:
                fault()
            result = function(*args, **kwargs)
            if is_hit:
                if function.__name__ == "open":
                    os.close(result)
                fault()
            return result

        return wrapper

    with pytest.MonkeyPatch.context() as patch:
        wrappers = {name: wrap(getattr(os, name)) for name in CHANGING}
        patch.setattr(steps, "os", SimpleNamespace(**vars(os) | wrappers))
        yield lambda: next(count) > number


def raising(error):
    def fault():
        raise error

    return fault


FAULTS = [
    pytest.param(OSError(errno.ENOSPC, "full"), False, id="full-disk"),
    pytest.param(PermissionError(errno.EACCES, "denied"), False, id="permission"),
    pytest.param(KeyboardInterrupt(), False, id="ctrl-c-before"),
    pytest.param(KeyboardInterrupt(), True, id="ctrl-c-after"),
]


def final_tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("real")
    fill(root)
    with contextlib.chdir(root), contextlib.redirect_stdout(None):
        migrate([])
    return tree_of(root)


@pytest.mark.parametrize(("error", "is_after"), FAULTS)
def test_each_step_of_a_commit_fails_in_turn(error, is_after, capsys, tmp_path_factory):
    before, after, failures = tree_of("."), final_tree(tmp_path_factory), 0
    for number in itertools.count():
        done = []
        capture = sideeffect.capture(migrate, done)
        with failing(number, raising(error), is_after) as was_hit:
            try:
                capture.commit()
            except type(error):
                failures += 1
                assert (tree_of("."), done, capsys.readouterr().out) == (before, [], "")
                if isinstance(error, OSError):
                    capture.commit()
                    assert (tree_of("."), done) == (after, ["start", "end"])
                    assert capsys.readouterr().out == "migrating\n"
                    capture.undo()
                continue
            is_last = not was_hit()
        # It found another way, such as a rename where the disk would make no link.
        assert (tree_of("."), done) == (after, ["start", "end"])
        assert capsys.readouterr().out == "migrating\n"
        capture.undo()
        if is_last:
            break
    assert failures > 20


@pytest.mark.parametrize(("error", "is_after"), FAULTS)
def test_each_step_of_an_undo_fails_in_turn(error, is_after):
    before, failures = tree_of("."), 0
    for number in itertools.count():
        done = []
        capture = sideeffect.capture(migrate, done)
        capture.commit()
        after = tree_of(".")
        with failing(number, raising(error), is_after) as was_hit:
            try:
                capture.undo()
            except type(error):
                failures += 1
                assert (tree_of("."), done) == (after, ["start", "end"])
                capture.undo()
            is_last = not was_hit()
        assert (tree_of("."), done) == (before, [])
        if is_last:
            break
    assert failures > 20


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_each_step_loses_nothing(tmp_path_factory):
    before, after = tree_of("."), final_tree(tmp_path_factory)

    def files(tree):
        return {name: entry[2] for name, entry in tree.items() if entry[0][0] == "-"}

    old, new = files(before), files(after)
    for number in itertools.count():
        root = tmp_path_factory.mktemp("killed")
        fill(root)
        with contextlib.chdir(root):
            capture = sideeffect.capture(migrate, [])
        if not (child := os.fork()):
            try:
                with failing(number, lambda: os._exit(9), is_after=True):
                    capture.commit()
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        found = files(tree_of(root))
        shown = {name: data for name, data in found.items() if ".sideeffect-" not in name}
        assert set(shown.values()) <= {*old.values(), *new.values()}
        assert "a.txt" in shown
        assert shown == new or set(found.values()) >= set(old.values())
        if status == 0:
            break
    assert number > 20


def test_output_that_fails_takes_the_files_back():
    before = tree_of(".")
    tracer = sideeffect.Tracer(rules={os.mkfifo: "deferred"})
    capture = tracer.capture(lambda: (os.remove("a.txt"), os.mkfifo("no/such")))
    with pytest.raises(FileNotFoundError):
        capture.commit()
    assert tree_of(".") == before


def test_an_atomic_call_that_raises_changes_no_file():
    @sideeffect.atomic
    def save(text):
        Path("a.txt").write_text(text)
        Path("b.txt").write_text(str(int(text)))

    before = tree_of(".")
    with pytest.raises(ValueError, match="invalid literal"):
        save("x")
    assert sideeffect.capture(save, "x").effects == ()
    assert tree_of(".") == before
    save("1")
    assert (Path("a.txt").read_text(), Path("b.txt").read_text()) == ("1", "1")


def test_threads_lose_no_atomic_update():
    @sideeffect.atomic
    def count():
        Path("count").write_text(Path("count").read_text() + "x")

    def keep_trying():
        while True:
            with contextlib.suppress(sideeffect.CaptureError):
                return count()

    Path("count").touch()
    with ThreadPoolExecutor(3) as pool:
        for job in [pool.submit(keep_trying) for _ in range(15)]:
            job.result()
    assert Path("count").read_text() == "x" * 15


def same_size_and_time():
    first = os.stat("a.txt")
    Path("a.txt").write_text("ONE\ntwo\nthree\n")
    os.utime("a.txt", ns=(first.st_atime_ns, first.st_mtime_ns))


@pytest.mark.parametrize(
    ("call", "meanwhile", "name"),
    [
        (Path("a.txt").read_text, same_size_and_time, "a.txt"),
        (lambda: Path("a.txt").write_text(""), same_size_and_time, "a.txt"),
        (lambda: os.remove("a.txt"), same_size_and_time, "a.txt"),
        (lambda: os.listdir("data"), Path("data/new").touch, "data"),
        (Path("new").exists, Path("new").touch, "new"),
        (Path("new").touch, Path("new").touch, "new"),
        (lambda: os.path.getsize("b.txt"), lambda: os.truncate("b.txt", 0), "b.txt"),
        (Path("soft").read_text, lambda: os.replace("dangling", "soft"), "soft"),
    ],
)
def test_a_commit_is_stale_if_what_it_read_has_changed(call, meanwhile, name):
    capture = sideeffect.capture(call)
    meanwhile()
    before = tree_of(".")
    with pytest.raises(sideeffect.CaptureError, match=f"STALE: `.*/{name}` has changed"):
        capture.commit()
    assert tree_of(".") == before


def test_using_a_path_meanwhile_does_not_make_it_stale():
    path = Path("empty") / "new"
    capture = sideeffect.capture(lambda: path.write_text(path.name))
    assert ([effect.target for effect in capture.effects], {path: path.exists()}) == (
        ["empty/new"],
        {path: False},
    )
    capture.commit()
    assert path.read_text() == "new"


def test_other_changes_do_not_make_it_stale():
    capture = sideeffect.capture(lambda: Path("b.txt").is_file() and Path("a.txt").read_text())
    Path("b.txt").write_text("longer now")
    Path("a.txt").touch()
    Path("other").touch()
    assert capture.commit() == "one\ntwo\nthree\n"


@pytest.mark.parametrize("later", ["a.txt", "b.txt", "out/inner/x", "out/other"])
def test_an_undo_keeps_later_changes(later):
    capture = sideeffect.capture(migrate, [])
    capture.commit()
    Path(later).write_text("later")
    before = tree_of(".")
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.undo()
    assert tree_of(".") == before


def test_commits_are_undone_in_reverse_with_their_times():
    before, time = tree_of("."), os.stat("a.txt").st_mtime_ns
    captures = []
    for call in (lambda: Path("a.txt").write_text("1"), lambda: os.remove("a.txt")):
        captures.append(sideeffect.capture(call))
        captures[-1].commit()
    for capture in reversed(captures):
        capture.undo()
    assert (tree_of("."), os.stat("a.txt").st_mtime_ns) == (before, time)


@pytest.mark.parametrize("most_held", [0, 64])
def test_a_large_file_comes_back(most_held, monkeypatch):
    monkeypatch.setattr(steps, "_MOST_HELD", most_held)
    Path("large").write_bytes(data := os.urandom(3 << 20))
    capture = sideeffect.capture(os.remove, "large")
    capture.commit()
    capture.undo()
    assert Path("large").read_bytes() == data


@pytest.mark.skipif(not hasattr(os, "O_PATH"), reason="only Linux can hold a symbolic link open")
def test_a_second_name_of_a_symbolic_link_comes_back():
    os.link("soft", "second", follow_symlinks=False)
    capture = sideeffect.capture(os.remove, "second")
    capture.commit()
    capture.undo()
    assert os.path.samestat(os.lstat("soft"), os.lstat("second"))


def test_a_file_that_the_process_has_open_is_written_in_place():
    with open("a.txt") as held:
        sideeffect.capture(Path("a.txt").write_text, "new").commit()
        assert held.read() == "new"


def test_a_file_that_stays_open_is_the_real_one_after_the_commit():
    def start(holder):
        holder.append(open("log", "a"))
        holder[0].write("first\n")

    holder = []
    capture = sideeffect.capture(start, holder)
    assert [str(effect) for effect in capture.effects if effect.target == "log"] == [
        "log: created, +1"
    ]
    capture.commit()
    with holder[0] as file:
        file.write("second\n")
    assert Path("log").read_text() == "first\nsecond\n"


def without_rights():
    results = []
    os.mkdir("locked")
    Path("locked/x").write_text("x")
    os.chmod("locked", 0o500)
    os.chmod("b.txt", 0o400)
    os.chmod("empty", 0o700)
    Path("empty/in").touch()
    os.chmod("empty", 0o500)
    for call in (
        Path("locked/y").touch,
        Path("locked/x").unlink,
        lambda: open("b.txt", "a"),
        lambda: os.rename("locked", "data/locked"),
        lambda: os.chown("a.txt", 0, 0),
        lambda: os.mkdir("/no-rights-here"),
        lambda: os.access("b.txt", os.W_OK),
    ):
        try:
            results.append(call())
        except OSError as error:
            results.append(str(error))
    return results


@pytest.mark.filterwarnings("ignore:.*fork")
def test_permissions_are_those_of_the_disk():
    def prepare(root):
        fill(root)
        os.chmod(root / "empty", stat.S_IRUSR | stat.S_IXUSR)

    with tempfile.TemporaryDirectory() as folder:
        same_on_disk(migrate_quietly, Path(folder))  # loads what another user might not reach
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        if not (child := os.fork()):
            try:
                os.chdir(folder)
                if os.getuid() == 0:
                    os.setgroups([])
                    os.setgid(65534)
                    os.setuid(65534)
                same_on_disk(without_rights, Path(folder), prepare)
                os._exit(0)
            except BaseException as error:
                os.write(2, repr(error).encode())
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0


def migrate_quietly():
    migrate([])


@pytest.mark.parametrize("change", [None, "read", "rehearsed", "iterator"])
def test_a_commit_that_is_tried_again_is_checked_again(change):
    table, limits, numbers = {"a": 1, "b": 2}, {"most": 1}, iter([1, 2, 3])

    @sideeffect.atomic
    def check():
        raise ValueError(limits["most"])

    def save():
        with contextlib.suppress(ValueError):
            check()
        Path("a.txt").write_text(f"{table['a']} {next(numbers)}")
        del table["a"]

    capture = sideeffect.capture(save)
    with failing(0, raising(OSError(errno.ENOSPC, "full")), False):
        with pytest.raises(OSError, match="full"):
            capture.commit()
    if change is None:
        capture.commit()
        assert (Path("a.txt").read_text(), table, list(numbers)) == ("1 1", {"b": 2}, [2, 3])
        return
    table["a"] += change == "read"
    limits["most"] += change == "rehearsed"
    if change == "iterator":
        next(numbers)
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()
