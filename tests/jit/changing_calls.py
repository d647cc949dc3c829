"""Calls one function again and again while its world changes, compiled and as it is.

A case is a generator `case_NAME()`. It yields the function, and then the arguments of each call.
What it does between two yields happens between two calls.
"""

import contextlib
import functools
import io
import sys
import types
from pathlib import Path

import sideeffect
from conformance.snapshot import first_difference, snapshot

HOME = "changing_case"
MODES = {
    "default": {},
    "strict": {"strict": True},
    "backend": {"backend": lambda core, examples: core},
}
ROOMY = sideeffect.Tracer(limits=sideeffect.Limits(variants=64))


@functools.cache
def _code(path):
    return compile(Path(path).read_text(), str(path), "exec")


def play(code, name, wrap):
    """A picture after each call, up to the first that is refused; the callable; the refusal."""
    module = sys.modules[HOME] = types.ModuleType(HOME)
    exec(code, vars(module))
    steps = getattr(module, name)()
    for other in [other for other in vars(module) if other.startswith("case_")]:
        delattr(module, other)
    fn = next(steps)
    call, kept, pictures = wrap(fn), [], []

    def picture():
        return snapshot((tuple(kept), fn, module, stdout.getvalue()), HOME)

    with contextlib.redirect_stdout(io.StringIO()) as stdout, contextlib.closing(steps):
        for args in steps:
            kept.append(args)
            before = picture()
            try:
                kept.append(("returned", call(*args)))
            except sideeffect.CaptureError as refusal:
                assert picture() == before, first_difference(before, picture())
                return pictures, call, refusal
            except Exception as error:
                kept.append(("raised", error))
            pictures.append(picture())
    return pictures, call, None


def check(source, name, mode):
    """Fails unless `jit` does what CPython does. Gives how many calls a strict one served, if
    it refused the next."""
    code = source if isinstance(source, types.CodeType) else _code(source)
    expected = play(code, name, lambda fn: fn)[0]
    got, compiled, refusal = play(code, name, functools.partial(ROOMY.jit, **MODES[mode]))
    assert expected
    for number, (want, have) in enumerate(zip(expected, got, strict=refusal is None)):
        assert want == have, f"call {number}: {first_difference(want, have)}"
    assert refusal is None or mode == "strict", refusal
    reasons = refusal.diagnostics if refusal else compiled.explain().diagnostics
    for reason in reasons:
        assert reason.code.name != "UNKNOWN", reason
        assert "does not hold" not in reason.message, reason
    return len(got) if refusal else None
