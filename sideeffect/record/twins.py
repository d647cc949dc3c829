"""The log of a generator of random numbers that other threads may be drawing from.

To wind such a generator back would give them the same numbers twice. So a dry run draws from a
twin, and the commit moves the real one on, unless another thread has drawn from it meanwhile.
"""

from collections.abc import Sequence

from sideeffect.graph.nodes import Node
from sideeffect.rules.holds import Claim, Holds
from sideeffect.rules.log import OvertakenError, Replay, State, StateLog, carry_out


class TwinLog(StateLog, Claim):
    """`first` and `last` are the twin's states before and after the call.

    Once others have made a commit of the call stale, it draws from the real generator, and those
    numbers stay drawn. That cannot be told from the draws of yet another thread.
    """

    __slots__ = ("draws", "first", "holds", "is_maker", "last", "twin")

    def __init__(self, target: object, node: Node, state: State, holds: Holds) -> None:
        super().__init__(target, node, True, state)
        self.holds = holds
        self.twin = holds.twins.get(id(target))
        self.draws: list[tuple[str, Sequence[object]]] | None = []
        """The calls that were made on the twin. None if any did more than draw."""
        self.is_maker = self.twin is None
        self.first: list[object] | None = None
        self.last: list[object] | None = None

    def in_use(self) -> object:
        """What the generator's own methods are to be called on."""
        return self.target if self.twin is None else self.twin

    def save(self, method: str, args: Sequence[object]) -> None:
        if not method:  # other code is given the real one
            self._use_the_real_one()
        elif self.copy is None and self.first is None:
            if self.twin is None and self.holds.is_contended and method in self.state.draws:
                return
            assert self.state.twin is not None
            self.twin = self.twin or self.state.twin(self.target)
            self.first = list(self.state.get(self.twin))
            self.holds.twins[id(self.target)] = self.twin
        if method not in self.state.draws or not all(type(size) is int for size in args):
            self.draws = None
        elif self.draws is not None:
            self.draws.append((method, args))

    def _use_the_real_one(self) -> None:
        if self.copy is None:
            self.copy = list(self.state.get(self.target))
        if self.twin is not None:
            carry_out(self.state.put(self.target, list(self.state.get(self.twin))))
            self.twin = self.first = None

    def undo(self) -> None:
        if self.copy is self.first:
            self.cancel_commit()
        else:
            super().undo()
        if self.is_maker:
            self.holds.twins.pop(id(self.target), None)
        elif self.first is not None:
            carry_out(self.state.put(self.twin, self.first))

    def observe(self) -> list[object]:
        state = super().observe()
        if self.copy is None and self.first is not None:
            return [state == self.first or object()]  # a new object differs from all that was seen
        return [] if self.copy is None and self.holds.is_contended else state

    def prepare_commit(self) -> None:
        if self.first is not None and self.last is not None and self.copy is None:
            if not self._move_on(self.first, self.last):
                raise OvertakenError(self)
            self.copy = self.first

    def _move_on(self, first: list[object], last: list[object]) -> bool:
        """Draw the same numbers again. To put a state would repeat what others draw meanwhile."""
        if list(self.state.get(self.target)) != first:
            return False
        if self.draws is None:
            carry_out(self.state.put(self.target, last))
            return True
        carry_out(self.state.put(self.twin, first))
        for name, args in self.draws:
            draw = getattr(type(self.twin), name)  # a subclass's own methods are passed over
            try:
                if draw(self.twin, *args) != draw(self.target, *args):
                    return False
            except (TypeError, ValueError, OverflowError):  # as it did in the dry run
                continue
        return True

    def cancel_commit(self) -> None:
        """If another thread has drawn since, all stays drawn."""
        if self.first is not None and self.copy is self.first:
            if list(self.state.get(self.target)) == self.last:
                carry_out(self.state.put(self.target, self.first))
            self.copy = None

    def final_state(self) -> Replay:
        if self.copy is not None:
            return super().final_state()
        if self.first is None:
            return ()
        self.last = list(self.state.get(self.twin))
        return ((self.prepare_commit,),)
