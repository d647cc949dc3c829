"""Python that is traced in place of a part of `weakref`."""

from typing import Any
from weakref import ref


def register(
    index: int, self: Any, obj: object, func: object, /, *args: Any, **kwargs: Any
) -> None:
    """`finalize.__init__`, without what it does to the process."""
    info = self._Info()
    info.weakref, info.index, info.atexit = ref(obj, self), index, True
    info.func, info.args, info.kwargs = func, args, kwargs or None
    self._registry[self] = info
