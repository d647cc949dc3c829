"""NumPy arrays, of which only new ones can be written to."""

import warnings

import numpy as np


def case_new_arrays_are_filled():

    def f(x):
        a = np.ones(2)
        b = np.full(2, 3)
        v = a[:1]
        a[0] = 5
        a += b
        c = np.asarray(x, float)
        c *= 2
        return (a, v.sum(), c)

    yield f
    yield ([1.0],)
    yield ([2.0],)
    yield (np.ones(1, int),)
    yield (np.ones(1),)


def case_an_older_array_is_written():

    def f(a):
        b = a[:1]
        a += 1
        b[0] = 5
        np.add(a, 1, out=a)
        return a.sum()

    yield f
    a = np.ones(2)
    yield (a,)
    yield (a,)


def case_an_array_shares_a_bytearray():

    def f(b, a):
        b[0] = 7
        return int(a.sum())

    yield f
    b = bytearray(2)
    yield (b, np.frombuffer(b, "u1"))


def case_a_warning_is_issued_once():
    seen = []

    def h(a):
        return (np.log(a).tolist(), seen)

    yield h
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda m, *a, **k: seen.append(str(m))
        yield (np.zeros(1),)
        yield (np.zeros(1),)
