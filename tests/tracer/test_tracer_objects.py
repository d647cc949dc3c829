"""Attributes, descriptors, operators and classes."""

import builtins
import dataclasses
import functools
import struct
import sys
import threading
import types
import typing
from collections import OrderedDict, defaultdict, deque
from unittest import mock

from differential import as_cpython, attempt, refused


@as_cpython
def test_a_slot_wrapper_of_another_name_is_no_setattr():
    class Record(dict):
        __setattr__ = dict.__setitem__
        __delattr__ = dict.__delitem__
        __getattr__ = dict.__getitem__

    record = Record(old=1)

    def f():
        record.new = record.gone = record.old
        del record.gone
        return dict(record), vars(record)

    return f


@as_cpython
def test_slot_wrappers_of_an_unrelated_type():
    class Odd:
        __setattr__ = type.__setattr__

    class Odder:
        __getattribute__ = list.__getattribute__

    return lambda: (attempt(setattr, Odd(), "x", 1), attempt(getattr, Odder(), "x"))


@as_cpython
def test_stores_that_c_turns_down():
    def g():
        pass

    method = types.MethodType(g, 1)

    def f():
        return [
            attempt(type.__dict__["__qualname__"].__set__, str, "text"),
            attempt(type.__dict__["__doc__"].__set__, list, "text"),
            attempt(setattr, g, "__name__", 5),
            attempt(setattr, method, "__doc__", "text"),
            attempt(setattr, g, "__defaults__", (1,)),
        ]

    return f


@as_cpython
def test_a_metaclass_with_its_own_mro():
    seen = []

    class Backwards(type):
        def mro(cls):
            seen.append((cls.__name__, cls.__mro__, getattr(cls, "x", None)))
            return [cls, *reversed(cls.__bases__), object]

    class A:
        x = "a"

    class B:
        x = "b"

    def f():
        class C(A, B, metaclass=Backwards):
            pass

        first = C.x
        return first, C().x

    return f


@as_cpython
def test_bases_of_a_new_class_change():
    def f():
        class A:
            x = "a"

        class B:
            x = "b"

        class C(A):
            pass

        first = C().x
        C.__bases__ = (B,)
        return first, C().x

    return f


@refused("INTROSPECTION")
def test_a_class_with_a_name_that_hashes_in_python():
    class Name:
        def __hash__(self):
            return hash("x")

    return lambda: type("C", (), {Name(): 1})


@as_cpython
def test_a_comparison_whose_descriptor_is_missing():
    class Absent:
        def __get__(self, instance, owner):
            raise AttributeError("absent")

    class C:
        __eq__ = Absent()

    return lambda: C() == C()


@as_cpython
def test_a_subclass_of_set_is_looked_up_as_a_frozenset():
    class Bag(set):
        pass

    bags = {frozenset([1]), frozenset([2])}

    def f():
        found = Bag([1]) in bags
        bags.discard(Bag([1]))
        return found

    return f


@as_cpython
def test_a_c_type_that_is_set_up_at_its_first_use():
    return lambda: [line for _, _, line in attempt.__code__.co_lines()]


@as_cpython
def test_class_and_dict_are_replaced():
    class A:
        def name(self):
            return "a"

    class B:
        def name(self):
            return "b"

        def __setattr__(self, name, value):
            object.__setattr__(self, name, (value,) if name == "y" else value)

    item, space = A(), {"z": 0}
    item.x = 1

    def f():
        item.y = before = item.name()
        old, item.__dict__ = vars(item), space
        item.__class__ = B if type(item) is A else A
        item.y = 2
        item.z += 1
        old["late"] = True
        return before, item.name(), old

    return f


@refused("OPAQUE_STORE")
def test_a_slot_of_the_class_that_an_object_is_given():
    class A:
        __slots__ = ("x",)

    class B:
        __slots__ = ("x",)

    item = A()

    def f():
        item.__class__ = B
        item.x = 1

    return f


@as_cpython
def test_deleting_and_adding_keeps_the_order_of_attributes():
    class C:
        a, b, c = 1, 2, 3

    item = C()
    item.p, item.q, item.r = 1, 2, 3

    def f():
        del C.a, item.p
        C.a = item.p = 0
        return [name for name in vars(C) if len(name) == 1], list(vars(item))

    return f


@as_cpython
def test_reflected_and_in_place_operators():
    log = []

    class Left:
        def __add__(self, other):
            log.append("add")
            return NotImplemented

        def __iadd__(self, other):
            log.append("iadd")
            return NotImplemented

        def __lt__(self, other):
            log.append("lt")
            return NotImplemented

    class Right(Left):
        def __radd__(self, other):
            log.append("radd")
            return 5

        def __gt__(self, other):
            log.append("gt")
            return NotImplemented

        def __index__(self):
            log.append("index")
            return 2

        def __rpow__(self, other, modulus=None):
            return "rpow"

    xs = [1]

    def f():
        a = Left()
        a += Right()
        ys = xs
        ys += Right()
        zs = xs
        zs *= Right()
        return (
            (a, ys, Right() * "ab", xs[: Right()], 2 ** Right(), range(9)[Right()]),
            attempt(lambda: Left() < Right()),
            attempt(divmod, Left(), 1),
            attempt(lambda: Left() @ 1),
            attempt(lambda: -Left()),
            attempt(lambda: 1 in Left()),
        )

    return f


@as_cpython
def test_hooks_that_return_the_wrong_type():
    class Wrong:
        def wrong(self, *_):
            return []

        __bool__ = __len__ = __iter__ = __hash__ = __repr__ = __str__ = __format__ = wrong
        __index__ = __int__ = __float__ = __bytes__ = __dir__ = wrong

    checks = (bool, len, iter, hash, repr, str, format, int, float, bytes, dir, hex, list)
    return lambda: [attempt(check, Wrong()) for check in checks]


@as_cpython
def test_hooks_that_are_none():
    class Blocked:
        __iter__ = __contains__ = __hash__ = __reversed__ = __bool__ = __add__ = __call__ = None

        def __getitem__(self, index):
            return index

    checks = (iter, hash, reversed, bool, list, lambda x: 1 in x, lambda x: x + 1, lambda x: x())
    return lambda: [attempt(check, Blocked()) for check in (*checks, lambda x: [*x])]


@as_cpython
def test_an_iter_that_raises_type_error():
    class Broken:
        def __iter__(self):
            raise TypeError("broken")

    def unpack(x):
        a, b = x
        return a, b

    checks = (lambda x: 1 in x, lambda x: [*x], unpack, lambda x: print(*x), "".join)
    return lambda: [attempt(check, Broken()) for check in checks]


@as_cpython
def test_class_creation_hooks_write_to_older_objects():
    registry = []

    class Field:
        def __set_name__(self, owner, name):
            self.name = name
            owner.fields = [name]

    class Meta(type):
        @classmethod
        def __prepare__(cls, name, bases, **options):
            return {"prepared": options}

        def __init__(cls, name, bases, space, **options):
            registry.append(name)

        def __call__(cls, *args):
            cls.made = getattr(cls, "made", 0) + 1
            return super().__call__()

    class Base(metaclass=Meta):
        def __init_subclass__(cls, tag):
            registry.append(tag)
            cls.tag = tag

    field = Field()

    def f():
        class New(Base, tag=1):
            x = field

        return New(), Base(), New.fields, New.prepared

    return f


@as_cpython
def test_subclasses_are_listed_once_after_a_fresh_start():
    class Base:
        pass

    class Rounded:
        def __round__(self):
            return 1

    kept = []

    def f():
        kept.append(type("New", (Base,), {}))
        round(Rounded())  # an unexpected callback, which starts the run again
        return len(Base.__subclasses__())

    return f


@as_cpython
def test_a_metaclass_that_compares_its_classes():
    class Meta(type):
        def __eq__(cls, other):
            return getattr(other, "__name__", None) == cls.__name__

        def __hash__(cls):
            return hash(cls.__name__)

    class C(metaclass=Meta):
        pass

    items = []

    def f():
        items.append(C())
        items[0].x = 1
        return C == Meta("C", (), {}), {C: 1}[C]

    return f


@as_cpython
def test_slots_and_descriptors():
    class Slotted:
        __slots__ = ("__dict__", "a", "b")

        @functools.partial(property, doc="twice")
        def twice(self):
            return 2 * self.a

    item = Slotted()
    item.a = 1

    def f():
        item.b = item.twice
        del item.a
        missing = attempt(getattr, item, "twice"), attempt(delattr, item, "a")
        Slotted.a.__set__(item, 5)
        vars(item)["a"] = "hidden"
        return missing, item.a, attempt(setattr, item, "twice", 1)

    return f


@as_cpython
def test_a_subclass_of_str_names_an_attribute():
    class Name(str):
        pass

    item = types.SimpleNamespace(x=1)
    return lambda: (getattr(item, Name("x")), dict(**{Name("k"): 1}) == {"k": 1})


@as_cpython
def test_annotations_that_are_made_at_their_first_use():
    class C:
        pass

    def g():
        pass

    def f():
        C.__annotations__["x"] = g.__annotations__["y"] = len(C.__annotations__)
        return dict(C.__annotations__), dict(g.__annotations__)

    return f


@as_cpython
def test_attributes_of_a_type_variable():
    variable = typing.TypeVar("variable")

    def f():
        variable.count = getattr(variable, "count", 0) + 1
        return variable.count, hasattr(variable, " ")

    return lambda: (f(), delattr(variable, "count"))


@as_cpython
def test_a_dataclass_with_slots_is_made():
    def f():
        @dataclasses.dataclass(order=True, frozen=True, slots=True)
        class Point:
            x: int

        return repr(dataclasses.replace(Point(1), x=2)), Point(1) < Point(2)

    return f


@refused("INTROSPECTION")
def test_a_class_that_cannot_be_hashed():
    class Meta(type):
        __hash__ = None

    item = Meta("C", (), {})()
    return lambda: item == 1


@as_cpython
def test_a_subclass_of_thread_local():
    class Context(threading.local):
        def __init__(self):
            self.depth = 0

    context = Context()

    def f():
        context.depth += 1
        other = Context()
        other.name = "other"
        other.refusal = attempt(setattr, context, "__dict__", {})
        return context.depth, dict(vars(context)), dict(vars(other)), hasattr(context, "name")

    return f


@as_cpython
def test_a_class_is_read_as_a_plain_object():
    class C:
        x = staticmethod(len)

    def f():
        C.y = 1
        found = [attempt(object.__getattribute__, C, name) for name in "xyz"]
        return type(found[0]), found[1:]

    return f


@as_cpython
def test_a_c_object_that_is_not_set_up_yet():
    class Packed(struct.Struct):
        def __init__(self):
            super().__init__(">h")

    return lambda: Packed().pack(1)


@refused("INTROSPECTION")
def test_the_address_of_a_tuple_that_c_reuses():
    return lambda: len(set(map(id, enumerate("abc"))))


@as_cpython
def test_containers_are_initialised_again():
    items, table, ordered, members = [1, 2], {1: 2}, OrderedDict(a=1), {1}
    queue, groups, data = deque([1, 2], 2), defaultdict(list, a=[]), bytearray(b"ab")

    def f():
        items.__init__(items)
        table.__init__(b=2)
        ordered.__init__(b=2)
        members.__init__("x")
        queue.__init__("abcd", 3)
        groups.__init__(int, b=1)
        data.__init__("é", "utf8")
        return queue.maxlen, groups["c"], attempt(groups.__init__, 1)

    return f


@as_cpython
def test_a_default_that_is_stored_while_the_factory_runs():
    log = []

    class Table(defaultdict):
        def __setitem__(self, key, value):
            log.append(key)
            super().__setitem__(key, value)

    table = Table(lambda: table.update(key="inner") or "outer")
    return lambda: (table["key"], table.pop("key"))


@as_cpython
def test_print_as_a_statement_gets_cpythons_hint():
    return lambda: [attempt(lambda right=right: print >> right) for right in (1, sys.stderr)]  # noqa: F633


@as_cpython
def test_builtins_are_patched_by_mock_and_as_a_dict():
    def f():
        with mock.patch.object(builtins, "ord", lambda _: 9), mock.patch("builtins.abs", str):
            seen = [ord("a"), abs(1)]
        space = vars(builtins)
        space["spare"] = 1
        seen += [eval("spare"), space.setdefault("spare", 2), space.pop("spare")]
        return seen, "spare" in space, ord("a")

    return f
