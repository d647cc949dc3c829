"""Everyday functions that change something. Each docstring lists the effects to be reported."""
# ruff: noqa

import bisect, contextlib, copy, csv, functools, heapq, io, itertools, json, os, pprint, statistics, sys, threading
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

COUNT = 0
CACHE = {}
EVENTS = []
INDEX = defaultdict(list)
IDS = itertools.count()
LOCK = threading.Lock()


class Account:
    opened = 0

    def __init__(self, balance=0):
        self.balance = balance
        self.history = []

    def deposit(self, amount):
        self.balance += amount
        self.history.append(amount)

    def __iadd__(self, amount):
        self.balance = self.balance + amount
        return self

    @property
    def limit(self):
        return self._limit

    @limit.setter
    def limit(self, value):
        self._limit = value

    @functools.cached_property
    def summary(self):
        return len(self.history)

    @classmethod
    def open(cls):
        cls.opened += 1
        return cls()


@dataclass
class Config:
    paths: list[str] = field(default_factory=list)
    options: dict = field(default_factory=dict)


def arguments():
    rows = [{"id": 1, "tags": ["x"]}, {"id": 2, "tags": []}]
    return dict(
        xs=[3, 1, 2, 7, 9, 8, 6, 5],
        ys=[5, 4],
        d={"a": 1, "b": 2},
        rows=rows,
        grid=[[1, 2], [3, 4]],
        n=4,
        key="a",
        s={1, 2},
        queue=deque([1, 2]),
        account=Account(5),
        other=Account(1),
        config=Config(),
        it=iter([1, 2]),
        out=io.StringIO(),
        counts=Counter(),
        buffer=bytearray(b"a"),
    )


def append(xs, n):
    "call xs"
    xs.append(n)


def sort(xs):
    "call xs"
    xs.sort()
    return xs


def swap(xs):
    "set_item xs[0]; set_item xs[-1]"
    xs[0], xs[-1] = xs[-1], xs[0]


def doubled(xs):
    "set_item xs[*]"
    for i in range(len(xs)):
        xs[i] = xs[i] * 2


def filtered(xs):
    "set_item xs[*]"
    xs[:] = [x for x in xs if x > 2]


def truncated(xs):
    "del_item xs[*]"
    del xs[1:]


def annotated_extend(xs: list, ys):
    "call xs"
    xs += ys


def extend_by_a_display(xs, n):
    "call xs"
    xs += [n]


def set_key(d):
    "set_item d['z']"
    d["z"] = 1


def delete_key(d, key):
    "del_item d[*]"
    del d[key]


def pop_key(d):
    "call d"
    return d.pop("a", None)


def defaults(d):
    "call d"
    d.setdefault("z", 0)
    return d


def merge_into(d: dict):
    "call d"
    d |= {"z": 1}


def add_member(s, n):
    "call s"
    s.add(n)


def drain(queue):
    "call queue"
    while queue:
        queue.popleft()


def tally(counts, key):
    "set_item counts[*]"
    counts[key] += 1


def grow_buffer(buffer: bytearray):
    "call buffer"
    buffer += b"b"


def alias(xs):
    "call xs"
    same = xs
    same.clear()


def either(xs, ys, n):
    "call xs; call ys"
    (xs if n else ys).append(n)


def both(xs, ys):
    "call xs; call ys"
    for each in (xs, ys):
        each.pop()


def or_default(n, xs=None):
    "call xs"
    xs = xs or []
    xs.append(n)


def mutable_default(n, into=[]):
    "call into"
    into.append(n)


def mark_rows(rows):
    "set_item rows[*]['seen']"
    for row in rows:
        row["seen"] = True


def number_rows(rows):
    "set_item rows[*]['at']"
    for i, row in enumerate(sorted(rows, key=len)):
        row["at"] = i


def zipped(grid, xs):
    "call grid[*]"
    for row, x in zip(grid, xs):
        row.append(x)


def through_a_shallow_copy(grid):
    "call grid[*]"
    copied = list(grid)
    copied[0].append(1)


def through_a_dict_copy(rows):
    "call rows[0]['tags']"
    row = dict(rows[0])
    row["tags"].append("y")


def through_a_comprehension(rows):
    "call rows[*]"
    for row in [row for row in rows if row["id"]]:
        row.clear()


def through_an_index(rows):
    "set_item rows[*]['id']"
    index = {row["id"]: row for row in rows}
    index[1]["id"] = 0


def through_a_new_container(xs):
    "call xs"
    box = {"xs": xs, "own": []}
    box["xs"].append(1)


def _first(items):
    return items[0]


def through_a_result(grid):
    "call grid[0]"
    _first(grid).pop()


def through_max(grid):
    "call grid[*]"
    max(grid, key=len).pop()


def saved_method(xs, n):
    "call xs"
    push = xs.append
    push(n)


def unbound_method(xs, n):
    "call xs"
    list.append(xs, n)


def through_a_helper(config):
    "call config.paths"
    append(config.paths, "a")


def through_a_keyword(ys):
    "call ys"
    append(n=1, xs=ys)


def nested_option(config: Config):
    "set_item config.options['debug']"
    config.options["debug"] = True


def set_attribute(account):
    "set_attr account.balance"
    account.balance = 0


def bump_attribute(account):
    "set_attr account.balance"
    account.balance += 1


def delete_attribute(account):
    "del_attr account.balance"
    del account.balance


def by_setattr(account, d):
    "set_attr account.*"
    for name, value in d.items():
        setattr(account, name, value)


def by_property(account: Account):
    "set_attr account._limit"
    account.limit = 3


def by_method(account: Account):
    "set_attr account.balance; call account.balance; call account.history"
    account.deposit(1)


def by_operator(account: Account):
    "set_attr account.balance"
    account += 1


def by_cached_property(account: Account):
    "set_attr account.summary"
    return account.summary


def by_class_method():
    "set_attr Account.opened"
    return Account.open()


def transfer(account, other):
    "set_attr account.balance; set_attr other.balance"
    account.balance -= 1
    other.balance += 1


def count():
    "set_global COUNT"
    global COUNT
    COUNT += 1


def remember(key):
    "set_item CACHE[*]"
    if key not in CACHE:
        CACHE[key] = key * 2
    return CACHE[key]


def log_event(key):
    "call EVENTS"
    with LOCK:
        EVENTS.append(key)


def index_by(key, n):
    "set_item INDEX[*]; call INDEX[*]"
    INDEX[key].append(n)


def next_id():
    "call IDS"
    return next(IDS)


def take(it):
    "call it"
    return next(it, None)


def push(xs):
    "call xs"
    heapq.heappush(xs, 0)


def insert_sorted(xs):
    "call xs"
    bisect.insort(xs, 4)


def greet(key):
    "output sys.stdout"
    print("hello", key)


def write_out(key):
    "output sys.stdout"
    sys.stdout.write(key)


def write_to(out, key):
    "call out"
    out.write(key)


def dump(d, out):
    "call out"
    json.dump(d, out)


def quicksort(xs, low=0, high=7):
    "set_item xs[*]"
    if low < high:
        at = low
        for i in range(low, high):
            if xs[i] < xs[high]:
                xs[at], xs[i] = xs[i], xs[at]
                at = at + 1
        xs[at], xs[high] = xs[high], xs[at]
        quicksort(xs, low, at - 1)
        quicksort(xs, at + 1, high)


def in_a_closure(xs):
    "call xs"

    def add(x):
        xs.append(x)

    add(1)


def in_a_callback(xs, ys):
    "call xs"
    return sorted(ys, key=lambda y: xs.append(y) or y)


def in_a_generator(xs):
    "call xs"
    while xs:
        yield xs.pop()


def in_a_handler(d, xs):
    "call xs"
    try:
        return d["z"]
    except KeyError as error:
        xs.append(error)


@contextlib.contextmanager
def _logged(name):
    EVENTS.append(name)
    yield


def in_a_manager(key):
    "call EVENTS"
    with _logged(key):
        return key


def _counted(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        CACHE["calls"] = 1
        return function(*args, **kwargs)

    return wrapper


@_counted
def decorated(xs):
    "set_item CACHE['calls']; call xs"
    xs.pop()


def key_replaced_on_one_path(rows, n):
    "call rows[0]['tags']"
    row = dict(rows[0])
    if n < 0:
        row["tags"] = []
    row["tags"].append(1)


def key_replaced_too_late(rows):
    "call rows[0]['tags']"
    row = rows[0].copy()
    row["tags"].append(1)
    row["tags"] = []


def key_replaced_unless_it_raises(rows):
    "call rows[0]['tags']"
    row = dict(rows[0])
    with contextlib.suppress(ZeroDivisionError):
        row["tags"] = [1 / 0]
    row["tags"].append(1)


def key_brought_back_through_an_alias(rows):
    "call rows[0]['tags']"
    row = alias = dict(rows[0])
    row["tags"] = []
    alias.update(rows[0])
    row["tags"].append(1)


def key_brought_back_in_a_display(rows):
    "call rows[0]['tags']"
    {**rows[0], "tags": [], **rows[0]}["tags"].append(1)


def _refilled(row):
    new = dict(row, tags=[])
    new.update(row)
    return new


def key_brought_back_by_a_callee(rows):
    "call rows[0]['tags']"
    _refilled(rows[0])["tags"].append(1)


def default_is_changed_but_not_the_key(d, key):
    "call d; call d[*]"
    d.setdefault(key * 2, []).append(1)
    d.setdefault(key, 0)


def item_is_changed_but_not_the_index(grid, n):
    "call grid; call grid[0]"
    grid.insert(n, [])
    grid[0].append(1)


def median_is_an_item(grid):
    "call grid[*]"
    statistics.median_low(grid).append(1)


def default_of_getenv(xs):
    "call xs"
    os.getenv("no such variable", xs).append(1)


def value_of_fromkeys(xs):
    "call xs"
    dict.fromkeys("ab", xs)["a"].append(1)


def members_of_groups(rows):
    "set_item rows[*]['group']"
    for key, group in itertools.groupby(rows, key=len):
        for row in group:
            row["group"] = key


def neighbours(rows):
    "set_item rows[*]['previous']"
    for before, row in itertools.pairwise(rows):
        row["previous"] = before["id"]


def flattened(grid):
    "call grid[*]"
    for row in itertools.chain.from_iterable([grid]):
        row.pop()


def function_in_a_deep_copy():
    "set_attr _refilled.calls"
    copy.deepcopy([_refilled])[0].calls = 1


def comparison_that_writes(grid):
    "call grid[*]"
    sorted(grid, key=functools.cmp_to_key(lambda a, b: a.pop()))


def csv_rows(out, grid):
    "call out"
    csv.writer(out).writerows(grid)


def pretty(d):
    "output sys.stdout"
    pprint.pprint(d)
