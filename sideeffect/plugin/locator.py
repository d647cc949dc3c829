"""`--sideeffect-lines`: finds the line of each leak, if need be by running its test again."""

import builtins

import pytest

from sideeffect.plugin.findings import locate
from sideeffect.plugin.options import Options
from sideeffect.plugin.reruns import Runs
from sideeffect.plugin.watcher import Watcher, Wrapper
from sideeffect.snapshot import Origin
from sideeffect.snapshot.lines import Lines
from sideeffect.snapshot.restoring import obstacles
from sideeffect.snapshot.standing import StandingPicture

globals()["__builtins__"] = vars(builtins).copy()  # A test may patch the real ones.

_FOR_A_FIRST_RUN = 400_000
"""The references that `Lines` may compare in a test that is not yet known to leak."""
_FOR_A_RERUN = 30_000_000


class Locator:
    """It has the watcher follow the lines of every test, and looks closer where that gave out."""

    def __init__(self, watcher: Watcher, options: Options) -> None:
        self._watcher = watcher
        self._options = options
        watcher.follow = lambda each: Lines(each, chunks=each.chunks, budget=_FOR_A_FIRST_RUN)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Wrapper:
        runs = Runs(item)
        result = yield
        try:
            if not (item.session.shouldfail or item.session.shouldstop):
                self._look_closer(runs, item, nextitem)
        except pytest.exit.Exception:
            raise
        except Exception as error:
            self._watcher.note_fault(error)
        return result

    def _look_closer(self, runs: Runs, item: pytest.Item, next_item: pytest.Item | None) -> None:
        """Run a leaking test again from its old state, and check only what it has changed."""
        ledger, ending = self._watcher.ledger, self._watcher.last_ending()
        if ledger is None or ending is None or ending.account.is_exact:
            return
        if all(leak["cache_fill"] for _, leak in ending.leaks) and self._options.why is None:
            return
        if not ending.leaks or obstacles(each for each in ending.net if each.listed):
            return
        owners = {id(each.owner) for each, _ in ending.leaks}
        in_fixture = any(each.place.root.origin is Origin.ARGUMENT for each, _ in ending.leaks)

        def follow(picture: StandingPicture) -> Lines:
            return Lines(picture, chunks=picture.narrowed(owners, in_fixture), budget=_FOR_A_RERUN)

        usual, ledger.follow = ledger.follow, follow
        try:
            _, account = self._watcher.rehearse(ledger, runs, next_item, ending.net)
        finally:
            ledger.follow = usual
        ending.account.stacks.update(account.stacks)
        for _, leak in ending.leaks:
            locate(leak, account.stacks.get(leak["target"], ()), item.config.rootpath)
