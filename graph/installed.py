"""Which files are the user's own, and which are part of Python or of an installed package."""

import os
import site
import sysconfig
from functools import cache, lru_cache

_FROZEN = "<frozen "


@cache
def _library_folders() -> list[str]:
    """The innermost first."""
    paths = sysconfig.get_paths()
    folders = [paths[name] for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), os.path.dirname(os.__file__)]
    return sorted((os.path.join(folder, "") for folder in folders), key=len, reverse=True)


@lru_cache(maxsize=4096)
def package_of(file: str) -> str | None:
    """The top-level package or module that a file is installed as. None for the user's own."""
    parts = file.split(os.sep)
    inside = [parts[at + 1] for at, part in enumerate(parts[:-1]) if part.endswith("-packages")]
    inside = inside[-1:] if {"site-packages", "dist-packages"}.intersection(parts) else []
    inside += [
        file[len(each) :] for each in (_FROZEN, *_library_folders()) if file.startswith(each)
    ]
    return inside[0].split(os.sep)[0].partition(".")[0].rstrip(">") if inside else None


def is_installed(file: str) -> bool:
    return package_of(file) is not None
