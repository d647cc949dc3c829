"""The models of the functions in `os` that take a path or a descriptor."""

import os
from functools import cache, partial
from inspect import Signature, signature
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.libraries.files.inodes import Failure, Unmirrored
from sideeffect.libraries.files.overlay import Overlay
from sideeffect.libraries.files.session import Files
from sideeffect.libraries.files.tree import Outside
from sideeffect.rules import Args, Context, Kwargs, Models
from sideeffect.rules.vocabulary import KEEP, WRITE, changes, observes

models = Models()

_PATHS = ("path", "src", "dst")
_TAKE_DESCRIPTORS = frozenset(
    "stat listdir statvfs chdir truncate chmod chown utime listxattr getxattr setxattr".split()
)
_TAKE_NONE = ("listdir", "listxattr")
_FLAGS = ("follow_symlinks", "effective_ids", "target_is_directory")
_LARGEST = {"length": 1 << 62, "uid": 1 << 32, "gid": 1 << 32}
"""Any other number must fit a C int."""
_ON_OVERLAY = (
    "stat lstat fstat access listdir readlink statvfs getcwd getcwdb chdir fchdir umask open "
    "truncate ftruncate mkdir symlink link unlink remove rmdir rename replace chmod fchmod chown "
    "fchown lchown fstatvfs utime listxattr getxattr setxattr"
)
_NATIVE = observes()


@cache
def _signature(name: str) -> Signature:
    return signature(partial(getattr(Overlay, name), None))


def path_value(cx: Context, node: Node) -> str | bytes | None:
    """What `os.fspath` gives, as an exact type. None if CPython is sure to reject it."""
    if not issubclass(type(node.value), str | bytes):
        if cx.special(type(node.value), "__fspath__") is None:
            return None
        node = cx.call(const(os.fspath), (node,))
    is_text = issubclass(type(node.value), str)
    path: str | bytes = str.__str__(node.value) if is_text else bytes.__bytes__(node.value)
    try:
        return None if b"\0" in os.fsencode(path) else path
    except UnicodeEncodeError:
        return None


def _is_times(value: Any, kinds: tuple[type, ...]) -> bool:
    is_pair = type(value) is tuple and len(value) == 2
    return is_pair and all(type(each) in kinds and abs(each) < 1 << 62 for each in value)


def _argument(cx: Context, function: str, name: str, node: Node) -> object:
    """An argument as a plain value. Raises TypeError if CPython is sure to reject it."""
    value = node.value
    is_number = issubclass(type(value), int)
    if name in _FLAGS:
        return cx.truth(node)
    if name in _PATHS and not (is_number and function in _TAKE_DESCRIPTORS):
        if value is None and function in _TAKE_NONE:
            return None
        if type(value) in ATOMS or cx.special(type(value), "__fspath__") or _is_text(value):
            if (path := path_value(cx, node)) is None:
                raise TypeError
            return path
        if not any(cx.special(type(value), hook) for hook in ("__index__", "__buffer__")):
            if not issubclass(type(value), bytearray | memoryview):
                raise TypeError
    elif name in ("times", "ns"):
        if _is_times(value, (int, float) if name == "times" else (int,)):
            return value
        if value is None and name == "times":
            return None
    elif name in ("attribute", "value"):
        if type(value) in (str, bytes):
            return value
    elif value is None and name.endswith("dir_fd"):
        return None
    elif is_number and -(1 << 31) <= int.__index__(value) < _LARGEST.get(name, 1 << 31):
        return int.__index__(value)
    elif type(value) in (str, bytes, float, type(None)):
        raise TypeError
    cx.refuse(Code.NO_RULE, f"`os.{function}` is not modelled with such a `{name}`")


def _is_text(value: object) -> bool:
    return issubclass(type(value), str | bytes)


def program_error(cx: Context, failure: Failure, *names: object) -> BaseException:
    """The OSError that CPython would raise, for one file name or two."""
    named = (names[0], None, names[1]) if len(names) == 2 else names
    return cx.error(OSError, failure.errno, os.strerror(failure.errno), *named)


def outside(cx: Context, reason: Outside) -> None:
    """A call that the overlay has no part in goes by its rule, unless it could miss a change."""
    if reason.leads_back and cx.state(Files).has_changes:
        cx.refuse(
            Code.BARRIER,
            "a file is reached in a way that would not show what the call has changed",
            "Use its ordinary path, or a descriptor that the call itself has opened.",
        )


@models.of("posix", _ON_OVERLAY)
def _on_overlay(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    name = function.__name__
    try:
        bound = _signature(name).bind(*args, **kwargs)
    except TypeError as error:
        cx.refuse(Code.NO_RULE, f"`os.{name}` is not modelled with these arguments: {error}")
    try:
        values = {key: _argument(cx, name, key, node) for key, node in bound.arguments.items()}
    except TypeError:
        cx.fail(function, *args, **kwargs)
    bound.arguments.update(values)
    shown = (const(function), *map(const, bound.args))
    try:
        result = cx.state(Files).attempt(
            cx, shown, lambda overlay: getattr(overlay, name)(*bound.args, **bound.kwargs)
        )
    except Failure as failure:
        names = [values[key] for key in _PATHS if key in values]
        raise program_error(cx, failure, *names) from None
    except Outside as reason:
        if type(values.get("path", values.get("fd"))) is not int:
            outside(cx, reason)
        return None
    if type(result) is list:
        cx.adopt(result)
    return NONE if result is None else cx.foreign(result, f"os.{name}", *args)


def is_open_here(cx: Context, number: object) -> bool:
    """Whether a descriptor is one that the call has opened, and not closed."""
    overlay = cx.state(Files).overlay
    if overlay is None or type(number) is not int:
        return False
    try:
        cx.state(Files).start(cx).descriptors.inode_of(number)
    except Outside:
        return False
    return True


def after_use(cx: Context, number: int) -> None:
    """Count what has been written through a descriptor."""
    descriptors = cx.state(Files).start(cx).descriptors
    handle, inode = descriptors.handles.get(number, (None, None))
    if handle is not None and inode is not None and handle.writes:
        descriptors.refresh(inode)


def foresee(cx: Context, args: Args) -> None:
    for node in args:
        if type(node.value) in (str, bytes, bytearray):
            cx.state(Files).start(cx).descriptors.foresee(len(node.value))


@models.of("posix", "read pread readinto write pwrite lseek close fsync fdatasync set_inheritable")
def _on_descriptor(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    number = args[0].value if args else kwargs.get("fd", NONE).value
    if not is_open_here(cx, number):
        return None
    foresee(cx, args)
    if (inode := cx.state(Files).start(cx).descriptors.inode_of(number)) is not None:
        if function is not os.fsync:
            cx.state(Files).settle(cx, inode)
    fills = function.__name__ == "readinto"
    rule = changes(KEEP, WRITE)._replace(replayed=False) if fills else _NATIVE
    handles = cx.state(Files).start(cx).descriptors.handles
    if function is os.close and handles[number][0].raw is not None:
        cx.refuse(Code.BARRIER, "a descriptor is closed that a file object will close again")
    result = cx.native(function, rule, args, kwargs)
    after_use(cx, number)
    if function is os.close:
        del handles[number]
    return result


@models.of("posix", "sendfile copy_file_range _fcopyfile")
def _copy(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """`shutil` copies so. The limit is checked first, as one call may copy gigabytes."""
    numbers = [node.value for node in args[:2]]
    if len(numbers) != 2 or not all(is_open_here(cx, number) for number in numbers):
        return None
    source, target = numbers[::-1] if function.__name__ == "sendfile" else numbers
    cx.state(Files).start(cx).descriptors.foresee(os.fstat(source).st_size)
    result = cx.native(function, _NATIVE, args, kwargs)
    after_use(cx, target)
    return result


def _asks_kind(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    """A commit does not go stale because a file that was only asked about has grown."""
    cx.unguarded("looks at the file system")
    overlay = cx.state(Files).start(cx)
    overlay.only_kinds += 1
    try:
        return cx.trace(function, args, kwargs)
    finally:
        overlay.only_kinds -= 1


models.override("genericpath posixpath", "exists lexists isfile isdir islink")(_asks_kind)
models.override("pathlib", "Path.exists Path.is_file Path.is_dir Path.is_symlink")(_asks_kind)
_OF_BASE = "PathBase.exists PathBase.is_file PathBase.is_dir PathBase.is_symlink"
models.override("pathlib._abc", _OF_BASE)(_asks_kind)


def open_for_stream(cx: Context, shown: Args, name: Node, flags: int) -> int:
    """A descriptor for a new file object, as `open` would get it."""
    path = path_value(cx, name)
    assert path is not None  # the file object has checked it

    def work(overlay: Overlay) -> int:
        try:
            return overlay.open(path, flags, 0o666)
        except Outside as reason:
            return _open_kernel_file(overlay, path, flags, reason)

    try:
        return cx.state(Files).attempt(cx, shown, work)
    except Failure as failure:
        raise program_error(cx, failure, name) from None


def _open_kernel_file(overlay: Overlay, path: str | bytes, flags: int, reason: Outside) -> int:
    """What `/proc` and `/sys` tell is read as a clock is, with no stale check."""
    if reason.leads_back or flags & (os.O_WRONLY | os.O_RDWR) or not os.path.isabs(path):
        raise Unmirrored("opens a device, or writes to one of the kernel's files")
    try:
        return overlay.descriptors.add(os.open(path, flags), flags, None)
    except OSError as error:
        raise Failure(error.errno or 0) from None
