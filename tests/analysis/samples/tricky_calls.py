"""Functions whose change is hidden behind callees, inheritance or recursion."""
# ruff: noqa

import collections, contextlib, copy, dataclasses, functools, itertools, operator, queue, typing
from dataclasses import dataclass, field

LOG = []


def _note(result=None):
    LOG.append(1)
    return result


class Node:
    def __init__(self, held, next=None):
        self.held, self.next = held, next

    def last(self):
        return self.next.last() if self.next else self

    def __add__(self, other):
        return other

    def __iter__(self):
        yield self.held

    def __enter__(self):
        return self.held

    def __exit__(self, *error):
        pass

    @property
    def same(self):
        return self.held

    @staticmethod
    def change(items):
        items.pop()

    @classmethod
    def around(cls, held):
        return cls(held)


class Slotted:
    __slots__ = ("held",)

    def __init__(self, held):
        self.held = held


class Left:
    def run(self):
        pass


class Middle(Left):
    def run(self):
        super().run()


class Right(Left):
    def run(self):
        _note()


class Diamond(Middle, Right):
    pass


class Mixin:
    def go(self):
        self.extra()


class Mixed(Mixin):
    def extra(self):
        _note()


class Rows(list):
    def first(self):
        return self[0]

    def drop(self):
        super().pop()


class Table(dict):
    def __init__(self, held):
        super().__init__(k=held)


class Wrapper(collections.UserDict):
    def __init__(self, inner):
        self.data = inner


class Frozen(tuple):
    def __new__(cls, held):
        return super().__new__(cls, (held,))


class Span(typing.NamedTuple):
    held: list
    spare: list = LOG

    def drop(self):
        self.held.pop()


class Carrier(Exception):
    def __init__(self, held):
        super().__init__(held)


class Alias:
    def drop(self, items):
        items.pop()

    other = drop
    partial = functools.partialmethod(drop)


class Outer:
    class Inner:
        def run(self):
            pass

    class Loud(Inner):
        def run(self):
            _note()

    def use(self, inner: Inner):
        inner.run()


class Settings:
    shared = {}

    def __init__(self):
        self.own = self.shared


class Memo:
    def __init__(self):
        self.cache = None

    @functools.cached_property
    def rows(self):
        return []

    def __str__(self):
        self.cache = "x"
        return self.cache


@dataclass
class Parent:
    first: list


@dataclass
class Child(Parent):
    second: list
    seed: dataclasses.InitVar[list] = None

    def __post_init__(self, seed):
        self.kept = seed


@dataclass(frozen=True)
class Sealed:
    held: list

    def unseal(self):
        object.__setattr__(self, "held", 1)


@dataclass(kw_only=True)
class Named:
    a: list = field(default_factory=lambda: LOG)


@dataclass
class Shown:
    memo: Memo


class Later:
    def __aenter__(self):
        return _later(_note())

    def __aexit__(self, *error):
        return _later(None)


async def _later(value):
    return value


def arguments():
    return dict(
        xs=[3, 1, 2],
        grid=[[1, 2], [3]],
        d={"k": [1]},
        node=Node([1], Node([2])),
        middle=Diamond(),
        mixin=Mixed(),
        rows=Rows([[1]]),
        memo=Memo(),
        sealed=Sealed([]),
        flag=True,
        memos={"k": Memo()},
        jobs=collections.deque([1]),
        shown=Shown(Memo()),
        text="ab",
        n=2,
        pair=([1], 2),
    )


def last_of_new_chain(xs):
    Node([], Node(xs)).last().held.pop()


def last_of_old_chain(node: Node):
    node.last().held.pop()


def operator_result(xs):
    (Node([]) + xs).pop()


def own_iteration(xs):
    for held in Node(xs):
        held.pop()


def own_manager(xs):
    with Node(xs) as held:
        held.pop()


def own_property(xs):
    Node(xs).same.pop()


def property_getter(xs):
    Node.same.fget(Node(xs)).pop()


def static_method(xs):
    Node([]).change(xs)


def class_method(xs):
    Node.around(xs).held.pop()


def second_init(node):
    Node.__init__(node, 1)


def new_then_init(xs):
    made = object.__new__(Node)
    made.held = xs
    made.same.pop()


def slot(xs):
    Slotted(xs).held.pop()


def slot_copy(xs):
    copy.copy(Slotted(xs)).held.pop()


def slot_vars(xs):
    list(vars(Node(xs)).values())[0].pop()


def diamond():
    Diamond().run()


def diamond_parameter(middle: Middle):
    middle.run()


def mixin_method(mixin: Mixin):
    mixin.go()


def list_subclass(xs):
    Rows([xs]).first().pop()


def list_subclass_super(rows: Rows):
    rows.drop()


def list_subclass_copy(rows: Rows):
    rows.copy()[0].pop()


def dict_subclass(xs):
    Table(xs)["k"].pop()


def user_dict(d):
    Wrapper(d).clear()


def tuple_subclass(xs):
    Frozen(xs)[0].pop()


def record_method(xs):
    Span(xs).drop()


def record_default():
    Span([]).spare.append(1)


def record_unpacking(xs):
    held, _ = Span(held=xs)
    held.pop()


def exception_argument(xs):
    Carrier(xs).args[0].pop()


def method_alias(xs):
    Alias().other(xs)


def partial_method(xs):
    Alias().partial(xs)


def nested_class():
    Outer().use(Outer.Loud())


def class_data():
    Settings().own["k"] = 1


def cached_value(memo: Memo):
    memo.rows.append(1)


def cached_by_name(memo):
    return memo.rows


def optional_parameter(memo: typing.Optional["Memo"]):
    str(memo)


def union_parameter(memo: int | Memo):
    f"{memo}"


def mapping_values(memos: dict[str, Memo]):
    [str(each) for each in memos.values()]


def record_field(shown: Shown):
    str(shown.memo)


def inherited_field(xs):
    Child(xs, []).first.pop()


def init_variable(xs):
    Child([], [], xs).kept.pop()


def frozen_field(sealed: Sealed):
    sealed.unseal()


def shared_factory():
    Named().a.append(1)


def replaced_field(xs):
    dataclasses.replace(Sealed(xs)).held.pop()


def async_manager():
    async def run():
        async with Later():
            pass

    run().send(None)


def async_loop(xs):
    async def make():
        yield xs

    async def run():
        async for held in make():
            held.pop()

    run().send(None)


def _maker(items):
    return lambda: items.pop()


def returned_closure(xs):
    _maker(xs)()


def _method(items):
    return items.pop


def returned_method(xs):
    _method(xs)()


def _each(items):
    yield from items


def returned_generator(grid):
    next(_each(grid)).pop()


def _twice(function, value):
    return function(function(value))


def higher_order(xs):
    _twice(lambda a: a[0], [[xs]]).pop()


def _compose(f, g):
    return lambda value: f(g(value))


def composition(grid):
    _compose(list.pop, operator.itemgetter(0))(grid)


def _forward(*args, **named):
    return _target(*args, **named)


def _target(a, b=None, *, c=None):
    (c or b).pop()


def forwarded_position(xs):
    _forward(1, xs)


def forwarded_keyword(xs):
    _forward(1, c=xs)


def _ping(items, n):
    return _pong(items, n - 1) if n else items


def _pong(items, n):
    return _ping(items, n)


def mutual_result(xs):
    _pong(xs, 2).pop()


def _walk(item, visit):
    visit(item)
    for each in item:
        if isinstance(each, list):
            _walk(each, visit)


def recursive_callback(grid):
    _walk([grid], list.reverse)


def _collect(node, out):
    if node:
        out.append(node)
        _collect(node.next, out)
    return out


def collected(node):
    _collect(node, [])[1].held = 0


def _swap(box):
    box[0], box[1] = box[1], box[0]


def swapped(xs):
    box = {0: [1], 1: xs}
    _swap(box)
    box[0].pop()


def _rename(box):
    box["b"] = box.pop("a")


def renamed(xs):
    box = {"a": xs}
    _rename(box)
    box["b"].pop()


def _merge(target, source):
    target.update(source)


def merged(d):
    box = {}
    _merge(box, d)
    box["k"].pop()


def _extend(target, source):
    target += source


def extended(xs):
    _extend(xs, [1])


def extended_local(grid):
    box = []
    _extend(box, grid)
    box[0].pop()


def _pair(a, b):
    return a, b


def second_of_a_pair(xs):
    _, second = _pair([], xs)
    second.pop()


def _copy(items):
    return items[:]


def copy_in_a_callee(grid):
    _copy(grid)[0].pop()


def _dict_copy(items):
    return dict(items)


def pairs_in_a_callee(xs):
    _dict_copy([("k", xs)])["k"].pop()


def _first_key(items):
    return next(iter(items))


def key_in_a_callee(node):
    _first_key({node: 1}).held = 0


def _values(items):
    return list(items.values())


def values_in_a_callee(xs):
    _values({"k": xs})[0].pop()


def _add(a, b):
    return a + b


def sum_in_a_callee(grid):
    _add([], grid)[0].pop()


def _store(box, name, value):
    setattr(box, name, value)


def name_in_a_callee(xs):
    made = Node([1])
    _store(made, "held", xs)
    made.held.pop()


def _attribute(box, name):
    return getattr(box, name)


def read_in_a_callee(xs):
    _attribute(Node(xs), "held").pop()


def _setter():
    held = [1]

    def put(value):
        nonlocal held
        held = value

    return put, lambda: held


def shared_cell(xs):
    put, get = _setter()
    put(xs)
    get().pop()


@contextlib.contextmanager
def _lend(items):
    try:
        yield items
    finally:
        pass


def lent(xs):
    with _lend(xs) as held:
        held.pop()


@contextlib.contextmanager
def _noting():
    yield
    _note()


@_noting()
def _under_a_manager():
    pass


def manager_as_decorator():
    _under_a_manager()


def _repeat(times):
    def decorate(function):
        def wrapper(*args):
            for _ in range(times):
                function(*args)

        return wrapper

    return decorate


@_repeat(2)
def _repeated(items):
    items.pop()


def decorator_with_arguments(xs):
    _repeated(xs)


def _inject(function):
    return functools.partial(function, LOG)


@_inject
def _injected(items):
    items.append(1)


def decorator_that_injects():
    _injected()


def _replace(function):
    return _note


@_replace
def _replaced():
    pass


def decorator_that_replaces():
    _replaced()


def _with_default(function):
    return lambda items=LOG: function(items)


@_with_default
def _defaulted(items):
    items.append(1)


def decorator_with_a_default():
    _defaulted()


def tested_list(xs):
    if xs:
        xs *= 2


def tested_then_extended(xs, grid):
    if xs:
        xs += grid


def extended_by_text(xs, text):
    xs += text


def typed_sequence(xs: typing.MutableSequence[int]):
    xs += (1,)


def typed_tuple(pair: tuple[list, int]):
    pair[0].pop()


def typed_deque(jobs: collections.deque[int]):
    jobs.rotate()
    jobs.pop()


def any_annotation(xs: typing.Any):
    xs.pop()


def conditional_copy(xs, flag):
    if not flag:
        xs = list(xs)
    xs.pop()


def copy_in_an_empty_loop(xs):
    for _ in ():
        xs = list(xs)
    xs.pop()


def suppressed_copy(xs):
    with contextlib.suppress(ValueError):
        int("x")
        xs = list(xs)
    xs.pop()


def shadowing_comprehension(xs):
    [xs for xs in ([1],)]
    xs.pop()


def many_candidates(xs, n):
    [
        [0],
        [1],
        xs,
        [3],
        [4],
        [5],
        [6],
        [7],
        [8],
        [9],
        [0],
        [1],
        [2],
        [3],
        [4],
        [5],
        [6],
        [7],
        [8],
        [9],
    ][n].pop()


def negative_position(xs):
    ([], xs)[-1].pop()


def equal_keys(xs):
    {1: xs}[True].pop()


def computed_key(xs):
    {"ab": xs}["a" + str("b")].pop()


def reversed_tuple(xs):
    (xs, [])[::-1][1].pop()


def joined_tuples(xs):
    _, second = ([],) + (xs,)
    second.pop()


def live_view(xs):
    box = {}
    view = box.values()
    box["k"] = xs
    list(view)[0].pop()


def lazy_iterator(xs):
    box = []
    later = map(list.pop, box)
    box.append(xs)
    list(later)


def through_a_queue(xs):
    line = queue.SimpleQueue()
    line.put(xs)
    line.get().pop()


class Guarded:
    @property
    def level(self):
        return 0

    @level.setter
    def level(self, value):
        _note()


def _force(owner, name, value):
    object.__setattr__(owner, name, value)


def setter_behind_object_setattr():
    _force(Guarded(), "level", 1)
