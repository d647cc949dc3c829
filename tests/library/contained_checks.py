"""Holds a capture of a library's code against the plain call, and against `watch`."""

from library_checks import agrees

import sideeffect


def holds(fn, make=tuple, look=lambda *args: args):
    """As `agrees`. Besides, `watch` must find that a dry run has changed nothing but caches."""
    args = make()
    with sideeffect.watching(args=args) as run:
        sideeffect.capture(fn, *args)
    assert [str(effect) for effect in run.effects if not effect.cache_fill] == []
    return agrees(fn, make, look)


def as_watched(fn, make):
    """The effects of a dry run, which must read as those of the real call do under `watch`."""
    dry, real = (
        sorted(str(effect) for effect in run(fn, *make()).effects if not effect.cache_fill)
        for run in (sideeffect.capture, sideeffect.watch)
    )
    assert dry == real
    return dry
