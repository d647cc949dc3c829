"""`--sideeffect-why`: finds the change that makes one test fail, by putting changes back."""

import os
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from difflib import get_close_matches
from functools import partial
from tempfile import TemporaryDirectory

import pytest

from sideeffect.plugin.accounts import Account, Chain, Party, chains, since
from sideeffect.plugin.findings import Findings, leak_of
from sideeffect.plugin.ledger import Ledger
from sideeffect.plugin.reruns import Runs
from sideeffect.plugin.summary import change_of
from sideeffect.plugin.watcher import Watcher, Wrapper
from sideeffect.snapshot import Difference
from sideeffect.snapshot.restoring import obstacles

_MOST_CAUSES = 4
_ONE_BY_ONE = 4
"""The last changes to a target are tried one by one, as any of them may have put it right."""
_ALONE = {
    0: "It passes alone, but no change that was seen explains why it fails here. The cause may be "
    "in a file, in a package that is not watched, or in what collecting other tests did.",
    1: "It fails alone too, so no earlier test's change to memory is the cause.",
}


def _failure(reports: Sequence[pytest.TestReport]) -> object:
    """What tells one way of failing from another, or None. Leaks are not failures here."""
    for report in reports:
        if report.failed and not (report.when == "teardown" and type(report.longrepr) is str):
            crash = getattr(report.longrepr, "reprcrash", None)
            return report.when, crash and (crash.path, crash.lineno)
    return None


class Inquiry:
    """Runs the named test in its turn and, if it fails, again until the cause is known."""

    def __init__(self, watcher: Watcher, node_id: str, findings: Findings) -> None:
        self._watcher = watcher
        self._node_id = node_id
        self._findings = findings
        self._environment = dict(os.environ)
        self._unexplained: pytest.Item | None = None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        known = [item.nodeid for item in session.items]
        if self._node_id in known or session.testsfailed or hasattr(session.config, "workerinput"):
            return
        close = [each for each in known if self._node_id in each][:3]
        close = close or get_close_matches(self._node_id, known, 1)
        hint = f". Did you mean {' or '.join(close)}?" if close else ""
        raise pytest.UsageError(
            f"--sideeffect-why: {self._node_id} is not a test of this run{hint}"
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        if item.nodeid != self._node_id or self._findings.verdict:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        runs, earlier = Runs(item), set(self._watcher.fixtures)
        # What the test sets up is made anew in each run, as the cause may act through it.
        fresh = _Teardown(self._watcher, earlier)
        item.config.pluginmanager.register(fresh)
        try:
            reports = runs.run(item.parent)
            self._explain(item, runs, _failure(reports))
        finally:
            item.config.pluginmanager.unregister(fresh)
        _tear_down(item, nextitem, reports)
        for report in reports:
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _explain(self, item: pytest.Item, runs: Runs, failure: object) -> None:
        watcher, verdict = self._watcher, self._findings.verdict
        if failure is None:
            verdict.append("It did not fail in this run. Run the tests in the order that fails.")
            return
        try:
            if (ledger := watcher.ledger) is None or (ending := watcher.last_ending()) is None:
                raise RuntimeError("the test could not be watched")
            search = _Search(watcher, ledger, runs, item, failure)
            stuck = ledger.move(ending.net)
            try:
                self._conclude(search, item)
            finally:
                ledger.move([each for each in ending.net if each not in stuck], forward=True)
        except pytest.exit.Exception:
            raise
        except Exception as error:
            watcher.note_fault(error)
            verdict[:] = ["The search for the cause met a fault of sideeffect's own."]

    def _conclude(self, search: "_Search", item: pytest.Item) -> None:
        verdict = self._findings.verdict
        if not search.fails_without([]):
            verdict.append(
                "It did not fail in the same way when it was run again from the same state. It may "
                "depend on time or chance, or on something outside memory that it changes itself."
            )
            return
        causes = search.causes()
        if not causes:
            self._unexplained = item
            verdict += [f"This could not be put back: {each}" for each in search.stuck()[:5]]
            return
        for number, (step, account) in enumerate(causes):
            step.stack = account.stacks.get(step.target, ())
            name = account.name if account.party is Party.FIXTURE else None
            leak = leak_of(step, account.test, name, item.config.rootpath)
            if number == 0:
                self._findings.why = leak
            else:
                verdict.append(f"It takes this too: {change_of(leak)}, by {account.test}")
            if account.party is Party.IMPORT:
                verdict.append(f"That test made the change by importing {account.name}.")
        verdict.append(f"That was found in {search.count} more runs of this test.")

    @pytest.hookimpl
    def pytest_sessionfinish(self) -> None:
        """The fixtures have been torn down by now, so a new process can have what they held."""
        if self._unexplained is not None:
            status = _run_alone(self._unexplained, self._environment)
            unknown = f"No change that was seen explains it. Alone, pytest ends with {status}."
            self._findings.verdict.insert(0, _ALONE.get(status, unknown))


class _Teardown:
    """Tears down, with a test, the wider fixtures that it was the first to need, if it fails."""

    def __init__(self, watcher: Watcher, earlier: set[pytest.FixtureDef[object]]) -> None:
        self._watcher = watcher
        self._earlier = earlier
        self._has_failed = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        report = yield
        self._has_failed |= report.failed
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self) -> None:
        for definition, fixture in reversed(list(self._watcher.fixtures.items())):
            if self._has_failed and definition not in self._earlier:
                definition.finish(fixture.request)  # type: ignore[arg-type]


def _tear_down(
    item: pytest.Item, nextitem: pytest.Item | None, reports: list[pytest.TestReport]
) -> None:
    """Tear down the class, module and session, which were kept for the search, as need be."""
    capture = item.config.pluginmanager.get_plugin("capturemanager")
    with capture.item_capture("teardown", item) if capture else nullcontext():
        call = pytest.CallInfo.from_call(
            lambda: item.session._setupstate.teardown_exact(nextitem),
            "teardown",
            reraise=(pytest.exit.Exception, KeyboardInterrupt),
        )
    if call.excinfo is not None and not reports[-1].failed:
        reports[-1] = pytest.TestReport.from_item_and_call(item, call)


class _Search:
    """Bisects over the changes made before a test. Each trial runs that test once."""

    def __init__(
        self, watcher: Watcher, ledger: Ledger, runs: Runs, item: pytest.Item, failure: object
    ) -> None:
        self._rehearse = partial(watcher.rehearse, ledger, runs, item.parent)
        self._failure = failure
        self._accounts = dict(ledger.history or {})
        self._test = item.nodeid
        self._needed = {
            fixture.account
            for fixture in watcher.fixtures.values()
            if fixture.account.name in getattr(item, "fixturenames", ())
        }
        self.count = 0

    def _outcome(self, without: Sequence[Chain]) -> object:
        self.count += 1
        reports, _ = self._rehearse([each for chain in without for each in since(chain)])
        return _failure(reports)

    def fails_without(self, without: Sequence[Chain]) -> bool:
        """Another way of failing does not count: a state that is half put back may cause one."""
        return self._outcome(without) == self._failure

    def _suspects(self, parties: set[Party]) -> list[Chain]:
        """Of each chain, the steps by those parties since the last one that has to stay."""
        steps = [step for step, account in self._accounts.items() if account.test != self._test]
        found = []
        for chain in chains(steps):
            accounts = map(self._accounts.__getitem__, chain)
            stays = [each.party not in parties or each in self._needed for each in accounts]
            rest = chain[max((at + 1 for at, fixed in enumerate(stays) if fixed), default=0) :]
            found += [rest] if rest and since(rest) else []
        return sorted(found, key=lambda chain: not all(step.listed for step in chain))

    def stuck(self) -> list[Difference]:
        """The changes that no trial could put back."""
        suspects = self._suspects({Party.TEST, Party.FIXTURE})
        found = obstacles(each for chain in suspects for each in since(chain) if each.listed)
        return [obstacle.difference for obstacle in found]

    def causes(self) -> list[tuple[Difference, Account]]:
        """The changes that together make the test fail, the latest first. Imports are tried last,
        since a module whose work is put back is not imported again."""
        earlier: list[Chain] = []
        for parties in ({Party.TEST, Party.FIXTURE}, {Party.TEST, Party.FIXTURE, Party.IMPORT}):
            suspects = self._suspects(parties)
            if suspects != earlier and self._outcome(suspects) is None:
                needed = self._needed_of(suspects)
                others = [chain for chain in suspects if chain not in needed]
                steps = [self._step_to_blame(chain, others) for chain in needed]
                return [(step, self._accounts[step]) for step in steps]
            earlier = suspects
        return []

    def _needed_of(self, suspects: list[Chain]) -> list[Chain]:
        """The shortest run of suspects that fails ends in a cause. Any other is before that."""
        needed: list[Chain] = []
        end = len(suspects)

        def fails_with_first(count: int) -> bool:
            return self.fails_without([each for each in suspects[count:] if each not in needed])

        while end and len(needed) < _MOST_CAUSES and not (needed and fails_with_first(0)):
            end = _first(fails_with_first, 1, end) - 1
            needed.append(suspects[end])
        return needed

    def _step_to_blame(self, chain: Chain, others: list[Chain]) -> Difference:
        """The step since which a target has been such that the test fails."""

        def fails_with_first(count: int) -> bool:
            return self.fails_without([*others, chain[count:]])

        end = len(chain)
        while end > max(1, len(chain) - _ONE_BY_ONE):
            if not fails_with_first(end - 1):
                return chain[end - 1]
            end -= 1
        return chain[_first(fails_with_first, 1, end) - 1]


def _first(holds: Callable[[int], bool], low: int, high: int) -> int:
    """The least number from `low` of which something holds. It is known to hold of `high`."""
    return bisect_left(range(high), True, low, key=holds)


def _run_alone(item: pytest.Item, environment: dict[str, str]) -> int:
    """The exit status of a new process that has this run's options, and only this test."""
    config = item.config
    paths = set(config.getoption("file_or_dir") or ())
    options = [each for each in map(str, config.invocation_params.args) if each not in paths]
    with TemporaryDirectory() as folder:
        # These would write over this run's files, or run more than the test.
        overrides = {
            "sideeffect": ["--sideeffect=off"],
            "basetemp": [f"--basetemp={os.path.join(folder, 'temp')}"],
            "xmlpath": [f"--junitxml={os.path.join(folder, 'junit.xml')}"],
            "lf": ["-o", f"cache_dir={os.path.join(folder, 'cache')}"],
            "no_cov": ["--no-cov"],
            "numprocesses": ["-n0"],
        }
        options += (o for name, each in overrides.items() if name in config.option for o in each)
        test = f"{item.path}::{item.nodeid.partition('::')[2]}"
        return subprocess.run(
            [sys.executable, "-m", "pytest", *options, test],
            cwd=config.invocation_params.dir,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        ).returncode
