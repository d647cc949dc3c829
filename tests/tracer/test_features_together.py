"""Programs in which features meet that are each tested alone elsewhere."""

import asyncio
import contextlib
import contextvars
import gc
import io
import os
import pickle
import subprocess
import sys
import time
import weakref
from pathlib import Path

import pytest

import sideeffect
from sideeffect.testing import assert_unchanged

DEPTH = contextvars.ContextVar("DEPTH", default=0)


def test_a_savepoint_takes_back_a_context_variable_of_its_task():
    @sideeffect.atomic
    def deepen(fails):
        DEPTH.set(DEPTH.get() + 1)
        if fails:
            raise ValueError

    async def main():
        for fails in (True, False, True, False):
            with contextlib.suppress(ValueError):
                deepen(fails)
        return DEPTH.get()

    assert sideeffect.capture(lambda: asyncio.run(main())).commit() == 2
    assert DEPTH.get() == 0


SUSPENDED = """
import sideeffect

def numbers():
    try:
        yield 1
    finally:
        print("cleaned up")

def start():
    started = numbers()
    next(started)
    return started

kept = sideeffect.capture(start).commit()
"""


def test_a_suspended_generator_cleans_up_as_the_process_ends():
    environment = os.environ | {"PYTHONPATH": str(Path(sideeffect.__file__).parent.parent)}
    command = [sys.executable, "-c", SUSPENDED]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (done.stdout, done.stderr) == ("cleaned up\n", "")


def test_an_atomic_call_that_raises_keeps_nothing_alive():
    class Lease:
        pass

    @sideeffect.atomic
    def renew(leases):
        leases[0] = Lease()
        raise ValueError

    leases = [Lease()]
    reference = weakref.ref(leases[0])
    gc.disable()
    try:
        with contextlib.suppress(ValueError):
            renew(leases)
        leases.clear()
        assert reference() is None
    finally:
        gc.enable()


def test_a_jitted_function_that_warms_up_changes_nothing():
    following = sideeffect.jit(lambda number: number + 1)
    assert [assert_unchanged(following, number) for number in range(40)] == [*range(1, 41)]


def test_a_struct_sequence_is_seen():
    assert assert_unchanged(len, (time.gmtime(), os.stat("."))) == 2


def test_a_frame_is_shown_by_its_size():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [1, 1, 2], "b": [3, 4, 5]})
    dated = frame.set_index(pandas.date_range("2020-01-01", periods=3))
    run = sideeffect.watch(lambda: (frame, frame["a"], frame.set_index(["a", "b"]), dated))
    shown = "(<DataFrame 3 x 2>, <Series 3>, <DataFrame 3 x 0>, <DataFrame 3 x 2>)"
    assert f"returned {shown}" in str(run)


def test_a_tensor_is_shown_by_its_type_and_shape():
    torch = pytest.importorskip("torch")
    assert "returned <Tensor float32[2, 3]>" in str(sideeffect.watch(torch.zeros, 2, 3))


class Tagging(pickle.Pickler):
    def persistent_id(self, value):
        self.asked.append(type(value).__name__)
        return "tag" if value is DEPTH else None


def test_a_pickler_writes_to_a_file(tmp_path):
    def save(path, rows, asked):
        with open(path, "wb") as file:
            pickler = pickle.Pickler(file, protocol=4)
            pickler.dump(rows)
            pickler.dump(rows)
            pickler.clear_memo()
            pickler.dump([rows, bytes(100_000)])
            with contextlib.suppress(TypeError):
                pickler.dump(memoryview(b""))
            tagging = Tagging(file)
            tagging.asked = asked
            tagging.dump([1, DEPTH])
        file = open(path, "ab")
        return pickle.Pickler(file), file

    def go_on(pickler, file):
        with file:
            pickler.dump("later")

    rows, expected, asked = [{"a": 1}, Path("b")], [], []
    plain, dry = tmp_path / "plain", tmp_path / "dry"
    go_on(*save(plain, rows, expected))
    capture = sideeffect.capture(save, dry, rows, asked)
    assert (dry.exists(), asked, capture.exception) == (False, [], None)
    go_on(*capture.commit())
    assert (dry.read_bytes(), asked) == (plain.read_bytes(), expected)


@pytest.mark.skipif(not callable(pickle.Pickler.persistent_id), reason="is no method yet")
def test_a_pickler_asks_its_base_class_for_a_persistent_id():
    class Asking(pickle.Pickler):
        def persistent_id(self, value):
            return super().persistent_id(value)

    def save(rows):
        Asking(file := io.BytesIO()).dump(rows)
        return file.getvalue()

    assert sideeffect.capture(save, [1, "a"]).result == save([1, "a"])


def test_a_pickler_that_is_older_than_the_call_is_refused():
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    with pytest.raises(sideeffect.CaptureError):
        sideeffect.capture(lambda: pickler.dump(1))
    assert file.getvalue() == b""


def test_a_call_that_changes_two_arguments_shows_each_as_it_was_passed():
    numpy = pytest.importorskip("numpy")
    rng, values = numpy.random.default_rng(0), numpy.arange(4)
    capture = sideeffect.capture(lambda rng, values: rng.shuffle(values), rng, values)
    assert "shuffle(rng, array([0, 1, 2, 3]))" in map(str, capture.effects)
    capture.commit()
    assert values.tolist() != [0, 1, 2, 3]
