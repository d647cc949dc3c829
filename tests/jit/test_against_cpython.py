"""The cases in changing/, and generated ones, with each backend and in strict mode."""

from pathlib import Path

import pytest
from changing_calls import MODES, check
from container_programs import program
from hypothesis import given
from hypothesis import strategies as st

from conformance.oracle import case_names

CASES = {
    f"{path.stem}:{name.removeprefix('case_')}": (path, name)
    for path in sorted(Path(__file__).with_name("changing").glob("*.py"))
    for name in case_names(path)
}
REFUSED_AFTER = {
    "a_buffer_gains_a_view": 1,
    "a_dataclass_gains_its_own_hash": 1,
    "a_deque_is_extended_from_itself": 0,
    "a_dropped_list_holds_a_finalizer": 0,
    "a_finalizer_appears": 1,
    "a_generator_is_chosen_by_key": 0,
    "a_key_changes_after_its_use": 1,
    "a_key_changes_before_its_use": 1,
    "a_new_getter_is_chosen_by_index": 0,
    "a_partial_of_a_changed_partial": 0,
    "a_repr_comes_back_to_its_list": 1,
    "a_sort_key_reads_the_list": 1,
    "a_warning_is_issued_once": 0,
    "a_tee_is_entered_again": 0,
    "an_iterator_uses_its_tuple_again": 0,
    "an_array_shares_a_bytearray": 0,
    "an_older_array_is_written": 0,
    "an_older_group_is_split": 0,
    "brace_templates": 1,
    "clear_drops_a_finalizer": 0,
    "dir_sees_a_store": 0,
    "enumerate_asks_again_after_the_end": 0,
    "heappop_fails_half_way": 0,
    "json": 4,
    "json_falls_back_on_a_default": 1,
    "list_asks_for_a_length": 0,
    "new_arrays_are_filled": 3,
    "newlines_of_a_stream": 0,
    "older_counters": 6,
    "percent_templates": 2,
    "set_stops_at_a_bad_item": 0,
    "sums_of_mixed_numbers": 5,
}
"""How many calls strict mode serves before it refuses one. It serves all of the other cases."""


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("case", CASES)
def test_a_case_is_as_in_cpython(case, mode):
    group, name = case.split(":")
    if group == "arrays":
        pytest.importorskip("numpy")
    served = check(*CASES[case], mode)
    if mode == "strict":
        assert served is not None if group == "breaks" else served == REFUSED_AFTER.get(name)


@given(st.randoms(use_true_random=True), st.sampled_from(sorted(MODES)))
def test_containers_that_may_be_one_another(random, mode):
    check(compile(program(random), "<generated>", "exec"), "case", mode)
