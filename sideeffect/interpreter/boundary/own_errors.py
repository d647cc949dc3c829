"""Keeps errors that CPython would not have raised from becoming the program's.

Every error of a native call passes `refuse_if_ours`. The tracer differs from CPython there in three
ways: it gives C code proxies, it runs helpers of its own, and it gives None for a deferred call.
"""

import re
from typing import TYPE_CHECKING

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.location import NOWHERE
from sideeffect.graph.preview import full_name, preview
from sideeffect.interpreter.boundary.callbacks import Feed, Trampoline
from sideeffect.interpreter.own_code import OUR_FILES

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

_ARGS, _TRACEBACK = (BaseException.__dict__[name] for name in ("args", "__traceback__"))
_PROXIES = re.compile(rf"\b({Feed.__name__}|{Trampoline.__name__})\b")
_MISUSES = (TypeError, AttributeError)
_SLIPS = (NameError, UnboundLocalError, AssertionError)
"""No operation that a helper of ours passes on to CPython raises these."""


class Deferred:
    """Where the last call was deferred. A run has this state only once there has been one."""

    at = NOWHERE


def _complaint(error: BaseException) -> str:
    """The text of an error that says that an object is of the wrong kind."""
    args = _ARGS.__get__(error) if type(error) in _MISUSES else ()
    return args[0] if args and type(args[0]) is str else ""


def _is_raised_by_us(error: BaseException) -> bool:
    traceback, depth = _TRACEBACK.__get__(error), 0
    while traceback is not None and traceback.tb_next is not None:
        traceback, depth = traceback.tb_next, depth + 1
    # At depth 0 is the frame that called the C code.
    return depth > 0 and traceback.tb_frame.f_code.co_filename.startswith(OUR_FILES)


def refuse_if_ours(m: "Machine", error: BaseException) -> None:
    proxy = _PROXIES.search(_complaint(error))
    if proxy and not any(full_name(type(n.value)).endswith(f".{proxy[0]}") for n in m.nodes):
        message = "C code will not take the proxy that lets the tracer follow one of its arguments"
        m.refuse(Code.UNTRACED_CALLBACK, message)
    if full_name(type(error)).startswith("sideeffect.interpreter.") or (
        type(error) in _SLIPS and _is_raised_by_us(error)
    ):
        m.refuse(Code.UNKNOWN, f"the tracer failed: {preview(error)}")


def refuse_if_deferred(m: "Machine", error: BaseException) -> None:
    """Refuse an error that may come from using the None of a deferred call as its result."""
    if Deferred in m.states and "NoneType" in (complaint := _complaint(error)):
        m.refuse(
            Code.BARRIER,
            f"the call at {m.state(Deferred).at} was deferred and gave None, "
            f"and its result seems to be needed: {complaint}",
            "Defer only a callable whose result is not used.",
        )
