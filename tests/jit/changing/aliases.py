"""Objects and keys that are the same in one call, and different in another."""

import dataclasses
import heapq
import io
import itertools
import math
import sys
import types
from decimal import Decimal

G = 0


class Box:
    def __init__(self, **fields):
        self.__dict__.update(fields)


def case_each_nan_is_new():

    def f(s):
        s.add(float("nan"))
        return len(s)

    yield f
    s = set()
    for _ in range(3):
        yield (s,)


def case_nan_key():

    def f(d, a, b):
        d[a] = 1
        d[b] = 2
        return d[a]

    yield f
    yield ({}, 1.0, 2.0)
    n = math.nan
    yield ({}, n, n)


def case_decimal_nan_key():

    def f(d, a, b):
        d[a] = 1
        d[b] = 2
        return d[a]

    yield f
    yield ({}, Decimal(1), Decimal(2))
    n = Decimal("nan")
    yield ({}, n, n)
    n = Decimal("snan")
    yield ({}, n, n)


def case_a_slice_holds_a_new_object():

    def f(xs, i):
        new = []
        ys = xs[:]
        ys.append(new)
        ys[i].append(1)
        return (len(new), ys[i] is new)

    yield f
    for i in (0, 1, 0):
        yield ([[]], i)


def case_ids_of_live_objects_differ():

    def f():
        a = [1]
        x = id(a)
        b = [2]
        y = id(b)
        return x == y

    yield f
    yield ()
    yield ()


def case_a_new_dict_is_written_through_an_alias():

    def f(old, i):
        new = {}
        (old, new)[i]["a"] = 1
        return (dict(new), new.copy(), {**new})

    yield f
    yield ({}, 0)
    yield ({}, 1)


def case_instances_share_a_dict():

    def f(a, b):
        a.x = 1
        b.x = 2
        return a.x

    yield f
    a, b = (Box(), Box())
    yield (a, b)
    b.__dict__ = a.__dict__
    yield (a, b)
    b.__dict__ = {}
    yield (a, b)
    yield (a, a)


def case_a_dict_is_the_globals():

    def f(d):
        global G
        G = 1
        d["G"] = 2
        return G

    yield f
    yield ({},)
    yield (globals(),)
    yield ({},)


def case_a_module_is_this_one():

    def f(o):
        global G
        G = 1
        o.G = 2
        return G

    yield f
    yield (types.ModuleType("m"),)
    yield (sys.modules[__name__],)


def case_an_instance_has_the_globals_for_its_dict():

    def f(o):
        o.len = lambda x: 9
        return len("a")

    yield f
    o = Box()
    yield (o,)
    o.__dict__ = globals()
    yield (o,)
    del globals()["len"]


def case_negative_indexes():

    def f(xs, i, j):
        xs[i] = 1
        xs.append(5)
        xs[j] = 2
        return (xs[i], xs.pop(), xs[-1])

    yield f
    for i, j in itertools.product((0, -1, -2, 1, 2), repeat=2):
        yield ([7, 8], i, j)


def case_equal_keys():

    def f(d, a, b):
        d[a] = 1
        d[b] = 2
        del d[a]
        return (list(d), len(d))

    yield f
    for a, b in itertools.product((1, 1.0, True, 2, (1,), (1.0,)), repeat=2):
        yield ({2: 0}, a, b)


def case_closures_share_a_cell():

    def make():
        n = 0

        def inc():
            nonlocal n
            n += 1
            return n

        return inc

    def f(a, b):
        return (a(), b(), a())

    yield f
    a, b = (make(), make())
    yield (a, b)
    yield (a, a)
    yield (b, a)


def case_slots():

    class S:
        __slots__ = ("a", "b")

    def f(p, q):
        p.a = 1
        q.a = 2
        del p.a
        return (getattr(q, "a", "none"), hasattr(p, "b"))

    yield f
    s = S()
    yield (s, S())
    yield (s, s)
    s.b = 1
    yield (s, S())


def case_a_deleted_slot_is_read():

    class S:
        __slots__ = ("a",)

    def f(p, q):
        p.a = 1
        del p.a
        return q.a

    yield f
    s = S()
    yield (s, S())
    yield (s, s)
    s.a = 1
    yield (s, s)
    s.a = 2
    yield (S(), s)


def case_a_stream_is_stdout():

    def f(s):
        print("a")
        s.write("b")
        print("c")
        return s.getvalue()

    yield f
    yield (io.StringIO(),)
    yield (sys.stdout,)
    yield (io.StringIO(),)


def case_a_changed_list_is_inside_another():

    def f(a, b):
        b.append(1)
        return (repr(a), a == [[1]])

    yield f
    x = []
    yield ([[]], x)
    yield ([x], x)
    yield ([[]], [])
    yield (x, x)


def case_a_proxy_shows_a_changed_dict():

    def f(d, p):
        d["a"] = 1
        return (p.get("a"), len(p), "a" in p)

    yield f
    d = {}
    yield (d, types.MappingProxyType({}))
    d = {}
    yield (d, types.MappingProxyType(d))


def case_bound_methods():

    def f(xs, m):
        m(1)
        return len(xs)

    yield f
    x = []
    yield (x, [].append)
    yield (x, x.append)
    yield (x, x.remove)
    yield (x, set().add)
    yield (x, x.count)


def case_many_lists():

    def f(xs):
        for i, x in enumerate(xs):
            x.append(i)
        return [len(x) for x in xs]

    yield f
    a = []
    yield ([[] for _ in range(7)],)
    yield ([a, [], [], [], [], [], a],)


def case_many_keys():

    def f(d, ks):
        for i, k in enumerate(ks):
            d[k] = i
        return ([d[k] for k in ks], len(d))

    yield f
    yield ({}, list(range(7)))
    yield ({}, [0, 1, 2, 3, 4, 5, 0])


def case_two_keys_hold_one_list():

    def f(d, a, b):
        d.setdefault(a, []).append(1)
        d.setdefault(b, []).append(2)
        return [len(v) for v in d.values()]

    yield f
    x = []
    yield ({}, 1, 2)
    yield ({}, 1, 1)
    yield ({1: [], 2: []}, 1, 2)
    yield ({1: x, 2: x}, 1, 2)


def case_repeated_rows():

    def f(row, n):
        m = [row] * n
        m[0].append(1)
        g = [[0] * 2] * 2
        g[0][0] = n
        return (len(m[-1]), g, repr(g))

    yield f
    yield ([], 1)
    yield ([], 2)


def case_sum_gives_its_start_back():

    def f(rows):
        s = []
        r = sum(rows, s)
        r.append(1)
        return len(s)

    yield f
    yield ([[1]],)
    yield ([],)


def case_a_sort_key_reads_the_list():

    def f(a, b):
        a.sort(key=lambda x: len(b) * x)
        return a[0]

    yield f
    yield ([2, 1], [1])
    x = [2, 1]
    yield (x, x)


def case_a_heap_of_objects_has_an_alias():

    class T:
        def __init__(self, p):
            self.p = p

        def __lt__(self, o):
            return self.p < o.p

    def f(h, g):
        heapq.heappush(h, T(0))
        return g[0].p

    yield f
    h = [T(1)]
    yield ([T(1)], [T(1)])
    yield (h, h)


def case_a_list_extends_itself():

    def f(a, b):
        a.extend(b)
        b += a
        a[1:2] = b
        a *= 2
        return len(b)

    yield f
    yield ([1], [2])
    x = [1]
    yield (x, x)
    yield ([1], (2,))
    yield ([1], "ab")


def case_set_operators_on_one_set():

    def f(a, b):
        a |= b
        b.add(9)
        a -= {1}
        a ^= b
        b.clear()
        return len(a)

    yield f
    yield ({1}, {2})
    x = {1}
    yield (x, x)


def case_dataclass_keys():

    @dataclasses.dataclass(frozen=True)
    class K:
        x: int

    def f(d, k):
        d[k] = d.get(k, 0) + 1
        return (K(1) in d, len(d))

    yield f
    d = {}
    for x in (1, 2, 1, 1):
        yield (d, K(x))


def case_a_key_changes_after_its_use():

    @dataclasses.dataclass(frozen=True)
    class K:
        x: object

    def f(d, k, j):
        d[k] = 1
        object.__setattr__(j, "x", 5)
        return (k in d, K(5) in d)

    yield f
    k = K(1)
    yield ({}, K(1), K(2))
    yield ({}, k, k)
    yield ({}, K([]), K(1))
    yield ({}, K(K(1)), K(1))


def case_a_key_changes_before_its_use():

    @dataclasses.dataclass(frozen=True, slots=True)
    class K:
        x: object

    def f(d, k, j):
        object.__setattr__(j, "x", 5)
        d[k] = 1
        return (K(5) in d, [(a, b) for a, b in d.items()])

    yield f
    k = K(1)
    yield ({}, K(1), K(2))
    yield ({}, k, k)
    yield ({K(5): 2}, K(5), K(2))


def case_a_tuple_key_turns_unhashable():

    def f(d, k):
        d[k] = 1
        return d[k]

    yield f
    yield ({}, (1, (2,)))
    yield ({}, (1, ([],)))
    yield ({}, (1, 2))
    yield ({}, (1, []))


def case_a_generator_is_chosen_by_key():

    def f(k):
        d = {"a": (x for x in (1,)), "b": (x for x in (2,))}
        return next(d.get(k), None)

    yield f
    yield ("a",)
    yield ("b",)
