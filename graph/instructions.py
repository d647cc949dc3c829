"""The neutral instruction set: what every supported CPython's bytecode is lowered to.

Instructions work on numbered registers, and every `int` field but a `target` names one.
A register holds a value or is unbound. `Routine` gives the layout.
"""

from dataclasses import dataclass
from types import CodeType
from typing import TypeVar, dataclass_transform

from sideeffect.graph.routine import Handler as Handler
from sideeffect.graph.routine import Instruction as Instruction
from sideeffect.graph.routine import ResumePoint as ResumePoint
from sideeffect.graph.routine import Routine as Routine

T = TypeVar("T")


@dataclass_transform()
def _instruction(cls: type[T]) -> type[T]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # or `dataclass` makes one, slowly, at every import
    return dataclass(slots=True, eq=False, repr=False)(cls)


# Registers and cells


@_instruction
class Move(Instruction):
    """Copy a register, bound or not."""

    dst: int
    src: int


@_instruction
class Swap(Instruction):
    first: int
    second: int


@_instruction
class Clear(Instruction):
    """Unbind a register."""

    dst: int


@_instruction
class CheckBound(Instruction):
    """Raise UnboundLocalError if the local is unbound."""

    src: int


@_instruction
class MakeCell(Instruction):
    """Replace a register's value, or its lack of one, by a new cell that holds the same."""

    dst: int


@_instruction
class LoadCell(Instruction):
    dst: int
    cell: int


@_instruction
class StoreCell(Instruction):
    cell: int
    src: int


@_instruction
class DeleteCell(Instruction):
    cell: int


# Namespaces


@_instruction
class LoadGlobal(Instruction):
    dst: int
    name: str


@_instruction
class StoreGlobal(Instruction):
    name: str
    src: int


@_instruction
class DeleteGlobal(Instruction):
    name: str


@_instruction
class LoadName(Instruction):
    """Look in `mapping` (None: the frame's namespace), then in `cell` or else the globals."""

    dst: int
    name: str
    mapping: int | None
    cell: int | None


@_instruction
class StoreName(Instruction):
    name: str
    src: int


@_instruction
class DeleteName(Instruction):
    name: str


@_instruction
class Import(Instruction):
    dst: int
    name: str
    fromlist: int
    level: int


@_instruction
class ImportFrom(Instruction):
    dst: int
    module: int
    name: str


# Attributes and items


@_instruction
class LoadAttr(Instruction):
    """Load an attribute or a method. A method is always bound."""

    dst: int
    owner: int
    name: str


@_instruction
class LoadSpecial(Instruction):
    """The bound `__enter__`, `__exit__`, `__aenter__` or `__aexit__`, found on the type."""

    dst: int
    owner: int
    name: str


@_instruction
class StoreAttr(Instruction):
    owner: int
    name: str
    src: int


@_instruction
class DeleteAttr(Instruction):
    owner: int
    name: str


@_instruction
class LoadItem(Instruction):
    dst: int
    owner: int
    key: int


@_instruction
class StoreItem(Instruction):
    owner: int
    key: int
    src: int


@_instruction
class DeleteItem(Instruction):
    owner: int
    key: int


# Operators and displays


@_instruction
class Unary(Instruction):
    """`operator` is one of `-`, `+`, `~`, `not` and `bool`."""

    dst: int
    operator: str
    src: int


@_instruction
class Binary(Instruction):
    """`operator` is spelled as in source: `+`, `//`, `+=` and so on."""

    dst: int
    operator: str
    left: int
    right: int


@_instruction
class Compare(Instruction):
    """One of the six rich comparisons. The result is not made a bool."""

    dst: int
    operator: str
    left: int
    right: int


@_instruction
class Is(Instruction):
    dst: int
    left: int
    right: int
    negate: bool


@_instruction
class Contains(Instruction):
    dst: int
    item: int
    container: int
    negate: bool


@_instruction
class Build(Instruction):
    """A new tuple, list, set, slice, dict (keys and values in turn) or str (joined)."""

    dst: int
    kind: type
    items: tuple[int, ...]


@_instruction
class Collect(Instruction):
    """Grow the container of a display or comprehension.

    `how` is `append` or `extend` for a list, `add` or `union` for a set, and `put` (key,
    value), `update` (mapping) or `merge` (mapping, the callee that it is for) for a dict.
    """

    into: int
    how: str
    items: tuple[int, ...]


@_instruction
class Format(Instruction):
    """One field of an f-string. `conversion` is empty, `s`, `r` or `a`."""

    dst: int
    src: int
    conversion: str
    spec: int | None


@_instruction
class Unpack(Instruction):
    """`dsts` are in source order; `star` is the position in them of a starred target."""

    dsts: tuple[int, ...]
    src: int
    star: int | None


@_instruction
class Intrinsic(Instruction):
    """A rare operation that needs no fields of its own.

    ====================  ===========================  =======================================
    name                  args                         result
    ====================  ===========================  =======================================
    build_class                                        `__build_class__`
    namespace                                          the frame's namespace mapping
    setup_annotations                                  None
    import_star           module                       None
    list_to_tuple         list                         tuple
    convert_s, _r, _a     value                        `str`, `repr` or `ascii` of it
    len                   subject                      int
    match_mapping         subject                      bool
    match_sequence        subject                      bool
    match_keys            subject, keys                tuple of values, or None
    match_class           subject, class, count, names tuple of attributes, or None
    match_exception       exception, classes           bool
    split_group           exception, classes           (rest, match), for `except*`
    merge_groups          original, list of raised     what `except*` raises, or None
    exit_with             bound `__exit__`, exception  what `__exit__` returns
    yield_from_iter       iterable                     what `yield from` delegates to
    awaitable             value, 0 or 1 (`__aenter__`) what `await` delegates to
                          or 2 (`__aexit__`)
    aiter                 iterable                     asynchronous iterator
    anext                 asynchronous iterator        what `await` delegates to
    end_async_for         exception                    None; re-raises all but the stop
    type_var              name                         `TypeVar`
    type_var_bound        name, function               `TypeVar` with a lazy bound
    type_var_choices      name, function               `TypeVar` with lazy constraints
    param_spec            name                         `ParamSpec`
    type_var_tuple        name                         `TypeVarTuple`
    set_type_default      type parameter, function     the parameter, given a lazy default
    set_type_params       function, tuple              the function, given `__type_params__`
    subscript_generic     tuple of type parameters     `Generic[...]`
    type_alias            (name, parameters, function) `TypeAliasType`
    interpolation         value, its source text,      `string.templatelib.Interpolation`
                          conversion or None, spec
    template              strings, interpolations      `string.templatelib.Template`
    ====================  ===========================  =======================================
    """

    dst: int
    name: str
    args: tuple[int, ...]


# Control


@_instruction
class Jump(Instruction):
    target: int


@_instruction
class Branch(Instruction):
    """Go to `target` if the truth of `src`, which may be any object, equals `when`."""

    src: int
    when: bool
    target: int


@_instruction
class GetIter(Instruction):
    dst: int
    src: int


@_instruction
class ForIter(Instruction):
    """Put the next item in `dst`, or leave `dst` alone and go to `target`."""

    dst: int
    iterator: int
    target: int


@_instruction
class Call(Instruction):
    """The last `len(names)` of `args` are passed by keyword."""

    dst: int
    callee: int
    args: tuple[int, ...]
    names: tuple[str, ...]


@_instruction
class CallStar(Instruction):
    """`callee(*args, **kwargs)`, where `args` is any iterable and `kwargs` is a dict."""

    dst: int
    callee: int
    args: int
    kwargs: int | None


@_instruction
class MakeFunction(Instruction):
    """`annotations` is a flat tuple of names and values; `annotate` is a function."""

    dst: int
    code: CodeType
    defaults: int | None
    kwdefaults: int | None
    annotations: int | None
    annotate: int | None
    closure: int | None


@_instruction
class Return(Instruction):
    src: int


@_instruction
class Yield(Instruction):
    """Yield `src` (in an asynchronous generator, unwrapped); `dst` gets what is sent.

    Resuming at `parked` with one more value on the stack yields that value, and leaves a
    native generator suspended here.
    """

    dst: int
    src: int
    parked: ResumePoint | None


@_instruction
class YieldFrom(Instruction):
    """The whole loop of a `yield from` or `await`; `dst` gets what `src` returns.

    Resuming at `parked`, which has `src` on top, leaves a native generator suspended here.
    """

    dst: int
    src: int
    parked: ResumePoint | None


@_instruction
class Raise(Instruction):
    """A `raise` statement, bare if `src` is None."""

    src: int | None
    cause: int | None


@_instruction
class Reraise(Instruction):
    """Pass a caught exception on as it is."""

    src: int


@_instruction
class EnterExcept(Instruction):
    """Make `src` the exception being handled; `dst` gets the frame's previous one, or None."""

    dst: int
    src: int


@_instruction
class LeaveExcept(Instruction):
    """Make `src`, saved by `EnterExcept`, the exception being handled again."""

    src: int


@_instruction
class Refuse(Instruction):
    """Stands for a CPython instruction that has no neutral form. Nothing follows it."""

    opname: str
