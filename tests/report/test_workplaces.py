"""The places where people work: a Jupyter kernel, IPython, an asyncio task, pdb and a checker."""

import asyncio
import contextvars
import inspect
import logging
import os
import subprocess
import sys
from pathlib import Path

import pytest

import sideeffect

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
PATIENCE = 120


def python(folder, *arguments, typed=""):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=ENVIRONMENT | {"IPYTHONDIR": str(folder)},
        input=typed,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs a cell on a real kernel, and gives what it shows, by stream or by type."""
    pytest.importorskip("ipykernel")
    from jupyter_client import KernelManager

    folder = tmp_path_factory.mktemp("kernel")
    manager = KernelManager(connection_file=str(folder / "kernel.json"))
    manager.kernel_spec.argv[0] = sys.executable
    apart = contextvars.Context().run  # The client leaves its event loop in a context variable.
    apart(manager.start_kernel, cwd=folder, env=ENVIRONMENT | {"IPYTHONDIR": str(folder)})
    client = manager.client()

    def run(source):
        shown = {}

        def hear(message):
            content = message["content"]
            if message["msg_type"] == "stream":
                shown[content["name"]] = shown.get(content["name"], "") + content["text"]
            elif message["msg_type"] == "execute_result":
                shown.update(content["data"])

        reply = apart(client.execute_interactive, source, output_hook=hear, timeout=PATIENCE)
        assert reply["content"]["status"] == "ok", reply["content"]["evalue"]
        return shown

    try:
        apart(client.start_channels)
        apart(client.wait_for_ready, PATIENCE)
        run("import logging, sys, warnings, sideeffect\nlogging.basicConfig(format='%(message)s')")
        yield run
    finally:
        apart(client.stop_channels)
        apart(manager.shutdown_kernel, now=True)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("print('hi', xs, flush=True)", {"stdout": "hi [1]\n"}),
        ("sys.stdout.writelines(['ab'])", {"stdout": "ab"}),
        ("sys.stderr.write('oh')", {"stderr": "oh"}),
        ("logging.getLogger('shop').warning('placed')", {"stderr": "placed\n"}),
    ],
)
def test_a_capture_is_committed_in_a_later_cell(cell, line, shown):
    assert cell(f"def add(xs):\n xs.append(1)\n {line}\nxs = []") == {}
    assert cell("capture = sideeffect.capture(add, xs)") == {}
    assert cell("print(*(e.kind for e in capture.effects), xs)") == {"stdout": "call output []\n"}
    assert cell("capture.commit()") == shown
    assert cell("capture.undo(); print(xs)") == {"stdout": "[]\n"}
    assert cell("sideeffect.atomic(add)([])") == shown


def test_a_warning_is_committed_in_a_later_cell(cell):
    assert cell("capture = sideeffect.capture(lambda: warnings.warn('late'))") == {}
    assert "UserWarning: late" in cell("capture.commit()")["stderr"]


def test_a_jitted_function_prints_under_each_cell(cell):
    cell("@sideeffect.jit(strict=True)\ndef say(n):\n print(n)")
    assert [cell(f"say({n})") for n in range(3)] == [{"stdout": f"{n}\n"} for n in range(3)]
    assert cell("say.stats().traces") == {"text/plain": "1"}


def test_a_cell_shows_the_page_and_the_table(cell):
    shown = cell("def push(xs):\n xs.append(7)\nsideeffect.capture(push, [])")
    assert "<iframe" in shown["text/html"] and "xs.append(7)" in shown["text/plain"]


def test_ipython_in_a_terminal(tmp_path):
    pytest.importorskip("IPython")
    typed = "import sideeffect\nc = sideeffect.capture(print, 6 * 7)\nc\nc.commit()\n"
    shown = python(tmp_path, "-m", "IPython", "--simple-prompt", "--colors=nocolor", typed=typed)
    assert "1 effect: 1 output deferred" in shown and "]: 42\n" in shown


def test_logging_inside_a_task(caplog):
    @sideeffect.atomic
    def place(orders):
        task = asyncio.current_task()
        orders += [task.get_name(), task.done(), task.cancelled(), task.cancelling()]
        logging.getLogger("shop").warning("placed")

    async def handle(orders):
        asyncio.current_task().set_name("checkout")
        place(orders)
        with pytest.raises(sideeffect.CaptureError, match="drives an event loop"):
            sideeffect.capture(asyncio.current_task().cancel)

    asyncio.run(handle(orders := []))
    assert orders == ["checkout", False, False, 0]
    (record,) = caplog.records
    assert (record.message, getattr(record, "taskName", "checkout")) == ("placed", "checkout")


@pytest.mark.parametrize("start", ["breakpoint()", "import pdb; pdb.Pdb().set_trace()"])
def test_pdb_stays_in_the_program(tmp_path, start):
    source = f"import sideeffect\nxs = [2, 1]\n{start}\nfirst = 1\nsecond = 2\nprint('done', xs)\n"
    (tmp_path / "app.py").write_text(source)
    asked = "p sideeffect.capture(xs.sort, key=lambda x: x)\n"
    shown = python(tmp_path, "app.py", typed=f"{asked}next\n{asked}continue\n")
    stops = [line for line in shown.splitlines() if "> " in line and ".py(" in line]
    assert len(stops) == 2 and all("app.py(" in stop for stop in stops)
    assert shown.count("1 effect") == 2 and "done [2, 1]" in shown


def plain(a, /, b: int = 2, *rest, c=3, **more) -> int:
    return a


def numbers(start, step=2):
    yield start


async def fetch(start):
    return start


async def stream(start):
    yield start


async def gather(made):
    if inspect.isasyncgen(made):
        return [item async for item in made]
    return [await made] if inspect.iscoroutine(made) else [made] if made == 1 else list(made)


@pytest.mark.parametrize("function", [plain, numbers, fetch, stream])
def test_inspect_sees_a_jitted_function_as_the_original(function):
    questions = "getfullargspec signature getsource isgeneratorfunction iscoroutinefunction"
    jitted = sideeffect.jit(function)
    for _ in range(12):
        for name in (*questions.split(), "isasyncgenfunction"):
            assert getattr(inspect, name)(jitted) == getattr(inspect, name)(function)
        assert asyncio.run(gather(jitted(1))) == [1]


TYPED = """\
import sideeffect

class Model:
    @classmethod
    @sideeffect.jit
    def make(cls, x: int) -> int:
        return x

    @staticmethod
    @sideeffect.jit(strict=True)
    def twice(x: int) -> int:
        return 2 * x

    @property
    @sideeffect.jit
    def size(self) -> int:
        return 1

    @sideeffect.jit
    def step(self, x: int) -> int:
        return x

@sideeffect.jit
def half(x: int) -> float:
    return x / 2

model = Model()
total: int = Model.make(1) + model.make(1) + Model.twice(1) + model.twice(1) + model.size
total += model.step(1) + Model.step(model, 1) + half.stats().traces
names: list[str] = [half.__name__, half.__qualname__, half.__module__, str(half.__wrapped__(1))]

def wrong() -> None:
    half("one")  # type: ignore[arg-type]
"""


def test_a_type_checker_accepts_what_runs(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(TYPED)
    python(tmp_path, "user.py")
    assert "Success" in python(tmp_path, "-m", "mypy", "--warn-unused-ignores", "user.py")


def test_inspect_can_evaluate_the_string_annotations_of_a_jitted_function():
    def scale(x: "int", by: "float" = 2.0, *, clip: "bool" = False) -> "float":
        return x * by

    def named(*, clip: "bool" = False):
        return clip

    for function in (scale, named):
        evaluated = inspect.signature(sideeffect.jit(function), eval_str=True)
        assert evaluated.parameters["clip"].annotation is bool

    def bare() -> "int":
        return 1

    for function in (scale, named, bare):
        assert inspect.getfullargspec(sideeffect.jit(function)) == inspect.getfullargspec(function)
