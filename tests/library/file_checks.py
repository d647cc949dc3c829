"""Holds a dry run, a commit and an undo against the plain call, in twin folders."""

import contextlib
import io
import os
import stat
import sys

import sideeffect


def tree_of(root):
    """Each name's mode, owner and contents, and the first of the names that share its inode."""
    found, first = {}, {}
    for folder, folders, files in os.walk(root):
        if not os.access(folder, os.X_OK):
            folders.clear()
            continue
        folders.sort()
        for name in sorted(folders + files):
            path = os.path.join(folder, name)
            status, key = os.lstat(path), os.path.relpath(path, root)
            contents = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            if stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    contents = file.read()
            same = first.setdefault(status.st_ino, key)
            found[key] = (stat.filemode(status.st_mode), status.st_uid, contents, same)
    return found


def fill(root):
    for folder in ("data/deep", "empty"):
        (root / folder).mkdir(parents=True)
    (root / "a.txt").write_text("one\ntwo\nthree\n")
    (root / "b.txt").write_text("b\n")
    (root / "b.txt").chmod(0o640)
    (root / "data/rows.csv").write_bytes(b"name,n\r\nx,1\r\ny,2\r\n")
    (root / "data/deep/c.json").write_text('{"k": [1, 2]}')
    (root / "hard").write_text("shared\n")
    os.link(root / "hard", root / "data/hard")
    (root / "soft").symlink_to("a.txt")
    (root / "to_data").symlink_to("data")
    (root / "dangling").symlink_to("nowhere")


def outcome(call):
    try:
        return "returned", call(), sys.stdout.getvalue()
    except sideeffect.CaptureError:
        raise
    except Exception as error:
        return "raised", type(error), str(error), sys.stdout.getvalue()


def same_on_disk(fn, root, prepare=fill):
    """`fn` works in the current folder. Returns its effects, as text."""
    real, twin = root / "real", root / "twin"
    for folder in (real, twin):
        folder.mkdir()
        prepare(folder)
    with contextlib.chdir(real), contextlib.redirect_stdout(io.StringIO()):
        expected = outcome(fn), os.path.relpath(os.getcwd(), real)
    before, captures = tree_of(twin), []

    def commit():
        captures.append(sideeffect.capture(fn))
        assert (tree_of(twin), os.getcwd()) == (before, str(twin))
        return captures[0].commit()

    with contextlib.chdir(twin), contextlib.redirect_stdout(io.StringIO()):
        assert (outcome(commit), os.path.relpath(os.getcwd(), twin)) == expected
        assert tree_of(twin) == tree_of(real)
        captures[0].undo()
        assert (tree_of(twin), os.getcwd()) == (before, str(twin))
    return [str(effect) for effect in captures[0].effects]
