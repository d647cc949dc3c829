# ruff: noqa: B006, B008
"""A line that should be a suspect ends in its code. No other line may be one."""

import collections
import copy
import dataclasses
import functools
import heapq
import json
from typing import ClassVar

from elsewhere import Model, route

_CACHE = {}
DEFAULTS = {"tags": []}


def collect(item, found=[]):
    found.append(item)  # mutable-default


@route("/count")
def _count(word, *, counts=dict()):
    counts[word] = 1  # mutable-default


def fresh(item, found=[]):
    found = found or []
    found.append(item)


def copied(item, found=[]):
    found = list(found)
    found.append(item)
    return found


def fibonacci(n, memo={}):
    memo[n] = n
    return memo[n]


def grouped(key, groups=collections.defaultdict(list)):
    groups[key].append(1)  # mutable-default


def pushed(item, pending=[]):
    heapq.heappush(pending, item)  # mutable-default


def counted(digit, counts=[0] * 10):
    counts[digit] += 1  # mutable-default


def joined(more, parts=[]):
    parts += more  # mutable-default


def named(key, options=DEFAULTS):
    options[key] = 1  # mutable-default


class Options:
    rows = [0] * 3
    columns = {name: [] for name in "ab"}

    def __init__(self, given={}, spare={}):
        self.given = given if given is not None else {}
        self.spare = spare or {}

    def put(self, key):
        self.given[key] = 1  # mutable-default
        self.spare[key] = 1
        self.rows[0] = key  # class-container
        self.columns[key].append(1)  # class-container


def configured(size, options=Options()):
    options.size = size  # mutable-default


def injected(row, store=route()):
    store.append(row)


def _by_comprehension(config):
    new = {key: value for key, value in config.items()}
    new["tags"].append(1)  # shallow-copy
    return new


def _by_update(config):
    new = {}
    new.update(config)
    new["tags"].append(1)  # shallow-copy
    return new


def with_own_item(config, key):
    new = dict(config)
    new[key] = list(new[key])
    new[key].append(1)
    return new


def with_item_if_missing(config, key):
    new = dict(config)
    if key not in new:
        new[key] = []
    new[key].append(1)  # shallow-copy
    return new


def weighted(graph):
    other = graph.copy()
    for u, v in graph.edges():
        other[u][v]["weight"] = 1
    return other


def zeroed(frame):
    other = frame.copy()
    other.loc[0, "a"] = 0
    return other


def rebuilt(graph):
    def size():
        return len(graph)

    graph = Model()
    graph[0][1]["seen"] = True
    return size()


def smallest(values):
    heapq.heapify(values)  # changed-argument
    return values[0]


def cleaned(frame):
    frame.dropna(inplace=True)  # changed-argument
    return frame


def also_cleaned(frame):
    return frame.dropna(inplace=False)


class Basket:
    def __init__(self, items=[]):
        self.items = items

    def put(self, item):
        self.items.append(item)  # mutable-default


class Team:
    members = []
    scores = {}
    own = []
    everyone: ClassVar[list] = []

    def __init__(self):
        self.own = []

    def join(self, name):
        self.members.append(name)  # class-container
        self.own.append(name)
        self.everyone.append(name)

    def join_twice(self, name):
        self.join(name)

    @classmethod
    def score(cls, name):
        cls.scores[name] = 0


class Club(Team):
    def reset(self, name):
        self.scores[name] = 0  # class-container


class Order(Model):
    lines = []

    def put(self, line):
        self.lines.append(line)


@functools.lru_cache
def settings():
    with open("settings.json") as file:
        return json.load(file)


@functools.cache
def fetched(client):
    return {"rows": client.rows_of_today()}


def debug():
    settings()["debug"] = True  # cached-result


def _more(client):
    rows = fetched(client)
    rows.pop("rows")  # cached-result


class Colour:
    def __str__(self):
        self._name = "red"
        return self._name


@functools.cache
def colour() -> Colour:
    return Colour()


def colour_name():
    return str(colour())


def safely():
    own = dict(settings())
    own["debug"] = True


def _entry(key):
    return _CACHE.setdefault(key, [])


def _note(key):
    _entry(key).append(1)  # cached-result


def with_tag(post, tag):
    new = post.copy()
    new["tags"].append(tag)  # shallow-copy
    return new


def _merged(given):
    both = {**DEFAULTS, **given}
    tags = both["tags"]
    tags.append("new")  # shallow-copy
    return both


def _clone(post):
    return dict(post)


def _cloned(post):
    new = _clone(post)
    new["meta"]["seen"] = True  # shallow-copy


def _renamed(rows):
    rows = rows[:]
    for row in rows:
        row["name"] = ""  # shallow-copy
    return rows


def _moved(order):
    new = dataclasses.replace(order, paid=True)
    new.address.city = ""  # shallow-copy
    return new


def _rightly(post, tag):
    new = copy.copy(post)
    new["tags"] = list(post["tags"])
    new["tags"].append(tag)
    new["title"] = ""
    return new


def _each(rows):
    snapshot = list(rows)
    for row in snapshot:
        row["seen"] = True


def median(values):
    values.sort()  # changed-argument
    return values[len(values) // 2]


def decode(token, options=None):
    """The options are not modified."""
    options.setdefault("verify", True)  # changed-argument
    return token.split(".")


def _default(options):
    options["verify"] = True


def encode(token, options):
    _default(options)  # changed-argument
    return token + "."


def largest(values):
    """Sorts `values` in place."""
    values.sort()
    return values[-1]


def pop_first(values):
    return values.pop(0)


def turned(graph):
    return graph.reverse()


def ranked(values):
    values = list(values)
    values.sort()
    return sorted(range(9), key=lambda index: values[index])


def succeeded(values):
    values.append(1)
    return True


def silenced(values):
    values.sort()  # sideeffect: ignore
    return values[0]


def silenced_by_code(values):
    values.sort()  # sideeffect: ignore[shallow-copy, changed-argument]
    return values[0]


def silenced_for_another(values):
    values.sort()  # sideeffect: ignore[shallow-copy]  # changed-argument
    return values[0]


def quoted(values):
    values.append("# sideeffect: ignore")  # changed-argument
    return values[0]
