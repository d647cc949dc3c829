"""Tells when the first import of a module begins and ends.

CPython takes a module's lock around its import, and that is where this listens. A wrapper around
the import itself would be a frame on the stack, where tracebacks and warnings would show it.
"""

import sys
from collections.abc import Callable
from threading import get_ident
from typing import Any

_BOOTSTRAP = vars(sys.modules["_frozen_importlib"])
_MANAGER = "_ModuleLockManager"
_modules = sys.modules


def listen_to_imports(begin: Callable[[str], None], end: Callable[[], None]) -> Callable[[], None]:
    """Call these around each outermost first import of this thread. Returns what stops that."""
    original: Any = _BOOTSTRAP[_MANAGER]
    thread = get_ident()
    outermost: list[object] = []

    class Listening(original):  # type: ignore[misc]
        def __enter__(self) -> None:
            super().__enter__()
            if not outermost and get_ident() == thread and self._name not in _modules:
                outermost.append(self)
                begin(self._name)

        def __exit__(self, *error: object) -> None:
            super().__exit__(*error)
            if outermost and outermost[0] is self:
                try:
                    end()
                finally:
                    outermost.clear()

    _BOOTSTRAP[_MANAGER] = Listening
    return lambda: _BOOTSTRAP.update({_MANAGER: original})
