"""The source text of the commonest fast paths, with one instruction's operands filled in.

A template does what the first branches of its fast path do, and `$otherwise` calls that fast path
for the rest. In the text, `r` is the frame's registers, `a`, `b` and `c` are operands, `x` and `y`
their values, and `v` and `n` the result and its node.
"""

import builtins
import re
from collections.abc import Callable
from textwrap import dedent, indent
from typing import Any, NamedTuple

from sideeffect.graph import instructions as ins
from sideeffect.graph.routine import Routine
from sideeffect.interpreter.fast_paths.names import METHODS
from sideeffect.interpreter.fast_paths.numbers import LARGE
from sideeffect.record.redirects import STREAM_METHODS

_BLOCK = re.compile(r"^( *)\$(\w+)$", re.MULTILINE)
_WORD = re.compile(r"\$(\w+)")
_OF_NUMBERS = {"+": "", "-": "", "*": "", "/": " and y", "//": " and y", "%": " and y"}
_OF_INTS = {
    "&": "",
    "|": "",
    "^": "",
    ">>": " and y >= 0",
    "<<": " and 0 <= y < 64",
    "**": " and 0 <= y < 4",
}
_SHORT = 128
"""What two shorter strings give is too small to be weighed."""


def fill(template: str, **parts: object) -> str:
    """A `$name` that is alone on its line stands for any number of lines."""
    text = _WORD.sub(
        lambda found: found[0] if "\n" in (part := str(parts[found[1]])) else part, dedent(template)
    )
    return _BLOCK.sub(lambda found: indent(str(parts[found[2]]), found[1]), text).strip("\n") + "\n"


class Spot(NamedTuple):
    """One instruction of a routine. `thin` is for a record that no longer lists every value."""

    routine: Routine
    pc: int
    op: Any
    thin: bool
    otherwise: str
    jump: str
    """Goes to the instruction's target."""

    def fill(self, template: str, **parts: object) -> str:
        fields = {name: repr(getattr(self.op, name)) for name in type(self.op).__slots__}
        known = {"at": f"at{self.pc}", "otherwise": self.otherwise, "jump": self.jump}
        return fill(template, **fields | known | parts)

    def has_type(self, register: int, value: str, kind: str, test: str = "") -> str:
        """An expression for whether an operand is of this type, which a constant answers now."""
        text = f"type({value}) is {kind}{test}"
        if register not in self.routine.constants:
            return text
        return str(bool(eval(text, {value: self.routine.constants[register]})))

    def is_int(self, register: int, value: str) -> str:
        return self.has_type(register, value, "int", f" and {value}.bit_length() < {LARGE}")

    def is_number(self, register: int, value: str) -> str:
        return f"({self.is_int(register, value)} or {self.has_type(register, value, 'float')})"

    def is_keyed(self, key: int) -> str:
        """Whether `x` is a dict in which looking `y` up runs no code. It gives `log` its log."""
        is_plain = f"{self.has_type(key, 'y', 'str')} or {self.has_type(key, 'y', 'int')}"
        return (
            f"type(x) is dict and ({is_plain}) and x is not BUILTINS "
            "and type(log := m.record.logs.get(id(x))) is DictLog and log.plain"
        )

    def node(self, op: str, inputs: str, detail: str, listed: bool = True) -> str:
        """Make `n`, the node of `v`."""
        at = "NOWHERE" if op == "CONST" else f"at{self.pc}"
        made = (
            f"n = BlankNode(); n.op = {op}; n.value = v; n.inputs = {inputs}; "
            f"n.detail = {detail}; n.location = {at}\n"
        )
        return made + "m.nodes.append(n)\n" * listed

    def atom(self, op: str, inputs: str, detail: str) -> str:
        if self.thin:
            return self.node("CONST", "()", "None", listed=False)
        return self.node(op, inputs, detail)

    def verdict(self, op: str, inputs: str, detail: str) -> str:
        return "n = TRUE if v else FALSE\n" if self.thin else self.node(op, inputs, detail)

    def loaded(self, op: str, inputs: str, detail: str) -> str:
        """As `node`, for a value that may be anything."""
        if not self.thin:
            return self.node(op, inputs, detail)
        return fill(
            """
            if (t := type(v)) is int or t is str or t is float or v is None or t is bool:
                $atom
            elif id(v) in m.record.new:
                $new
            else:
                $node
            """,
            atom=self.atom(op, inputs, detail),
            new=self.node("MAKE", "SUMMARY", "()", listed=False),
            node=self.node(op, inputs, detail),
        )

    def current(self, name: str) -> str:
        """An expression for the node of the present contents of a container."""
        if self.thin:
            return name
        now = f"m.record.current({name}, at{self.pc})"
        return f"({now} if id({name}.value) in m.record.changed else {name})"

    def write(self, op: str, inputs: str, detail: str) -> str:
        """Record that `v` has been stored in the dict `x`, of which `log` is the log."""
        template = """
            place = id(x)
            if m.traits or m.held or m.record.shared or (m.walked and place in m.walked):
                $general
            elif not log.old:
                $local
            elif (t := type(v)) is type(old) and (t is int or t is float or t is str) or (
                t in ATOMS and (old is MISSING or type(old) in ATOMS)
            ):
                n = BlankWrite(); n.op = $op; n.inputs = $inputs; n.detail = $detail
                n.location = $at; n.site = m.site; n.owner = a; n.place = place; n.old = old
                n.traits = ADDS if old is MISSING else PLAIN; n.value = n.via = n.texts = None
                m.nodes.append(n); m.record.writes.append(n); m.record.changed[place] = n
            else:
                $general
            """
        traits = "(ADDS if old is MISSING else PLAIN) | (0 if log.old else LOCAL)"
        call = f"m.write_value({op}, {inputs}, {detail}, a, place, old, {traits})"
        general = f"m.at = at{self.pc}\n{call}\n"
        local = "m.record.changed[place] = NONE\n" if self.thin else general
        return self.fill(
            template, op=op, inputs=inputs, detail=detail, general=general, local=local
        )


Template = Callable[[Spot], str]
TEMPLATES: dict[type[ins.Instruction], Template] = {}


def _for(kind: type[ins.Instruction]) -> Callable[[Template], Template]:
    return lambda template: TEMPLATES.setdefault(kind, template)


@_for(ins.Move)
def _move(s: Spot) -> str:
    return s.fill("r[$dst] = r[$src]")


@_for(ins.Swap)
def _swap(s: Spot) -> str:
    return s.fill("r[$first], r[$second] = r[$second], r[$first]")


@_for(ins.CheckBound)
def _check_bound(s: Spot) -> str:
    return s.fill("if r[$src] is None:\n    $otherwise")


@_for(ins.Jump)
def _jump(s: Spot) -> str:
    return s.jump


_TWO_OPERANDS = """
    a = r[$left]; b = r[$right]; x = a.value; y = b.value
    if $test:
        v = x $symbol y
        $node
        r[$dst] = n
    else:
        $otherwise
    """


@_for(ins.Binary)
def _binary(s: Spot) -> str:
    left, right, symbol = s.op.left, s.op.right, s.op.operator.removesuffix("=")
    if symbol in _OF_NUMBERS:
        test = f"{s.is_number(left, 'x')} and {s.is_number(right, 'y')}{_OF_NUMBERS[symbol]}"
    elif symbol in _OF_INTS:
        test = f"{s.is_int(left, 'x')} and {s.is_int(right, 'y')}{_OF_INTS[symbol]}"
    else:
        return s.otherwise
    if symbol == "+":
        test += f" or type(x) is str is type(y) and len(x) + len(y) < {_SHORT}"
    node = s.atom("BINARY", "(a, b)", repr(symbol))
    return s.fill(_TWO_OPERANDS, test=test, symbol=symbol, node=node)


@_for(ins.Compare)
def _compare(s: Spot) -> str:
    test = "(t := type(x)) is type(y) and (t is int or t is str or t is float)"
    node = s.verdict("BINARY", "(a, b)", repr(s.op.operator))
    return s.fill(_TWO_OPERANDS, test=test, symbol=s.op.operator, node=node)


@_for(ins.Is)
def _is(s: Spot) -> str:
    symbol = "is not" if s.op.negate else "is"
    node = s.verdict("BINARY", "(a, b)", repr(symbol))
    return s.fill(_TWO_OPERANDS, test="True", symbol=symbol, node=node)


@_for(ins.Contains)
def _contains(s: Spot) -> str:
    if not s.thin:
        return s.otherwise
    template = """
        x = r[$container].value; y = r[$item].value
        if type(x) is str is type(y):
            r[$dst] = TRUE if y $symbol x else FALSE
        elif $keyed:
            log.read_set[y] = None
            r[$dst] = TRUE if y $symbol x else FALSE
        else:
            $otherwise
        """
    return s.fill(template, symbol="not in" if s.op.negate else "in", keyed=s.is_keyed(s.op.item))


@_for(ins.Branch)
def _branch(s: Spot) -> str:
    template = """
        v = r[$src].value
        if v is not True and v is not False:
            pc = $pc; m.at = $at
            v = truth(m, r[$src])
        if v is $when:
            $jump
        """
    return s.fill(template, pc=s.pc)


@_for(ins.Build)
def _build(s: Spot) -> str:
    if s.op.kind is not tuple or not s.op.items:
        return s.otherwise
    template = """
        a = ($nodes); v = ($values)
        $node
        r[$dst] = n
        """
    return s.fill(
        template,
        nodes="".join(f"r[{item}], " for item in s.op.items),
        values="".join(f"r[{item}].value, " for item in s.op.items),
        node=s.node("BUILD", "a", "tuple"),
    )


@_for(ins.Unpack)
def _unpack(s: Spot) -> str:
    if not s.thin or s.op.star is not None or not s.op.dsts:
        return s.otherwise
    template = """
        a = r[$src]; x = a.value
        if type(x) is tuple and len(x) == $count and a.op is not BUILD:
            $steps
        else:
            $otherwise
        """
    steps = ""
    for index, target in enumerate(s.op.dsts):
        node = s.loaded("ITEM", f"(a, const({index}))", "None")
        steps += f"v = x[{index}]\n{node}r[{target}] = n\n"
    return s.fill(template, count=len(s.op.dsts), steps=steps)


@_for(ins.LoadGlobal)
def _load_global(s: Spot) -> str:
    template = """
        log = m.space_logs.get(frame.globals)
        $builtin
        if log is not None and (n := log.nodes.get($name)) is not None and (
            log.target.get($name, MISSING) is n.value
        ):
            r[$dst] = n
        else:
            $otherwise
        """
    builtin = """
        if log is not None and $name in log.read_set and $name not in log.target and (
            frame.builtins is m.builtins is BUILTINS
        ):
            log = m.space_logs.get(BUILTINS_NODE)
        """
    return s.fill(template, builtin=s.fill(builtin) if s.op.name in vars(builtins) else "")


def _is_called(s: Spot) -> bool:
    """Whether what an instruction gives seems to be a callee. A wrong guess only costs time."""
    for op in s.routine.instructions[s.pc + 1 :]:
        if s.op.dst not in op.live:
            break
        if type(op) is ins.Call and op.callee == s.op.dst:
            return True
    return False


@_for(ins.LoadAttr)
def _load_attr(s: Spot) -> str:
    if _is_called(s):
        return _load_method(s)
    template = """
        a = r[$owner]; i = m.instances.get(a) or instance(m, a)
        if i is not None and i[2].get($name, NONE) is None and $name in (x := i[0]):
            v = x[$name]; n = i[1].get($name)
            if n is None or n.value is not v:
                i[3].read_set[$name] = None
                $node
                i[1][$name] = n
            r[$dst] = n
        else:
            $otherwise
        """
    return s.fill(template, node=s.loaded("ATTR", "(a,)", repr(s.op.name)))


def _load_method(s: Spot) -> str:
    name = s.op.name
    of_builtin = """
        if type(x) is $kind:
            v = x.$method; c = METHODS[$key][$name]
            $node
            r[$dst] = n
        else:
            $rest
        """
    of_instance = """
        i = m.instances.get(a)
        if i is not None and (c := i[2].get($name)) is not None and (
            type(c.value) is FunctionType and $name not in i[0]
        ):
            i[3].read_set[$name] = None
            v = MethodType(c.value, x)
            $node
            r[$dst] = n
        else:
            $otherwise
        """
    node = s.node("METHOD", "(c, a)", repr(name), listed=not s.thin)
    text = s.fill(of_instance, node=node)
    for kind in (set, str, dict, list):
        if name in METHODS[id(kind)]:
            parts = {"kind": kind.__name__, "key": id(kind), "method": name}
            text = s.fill(of_builtin, node=node, rest=text, **parts)
    return s.fill("a = r[$owner]; x = a.value") + text


@_for(ins.StoreAttr)
def _store_attr(s: Spot) -> str:
    template = """
        a = r[$owner]; i = m.instances.get(a) or instance(m, a)
        if i is not None and i[2].get($name, NONE) is None:
            x = i[0]; log = i[3]; c = r[$src]; v = c.value; old = x.get($name, MISSING)
            if log.old and $name not in log.saved and log.copy is None:
                log.saved[$name] = old
            log.read_set[$name] = None
            i[1][$name] = c; x[$name] = v
            $write
        else:
            $otherwise
        """
    return s.fill(template, write=s.write("SET_ATTR", "(a, c)", repr(s.op.name)))


@_for(ins.LoadItem)
def _load_item(s: Spot) -> str:
    template = """
        a = r[$owner]; b = r[$key]; x = a.value; y = b.value
        if $keyed and y in x:
            v = x[y]; n = log.nodes.get(y)
            if n is None or n.value is not v:
                log.read_set[y] = None
                $node
            r[$dst] = n
        elif $is_index and ((t := type(x)) is str or t is tuple or (
            t is list and (log := m.record.logs.get(id(x))) is not None and not log.old
        )) and -len(x) <= y < len(x):
            v = x[y]
            $node
            r[$dst] = n
        else:
            $otherwise
        """
    return s.fill(
        template,
        keyed=s.is_keyed(s.op.key),
        is_index=s.has_type(s.op.key, "y", "int"),
        node=s.loaded("ITEM", f"({s.current('a')}, b)", "None"),
    )


@_for(ins.StoreItem)
def _store_item(s: Spot) -> str:
    template = """
        a = r[$owner]; b = r[$key]; x = a.value; y = b.value
        if $keyed:
            c = r[$src]; v = c.value; old = x.get(y, MISSING)
            if log.old and y not in log.saved and log.copy is None:
                log.saved[y] = old
            log.read_set[y] = None
            log.nodes[y] = c; x[y] = v
            $write
        else:
            $otherwise
        """
    keyed = s.is_keyed(s.op.key)
    return s.fill(template, keyed=keyed, write=s.write("SET_ITEM", "(a, b, c)", "None"))


@_for(ins.ForIter)
def _for_iter(s: Spot) -> str:
    template = """
        a = r[$iterator]; x = a.value
        if type(x) is RangeIterator and id(x) in m.record.new:
            v = next(x, MISSING)
            if v is MISSING:
                $jump
            $node
            r[$dst] = n
        elif (c := m.cursors.get(id(x))) is not None:
            m.at = $at
            if (n := step_in_list(m, x, c)) is None:
                $jump
            r[$dst] = n
        else:
            $otherwise
        """
    return s.fill(template, node=s.atom("CALL", "(NEXT, a)", "()"))


@_for(ins.Call)
def _call(s: Spot) -> str:
    if s.op.names:
        return s.otherwise
    template = """
        pc = $pc; m.at = $at; c = r[$callee]
        if c.op is METHOD and c.detail not in $streams:
            c, a = c.inputs; y = [a, $values]
        else:
            y = [$values]
        r[$dst] = (
            call_simply(m, c, y) if type(c.value) is FunctionType else call_other(m, c, y)
        ) or call_generally(m, frame, op$pc)
        """
    values = ", ".join(f"r[{register}]" for register in s.op.args)
    return s.fill(template, pc=s.pc, values=values, streams=set(STREAM_METHODS))
