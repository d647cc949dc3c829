"""Iterators, and the C code that consumes them or calls back."""

# ruff: noqa: B905, RUF017, RUF059

import dataclasses
import fractions
import functools
import heapq
import io
import itertools
import math
import operator
from collections import deque, namedtuple


def case_sum_stops_at_a_bad_item():

    def f(log, xs):

        def g():
            for x in xs:
                log.append(x)
                yield x

        try:
            return sum(g())
        except TypeError:
            return -1

    yield f
    yield ([], [1, 2, 3])
    yield ([], [1, "a", 3])


def case_sum_sees_a_row_as_it_was():

    def f(xs):
        row = []

        def g():
            for x in xs:
                row.append(x)
                yield row

        return sum(g(), [])

    yield f
    yield ([1, 2],)


def case_set_stops_at_a_bad_item():

    def f(xs):
        it = iter(xs)
        try:
            set(it)
        except TypeError:
            pass
        return list(it)

    yield f
    yield ([1, [], 3],)


def case_list_asks_for_a_length():

    class S:
        def __init__(self):
            self.n = 0

        def __iter__(self):
            return iter([1, 2])

        def __len__(self):
            self.n += 1
            return 2

    def f(s):
        return (list(s), tuple(s), sorted(s))

    yield f
    yield (S(),)


def case_reduce_words_its_errors():

    def f(x):
        return functools.reduce(operator.add, x)

    yield f
    yield (5,)
    yield ([],)
    yield ([1, 2],)


def case_enumerate_asks_again_after_the_end():

    class It:
        n = 0

        def __iter__(self):
            return self

        def __next__(self):
            self.n += 1
            if self.n % 2:
                raise StopIteration
            return self.n

    def f(it):
        e = enumerate(it)
        return (list(e), list(e))

    yield f
    yield (It(),)


def case_a_keyword_in_place_of_an_argument():

    def f():
        return enumerate(start=1)

    yield f
    yield ()


def case_a_list_grows_under_its_loop():

    def f(a, b):
        for x in a:
            if len(b) < 4:
                b.append(x)
        return len(a)

    yield f
    x = [1]
    yield ([1], [1])
    yield (x, x)
    yield ([1], [1])


def case_a_dict_grows_under_its_loop():

    def f(a, b, k):
        for x in a:
            b[k] = x

    yield f
    d = {1: 1}
    yield ({1: 1}, {}, 1)
    yield (d, d, 1)
    yield (d, d, 2)
    yield (d, d, 2)


def case_views_are_live():

    def f(d, k):
        v = d.items()
        ks = d.keys()
        d[k] = 1
        return (len(v), k in ks, list(v), ks & {1}, (k, 1) in v, v)

    yield f
    yield ({}, 1)
    yield ({1: 0}, 1)
    yield ({2: 0}, 1)


def case_ranges():

    def f(a, b, c):
        return ([i for i in range(a, b, c)], list(reversed(range(b))), range(a, b)[-1])

    yield f
    yield from ((0, 3, 1), (1, 4, 1), (0, 3, 2), (0, 3, 0), (3, 0, -1), (True, 3, 1))


def case_older_iterators():

    def f(a, b):
        return (next(a, None), next(b, None), next(a, None), [x for x in b])

    yield f
    for src in ([1, 2, 3, 4], (1, 2), range(5), "abc", "é"):
        i = iter(src)
        yield (iter(src), iter(src))
        yield (i, i)
        yield (i, i)


def case_an_older_iterator_sees_its_list_change():

    def f(it, xs):
        xs.pop()
        a = next(it, None)
        xs.append(7)
        xs.append(8)
        return (a, next(it, None))

    yield f
    xs = [1]
    yield (iter([1]), [1])
    yield (iter(xs), xs)
    xs = [1, 2]
    yield (iter(xs), xs)


def case_older_counters():

    def f(c):
        return (next(c), list(zip(c, "ab")), next(c))

    yield f
    for c in (
        itertools.count(),
        itertools.count(5, -2),
        itertools.count(1 << 70),
        itertools.count(0.5),
        itertools.count(True),
    ):
        yield (c,)
        yield (c,)


def case_a_counter_in_a_cell():
    c = itertools.count()

    def f():
        return (next(c), next(c))

    yield f
    yield ()
    yield ()


def case_sums_of_mixed_numbers():

    def f(xs):
        return (sum(x for x in xs), sum((x for x in xs), 0.5))

    yield f
    for xs in (
        [0.1] * 10,
        [1e100, 1.0, -1e100],
        [1, 2],
        [True],
        [1j, 0.1],
        [fractions.Fraction(1, 3), 1],
        [0.1, fractions.Fraction(1, 3), 0.1],
        [],
    ):
        yield (xs,)


def case_groupby():

    def f(xs):
        return (
            [(k, list(g)) for k, g in itertools.groupby(xs, lambda x: x % 2)],
            [k for k, _ in itertools.groupby(xs)],
        )

    yield f
    yield ([1, 3, 2],)
    yield ([1, 2, 2],)
    yield ([],)


def case_groups_go_stale():

    def f(xs):
        gs = list(itertools.groupby(xs))
        return (
            [list(g) for _, g in gs],
            {k: len(list(g)) for k, g in itertools.groupby(xs, key=str)},
        )

    yield f
    yield ([1, 1, 2],)
    yield ([1.0, 1, math.nan, math.nan],)


def case_lines_of_a_stream():

    def f(s):
        s.seek(0)
        return ([line for line in s], list(io.StringIO("a\nb")))

    yield f
    yield (io.StringIO("a\nb\n"),)
    yield (io.StringIO("c\n"),)


def case_iter_sentinel():

    def f(xs):
        return list(iter(xs.pop, 0))

    yield f
    yield ([0, 1, 2],)


def case_cycle_compress_and_product():

    def f(xs):
        return (
            list(itertools.islice(itertools.cycle(xs), 5)),
            list(itertools.compress(xs, [1, 0])),
            list(itertools.product(xs, repeat=2)),
            list(itertools.permutations(xs)),
        )

    yield f
    yield ([0, 1],)


def case_containers_are_filled_from_generators():

    def f(s, q, d, xs):
        s.update(x for x in xs)
        q.extend(x for x in xs)
        d.update((x, 1) for x in xs)
        return {*map(abs, xs)}

    yield f
    yield (set(), deque(), {}, [1, 2])


def case_a_deque_is_extended_from_itself():

    def f(q, s):
        q.extend(x for x in q)

    yield f
    yield (deque([1, 2]), {1})


def case_a_heap_of_tuples_with_objects():

    @dataclasses.dataclass(order=True)
    class T:
        p: int

    def f(h, p):
        heapq.heappush(h, (p, T(p)))
        heapq.heappush(h, (1, T(0)))
        heapq.heapreplace(h, (4, T(1)))
        heapq.heapify(h)
        return (heapq.heappop(h), heapq.heappushpop(h, (2, T(2))), h[0])

    yield f
    h = []
    for p in (3, 1, 0, 1, 5):
        yield (h, p)


def case_heappop_fails_half_way():

    def f(h):
        try:
            heapq.heappop(h)
        except TypeError:
            return len(h)

    yield f
    yield ([1, 2, "a", 3, 4],)


def case_named_tuples_are_compared():
    P = namedtuple("P", "x y")

    def f(ps):
        ps.append(P(0, 0))
        return (
            sorted(ps),
            max(ps),
            set(ps) == {ps[0]},
            list(ps[0]),
            ps[0] < ps[1],
            P(1, 2) in ps,
            sorted(p for p in ps),
        )

    yield f
    yield ([P(2, 1)],)
    yield ([P(1, 2), P(1, 1)],)
    yield ([P("a", 1)],)


def case_a_named_tuple_is_replaced():
    P = namedtuple("P", "x y")

    def f(p, d):
        q = p._replace(x=[])
        q.x.append(1)
        d[p] = q
        a, b = q
        return (q._asdict(), p + q, p == q)

    yield f
    yield (P(1, 2), {})
    yield (P("a", 2), {})


def case_iteration_by_subscript():

    class S:
        def __getitem__(self, i):
            return self.xs[i]

    def f(s):
        return ([x for x in s], 2 in s, list(reversed([1])))

    yield f
    s = S()
    s.xs = [1]
    yield (s,)
    s.xs = [1, 2]
    yield (s,)


def case_only_keys_are_consumed():

    class T:
        def __repr__(self):
            return "t"

    def f(d, s):
        d["c"] = T()
        s.update(d)
        d["z"] = 1
        return (sorted(d), min(d), ",".join(d), len(set(d)))

    yield f
    yield ({"a": []}, set())
    yield ({"b": [], "a": T()}, set())
    yield ({1: 2}, set())


def case_text_chooses_the_type_of_its_iterator():
    def f(text):
        return type(iter(text)).__name__

    yield f
    yield ("ab",)
    yield ("éa",)


def case_an_iterator_uses_its_tuple_again():
    def f():
        return len(set(map(id, itertools.combinations("abc", 2))))

    yield f
    yield ()


def case_a_tee_is_entered_again():
    def f():
        twins = itertools.tee(next(twins[1]) for _ in "a")  # noqa: F821
        return next(twins[0])

    yield f
    yield ()
