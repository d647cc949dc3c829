"""A package with every common way to keep state. A line that makes a leak ends in `# leak`."""

import collections
import contextvars
import dataclasses
import functools
import itertools
import threading
import weakref

CONFIG = {"tax": {"rate": 20}, "post": 3, "regions": ["north"]}
HOOKS = {}
ORDERS = []
FLAGS = set()
RECENT = collections.deque(maxlen=3)
HITS = collections.Counter()
LIVE = weakref.WeakSet()
USER = contextvars.ContextVar("user", default=None)
LOCAL = threading.local()
LOCK = threading.Lock()
NUMBERS = itertools.count(1)
mode = "live"
_seen = {}


@dataclasses.dataclass(slots=True)
class Limits:
    most: int = 5


LIMITS = Limits()


class Base:
    kinds = []

    def __init_subclass__(cls):
        Base.kinds.append(cls.__name__)  # leak


class Cart:
    made = 0

    def total(self):
        return 0

    @classmethod
    def counted(cls):
        cls.made += 1  # leak

    def note(self, text, *, notes={}):  # noqa: B006
        notes[text] = True  # leak
        return notes


class Client:
    instance = None

    @classmethod
    def get(cls, url):
        if cls.instance is None:
            cls.instance = url  # leak
        return cls.instance


def _counter():
    count = 0

    def next_id():
        nonlocal count
        count += 1  # leak
        return count

    return next_id


next_id = _counter()


@functools.cache
def prices():
    return {"tea": 3}


prices()


@functools.lru_cache(maxsize=2)
def postage():
    return CONFIG["post"]


@functools.singledispatch
def show(value):
    return "thing"


def set_mode(value):
    global mode
    mode = value  # leak


def square(number):
    if number not in _seen:
        _seen[number] = number**2
    return _seen[number]


def twice(number):
    globals()["generated_1"] = abs
    twice.__code__ = eval("lambda number: generated_1(2 * number)").__code__
    return twice(number)


def work_then_change():
    total = 0
    for number in range(50_000):
        total += square(number % 3)
    CONFIG["regions"] = ["south"]  # leak
    return total
