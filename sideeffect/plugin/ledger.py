"""The ledger keeps one picture of the project, and charges each change to whoever was running."""

import builtins
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from sideeffect.graph.nodes import MISSING
from sideeffect.libraries import CATALOG
from sideeffect.libraries.process import MODULES
from sideeffect.plugin.accounts import Account, Party
from sideeffect.plugin.judge import Judge
from sideeffect.plugin.options import Patterns
from sideeffect.plugin.project import Project
from sideeffect.snapshot import Difference, Root
from sideeffect.snapshot.facets import WHOLE
from sideeffect.snapshot.objects import Settings
from sideeffect.snapshot.picture import Changed
from sideeffect.snapshot.standing import StandingPicture

if TYPE_CHECKING:
    from sideeffect.snapshot.lines import Lines

globals()["__builtins__"] = vars(builtins).copy()  # A test may patch the real ones.

Follow = Callable[[StandingPicture], "Lines"]
"""What follows the lines of tests and fixtures."""
_modules = sys.modules


class Ledger:
    """With `keeps_history`, `history` has every change and its account, in order.

    A turn ends with an update of the picture. An import interrupts a turn without one, so that the
    picture keeps alive as little as it can of what a running test has made.
    """

    def __init__(self, project: Project, ignored: Patterns, keeps_history: bool) -> None:
        self._project = project
        self._ignored = ignored
        self.picture = StandingPicture(CATALOG.complete(), project, process=True, ignored=ignored)
        self.picture.add(*project.new_roots())
        self.judge = Judge(self.picture, ignored)
        self.history: dict[Difference, Account] | None = {} if keeps_history else None
        self.follow: Follow | None = None
        self.account = Account(Party.RUNNER)
        self.is_settled = False
        """Whether the picture is known to be up to date, so that the next turn needs no check."""
        facets = (chunk.facet for chunk in self.picture.chunks)
        self._of_modules = [f for f in facets if type(f) is Settings and f.setting is MODULES]
        self._lines: Lines | None = None
        self._changed: Changed = {}
        self._steps: dict[Difference, Account] = {}
        self._interrupted: tuple[Account, set[str]] | None = None
        self._imported: set[str] = set()

    def turn_to(self, account: Account, value: Root | None = None) -> None:
        """Charge what has changed to the present account, and what follows to this one.

        The picture takes in a fixture's `value`.
        """
        self.stop_following()
        if not self.is_settled:
            self._settle()
        if value is not None:
            self.picture.add([value])
        self.account, self.is_settled = account, False
        if self.follow is not None and account.party in (Party.TEST, Party.FIXTURE):
            self._lines = self.follow(self.picture).__enter__()

    def _settle(self) -> None:
        picture, was_interrupted = self.picture, bool(self._steps)
        self._charge(picture.check())
        changed, steps, imported = self._changed, self._steps, self._imported
        self._changed, self._steps, self._imported = {}, {}, set()
        if was_interrupted:  # What has come back to where it was is no change, whoever did what.
            left = {each.slot for each in picture.differences(changed)}
            left |= {(*slot[:2], WHOLE) for slot in left}
            steps = {step: account for step, account in steps.items() if step.slot in left}
        for step, account in steps.items():
            is_new_module = step.facet in self._of_modules and step.delta.old is MISSING
            if not (is_new_module and step.delta.key in imported):
                account.steps.append(step)
                if self.history is not None:
                    self.history[step] = account
        picture.update(changed)
        if imported or any(chunk.facet in self._of_modules for chunk in changed):
            picture.remove(self._project.lost_roots())
            self._take_in_modules()

    def _charge(self, changed: Changed) -> None:
        if not (changed or self._changed):
            return
        found = self.picture.differences_between(self._changed, changed)
        self._steps |= {each: self.account for each in found if each.target not in self._ignored}
        self._changed = changed

    def begin_import(self, name: str) -> None:
        self._charge(self.picture.check(but=self._of_modules))
        self._interrupted = self.account, set(_modules)
        self.account, self.is_settled = Account(Party.IMPORT, self.account.test, name), False

    def end_import(self) -> None:
        if self._interrupted is not None:
            self._charge(self.picture.check(but=self._of_modules))
            (self.account, earlier), self._interrupted = self._interrupted, None
            self._imported |= _modules.keys() - earlier
            self._take_in_modules()

    def _take_in_modules(self) -> None:
        """Add the modules that have been imported meanwhile, as they are now."""
        if groups := list(filter(None, self._project.new_roots())):
            self.picture.add(*groups)
            self.account.is_exact = False

    def stop_following(self) -> None:
        lines, self._lines = self._lines, None
        if lines is not None:
            lines.__exit__(None, None, None)
            found = lines.differences()
            self.account.stacks.update({each.target: each.stack for each in found if each.stack})
            self.account.is_exact &= lines.is_exact

    def move(self, differences: Sequence[Difference], *, forward: bool = False) -> set[Difference]:
        """Put some differences back, or make them again. Returns those that would not move."""
        # Only a report goes without the code generator, and that moves nothing.
        from sideeffect.snapshot.restoring import restore

        self.is_settled = False
        left = restore(differences, self.picture.registry, forward=forward) if differences else []
        return {obstacle.difference for obstacle in left}
