"""What is left of a run's limits.

Steps are counted, and large values are weighed. But one step can hide any amount of work in C,
so steps are handed out in portions, and between them the clock and the process's size are read.
"""

import sys
from time import monotonic, thread_time
from typing import Any

from sideeffect.interpreter.settings import Limits

PORTION = 1000
THIN_STEP = 4
"""So many compiled instructions count as one step, once the record is thin."""
_STEPS_PER_SECOND = 1_000_000
_LEAST_SECONDS = 8.0
_INTERVAL = 0.05
_DIGIT = sys.int_info.bits_per_digit
_BYTE = 8
_KARATSUBA = 0.585
"""Multiplying n digits by m takes about `n * m ** _KARATSUBA` products of digits."""
_PRODUCTS_PER_STEP = 200
_LARGE = 1 << 16
_IMPOSSIBLE = 1 << 47
"""CPython fails at once to make a value of so many bytes, which is the program's to see."""

try:
    from resource import RUSAGE_SELF, getpagesize, getrusage

    def process_size() -> int:
        """Only Linux tells the present size. The peak hides growth up to an earlier peak."""
        try:
            with open("/proc/self/statm", "rb") as sizes:
                return int(sizes.read().split()[1]) * getpagesize()
        except OSError:
            return getrusage(RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

except ImportError:  # Windows

    def process_size() -> int:
        return 0


class Budget:
    """Made when the first portion is used up, so a short run never pays for one."""

    def __init__(self, limits: Limits) -> None:
        self.steps = max(0, limits.steps - PORTION)
        self.seconds = max(_LEAST_SECONDS, limits.steps / _STEPS_PER_SECOND)
        self.growth = limits.memory * 3 // 2
        self.due = monotonic() + _INTERVAL
        self.checked = 0.0
        self.deadline: float | None = None
        self.ceiling: int | None = None

    def deal(self, debt: int) -> int:
        """The next portion, which is negative if the steps are used up."""
        portion = min(PORTION, self.steps - debt)
        self.steps -= debt + portion
        return portion

    def is_due(self) -> bool:
        """Whether to look again. Both looks are system calls, which this clock is not."""
        now = monotonic()
        if now < self.due:
            return False
        self.due = now + _INTERVAL
        return True

    def is_late(self) -> bool:
        self.checked = thread_time()
        self.deadline = self.deadline or self.checked + self.seconds
        return self.checked > self.deadline

    def is_too_large(self) -> bool:
        size = process_size()
        self.ceiling = self.ceiling or size + self.growth
        return size > self.ceiling

    def pardon(self) -> None:
        """Do not count the time since the last check, which went into an import."""
        if self.deadline is not None:
            since, self.checked = self.checked, thread_time()
            self.deadline += self.checked - since


BYTES_PER_ITEM: dict[type, int] = {str: 1, bytes: 1, bytearray: 1, list: 8, tuple: 8}


def forecast(symbol: object, left: Any, right: Any) -> tuple[int, int]:
    """The bytes and the steps that `*`, `**` or `<<` will take, if they are many.

    Repeating one of these makes each far dearer than the last, so they are paid in advance.
    """
    if type(left) is int and type(right) is not int:
        left, right = right, left
    if type(right) is not int:
        return 0, 0
    if type(left) is not int:
        size = BYTES_PER_ITEM.get(type(left), 0) if symbol == "*" else 0
        size = size and size * len(left) * right
        return (size, 0) if _LARGE < size < _IMPOSSIBLE else (0, 0)
    bits = left.bit_length()
    if symbol == "*":
        total, shorter = bits + right.bit_length(), min(bits, right.bit_length())
    elif symbol == "**":
        total = min(max(0, bits - 1) * right, _IMPOSSIBLE)
        shorter = total // 2
    else:
        total, shorter = bits and bits + right, 0
    if not _LARGE < total <= _BYTE * _IMPOSSIBLE:
        return 0, 0
    products = total / _DIGIT * (shorter / _DIGIT) ** _KARATSUBA
    return total // _BYTE, int(products) // _PRODUCTS_PER_STEP
