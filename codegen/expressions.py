"""Code that computes nodes. A value that is used once goes straight to its user, on the stack."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from types import MethodType

from sideeffect.codegen.emitter import Emitter, Label, is_constant
from sideeffect.codegen.stores import Loader, emit_call, emit_write
from sideeffect.graph.nodes import Node, Op, Write, const
from sideeffect.graph.printer import show_constant

_COMPARISONS = frozenset(("<", "<=", "==", "!=", ">=", ">"))
_DEEPEST = 16
"""How far expressions nest."""


class Expressions:
    """Writes one function's nodes. `constants` becomes its globals.

    `nodes` are all that it computes, in order, and `kept` are needed after the last.
    """

    def __init__(
        self, code: Emitter, prefix: str, nodes: Sequence[Node], kept: Iterable[Node]
    ) -> None:
        self.code = code
        self.prefix = prefix
        self.constants: dict[str, object] = {}
        self.loader = Loader(self.load, None)
        self._names: dict[int, str] = {}
        self._locals: dict[Node, str] = {}
        self._spare: list[str] = []
        self._count = 0
        self._uses = Counter(operand for node in nodes for operand in node.operands())
        kept = set(kept)
        self._uses.update(kept)
        self._nested = self._choose_nested(nodes, kept)

    def _choose_nested(self, nodes: Sequence[Node], kept: set[Node]) -> set[Node]:
        """Nesting puts a computation off, which is safe as long as it passes no write."""
        nested: set[Node] = set()
        depths: dict[Node, int] = {}
        for node in nodes:
            depth = 0
            for operand in node.operands():
                if depths.get(operand, _DEEPEST) < _DEEPEST:
                    nested.add(operand)
                    depth = max(depth, depths[operand] + 1)
            if isinstance(node, Write):
                depths.clear()
            elif self._uses[node] == 1 and node not in kept and node.op is not Op.INPUT:
                depths[node] = depth
        return nested

    def bind(self, node: Node, name: str) -> None:
        """A parameter, which stays as it is."""
        self._locals[node] = name
        self._uses[node] += 1

    def store(self, node: Node) -> None:
        """`value --`"""
        if not self._uses[node]:
            self.code.pop()
            return
        if not self._spare:
            self._count += 1
            self._spare.append(f".{self._count}")
        name = self._locals[node] = self._spare.pop()
        self.code.store_local(name)

    def hold(self, nodes: Iterable[Node]) -> None:
        """Keep these variables for good."""
        self._uses.update(nodes)

    def load(self, node: Node) -> None:
        """`-- value`"""
        if node.op is Op.CONST:
            self._load_constant(node)
        elif node in self._nested:
            _COMPUTE[node.op](self, node)
        else:
            self.code.load_local(self._locals[node])
            self._uses[node] -= 1
            if not self._uses[node]:
                self._spare.append(self._locals[node])

    def _load_constant(self, node: Node) -> None:
        if is_constant(node.value):
            self.code.load_const(node.value)
        else:
            self._load_object(node)

    def load_itself(self, node: Node) -> None:
        """As `load`, but a string stays the object it is: a code object interns its constants."""
        is_text = node.op is Op.CONST and type(node.value) is str
        (self._load_object if is_text else self.load)(node)

    def _load_object(self, node: Node) -> None:
        value = node.value
        if id(value) not in self._names:
            name = f"{show_constant(node)[:40]}.{self.prefix}{len(self._names)}"
            self._names[id(value)] = name
            self.constants[name] = value
        self.code.load_global(self._names[id(value)])

    def run(self, nodes: Iterable[Node], miss: Label | None = None) -> None:
        for node in nodes:
            if node in self._nested or node.op is Op.INPUT:
                continue
            if node.op is Op.GUARD:
                assert miss is not None
                self._guard(node.inputs[0], node.detail[0], miss)
            elif isinstance(node, Write) and node.op is not Op.MUTATE:
                emit_write(self.code, node, self.loader)
            else:
                _COMPUTE[node.op](self, node)
                self.store(node)

    def _guard(self, condition: Node, expected: bool, miss: Label) -> None:
        if condition in self._nested:
            if condition.detail in ("not", "bool") and condition.op is Op.UNARY:
                self.load(condition.inputs[0])
                self.code.jump_if(expected == (condition.detail == "not"), miss)
                return
            other = condition.inputs[-1]
            if condition.detail == "is" and other.op is Op.CONST and other.value is None:
                self.load(condition.inputs[0])
                self.code.jump_if_none(miss, negate=expected)
                return
        self.load(condition)
        self.code.jump_if(not expected, miss)

    def load_all(self, nodes: Iterable[Node]) -> Emitter:
        for node in nodes:
            self.load(node)
        return self.code


def _binary(values: Expressions, node: Node) -> None:
    code, operator = values.code, node.detail
    for operand in node.inputs:
        (values.load_itself if operator in ("is", "is not") else values.load)(operand)
    if operator in _COMPARISONS:
        code.compare(operator)
    elif operator in ("is", "is not"):
        code.is_(negate=operator != "is")
    elif operator == "in":
        code.contains()
    else:
        code.binary(operator)


def _method(values: Expressions, node: Node) -> None:
    function, receiver = node.inputs
    if type(node.value) is MethodType:
        call = (const(MethodType), function, receiver)
    else:
        call = (const(_bind), function, receiver)
    emit_call(values.code, call, (), values.loader)


def _bind(descriptor: object, receiver: object) -> object:
    get = type(descriptor).__get__  # type: ignore[attr-defined]
    if type(descriptor) is type(dict.__dict__["fromkeys"]):
        return get(descriptor, None, receiver)
    if receiver is None:
        return getattr(None, descriptor.__name__)  # type: ignore[attr-defined]
    return get(descriptor, receiver, type(receiver))


def _build(values: Expressions, node: Node) -> None:
    count = len(node.inputs) // (2 if node.detail is dict else 1)
    values.load_all(node.inputs).build(node.detail, count)


def _call(values: Expressions, node: Node) -> None:
    emit_call(values.code, node.inputs, node.detail, values.loader)


_COMPUTE: dict[Op, Callable[[Expressions, Node], None]] = {
    Op.GLOBAL: lambda values, node: values.load_all((*node.inputs, const(node.detail))).load_item(),
    Op.ATTR: lambda values, node: values.load_all(node.inputs).load_attr(node.detail),
    Op.CELL: lambda values, node: values.load_all(node.inputs).load_attr("cell_contents"),
    Op.ITEM: lambda values, node: values.load_all(node.inputs).load_item(),
    Op.UNARY: lambda values, node: values.load_all(node.inputs).unary(node.detail),
    Op.BINARY: _binary,
    Op.BUILD: _build,
    Op.METHOD: _method,
    **dict.fromkeys((Op.CALL, Op.MAKE, Op.MUTATE), _call),
}
