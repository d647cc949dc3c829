"""A compiled function is the plain function, whatever changes between its calls."""

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

import sideeffect
from programs import World, assert_same, changes, programs


class CompiledAgainstPlain(RuleBasedStateMachine):
    @initialize(program=programs())
    def compile(self, program):
        self.plain, self.world = World(program), World(program)
        self.compiled = sideeffect.jit(self.world.main)

    @rule()
    def call(self):
        self.plain.call(self.plain.main)
        self.world.call(self.compiled)
        assert_same(self.plain.picture(), self.world.picture())

    @rule(change=changes())
    def change_and_call(self, change):
        self.plain.change(change)
        self.world.change(change)
        self.call()


TestCompiledAgainstPlain = CompiledAgainstPlain.TestCase
TestCompiledAgainstPlain.settings = settings(max_examples=settings().max_examples // 2)


@given(programs(), st.lists(changes(), max_size=3))
def test_strict_jit_is_right_or_refuses_with_nothing_changed(program, between):
    plain, world = World(program), World(program)
    compiled = sideeffect.jit(world.main, strict=True)
    for change in ["pass", "pass", *between]:
        plain.change(change)
        world.change(change)
        world.call(compiled)
        if isinstance(world.outcomes[-1][1], sideeffect.CaptureError):
            world.outcomes.pop()
        else:
            plain.call(plain.main)
        assert_same(plain.picture(), world.picture())


def test_calling_the_core_alone_changes_nothing():
    checked = []

    @given(programs())
    def run(program):
        world = World(program)
        pairs = []

        def backend(core, example_inputs):
            def watched(*inputs):
                before = world.picture()
                try:
                    return core(*inputs)
                finally:
                    # Compared later: jit takes an exception from the core for a missed guard.
                    pairs.append((before, world.picture()))

            return watched

        compiled = sideeffect.jit(world.main, backend=backend)
        for _ in range(3):
            world.call(compiled)
        for before, after in pairs:
            assert_same(before, after)
        checked.append(bool(pairs))

    run()
    assert sum(checked) > len(checked) / 4
