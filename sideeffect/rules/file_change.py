"""What a call does, all in all, to one path. It is the value of the write that stands for it."""

from typing import NamedTuple


class FileChange(NamedTuple):
    """`kind` is the value of a `Kind`, and `path` is relative if it is in the working directory.

    `old` and `new` are contents. They are None where there is no file, and the number of bytes
    where the file is too large to keep. `note` tells the rest: "moved to b.txt".
    """

    kind: str
    path: str
    old: bytes | int | None = None
    new: bytes | int | None = None
    note: str = ""


class NotWrittenError(Exception):
    """The files of a commit could not be written, and are as before. Its cause says why."""
