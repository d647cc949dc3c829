"""Each part of the record decides something: with that part broken, a call goes wrong."""

import types

import pytest

import sideeffect
from conformance.test_conformance import refusal_of, through_jit
from sideeffect.record.record import Record

BROKEN = {
    "keep_alive": (
        lambda record, *_: set(),
        "aliasing:case_fresh_list_escapes_to_three_places",
    ),
    "source": (
        lambda record, node: node,
        "lists:case_slice_assignment_changes_the_length",
    ),
    "reset": (
        lambda record, mark: None,
        "barriers:case_hash_object_is_updated_once",
    ),
}


@pytest.mark.parametrize("method", BROKEN)
def test_jit_fails_a_case_with_a_method_of_the_record_broken(method, monkeypatch):
    broken, case = BROKEN[method]
    assert refusal_of(case, through_jit) is None
    monkeypatch.setattr(Record, method, broken)
    if method == "keep_alive":  # there is no code to generate, which is a fault and no fallback
        assert "the stage `codegen` failed" in refusal_of(case, through_jit)
    else:
        with pytest.raises(pytest.fail.Exception, match="round 0"):
            refusal_of(case, through_jit)


class Slotted:
    __slots__ = ("x",)


def committed(function, *args):
    sideeffect.capture(function, *args).commit()


def compiled(function, *args):
    sideeffect.jit(function, strict=True)(*args)


@pytest.mark.parametrize("run", [committed, compiled])
@pytest.mark.parametrize("ending", ["", "; print()"])
def test_the_last_store_to_an_attribute_or_a_global_comes_from_the_cache(run, ending, monkeypatch):
    def merge_stores(record, runs, original=Record.merge_stores):
        for cache, key in filter(None, map(record.slot_of, runs)):
            cache[key] = record.nodes[0]  # the first argument
        return original(record, runs)

    module = types.ModuleType("stores")
    stores = "global x; x = box.x = slotted.x = 1; x = box.x = slotted.x = 2"
    exec(f"def f(planted, box, slotted): {stores}{ending}", vars(module))
    box, slotted = types.SimpleNamespace(), Slotted()
    monkeypatch.setattr(Record, "merge_stores", merge_stores)
    run(module.f, "planted", box, slotted)
    assert (module.x, box.x, slotted.x) == ("planted",) * 3
