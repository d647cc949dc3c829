"""Capture among threads, coverage, debuggers, profilers and other captures."""

import cProfile
import gc
import io
import os
import pdb
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import sideeffect


class Ranked:
    """C calls both hooks, and the tracer only expects one of them."""

    def __init__(self, rank, log):
        self.rank, self.log = rank, log

    def __lt__(self, other):
        self.log.append(self.rank)
        return self.rank < other.rank

    def __round__(self):
        self.log.append("round")
        return self.rank


def rank(log):
    return round(min([Ranked(2, log), Ranked(1, log)])) + (Ranked(1, log) < Ranked(0, log))


def check():
    log = []
    capture = sideeffect.capture(rank, log)
    assert log == []
    assert (capture.commit(), log) == (1, [1, "round", 1])
    capture.undo()
    assert log == []
    return "checked"


def test_threads_capture_at_once_and_share_classes():
    def plain():
        log = []
        assert (rank(log), log) == (1, [1, "round", 1])

    code, interval = Ranked.__lt__.__code__, sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            for future in [pool.submit(job) for job in [check, check, plain] * 60]:
                future.result()
    finally:
        sys.setswitchinterval(interval)
    assert Ranked.__lt__.__code__ is code
    assert gc.isenabled()


def test_a_capture_on_another_thread_makes_no_commit_stale():
    log, inside, done = [], threading.Event(), threading.Event()

    def pause():
        inside.set()
        done.wait(60)

    def slow():
        rank([])
        pause()

    capture = sideeffect.capture(rank, log)
    other = threading.Thread(target=sideeffect.Tracer(rules={pause: "pure"}).capture, args=[slow])
    other.start()
    try:
        assert inside.wait(60)
        assert capture.commit() == 1
    finally:
        done.set()
        other.join()


def test_one_of_two_racing_commits_wins():
    xs = []
    capture = sideeffect.capture(xs.append, 1)
    with ThreadPoolExecutor(4) as pool:
        errors = [future.exception() for future in [pool.submit(capture.commit) for _ in range(4)]]
    assert (xs, errors.count(None)) == ([1], 1)


def debug(commands, function):
    output = io.StringIO()
    debugger = pdb.Pdb(stdin=io.StringIO(commands), stdout=output, nosigint=True, readrc=False)
    debugger.use_rawinput = False
    previous = sys.gettrace()
    try:
        return debugger.runcall(function), output.getvalue()
    finally:
        sys.settrace(previous)


def test_at_a_debuggers_prompt():
    assert "'checked'" in debug("p check()\ncontinue\n", lambda: None)[1]


def test_stepped_over_in_a_debugger():
    assert debug("next\n" * 20 + "continue\n", check)[0] == "checked"


def test_a_profile_function_is_put_back():
    def profile(*_):
        pass

    sys.setprofile(profile)
    try:
        check()
        assert sys.getprofile() is profile
    finally:
        sys.setprofile(None)


def test_under_cprofile_it_works_or_is_refused():
    try:
        assert cProfile.Profile().runcall(check) == "checked"
    except sideeffect.CaptureError as error:
        assert error.diagnostics[0].code.name == "PROFILER_ACTIVE"
        assert not hasattr(sys, "monitoring")


def test_under_pytest_cov(tmp_path):
    pytest.importorskip("pytest_cov")
    (tmp_path / "test_covered.py").write_text(
        f"from {Path(__file__).stem} import check\ndef test_it(): check()"
    )
    paths = [Path(__file__).parent, Path(sideeffect.__file__).parent.parent]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--cov=.", f"--cov={paths[0]}", "--cov-branch"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("inner", ["capture", "commit", "from C"])
def test_inside_another_capture_it_is_refused(inner):
    xs = []
    earlier = sideeffect.capture(xs.append, 0)
    calls = {
        "capture": lambda: sideeffect.capture(xs.append, 2),
        "commit": earlier.commit,
        "from C": lambda: list(map(sideeffect.capture, [xs.clear])),
    }

    def outer():
        xs.append(1)
        try:
            calls[inner]()
        except sideeffect.CaptureError:
            pass

    with pytest.raises(sideeffect.CaptureError) as caught:
        sideeffect.capture(outer)
    assert caught.value.diagnostics[0].code.name == "NESTED_CAPTURE"
    assert xs == []
    earlier.commit()
    assert xs == [0]


def test_the_collector_is_left_as_it_was():
    gc.disable()
    try:
        check()
        assert not gc.isenabled()
    finally:
        gc.enable()
