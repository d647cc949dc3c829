"""What the tests of the passes share."""

import dis

import sideeffect
from sideeffect.view import view_of

STORES_AND_CALLS = {
    f"{verb}_{what}" for verb in ("STORE", "DELETE") for what in ("ATTR", "GLOBAL", "SUBSCR")
} | {"CALL", "CALL_KW", "CALL_FUNCTION_EX"}


def stores_and_calls(capture):
    """The instructions of the restore that change something. It must have no loop."""
    names = [instruction.opname for instruction in dis.get_instructions(capture.restore)]
    assert "FOR_ITER" not in names
    return [name for name in names if name in STORES_AND_CALLS]


def net(fn, *args, **options):
    """The net effects as text, after a commit whose restore has just as many stores and calls."""
    capture = sideeffect.Tracer(**options).capture(fn, *args)
    assert capture.exception is None
    texts = list(map(str, view_of(capture).net_effects))
    assert len(stores_and_calls(capture)) == len(texts)
    capture.commit()
    return texts


class Box:
    def __init__(self, **fields):
        vars(self).update(fields)
