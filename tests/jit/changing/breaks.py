"""Breaks, in each kind of place."""

# ruff: noqa: B007, B904

import os
import sys


class Box:
    def __init__(self, **fields):
        self.__dict__.update(fields)


def barrier():
    os.close(os.open(os.devnull, os.O_RDONLY))


def case_an_iterator_escapes_before_any_checkpoint():

    def f(log):
        while True:
            log.append(iter(log))
            if len(log) % 2 == 0:
                break
        barrier()

    yield f
    yield ([],)
    yield ([],)


def case_in_a_loop_after_a_stop():

    def f(log):
        barrier()
        log.append(0)
        while True:
            log.append(1)
            barrier()
            if len(log) % 2 == 0:
                break

    yield f
    yield ([],)
    yield ([],)


def case_in_a_handler_in_a_loop():

    def f(log, n):
        for i in range(2):
            try:
                try:
                    log.append(1 // n)
                finally:
                    log.append("f")
            except ZeroDivisionError as e:
                barrier()
                log.append(sys.exception() is e)
        return log

    yield f
    yield ([], 1)
    yield ([], 0)
    yield ([], 1)


def case_in_a_with():

    class M:
        def __enter__(self):
            self.n = 1
            return self

        def __exit__(self, *a):
            self.n = a[0]
            return True

    def f(m, n):
        with m:
            m.n += 1
            barrier()
            m.q = 1 // n
        return m.n

    yield f
    yield (M(), 1)
    yield (M(), 0)


def case_in_an_expression():

    def g(log):
        barrier()
        log.append("g")
        return len(log)

    def f(log, o):
        o.a = [log.append(1), {1: g(log)}, log.pop()]
        o.m(g(log), k=g(log))
        return f"{o.a}{g(log)}"

    yield f
    for _ in range(2):
        yield ([], Box(m=lambda *a, **k: 0))


def case_between_uses_of_a_cell():

    def f(n):

        def g():
            nonlocal n
            n += 1
            return n

        g()
        barrier()
        g()
        del n
        barrier()
        return g()

    yield f
    yield (1,)
    yield (1,)


def case_with_an_unbound_variable():

    def f(c):
        if c:
            x = 1
        barrier()
        y = 2
        return x + y

    yield f
    yield (1,)
    yield (0,)
    yield (1,)


def case_in_a_handler():

    def f(log):
        try:
            raise KeyError(1)
        except KeyError:
            log.append(1)
            barrier()
            log.append(2)
            raise ValueError

    yield f
    yield ([],)
    yield ([],)


def case_before_locals():

    def f(a):
        b = a + 1
        barrier()
        c = 2
        return sorted(locals())

    yield f
    yield (1,)
    yield (1,)


def case_before_super():

    class A:
        def m(self):
            return 1

    class B(A):
        def m(self):
            self.x = 1
            barrier()
            self.y = 2
            barrier()
            return super().m()

    yield B.m
    yield (B(),)
    yield (B(),)
