"""The fast handlers leave the same record as the general ones."""

from differential import as_cpython
from hypothesis import given

import sideeffect
from programs import World, programs
from sideeffect.interpreter.machine import Machine


def record_of(program, fast_paths):
    world = World(program)
    Machine.fast_paths = fast_paths
    try:
        capture = sideeffect.capture(world.main, *world.arguments)
    except sideeffect.CaptureError as error:
        return [each.code for each in error.diagnostics]
    finally:
        Machine.fast_paths = True
    writes = [(write.op, write.traits, write.location) for write in capture.graph.writes]
    effects = [(effect.kind, effect.target, effect.stack) for effect in capture.effects]
    return writes, effects, [node.op for node in capture.graph]


@given(programs())
def test_both_ways_agree(program):
    assert record_of(program, True) == record_of(program, False)


@as_cpython
def test_one_instruction_follows_an_instance_that_changes_its_class_and_dict():
    class Plain:
        def __init__(self):
            self.count = 0

    class Fixed:
        count = property(lambda self: 100, lambda self, value: seen.append(value))

    seen, first = [], Plain()
    aliases = [first]

    def f():
        for name, value in [("__class__", Fixed), ("__class__", Plain), ("__dict__", {"count": 7})]:
            first.count += 1
            setattr(aliases[0], name, value)
            first.count += 1
            seen.append(first.count)

    return f
