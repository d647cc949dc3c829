"""Each pass alone, and any of them in any order, against the plain call."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sideeffect
from programs import Program, World, assert_same, changes, programs
from sideeffect.passes import DEFAULT_PASSES

_KEYS = ["'x'", "'z'", "1", "1.0", "True", "(1, 2)", "Box", "frozenset()", "1 + 0j"]
_FAMILIES = [
    [
        *("{list}.append({v})", "{list}.append({v})", "{list}.pop()", "t = {list}.pop(-1)"),
        *("{list}.pop(0)", "{list}.extend([{v}, {v}])", "{list} += ({v},)", "{list}.extend(xs)"),
        *("{list}[0] = {v}", "{list}[-1] = {v}", "{list}[len({list}) - 1] = {v}", "del {list}[0]"),
        *("{list}.insert(1, {v})", "{list}.reverse()", "{list}[1:] = [{v}]", "{list}.extend()"),
        "{list}.sort(key=str)",
    ],
    [
        *("{dict}[{key}] = {v}", "{dict}[{key}] = {v}", "del {dict}[{key}]", "{dict}.popitem()"),
        *("t = {dict}.pop({key}, 0)", "{dict}.setdefault({key}, {v})", "{dict}.update(e)"),
        *("{dict}.update(z={v})", "{dict}.clear()", "e.move_to_end('z')"),
    ],
    [
        *("{owner}.{name} = {v}", "{owner}.{name} = {v}", "del {owner}.{name}"),
        *("vars(a)['{name}'] = {v}", "vars(a).pop('{name}')", "a.__dict__ = dict(vars(a))"),
        *("object.__setattr__(a, '{name}', {v})", "a.__class__ = Child", "Child.z = {v}"),
        *("Box.z = Box.p", "del Box.z", "del Child.z", "Slotted.x.__set__(SLOTTED, {v})"),
    ],
    ["H = {v}", "del H", "cell = {v}", "del cell", "globals()['H'] = {v}", "G = {v}"],
    ["q.append({v})", "q.pop()", "q.appendleft({v})", "s.add({key})", "s.discard({key})"],
]
_OTHERS = ["print(xs, d, vars(a).keys())", "t = [t]; t.append(len(xs))", "v = len(d)"]


@st.composite
def busy_programs(draw):
    """Many writes to a few places, so that most of them meet another."""
    templates = draw(st.sampled_from(_FAMILIES)) + draw(st.sampled_from([[], _OTHERS, *_FAMILIES]))
    templates = draw(st.lists(st.sampled_from(templates), min_size=2, max_size=6))
    choices = {
        "list": ["xs", "ys", "a.items"],
        "dict": ["d", "e", "vars(a)"],
        "key": _KEYS,
        "owner": ["a", "b", "SLOTTED", "OTHER", "Box"],
        "name": ["x", "z"],
    }
    few = {
        name: st.sampled_from(draw(st.lists(st.sampled_from(all_), min_size=1, max_size=3)))
        for name, all_ in choices.items()
    }
    lines = []
    for number in range(draw(st.integers(4, 16))):
        fields = {name: draw(choice) for name, choice in few.items()}
        value = draw(st.sampled_from([str(number + 20), "t", "[v]"]))
        statement = draw(st.sampled_from(templates)).format(v=value, **fields)
        lines.append(f"        try: {statement}\n        except Exception: pass\n")
    set_up = [
        f"with contextlib.suppress(Exception): {change}\n"
        for change in draw(st.lists(changes(), max_size=2))
    ]
    return Program(
        "def make():\n    cell = 0\n    def main(a, b, xs, ys, d, e, s, q, n):\n"
        "        global G, H\n        nonlocal cell\n        t = v = 0\n"
        f"{''.join(lines)}        return t\n    return main\nmain = make()\n{''.join(set_up)}"
    )


def checked(graph):
    graph.check()
    return graph


def assert_commit_is_the_call(program, passes):
    tracer = sideeffect.Tracer(passes=passes and [p for each in passes for p in (each, checked)])
    plain, world = World(program), World(program)
    plain.call(plain.main)
    before = world.state()
    with world.printing():
        capture = tracer.capture(world.main, *world.arguments)
        world.call(lambda *_: capture.commit())
        assert_same(plain.picture(), world.picture())
        capture.undo()
    assert_same(before, world.state())


any_programs = st.one_of(busy_programs(), programs())


@pytest.mark.parametrize("each", DEFAULT_PASSES, ids=lambda each: each.__name__)
@given(any_programs)
def test_a_pass_alone(each, program):
    assert_commit_is_the_call(program, [each])


@given(any_programs, st.lists(st.sampled_from(DEFAULT_PASSES), max_size=6))
def test_passes_in_any_order(program, passes):
    assert_commit_is_the_call(program, passes)


@given(busy_programs())
def test_the_default_commit(program):
    assert_commit_is_the_call(program, None)
