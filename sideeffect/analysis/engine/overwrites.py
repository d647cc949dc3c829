"""Telling that a shallow copy no longer shares an attribute or a key with its source.

After `new = dict(old); new["tags"] = []`, a change to `new["tags"]` is none to `old["tags"]`. The
heap knows no order, so this is kept in the variable: from the store on, it holds a *view* of the
copy, with the same fields, in which that step hides the source's.
"""

from __future__ import annotations

from collections.abc import Iterable

from sideeffect.analysis.engine import containers
from sideeffect.analysis.engine.state import Frame
from sideeffect.analysis.source.entities import Wrapped
from sideeffect.analysis.source.values import ADDED, SOURCE, New, Value

_MAX_VIEWS = 8
"""The limit on views of one object, as each branch that stores may double their number."""


def after_store(f: Frame, owners: Value, stores: Iterable[tuple[str, Value]]) -> Value:
    """The same objects, once each of them surely has had these values stored under these steps."""
    for step, value in stores:
        if any(type(atom) is New for atom in value):
            views = [
                _view(a, step) if type(a) is New and _can_hide(f, a, step) else a for a in owners
            ]
            owners = tuple(dict.fromkeys(views))
    return owners


def like(view: New, copy: New) -> New:
    """`copy` stands in a caller for the object of a callee's `view`, and hides what that does."""
    for step in sorted(view.hidden) if ADDED not in view.fields else ():
        copy = _view(copy, step)
    return copy


def forget(owners: Value) -> Value:
    return tuple(dict.fromkeys([(a.whole or a) if type(a) is New else a for a in owners]))


def _can_hide(f: Frame, atom: New, step: str) -> bool:
    if SOURCE not in atom.fields:
        return False
    if step[0] == "[":
        return step[1] in "'\"" and (atom.cls is None or atom.cls.is_native)
    members = f.program.member(atom.cls, step[1:]) if atom.cls else ()
    return not containers.hooks(f, atom, "__setattr__") and set(members) <= {Wrapped("slot")}


def _view(atom: New, step: str) -> New:
    whole, hidden = atom.whole or atom, atom.hidden | {step}
    for view in whole.views:
        if view.hidden == hidden:
            return view
    if len(whole.views) == _MAX_VIEWS:
        return atom
    view = New(whole.origin, whole.cls, whole.form)
    view.fields, view.reads, view.whole, view.hidden = whole.fields, whole.reads, whole, hidden
    whole.views += (view,)
    return view
