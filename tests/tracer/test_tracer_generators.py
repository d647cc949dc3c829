"""Generators, coroutines and iterators, within a call and after it."""

import collections
import contextlib
import inspect
import itertools
import operator
import sys

from differential import as_cpython, attempt, refused


@as_cpython
def test_throwing_a_class_that_makes_no_exception():
    class Odd(Exception):
        def __new__(cls):
            return cls

    def catcher():
        try:
            yield
        except TypeError as error:
            yield str(error).partition(" should ")[2][:40]

    def f():
        generator = catcher()
        next(generator)
        return generator.throw(Odd)

    return f


@as_cpython
def test_a_throw_passes_through_the_delegating_frame():
    def inner():
        try:
            yield
        except KeyError:
            yield sys._getframe(1).f_code.co_name

    def outer():
        yield from inner()

    def f():
        generator = outer()
        next(generator)
        return generator.throw(KeyError())

    return f


@refused("FINALIZER")
def test_a_delegate_whose_close_cannot_be_looked_up():
    class Broken:
        def __iter__(self):
            return self

        def __next__(self):
            return 1

        def __getattr__(self, name):
            raise KeyError(name)

    def outer():
        yield from Broken()

    def f():
        generator = outer()
        next(generator)
        generator.close()

    return f


@as_cpython
def test_a_generator_function_that_c_calls():
    log = []

    class Source:
        def __abs__(self):
            log.append("started")
            yield 1

        __reversed__ = __abs__

    return lambda: (next(abs(Source())), list(reversed(Source())))


@as_cpython
def test_the_state_of_a_generator():
    def count(start):
        yield start
        yield from iter([2])

    def f():
        generator, seen = count(1), []
        for _ in range(4):
            frame = generator.gi_frame
            seen.append((inspect.getgeneratorstate(generator), frame and frame.f_lineno))
            seen.append((generator.gi_code.co_name, generator.gi_yieldfrom is None))
            seen.append(dict(inspect.getgeneratorlocals(generator)))
            next(generator, None)
        return seen

    return f


@as_cpython
def test_clean_up_runs_when_a_generator_is_dropped():
    log = []

    def guarded(name):
        try:
            yield 1
            yield 2
        finally:
            log.append(name)

    def f():
        for _ in guarded("loop"):
            break
        log.append(1)
        held = guarded("variable")
        next(held)
        box = [held]
        del held
        log.append(2)
        box.clear()
        log.append(3)
        any(guarded("any"))
        log.append(4)
        attempt(lambda: [1 / 0 for _ in guarded("error")] and None).__class__
        log.append(5)
        list(zip([1], guarded("zip"), strict=False))
        log.append(6)
        local = guarded("return")
        next(local)

    return f


@as_cpython
def test_a_suspended_generator_outlives_the_call():
    log = []

    @contextlib.contextmanager
    def logged():
        log.append("enter")
        try:
            yield
        finally:
            log.append("exit")

    def steps(items):
        total = 0
        with logged():
            for item in items:
                total += item
                yield from (total, (lambda: total)())

    def f():
        generator = steps([1, 2, 3])
        next(generator)
        return generator

    return f


@as_cpython
def test_lazy_iterators_outlive_the_call():
    xs, log = [1, 2], []

    def f():
        xs.append(len(xs))
        doubled = map(lambda x: log.append(x) or 2 * x, (x + 1 for x in xs))
        next(doubled)
        return itertools.chain(enumerate(doubled), filter(None, reversed(xs)))

    return f


@as_cpython
def test_a_fresh_iterator_over_a_changed_dict_outlives_the_call():
    table = {1: 1, 2: 2}

    def f():
        table[len(table) + 5] = table.pop(1, 0)
        return (key for key in table)

    return f


@refused("NOT_RESTORABLE")
def test_an_iterator_over_a_changed_deque_outlives_the_call():
    queue = collections.deque([1])

    def f():
        queue.append(2)
        return (item for item in queue)

    return f


@refused("NOT_RESTORABLE")
def test_a_started_iterator_over_a_changed_dict_outlives_the_call():
    table = dict.fromkeys(range(5))
    del table[0], table[1]

    def f():
        del table[2]
        keys = iter(table)
        next(keys)
        return keys

    return f


@as_cpython
def test_an_iterator_over_a_changed_deque_ends_with_the_call():
    queue = collections.deque([1])

    def f():
        queue.append(2)
        for item in queue:
            return item

    return f


@as_cpython
def test_the_callers_iterators():
    xs = [1, 2, 3, 4]
    sources = [xs, (1, 2, 3, 4), range(9), "abcd", "éàùç", b"abcd", {1: 2, 3: 4}.items()]
    iterators = [*map(iter, sources), reversed(xs), itertools.count(5, 2)]

    def f():
        xs.append(5)
        before = [operator.length_hint(iterator) for iterator in iterators[:-1]]
        items = [next(iterator) for iterator in iterators]
        return before, items, [iterator.__length_hint__() for iterator in iterators[:-1]]

    return f


@refused("FOREIGN_ITERATOR")
def test_the_callers_generator_left_half_way():
    generator = (x for x in range(3))
    return lambda: next(generator)


@as_cpython
def test_exception_state_belongs_to_each_generator():
    def holder():
        try:
            raise KeyError("inner")
        except KeyError:
            yield sys.exception()
            yield sys.exception()
        yield sys.exception()

    def f():
        generator = holder()
        seen = [next(generator), sys.exception()]
        try:
            raise ValueError("outer")
        except ValueError:
            seen += [next(generator), next(generator), attempt(generator.throw, OSError())]
        return seen

    return f


@as_cpython
def test_generators_that_misbehave():
    def stops():
        yield next(iter(()))

    def stubborn():
        try:
            yield
        except GeneratorExit:
            yield

    def f():
        def itself():
            yield next(own)

        own, other = itself(), stubborn()
        next(other)
        return (
            attempt(list, stops()),
            attempt(next, own),
            attempt(stops().send, 1),
            attempt(other.close),
            list(other),
        )

    return f


@as_cpython
def test_a_stop_keeps_its_value_through_a_c_iterator():
    def stop(_):
        raise StopIteration("value")

    def delegate():
        yield (yield from map(stop, [1]))

    return lambda: (attempt(next, map(stop, [1])), list(delegate()))


class Pause:
    def __await__(self):
        return (yield "paused")


def drive(coroutine):
    seen = []
    try:
        while True:
            seen.append(coroutine.send(len(seen) or None))
    except StopIteration as stop:
        return seen, stop.value


@as_cpython
def test_coroutines_and_asynchronous_generators():
    log = []

    class Manager:
        async def __aenter__(self):
            log.append(await Pause())

        async def __aexit__(self, kind, error, traceback):
            log.append(kind)
            return True

    async def numbers():
        try:
            for number in range(3):
                log.append((yield number + await Pause()))
        finally:
            log.append("closed")

    async def main():
        async with Manager():
            raise KeyError
        source = numbers()
        first = await anext(source), await source.asend("sent")
        await source.aclose()
        return first, [number async for number in numbers()], await anext(source, "end")

    return lambda: drive(main())


@as_cpython
def test_a_base_exception_comes_back_out_of_an_asynchronous_generator():
    class Cancelled(BaseException):
        pass

    async def numbers():
        yield 1

    def f():
        source = numbers()
        return attempt(drive, source.athrow(Cancelled())), attempt(drive, source.asend(None))

    return f


@as_cpython
def test_a_coroutine_outlives_the_call():
    log = []

    async def main():
        try:
            log.append(await Pause())
            await Pause()
        finally:
            log.append("end")

    def f():
        coroutine = main()
        coroutine.send(None)
        return iter(lambda: isinstance(attempt(coroutine.send, 1), StopIteration), True)

    return f
