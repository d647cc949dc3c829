"""What people write with files, as a dry run, a commit and an undo against the plain call."""

import configparser
import csv
import filecmp
import fileinput
import glob
import gzip
import hashlib
import importlib.metadata
import importlib.resources
import io
import json
import linecache
import logging
import lzma
import os
import pickle
import resource
import shutil
import tarfile
import tempfile
import tomllib
import warnings
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from file_checks import same_on_disk, tree_of

import sideeffect

PROGRAMS = []


def program(fn):
    PROGRAMS.append(pytest.param(fn, id=fn.__name__))
    return fn


def error_of(call, *args, **kwargs):
    try:
        return call(*args, **kwargs)
    except (OSError, TypeError, ValueError, LookupError) as error:
        return type(error), str(error), error.args, getattr(error, "filename", None)


@program
def reading():
    with open("a.txt") as file:
        shown = repr(file), type(file.buffer.raw), file.readline(), list(file), file.closed
    with open(b"data/rows.csv", "rb", buffering=0) as raw:
        room = bytearray(4)
        raw.readinto(room)
        digest = hashlib.file_digest(raw, "md5").hexdigest()
    with open("to_data/deep/../rows.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    return shown, room, digest, rows, json.loads(Path("data/deep/c.json").read_bytes())


@program
def package_data():
    text = importlib.resources.files("json").joinpath("tool.py").read_text()
    return importlib.metadata.version("pytest"), len(text)


@program
def every_mode():
    seen = []
    for mode in ("w", "a", "x", "r+", "w+", "a+", "x+"):
        for kind, data in (("t", "é\n"), ("b", b"\xff\n")):
            name = f"{mode}{kind}"
            if "x" not in mode:
                shutil.copy("a.txt", name)
            with open(name, mode + kind) as file:
                seen += [file.tell(), file.write(data), file.mode, error_of(file.seek, 1)]
                seen += [error_of(file.read, 0), file.truncate(3), os.path.getsize(name)]
    return seen


@program
def buffers_and_two_handles():
    with open("a.txt") as reader, open("soft", "w") as writer:
        writer.write("new")
        before = reader.read()
        writer.flush()
        return before, reader.read(), os.fstat(reader.fileno()).st_size


@program
def errors():
    calls = [
        *((open, name) for name in ("no", "data", "a.txt/x", "", "a\0", "x" * 300, None, 1.5)),
        (open, Path("no/file"), "w"),
        (open, "a.txt", "x"),
        (open, "a.txt", "rw"),
        (io.FileIO, Path("no")),
        (os.mkdir, "data"),
        (os.mkdir, 3),
        (os.rmdir, "data"),
        (os.remove, "data"),
        (os.remove, b"no"),
        (os.rename, "data", "data/deep/in"),
        (os.rename, "a.txt", "empty"),
        (os.symlink, "x", "dangling"),
        (os.link, "no", "other"),
        (os.readlink, "a.txt"),
        (os.listdir, "a.txt"),
        (os.scandir, Path("no")),
        (os.chdir, "a.txt"),
        (os.stat, "dangling"),
        (os.chmod, "a.txt", "rw"),
    ]
    return [error_of(*call) for call in calls], error_of(open, "made", "w", encoding="no such")


@program
def pathlib_calls():
    out = Path("out/inner")
    out.mkdir(parents=True, exist_ok=True)
    (out / "x").write_bytes(b"x")
    (out / "y").touch(0o600)
    Path("a.txt").rename(out / "a")
    Path("soft").unlink()
    Path("soft").symlink_to(out / "a")
    (out / "again").hardlink_to("b.txt")
    Path("dangling").write_text("through")
    Path("b.txt").chmod(0o755)
    names = sorted(map(str, Path().rglob("*")))
    return names, Path("soft").resolve().name, Path("b.txt").stat().st_nlink


@program
def hard_links():
    Path("hard").write_text("both\n")
    seen = Path("data/hard").read_text(), os.path.samefile("hard", "data/hard")
    os.remove("hard")
    return seen


@program
def copying_and_moving_trees():
    shutil.copytree("data", "backup", symlinks=True)
    shutil.copy2("b.txt", "backup/deep")
    shutil.move("data", "empty")
    shutil.rmtree("empty/data/deep")
    same = os.stat("b.txt").st_mtime_ns == os.stat("backup/deep/b.txt").st_mtime_ns
    return same, filecmp.cmp("b.txt", "backup/deep/b.txt", False), shutil.disk_usage("backup")[0]


@program
def swapping():
    os.rename("a.txt", "t")
    os.rename("b.txt", "a.txt")
    os.rename("t", "b.txt")
    os.rename("data/deep", "deep")
    os.rename("data", "deep/data")
    os.rename("deep", "data")


@program
def walking():
    Path("data/new.csv").write_text("n")
    os.remove("b.txt")
    with os.scandir() as entries:
        kinds = [(e.name, e.is_dir(), e.is_symlink(), isinstance(e, os.DirEntry)) for e in entries]
    sizes = {entry.path: entry.stat().st_size for entry in os.scandir("data") if entry.is_file()}
    walked = [(top, sorted(folders), sorted(files)) for top, folders, files in os.walk(".")]
    return sorted(kinds), sizes, sorted(walked), sorted(glob.glob("**/*.csv", recursive=True))


@program
def changing_directory_and_mask():
    os.makedirs("work/here")
    os.chdir("work/here")
    mask = os.umask(0o077)
    Path("../note").write_text(os.path.basename(os.getcwd()))
    os.umask(mask)
    return os.listdir(), os.path.exists("a.txt")


@program
def descriptors():
    number, name = tempfile.mkstemp(dir=".")
    os.write(number, b"start")
    with os.fdopen(number, "a") as file:
        print("end", file=file, flush=True)
        os.fsync(file.fileno())
    os.replace(name, "a.txt")
    with open("private", "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.writelines(["a\n", "b\n"])
    with open(os.devnull, "w") as file:
        file.write("nothing")


@program
def formats():
    with open("rows.csv", "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([["é", 1], ["a,b", 2]])
    with open("x.json", "w") as file:
        json.dump({"a": [1, None]}, file, indent=2)
    with open("x.pickle", "wb") as file:
        pickle.dump({"a": {1, 2}}, file)
    parser = configparser.ConfigParser()
    parser["main"] = {"key": "1"}
    with open("x.ini", "w") as file:
        parser.write(file)
    parser.read(["x.ini", "missing.ini"])
    ElementTree.ElementTree(ElementTree.Element("root", a="1")).write("x.xml")
    with open("x.pickle", "rb") as pickled, open("x.ini", "rb") as toml:
        return pickle.load(pickled), tomllib.load(toml), ElementTree.parse("x.xml").getroot().attrib


@program
def never_closed():
    open("x", "w").write("first")
    seen = open("x").read()
    json.dump([seen], open("y", "w"))
    file = open("z", "w")
    file.write("late")
    return open("y").read(), open("z").read()


@program
def dropped_in_turn():
    first, second = open("x", "w"), open("x", "w")
    first.write("first one")
    second.write("second")
    del second, first
    with open("y", "wb") as below, open("y") as reader:
        open("y", "a").write("dropped")
        seen = reader.read()
        io.TextIOWrapper(below).write("layer")
        return seen, below.closed


@program
def pickles_until_the_end():
    for value in range(3):
        pickle.dump(value, open("x", "ab"))
    with open("x", "rb") as file:
        while True:
            print(pickle.load(file))


@program
def temporary_files():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "x").write_text("x")
        shutil.copy(Path(folder, "x"), "kept")
    with tempfile.TemporaryFile("w+") as file:
        file.write("gone")
        file.seek(0)
        seen = file.read()
    with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
        file.write("whole\n")
    os.replace(file.name, "b.txt")
    with tempfile.NamedTemporaryFile() as file:
        return seen, os.path.exists(folder), os.path.exists(file.name)


@program
def compressed():
    with open("x.gz", "wb") as raw, gzip.GzipFile(fileobj=raw, mode="wb", mtime=0) as file:
        file.write(b"line\n" * 5000)
    with lzma.open("x.xz", "wt") as file:
        file.write("text")
    with gzip.open("x.gz", "rt") as lines, lzma.open("x.xz") as file:
        return lines.readline(), len(lines.read()), file.read()


@program
def archives():
    with zipfile.ZipFile("x.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write("a.txt")
        archive.writestr("in/b", "b")
    with zipfile.ZipFile("x.zip") as archive:
        archive.extractall("unzipped")
        with io.TextIOWrapper(archive.open("a.txt")) as member:
            lines = list(member)
    with tarfile.open("x.tgz", "w:gz") as archive:
        archive.add("data")
    with tarfile.open("x.tgz") as archive:
        archive.extractall("untarred", filter="tar")
    os.remove("x.zip")  # their bytes depend on the time
    os.remove("x.tgz")
    return lines


@program
def editing_in_place():
    with fileinput.input("a.txt", inplace=True, backup=".bak") as lines:
        for line in lines:
            print(line.upper(), end="")


@program
def logging_to_a_file():
    logger, handler = logging.Logger("files"), logging.FileHandler("run.log")
    logger.addHandler(handler)
    logger.warning("%d rows", 3)
    seen = Path("run.log").read_text()
    handler.close()
    return seen


@program
def source_lines():
    Path("made.py").write_text("x = 1\n")
    return linecache.getline(os.path.abspath("made.py"), 1)


@program
def an_inner_atomic_call_that_fails():
    @sideeffect.atomic
    def add(name, fails):
        Path(name).write_text(Path("a.txt").read_text())
        os.rename("data", name + "s")
        if fails:
            raise ValueError(Path(name).read_text())

    Path("a.txt").write_text("outer")
    return error_of(add, "first", True), add("second", False), sorted(os.listdir())


def test_dropped_files_do_not_use_up_the_descriptors(tmp_path):
    def fn():
        return sum(len(open("a.txt").read()) for _ in range(300))

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with warnings.catch_warnings(action="ignore"):
            same_on_disk(fn, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_pandas(tmp_path):
    pd = pytest.importorskip("pandas")

    def convert():
        frame = pd.read_csv("data/rows.csv")
        frame.assign(n=frame["n"] * 2).to_csv("data/rows.csv", index=False)
        frame.to_json("rows.json")
        return pd.read_csv("data/rows.csv")["n"].tolist(), pd.read_json("rows.json").shape

    assert "data/rows.csv: +3 -3" in same_on_disk(convert, tmp_path)


def test_numpy(tmp_path):
    np = pytest.importorskip("numpy")

    def convert():
        np.savetxt("grid.txt", np.arange(4.0).reshape(2, 2))
        np.save("grid.npy", np.loadtxt("grid.txt"))
        return np.load("grid.npy").tolist()

    assert "grid.txt: created, +2" in same_on_disk(convert, tmp_path)
    with pytest.raises(sideeffect.CaptureError, match="BARRIER"):
        sideeffect.capture(np.arange(2).tofile, tmp_path / "by_name")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("fn", PROGRAMS)
def test_a_program_does_what_it_does_on_the_disk(fn, tmp_path):
    same_on_disk(fn, tmp_path)
    assert not any("sideeffect" in name for name in tree_of(tmp_path))
