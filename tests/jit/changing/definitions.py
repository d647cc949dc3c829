"""Classes, functions and types that change between calls, or depend on values."""

# ruff: noqa: B006, B024, B904

import abc
import collections
import dataclasses
import enum
import functools
import marshal
import operator
from collections import deque


class Box:
    def __init__(self, **fields):
        self.__dict__.update(fields)


def case_errno_chooses_the_class():

    def f(n):
        try:
            raise OSError(n, "x")
        except FileNotFoundError:
            return 1
        except OSError:
            return 2

    yield f
    for n in (9999, 2, 9999):
        yield (n,)


def case_data_chooses_the_type():

    def f(b):
        return type(marshal.loads(b)).__name__

    yield f
    for v in ([], {}, 1):
        yield (marshal.dumps(v),)


def case_a_union_of_types():

    def f(x):
        return isinstance(x, Box | None)

    yield f
    for x in (1, None, Box()):
        yield (x,)


def case_a_cause_suppresses_the_context():

    def f(c):
        e = KeyError()
        e.__cause__ = c
        return e.__suppress_context__

    yield f
    yield (None,)
    yield (ValueError(),)


def case_iter_is_switched_on():

    class C:
        __iter__ = None

    log = []

    def f(c):
        return (list(iter(c)), log)

    yield f
    yield (C(),)
    C.__iter__ = lambda s: (log.append(1), iter([1]))[1]
    yield (C(),)


def case_a_new_getter_is_chosen_by_index():

    def f(xs, i):
        gs = [operator.itemgetter(0), operator.itemgetter(1)]
        return gs[i](xs)

    yield f
    yield ([1, 2], 0)
    yield ([1, 2], 1)


def case_a_metaclass_is_not_consulted():
    log = []

    class M(type):
        def __getattribute__(c, n):
            log.append(n)
            return type.__getattribute__(c, n)

    class C(metaclass=M):
        pass

    def f(d, k, xs):
        d[k] = 1
        xs.append(k)
        return (k in xs, len(log) - n[0])

    n = [0]
    yield f
    for _ in range(2):
        a = ({}, C(), [])
        yield a


def case_getattribute_runs_as_often():

    class C:
        def __getattribute__(self, n):
            log.append(n)
            return object.__getattribute__(self, n)

    log = []

    def f(c, xs):
        c.x = 1
        xs.append(c)
        xs[0] = 1
        return (c.x, isinstance(c, int), c is None, (c, c)[1] == c)

    yield f
    yield (C(), [C()])
    yield (C(), [C()])


def case_new_code_has_other_parameters():

    def f(a, b):
        return (a, b)

    def g(b, a, c=0):
        return (a, b)

    yield f
    yield (1, 2)
    f.__code__ = g.__code__
    f.__defaults__ = (3,)
    yield (1, 2)
    yield (1, 2, 3)


def case_a_class_attribute_is_inherited():

    class A:
        n = 0

    class B(A):
        pass

    def f(c, o):
        c.n += 1
        return (o.n, A.n, B.n, vars(B).get("n"))

    yield f
    yield from [(A, A()), (A, B()), (B, B()), (A, B()), (B, A())]


def case_a_class_dict_shows_a_store():

    class A:
        pass

    def f():
        A.z = 1
        r = ("z" in A.__dict__, len(vars(A)), "z" in list(vars(A).keys()))
        del A.z
        return r

    yield f
    yield ()
    yield ()


def case_defaults():

    def g(x, acc=[], *, k={}):
        acc.append(x)
        k[x] = 1
        return len(acc)

    def f(x):
        return g(x)

    yield f
    yield (1,)
    yield (2,)
    g.__defaults__ = ([9, 9],)
    yield (3,)
    g.__kwdefaults__ = None
    yield (3,)


def case_a_property_and_a_setattr_appear():

    class C:
        def __init__(self):
            self.x = 1

    def f(c):
        c.x += 1
        return (c.x, C().x)

    yield f
    c = C()
    yield (c,)
    C.x = property(lambda s: 5, lambda s, v: None)
    yield (c,)
    del C.x
    yield (c,)
    C.__setattr__ = lambda s, n, v: object.__setattr__(s, n, v * 2)
    yield (c,)


def case_bases():

    class A:
        def m(self):
            return 1

    class B:
        def m(self):
            return 2

    class C(A):
        def m(self):
            return super().m()

    def f(c):
        return (c.m(), isinstance(c, A), issubclass(C, B))

    yield f
    yield (C(),)
    C.__bases__ = (B,)
    yield (C(),)


def case_an_abc_gains_a_class():

    class A(abc.ABC):
        pass

    def f(x):
        return (isinstance(x, A), isinstance(x, collections.abc.Sized))

    yield f
    yield (Box(),)
    A.register(Box)
    yield (Box(),)
    yield ([],)


def case_a_class_turns_abstract():

    class A(abc.ABC):
        pass

    def f():
        A()
        return 1

    yield f
    yield ()
    A.__abstractmethods__ = frozenset("a")
    yield ()


def case_a_class_is_renamed():

    class C:
        pass

    def f(c):
        return c + 1

    yield f
    yield (C(),)
    C.__name__ = "D"
    yield (C(),)


def case_a_finalizer_appears():
    log = []

    class C:
        pass

    def f():
        C()
        return len(log)

    yield f
    yield ()
    C.__del__ = lambda s: log.append(1)
    yield ()


def case_a_builtin_is_shadowed():

    def f(x):
        return len(x)

    yield f
    yield ("ab",)
    globals()["len"] = lambda x: 9
    yield ("ab",)
    del globals()["len"]
    yield ("ab",)


def case_powers_change_type():

    def f(a, b):
        c = a**b
        return (
            isinstance(c, int),
            type(c * 2),
            type(round(a, b)),
            type(max(a, 1.5)),
            type(sum([a, b])),
        )

    yield f
    yield (2, 1)
    yield (2, -1)
    yield (1, 1)
    yield (0, -1)


def case_an_unused_value_raises():

    def f(a, b, log):
        a / b
        log.append(1)
        a << b
        log.append(2)
        float(a)
        a + 0.5
        int(str(a))

    yield f
    yield (1, 1, [])
    yield (1, 0, [])
    yield (1, -1, [])
    yield (10**400, 10**400, [])


def case_a_dataclass_gains_its_own_hash():

    @dataclasses.dataclass(frozen=True)
    class K:
        x: int

    log = []

    def f(s, k):
        s.add(k)
        return (k in s, log)

    yield f
    yield (set(), K(1))
    K.__hash__ = lambda s: (log.append(1), 1)[1]
    yield (set(), K(1))


def case_enum():

    class E(enum.Enum):
        A = 1
        B = 2

    def f(d, e):
        d[e] = e.value
        d[E.A] = 0
        return (d[e], e.name, E(1), e in (E.B,), f"{e}")

    yield f
    yield ({}, E.B)
    yield ({}, E.A)


def case_match():

    def f(x):
        match x:
            case [a, *r]:
                return (a, r)
            case {"k": v, **r}:
                return (v, r)
            case Box(a=1):
                return 1
            case int(n) | str(n):
                return n

    yield f
    for x in ([1, 2], [1], {"k": 1, "j": 2}, {"k": 1}, Box(a=1), Box(a=2), 3, "s", [], deque([1])):
        yield (x,)


def case_an_older_exception_is_raised():

    def f(e, log):
        try:
            raise e
        except KeyError as c:
            log.append(c.__traceback__.tb_lineno)
            raise ValueError(1)

    yield f
    e = KeyError()
    yield (e, [])
    yield (e, [])
    yield (OSError(), [])
    yield (KeyError, [])


def case_fields_of_errors():

    def f(d, k):
        try:
            d[k].nope
        except AttributeError as e:
            return (e.name, e.obj, e.__traceback__.tb_lineno)
        except KeyError as e:
            return (e.args, repr(e))

    yield f
    yield ({1: Box()}, 1)
    yield ({1: 2}, 1)
    yield ({}, (1, 2))


def case_dir_sees_a_store():

    def f(o):
        o.zz = 1
        return "zz" in o.__dir__()

    yield f
    yield (Box(),)


def case_a_partial_of_a_changed_partial():

    def g(**k):
        return k

    def f(p):
        p.keywords["a"] = 1
        return functools.partial(p, b=2)()

    yield f
    yield (functools.partial(g),)


def case_a_property_comes_and_goes_in_one_call():

    class C:
        pass

    def f():
        C.p = property(lambda s: 5)
        o = C()
        r = o.p
        del C.p
        o.p = 1
        return (r, o.p)

    yield f
    yield ()
    yield ()


def case_methodcaller():
    m = operator.methodcaller("append", 1)

    def f(a, x):
        m(a)
        operator.methodcaller("insert", 0, x)(a)
        return operator.methodcaller("split", sep=",")("a,b")

    yield f
    yield ([], 1)
    yield (deque(), 2)


def case_a_wrong_call_names_its_callee():
    def make(name):
        def g(a):
            return name

        g.__qualname__ = name
        return g

    def f(g):
        return g()

    yield f
    yield (make("a"),)
    yield (make("b"),)


def case_a_folded_string_keeps_its_identity():
    def f(other):
        return str(b"name", "ascii") is other

    yield f
    yield ("name",)
