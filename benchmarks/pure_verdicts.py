"""Checks the `pure` verdicts of a scan against a package's own tests, by watching real calls.

    python benchmarks/pure_verdicts.py PACKAGE_FOLDER PYTEST_ARGUMENTS...

Each function that the scan judges pure has some of its calls made under `watch`. Any effect but a
cache fill is printed. The exit status is 1 if there is one, or if no call was watched.
"""

import gc
import inspect
import os
import sys
import threading
import types
from collections import Counter

import pytest

import sideeffect
from sideeffect.analysis.scan import scanner
from sideeffect.analysis.scan.files import Exclusion

CALLS_PER_FUNCTION = 8
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

Key = tuple[str, str]
"""A file and a qualified name."""


def pure_functions(folder: str) -> set[Key]:
    """A name that is defined twice, as for a property and its setter, must be pure both times."""
    verdicts: dict[Key, set[str]] = {}
    for summary, *_ in scanner.scan([folder], [Exclusion("tests", ".")], 1).entries:
        key = (os.path.realpath(summary.location.file), summary.qualname)
        verdicts.setdefault(key, set()).add(summary.verdict)
    return {key for key, found in verdicts.items() if found == {"pure"}}


def _forwarder(code: types.CodeType, target: object) -> types.CodeType:
    """Code that calls `target`, and that can stand in a function with the same free variables."""
    names = ", ".join(f"v{number}" for number in range(len(code.co_freevars)))
    source = f"lambda {names}: lambda *a, **k: ('target', [{names}] if a is k else 0)[0](*a, **k)"
    inner = eval(source).__code__.co_consts[-1]
    constants = tuple(target if each == "target" else each for each in inner.co_consts)
    return inner.replace(co_consts=constants, co_name=code.co_name)


class Checker:
    """A pytest plugin. It swaps code, so that every way of reaching a function leads to it."""

    def __init__(self, pure: set[Key]) -> None:
        self.pure = pure
        self.calls: Counter[Key] = Counter()
        self.faults: dict[Key, str] = {}
        self._in_this_test: set[Key] = set()
        self._is_watching = False

    def pytest_runtest_setup(self) -> None:
        self._in_this_test.clear()

    def pytest_collection_finish(self) -> None:
        for function in [each for each in gc.get_objects() if type(each) is types.FunctionType]:
            code = function.__code__
            key = (os.path.realpath(code.co_filename), code.co_qualname)
            if key in self.pure and not code.co_flags & _SUSPENDS:
                self._divert(function, key)

    def _divert(self, function: types.FunctionType, key: Key) -> None:
        code = function.__code__
        real = types.FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        real.__kwdefaults__ = function.__kwdefaults__
        vars(function).setdefault("__signature__", inspect.signature(real))

        def checked(*args: object, **kwargs: object) -> object:
            is_main = threading.current_thread() is threading.main_thread()
            if self._is_watching or key in self._in_this_test or not is_main:
                return real(*args, **kwargs)
            self._in_this_test.add(key)
            self.calls[key] += 1
            if self.calls[key] == CALLS_PER_FUNCTION:
                function.__code__ = code
            self._is_watching = True
            try:
                run = sideeffect.watch(real, *args, **kwargs)
            finally:
                self._is_watching = False
            if effects := [effect for effect in run.effects if not effect.cache_fill]:
                self.faults.setdefault(key, f"{effects[0].kind} {effects[0].target}")
            if run.exception is not None:
                raise run.exception
            return run.result

        function.__code__ = _forwarder(code, checked)


def main(folder: str, *arguments: str) -> int:
    checker = Checker(pure_functions(folder))
    pytest.main(list(arguments), plugins=[checker])
    for (file, name), effect in checker.faults.items():
        print(f"{os.path.relpath(file)}: {name}: {effect}")
    print(
        f"{len(checker.pure):,} pure, {len(checker.calls):,} called, "
        f"{checker.calls.total():,} calls watched, {len(checker.faults):,} with an effect"
    )
    return int(bool(checker.faults) or not checker.calls)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
