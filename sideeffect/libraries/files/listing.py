"""`os.scandir`, and the entries that it gives."""

import os
from contextlib import suppress
from posixpath import join, samestat
from stat import S_IFMT
from typing import Any

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.libraries.files.calls import outside, path_value, program_error
from sideeffect.libraries.files.inodes import Failure, Inode
from sideeffect.libraries.files.lookups import Named
from sideeffect.libraries.files.overlay import Overlay
from sideeffect.libraries.files.session import Files
from sideeffect.libraries.files.stand_ins import DirEntry, ScandirIterator
from sideeffect.libraries.files.tree import Outside
from sideeffect.rules import Context, Models
from sideeffect.rules.vocabulary import builds

models = Models()


class _Twins(dict[int, tuple[object, DirEntry]]):
    """By `id`, each of CPython's entries that the call was given, and the one that answers."""


def _real_entries(path: Named | None, folder: Inode) -> dict[Any, object]:
    """CPython's own entries, if the path leads to this very folder on the disk as well."""
    if folder.origin is not None and not isinstance(path, int):
        with suppress(OSError):
            if samestat(os.stat("." if path is None else path), folder.first):
                return {os.fsdecode(entry.name): entry for entry in _scan_really(path)}
    return {}


def _scan_really(path: Any) -> list[Any]:
    with os.scandir(path) as entries:
        return list(entries)


def _entries(cx: Context, overlay: Overlay, path: Any) -> list[object]:
    folder = overlay.folder(path)
    names, real = overlay.tree.names(folder), _real_entries(path, folder)
    entries: list[object] = []
    for name in names:
        if (inode := overlay.tree.entry(folder, name)) is None:
            continue
        given: Any = os.fsencode(name) if isinstance(path, bytes) else name
        number = path if isinstance(path, int) else None
        whole = given if number is not None else join("." if path is None else path, given)
        entry = DirEntry(given, whole, number, S_IFMT(inode.mode), inode.first.st_ino)
        cx.adopt(entry)
        cx.adopt(entry._status)
        if name in real and folder.entries[name] is folder.found[name]:
            cx.state(_Twins)[id(real[name])] = real[name], entry
            entries.append(real[name])
        else:
            entries.append(entry)
    return entries


@models.of("posix", "scandir")
def _scan(cx: Context, function: Any, /, path: Node = NONE) -> Node:
    is_named = path.value is not None and type(path.value) is not int
    value = path_value(cx, path) if is_named else path.value
    if is_named and value is None:
        cx.fail(function, path)
    shown = (const(function), path)
    try:
        found = cx.state(Files).attempt(cx, shown, lambda overlay: _entries(cx, overlay, value))
    except Failure as failure:
        raise program_error(cx, failure, value) from None
    except Outside as reason:
        outside(cx, reason)
        entries = cx.native(_scan_really, builds(), (const(value),), {})
    else:
        cx.adopt(found)
        entries = cx.foreign(found, "os.scandir", path)
    cx.stand_in(ScandirIterator.close)
    return cx.call(const(ScandirIterator), (entries,))


@models.of("posix.DirEntry", "inode is_dir is_file is_symlink stat")
def _ask(cx: Context, function: Any, entry: Node, /, *args: Node, **kwargs: Node) -> Node | None:
    if (pair := cx.state(_Twins).get(id(entry.value))) is None:
        outside(cx, Outside(function.__name__ == "stat"))
        return None
    twin = cx.foreign(pair[1], "entry", entry)
    return cx.call(cx.get_attr(twin, function.__name__), args, kwargs)
