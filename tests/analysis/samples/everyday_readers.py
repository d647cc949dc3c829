"""Everyday functions that change nothing."""
# ruff: noqa

import bisect, collections, copy, csv, dataclasses, datetime, decimal, enum, functools, hashlib, heapq, io, itertools, json, math, operator, os.path, re, statistics, string, textwrap
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Iterable, NamedTuple, Optional, Sequence

RATES = {"a": 1.5, "b": 2.0}
WORD = re.compile(r"\w+")
is_word = re.compile(r"\w+").fullmatch
Pair = namedtuple("Pair", "left right")


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


class Span(NamedTuple):
    start: int
    end: int


@dataclass(frozen=True)
class Point:
    x: float
    y: float

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    def norm(self):
        return math.hypot(self.x, self.y)

    @classmethod
    def origin(cls):
        return cls(0, 0)


@dataclass
class Cart:
    owner: str
    lines: list = field(default_factory=list)

    def add(self, line):
        self.lines.append(line)
        return self

    @property
    def size(self):
        return len(self.lines)

    def total(self):
        return sum(line["n"] for line in self.lines)


class Node:
    def __init__(self, value, children=None):
        self.value = value
        self.children = children or []


class Invalid(ValueError):
    def __init__(self, what):
        super().__init__(f"bad {what}")
        self.what = what


def arguments():
    rows = [{"id": 1, "n": 2, "tags": ["x"]}, {"id": 2, "n": 5, "tags": []}]
    return dict(
        xs=[3, 1, 2],
        ys=[5, 4],
        d={"a": 1, "b": 2},
        rows=rows,
        grid=[[1, 2], [3, 4]],
        text="a b,c a",
        n=4,
        key="a",
        s={1, 2},
        words=["b", "a", "b"],
        cart=Cart("me", rows[:]),
        point=Point(1, 2),
        node=Node(1, [Node(2)]),
        graph={"a": ["b"], "b": []},
        data=b"ab",
    )


def total(xs):
    result = 0
    for x in xs:
        result += x
    return result


def mean(xs):
    return sum(xs) / len(xs) if xs else 0.0


def clamp(n):
    return max(0, min(n, 10))


def squares(xs):
    return [x * x for x in xs if x % 2]


def sorted_copy(xs):
    out = list(xs)
    out.sort(reverse=True)
    return out


def slice_copy(xs):
    out = xs[:]
    out.append(1)
    return out


def method_copy(d):
    out = d.copy()
    out["z"] = 1
    del out["a"]
    return out


def merged(d):
    out = {**d}
    out.update(z=1)
    return out


def union_copy(d):
    out = d | {"z": 1}
    out.pop("a")
    return out


def concatenated(xs, ys):
    xs = xs + ys
    xs.append(0)
    return xs


def shallow(rows):
    out = copy.copy(rows)
    out.pop()
    return out


def deep(rows):
    out = copy.deepcopy(rows)
    out[0]["tags"].append("y")
    return out


def row_copies(grid):
    out = [row[:] for row in grid]
    out[0][0] = 9
    return out


def dict_copies(rows):
    out = []
    for row in rows:
        row = dict(row)
        row["seen"] = True
        out.append(row)
    return out


def own_kwargs(n, **kwargs):
    kwargs.setdefault("n", n)
    return kwargs.pop("n")


def own_args(*args):
    args += (1,)
    return args


def annotated_count(n: int):
    n += 1
    return n


def annotated_text(text: str):
    text += "!"
    return text


def countdown(n):
    steps = 0
    while n > 1:
        n //= 2
        steps += 1
    return steps


def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def fibonacci(n):
    a, b = 0, 1
    for _ in range(n):
        a, b = b, a + b
    return a


def word_counts(text):
    counts = {}
    for word in text.lower().split():
        counts[word] = counts.get(word, 0) + 1
    return counts


def grouped(rows):
    groups = defaultdict(list)
    for row in rows:
        groups[row["id"]].append(row)
    return dict(groups)


def grouped_by_setdefault(rows):
    groups = {}
    for row in rows:
        groups.setdefault(row["id"], []).append(row["n"])
    return groups


def tallied(words):
    counts = defaultdict(int)
    for word in words:
        counts[word] += 1
    return counts


def most_common(words):
    return Counter(words).most_common(1)


def counted(words):
    counts = Counter()
    for word in words:
        counts[word] += 1
    counts.update(words)
    return counts


def unique(xs):
    seen, out = set(), []
    for x in xs:
        if x not in seen:
            seen.add(x)
            out.append(x)
    return out


def flatten(grid):
    out = []
    for row in grid:
        if isinstance(row, list):
            out.extend(flatten(row))
        else:
            out.append(row)
    return out


def transpose(grid):
    return [list(column) for column in zip(*grid)]


def chunks(xs, n):
    for start in range(0, len(xs), n):
        yield xs[start : start + n]


def search(xs, n):
    low, high = 0, len(xs)
    while low < high:
        middle = (low + high) // 2
        if xs[middle] < n:
            low = middle + 1
        else:
            high = middle
    return low


def breadth_first(graph, key):
    seen, queue = {key}, deque([key])
    while queue:
        for other in graph[queue.popleft()]:
            if other not in seen:
                seen.add(other)
                queue.append(other)
    return seen


def depth_first(graph, key):
    order = []

    def visit(name):
        order.append(name)
        for other in graph.get(name, ()):
            visit(other)

    visit(key)
    return order


def shortest(graph, key):
    best, heap = {}, [(0, key)]
    while heap:
        cost, name = heapq.heappop(heap)
        if name not in best:
            best[name] = cost
            for other in graph[name]:
                heapq.heappush(heap, (cost + 1, other))
    return best


def merge_sort(xs):
    if len(xs) < 2:
        return list(xs)
    left, right = merge_sort(xs[: len(xs) // 2]), merge_sort(xs[len(xs) // 2 :])
    out = []
    while left and right:
        out.append((left if left[0] < right[0] else right).pop(0))
    return out + left + right


def edit_table(text, key):
    table = [[0] * (len(key) + 1) for _ in range(len(text) + 1)]
    for i, a in enumerate(text, 1):
        for j, b in enumerate(key, 1):
            table[i][j] = (
                table[i - 1][j - 1] + 1 if a == b else max(table[i - 1][j], table[i][j - 1])
            )
    return table[-1][-1]


def sieve(n):
    marks = [True] * (n + 1)
    for i in range(2, int(n**0.5) + 1):
        marks[i * i :: i] = [False] * len(marks[i * i :: i])
    return [i for i, mark in enumerate(marks) if mark]


def tree_sum(node):
    return node.value + sum(tree_sum(child) for child in node.children)


def tree_depth(node):
    return 1 + max(map(tree_depth, node.children), default=0)


def tree_values(node):
    yield node.value
    for child in node.children:
        yield from tree_values(child)


def slug(text):
    return re.sub(r"\W+", "-", text.strip().lower())


def tokens(text):
    return [match.group() for match in WORD.finditer(text)]


def first_word(text):
    found = re.match(r"(\w+)", text)
    return (found.group(1), found.end()) if found else None


def saved_matcher(text):
    return bool(is_word(text))


def no_punctuation(text):
    return text.translate(str.maketrans("", "", string.punctuation))


def described(d):
    return ", ".join(f"{k}={v!r}" for k, v in sorted(d.items()))


def formatted(key, n):
    return "%s: %d" % (key, n) + "{} {}".format(key, n)


def indented(text):
    return textwrap.indent(textwrap.dedent(text), "  ")


def parsed(text):
    name, _, rest = text.partition(",")
    parts = rest.split()
    parts.reverse()
    return name, parts


def round_trip(d):
    out = json.loads(json.dumps(d, sort_keys=True))
    out["z"] = 1
    return out


def digest(data):
    return hashlib.sha256(data).hexdigest()


def buffered(words):
    out = io.StringIO()
    for word in words:
        out.write(word)
        print(word, file=out)
    return out.getvalue()


def extension(text):
    return os.path.splitext(os.path.join("a", text))[1]


def with_suffix(key):
    return (Path("a") / key).with_suffix(".txt").name


def tomorrow(n):
    return (datetime.date(2020, 1, n) + datetime.timedelta(days=1)).isoformat()


def parsed_date(n):
    return datetime.datetime.strptime("2020", "%Y").year


def money(n):
    return decimal.Decimal(n).quantize(decimal.Decimal("0.01"))


def ratio(n):
    return Fraction(n, 3) + 1


def spread(xs):
    return statistics.mean(xs), math.sqrt(abs(xs[0])), round(xs[0], 2)


def rate(key):
    return RATES.get(key, 1.0) * RATES["a"]


def by_key(rows):
    return sorted(rows, key=lambda row: row["n"])


def by_getter(rows):
    return max(rows, key=operator.itemgetter("n"))


def by_bound_method(d):
    return max(d, key=d.get)


def by_unbound_method(words):
    return sorted(words, key=str.lower), list(map(str.strip, words))


def reduced(xs):
    return functools.reduce(lambda a, b: a * b, xs, 1)


def runs(words):
    return [(k, len(list(group))) for k, group in itertools.groupby(words)]


def chained(grid):
    return list(itertools.chain.from_iterable(grid))


def pairs(xs):
    return [a + b for a, b in itertools.combinations(xs, 2)]


def position(xs, n):
    return bisect.bisect_left(sorted(xs), n), heapq.nlargest(2, xs)


def inverted(d):
    return {v: k for k, v in d.items()}


def common(s, xs):
    return s & set(xs), s.union(xs), s.issubset(xs)


def first_match(rows):
    return next((row for row in rows if row["n"] > 2), None)


def checks(xs):
    return all(x > 0 for x in xs) and not any(x is None for x in xs)


def validated(n):
    if not isinstance(n, int):
        raise TypeError(f"not a number: {n!r}")
    if n < 0:
        raise Invalid(n)
    assert n < 100, "too big"
    return n


def tolerant(text):
    try:
        return int(text)
    except ValueError as error:
        return str(error)


def matched(rows):
    match rows:
        case [{"id": first}, *_]:
            return first
        case _:
            return None


def adder(n):
    return lambda x: x + n


def local_counter(xs):
    count = 0

    def bump():
        nonlocal count
        count += 1

    for _ in xs:
        bump()
    return count


def default_none(n, out=None):
    out = [] if out is None else list(out)
    out.append(n)
    return out


def _fill(out, n):
    out.append(n)


def helper_on_a_local(n):
    out = []
    _fill(out, n)
    return out


def new_cart(rows):
    made = Cart("you")
    for row in rows:
        made.add(row)
    return made.size


def new_node(n):
    made = Node(n)
    made.children.append(Node(n + 1))
    made.value += 1
    return made


def moved(point: Point):
    return (point + Point.origin()).norm()


def replaced(point):
    return dataclasses.replace(point, x=0), dataclasses.asdict(point)


def cart_total(cart: Cart):
    return cart.total() + cart.size


def named(n):
    return Pair(n, n)._replace(left=0).right + Span(0, n).end


def colour(key):
    return Colour(1).name, Colour["RED"].value, [c for c in Colour]


def optional(xs: Optional[Sequence[int]] = None):
    return len(xs) if xs else 0


def iterable(xs: Iterable[int]):
    return sum(x for x in xs)


def attribute(node):
    return getattr(node, "value", None), hasattr(node, "x"), type(node).__name__


def encoded(text):
    return text.encode("utf-8").decode("ascii").startswith(("a", "b"))


def text_built(words):
    out = ""
    for word in words:
        out += word.upper() + " "
    return out.rstrip()


def list_built(grid):
    out = []
    for row in grid:
        out += row
    return out


def largest(xs):
    best = xs[0]
    for x in xs[1:]:
        if x > best:
            best = x
    return best


def setting(key):
    return os.environ.get(key, ""), os.getenv(key)


def ordered(d):
    out = collections.OrderedDict(d)
    out.move_to_end("a")
    return dict.fromkeys(out, 0)


def partial_sum(xs):
    return functools.partial(sum, start=1)(xs)


def digits(n):
    out = []
    while n:
        out.append(n % 10)
        n //= 10
    return out


def with_a_default(count=0):
    count += 1
    return count


def shouted(text):
    return re.sub("a", lambda m: m.group(0).upper() + str(m.start()), text)


def memoised_locally(xs):
    @functools.lru_cache(None)
    def rest(i):
        return 0 if i >= len(xs) else xs[i] + rest(i + 1)

    return rest(0)


def _apply(function, value):
    return function(value)


def pure_callback(xs):
    return _apply(sorted, xs)


def joined(text, xs):
    return text.join(map(str, xs))


def key_replaced_in_a_copy(rows):
    row = dict(rows[0])
    row["tags"] = list(row["tags"])
    for tag in "ab":
        row["tags"].append(tag)
    return row


def key_replaced_in_a_display(rows):
    row = {**rows[0], "tags": []}
    row["tags"].append("a")
    return row


def _own_tags(row):
    return dict(row, tags=list(row["tags"]))


def key_replaced_by_a_callee(rows):
    _own_tags(rows[0])["tags"].append("a")


def attribute_replaced_in_a_copy(node: Node):
    twin = copy.copy(node)
    twin.children = []
    twin.children.append(node)
    return twin


def field_replaced(cart: Cart):
    dataclasses.replace(cart, lines=[]).add({})


def _merged(a, b):
    out = dict(a)
    for key, value in b.items():
        out[key] = _merged(out[key], value) if isinstance(value, dict) and key in out else value
    return out


def merged_at_any_depth(d):
    return _merged(d, d)


def csv_text(grid):
    text = io.StringIO()
    csv.writer(text).writerows(grid)
    return text.getvalue()


def sorted_by_comparison(xs):
    return sorted(xs, key=functools.cmp_to_key(lambda a, b: a - b))
