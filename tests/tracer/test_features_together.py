"""Programs in which features meet that are each tested alone elsewhere."""

import asyncio
import contextlib
import contextvars
import os
import subprocess
import sys
from pathlib import Path

import sideeffect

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
