"""An atomic call that fails inside a dry run is taken back alone."""

import asyncio
import contextlib
import contextvars
import random
import threading
import traceback

import pytest

from sideeffect import CaptureError, atomic, capture

VARIABLE = contextvars.ContextVar("VARIABLE", default=0)


@atomic
def book(seats, name):
    seats["free"] -= 1
    seats["names"].append(name.title())
    return seats["free"]


def book_all(seats, names):
    for name in names:
        try:
            book(seats, name)
        except AttributeError:
            seats["failed"] += 1
    return seats


def hall():
    return {"free": 500, "names": [], "failed": 0}


@atomic
def failing(step, *args):
    step(*args)
    raise ValueError


def tried(step, *args):
    with contextlib.suppress(ValueError):
        failing(step, *args)


def test_the_outer_call_goes_on_and_lists_only_what_stays():
    seats = hall()
    dry = capture(book_all, seats, ["ada", None, "bob"])
    assert [str(effect) for effect in dry.effects] == [
        "seats['free']: 500 -> 499",
        "seats['names'].append('Ada')",
        "seats['failed']: 0 -> 1",
        "seats['free']: 499 -> 498",
        "seats['names'].append('Bob')",
    ]
    assert str(dry.graph).count("['free'] = ") == 2
    assert dry.commit() == book_all(hall(), ["ada", None, "bob"])
    dry.undo()
    assert seats == hall()


def test_objects_of_the_outer_call_are_put_back_too():
    names = ["ada", None] * 150
    assert capture(lambda: book_all(hall(), names)).result == book_all(hall(), names)


def test_the_exception_is_the_one_that_was_raised():
    def fn():
        try:
            book(hall(), None)
        except AttributeError as error:
            return error.name, [entry.name for entry in traceback.extract_tb(error.__traceback__)]

    assert capture(fn).result == ("title", ["fn", "book"])


def test_what_the_failed_call_read_can_go_stale():
    @atomic
    def check(settings):
        if settings["closed"]:
            raise ValueError

    def fn(settings):
        with contextlib.suppress(ValueError):
            check(settings)

    settings = {"closed": True}
    dry = capture(fn, settings)
    settings["closed"] = False
    with pytest.raises(CaptureError, match=r"STALE: `settings\['closed'\]`"):
        dry.commit()


def test_savepoints_nest_deeply():
    @atomic
    def descend(path, depth):
        path.append(depth)
        with contextlib.suppress(ValueError):
            if depth:
                descend(path, depth - 1)
        if depth == 2:
            raise ValueError

    path = []
    descend(path, 25)
    assert path == list(range(25, 2, -1))


def test_output_locks_iterators_and_settings_are_taken_back(capsys):
    def fn(lock, numbers):
        with lock:
            items = iter([1, 2, 3])
            next(items)
        print("kept")
        for step, *args in [(print, "lost"), (lock.acquire,), (next, items), (VARIABLE.set, 1)]:
            tried(step, *args)
        numbers.random()
        tried(numbers.random)
        return lock.locked(), next(items), VARIABLE.get(), numbers.random()

    expected = fn(threading.Lock(), random.Random(1))
    assert atomic(fn)(threading.Lock(), random.Random(1)) == expected
    assert capsys.readouterr().out == "kept\n" * 2


def test_files_are_taken_back(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"

    def fn():
        first.write_text("kept")
        tried(lambda: (second.write_text(first.read_text()), first.unlink()))
        return first.read_text(), second.exists()

    dry = capture(fn)
    assert dry.commit() == ("kept", False)
    assert [path.name for path in tmp_path.iterdir()] == ["first"]
    dry.undo()
    assert list(tmp_path.iterdir()) == []


def test_random_numbers_are_taken_back_while_another_thread_lives():
    def fn(numbers):
        numbers.random()
        tried(numbers.random)
        return numbers.random()

    expected, done = fn(random.Random(1)), threading.Event()
    other = threading.Thread(target=done.wait)
    other.start()
    try:
        assert capture(fn, random.Random(1)).commit() == expected
    finally:
        done.set()
        other.join()


def test_an_object_is_finalized_once_or_never():
    log = []

    class Noisy:
        def __del__(self):
            log.append("gone")

    @atomic
    def inner(fails):
        Noisy()
        log.append("inner")
        if fails:
            raise ValueError(Noisy())

    @atomic
    def outer():
        held = Noisy()
        for fails in (True, False):
            with contextlib.suppress(ValueError):
                inner(fails)
        del held
        log.append("end")

    outer()
    assert log == ["gone", "inner", "gone", "end"]


def test_coroutines_have_savepoints():
    @atomic
    async def inner(seats, name):
        seats["free"] -= 1
        await asyncio.gather(asyncio.sleep(0))
        seats["names"].append(name.title())

    @atomic
    async def outer(seats):
        await asyncio.gather(
            *(inner(seats, name) for name in ("a", 1, "b")), return_exceptions=True
        )

    seats = hall()
    asyncio.run(outer(seats))
    assert (seats["free"], seats["names"]) == (498, ["A", "B"])


def test_a_generator_of_the_outer_call_cannot_be_wound_back():
    @atomic
    def fn(log, swallows):
        log.append(1)
        (tried if swallows else failing)(next, (n for n in range(3)))

    log = []
    with pytest.raises(CaptureError, match=r"NESTED_CAPTURE.*cannot be taken back alone"):
        fn(log, True)
    with pytest.raises(ValueError, match=r"^$"):
        fn(log, False)
    assert log == []
