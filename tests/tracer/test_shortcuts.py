"""The fast handlers leave the same record as the general ones."""

from hypothesis import given

import sideeffect
from programs import World, programs
from sideeffect.interpreter.machine import Machine


def record_of(program, shortcuts):
    world = World(program)
    Machine.shortcuts = shortcuts
    try:
        capture = sideeffect.capture(world.main, *world.arguments)
    except sideeffect.CaptureError as error:
        return [each.code for each in error.diagnostics]
    finally:
        Machine.shortcuts = True
    writes = [(write.op, write.traits, write.location) for write in capture.graph.writes]
    effects = [(effect.kind, effect.target, effect.stack) for effect in capture.effects]
    return writes, effects, [node.op for node in capture.graph]


@given(programs())
def test_both_ways_agree(program):
    assert record_of(program, True) == record_of(program, False)
