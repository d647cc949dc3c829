"""Compiling a source file. Nothing is ever executed."""

import os
import stat
import tokenize
import warnings
from types import CodeType
from typing import NamedTuple

MAX_FILE_SIZE = 4_000_000


class Problem(NamedTuple):
    """A file or folder that could not be analysed."""

    file: str
    reason: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: skipped: {self.reason}"


def source_of(path: str) -> str:
    """The text of a file as CPython decodes it; empty if that cannot be done."""
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, ValueError):
        return ""


def compile_file(path: str, max_size: int = MAX_FILE_SIZE) -> CodeType | Problem:
    """`compile` gets the bytes, so the BOM, coding line and line ends are read as CPython does."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return Problem(path, "it is not a regular file")
        if status.st_size > max_size:
            size = f"{status.st_size:,} bytes, over the limit of {max_size:,} (max-file-size)"
            return Problem(path, f"it has {size}")
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        return Problem(path, error.strerror or str(error))
    if source.startswith((b"\xff\xfe", b"\xfe\xff")):
        return Problem(path, "it is UTF-16, which Python cannot read; save it as UTF-8")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile(source, path, "exec", dont_inherit=True, optimize=0)
    except SyntaxError as error:
        return Problem(path, f"{type(error).__name__}: {error.msg}", error.lineno)
    except (RecursionError, MemoryError):
        return Problem(path, "it nests more deeply than CPython's compiler allows")
    except (ValueError, SystemError, OverflowError) as error:
        return Problem(path, f"it does not compile: {error}")
