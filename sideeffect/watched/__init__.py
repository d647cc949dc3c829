"""`watch` and `watching`: the net change that a real call makes."""

from sideeffect.watched.result import Watch
from sideeffect.watched.session import Block, Options, watch_call

__all__ = ["Block", "Options", "Watch", "watch_call"]
