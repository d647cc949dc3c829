"""The hooks that follow a run: they tell the ledger who is running, and judge what each left."""

import builtins
import traceback
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec

import pytest

from sideeffect.plugin.accounts import Account, Party
from sideeffect.plugin.findings import Findings, Leak, leak_of
from sideeffect.plugin.imports import listen_to_imports
from sideeffect.plugin.ledger import Follow, Ledger
from sideeffect.plugin.options import Options, allowed_by
from sideeffect.plugin.project import Project, has_code_between_tests, is_the_runners
from sideeffect.plugin.reruns import Runs
from sideeffect.plugin.summary import failure_text
from sideeffect.snapshot import Difference, Root

globals()["__builtins__"] = vars(builtins).copy()  # A test may patch the real ones.

P = ParamSpec("P")
Node = pytest.Item | pytest.Collector
Wrapper = Generator[None, Any, Any]

_MOST_FAULTS = 3


@dataclass
class Fixture:
    """One that outlives a test, and has been set up."""

    account: Account
    request: pytest.FixtureRequest
    value: Root | None = None


@dataclass
class _Ending:
    """What a test has left changed, and the leaks among that."""

    account: Account
    net: list[Difference]
    leaks: list[tuple[Difference, Leak]] = field(default_factory=list)


def _guarded(
    method: Callable[Concatenate["Watcher", Ledger, P], None],
) -> Callable[Concatenate["Watcher", P], None]:
    """A step that needs the ledger. A fault in it reaches no test, and it may import freely."""

    @wraps(method)
    def step(watcher: "Watcher", /, *args: P.args, **kwargs: P.kwargs) -> None:
        if watcher.ledger is not None and not watcher.is_busy:
            watcher.is_busy = True
            try:
                method(watcher, watcher.ledger, *args, **kwargs)
            except Exception as error:
                watcher.note_fault(error)
            finally:
                watcher.is_busy = False

    return step


class Watcher:
    """It starts with the first test, so the process that only directs xdist takes no picture."""

    def __init__(self, config: pytest.Config, options: Options, findings: Findings) -> None:
        self._config = config
        self._options = options
        self._findings = findings
        self.ledger: Ledger | None = None
        self.follow: Follow | None = None
        """For each new ledger."""
        self.is_busy = False
        self.fixtures: dict[pytest.FixtureDef[object], Fixture] = {}
        self.is_rehearsing = False
        """Whether a test is being run again, so that what it leaves is not judged."""
        self._test: Account | None = None
        self._interrupted: list[Account] = []
        self._ending: _Ending | None = None
        self._unpunished: list[Leak] = []
        self._stop_listening: Callable[[], None] | None = None

    # Starting and stopping

    def _start(self) -> None:
        if len(self._findings.faults) >= _MOST_FAULTS:
            return
        options = self._options
        try:
            project = Project(self._config, options.packages)
            self.ledger = Ledger(project, options.ignored, keeps_history=options.why is not None)
            self.ledger.picture.add(filter(None, (each.value for each in self.fixtures.values())))
            self.ledger.follow = self.follow
            self._is_quiet_between_tests = not has_code_between_tests(self._config)
            self._stop_listening = listen_to_imports(self._begin_import, self._end_import)
        except Exception as error:
            self.note_fault(error)

    def _stop(self) -> None:
        ledger, stop_listening = self.ledger, self._stop_listening
        self.ledger = self._stop_listening = self._test = self._ending = None
        self._interrupted.clear()
        if stop_listening is not None:
            stop_listening()
        if ledger is not None:
            try:
                ledger.stop_following()
            except Exception:  # The lines are switched off first, and what they saw is not needed.
                pass

    def note_fault(self, error: Exception) -> None:
        """Give up the picture, which may be half updated. The next test gets a new one."""
        during = self._test.test if self._test else ""
        self._stop()
        frame, line = list(traceback.walk_tb(error.__traceback__))[-1]
        at = f"{frame.f_globals.get('__name__')}:{line}"
        self._findings.faults.append(f"{during or 'between tests'}: {error!r} at {at}")
        for fixture in self.fixtures.values():
            fixture.account.party = Party.RUNNER  # as its account has a gap

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._note_unseen()
        self._stop()

    def pytest_unconfigure(self) -> None:
        self._stop()

    @_guarded
    def _note_unseen(self, ledger: Ledger) -> None:
        targets = (each.target for each in ledger.picture.unseen() if each.root.name)
        self._findings.unseen = sorted(t for t in targets if t not in self._options.ignored)

    # Tests. These wrappers are the innermost, so other plugins' are not charged to a test.

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        if self.ledger is None:
            self._start()
        self._begin_test(item)
        return (yield)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item, nextitem: Node | None) -> Wrapper:
        if nextitem is None or nextitem.parent is not item.parent:
            _before_wider_teardown(
                item, nextitem, partial(self._end_test, item, is_last_to_run=False)
            )
        try:
            return (yield)
        finally:
            self._end_test(item, is_last_to_run=True)

    @_guarded
    def _begin_test(self, ledger: Ledger, item: pytest.Item) -> None:
        self._test, self._ending = Account(Party.TEST, item.nodeid), None
        ledger.turn_to(self._test)

    @_guarded
    def _end_test(self, ledger: Ledger, item: pytest.Item, is_last_to_run: bool) -> None:
        if (account := self._test) is None:
            return
        ledger.turn_to(Account(Party.RUNNER))
        ledger.is_settled = is_last_to_run and self._is_quiet_between_tests
        self._ending = _Ending(account, account.net())
        if not self.is_rehearsing:
            self._findings.tests += 1
            self._pass_judgement(ledger, self._ending, item)
        self._test = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Wrapper:
        """The outermost, so that an expected failure does not excuse a leak."""
        report: pytest.TestReport = yield
        if call.when == "teardown" and self._unpunished and not self.is_rehearsing:
            text, self._unpunished = failure_text(self._unpunished), []
            if report.failed:
                report.sections.append(("sideeffect", text))
            else:
                report.outcome, report.longrepr = "failed", text
                vars(report).pop("wasxfail", None)
        return report

    # Wider fixtures and first imports, which interrupt a test

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(
        self, fixturedef: pytest.FixtureDef[object], request: pytest.FixtureRequest
    ) -> Wrapper:
        if request.scope == "function":
            return (yield)
        test = self._test.test if self._test else ""
        fixture = Fixture(Account(Party.FIXTURE, test, fixturedef.argname), request)
        self._interrupt(fixture.account)
        try:
            value = yield
            if value is not None and not is_the_runners(fixturedef.func):
                fixture.value = Root(fixturedef.argname, value)
            return value
        finally:
            self.fixtures[fixturedef] = fixture
            fixturedef.addfinalizer(partial(self._interrupt, fixture.account))
            self._resume(fixture.value)

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[object]) -> None:
        if (fixture := self.fixtures.pop(fixturedef, None)) is not None:
            self._end_fixture(fixture)

    @_guarded
    def _interrupt(self, ledger: Ledger, account: Account) -> None:
        self._interrupted.append(ledger.account)
        ledger.turn_to(account)

    @_guarded
    def _resume(self, ledger: Ledger, value: Root | None) -> None:
        ledger.turn_to(self._interrupted.pop(), value)

    @_guarded
    def _end_fixture(self, ledger: Ledger, fixture: Fixture) -> None:
        account, request = fixture.account, fixture.request
        if ledger.account is account:
            ledger.turn_to(Account(Party.RUNNER))
        if request.scope != "session":  # No test comes after that.
            if fixture.value is not None:
                ledger.picture.remove([fixture.value])
            if account.party is Party.FIXTURE and not self.is_rehearsing:
                self._pass_judgement(ledger, _Ending(account, account.net()), request.node)
        if self._interrupted and (resumed := self._interrupted.pop()).party is not Party.RUNNER:
            ledger.turn_to(resumed)

    @_guarded
    def _begin_import(self, ledger: Ledger, name: str) -> None:
        ledger.begin_import(name)

    @_guarded
    def _end_import(self, ledger: Ledger) -> None:
        ledger.end_import()

    # Judging

    def _pass_judgement(self, ledger: Ledger, ending: _Ending, node: Node) -> None:
        account, mode = ending.account, self._options.mode
        if not ending.net:
            return
        with warnings.catch_warnings(action="default"):
            allowed = allowed_by(node)
        # `setUpClass` keeps its things on its class, and `setup_module` in its module.
        own = vars(node).get("_obj") if account.party is Party.FIXTURE else None
        changes = [
            each
            for each in ending.net
            if not (
                each.holder is own or each.target in allowed or each.facet.is_routine(each.delta)
            )
        ]
        fixture, root = account.name or None, self._config.rootpath
        ending.leaks = [
            (change, leak_of(shown, node.nodeid, fixture, root))
            for change, shown in ledger.judge.leaks(changes, account).items()
        ]
        self._findings.leaks += (leak for _, leak in ending.leaks)
        if mode == "fail":
            self._unpunished += (leak for _, leak in ending.leaks if not leak["cache_fill"])
        elif mode == "restore" and ending.leaks:
            stuck = ledger.move(changes)
            ending.net = [each for each in ending.net if each in stuck or each not in changes]
            for difference, leak in ending.leaks:
                leak["restored"] = difference not in stuck

    # Running a test again

    def rehearse(
        self, ledger: Ledger, runs: Runs, next_item: Node | None, without: list[Difference]
    ) -> tuple[list[pytest.TestReport], Account]:
        """Run a test again with some changes put back, and then return to the present state."""
        ledger.turn_to(Account(Party.RUNNER))
        history, ledger.history = ledger.history, None
        stuck = ledger.move(without)
        self.is_rehearsing, self._ending = True, None
        try:
            reports = runs.again(next_item)
            if (ending := self.last_ending()) is None:
                raise RuntimeError("the test that was run again could not be watched")
            ledger.move(ending.net)
            return reports, ending.account
        finally:
            ledger.move([each for each in without if each not in stuck], forward=True)
            ledger.turn_to(Account(Party.RUNNER))
            self.is_rehearsing, ledger.history = False, history

    def last_ending(self) -> _Ending | None:
        """What the last test left changed, unless a fault got in the way."""
        return self._ending


def _before_wider_teardown(
    item: pytest.Item, following: Node | None, end: Callable[[], None]
) -> None:
    """Have `end` called between a test's own teardown and that of its class or module."""
    kept = following.listchain() if following else []
    for node in reversed(item.listchain()[:-1]):
        if node not in kept:
            try:
                return node.addfinalizer(end)
            except AssertionError:  # The test was skipped before this was set up.
                pass
