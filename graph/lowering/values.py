"""Opcodes that compute: operators, items, displays, formatting, patterns and intrinsics."""

import opcode

from sideeffect.graph import instructions as ins
from sideeffect.graph.lowering.builder import Builder
from sideeffect.graph.lowering.table import MINOR, Lowerer, lowers, opcodes

_BINARY_OPERATORS = [symbol for _, symbol in vars(opcode)["_nb_ops"]]
_COMPARISONS = ("<", "<=", "==", "!=", ">", ">=")
_COMPARISON_SHIFT = {11: 0, 12: 4}.get(MINOR, 5)
_CONVERSIONS = ("", "s", "r", "a")
_BRANCHES = opcodes("POP_JUMP_IF_FALSE", "POP_JUMP_IF_TRUE")
_TESTS_TRUTH = _BRANCHES | opcodes("UNARY_NOT")
_FORMAT_SIMPLE = opcodes("FORMAT_SIMPLE")

# Operators


def _unary(operator: str) -> Lowerer:
    def lower(b: Builder, arg: int) -> None:
        src = b.stack.pop()
        b.produce(ins.Unary(b.top(), operator, src))

    return lower


_positive = lowers("UNARY_POSITIVE")(_unary("+"))
_truth = _unary("bool")
lowers("UNARY_NEGATIVE")(_unary("-"))
lowers("UNARY_INVERT")(_unary("~"))
lowers("UNARY_NOT")(_unary("not"))


@lowers("TO_BOOL")
def to_bool(b: Builder, arg: int) -> None:
    if b.peek() in _TESTS_TRUTH:
        b.joined = True
    else:
        _truth(b, arg)


@lowers("BINARY_OP")
def binary_op(b: Builder, arg: int) -> None:
    right, left = b.stack.pop(), b.stack.pop()
    operator = _BINARY_OPERATORS[arg]
    if operator == "[]":
        b.produce(ins.LoadItem(b.top(), left, right))
    else:
        b.produce(ins.Binary(b.top(), operator, left, right))


@lowers("COMPARE_OP")
def compare_op(b: Builder, arg: int) -> None:
    wants_bool = MINOR >= 13 and arg & 16
    if wants_bool and b.peek() in _BRANCHES:
        # CPython's branch takes nothing but a bool, so it cannot resume between the two.
        b.spill(len(b.stack) - 2)
        b.joined = True
    right, left = b.stack.pop(), b.stack.pop()
    b.produce(ins.Compare(b.top(), _COMPARISONS[arg >> _COMPARISON_SHIFT], left, right))
    if wants_bool and not b.joined:
        _truth(b, arg)


@lowers("IS_OP")
def is_op(b: Builder, arg: int) -> None:
    left, right = b.take(2)
    b.produce(ins.Is(b.top(), left, right, bool(arg)))


@lowers("CONTAINS_OP")
def contains_op(b: Builder, arg: int) -> None:
    item, container = b.take(2)
    b.produce(ins.Contains(b.top(), item, container, bool(arg)))


# Attributes and items


@lowers("STORE_ATTR")
def store_attr(b: Builder, arg: int) -> None:
    src, owner = b.take(2)
    b.emit(ins.StoreAttr(owner, b.code.co_names[arg], src))


@lowers("DELETE_ATTR")
def delete_attr(b: Builder, arg: int) -> None:
    b.emit(ins.DeleteAttr(b.stack.pop(), b.code.co_names[arg]))


@lowers("BINARY_SUBSCR")
def binary_subscr(b: Builder, arg: int) -> None:
    owner, key = b.take(2)
    b.produce(ins.LoadItem(b.top(), owner, key))


@lowers("STORE_SUBSCR")
def store_subscr(b: Builder, arg: int) -> None:
    src, owner, key = b.take(3)
    b.emit(ins.StoreItem(owner, key, src))


@lowers("DELETE_SUBSCR")
def delete_subscr(b: Builder, arg: int) -> None:
    b.emit(ins.DeleteItem(*b.take(2)))


@lowers("BINARY_SLICE")
def binary_slice(b: Builder, arg: int) -> None:
    b.emit(ins.Build(b.scratch, slice, b.take(2)))
    owner = b.stack.pop()
    b.produce(ins.LoadItem(b.top(), owner, b.scratch))


@lowers("STORE_SLICE")
def store_slice(b: Builder, arg: int) -> None:
    b.emit(ins.Build(b.scratch, slice, b.take(2)))
    src, owner = b.take(2)
    b.emit(ins.StoreItem(owner, b.scratch, src))


# Displays


def _build(kind: type, width: int = 1) -> Lowerer:
    def lower(b: Builder, arg: int) -> None:
        items = b.take(arg * width)
        b.produce(ins.Build(b.top(), kind, items))

    return lower


lowers("BUILD_TUPLE")(_build(tuple))
lowers("BUILD_LIST")(_build(list))
lowers("BUILD_SET")(_build(set))
lowers("BUILD_SLICE")(_build(slice))
lowers("BUILD_STRING")(_build(str))
lowers("BUILD_MAP")(_build(dict, 2))


@lowers("BUILD_CONST_KEY_MAP")
def build_const_key_map(b: Builder, arg: int) -> None:
    keys = b.constants[b.stack.pop()]
    pairs = zip(map(b.constant, keys), b.take(arg), strict=True)
    b.produce(ins.Build(b.top(), dict, tuple([item for pair in pairs for item in pair])))


def _collect(how: str, width: int = 1) -> Lowerer:
    def lower(b: Builder, arg: int) -> None:
        items = b.take(width)
        b.emit(ins.Collect(b.stack[-arg], how, items))

    return lower


lowers("LIST_APPEND")(_collect("append"))
lowers("LIST_EXTEND")(_collect("extend"))
lowers("SET_ADD")(_collect("add"))
lowers("SET_UPDATE")(_collect("union"))
lowers("MAP_ADD")(_collect("put", 2))
lowers("DICT_UPDATE")(_collect("update"))


def _unpack(b: Builder, count: int, star: int | None) -> None:
    src = b.stack.pop()
    slots = range(b.top(), b.top() + count)
    op = ins.Unpack(tuple(reversed(slots)), src, star)
    b.emit(op)
    b.stack += slots
    b.producer = op


@lowers("UNPACK_SEQUENCE")
def unpack_sequence(b: Builder, arg: int) -> None:
    _unpack(b, arg, None)


@lowers("UNPACK_EX")
def unpack_ex(b: Builder, arg: int) -> None:
    before, after = arg & 255, arg >> 8
    _unpack(b, before + 1 + after, before)


# Formatting


def _format(b: Builder, conversion: int, has_spec: int) -> None:
    spec = b.stack.pop() if has_spec else None
    src = b.stack.pop()
    b.produce(ins.Format(b.top(), src, _CONVERSIONS[conversion], spec))


@lowers("FORMAT_VALUE")
def format_value(b: Builder, arg: int) -> None:
    _format(b, arg & 3, arg & 4)


@lowers("FORMAT_SIMPLE")
def format_simple(b: Builder, arg: int) -> None:
    _format(b, 0, False)


@lowers("FORMAT_WITH_SPEC")
def format_with_spec(b: Builder, arg: int) -> None:
    _format(b, 0, True)


@lowers("CONVERT_VALUE")
def convert_value(b: Builder, arg: int) -> None:
    if b.peek() in _FORMAT_SIMPLE:
        b.skip()
        _format(b, arg, False)
    else:
        _apply(b, "convert_" + _CONVERSIONS[arg], 1)


@lowers("BUILD_INTERPOLATION")
def build_interpolation(b: Builder, arg: int) -> None:
    spec = b.stack.pop() if arg & 1 else b.constant("")
    b.stack += (b.constant(_CONVERSIONS[arg >> 2] or None), spec)
    _apply(b, "interpolation", 4)


# Intrinsics


def _apply(b: Builder, name: str, count: int) -> None:
    args = b.take(count)
    b.produce(ins.Intrinsic(b.top(), name, args))


def _intrinsic(name: str, pops: int = 0, peeks: int = 0, pushes: bool = True) -> Lowerer:
    """The arguments are `peeks` entries that stay on the stack, then `pops` that do not."""

    def lower(b: Builder, arg: int) -> None:
        popped = b.take(pops)
        b.produce(ins.Intrinsic(b.top(), name, (*b.stack[len(b.stack) - peeks :], *popped)))
        if not pushes:
            b.stack.pop()

    return lower


lowers("LOAD_BUILD_CLASS")(_intrinsic("build_class"))
lowers("LOAD_LOCALS")(_intrinsic("namespace"))
lowers("SETUP_ANNOTATIONS")(_intrinsic("setup_annotations", pushes=False))
lowers("IMPORT_STAR")(_intrinsic("import_star", pops=1, pushes=False))
lowers("LIST_TO_TUPLE")(_intrinsic("list_to_tuple", pops=1))
lowers("GET_LEN")(_intrinsic("len", peeks=1))
lowers("MATCH_MAPPING")(_intrinsic("match_mapping", peeks=1))
lowers("MATCH_SEQUENCE")(_intrinsic("match_sequence", peeks=1))
lowers("MATCH_KEYS")(_intrinsic("match_keys", peeks=2))
lowers("CHECK_EXC_MATCH")(_intrinsic("match_exception", pops=1, peeks=1))
lowers("PREP_RERAISE_STAR")(_intrinsic("merge_groups", pops=2))
lowers("GET_YIELD_FROM_ITER")(_intrinsic("yield_from_iter", pops=1))
lowers("GET_AITER")(_intrinsic("aiter", pops=1))
lowers("GET_ANEXT")(_intrinsic("anext", peeks=1))
lowers("BUILD_TEMPLATE")(_intrinsic("template", pops=2))


@lowers("MATCH_CLASS")
def match_class(b: Builder, arg: int) -> None:
    b.stack.insert(-1, b.constant(arg))
    _apply(b, "match_class", 4)


@lowers("GET_AWAITABLE")
def get_awaitable(b: Builder, arg: int) -> None:
    b.stack.append(b.constant(arg))
    _apply(b, "awaitable", 2)


@lowers("ASYNC_GEN_WRAP")
def async_gen_wrap(b: Builder, arg: int) -> None:
    b.joined = True


_INTRINSICS_1: dict[int, Lowerer] = {
    2: _intrinsic("import_star", pops=1),
    4: async_gen_wrap,
    5: _positive,
    6: _intrinsic("list_to_tuple", pops=1),
    7: _intrinsic("type_var", pops=1),
    8: _intrinsic("param_spec", pops=1),
    9: _intrinsic("type_var_tuple", pops=1),
    10: _intrinsic("subscript_generic", pops=1),
    11: _intrinsic("type_alias", pops=1),
}
_INTRINSICS_2 = {
    1: "merge_groups",
    2: "type_var_bound",
    3: "type_var_choices",
    4: "set_type_params",
    5: "set_type_default",
}


@lowers("CALL_INTRINSIC_1")
def call_intrinsic_1(b: Builder, arg: int) -> None:
    if arg in _INTRINSICS_1:
        _INTRINSICS_1[arg](b, arg)
    else:
        b.refuse(f"CALL_INTRINSIC_1 {arg}")


@lowers("CALL_INTRINSIC_2")
def call_intrinsic_2(b: Builder, arg: int) -> None:
    if arg in _INTRINSICS_2:
        _apply(b, _INTRINSICS_2[arg], 2)
    else:
        b.refuse(f"CALL_INTRINSIC_2 {arg}")
