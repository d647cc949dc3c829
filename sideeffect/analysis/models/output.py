"""Static models of what prints, logs, or writes to files and to the environment."""

from __future__ import annotations

from sideeffect.analysis.engine import attributes, calls, containers, native_calls
from sideeffect.analysis.engine.containers import class_of, iterate, touch
from sideeffect.analysis.engine.state import Frame, Model
from sideeffect.analysis.source.entities import Native
from sideeffect.analysis.source.values import (
    INT,
    ITEMS,
    NONE,
    TEXT,
    Arguments,
    Hint,
    New,
    Old,
    Plain,
    Value,
    join,
    union,
)
from sideeffect.record.kinds import Kind


def _print(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, union(arguments.spread()), containers.PRINTING)
    given = arguments.get(None, "file")
    files = tuple([atom for atom in given if type(atom) is not Plain])
    if not dict(arguments.named).get("file") or files != given or arguments.more_named:
        files = (*files, f.program.root("stream", "sys.stdout").old())
    for file in files:
        cls = class_of(f, file)
        if cls is not None and not cls.is_native:
            attributes.call_method(f, (file,), "write", Arguments((TEXT,)))
        else:
            f.write(file, Kind.OUTPUT, method="print")
            if type(file) is Old:
                f.assume(file)
    return NONE


def _open(f: Frame, native: Native, arguments: Arguments) -> Value:
    touch(f, arguments.get(0, "file"), ("__fspath__",), deep=False)
    calls.call(f, arguments.get(7, "opener"), Arguments((arguments.get(0, "file"), INT)))
    f.write(f.program.root("stream", "io").old(), Kind.OUTPUT, method="open")
    return (f.new(f.program.library_class("io", "StringIO")),)  # It has the same methods.


def _same_stream(f: Frame, native: Native, arguments: Arguments) -> Value:
    return arguments.get(0)


def _warn(f: Frame, native: Native, arguments: Arguments) -> Value:
    f.write(f.program.root("stream", "warnings").old(), Kind.OUTPUT, method="warn")
    return NONE


def _pprint(f: Frame, native: Native, arguments: Arguments) -> Value:
    shown, stream = arguments.get(0, "object"), arguments.get(1, "stream")
    touch(f, shown, containers.SHOWING)
    return _print(f, native, Arguments((), (("file", stream),), (), arguments.more_named))


def _csv_writer(f: Frame, native: Native, arguments: Arguments) -> Value:
    new = f.new(f.program.library_class("_csv", "Writer"))
    f.put(new, calls.CALLEE, attributes.load(f, arguments.get(0), "write"))
    return (new,)


def _write_rows(f: Frame, native: Native, arguments: Arguments) -> Value:
    cells = iterate(f, arguments.get(1))
    touch(f, iterate(f, cells) if native.name.endswith("s") else cells, containers.PRINTING)
    for atom in arguments.get(0):
        if type(atom) is New:
            calls.call(f, f.own(atom, calls.CALLEE), Arguments((TEXT,)))
        else:
            f.unknown(f"{f.spell(atom)}.writerow()", "the file that it writes to is not known")
    return native_calls.value(f)


def _get_logger(f: Frame, native: Native, arguments: Arguments) -> Value:
    loggers = f.program.root("outside", "logging.getLogger(...)")
    return (loggers.old(Hint("exact", f.program.library_class("logging", "Logger"))),)


def _getenv(f: Frame, native: Native, arguments: Arguments) -> Value:
    return join(TEXT, arguments.get(1, "default") or NONE)


def _set_environment(f: Frame, native: Native, arguments: Arguments) -> Value:
    for atom in arguments.get(0):
        f.write(atom, Kind.SET_ITEM if "__set" in native.name else Kind.DEL_ITEM, ITEMS)
    return NONE


def _changes_receiver(f: Frame, native: Native, arguments: Arguments) -> Value:
    for atom in f.reachable(arguments.get(0)):
        f.write(atom, Kind.CALL, method=native.name.rpartition(".")[2])
    if native.name.endswith("lines"):
        iterate(f, arguments.get(1))
    return INT


def _release(f: Frame, native: Native, arguments: Arguments) -> Value:
    """A view of an old buffer stands for that buffer, so this may list too much."""
    for atom in arguments.get(0):
        f.write(atom, Kind.CALL, method="release")
    return NONE


MODELS: dict[str, dict[str, Model]] = {
    "builtins": {"print": _print},
    "io _io": {"open": _open},
    "_io._IOBase": {"__enter__": _same_stream},
    "_warnings": {"warn": _warn},
    "pprint": {"pprint pp": _pprint},
    "_csv": {"writer": _csv_writer},
    "_csv.writer": {"writerow writerows": _write_rows},
    "logging": {"getLogger": _get_logger},
    "os": {"getenv": _getenv},
    "os._Environ": {"__setitem__ __delitem__": _set_environment},
    "_thread.lock _thread.RLock": {"acquire release": _changes_receiver},
    "builtins.memoryview": {"release __exit__": _release},
    "_io.TextIOWrapper": {"write writelines flush": _changes_receiver},
}
