"""Applying what a callee does to the objects that one call passes."""

from __future__ import annotations

from sideeffect.analysis.engine import attributes, containers, exhaustion, native_calls, overwrites
from sideeffect.analysis.engine.digests import Digest, in_brief
from sideeffect.analysis.engine.state import UNKNOWN_CALLEE, Frame, Gap, Write
from sideeffect.analysis.results import CALLBACK
from sideeffect.analysis.source.values import (
    ADDED,
    SOURCE,
    UNTYPED,
    Atom,
    Bound,
    New,
    Old,
    Place,
    Super,
    Value,
    union,
)
from sideeffect.graph.location import CallStack
from sideeffect.record.kinds import Kind

MAX_INHERITED = 200
"""The most effects that a caller takes from a callee. If there are more, it is `unknown`."""
_INHERITED_IF_UNKNOWN = 3
_REPEATABLE = (list, tuple, dict, set, frozenset)


class Application:
    """A digest, put in terms of one call's arguments."""

    def __init__(self, f: Frame, digest: Digest, given: dict[str, Value]) -> None:
        self.f, self.digest, self.given = f, digest, given
        self.places: dict[Place, Value] = {}
        self.copies: dict[New, New] = {}
        self.unfilled: list[New] = []

    def run(self) -> Value:
        f, digest = self.f, self.digest
        if digest.gaps or f.state.gaps:
            result = self.value(in_brief(digest.result))
        else:
            for place, shadow in digest.shadows.items():
                self._fill(self.at(place), shadow)
            result = self.value(digest.result)
        while self.unfilled:
            original = self.unfilled.pop()
            f.making = self.copies[original]
            self._fill((f.making,), original)
            f.making = None
        self.places.clear()
        limit = _INHERITED_IF_UNKNOWN if digest.gaps or f.state.gaps else MAX_INHERITED
        for count, (write, chain) in enumerate(digest.writes.items()):
            if count == limit:
                if limit == MAX_INHERITED:
                    f.unknown(f"{write.location.function}()", f"it has over {limit} effects")
                break
            self._write(write, (*chain, f.location))
        for gap, chain in digest.gaps.items():
            if not f.state.gaps and not digest.hopeless:
                blamed = union([self.given.get(root.step, ()) for root in digest.open])
                f.blame(tuple(f.reachable(blamed)))
            reason = UNKNOWN_CALLEE if gap.reason == CALLBACK else gap.reason
            f.add_gap(
                Gap(gap.call, reason, gap.location, not digest.hopeless), (*chain, f.location)
            )
            break
        for gap, chain in digest.guesses.items():
            f.guess(gap, (*chain, f.location))
        for root in digest.open:
            for atom in self.given.get(root.step, ()):
                if type(atom) is Old:
                    f.assume(atom)
        f.state.steps += len(digest.writes) + len(self.copies)
        return result

    def _write(self, write: Write, chain: CallStack) -> None:
        f = self.f
        if write.place.kind != "param" and not self._may_be_rebound(write.place):
            f.record(write, chain)
            return
        atoms = self.at(write.place)
        f.state.spend(len(atoms))
        for atom in atoms:
            if write.method == exhaustion.BY_NAME and type(atom) is Old:
                if not containers.is_iterator(f, atom):
                    containers.note_loop(f, atom, write.location, chain)
                    continue
            elif write.method == "__next__" and containers.is_a(f, atom, _REPEATABLE):
                continue
            place = f.place_of(atom)
            if place is not None and not (write.kind is Kind.CALL and containers.is_scalar(atom)):
                f.record(Write(write.kind, place, *write[2:]), chain)

    def _fill(self, owners: Value, original: New) -> None:
        for step, held in original.fields.items():
            if step == ADDED:
                continue
            value = self.value(held)
            self.f.state.spend(len(owners) * len(value))
            for owner in owners:
                if step != SOURCE:
                    self.f.keep(owner, step, value)
                elif containers.is_a(self.f, owner, dict):
                    native_calls.merge(self.f, owner, value)  # The caller may have passed pairs.
                else:
                    for source in value:
                        containers.share(self.f, owner, source)

    def _may_be_rebound(self, place: Place) -> bool:
        """Whether the caller has assigned the global or cell that the path starts with."""
        shadow = self.f.shadow(place.root) if place.steps else None
        return shadow is not None and place.steps[0] in shadow.fields

    def at(self, place: Place) -> Value:
        if place.kind != "param" and not self._may_be_rebound(place):
            return (place.old(),)
        if place not in self.places:
            if place.parent is None:
                found = self.given.get(place.step, ())
            elif place.kind != "param" and place is place.variable():
                found = attributes.with_shadow(self.f, place.root, place.step[1:], (place.old(),))
            else:
                found = attributes.follow(self.f, self.at(place.parent), place.step)
            self.places[place] = found
            self.f.state.spend(len(found))
        return self.places[place]

    def value(self, value: Value) -> Value:
        return self._atom(value[0]) if len(value) == 1 else union(map(self._atom, value))

    def _atom(self, atom: Atom) -> Value:
        if type(atom) is Old and atom.place.kind == "param":
            found = self.places.get(atom.place) or self.at(atom.place)
            if atom.hint is UNTYPED:
                return found
            return tuple(
                [
                    e.place.old(atom.hint) if type(e) is Old and e.hint.cls is None else e
                    for e in found
                ]
            )
        if type(atom) is Bound:
            return tuple([Bound(atom.function, each) for each in self._atom(atom.receiver)])
        if type(atom) is Super:
            return tuple([Super(atom.after, each) for each in self._atom(atom.receiver)])
        if type(atom) is not New:
            return (atom,)
        if atom not in self.copies:
            merged = (atom.cls, atom.form, atom.function, atom.length)
            new = self.f.new_from(
                merged if self.digest.is_large else atom.origin, atom.cls, atom.form
            )
            new.function, new.length = atom.function, atom.length
            self.copies[atom] = new
            self.unfilled.append(atom)
        return (overwrites.like(atom, self.copies[atom]) if atom.hidden else self.copies[atom],)
