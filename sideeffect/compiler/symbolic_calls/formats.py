"""The C parts of `json`, as long as they have nothing to call back."""

import _json
from typing import TYPE_CHECKING, Any, NoReturn

from sideeffect.compiler.call_table import substitutes
from sideeffect.compiler.inert import HOOKS, Inspection
from sideeffect.compiler.runtime import CFunction, Miss
from sideeffect.graph.nodes import ATOMS, Node
from sideeffect.rules.vocabulary import IMPORTS, KEEP, builds

if TYPE_CHECKING:
    from sideeffect.compiler.machine import JitMachine

_ENCODER: Any = _json.make_encoder
_QUOTES = (_json.encode_basestring, _json.encode_basestring_ascii)
_ENCODING_HOOKS = HOOKS | {"items"}
_SCANS = builds(rest=KEEP, trusts=("json.decoder", "_pylong", *IMPORTS))


def _no_default(_: object) -> NoReturn:
    raise Miss


def encode(value: object, level: int, *options: object) -> object:
    return _ENCODER({}, _no_default, *options)(value, level)


class _Encoders(dict[Node, tuple[Node, ...]]):
    """The options of each encoder that the trace has made."""


@substitutes(_ENCODER)
def _new_encoder(m: "JitMachine", _: object, /, *args: Node) -> Node:
    box = m.evaluate(_ENCODER, args)[0]
    is_plain = box and (m.is_new(args[0]) or m.type_of(args[0]) is type(None))
    if not (is_plain and m.pin(args[2]) in _QUOTES and ATOMS.issuperset(map(m.type_of, args[3:]))):
        m.unguarded("makes an unusual encoder of JSON")
    encoder = m.foreign(box[0], "encoder")
    m.state(_Encoders)[encoder] = args[2:]
    return encoder


@substitutes(_ENCODER.__call__)
def _encode(m: "JitMachine", _: object, encoder: Node, value: Node, level: Node, /) -> Node:
    if encoder not in m.state(_Encoders) or m.type_of(level) is not int:
        m.unguarded("uses an encoder of JSON that it did not make")
    checked = Inspection(m, value, _ENCODING_HOOKS).guarded(copies_do=True)
    return m.check(
        "encodes a value that is not JSON", encode, checked, level, *m.state(_Encoders)[encoder]
    )


@substitutes(_json.make_scanner.__call__)
def _scan(m: "JitMachine", function: CFunction, scanner: Node, text: Node, index: Node, /) -> Node:
    real = m.pin(scanner)
    is_plain = real.object_hook is real.object_pairs_hook is None
    is_plain &= real.parse_float is float and real.parse_int is int
    is_plain &= type(getattr(real.parse_constant, "__self__", None)) is dict
    if not (is_plain and m.type_of(text) is str and m.type_of(index) is int):
        m.unguarded("decodes JSON with hooks")
    return m.native(function, _SCANS, (scanner, text, index), {})
