"""Snapshots: take a picture of what some roots reach, find what differs, and put it back.

picture = Picture(registry, Scope(["shop"]))
picture.add([Root("order", order)])
...
differences = picture.differences()
restoring.restore(differences, registry)
"""

from sideeffect.snapshot.differences import Difference
from sideeffect.snapshot.naming import Origin, Root
from sideeffect.snapshot.picture import Picture, Unseen
from sideeffect.snapshot.scope import Scope

__all__ = ["Difference", "Origin", "Picture", "Root", "Scope", "Unseen"]
