"""The one audit hook. It cannot be removed, so it is added at first use, and idles when unused."""

import builtins
import sys
from collections.abc import Callable, Mapping

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

Handlers = Mapping[str, Callable[..., None]]
"""By event. Each takes the listener, and then the event's arguments."""

_listeners: dict[object, Handlers] = {}
_events: set[str] = set()
"""All that anybody has ever listened for."""


def listen(listener: object, handlers: Handlers) -> None:
    """Hear some events, in all threads."""
    if not _events:
        sys.addaudithook(_hook)
    _events.update(handlers)
    _listeners[listener] = handlers


def stop_listening(listener: object) -> None:
    _listeners.pop(listener, None)


def _hook(event: str, args: tuple[object, ...]) -> None:
    if _listeners and event in _events:
        for listener, handlers in _listeners.copy().items():
            try:
                if event in handlers:
                    handlers[event](listener, *args)
            except Exception:  # a bad argument, which the call itself is about to report
                continue
