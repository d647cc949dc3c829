import contextlib
import sys
import traceback
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from sideeffect.codegen.resume import UNBOUND, Resumer, Stopped
from sideeffect.graph import instructions as ops
from sideeffect.graph.lowering import lower


def run(fn, point, slots, values=(), stops=()):
    bound = tuple(value is not UNBOUND for value in slots)
    stack = tuple(register is not None for register in point.stack)
    return Resumer(fn.__code__, point.offset, bound, stack, stops)(fn.__globals__, slots, values)


def slots_of(fn, **values):
    code = fn.__code__
    values.update(zip(code.co_freevars, fn.__closure__ or (), strict=True))
    return [values.get(name, UNBOUND) for name in lower(code).names]


def entry(fn, **arguments):
    """The state at the first resume point, which comes after the cells are made."""
    slots = slots_of(fn, **arguments)
    for op in lower(fn.__code__).instructions:
        if op.resume:
            break
        if type(op) is ops.MakeCell:
            value = slots[op.dst]
            slots[op.dst] = types.CellType() if value is UNBOUND else types.CellType(value)
    return Stopped(op.resume.offset, slots)


def find(fn, kind, **fields):
    return next(
        op
        for op in lower(fn.__code__).instructions
        if type(op) is kind and all(getattr(op, key) == value for key, value in fields.items())
    )


def at_mark(fn):
    """The point just before the function loads the global `MARK`."""
    return find(fn, ops.LoadGlobal, name="MARK").resume


MARK = "mark"


def in_steps(fn, **arguments):
    """Run `fn`, leaving and re-entering it wherever its stack is empty."""
    instructions = lower(fn.__code__).instructions
    points = {op.resume.offset: op.resume for op in instructions if op.resume}
    stops = {offset for offset, point in points.items() if not point.stack}
    outcome, steps = entry(fn, **arguments), 0
    while type(outcome) is Stopped:
        outcome = run(fn, points[outcome.offset], outcome.slots, stops=stops)
        steps += 1
    assert steps > 2
    return outcome


def loops(n, log):
    total = 0
    while n:
        n -= 1
        if n == 3:
            continue
        for i in range(n):
            if i == 2:
                break
            total += i
        else:
            log.append(n)
    return total


def handlers(n, log):
    for _ in range(2):
        log.append("round")
    try:
        try:
            log.append("try")
            quotient = 1 // n
            log.append(quotient)
        except ZeroDivisionError as error:
            log.append(str(error))
        finally:
            log.append("finally")
        with contextlib.suppress(KeyError):
            log.append({0: "found"}[n])
        del n
        log.append(n)  # noqa: F821
    except UnboundLocalError:
        log.append(sorted(locals()))
    return sys.exc_info()


def cells(n, log):
    def bump():
        nonlocal n, later
        n += 1
        later = n

    later = None
    bump()
    log.append([n + i for i in range(3)])
    log.append([(lambda: i)() for i in range(2)])
    log.append({name: value for name, value in locals().items() if type(value) is int})
    return n, later


def enclosing():
    shared = 10

    def free(n, *, log):
        nonlocal shared
        shared += n
        log.append(shared)
        log.append([shared for shared in range(2)])
        shared -= n
        return sorted(locals())

    return free


@pytest.mark.parametrize("fn", [loops, handlers, cells, enclosing()])
@pytest.mark.parametrize("n", [0, 5])
def test_stepping_equals_running(fn, n):
    expected, got = [], []
    assert in_steps(fn, n=n, log=got) == fn(n=n, log=expected)
    assert got == expected


def test_many_slots_and_constants_and_long_jumps():
    body = "".join(f"        v{i} = n + {i}.5\n" for i in range(300))
    namespace = {}
    source = f"def big(n):\n    while n:\n{body}        n -= 1\n    return lambda: v0 + v299"
    exec(source, namespace)
    big = namespace["big"]
    points = [op.resume for op in lower(big.__code__).instructions if op.resume]
    stops = {point.offset: point for point in points if not point.stack}
    outcome = entry(big, n=2)
    chosen = sorted(stops)[::97]
    visited = []
    while type(outcome) is Stopped:
        outcome = run(big, stops[outcome.offset], outcome.slots, stops=chosen)
        visited.append(outcome)
    assert len(visited) >= 7
    assert outcome() == big(2)()


def test_a_stop_at_the_start_fires_only_on_coming_back():
    def fn(n, log):
        while n:
            log.append(n)
            n -= 1
        unset = None
        return unset

    point = find(fn, ops.LoadAttr, name="append")
    earlier = [op.resume for op in lower(fn.__code__).instructions if op.offset <= point.offset]
    top = [each for each in earlier if each and not each.stack][-1]
    log = []
    assert run(fn, top, (2, log, "ignored"), stops=[top.offset]).slots == (1, log, "ignored")
    assert run(fn, top, (2, log, UNBOUND), stops=[top.offset]) == (top.offset, (1, log, UNBOUND))
    assert run(fn, top, (1, log, UNBOUND), stops=[top.offset]) is None
    assert log == [2, 2, 1]


def test_inside_a_call_in_a_with_in_a_loop():
    def fn(items, manager, log):
        for item in items:
            with manager:
                log.append(divmod(item, len(MARK) - item))
        return log

    class Manager:
        def __enter__(self):
            log.append("enter")

        def __exit__(self, kind, *_):
            log.append(kind)
            return True

    log, manager = [], Manager()
    slots = slots_of(fn, manager=manager, log=log, item=4)
    values = (iter([3]), manager.__exit__, log.append, divmod, 4, len)
    assert run(fn, at_mark(fn), slots, values) == [ZeroDivisionError, "enter", (3, 0), None]


def test_the_frame_looks_like_the_original():
    class Base:
        def name(self):
            return "base"

    class Child(Base):
        def name(self, *rest, flag=None, **more):
            MARK
            frame = sys._getframe()
            return super().name(), (lambda: self)(), frame.f_lineno, dict(locals()), frame.f_code

    child = Child()
    slots = slots_of(Child.name, self=types.CellType(child), rest=(), flag=None, more={})
    *got, variables, code = run(Child.name, at_mark(Child.name), slots)
    *expected, plain_variables, plain_code = child.name()
    assert got == expected
    assert list(variables) == list(plain_variables)
    assert variables["self"] is child
    for field in "co_name", "co_qualname", "co_filename", "co_firstlineno", "co_varnames":
        assert getattr(code, field) == getattr(plain_code, field)


def test_traceback_has_the_original_position():
    def fn(first):
        MARK
        return 1 + first

    def last_entry(call):
        with pytest.raises((TypeError, UnboundLocalError)) as caught:
            call()
        last = traceback.extract_tb(caught.tb)[-1]
        return caught.type, last.filename, last.name, last.lineno, last.colno, last.end_colno

    assert last_entry(lambda: run(fn, at_mark(fn), [""])) == last_entry(lambda: fn(""))


def test_an_unbound_first_parameter_stays_unbound():
    def fn(first, second):
        del first
        MARK
        return locals()

    assert run(fn, at_mark(fn), [UNBOUND, 2]) == {"second": 2}


def test_only_the_frame_keeps_values_alive():
    class Thing: ...

    def fn(thing, ref):
        MARK
        del thing
        return ref()

    thing = Thing()
    resumer = Resumer(fn.__code__, at_mark(fn).offset, (True, True), ())
    ready = resumer.prepare(globals(), (thing, weakref.ref(thing)), ())
    del thing
    assert ready() is None


def test_threads_and_recursion_share_a_resumer():
    def fn(n, again):
        MARK
        return n and again(n - 1) + n

    resumer = Resumer(fn.__code__, at_mark(fn).offset, (True, True), ())

    def call(n):
        return resumer(globals(), (n, call), ())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(60))) == [n * (n + 1) // 2 for n in range(60)]


def parked(fn, kind, slots, *values):
    offset, stack = find(fn, kind).parked
    generator = run(fn, ops.ResumePoint(offset, (*stack, 0)), slots, (*values, "dummy"))
    assert generator.send(None) == "dummy"
    return generator


def test_a_parked_generator_takes_send_throw_and_close():
    def fn(items, log):
        try:
            for item in items:
                log.append((yield item))
        except KeyError:
            yield (lambda: log)()
        finally:
            log.append("finally")

    def fresh():
        return parked(fn, ops.Yield, slots_of(fn, log=types.CellType(log)), iter("b"), log.append)

    log = []
    generator = fresh()
    assert generator.__qualname__ == fn.__qualname__
    assert generator.send("sent") == "b"
    assert list(generator) == []
    assert log == ["sent", None, "finally"]
    log = []
    generator = fresh()
    assert generator.throw(KeyError) is log
    log = []
    fresh().close()
    assert log == ["finally"]


def delegating(source):
    return "got", (yield from source)


async def awaiting(source):
    return "got", await source


@pytest.mark.parametrize("fn", [delegating, awaiting])
def test_parked_delegation(fn):
    def inner():
        try:
            return (yield (yield))
        except KeyError:
            return "caught"
        finally:
            log.append("finally")

    def fresh():
        source = inner()
        next(source)
        return parked(fn, ops.YieldFrom, [source], "got", source)

    def result(step, argument):
        with pytest.raises(StopIteration) as stop:
            step(argument)
        return stop.value.value

    log = []
    outer = fresh()
    assert outer.send(1) == 1
    assert result(outer.send, 2) == ("got", 2)
    assert result(fresh().throw, KeyError) == ("got", "caught")
    outer = fresh()
    outer.close()
    assert log == ["finally"] * 3


def test_a_generator_from_its_first_instruction():
    def fn(n):
        yield (lambda: n)()
        raise StopIteration

    offset, slots = entry(fn, n=7)
    generator = run(fn, ops.ResumePoint(offset, ()), slots)
    assert next(generator) == 7
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        next(generator)


def test_bad_arguments():
    code = delegating.__code__
    with pytest.raises(ValueError, match="at offset 0"):
        Resumer(code, 0, (True,), ())
    with pytest.raises(ValueError, match="1 slots, not 0"):
        Resumer(code, 0, (), ())
    with pytest.raises(ValueError, match="not a function"):
        Resumer(compile("", "<module>", "exec"), 0, (), ())
    with pytest.raises(ValueError, match="expected 1 slots and 0 stack"):
        Resumer(code, entry(delegating).offset, (True,), ())({}, [1], [2])
