"""The standard library's containers, texts and streams."""

# ruff: noqa: B904, F841, UP031, UP032

import array
import bisect
import collections
import contextlib
import copy
import dataclasses
import datetime
import heapq
import io
import json
import random
import re
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque


class Box:
    def __init__(self, **fields):
        self.__dict__.update(fields)


def case_deque():

    def f(d, e):
        d.append(1)
        e.appendleft(2)
        d.rotate(1)
        return (d[0], len(e), e.pop(), list(d))

    yield f
    d = deque([5], maxlen=2)
    yield (d, deque())
    yield (d, d)
    yield (deque(), d)


def case_an_ordered_dict_as_a_cache():

    def f(d, k):
        if k in d:
            d.move_to_end(k)
        else:
            d[k] = k
            if len(d) > 2:
                d.popitem(last=False)
        return list(d)

    yield f
    d = OrderedDict()
    for k in (1, 2, 1, 3, 2, 2, 4, 1):
        yield (d, k)


def case_defaultdict():

    def f(d, a, b):
        d[a].append(1)
        d[b].append(2)
        return (len(d), d[a][:])

    yield f
    d = defaultdict(list)
    for a, b in ((1, 2), (3, 3), (1, 1), (4, 5), (1, 2), (6, 6)):
        yield (d, a, b)
    d.default_factory = deque
    yield (d, 8, 9)


def case_counter():

    def f(c, s):
        c.update(s)
        c["z"] += 1
        return (c.most_common(1), c + c)

    yield f
    c = Counter()
    for s in ("ab", "aa", "zb"):
        yield (c, s)


def case_mappings_written_in_python():

    def f(c, u, k):
        c[k] = 1
        u[k] = c.get("z")
        u.update(c)
        return (dict(c), sorted(u.items()), len(c))

    yield f
    c, u = (collections.ChainMap({}, {"z": 1}), collections.UserDict())
    for k in "aab":
        yield (c, u, k)


def case_dataclass():

    @dataclasses.dataclass(order=True)
    class P:
        x: int
        y: list = dataclasses.field(default_factory=list)

    def f(p):
        q = dataclasses.replace(p, x=2)
        q.y.append(1)
        return (p == q, p < q, repr(p), dataclasses.asdict(p))

    yield f
    yield (P(1),)
    yield (P(2),)


def case_deepcopy():

    def f(x):
        x[0].append(1)
        y = copy.deepcopy(x)
        y[0].append(2)
        return y

    yield f
    a = []
    yield ([[], []],)
    yield ([a, a],)
    yield ([[], Box(a=a)],)


def case_random():

    def f(r, xs):
        r.shuffle(xs)
        return (r.random(), r.choice(xs), r.gauss(0, 1), r.randint(1, 6))

    yield f
    r = random.Random(1)
    for _ in range(3):
        yield (r, [1, 2, 3])


def case_array():

    def f(a, x):
        a.append(x)
        a[0] += 1
        return (sum(a), a.tobytes())

    yield f
    a = array.array("b", [1])
    yield (a, 1)
    yield (a, 300)
    yield (array.array("d"), 1)


def case_an_inserted_item_changes_afterwards():

    def f(h, x):
        bisect.insort(h, x)
        heapq.heappush(h, x)
        x[0] = -5
        return h[0]

    yield f
    yield ([[1], [3]], [2])
    yield ([[1], [3]], [0])


def case_a_buffer_gains_a_view():

    def f(b, log):
        try:
            b.append(1)
        except BufferError:
            log.append("no")
        log.append("end")

    yield f
    b = bytearray(1)
    yield (b, [])
    v = memoryview(b)
    yield (b, [])


def case_newlines_of_a_stream():

    def f(s):
        s.write("a\r\nb\n")
        s.seek(0)
        return (s.readline(), s.newlines, s.getvalue())

    yield f
    for n in ("\n", None, "", "\r\n"):
        yield (io.StringIO("x\ry\r\n", newline=n),)


def case_json():

    def f(d, x):
        d["a"].append(x)
        s = json.dumps(d, sort_keys=True)
        r = json.loads(s)
        r["a"].append(0)
        return (s, r, len(r["a"]), json.dumps([x], indent=1))

    yield f
    d = {"a": []}
    for x in (1, "s", [2], None, b"x"):
        yield (d, x)


def case_malformed_json():

    def f(s):
        return json.loads(s)

    yield f
    for x in ("1", "[", "{}", "", "[1] x", "NaN"):
        yield (x,)


def case_json_falls_back_on_a_default():

    def f(x, log):
        return json.dumps([x], default=lambda o: log.append(1))

    yield f
    yield (1, [])
    yield (b"", [])


def case_c_code_imports_a_module():

    def f(d, n):
        return (
            (d + datetime.timedelta(n)).isoformat(),
            {d: 1}[d],
            d.strftime("%Y"),
            d < datetime.date(2021, 1, 1),
            datetime.datetime.strptime("2020", "%Y"),
        )

    yield f
    yield (datetime.date(2020, 1, 1), 1)
    yield (datetime.date(2022, 1, 1), 10**9)


def case_repr_inside_containers_and_templates():

    class T:
        def __repr__(self):
            self.n += 1
            return f"T{self.n}"

        n = 0

    def f(t):
        return (repr([t, (t,), {1: t}]), "%r %s" % (t, t), "{} {!r}".format(t, t))

    yield f
    yield (T(),)


def case_percent_templates():

    class T:
        n = 0

        def __repr__(self):
            self.n += 1
            return f"T{self.n}"

    def f(t, fmt, x):
        return (
            fmt % (t, x),
            "{1}{0!r:>5}{k}{{".format(t, x, k=t),
            "%s" % t,
            "%d%%" % x,
            str({1: (t,), (2,): [t, t]}),
        )

    yield f
    for fmt, x in (
        ("%5r|%.2f", 1),
        ("%s %s", 2),
        ("%s", 1),
        ("%s%%%s", 1),
        ("%d%d", 1),
        ("%a%x", 1.5),
    ):
        yield (T(), fmt, x)


def case_brace_templates():

    class T:
        def __repr__(self):
            return "T"

    def f(t, fmt):
        return fmt.format(t, 1)

    yield f
    for fmt in ("{}{}", "{}{0}", "{0}{}", "{2}", "{:>3}", "{!x}", "{:{}}", "{", "{00}", "{a}"):
        yield (T(), fmt)


def case_a_repr_comes_back_to_its_list():

    class T:
        def __repr__(self):
            return repr(self.o)

    def f(xs):
        return repr(xs)

    yield f
    t = T()
    t.o = [1]
    yield ([t],)
    t.o = [t]
    yield (t.o,)


def case_namespaces_are_compared():

    def f(a, b):
        a.x = 1
        return (a == b, a != b, repr(a))

    yield f
    yield (types.SimpleNamespace(), types.SimpleNamespace(x=1))
    yield (types.SimpleNamespace(), types.SimpleNamespace(x=2))
    n = types.SimpleNamespace()
    yield (n, n)


def case_a_regex_calls_back():

    def f(s, log):
        return (
            re.sub("\\d*", lambda m: (log.append(m.group()), str(len(log)))[1], s),
            [m.span() for m in re.finditer("a", s)],
        )

    yield f
    yield ("a1b22", [])
    yield ("3a", [])


def case_except_star():

    def f(log, e):
        try:
            raise ExceptionGroup("g", [e, ValueError(2)])
        except* KeyError as g:
            log.append(g.exceptions)
        except* ValueError as g:
            log.append(len(g.exceptions))

    yield f
    yield ([], KeyError(1))
    yield ([], ValueError())
    yield ([], OSError())


def case_parts_of_a_group_are_raised_again():

    def f(x):
        try:
            raise ExceptionGroup("g", [x, ExceptionGroup("h", [KeyError(), OSError()])])
        except* KeyError as e:
            e.add_note("n")
            raise
        except* OSError:
            raise ValueError(1)

    yield f
    yield (KeyError(),)
    yield (TypeError(),)


def case_an_older_group_is_split():

    def f(g, log):
        try:
            raise g
        except* KeyError as e:
            log.append(e)

    yield f
    yield (ExceptionGroup("g", [KeyError(), ValueError()]), [])


def case_stdout_is_written_in_python():
    log = []

    class Tee(io.TextIOBase):
        def write(self, t):
            log.append(t)
            return len(t)

    def f():
        print("a")
        return len(log)

    yield f
    with contextlib.redirect_stdout(Tee()):
        yield ()
        yield ()


def case_stdout_gains_a_write_of_its_own():
    log = []

    def f():
        print("a")
        return len(log)

    yield f
    s = io.StringIO()
    with contextlib.redirect_stdout(s):
        yield ()
        s.write = log.append
        yield ()
        del s.write
        s.close()
        yield ()


def case_stdout_is_redirected():

    def f(x):
        with contextlib.redirect_stdout(io.StringIO()) as s:
            print(x)
        print(x)
        return s.getvalue()

    yield f
    yield (1,)
    yield ([2],)


def case_contextmanager():

    @contextlib.contextmanager
    def cm(log):
        log.append(1)
        try:
            yield log
        except KeyError:
            log.append(2)
        finally:
            log.append(3)

    def f(log, d):
        with cm(log):
            d["a"]

    yield f
    yield ([], {})
    yield ([], {"a": 1})
    yield ([], None)


def case_clear_drops_a_finalizer():
    log = []

    class N:
        def __del__(self):
            log.append(1)

    def f(xs):
        xs.clear()
        return len(log)

    yield f
    yield ([N()],)


def case_a_dropped_list_holds_a_finalizer():
    log = []

    class N:
        def __del__(self):
            log.append(1)

    def f(o):
        o.xs = []
        return len(log)

    yield f
    yield (Box(xs=[N()]),)


def case_attributes_outlast_a_write_by_c_code():
    def f(r, xs):
        r.tag, xs.tag = 1, 2
        r.random()
        xs.reverse()
        return r.tag, xs.tag, r.gauss(0, 1), r.gauss(0, 1)

    class Tagged(list):
        pass

    yield f
    yield random.Random(1), Tagged("ab")


def case_exit_is_caught():
    def f(code):
        try:
            sys.exit(code)
        except SystemExit as error:
            return error.code

    yield f
    yield (1,)
    yield (2,)
