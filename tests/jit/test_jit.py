"""What users of jit are promised: the interface, settling, breaks, limits and backends."""

import builtins
import collections
import dis
import functools
import gc
import inspect
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
import types
import weakref

import pytest

import sideeffect
from sideeffect import CaptureError, Limits, Tracer, jit
from sideeffect.passes import DEFAULT_PASSES, Op


class Log:
    def __init__(self):
        self.count, self.events, self.table = 0, [], {}


def bump(log, event="tick", *, by=1):
    """Count an event."""
    log.count += by
    log.events.append(event)
    return log.count


def code_of(refusal):
    return refusal.value.diagnostics[0].code.name


def frames_started(call):
    started = []
    sys.setprofile(lambda frame, event, _: event == "call" and started.append(frame.f_code))
    try:
        call()
    finally:
        sys.setprofile(None)
    return started


def test_it_keeps_name_docstring_and_signature():
    compiled = jit(bump)
    assert (compiled.__name__, compiled.__doc__) == ("bump", "Count an event.")
    assert inspect.signature(compiled) == inspect.signature(bump)


def test_decorators_and_methods():
    class Counter:
        total = 0

        @jit
        def add(self, n):
            self.total += n
            return self.total

        @jit(strict=True)
        @classmethod
        def double(cls):
            cls.total = cls.total * 2 + 1

    counter = Counter()
    assert [counter.add(n) for n in (1, 2, 3, 4)] == [1, 3, 6, 10]
    assert counter.add.stats() == Counter.add.stats() == (2, 2, 0)
    Counter.double()
    counter.double()
    assert Counter.total == 3


def test_other_callables():
    log = Log()
    compiled = jit(functools.partial(bump, log, by=2), strict=True)
    assert [compiled("a"), compiled("b")] == [2, 4]
    assert compiled.stats() == (1, 1, 0)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((3,), "needs a callable"),
        ((bump, False, "torch"), "no backend"),
        ((bump, False, 3), "must"),
    ],
)
def test_bad_arguments(arguments, error):
    with pytest.raises((TypeError, ValueError), match=error):
        jit(*arguments)


@pytest.mark.parametrize(
    ("args", "kwargs"), [((), {}), ((1, 2, 3), {}), ((1,), {"log": 1}), ((1,), {"nope": 1})]
)
@pytest.mark.parametrize("strict", [False, True])
def test_a_wrong_call_gets_cpythons_error(args, kwargs, strict):
    with pytest.raises(TypeError) as want:
        bump(*args, **kwargs)
    with pytest.raises(TypeError) as got:
        jit(bump, strict=strict)(*args, **kwargs)
    assert str(got.value) == str(want.value)


def test_every_kind_of_parameter_and_changed_defaults():
    def fn(a, /, b=2, c=3, *rest, d=4, **more):
        return a, b, c, rest, d, more

    compiled = jit(fn, strict=True)
    calls = [((1,), {}), ((1,), {"c": 0}), ((1, 2, 3, 4), {"a": 5}), ((1,), {"d": 0, "e": 6})]
    for defaults in [(2, 3), (7, 8), (2, 3)]:
        fn.__defaults__ = defaults
        for args, kwargs in calls:
            assert compiled(*args, **kwargs) == fn(*args, **kwargs)


def test_a_step_settles():
    def step(log, x):
        log.count += 1
        log.events.append(x)
        log.table[log.count] = x * 0.5
        if log.count % 10 == 0:
            log.events.append("checkpoint")

    plain, ours, compiled = Log(), Log(), jit(step)
    for n in range(1000):
        step(plain, n)
        compiled(ours, n)
    assert vars(ours) == vars(plain)
    assert compiled.stats() == (2, 998, 0)


def test_a_replay_runs_one_generated_function_and_nothing_else():
    log, compiled = Log(), jit(bump)
    compiled(log)
    assert frames_started(functools.partial(compiled, log)) == [compiled.__code__]
    assert "STORE_ATTR" in {instruction.opname for instruction in dis.get_instructions(compiled)}


def test_the_busiest_trace_comes_to_be_tried_first():
    log, compiled = Log(), jit(bump)
    compiled(log, by=0.5)
    for _ in range(20):
        compiled(log, by=1)
    assert len(frames_started(functools.partial(compiled, log, by=1))) == 1


def test_explain_gives_guards_breaks_and_why_each_trace_was_made(tmp_path):
    def fn(log, path):
        bump(log, by=1)
        if log.count > 1:
            os.rmdir(path)
        else:
            os.mkdir(path)
        return bump(log, by=0)

    log, compiled, line = Log(), jit(fn), fn.__code__.co_firstlineno
    assert [compiled(log, str(tmp_path / "folder")) for _ in range(2)] == [1, 2]
    assert log.events == ["tick"] * 4
    text = compiled.explain()
    assert "guard type(log) is Log" in text
    assert f"break at test_jit.py:{line + 5}: " in text
    assert f"traced because `not ((log.count + 1) > 1)` failed at test_jit.py:{line + 2}" in text
    assert "segment 2, trace 1" in text
    assert [each.location.line - line for each in text.diagnostics] == [5, 3]


def test_opening_a_file_is_a_break_that_says_so(tmp_path):
    def save(path):
        with open(path, mode="w") as file:
            file.write("saved")

    compiled = jit(save)
    compiled(tmp_path / "file")
    assert (tmp_path / "file").read_text() == "saved"
    assert "BARRIER: the function calls `open`" in compiled.explain()


def test_a_break_sees_the_effects_so_far_and_each_happens_once():
    def source(log):
        while True:
            yield log.count

    def fn(log, numbers):
        log.count += 1
        try:
            log.events.append(10 // (next(numbers) % 3))
        finally:
            log.count += 1

    log, compiled = Log(), jit(fn)
    numbers = source(log)
    compiled(log, numbers)
    with pytest.raises(ZeroDivisionError):
        compiled(log, numbers)
    compiled(log, numbers)
    assert (log.count, log.events) == (6, [10, 5])


def test_a_traceback_ends_at_the_users_line():
    def fn(log, n):
        bump(log)
        return 1 // n

    log, compiled = Log(), jit(fn, strict=True)
    compiled(log, 1)
    for _ in range(2):
        with pytest.raises(ZeroDivisionError) as raised:
            compiled(log, 0)
        last = traceback.extract_tb(raised.tb)[-1]
        assert (last.name, last.line) == ("fn", "return 1 // n")
    assert log.count == 3


def test_strict_refuses_with_nothing_changed():
    def fn(log):
        bump(log)
        log.__class__ = Log

    log = Log()
    with pytest.raises(CaptureError) as refusal:
        jit(fn, strict=True)(log)
    assert code_of(refusal) == "NOT_COMPILABLE"
    assert vars(log) == vars(Log())


def count_up(log, n):
    for i in range(n):
        log.count += i


def test_a_long_loop_is_left_to_cpython():
    log, compiled = Log(), jit(count_up)
    for _ in range(2):
        compiled(log, 100_000)
    assert log.count == 2 * sum(range(100_000))
    assert [each.code.name for each in compiled.explain().diagnostics] == ["UNROLL_LIMIT"]
    with pytest.raises(CaptureError) as refusal:
        jit(count_up, strict=True)(log, 10**30)
    assert code_of(refusal) == "UNROLL_LIMIT"


def test_variants_are_bounded():
    tracer, log = Tracer(limits=Limits(variants=3)), Log()
    loose, strict = tracer.jit(count_up), tracer.jit(count_up, strict=True)
    for n in range(10):
        loose(log, n)
    assert log.count == sum(sum(range(n)) for n in range(10))
    assert loose.stats() == (3, 0, 7)
    assert "VARIANT_LIMIT" in loose.explain()
    with pytest.raises(CaptureError) as refusal:
        for n in range(4):
            strict(log, n)
    assert code_of(refusal) == "VARIANT_LIMIT"


def test_a_call_that_the_advisor_declines_is_a_break():
    never = types.SimpleNamespace(advise=lambda site: sideeffect.advisor.Decision(False))
    compiled = Tracer(advisor=never).jit(lambda log: bump(log))
    assert compiled(Log()) == 1
    assert [each.code.name for each in compiled.explain().diagnostics] == ["NOT_INLINED"]


@pytest.mark.parametrize("breaks", [False, True])
def test_no_argument_is_kept_alive(breaks):
    def fn(log, callback):
        log.events.append(callback(log))
        if breaks:
            os.getcwd(), os.close(os.dup(1))
        return bump(log)

    def call():
        log, held = Log(), Log()
        callback = lambda _: held.count  # noqa: E731
        compiled(log, callback)
        return [weakref.ref(each) for each in (log, held, callback)]

    compiled = jit(fn)
    gc.disable()
    try:
        assert [reference() for _ in range(2) for reference in call()] == [None] * 6
    finally:
        gc.enable()
    assert compiled.stats() == (1, 1, 0)


def test_a_finalizer_runs_when_cpython_would_run_it():
    class Noisy:
        def __init__(self, log):
            self.log = log

        def __del__(self):
            self.log.append("dropped")

    def fn(log, holder):
        local = Noisy(log)
        log.append("made")
        del local
        log.append("between")
        holder.held = None
        log.append("end")

    compiled = jit(fn)
    for _ in range(2):
        log = []
        compiled(log, types.SimpleNamespace(held=Noisy(log)))
        assert log == ["made", "dropped", "between", "dropped", "end"]


def test_threads_lose_no_append_to_a_shared_list():
    def fn(own, shared, n):
        own.count += 1
        shared.append(n % 2 or None)

    compiled, shared, logs = jit(fn), [], [Log() for _ in range(8)]
    start = threading.Barrier(len(logs))

    def work(log):
        start.wait()
        for n in range(300):
            compiled(log, shared, n)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        threads = [threading.Thread(target=work, args=(log,)) for log in logs]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert (len(shared), {log.count for log in logs}) == (2400, {300})
    assert compiled.stats().traces == 2


def test_a_compiled_function_can_be_captured_and_can_recurse():
    @jit
    def depth(log, n):
        log.count += 1
        return n and 1 + depth(log, n - 1)

    log = Log()
    assert [depth(log, 3), depth(log, 3)] == [3, 3]
    assert len(sideeffect.capture(depth, log, 2).effects) == 3
    assert (log.count, depth.stats()) == (8, (1, 1, 0))


def test_a_backend_gets_the_arithmetic_as_a_pure_function_with_its_graph():
    cores = []

    def backend(core, example_inputs):
        cores.append((core, example_inputs))
        return lambda *inputs: [value * 10 for value in core(*inputs)]

    log, compiled = Log(), jit(bump, backend=backend)
    assert [compiled(log, by=2), compiled(log, by=3)] == [20, 230]
    [(core, example_inputs)] = cores
    assert (example_inputs, core(4, 5)) == ((0, 2), (9,))
    assert [node.op for node in core.graph] == [Op.INPUT, Op.INPUT, Op.BINARY]
    core.graph.check()


def test_an_exception_in_the_core_has_changed_nothing():
    def backend(core, example_inputs):
        return lambda *inputs: 1 / 0

    log, compiled = Log(), jit(bump, backend=backend)
    assert [compiled(log) for _ in range(12)] == list(range(1, 13))
    assert (len(log.events), compiled.stats().replays) == (12, 0)


def test_a_backend_that_fails_is_named():
    def backend(core, example_inputs):
        raise OSError("no compiler")

    log = Log()
    with pytest.raises(CaptureError, match="no compiler"):
        jit(bump, strict=True, backend=backend)(log)
    with pytest.warns(RuntimeWarning, match="no compiler"):
        assert jit(bump, backend=backend)(log) == 1


def test_passes_see_each_segment():
    seen = []
    tracer = Tracer(passes=[*DEFAULT_PASSES, lambda graph: seen.append(len(graph.writes)) or graph])
    assert tracer.jit(bump, strict=True)(Log()) == 1
    assert seen == [2]


def test_without_jax_the_message_says_what_to_install():
    program = "import sys, sideeffect; sys.modules['jax'] = None; sideeffect.jit(id, backend='jax')"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert 'ImportError: backend="jax" needs JAX' in done.stderr


def test_readings_of_a_clock_keep_their_order():
    def fn():
        first, second = time.perf_counter_ns(), time.perf_counter_ns()
        return [second, first]

    compiled = jit(fn, strict=True)
    assert all(second >= first for second, first in (compiled() for _ in range(50)))


def test_a_large_container_is_not_copied_in_every_call():
    def fn(queue):
        queue.append(0)
        return queue.popleft()

    compiled = jit(fn)
    assert compiled(collections.deque([7])) == 7
    assert not compiled.explain().diagnostics
    assert compiled(collections.deque(range(5, 2000))) == 5
    assert "would copy a container" in compiled.explain()
    assert jit(fn, strict=True)(collections.deque(range(5, 2000))) == 5


def test_an_exception_keeps_no_argument_alive():
    def fn(log):
        raise KeyError(log.count)

    compiled, log = jit(fn, strict=True), Log()
    reference = weakref.ref(log)
    gc.disable()
    try:
        try:
            compiled(log)
        except KeyError:
            del log
        assert reference() is None
    finally:
        gc.enable()


def test_a_replaced_builtin_is_not_called_by_the_compiler():
    def fn(seen):
        real, builtins.len = len, lambda items: seen.append(items) or 9
        size = len("ab")
        builtins.len = real
        return size

    compiled, seen, real = jit(fn), [], len
    try:
        results = compiled(seen), compiled(seen)
    finally:
        builtins.len = real
    assert (results, seen) == ((9, 9), ["ab", "ab"])
    assert "the builtin `len`" in compiled.explain()


@pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="needs POSIX signals")
def test_what_a_signal_handler_raises_in_the_core_is_not_lost():
    def interrupt(*_):
        raise TimeoutError

    def backend(core, example_inputs):
        return lambda *inputs: (signal.raise_signal(signal.SIGUSR1), core(*inputs))[1]

    log, previous = Log(), signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(TimeoutError):
            jit(bump, backend=backend)(log)
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert vars(log) == vars(Log())


@pytest.mark.parametrize("how", ["same object", "same dict", "equal values"])
def test_many_objects_that_come_to_be_aliased(how):
    def scale(items):
        for item in items:
            item.size *= 2.0

    def play(function):
        items = [Log() for _ in range(12)]
        for number, item in enumerate(items):
            item.size = number + 0.5
        function(items)
        if how == "same object":
            items[7] = items[2]
        elif how == "same dict":
            items[7].__dict__ = items[2].__dict__
        else:
            items[7].size = items[2].size
        function(items)
        return [item.size for item in items]

    assert play(jit(scale, strict=True)) == play(scale)
