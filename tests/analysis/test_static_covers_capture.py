"""Every effect that `capture` finds is in the static summary, unless that says `unknown`.

The two may call one object by different names, so targets are compared by what they lead to.
"""

import ast
import re
import types

from hypothesis import assume, event, given
from hypothesis import strategies as st

import sideeffect
from program_grammar import PARAMETERS
from programs import HOME, World, programs

STEP = re.compile(r"\.\*\*|\.\*|\.\w+|\[[^]]*\]")
ANY = object()

BREAK_AN_ASSUMPTION = ("a.bump = note",)
NEED_ANNOTATIONS = ("defaultdict", "Box.__setattr__")
"""With these, reading an item or storing an attribute writes, which only the class tells."""


def namespace(value):
    """An object and its `__dict__` are one owner."""
    is_container = isinstance(value, list | dict | type)
    return value if is_container else getattr(value, "__dict__", value)


def attributes(value):
    """Read without running a property or `__getattr__`."""
    found = {"__class__": type(value)}
    if isinstance(value, types.FunctionType):
        found["__defaults__"] = value.__defaults__
    if hasattr(value, "__dict__"):
        found |= {"__dict__": vars(value), **vars(value)}
    return found


def items(value):
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def follow(values, step):
    if step == ".**":
        for _ in range(3):
            values = values + follow(values, ".*") + follow(values, "[*]")
        return values
    if step[0] == "[":
        return [item for value in values for item in items(value)]
    found = [pair for value in values for pair in attributes(value).items()]
    return [value for name, value in found if step[1:] in ("*", name)]


def slot_of(step):
    if step[0] == ".":
        return ANY if step == ".*" else step[1:]
    return ast.literal_eval(step[1:-1]) if step[1] == "'" else ANY


def may_change(effect, world):
    """The identities of what a static effect may change, and the attribute or key."""
    module = vars(world.module)
    if effect.kind in ("output", "set_cell", "del_cell"):
        return {effect.kind}, ANY if effect.kind == "output" else effect.target
    root = re.match(r"\w+", effect.target)[0]
    steps = STEP.findall(effect.target)
    if effect.kind in ("set_global", "del_global") and not steps:
        return {id(module)}, root
    slot = ANY if effect.kind == "call" else slot_of(steps.pop())
    values = [
        value for name, value in module.items() if root in (name, getattr(value, "__name__", name))
    ]
    values += [world.module] if root == HOME else []
    for step in steps:
        values = follow(values, step)
    return {id(namespace(value)) for value in values}, slot


def changes(effect):
    """The same of a captured effect, which knows the very object."""
    if effect.kind in ("output", "set_cell", "del_cell"):
        return effect.kind, ANY if effect.kind == "output" else effect.target
    last = ["." + effect.target, *STEP.findall(effect.target)][-1]
    return id(namespace(effect._write.owner.value)), ANY if effect.kind == "call" else slot_of(last)


def covers(possible, actual, world):
    (owners, slot), (owner, key) = may_change(possible, world), changes(actual)
    if possible.location[:2] == actual.location[:2]:
        return owner in owners and (ANY in (slot, key) or slot == key)
    # `a[0] = 1` stands for what the `__setitem__` of an unknown class does to `a`.
    is_inside = possible.location[:2] in [call[:2] for call in actual.stack]
    return possible.kind == "set_item" and is_inside and owner in owners


@given(programs(), st.booleans())
def test_the_summary_covers_what_capture_finds(program, annotate):
    assume(not any(text in program for text in BREAK_AN_ASSUMPTION))
    world = World(program)
    if annotate or any(text in program for text in NEED_ANNOTATIONS):
        classes = map(type, world.arguments)
        world.main.__annotations__ = dict(zip(PARAMETERS.split(", "), classes, strict=True))
    summary = sideeffect.analyze(world.main)
    event(summary.verdict)
    with world.printing():
        capture = sideeffect.capture(world.main, *world.arguments)
    missed = [
        f"{effect.location}: {effect.kind} {effect.target}"
        for effect in capture.effects
        if not any(covers(possible, effect, world) for possible in summary.effects)
    ]
    assert summary.verdict == "unknown" or not missed, str(summary)
