"""Tracing for a backend that has asked for the operations of `math` or NumPy.

What a guard needs cannot be in the core, and the type of a call's result is usually guarded.
Here it is the operands that are guarded, wherever that settles the type of the result.
"""

from array import array
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from sys import modules
from types import WrapperDescriptorType
from typing import Any

from sideeffect.compiler import runtime
from sideeffect.compiler.segments import Backend
from sideeffect.compiler.tracing import Tracing
from sideeffect.graph.nodes import Node, Op, Write, const
from sideeffect.graph.preview import full_name, mro_of
from sideeffect.interpreter.frames import Program
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.libraries.numpy import operations
from sideeffect.libraries.numpy.operations import is_array, is_scalar
from sideeffect.rules import Args, Kwargs, Rule

_NUMBERS = (bool, int, float, complex)
_OPTIONS = (type(None), bool, int)
_BUFFERS = (bytearray, array, memoryview, BytesIO)
_MACHINE_INTS = range(-(2**63), 2**63)
"""NumPy takes any other int as unsigned, or as an object."""


class _Numeric(Tracing):
    keeps_errors = True

    def native(
        self, function: Any, rule: Rule, args: Sequence[Node], kwargs: Mapping[str, Node]
    ) -> Node:
        result = super().native(function, rule, args, kwargs)
        if result.op is Op.CALL and result is self.nodes[-1] and result.inputs[0].value is function:
            self.settle(result)
        return result

    def settle(self, call: Node) -> None:
        """If the backend has asked for this call, let no guard need its result."""


class MathTracing(_Numeric):
    def settle(self, call: Node) -> None:
        super().settle(call)
        function, *args = (node.value for node in call.inputs)
        kinds = {*map(type, args)}
        if type(call.value) in _NUMBERS and kinds.issubset(_NUMBERS):
            owner, _ = self.registry.name_of(function) or ("", "")
            chooses = (function is min or function is max) and len(kinds) == 1
            if owner in ("math", "cmath") or function is abs or function is round or chooses:
                self._settle_type(call)

    def add(self, op: Op, value: object, inputs: tuple[Node, ...], detail: object = None) -> Node:
        node = super().add(op, value, inputs, detail)
        if op is Op.BINARY and detail == "**" and _has_fixed_power_type(*inputs):
            self._settle_type(node)
        return node

    def _settle_type(self, node: Node) -> None:
        for operand in node.inputs:
            self.type_of(operand)
        self.typed.add(node)


def _has_fixed_power_type(base: Node, exponent: Node) -> bool:
    """A negative power of an int is a float, and a root of a negative number is complex."""
    if type(base.value) not in (int, float) or type(exponent.value) not in (int, float):
        return False
    if type(base.value) is float and type(exponent.value) is int:
        return True
    if exponent.op is Op.CONST:
        return bool(exponent.value % 1 == 0)
    return base.op is Op.CONST and base.value > 0 and type(exponent.value) is float


class NumpyTracing(_Numeric):
    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state, outer)
        self.operations: set[Node] = set()
        """The calls of NumPy that can wait for the core."""
        self.known_arrays: set[Node] = set()
        """Whose dtype and number of dimensions are guarded, or follow from what is."""

    def settle(self, call: Node) -> None:
        super().settle(call)
        if _is_declined_by_number(call):
            self.typed.add(call)
            self.sure.add(call)
        if not _is_numpy_value(call.value) or not operations.has_fixed_promotion():
            return
        callee, *args = call.inputs
        values = [node.value for node in args[: len(args) - len(call.detail)]]
        name = self.registry.name_of(callee.value) or ("", "")
        positions = operations.operand_positions(callee.value, name, values)
        if positions is None or positions.stop > len(values):
            return
        if not all(
            _is_operand(node) if index in positions else _is_option(node)
            for index, node in enumerate(args)
        ):
            return
        if operations.depends_on_exponent(name, values) and not self.is_fixed(args[1]):
            return
        guarded = (
            self._operand(node) if index in positions else const(self.pin(node))
            for index, node in enumerate(args)
        )
        call.inputs = (callee, *guarded)
        self.operations.add(call)
        self.typed.add(call)
        if is_array(call.value):
            self.known_arrays.add(self.note_new(call))

    def enter(self, callee: Node, program: Program, args: Args, kwargs: Kwargs) -> Node:
        """NumPy's Python code for a mean looks at its operand, and the method does so unseen."""
        name = operations.method_for(callee.value) if args and is_array(args[0].value) else None
        if name and callee.op is Op.CONST and len(args) + len(kwargs) <= 2:
            if kwargs.keys() <= {"axis"} and all(map(_is_option, (*args[1:], *kwargs.values()))):
                return self.call(self.get_attr(self._operand(args[0]), name), args[1:], kwargs)
        return super().enter(callee, program, args, kwargs)

    def _operand(self, node: Node) -> Node:
        if self.type_of(node) is int and node.op is not Op.CONST:
            self.holds(node, "in", const(_MACHINE_INTS))
        elif is_array(node.value) and node not in self.known_arrays:
            self.known_arrays.add(node)
            kind = self.ask(operations.kind_of_array, node, repeatable=False)
            self.holds(kind, "==", const(kind.value))
        return node

    def check(self, otherwise: str, function: Callable[..., object], *args: Node) -> Node:
        if function is runtime.plain and args[0] in self.known_arrays:  # it holds no objects
            return args[0]
        return super().check(otherwise, function, *args)

    def add_write(self, write: Write) -> None:
        """An operation must not see a later write to its operand, by whatever view."""
        if _may_hold_array_memory(write.owner.value):
            self.operations.clear()
            self.known_arrays.clear()
        super().add_write(write)

    def belongs_in_core(self, node: Node) -> bool:
        return node in self.operations or super().belongs_in_core(node)

    def count_operations(self, nodes: Sequence[Node]) -> int:
        return len(self.operations.intersection(nodes))

    def example(self, node: Node) -> object:
        """A core lasts, and must not keep the arrays of the first call alive."""
        return operations.blank_like(node.value) if is_array(node.value) else node.value


class NumpyAndMathTracing(NumpyTracing, MathTracing):
    def settle(self, call: Node) -> None:
        """`math` also takes NumPy's scalars, as in `math.sqrt(a.sum())`."""
        super().settle(call)
        function, *args = (node.value for node in call.inputs)
        owner, _ = self.registry.name_of(function) or ("", "")
        if owner == "math" and type(call.value) in _NUMBERS and any(map(is_scalar, args)):
            if all(is_scalar(value) or type(value) in _NUMBERS for value in args):
                self._settle_type(call)
                self.operations.add(call)


MACHINES = {
    frozenset({"math"}): MathTracing,
    frozenset({"numpy"}): NumpyTracing,
    frozenset({"math", "numpy"}): NumpyAndMathTracing,
}


def _is_numpy_value(value: object) -> bool:
    return is_array(value) or is_scalar(value)


def _is_declined_by_number(call: Node) -> bool:
    """`2 * a` first asks the int, which answers NotImplemented from the type of `a` alone."""
    if call.value is not NotImplemented or len(call.inputs) != 3:
        return False
    method, _, other = (node.value for node in call.inputs)
    is_of_number = type(method) is WrapperDescriptorType and method.__objclass__ in _NUMBERS
    return is_of_number and _is_numpy_value(other)


def _is_operand(node: Node) -> bool:
    if type(node.value) is int:
        return node.value in _MACHINE_INTS
    return type(node.value) in _NUMBERS or node.value is None or _is_numpy_value(node.value)


def _is_option(node: Node) -> bool:
    """Such as an axis. It is guarded by value."""
    if type(node.value) is tuple:
        return node.op in (Op.CONST, Op.BUILD) and all(type(item) is int for item in node.value)
    return type(node.value) in _OPTIONS or type(node.value) is modules["numpy"].ufunc


def _may_hold_array_memory(value: object) -> bool:
    names = map(full_name, mro_of(type(value)))
    return runtime.is_of(value, _BUFFERS) or any(name.startswith("numpy.") for name in names)


def with_operators(backend: Backend, core: Any, examples: tuple[Any, ...]) -> Any:
    """Call a backend, with NumPy's operators in the graph as those of numbers are."""
    for node in core.graph.nodes:
        if node.op is Op.CALL and _is_numpy_value(node.value):
            if type(node.inputs[0].value) is WrapperDescriptorType:
                _as_operator(node, node.inputs[0].value.__name__, node.inputs[1:])
    return backend(core, examples)


def _as_operator(call: Node, name: str, args: tuple[Node, ...]) -> None:
    """`ndarray.__rmul__(a, 2)` becomes `2 * a`."""
    if name == "__abs__":
        call.inputs = (const(abs), *args)
    elif name in operations.UNARY_SIGNS:
        call.op, call.inputs, call.detail = Op.UNARY, args, operations.UNARY_SIGNS[name]
    elif name in operations.BINARY_SIGNS and len(args) == 2:
        call.op, call.inputs, call.detail = Op.BINARY, args, operations.BINARY_SIGNS[name]
    elif name in operations.REFLECTED_SIGNS and len(args) == 2:
        call.op, call.inputs, call.detail = Op.BINARY, args[::-1], operations.REFLECTED_SIGNS[name]
