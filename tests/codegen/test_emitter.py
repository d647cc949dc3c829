import dis
import inspect
import math
import operator
import traceback
import types

import pytest

from sideeffect.codegen.emitter import Emitter, Parameters, is_constant


def start(*names, **options):
    return Emitter("made", "<made>", Parameters(names), **options)


def finish(code, namespace=None, **cells):
    code.return_()
    made = code.assemble()
    closure = tuple(cells[name] for name in made.co_freevars)
    return types.FunctionType(made, {} if namespace is None else namespace, closure=closure)


def applying(step, count=2):
    names = "abcd"[:count]
    code = start(*names)
    for name in names:
        code.load_local(name)
    step(code)
    return finish(code)


def opnames(fn):
    return [instruction.opname for instruction in dis.get_instructions(fn)]


def test_signature():
    def model(a, /, b, *rest, c, **more): ...

    parameters = Parameters.of(model.__code__)
    code = Emitter("f", "<made>", parameters, qualname="C.f")
    for name in parameters.names:
        code.load_local(name)
    code.build(tuple, 5)
    fn = finish(code)
    assert inspect.signature(fn) == inspect.signature(model)
    assert fn.__qualname__ == "C.f"
    assert fn(1, 2, 3, c=4, a=5) == (1, 2, 4, (3,), {"a": 5})


def test_constants_keep_their_types_and_are_no_docstring():
    values = ("text", 0.0, -0.0, 1, 1.0, True, 300, -1, (1,), (True,), math.nan, b"", ..., 1j)
    code = start()
    for value in values:
        code.load_const(value)
    code.build(tuple, len(values))
    fn = finish(code)
    assert repr(fn()) == repr(values)
    assert fn.__doc__ is None


@pytest.mark.parametrize("value", [[], (1, []), len, type("Text", (str,), {})()])
def test_live_objects_are_no_constants(value):
    assert not is_constant(value)
    with pytest.raises(TypeError, match="no constant"):
        start().load_const(value)


@pytest.mark.parametrize("symbol", "+ - * / // % ** << >> & | ^".split())
@pytest.mark.parametrize("suffix", ["", "="])
def test_binary(symbol, suffix):
    assert applying(lambda code: code.binary(symbol + suffix))(7, 3) == eval(f"7 {symbol} 3")


def test_in_place_operator_mutates():
    items = [1]
    assert applying(lambda code: code.binary("+"))(items, [2]) is not items
    assert applying(lambda code: code.binary("+="))(items, [2]) is items


@pytest.mark.parametrize("symbol", "< <= == != > >=".split())
def test_compare_stays_right_once_specialised(symbol):
    def branch(code):
        no = code.label()
        code.compare(symbol)
        code.jump_if(False, no)
        code.load_const(True)
        code.return_()
        code.put_label(no)
        code.load_const(False)

    for a, b in [(1, 2), (2, 2), (3, 2), (1.0, math.nan), ("a", "a")]:
        for fn in applying(lambda code: code.compare(symbol)), applying(branch):
            assert {fn(a, b) for _ in range(100)} == {eval(f"a {symbol} b", {"a": a, "b": b})}


def test_compare_is_not_made_a_bool():
    class Odd:
        def __lt__(self, other):
            return "odd"

    assert applying(lambda code: code.compare("<"))(Odd(), 1) == "odd"


@pytest.mark.parametrize("negate", [False, True])
def test_identity_and_membership(negate):
    assert applying(lambda code: code.is_(negate))(None, None) is not negate
    assert applying(lambda code: code.contains(negate))(1, [1]) is not negate


@pytest.mark.parametrize(
    ("symbol", "plain"),
    {
        "-": operator.neg,
        "+": operator.pos,
        "~": operator.invert,
        "not": operator.not_,
        "bool": bool,
    }.items(),
)
@pytest.mark.parametrize("value", [0, 5])
def test_unary(symbol, plain, value):
    assert repr(applying(lambda code: code.unary(symbol), 1)(value)) == repr(plain(value))


@pytest.mark.parametrize(
    ("kind", "count", "expected"),
    [
        (tuple, 2, ("a", "b")),
        (list, 2, ["a", "b"]),
        (set, 2, {"a", "b"}),
        (dict, 1, {"a": "b"}),
        (slice, 2, slice("a", "b")),
        (str, 2, "ab"),
    ],
)
def test_build(kind, count, expected):
    assert applying(lambda code: code.build(kind, count))("a", "b") == expected


def test_format():
    assert applying(lambda code: code.format(), 1)(1.5) == "1.5"
    assert applying(lambda code: code.format("a"), 1)("é") == "'\\xe9'"
    assert applying(lambda code: code.format(spec=True))(1.5, ".2f") == "1.50"
    assert applying(lambda code: code.format("r", spec=True))("a", ">4") == " 'a'"


def test_stack_shuffles():
    code = start("pair")
    code.load_local("pair")
    code.unpack(2)
    code.dup(2)
    code.dup()
    code.pop()
    code.swap()
    code.build(list, 3)
    assert finish(code)("ab") == ["b", "b", "a"]


def test_stores_and_deletes():
    code = start("o", "d", free=["c"])
    code.load_global("g")
    code.load_local("o")
    code.store_attr("new")
    code.load_local("o")
    code.load_attr("old")
    code.load_local("d")
    code.load_const("new")
    code.store_item()
    code.load_local("d")
    code.load_const("old")
    code.load_item()
    code.store_cell("undeclared")
    code.load_cell("c")
    code.store_local("late")
    code.load_local("late")
    code.store_global("h")
    code.load_local("o")
    code.delete_attr("old")
    code.load_local("d")
    code.load_const("old")
    code.delete_item()
    code.delete_global("g")
    code.delete_cell("c")
    code.load_const(None)
    namespace, o, d = {"g": 1}, types.SimpleNamespace(old=2), {"old": 3}
    c, undeclared = types.CellType(4), types.CellType()
    finish(code, namespace, c=c, undeclared=undeclared)(o, d)
    assert (vars(o), d, undeclared.cell_contents) == ({"new": 1}, {"new": 2}, 3)
    assert namespace == {"h": 4}
    assert c == types.CellType()


def echo(*args, **kwargs):
    return args, kwargs


@pytest.mark.parametrize("names", [(), ("k",), ("j", "k")])
@pytest.mark.parametrize("how", ["global", "local", "attribute", "method"])
def test_calls(how, names):
    code = start("f", "o")
    if how == "method":
        code.load_local("o")
        code.load_method("f")
    else:
        code.before_callee()
        if how == "local":
            code.load_local("f")
        else:
            code.load_global("f" if how == "global" else "o")
        if how == "attribute":
            code.load_attr("f")
        code.after_callee()
    code.load_global("one")
    code.load_const(2)
    code.call(2, names)
    o = types.SimpleNamespace(f=echo)
    fn = finish(code, {"f": echo, "o": o, "one": 1})
    split = 2 - len(names)
    for _ in range(100):
        assert fn(echo, o) == ((1, 2)[:split], dict(zip(names, (1, 2)[split:], strict=True)))
    if how == "global":
        assert "PUSH_NULL" not in opnames(fn)


@pytest.mark.parametrize("keywords", [False, True])
def test_star_call(keywords):
    code = start("args", "kwargs")
    code.before_callee()
    code.load_global("f")
    code.after_callee()
    code.load_local("args")
    if keywords:
        code.load_local("kwargs")
    code.call_star(keywords=keywords)
    got = finish(code, {"f": echo})(iter("ab"), types.MappingProxyType({"k": 1}))
    assert got == (("a", "b"), {"k": 1} if keywords else {})


@pytest.mark.parametrize("value", [0, 1, "", "a", None, [], True, False])
@pytest.mark.parametrize("flag", [False, True])
def test_branches(value, flag):
    def jumps(branch):
        def step(code):
            taken = code.label()
            branch(code, taken)
            code.load_const(False)
            code.return_()
            code.put_label(taken)
            code.load_const(True)

        return applying(step, 1)(value)

    assert jumps(lambda code, to: code.jump_if(flag, to)) == (bool(value) == flag)
    assert jumps(lambda code, to: code.jump_if_none(to, flag)) == ((value is None) != flag)


def add_to(code, name, amount):
    code.load_local(name)
    code.load_const(amount)
    code.binary("+=")
    code.store_local(name)


@pytest.mark.parametrize("length", [1, 49, 50, 51, 14000])
def test_loops_of_any_length(length):
    code = start("rounds", "items", "total")
    again = code.label()
    code.put_label(again)
    code.load_local("items")
    with code.for_each() as next_item:
        code.jump_if(False, next_item)
        for _ in range(length):
            add_to(code, "total", 1)
    add_to(code, "rounds", -1)
    code.load_local("rounds")
    code.jump_if(True, again)
    code.load_local("total")
    assert finish(code)(30, [1, 0, 1], 0) == 60 * length


def test_return_from_a_loop():
    code = start("items")
    code.load_local("items")
    with code.for_each():
        code.return_()
    code.load_const("empty")
    fn = finish(code)
    assert (fn("ab"), fn(x for x in "ab"), fn(x for x in "")) == ("a", "a", "empty")


def test_many_locals_cells_and_names():
    code = start()
    count = 700
    for i in range(count):
        code.load_cell(f"c{i}")
        code.load_global(f"g{i}")
        code.binary("+")
        code.store_local(f"v{i}")
    for i in range(count):
        code.load_local(f"v{i}")
    code.build(list, count)
    cells = {f"c{i}": types.CellType(i) for i in range(count)}
    fn = finish(code, {f"g{i}": i for i in range(count)}, **cells)
    assert fn() == list(range(0, 2 * count, 2))
    assert "LOAD_FAST_CHECK" not in opnames(fn)


def test_local_that_is_bound_on_one_path_only():
    code = start("flag")
    join = code.label()
    code.load_local("flag")
    code.jump_if(False, join)
    code.load_const(1)
    code.store_local("x")
    code.put_label(join)
    code.load_local("x")
    fn = finish(code)
    assert fn(True) == 1
    with pytest.raises(UnboundLocalError):
        fn(False)


def test_on_exception():
    code = start("inside", "outside")
    missed = code.label()
    code.load_const("kept")
    with code.on_exception(missed):
        code.before_callee()
        code.load_local("inside")
        code.after_callee()
        code.call(0)
        code.return_()
    code.put_label(missed)
    code.load_local("outside")
    code.unary("-")
    code.build(tuple, 2)
    fn = finish(code, {"Exception": None})

    def interrupt():
        raise KeyboardInterrupt

    assert fn(int, 1) == 0
    assert fn(len, 1) == ("kept", -1)
    with pytest.raises(TypeError, match="unary") as caught:
        fn(len, None)
    assert caught.value.__context__ is None
    with pytest.raises(KeyboardInterrupt):
        fn(interrupt, 1)


def test_raise_shows_the_line():
    code = start("error", "cause", line=10)
    code.at(500)
    code.load_local("error")
    code.load_local("cause")
    code.at(7)
    code.raise_(cause=True)
    with pytest.raises(KeyError) as caught:
        finish(code)(KeyError, OSError)
    assert traceback.extract_tb(caught.tb)[-1][:3] == ("<made>", 7, "made")
    assert type(caught.value.__cause__) is OSError


def test_mistakes_are_errors_and_not_crashes():
    with pytest.raises(ValueError, match="more values than"):
        start().pop()
    with pytest.raises(ValueError, match="past its last"):
        start().assemble()
    with pytest.raises(ValueError, match="named twice"):
        start("a", "a")
    with pytest.raises(ValueError, match="stack values are needed"):
        applying(lambda code: code.call(1))
    with pytest.raises(ValueError, match="never placed"):
        applying(lambda code: code.jump(code.label()))

    code = start("a")
    label = code.label()
    code.put_label(label)
    code.load_local("a")
    with pytest.raises(ValueError, match="0 and 1 stack values"):
        code.jump(label)

    code = start()
    with code.on_exception(code.label()), pytest.raises(ValueError, match="nest"):
        code.on_exception(code.label()).__enter__()
