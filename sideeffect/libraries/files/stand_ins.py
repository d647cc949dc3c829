"""Plain Python that is traced in place of what `os.scandir` gives, and works after the call too."""

import os
from collections.abc import Iterator
from stat import S_IFDIR, S_IFLNK, S_IFMT, S_IFREG
from typing import Any, Self


class DirEntry:
    """CPython makes its own only for names that are on the disk."""

    __slots__ = ("_folder", "_kind", "_number", "_status", "name", "path")

    def __init__(self, name: Any, path: Any, folder: int | None, kind: int, number: int) -> None:
        self.name, self.path = name, path
        self._folder, self._kind, self._number = folder, kind, number
        self._status: dict[bool, os.stat_result] = {}

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return os.DirEntry

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def inode(self) -> int:
        return self._number

    def is_symlink(self) -> bool:
        return self._kind == S_IFLNK

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(S_IFDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(S_IFREG, follow_symlinks)

    def _is(self, kind: int, follow: bool) -> bool:
        if not (follow and self._kind == S_IFLNK):
            return self._kind == kind
        try:
            return S_IFMT(self.stat().st_mode) == kind
        except FileNotFoundError:
            return False

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        follow = bool(follow_symlinks) and self._kind == S_IFLNK
        if follow not in self._status:
            self._status[follow] = os.stat(self.path, dir_fd=self._folder, follow_symlinks=follow)
        return self._status[follow]


class ScandirIterator:
    __slots__ = ("_entries",)

    def __init__(self, entries: list[object]) -> None:
        self._entries: Iterator[object] = iter(entries)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> object:
        return next(self._entries)

    def close(self) -> None:
        self._entries = iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
