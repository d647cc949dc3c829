"""The C half of `json`, which holds callables of the program's and calls them later."""

from types import BuiltinFunctionType, SimpleNamespace
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import Node
from sideeffect.rules import Context, Library, Models, Static
from sideeffect.rules.rule import VALUE, Table, mutates
from sideeffect.rules.vocabulary import CALL, IMPORTS, KEEP, SHOW, WRITE, builds, changes, value

models = Models()

_HOOKS = ("object_hook", "object_pairs_hook", "parse_float", "parse_int", "parse_constant")
_SCANS = builds(rest=KEEP, trusts=("json.decoder", "_pylong", *IMPORTS))
_ENCODES = value(KEEP, rest=SHOW, trusts=("_pylong", *IMPORTS))


class _Hook:
    """A decoder's hook. The containers that it is given are new, but for what hooks returned."""

    def __init__(self, cx: Context, hook: object, returned: dict[int, object]) -> None:
        self.adopt = cx.adopt
        self.call = cx.callback(hook)
        self.returned = returned

    def __call__(self, parsed: Any) -> object:
        pending = [parsed]
        while pending:
            item = pending.pop()
            if id(item) not in self.returned and type(item) in (dict, list, tuple):
                self.adopt(item)
                pending += item.values() if type(item) is dict else item
        result = self.call(parsed)
        self.returned[id(result)] = result
        return result


@models.of("_json.Scanner", "__call__")
def _scan(cx: Context, function: object, scanner: Node, /, *args: Node, **kwargs: Node) -> Node:
    """A twin of the scanner does the work, with hooks that lead back into the tracer."""
    real, returned = scanner.value, dict[int, object]()
    context = SimpleNamespace(strict=real.strict)
    for name in _HOOKS:
        hook = getattr(real, name)
        plain = hook is None or (name.startswith("parse") and (hook is float or hook is int))
        setattr(context, name, hook if plain else _Hook(cx, hook, returned))
    twin = cx.foreign(type(real)(context), "scanner", scanner)
    return cx.native(function, _SCANS, (twin, *args), kwargs)


@models.of("_json.Encoder", "__new__")
def _new_encoder(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    """Only when json's own function quotes the strings can they stay in C."""
    quote = args[2].value if isinstance(function, type) and len(args) > 2 else None
    if type(quote) is BuiltinFunctionType and quote.__module__ == "_json":
        return cx.native(function, builds(KEEP, CALL, KEEP), args, kwargs)
    return None


@models.of("_json.Encoder", "__call__")
def _encode(cx: Context, function: object, encoder: Node, /, *args: Node, **kwargs: Node) -> Node:
    markers = encoder.value.markers
    if cx.is_old(encoder.value) or (markers is not None and cx.is_old(markers)):
        cx.refuse(
            Code.OPAQUE_STORE,
            "a C encoder of json that was made before the call is used",
            "Call `json.dumps`, or `encode` of a `JSONEncoder`.",
        )
    return cx.native(function, _ENCODES, (encoder, *args), kwargs)


_RULES: Table = {
    "_json": {
        "encode_basestring encode_basestring_ascii": VALUE,
        "scanstring": value(trusts=("json.decoder", *IMPORTS)),
    },
    "_json.Scanner": {"__new__": builds(KEEP)},
    "_json.Encoder": {
        "__new__": builds(KEEP, KEEP, CALL, CALL, markers=KEEP, default=CALL, encoder=CALL)
    },
}

_CALLBACKS = dict.fromkeys(("cls", "default", *_HOOKS), CALL)
_STATIC = Static(
    rules={
        "tomllib._parser": {"loads": value(parse_float=CALL), "load": changes(parse_float=CALL)},
        "json": {
            "dumps loads": VALUE._replace(named=_CALLBACKS),
            "dump": mutates(SHOW, WRITE, rest=SHOW)._replace(named={**_CALLBACKS, "fp": WRITE}),
            "load": changes()._replace(named={**_CALLBACKS, "fp": WRITE}),
        },
    }
)

LIBRARY = Library(rules=_RULES, models=models, static=_STATIC)
