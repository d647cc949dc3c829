"""Telling the standard library from users' code, and importing it safely."""

import functools
import os
import sys
import types
import warnings
from importlib import import_module

from sideeffect.analysis.source.values import words

LIBRARY = os.path.dirname(os.path.realpath(functools.__file__))
_HARMLESS = words(
    "abc array base64 binascii bisect builtins calendar cmath codecs collections collections.abc "
    "colorsys contextlib contextvars copy csv dataclasses datetime decimal difflib enum errno "
    "fnmatch fractions functools gc graphlib hashlib heapq hmac html io itertools json keyword "
    "logging marshal math ntpath numbers operator os os.path pathlib posix posixpath pprint queue "
    "random re shlex stat statistics string struct sys textwrap threading time types typing "
    "unicodedata urllib urllib.parse uuid warnings weakref zlib _bisect _blake2 _contextvars _csv "
    "_datetime _decimal _hashlib _heapq _json _queue _random _statistics _struct "
    # Extension modules have no source to read.
    "_bz2 _lzma _md5 _multiprocessing _pickle _posixshmem _posixsubprocess _sha1 _sha2 _sha256 "
    "_sha3 _sha512 _socket _sqlite3 _ssl _typing fcntl grp mmap pwd select termios"
)


def is_standard(name: str) -> bool:
    """Whether a dotted name starts with that of a standard module."""
    return name.partition(".")[0] in sys.stdlib_module_names


def is_harmless(module: str) -> bool:
    """Whether importing this standard module does nothing that a user could notice."""
    return module in _HARMLESS or (module in sys.builtin_module_names and "test" not in module)


def is_library_file(path: str) -> bool:
    inside = os.path.realpath(path).startswith(LIBRARY + os.sep)
    return (inside and "-packages" not in path) or path.startswith("<frozen ")


def import_library(name: str) -> types.ModuleType | None:
    """Import a module of the standard library, and never a user's file of the same name."""
    if name not in sys.modules:
        if not is_harmless(name):
            return None
        saved = sys.path[:]
        sys.path[:] = [entry for entry in saved if is_library_file(os.path.join(entry, "_"))]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                import_module(name)
        except ImportError:
            return None
        finally:
            sys.path[:] = saved
    module = sys.modules.get(name)
    return module if issubclass(type(module), types.ModuleType) else None
