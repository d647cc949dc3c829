"""Functions that change something through a class, a decorator or a name that was rebound."""
# ruff: noqa

import abc, collections, contextlib, copy, dataclasses, enum, functools, heapq, io, json, math, operator, os, random, string, sys, typing
from collections import defaultdict
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field

LOG = []
COUNTS = defaultdict(int)
TYPED: dict[str, int] = defaultdict(int)
NESTED = {"inner": defaultdict(int)}
STEPS = iter([1, 2, 3])
RNG = random.Random(1)


def _note(result=None):
    LOG.append(1)
    return result


class Loud:
    def __len__(self):
        return _note(1)

    def __iter__(self):
        return _note(iter([1]))

    def __contains__(self, item):
        return _note(True)

    def __getitem__(self, key):
        return _note(1)

    def __call__(self):
        _note()

    def __neg__(self):
        _note()

    def __radd__(self, other):
        _note()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        _note()

    def __getattr__(self, name):
        _note()


class Shown:
    def __repr__(self):
        return _note("")


class Hashed:
    def __hash__(self):
        return _note(1)


class Equal:
    def __eq__(self, other):
        return _note(True)


class Ordered:
    def __lt__(self, other):
        return _note(True)


class Truthy:
    def __bool__(self):
        return _note(True)


class Indexed:
    def __index__(self):
        return _note(1)


class Floating:
    def __float__(self):
        return _note(1.0)


class Pathlike:
    def __fspath__(self):
        return _note("a")


class Stealing:
    def __eq__(self, other):
        return other.pop()

    def __radd__(self, other):
        return other.pop()


class Finalised:
    def __del__(self):
        _note()


class Missing(dict):
    def __missing__(self, key):
        return _note(1)


class Watched:
    def __setattr__(self, name, value):
        _note()


class Forwarding:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


class Lazy:
    @property
    def value(self):
        return _note(1)

    def get(self, key):
        return _note(1)

    def copy(self):
        return self

    def write(self, text):
        _note()

    def append(self, item):
        _note()


class Descriptor:
    def __get__(self, instance, owner):
        _note()

    def __set__(self, instance, value):
        _note()


class Described:
    slot = Descriptor()


class Shared:
    items = []

    def add(self):
        self.items.append(1)


class Base:
    def run(self):
        return self.step()

    def step(self):
        return 1

    @classmethod
    def make(cls):
        return cls()


class Derived(Base):
    def __init__(self):
        _note()

    def step(self):
        _note()


class Single:
    one = None

    def __new__(cls):
        return cls.one or super().__new__(cls)

    def __init__(self):
        self.ticks = getattr(self, "ticks", 0) + 1


Single.one = Single()


class Meta(type):
    def __call__(cls):
        _note()

    def __len__(cls):
        return _note(1)

    def __getitem__(cls, key):
        _note()

    def __repr__(cls):
        return _note("")

    def __instancecheck__(cls, instance):
        return _note(True)

    def __contains__(cls, item):
        return _note(True)


class Made(metaclass=Meta):
    pass


class Failure(Exception):
    def __init__(self):
        _note()


class Store(MutableMapping):
    def __init__(self, inner):
        self.inner = inner

    def __getitem__(self, key):
        return self.inner[key]

    def __setitem__(self, key, value):
        self.inner[key] = value

    def __delitem__(self, key):
        del self.inner[key]

    def __iter__(self):
        return iter(self.inner)

    def __len__(self):
        return len(self.inner)


class Ticker:
    def __init__(self):
        self.n = 0

    def __iter__(self):
        return self

    def __next__(self):
        self.n += 1
        if self.n > 2:
            raise StopIteration


class Copied:
    def __deepcopy__(self, memo):
        _note()


class Patched:
    def run(self):
        pass


Patched.run = lambda self: _note()


class Replaced:
    def __init__(self):
        self.run = _note

    def run(self):
        pass


class Holder:
    def __init__(self):
        self.counts = defaultdict(int)
        self.steps = iter([1, 2])
        self.lazy = Lazy()


class Text(str):
    def __format__(self, spec):
        return _note("")


class Listing(list):
    def __iter__(self):
        return _note(iter([]))


@dataclass
class Checked:
    items: list

    def __post_init__(self):
        self.items.append(1)


@dataclass
class Stamped:
    stamp: int = field(default_factory=_note)


@dataclass
class Defaulted:
    shared: Shared = Shared()


@dataclass
class Record:
    held: object


class Mode(enum.Enum):
    ON = 1

    def run(self):
        _note()


class Job(abc.ABC):
    @abc.abstractmethod
    def run(self): ...


class Runner(typing.Protocol):
    def run(self): ...


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self):
        self.calls += 1
        return self.function()


def _loud_class(cls):
    cls.run = lambda self: _note()
    return cls


@_loud_class
class Rewritten:
    def run(self):
        pass


class Registering:
    def __init_subclass__(cls):
        cls.run = lambda self: _note()


class Registered(Registering):
    def run(self):
        pass


def arguments():
    return dict(
        xs=[3, 1],
        d={"k": 1},
        base=Derived(),
        lazy=Lazy(),
        counts=defaultdict(int),
        it=iter([1, 2]),
        ticker=Ticker(),
        holder=Holder(),
        job=Derived(),
        callback=_note,
        out=io.StringIO("a\nb"),
        shown=[Shown()],
        replaced=Replaced(),
        error=ValueError(),
        data=bytearray(8),
        kind=Derived,
    )


def length():
    len(Loud())


def truth():
    if Loud():
        pass


def loop():
    for _ in Loud():
        pass


def unpacking():
    (a,) = Loud()


def spreading():
    [*Loud()]


def membership():
    1 in Loud()


def subscript():
    Loud()[0]


def calling():
    Loud()()


def negation():
    -Loud()


def reflection():
    1 + Loud()


def summing():
    sum([Loud()])


def managing():
    with Loud():
        pass


def absent():
    Loud().anything


def probing():
    hasattr(Loud(), "anything")


def joining():
    bytes(Loud())


def reversing():
    list(reversed(Loud()))


def f_string():
    f"{Shown()}"


def nested_repr():
    repr({"k": [Shown()]})


def percent():
    "%s" % (Shown(),)


def format_method():
    "{k}".format(k=Shown())


def format_field():
    "{0.value}".format(Lazy())


def format_item():
    "{0[k]}".format(COUNTS)


def template():
    string.Template("$k").substitute(k=Shown())


def record_repr():
    repr(Record(Shown()))


def typed_items(shown: list[Shown]):
    str(shown)


def exception_text():
    str(ValueError(Shown()))


def hashing():
    {Hashed()}


def hashing_by_constructor():
    set([Hashed()])


def hashing_a_key():
    dict([(Hashed(), 1)])


def hashing_a_tuple():
    {(Hashed(),): 1}


def equality():
    1 == Equal()


def inequality():
    Equal() != 1


def nested_equality():
    [Equal()] == [1]


def searching():
    [Equal()].index(1)


def removing():
    [1].remove(Equal())


def record_equality():
    Record(Equal()) == Record(1)


def ordering():
    sorted([Ordered(), Ordered()])


def mirrored():
    1 > Ordered()


def heap_order():
    heapq.heappush([Ordered()], Ordered())


def heap_of_pairs():
    heapq.heapify([(1, Ordered()), (1, Ordered())])


def any_truth():
    any([Truthy()])


def not_truth():
    not Truthy()


def compared_truth():
    [1] == [Truthy()] or Truthy() and 1


def indexing():
    [1, 2][Indexed()]


def slicing():
    [1, 2][: Indexed()]


def repeating():
    [1] * Indexed()


def counting():
    list(enumerate([], Indexed()))


def floating():
    math.sqrt(Floating())


def percent_number():
    "%f" % Floating()


def path():
    os.path.basename(Pathlike())


def stolen_by_equality(xs):
    Stealing() == xs


def stolen_by_membership(xs):
    xs in [Stealing()]


def stolen_by_count(xs):
    [Stealing()].count(xs)


def stolen_by_nested_equality(xs):
    [Stealing()] == [xs]


def stolen_by_reflection(xs):
    xs + Stealing()


def finalising():
    Finalised()


def missing():
    Missing()["k"]


def missing_in_format():
    "{k}".format_map(Missing())


def missing_in_percent():
    "%(k)s" % COUNTS


def watching():
    Watched().x = 1


def forwarding(xs):
    Forwarding(xs).pop()


def own_property():
    Lazy().value


def untyped_property(lazy):
    lazy.value


def untyped_get(lazy):
    lazy.get(1)


def untyped_copy(lazy):
    lazy.copy().x = 1


def sorted_by_property():
    sorted([Lazy()], key=operator.attrgetter("value"))


def property_pattern():
    match Lazy():
        case Lazy(value=1):
            pass


def printing_to():
    print(file=Lazy())


def dumping_to():
    json.dump(1, Lazy())


def descriptor_read():
    Described().slot


def descriptor_write():
    Described().slot = 1


def descriptor_on_class():
    Described.slot


def class_attribute():
    Shared().add()


def class_of_new_object():
    type(Shared()).items.append(1)


def changed_class():
    made = Base()
    made.__class__ = Derived
    made.step()


def override(base: Base):
    base.run()


def class_parameter(kind: type[Base]):
    kind.make()


def singleton():
    Single()


def metaclass_call():
    Made()


def metaclass_length():
    len(Made)


def metaclass_item():
    Made[0]


def metaclass_repr():
    repr(Made)


def metaclass_check():
    isinstance(1, Made)


def metaclass_membership():
    1 in Made


def metaclass_pattern():
    match 1:
        case Made():
            pass


def raising():
    raise Failure


def mixin(d):
    Store(d).pop("k")


def mixin_update(d):
    Store(d).update(z=1)


def own_iterator(ticker: Ticker):
    list(ticker)


def typed_iterator(it: Iterator[int]):
    sum(it)


def iterator_by_dunder(it):
    it.__next__()


def typed_file(out: typing.TextIO):
    list(out)


def global_iterator():
    2 in STEPS


def deep_copy_hook():
    copy.deepcopy([Copied()])


def patched():
    Patched().run()


def replaced_on_new():
    Replaced().run()


def replaced_on_old(replaced: Replaced):
    replaced.run()


def rewritten():
    Rewritten().run()


def registered():
    Registered().run()


def default_dict():
    COUNTS["k"]


def annotated_default_dict():
    TYPED["k"]


def nested_default_dict():
    NESTED["inner"]["k"]


def default_dict_parameter(counts: defaultdict):
    counts["k"]


def default_dict_field(holder: Holder):
    holder.counts["k"]


def iterator_field(holder: Holder):
    list(holder.steps)


def property_of_a_field(holder: Holder):
    holder.lazy.value


def text_subclass():
    f"{Text()}"


def list_subclass():
    list(Listing())


def post_init(xs):
    Checked(xs)


def post_init_by_replace(xs):
    dataclasses.replace(Checked([]), items=xs)


def factory():
    Stamped()


def record_default():
    Defaulted().shared.x = 1


def enum_method():
    Mode(1).run()


def enum_member():
    Mode.ON.x = LOG.append(1)


def abstract(job: Job):
    job.run()


def protocol(job: Runner):
    job.run()


def unknown_callback(callback):
    callback()


def raised_from(error):
    raise error from KeyError()


def random_state():
    RNG.random()


def random_shuffle(xs):
    random.Random(1).shuffle(xs)


def read_into(data):
    io.BytesIO(b"a").readinto(data)


def pack_into(data):
    import struct

    struct.pack_into("b", data, 0, 1)


def csv_writer(out):
    import csv

    csv.writer(out).writerow([1])


def csv_reader(out):
    import csv

    list(csv.reader(out.readlines()))


def closing(out):
    with out:
        pass


def typed_closing(out: io.StringIO):
    with out:
        pass


def _read(mapping):
    return mapping["k"]


def default_dict_in_a_callee():
    _read(COUNTS)


def _read_typed(mapping: dict):
    return mapping["k"]


def default_dict_in_a_typed_callee():
    _read_typed(COUNTS)


def missing_in_a_typed_callee():
    _read_typed(Missing())


def _read_twice_removed(mapping):
    return _read(mapping)


def missing_two_calls_down():
    _read_twice_removed(Missing())


def _total(items):
    return sum(items)


def iterator_in_a_callee():
    _total(STEPS)


def _show(item: object):
    return f"{item}"


def repr_in_a_callee():
    _show([Shown()])


def _value(item):
    return item.inner.value


def property_in_a_callee():
    _value(Forwarding(Lazy()))


def _push(items: list):
    items.append(1)


def wrong_annotation():
    _push(Lazy())


def _wrap(item):
    return [item]


def _size(items):
    return len(_wrap(items)[0])


def length_through_a_result():
    _size(Loud())


def _starred(*items):
    return len(items[0])


def length_through_args():
    _starred(Loud())


@Counted
def _counted():
    pass


def class_decorator():
    _counted()


def _memo(function):
    cache = {}

    def wrapper(n):
        cache[n] = function(n)

    return wrapper


@_memo
def _memoised(n):
    return n


def closure_decorator():
    _memoised(1)


def _plain(n):
    return n


_wrapped_later = _memo(_plain)


def decorated_by_assignment():
    _wrapped_later(1)


@functools.singledispatch
def _dispatch(item):
    pass


@_dispatch.register
def _(item: int):
    _note()


def single_dispatch():
    _dispatch(1)


def _hook():
    pass


def _install():
    global _hook
    _hook = _note


_install()


def rebound_global():
    _hook()


def _choice():
    pass


if LOG is not None:

    def _choice():
        _note()


def redefined():
    _choice()


HANDLERS = {"k": len}
HANDLERS["k"] = _note


def handler_table():
    HANDLERS["k"]([])


_push_log = LOG.append


def saved_global_method():
    _push_log(1)


_partial = functools.partial(_note, 1)


def saved_partial():
    _partial()


def function_attribute():
    _plain.calls = 1


def redirected(out):
    with contextlib.redirect_stdout(out):
        print()


oct = _note


def shadowed_builtin():
    oct(1)


NUMBERS = (_note() for n in range(9))


def global_generator():
    list(NUMBERS)
