"""What a call puts into a hidden cache or registry is shared, whether that was cold or warm."""

import enum
import functools
import logging
import types

import pytest

import sideeffect


class Slotted:
    __slots__ = ("count",)


def build(*key):
    settings = types.SimpleNamespace(debug=False, hosts=[], pair=({}, set()), slotted=Slotted())
    settings.hosts.append("made before it is shared")
    return settings


def reassign(get):
    get().hosts = []
    get().hosts.append("a change to a new list")


@pytest.mark.parametrize("cache", [functools.cache, functools.lru_cache(2)])
@pytest.mark.parametrize(
    ("change", "target"),
    [
        (lambda get: setattr(get(), "debug", True), "build().debug"),
        (lambda get: get().hosts.append(1), "build().hosts"),
        (lambda get: get().pair[0].update(a=1), "build().pair[0]"),
        (lambda get: get().pair[1].add(1), "build().pair[1]"),
        (lambda get: setattr(get().slotted, "count", 1), "build().slotted.count"),
        (reassign, "build().hosts"),
    ],
)
def test_a_cold_cache_gives_the_effects_of_a_warm_one(cache, change, target):
    get = cache(build)
    cold = sideeffect.capture(change, get)
    assert get.cache_info().currsize == 0
    get()
    warm = sideeffect.capture(change, get)
    assert [effect.target for effect in cold.effects] == [target]
    assert list(map(str, cold.effects)) == list(map(str, warm.effects))


def test_a_change_to_a_cached_object_is_committed_once():
    get = functools.cache(lambda name: [])

    def fn():
        for number in range(2):
            get("a").append(number)
        return get("a")

    capture = sideeffect.capture(fn)
    assert len(capture.effects) == 2
    assert capture.commit() == [0, 1]
    capture.undo()
    assert get("a") == []


def test_what_no_lasting_cache_holds_is_not_shared():
    nothing = functools.lru_cache(0)(build)
    assert sideeffect.capture(lambda: nothing().hosts.append(1)).effects == ()
    assert sideeffect.capture(lambda: functools.cache(build)().hosts.append(1)).effects == ()


def test_a_new_logger():
    def silence():
        log = logging.getLogger("shared.audit")
        log.setLevel(logging.CRITICAL)
        log.addFilter(len)

    assert sideeffect.capture(lambda: logging.getLogger("shared.audit")).effects == ()
    cold = sideeffect.capture(silence)
    try:
        logging.getLogger("shared.audit")
        warm = sideeffect.capture(silence)
    finally:
        for name in ("shared", "shared.audit"):
            del logging.root.manager.loggerDict[name]
    assert len(cold.effects) == 2
    assert list(map(str, cold.effects)) == list(map(str, warm.effects))


def test_a_new_combination_of_flags():
    colour = enum.Flag("Colour", "RED BLUE")
    assert sideeffect.capture(lambda: colour(3)).effects == ()
    assert len(sideeffect.capture(lambda: setattr(colour(3), "label", "purple")).effects) == 1
