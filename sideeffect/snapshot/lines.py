"""Finds the line of the user's code that made each difference, by checking between lines.

A change that shows up between two checks was made on the calls that were on the stack all that
time. So a skipped check costs depth, down to no line at all, and never gives a wrong line.
"""

import builtins
import dis
import os
import re
from _thread import _count as count_threads
from collections.abc import Iterator
from functools import reduce
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from sys import _getframe
from threading import Lock, get_ident
from time import process_time_ns, thread_time_ns
from types import CodeType, FrameType
from typing import NamedTuple, Self

from sideeffect.graph.location import CallStack, Location, is_generated
from sideeffect.snapshot.audit import listen, stop_listening
from sideeffect.snapshot.chunks import Chunk
from sideeffect.snapshot.containers import spliced
from sideeffect.snapshot.differences import Difference
from sideeffect.snapshot.facets import WHOLE, Facet
from sideeffect.snapshot.line_events import Events, start_events
from sideeffect.snapshot.picture import Changed, Picture
from sideeffect.snapshot.release import Releases

globals()["__builtins__"] = vars(builtins).copy()  # The call may patch the real ones.

_FIRST_RUNS = 2
_FOR_FIRST_RUNS = 1_500_000
"""References to compare on lines' first runs, beyond the picture twice. The near part has as many
again."""
_FOR_LATER_RUNS = 800_000
_ALWAYS = 6_000
"""The references nearest the arguments, which every check compares."""
_EVENT_COST = 300
_REFERENCES_PER_EVENT = 25
"""What an event of no interest costs under `sys.settrace`."""
_HERE = os.path.dirname(__file__)
_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_NEW_THREADS = dict.fromkeys(
    ("_thread.start_new_thread", "_thread.start_joinable_thread"),
    lambda lines, *_: lines.note_other_thread(),
)

Position = tuple[tuple[CodeType, int], ...]
"""The user's frames on a stack, each as its code and line, outermost first."""


class _Span(NamedTuple):
    """Where a thread has been since the last check."""

    position: Position = ()
    is_first_run: bool = False


class _Sighting(NamedTuple):
    """A change, found by the check with a `number`. Other threads had run if it was `crowded`."""

    number: int
    position: Position
    crowded: bool


class _Tier:
    """Some chunks, and the references that checks of them may still compare."""

    def __init__(self, chunks: list[Chunk], budget: int) -> None:
        self.chunks = chunks
        self.weight = sum(chunk.weight for chunk in chunks)
        self.budget = self._whole = budget + 2 * self.weight
        self.was_skipped = False

    def afford(self, is_outermost: bool) -> list[Chunk]:
        """Half of the budget is kept for the lines of the outermost function."""
        if self.budget - self.weight < (0 if is_outermost else self._whole // 2):
            self.was_skipped = True
            return []
        self.budget -= self.weight
        return self.chunks


def _common(one: Position, other: Position) -> Position:
    for depth, (here, there) in enumerate(zip(one, other, strict=False)):
        if here[0] is not there[0] or here[1] != there[1]:
            return one[:depth]
    return one[: len(other)]


def _same_line(one: Position, other: Position) -> bool:
    if not (one and other):
        return False
    (code, line), (other_code, other_line) = one[-1], other[-1]
    return line == other_line and code.co_filename == other_code.co_filename


def _stack(position: Position) -> CallStack:
    return tuple(
        Location(code.co_filename, line, function=code.co_qualname)
        for code, line in reversed(position)
    )


class _Crowd:
    """Tells whether other threads have used the processor since it was last asked."""

    def __init__(self) -> None:
        self._last = self._read()
        self.was_heard = False
        """A thread may come and go on another core before its time has been counted."""

    def _read(self) -> tuple[int, int, int, int]:
        before, everyone, after = thread_time_ns(), process_time_ns(), thread_time_ns()
        return get_ident(), count_threads(), everyone - after, everyone - before

    def has_moved(self) -> bool:
        (thread, threads, _, at_most), self._last = self._last, self._read()
        was_heard, self.was_heard = self.was_heard, False
        return was_heard or (thread, threads) != self._last[:2] or self._last[2] > at_most


class Lines:
    """Follows the user's lines while it is entered. Then `differences` gives each its `stack`.

    The user's code is that of the picture's scope, and of the file `home`. `running` is a frame
    that has already begun, and whose lines count too. `budget` is the references that it may
    compare on lines' first runs. Given `chunks`, it checks only those, and lets go of nothing.
    """

    def __init__(
        self,
        picture: Picture,
        home: str = "",
        running: FrameType | None = None,
        *,
        chunks: list[Chunk] | None = None,
        budget: int = _FOR_FIRST_RUNS,
    ) -> None:
        self._picture = picture
        self._home = home
        self._thread = get_ident()
        self._running = running
        self._chunks = chunks
        chunks = picture.chunks if chunks is None else chunks
        self._near = _Tier([chunk for chunk in chunks if chunk.near], budget)
        self._far = _Tier([chunk for chunk in chunks if not chunk.near], budget)
        self._always = list(_nearest(self._near.chunks))
        self._spare = _FOR_LATER_RUNS
        self._events: Events | None = None
        self._lock = Lock()
        self._crowd = _Crowd()
        self._codes: dict[int, tuple[CodeType, bool]] = {}
        self._outer: set[tuple[int, int]] = set()
        self._runs: dict[tuple[int, int], int] = {}
        self._muted: dict[int, CodeType] = {}
        self._spans: dict[int, _Span] = {}
        self._history: list[_Sighting] = []
        self._checked: dict[Chunk, int] = {}
        self._changed: Changed = {}
        self._sightings: dict[tuple[int, Facet], dict[str, _Sighting]] = {}
        self._is_lost = False
        self._has_gaps = False
        self.patience = budget // _REFERENCES_PER_EVENT
        self._releases = Releases(picture, self._changed)
        self.entry: CodeType | None = None
        """The code that is about to be called, if no other runs before it."""
        self.order: dict[Difference, int] = {}
        """For each difference, the number of the check that last found a change to it."""

    def __enter__(self) -> Self:
        running, self._running = self._running, None
        frame = _getframe(1) if running is None else running.f_back
        while frame is not None:
            self._outer.add((id(frame), id(frame.f_code)))
            frame = frame.f_back
        self._crowd.has_moved()  # so that it counts from now
        listen(self, _NEW_THREADS)
        self._events = start_events(self, running)
        self._has_gaps = self._events is None
        return self

    def __exit__(self, *_: object) -> None:
        events, self._events = self._events, None
        if events is not None:
            events.stop()
        stop_listening(self)

    @property
    def checks(self) -> int:
        """How many there have been."""
        return len(self._history)

    @property
    def is_exact(self) -> bool:
        """Whether everything was checked after each line's first runs."""
        return not (self._has_gaps or self._near.was_skipped or self._far.was_skipped)

    def stack_at(self, frame: FrameType | None) -> CallStack:
        """The user's lines on the stack of a frame."""
        return _stack(self._position(frame))

    # Events

    def is_users(self, frame: FrameType) -> bool:
        code = frame.f_code
        known = self._codes.get(id(code))
        if known is None:
            known = self._codes[id(code)] = code, self._is_users(code.co_filename, frame.f_globals)
        return known[1]

    def _is_users(self, file: str, space: dict[str, object]) -> bool:
        """Not what a template or a decorator has generated, which has no lines to show."""
        name = space.get("__name__")
        if file == self._home:
            return True
        if file.startswith("<") and (
            name != "__main__" or file == "<string>" or is_generated(file)
        ):
            return False
        is_in_scope = type(name) is str and self._picture.scope.has_globals(space)
        return is_in_scope and not file.startswith(_HERE)

    def _frames(self, frame: FrameType | None) -> Iterator[FrameType]:
        while frame is not None and (id(frame), id(frame.f_code)) not in self._outer:
            yield frame
            frame = frame.f_back

    def _position(self, frame: FrameType | None) -> Position:
        users = filter(self.is_users, self._frames(frame))
        return tuple((each.f_code, each.f_lineno or 0) for each in users)[::-1]

    def note_other_thread(self) -> None:
        self._crowd.was_heard = True

    def hear(self, frame: FrameType, point: int, leaves: bool) -> bool:
        if not self._lock.acquire(blocking=False):  # another thread is at it
            self._spans[get_ident()] = _Span()
            return True
        try:
            return self._events is None or self._hear(frame, point, leaves)
        except Exception:  # out of stack or of memory, which must not reach the program
            self._is_lost = True
            return True
        finally:
            self._lock.release()

    def _hear(self, frame: FrameType, point: int, leaves: bool) -> bool:
        code, thread = frame.f_code, get_ident()
        runs = self._runs[id(code), point] = self._runs.get((id(code), point), 0) + 1
        is_first_run = runs <= _FIRST_RUNS
        position = self._position(frame.f_back if leaves else frame)
        span = self._spans.get(thread, _Span())
        shared = _common(span.position, position)
        if not is_first_run:
            self._spare -= _EVENT_COST + 20 * len(position)
        goes_on = is_first_run or self._spare > 0
        if _same_line(shared, position) and _same_line(shared, span.position):
            position, is_first_run = shared, is_first_run or span.is_first_run
        elif not (goes_on or span.is_first_run):
            position = shared
        elif not self._is_the_start(frame):
            self._check(span, self._affordable(span, is_first_run, len(shared) == 0))
        self._spans[thread] = _Span(self._heard(position, code, goes_on), is_first_run)
        return goes_on

    def _is_the_start(self, frame: FrameType) -> bool:
        """Whether nothing at all can have run before this event, so that it needs no check."""
        if frame.f_code is not self.entry:
            return False
        caller = frame.f_back
        is_called_by_us = caller is not None and (id(caller), id(caller.f_code)) in self._outer
        return len(self._runs) == 1 and not self._spans and is_called_by_us

    def _heard(self, position: Position, code: CodeType, goes_on: bool) -> Position:
        """As much of a position as cannot change without an event."""
        if goes_on:
            loud = [self._muted.pop(id(each)) for each, _ in position if id(each) in self._muted]
            if loud and self._events is not None:
                self._events.unmute(loud)
            return position
        self._muted[id(code)] = code
        depths = (depth for depth, (each, _) in enumerate(position) if id(each) in self._muted)
        return position[: next(depths, len(position))]

    def anchor(self, frame: FrameType) -> FrameType | None:
        self._has_gaps = True
        frames = list(self._frames(frame))[::-1]
        users = [at for at, each in enumerate(frames) if self.is_users(each)]
        span = self._spans.get(get_ident(), _Span())
        for depth in range(len(_common(span.position, self._position(frame))), 0, -1):
            caller, *inner = frames[users[depth - 1] :]
            if inner and _ends_with_its_line(inner[0], caller):
                self._spans[get_ident()] = span._replace(position=span.position[:depth])
                return inner[0]
        return None

    def lose_track(self) -> None:
        self._spans[get_ident()] = _Span()

    # Checks

    def _affordable(self, span: _Span, is_first_run: bool, is_outermost: bool) -> list[Chunk]:
        if is_first_run or span.is_first_run:
            near = self._near.afford(is_outermost) or self._always
            return near + self._far.afford(is_outermost)
        self._spare -= sum(chunk.weight for chunk in self._always)
        return self._always

    def _check(self, span: _Span, chunks: list[Chunk], is_last: bool = False) -> None:
        """What finalizers change is the work of the line that dropped their objects."""
        self._compare(span, chunks)
        if self._releases.release(is_last):
            self._compare(span, chunks)

    def _compare(self, span: _Span, chunks: list[Chunk]) -> None:
        position = () if self._is_lost else span.position
        self._is_lost = False
        self._history.append(_Sighting(len(self._history), position, self._crowd.has_moved()))
        for chunk in chunks:
            if chunk.facet.per_thread and get_ident() != self._thread:
                continue
            then = self._changed.get(chunk, chunk.reading)
            now = chunk.facet.reread(chunk.objects, then)
            if now is not then:
                self._changed[chunk] = now
                self._note(chunk, chunk.changed(then, now))
            self._checked[chunk] = len(self._history)

    def _note(
        self, chunk: Chunk, changed: Iterator[tuple[object, list[object], list[object]]]
    ) -> None:
        since = self._history[self._checked.get(chunk, 0) :]
        position = reduce(_common, (each.position for each in since))
        sighting = _Sighting(since[-1].number, position, any(each.crowded for each in since))
        dropped: list[object] = []
        for owner, old, new in changed:
            self._spare -= _EVENT_COST + len(new)
            seen = self._sightings.setdefault((id(owner), chunk.facet), {})
            for delta in chunk.facet.compare(owner, old, new):
                seen[delta.step] = self._better(seen.get(delta.step), sighting)
                is_whole = delta.part is WHOLE
                dropped += spliced(old, new)[1] if is_whole else (delta.key, delta.old)
        if self._chunks is None:
            self._releases.note(dropped)

    def _better(self, earlier: _Sighting | None, later: _Sighting) -> _Sighting:
        """A line of a long loop that was seen to change a place keeps it as the loop goes on."""
        if earlier is None or len(earlier.position) <= len(later.position):
            return later
        code, line = earlier.position[-1]
        went_on = self._runs.get((id(code), line), 0) > _FIRST_RUNS
        is_within = _common(earlier.position, later.position) == later.position
        return earlier if went_on and is_within else later

    # The end

    def differences(self) -> list[Difference]:
        """How things differ from the picture now, in the order in which they came about."""
        with self._lock:
            self._check(
                self._spans.get(get_ident(), _Span()), self._chunks or self._picture.chunks, True
            )
        found = self._picture.differences(self.changed)
        for difference in found:
            sighting = self._sighting_of(difference)
            self.order[difference] = self.checks if sighting is None else sighting.number
            if sighting and sighting.position:
                if not sighting.crowded or _mentions(sighting.position, difference):
                    difference.stack = _stack(sighting.position)
        return sorted(found, key=self.order.__getitem__)

    @property
    def changed(self) -> Changed:
        """What the last check has found, for `Picture.update`."""
        chunks = self._chunks or self._picture.chunks
        return {each: self._changed[each] for each in chunks if each in self._changed}

    def _sighting_of(self, difference: Difference) -> _Sighting | None:
        seen = self._sightings.get((id(difference.owner), difference.facet), {})
        if difference.delta.step:
            return seen.get(difference.delta.step) or seen.get("")
        return max(seen.values(), key=lambda sighting: sighting.number, default=None)


def _nearest(chunks: list[Chunk]) -> Iterator[Chunk]:
    room = _ALWAYS
    for chunk in chunks:
        if chunk.weight <= room:
            room -= chunk.weight
            yield chunk


def _ends_with_its_line(frame: FrameType, caller: FrameType) -> bool:
    """Whether the caller runs no other line before the frame ends. A generator may outlast many."""
    code = frame.f_code
    if not code.co_flags & _RESUMABLE:
        return True
    is_its_own = any(each is code for each in caller.f_code.co_consts)
    running = (
        each for each in dis.get_instructions(caller.f_code) if each.offset <= caller.f_lasti
    )
    *_, last = running
    is_consumed_by_a_call = "CALL" in last.opname and code.co_firstlineno == caller.f_lineno
    return is_its_own and code.co_name == "<genexpr>" and is_consumed_by_a_call


def _mentions(position: Position, difference: Difference) -> bool:
    """Whether a line names some part of a path: the evidence needed if other threads have run."""
    code, line = position[-1]
    words = set()
    for each in dis.get_instructions(code):
        if each.positions is not None and each.positions.lineno == line:
            named = each.argval if type(each.argval) is tuple else (each.argval,)
            words |= {name for name in named if type(name) is str}
    return not words.isdisjoint(set(re.findall(r"\w+", difference.target)) - {"self"})
