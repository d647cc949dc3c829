"""Running a test again, without a report and without leaving a trace in memory."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import pytest
from _pytest.runner import runtestprotocol


class Runs:
    """Runs one test any number of times. It must be made before the first run."""

    def __init__(self, item: pytest.Item) -> None:
        self._item: Any = item
        self._doctest_globals = copy(getattr(getattr(item, "dtest", None), "globs", None))

    def run(self, next_item: pytest.Item | pytest.Collector | None) -> list[pytest.TestReport]:
        """Give the reports to the caller alone. What `next_item` needs is not torn down."""
        item, reports = self._item, list[pytest.TestReport]()
        self._start_afresh()
        with _diverted(item.config, "pytest_runtest_logreport", reports):
            runtestprotocol(item, nextitem=next_item)  # type: ignore[arg-type]
        return reports

    def again(self, next_item: pytest.Item | pytest.Collector | None) -> list[pytest.TestReport]:
        """As `run`, but with no debugger, no warnings, and nothing counted as covered."""
        tracer = sys.gettrace()
        with (
            _diverted(self._item.config, "pytest_exception_interact", []),
            warnings.catch_warnings(record=True),
        ):
            sys.settrace(None)
            try:
                return self.run(next_item)
            finally:
                sys.settrace(tracer)

    def _start_afresh(self) -> None:
        item = self._item
        if self._doctest_globals is not None:
            item.dtest.globs = copy(self._doctest_globals)
        if isinstance(item, pytest.Function) and isinstance(item.parent, pytest.Class):
            if not item._request:  # it has run, on an instance that it may have changed
                vars(item).pop("_instance", None)
                item._obj = None


@contextmanager
def _diverted(config: pytest.Config, hook: str, reports: list[pytest.TestReport]) -> Iterator[None]:
    """Send the reports that a hook is given to a list. Subtests call it in the midst of a test."""
    implementations = getattr(config.hook, hook)._hookimpls
    usual = implementations[:]
    only = copy(usual[0]) if usual else None
    if only is not None:
        only.function, only.argnames = reports.append, ("report",)
        only.wrapper = only.hookwrapper = False
        implementations[:] = [only]
    try:
        yield
    finally:
        implementations[:] = usual
