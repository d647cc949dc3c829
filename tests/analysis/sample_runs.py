"""The sample functions, what really running each does, and what the analyser says of it."""

import contextlib
import functools
import inspect
import io
import sys
import types
from pathlib import Path

import sideeffect
from conformance.snapshot import snapshot
from sideeffect.analysis.scan import scanner

SAMPLES = Path(__file__).with_name("samples")
HOME = "analysis_sample"


@functools.cache
def _code(sample):
    path = SAMPLES / f"{sample}.py"
    return compile(path.read_bytes(), str(path), "exec")


@contextlib.contextmanager
def loaded(sample):
    module = sys.modules[HOME] = types.ModuleType(HOME)
    try:
        exec(_code(sample), vars(module))
        yield module
    finally:
        del sys.modules[HOME]


@functools.cache
def scanned(sample):
    entries = scanner.scan([str(SAMPLES / f"{sample}.py")]).entries
    return {entry.summary.qualname: entry.summary for entry in entries}


def cases(sample):
    names = [name for name in scanned(sample) if name[0] != "_" and "." not in name]
    return [name for name in names if name != "arguments"]


def summaries(sample, name):
    """From the file, and from the function object."""
    with loaded(sample) as module:
        return scanned(sample)[name], sideeffect.analyze(getattr(module, name))


def run(sample, name):
    """Whether a real call changes anything, and the exception that it raises, if any."""
    with loaded(sample) as module, contextlib.redirect_stdout(io.StringIO()) as output:
        function, available = getattr(module, name), module.arguments()
        names = inspect.signature(function).parameters
        given = {name: available[name] for name in names if name in available}
        roots = (module, available, output)
        before, raised = snapshot(roots, HOME), None
        try:
            if inspect.isgenerator(result := function(**given)):
                list(result)
        except Exception as error:
            raised = error
        return snapshot(roots, HOME) != before, raised
