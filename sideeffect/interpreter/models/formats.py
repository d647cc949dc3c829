"""The C halves of `json` and `csv`, which hold callables of the program's and call them later."""

from _csv import writer as csv_writer
from gc import get_referents
from types import BuiltinFunctionType, SimpleNamespace
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node
from sideeffect.interpreter.boundary.callbacks import Trampoline
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import is_old
from sideeffect.rules.vocabulary import CALL, CONSUME, IMPORTS, KEEP, SHOW, builds, value

_HOOKS = ("object_hook", "object_pairs_hook", "parse_float", "parse_int", "parse_constant")
_SCANS = builds(rest=KEEP, trusts=("json.decoder", "_pylong", *IMPORTS))
_ENCODES = value(KEEP, rest=SHOW, trusts=("_pylong", *IMPORTS))


class _Hook:
    """A decoder's hook. The containers that it is given are new, but for what hooks returned."""

    def __init__(self, m: Machine, hook: object, returned: dict[int, object]) -> None:
        self.born = m.record.new
        self.call = Trampoline(hook)
        self.returned = returned

    def __call__(self, parsed: Any) -> Any:
        pending = [parsed]
        while pending:
            item = pending.pop()
            if id(item) not in self.returned and type(item) in (dict, list, tuple):
                self.born[id(item)] = item
                pending += item.values() if type(item) is dict else item
        result = self.call(parsed)
        self.returned[id(result)] = result
        return result


@model("_json.Scanner", "__call__")
def _scan(m: Machine, function: Any, scanner: Node, /, *args: Node, **kwargs: Node) -> Node:
    """A twin of the scanner does the work, with hooks that lead back into the tracer."""
    real, returned = scanner.value, dict[int, object]()
    context = SimpleNamespace(strict=real.strict)
    for name in _HOOKS:
        hook = getattr(real, name)
        plain = hook is None or (name.startswith("parse") and (hook is float or hook is int))
        setattr(context, name, hook if plain else _Hook(m, hook, returned))
    twin = m.foreign(type(real)(context), "scanner", scanner)
    return m.native(function, _SCANS, (twin, *args), kwargs)


@model("_json.Encoder", "__new__")
def _new_encoder(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """Only when json's own function quotes the strings can they stay in C."""
    quote = args[2].value if isinstance(function, type) and len(args) > 2 else None
    if type(quote) is BuiltinFunctionType and quote.__module__ == "_json":
        return m.native(function, builds(KEEP, CALL, KEEP), args, kwargs)
    return None


@model("_json.Encoder", "__call__")
def _encode(m: Machine, function: Any, encoder: Node, /, *args: Node, **kwargs: Node) -> Node:
    markers = encoder.value.markers
    if is_old(m, encoder.value) or (markers is not None and is_old(m, markers)):
        m.refuse(
            Code.OPAQUE_STORE,
            "a C encoder of json that was made before the call is used",
            "Call `json.dumps`, or `encode` of a `JSONEncoder`.",
        )
    return m.native(function, _ENCODES, (encoder, *args), kwargs)


@model("_csv", "writer")
def _new_writer(m: Machine, function: Any, file: Node, /, *args: Node, **kwargs: Node) -> Node:
    write = m.find_attr(file, "write")
    if write is not None and type(write.value) not in ATOMS:
        m.known[id(write.value)] = write
    holder = SimpleNamespace() if write is None else SimpleNamespace(write=write.value)
    return m.native(function, builds(KEEP), (m.foreign(holder, "file", file), *args), kwargs)


def _line_of(dialect: Any, row: Any) -> Any:
    return csv_writer(SimpleNamespace(write=str), dialect).writerow(row)


@model("_csv.writer", "writerow")
def _write_row(m: Machine, _: Any, writer: Node, row: Node, /) -> Node:
    dialect = m.field(writer, "dialect")
    line = m.native(_line_of, value(KEEP, CONSUME), (dialect, row), {})
    return m.call(m.from_c(get_referents(writer.value)[1]), (line,))


@model("_csv.writer", "writerows")
def _write_rows(m: Machine, function: Any, writer: Node, rows: Node, /) -> Node:
    iterator = m.iterate(rows)
    while (row := m.advance(iterator)) is not None:
        _write_row(m, function, writer, row)
        if m.fuel < 0:
            m.refill_step_budget()
    return NONE
