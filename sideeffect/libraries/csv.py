"""`csv`."""

from _csv import writer as csv_writer
from gc import get_referents
from types import SimpleNamespace
from typing import Any

from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.rules import Context, Library, Models, Static
from sideeffect.rules.helpers import setting
from sideeffect.rules.rule import MODELLED, OBSERVES, Table
from sideeffect.rules.vocabulary import (
    CONSUME,
    IGNORES,
    ITERATOR,
    KEEP,
    LAZY_READ,
    SHOW,
    WRITE,
    builds,
    changes,
    value,
)

models = Models()


@models.of("_csv", "writer")
def _new_writer(cx: Context, function: object, file: Node, /, *args: Node, **kwargs: Node) -> Node:
    write = cx.find_attr(file, "write")
    if write is not None and type(write.value) not in ATOMS:
        cx.to_c(write)
    holder = SimpleNamespace() if write is None else SimpleNamespace(write=write.value)
    return cx.native(function, builds(KEEP), (cx.foreign(holder, "file", file), *args), kwargs)


def _line_of(dialect: Any, row: Any) -> object:
    return csv_writer(SimpleNamespace(write=str), dialect).writerow(row)


@models.of("_csv.writer", "writerow")
def _write_row(cx: Context, _: object, writer: Node, row: Node, /) -> Node:
    dialect = cx.field(writer, "dialect")
    line = cx.native(_line_of, value(KEEP, CONSUME), (dialect, row), {})
    return cx.call(cx.from_c(get_referents(writer.value)[1]), (line,))


@models.of("_csv.writer", "writerows")
def _write_rows(cx: Context, function: object, writer: Node, rows: Node, /) -> Node:
    for row in cx.each(rows):
        _write_row(cx, function, writer, row)
    return NONE


@models.of("_csv", "register_dialect unregister_dialect")
def _register(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    def register_dialect(_: object, /, *values: Any, **named: Any) -> None:
        function(*values, **named)

    dialects = const(function.__self__._dialects, "csv.dialects")
    register_dialect.__name__ = function.__name__
    rule = changes(WRITE, SHOW, KEEP)._replace(replayed=False)
    return cx.native(register_dialect, rule, (dialects, *args), kwargs)


models.of("_csv", "field_size_limit")(setting(lambda setter: setter()))


_RULES: Table = {
    "_csv": {
        "reader": builds(LAZY_READ),
        "writer": MODELLED,
        "get_dialect list_dialects": OBSERVES,
        "register_dialect unregister_dialect field_size_limit": MODELLED,
    },
    "_csv.writer": {"writerow writerows": MODELLED},
    "_csv.Dialect": {"__new__": value(KEEP), "__reduce__ __reduce_ex__": IGNORES},
    "_csv.reader": ITERATOR,
}

_STATIC = Static(give_iterators="_csv.reader")

LIBRARY = Library(rules=_RULES, models=models, static=_STATIC)
