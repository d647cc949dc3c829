"""C code that calls back into the program."""

import bisect
import collections
import functools
import heapq
import importlib.util
import operator

from differential import as_cpython, attempt, refused

import sideeffect


def key_class(log, buckets):
    class Key:
        def __init__(self, number):
            self.number = number

        def __hash__(self):
            log.append(("hash", self.number))
            return self.number % buckets

        def __eq__(self, other):
            log.append(("eq", self.number, other.number))
            return self.number == other.number

        def __lt__(self, other):
            log.append(("lt", self.number, other.number))
            return self.number < other.number

    return Key


@as_cpython
def test_hashing_with_effects_happens_once():
    log = []
    Key = key_class(log, 100)
    table = {Key(1): 1, Key(2): 2}

    def f():
        table[Key(3)] = table.get(Key(1))
        table.pop(Key(2), None)
        table.setdefault((Key(4), 1), []).append(1)
        return Key(3) in table, len({Key(1), Key(1)})

    return f


@as_cpython
def test_keys_that_collide():
    log = []
    Key = key_class(log, 1)
    table = {Key(1): 1, Key(2): 2}

    def f():
        table[Key(len(table) + 1)] = table[Key(2)]

    return f


@refused("NOT_RESTORABLE")
def test_a_refill_would_compare_keys_with_effects():
    log = []
    Key = key_class(log, 1)
    table = {Key(number): number for number in range(5)}
    return lambda: table.pop(Key(2))


@refused("NOT_RESTORABLE")
def test_a_refill_would_hash_keys_with_effects():
    hashes = collections.Counter()

    class Key:
        def __hash__(self):
            hashes["calls"] += 1
            return 1

    table = collections.OrderedDict({Key(): 1})

    def f():
        table[Key()] = 2

    # Looking at the table would hash its keys too.
    return _hiding(f, hashes)


def _hiding(function, visible):
    call = function.__call__
    return lambda: (visible, call())


@as_cpython
def test_an_ordered_dict_with_keys_that_hash_in_python():
    class Key:
        def __init__(self, number):
            self.number = number

        def __hash__(self):
            return self.number

        def __eq__(self, other):
            return self.number == other.number

    cache = collections.OrderedDict((Key(number), number) for number in range(4))
    cache.move_to_end(Key(0))

    def f():
        cache.move_to_end(Key(3))
        cache[Key(len(cache) + 5)] = cache.popitem(last=False)[1]

    return f


@as_cpython
def test_comparisons_with_effects_happen_once():
    log = []
    Key = key_class(log, 100)
    heap, ordered = [Key(1)], [Key(5), Key(2)]

    def f():
        heapq.heappush(heap, Key(0))
        ordered.sort()
        bisect.insort(ordered, Key(3))
        ordered.remove(Key(3))
        return max(heap).number, heap == [Key(0), Key(1)]

    return f


@as_cpython
def test_a_callback_changes_the_container_that_c_is_working_on():
    xs, ys, table = [3, 1, 2], [1, 2], {1: 1}

    def f():
        ys.extend(y for y in ys[:3] if not ys.append(0))
        return (
            attempt(xs.sort, key=lambda x: xs.append(x) or x),
            attempt(table.update, ((key + 1, table.pop(key)) for key in list(table))),
            attempt(list, map(lambda key: table.setdefault(key + 9, 0), table)),
        )

    return f


@as_cpython
def test_a_callback_fails_half_way():
    xs, members = [1], {1}

    def f():
        return (
            attempt(xs.extend, (1 // x for x in (1, 0))),
            attempt(members.update, [2, []]),
            attempt(functools.reduce, lambda a, b: xs.append(a // b), [1, 1, 0]),
        )

    return f


@as_cpython
def test_c_callables_as_callbacks():
    xs, groups = [], collections.defaultdict(list)

    def f():
        list(map(xs.append, "ab"))
        collections.deque(map(operator.setitem, [xs], [0], [1]), 0)
        sorted("xy", key=groups.__getitem__)
        return "%(a)s" % groups, "{0[b]}".format(groups), "{c}".format_map(groups)  # noqa: UP030, UP031, UP032

    return f


@as_cpython
def test_partial_from_a_second_copy_of_its_module():
    spec = importlib.util.find_spec("_functools")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    xs = []
    add = module.partial(xs.append, 1).__call__
    return lambda: (add(), xs)


@as_cpython
def test_an_iterator_asks_its_sequence_for_a_length_hint():
    log = []

    class Pair:
        def __getitem__(self, index):
            return "ab"[index]

        def __len__(self):
            log.append("len")
            return 2

    return lambda: (list(reversed(Pair())), tuple(iter(Pair())))


@as_cpython
def test_a_failure_half_way_is_not_asked_for_its_truth():
    log, items = [], []

    class Falsy(Exception):
        def __bool__(self):
            log.append("asked")
            return False

    def source():
        yield 1
        raise Falsy

    return lambda: attempt(items.extend, source())


@as_cpython
def test_the_end_of_a_dict_whose_key_c_code_has_seen():
    key = object()

    def f():
        list(item for item in [key])
        keys = iter({key: 1})
        next(keys)
        try:
            return next(keys)
        except StopIteration:
            return "end"

    return f


@as_cpython
def test_a_star_asks_for_a_length():
    log = []

    class Countdown:
        left = 3

        def __iter__(self):
            log.append("iter")
            return self

        def __len__(self):
            log.append("len")
            return self.left

        def __next__(self):
            if not self.left:
                raise StopIteration
            self.left -= 1
            return self.left

    def f():
        first, *rest = Countdown()
        *most, last = Countdown()
        return max(*Countdown()), first, rest, most, last

    return f


def test_jit_returns_what_setitem_does():
    items = [1, 2, 3, 4]
    change = sideeffect.jit(lambda xs: [xs.__setitem__(0, 9), xs.__delitem__(-1)], strict=True)
    assert [change(items) for _ in range(3)] == [[None, None]] * 3 and items == [9]
