"""A read of a small part of a large container logs that part, and no less."""

import array
import collections
import uuid

import pytest

import sideeffect

SIZE = 5000


def numbers():
    return pytest.importorskip("numpy").arange(float(SIZE))


def table():
    return dict.fromkeys(range(SIZE), 0)


def by_uuid():
    return {uuid.UUID(int=number): number for number in range(SIZE)}


def members():
    return set(range(SIZE))


def queue():
    return collections.deque(range(SIZE))


def rows():
    return [[number] for number in range(SIZE)]


CASES = [
    (numbers, "len(x)", "x.shape = 2, -1"),
    (numbers, "float(x[7])", "x[7] = -1"),
    (queue, "len(x)", "x.pop()"),
    (queue, "bool(x), x[0], x[-1]", "x[-1] = 0"),
    (lambda: bytearray(SIZE), "x[3]", "x[3] = 1"),
    (lambda: array.array("i", range(SIZE)), "len(x), x[3]", "x[3] = 1"),
    (table, "1 in x.keys()", "x[-1] = x.pop(1)"),
    (table, "len(x.items())", "x[-1] = 0"),
    (table, "next(iter(x))", "x[0] = x.pop(0)"),
    (table, "next(iter(x.values()))", "x[0] = 1"),
    (by_uuid, "x[UUID(int=1)]", "x[UUID(int=1)] = 0"),
    (by_uuid, "x.get(UUID(int=SIZE))", "x[UUID(int=SIZE)] = 0"),
    (lambda: set(by_uuid()), "UUID(int=1) in x", "x.remove(UUID(int=1))"),
    (members, "{1} & x", "x ^= {1, -1}"),
    (members, "{-1} - x, x >= {2}, x.isdisjoint({3})", "x ^= {3, -3}"),
    (rows, "x.index([1])", "x[0][0] = 1"),
    (rows, "[1] in x", "x[1] = 0"),
]


@pytest.mark.parametrize(("make", "read", "change"), CASES, ids=[case[1] for case in CASES])
def test_only_the_part_is_logged(make, read, change):
    space = {"UUID": uuid.UUID, "SIZE": SIZE, "x": make()}
    function = eval(f"lambda x: ({read})", space)
    assert sideeffect.capture(function, space["x"]).commit() == function(space["x"])
    capture = sideeffect.capture(function, space["x"])
    seen = [part for state in capture._record.journal.seen for part in state]
    assert sum(len(part) if type(part) is bytes else 1 for part in seen) < SIZE // 10
    exec(change, space)
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()


def test_a_key_that_the_call_changes_makes_the_whole_dict_count():
    class Key:
        def __init__(self, number):
            self.number = number

        def __hash__(self):
            return self.number

        def __eq__(self, other):
            return self.number == other.number

    def look(mapping):
        key = Key(1)
        found = mapping[key]
        key.number = 2
        return found

    mapping = {Key(number): number for number in range(SIZE)}
    capture = sideeffect.capture(look, mapping)
    mapping[Key(1)] = "other"
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()
