"""Functions for train_inliner.py. Each takes a `State`, changes it, and calls Python code."""

import calendar
import collections
import colorsys
import fnmatch
import html
import posixpath
import string
import textwrap
from fractions import Fraction

WORDS = ("stock", "ledger", "order", "refund", "invoice", "parcel", "audit")


class Meter:
    def __init__(self):
        self.total, self.count = 0.0, 0

    def add(self, value):
        self.total += value
        self.count += 1

    def mean(self):
        return self.total / self.count


class Tree:
    def __init__(self, depth):
        self.visits = 0
        self.children = [Tree(depth - 1) for _ in range(3 if depth else 0)]

    def visit(self):
        self.visits += 1
        size = 1
        for child in self.children:
            size += child.visit()
        return size


class State:
    def __init__(self):
        self.log = []
        self.meters = [Meter() for _ in range(8)]
        self.tree = Tree(3)
        self.table = collections.UserDict()
        self.counts = collections.Counter()
        self.level = 0.0


def clamp(value, low, high):
    return low if value < low else high if value > high else value


def polynomial(x, coefficients):
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


def collatz_length(n):
    length = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        length += 1
    return length


def checksum(text):
    total = 0
    for character in text:
        total = (total * 31 + ord(character)) % 65521
    return total


def update_meters(state, i):
    for meter in state.meters:
        meter.add(i)
    return state.meters[0].mean()


def walk_tree(state, i):
    return state.tree.visit() + i


def evaluate_series(state, i):
    state.level = polynomial(i / 1000, range(40))


def follow_orbit(state, i):
    state.log.append(collatz_length(i + 2))


def convert_colour(state, i):
    state.log.append(colorsys.rgb_to_hsv(i % 7 / 7, 0.4, 0.6))


def join_paths(state, i):
    state.log.append(posixpath.normpath(posixpath.join("/srv", WORDS[i % 7], "..", "data")))


def fill_table(state, i):
    state.table.update(last=i, word=WORDS[i % 7])
    return state.table.get("last")


def add_fractions(state, i):
    state.log.append(str(Fraction(i, 6) + Fraction(1, 4)))


def make_title(state, i):
    state.log.append(html.escape(string.capwords(f"<{WORDS[i % 7]}> of the day")))


def control_level(state, i):
    for step in range(6):
        state.level = clamp(state.level + step - i % 5, -1000.0, 1000.0)
    state.meters[1].add(state.level)


def sign_message(state, i):
    state.log.append(checksum(f"{WORDS[i % 7]} number {i}"))


def look_up_month(state, i):
    state.log.append((calendar.isleap(2000 + i), calendar.weekday(2000 + i, 1 + i % 12, 1)))


def count_matches(state, i):
    state.counts.update(fnmatch.filter(WORDS[i % 3 :], "*e*"))


def indent_note(state, i):
    state.log.append(textwrap.indent(f"{WORDS[i % 7]}\n\nsecond line\n", "> "))


TRAINING = [
    update_meters,
    walk_tree,
    evaluate_series,
    follow_orbit,
    convert_colour,
    join_paths,
    fill_table,
    add_fractions,
    make_title,
]
HELD_OUT = [control_level, sign_message, look_up_month, count_matches, indent_note]
