"""Each code has an entry in the manual, and something that provokes it."""

import cProfile
import os
import re
import subprocess
import sys
import threading
import types
from pathlib import Path

import pytest

import sideeffect
from sideeffect import Limits, Tracer, capture
from sideeffect.graph.diagnostics import HINTS, Code

JIT_CODES = {code for code in Code if 50 <= code < 60}
"""tests/jit provokes these."""
PROVOKERS = {}


def provokes(code):
    return lambda function: PROVOKERS.setdefault(code, function)


@provokes(Code.UNKNOWN)
def a_bug_in_a_pass(items):
    Tracer(passes=[lambda graph: graph.nope]).capture(lambda: items.append(1))


@provokes(Code.INVALID_GRAPH)
def a_pass_that_returns_nothing(items):
    Tracer(passes=[lambda graph: None]).capture(lambda: items.append(1))


@provokes(Code.UNSUPPORTED_INSTRUCTION)
def an_instruction_that_no_compiler_emits(items):
    import opcode

    def fn():
        items.append(1)
        return -items[0]

    name = next(name for name in ("PRINT_EXPR", "RESERVED") if name in opcode.opmap)
    code = bytearray(fn.__code__.co_code)
    code[2 * code[::2].index(opcode.opmap["UNARY_NEGATIVE"])] = opcode.opmap[name]
    fn.__code__ = fn.__code__.replace(co_code=bytes(code))
    capture(fn)


@provokes(Code.NOT_UNDONE)
def a_write_that_untraced_code_overwrites(items):
    state = {}

    def overwrite():
        state["key"] = "theirs"

    def fn():
        items.append(1)
        state["key"] = "mine"
        overwrite()

    Tracer(rules={overwrite: "pure"}).capture(fn)


@provokes(Code.NO_RULE)
def unknown_c_code(items):
    import _symtable

    capture(lambda: items.append(1) or _symtable.symtable("", "", "exec"))


@provokes(Code.BARRIER)
def a_change_to_the_file_system(items):
    capture(lambda: items.append(1) or os.system(""))


@provokes(Code.OPAQUE_STORE)
def new_bases_for_an_older_class(items):
    base, other = type("Base", (), {}), type("Other", (), {})
    cls = type("Derived", (base,), {})
    capture(lambda: items.append(1) or setattr(cls, "__bases__", (other,)))


@provokes(Code.FOREIGN_ITERATOR)
def a_generator_that_the_caller_started(items):
    generator = (n for n in range(3))
    next(generator)
    capture(lambda: items.append(1) or next(generator))


@provokes(Code.UNTRACED_CALLBACK)
def a_hook_that_is_c_code_and_writes(items):
    instance = type("Odd", (), {"__repr__": items.clear})()
    capture(lambda: items.append(1) or repr([instance]))


@provokes(Code.FINALIZER)
def a_finalizer_that_raises(items):
    class Noisy:
        def __del__(self):
            raise ValueError

    capture(lambda: items.append(1) or Noisy() is None)


@provokes(Code.INTROSPECTION)
def the_frame_of_a_running_generator(items):
    def fn():
        def peek():
            items.append(1)
            yield generator.gi_frame

        generator = peek()
        return next(generator)

    capture(fn)


@provokes(Code.NESTED_CAPTURE)
def a_capture_in_a_capture(items):
    capture(lambda: items.append(1) or capture(len, items))


@provokes(Code.PROFILER_ACTIVE)
def no_hook_to_spare(items):
    instance = type("Shown", (), {"__repr__": lambda self: "shown"})()

    def fn():
        items.append(1)
        return repr([instance])

    if not hasattr(sys, "monitoring"):
        with cProfile.Profile():
            capture(fn)
        return
    free = [tool for tool in range(6) if sys.monitoring.get_tool(tool) is None]
    for tool in free:
        sys.monitoring.use_tool_id(tool, "another tool")
    try:
        capture(fn)
    finally:
        for tool in free:
            sys.monitoring.free_tool_id(tool)


@provokes(Code.WOULD_BLOCK)
def a_lock_that_is_held(items):
    lock = threading.Lock()
    with lock:
        capture(lambda: items.append(1) or lock.acquire())


@provokes(Code.NOT_RESTORABLE)
def a_change_after_a_deferred_call(items):
    def send(message):
        pass

    def fn():
        items.append(1)
        message = types.SimpleNamespace()
        send(message)
        message.text = "late"

    Tracer(rules={send: "deferred"}).capture(fn)


@provokes(Code.STEP_LIMIT)
def an_endless_loop(items):
    def fn():
        while True:
            items.append(1)

    Tracer(limits=Limits(steps=1000)).capture(fn)


@provokes(Code.DEPTH_LIMIT)
def an_endless_recursion(items):
    def fn():
        items.append(1)
        fn()

    Tracer(limits=Limits(depth=50)).capture(fn)


@provokes(Code.MEMORY_LIMIT)
def a_large_value(items):
    Tracer(limits=Limits(memory=1000)).capture(lambda n: items.append("x" * n), 5000)


@provokes(Code.STALE)
def a_change_before_the_commit(items):
    table = {"n": 1}
    run = capture(lambda: items.append(table["n"]))
    table["n"] = 2
    run.commit()


@provokes(Code.ALREADY_COMMITTED)
def a_second_commit(items):
    run = capture(lambda: items.append(1))
    run.commit()
    items.pop()
    run.commit()


@provokes(Code.NOT_COMMITTED)
def an_undo_with_no_commit(items):
    capture(lambda: items.append(1)).undo()


@provokes(Code.IRREVERSIBLE)
def an_undo_of_a_step(items):
    iterator = iter([1, 2])
    run = capture(lambda: next(iterator))
    run.commit()
    run.undo()


@pytest.mark.parametrize(
    "code", sorted(set(Code) - JIT_CODES - {Code.PROFILER_ACTIVE}), ids=lambda code: code.name
)
def test_the_code_is_provoked_and_nothing_changes(code):
    items = [0]
    with pytest.raises(sideeffect.CaptureError) as caught:
        PROVOKERS[code](items)
    (record,) = caught.value.diagnostics
    assert record.code is code
    assert record.component in ("lowering", "tracer", "passes", "commit")
    assert re.match(rf"{re.escape(__file__)}:\d+: {code.name}: ", str(caught.value))
    assert re.search(r"\n +\| +\^+\n(.*\n)*  hint: \w", str(caught.value))
    assert items == [0]


def test_profiler_active_is_provoked_in_a_process_that_has_no_hook_yet():
    script = (
        f"import sys; sys.path[:0] = {sys.path!r}\n"
        "from test_error_codes import *\n"
        "test_the_code_is_provoked_and_nothing_changes(Code.PROFILER_ACTIVE)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_the_manual_has_an_entry_for_each_code_and_for_no_other():
    manual = (Path(__file__).parents[2] / "docs" / "errors.md").read_text("utf-8")
    entries = re.findall(r"^### (\w+)\n\nNumber (\d+)\. \S", manual, re.MULTILINE)
    assert entries == [(code.name, str(code.value)) for code in Code]


def test_each_code_has_a_hint():
    assert set(HINTS) == set(Code)
