"""What CPython keeps for lazy annotations and for `catch_warnings` is not the program's state."""

import contextvars
import dataclasses
import gc
import warnings

import pytest

from sideeffect import watch


def targets(run):
    return [effect.target for effect in run.effects if not effect.cache_fill]


@pytest.mark.parametrize("leaves_filter", [False, True])
def test_only_a_filter_that_outlasts_catch_warnings_is_a_change(leaves_filter):
    def work():
        with warnings.catch_warnings(record=True, action="always"):
            warnings.warn("inside", stacklevel=1)
        if leaves_filter:
            warnings.filterwarnings("ignore", "left behind")

    def watched():
        run = watch(work)
        run.undo()
        return targets(run)

    # In a new context, `catch_warnings` has never been entered.
    assert contextvars.Context().run(watched) == ["warnings.filters"] * leaves_filter


def test_a_warning_that_is_recorded_is_no_change():
    with warnings.catch_warnings(record=True, action="always"):
        run = watch(lambda: warnings.warn("recorded", stacklevel=1))
    assert targets(run) == []


def test_collecting_the_class_that_a_slotted_dataclass_replaced_is_no_change():
    was_enabled = gc.isenabled()
    gc.disable()
    try:

        @dataclasses.dataclass(slots=True)
        class Sizes:
            most: int = 1

        run = watch(lambda cls: gc.collect(), Sizes)
    finally:
        if was_enabled:
            gc.enable()
    assert targets(run) == []


def test_a_class_that_its_annotations_reach_first_is_seen_by_its_attributes():
    class Sizes:
        most: int = 1

    def grow(annotate, classes):
        classes[0].most = 2

    run = watch(grow, getattr(Sizes, "__annotate__", None), [Sizes])
    assert [target.rpartition(".")[2] for target in targets(run)] == ["most"]
    assert Sizes.most == 2
    run.undo()
    assert Sizes.most == 1
