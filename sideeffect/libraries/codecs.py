"""`codecs`, `binascii` and `unicodedata`."""

from typing import Any

from sideeffect.graph.nodes import Node, const
from sideeffect.rules import Context, Library, Models, Result, Static
from sideeffect.rules.choosers import may_fill
from sideeffect.rules.rule import VALUE, Table, barrier, pure
from sideeffect.rules.vocabulary import CODECS, KEEP, alike, observes, value

_CODECS = (
    "ascii charmap escape latin_1 raw_unicode_escape unicode_escape utf_7 utf_8 utf_16 utf_16_be "
    "utf_16_le utf_32 utf_32_be utf_32_le"
)
_UNICODE = {
    "bidirectional category combining decomposition east_asian_width is_normalized lookup "
    "mirrored normalize": VALUE,
    "decimal digit name numeric": pure(),  # They may return their default.
}

models = Models()


@models.of("_codecs", "charmap_encode charmap_decode", guardable=True)
def _charmap(cx: Context, function: Any, /, *args: Node) -> Node | None:
    """C code subscripts the table, which is a write to a defaultdict: trace each look-up."""
    if len(args) != 3 or cx.type_of(args[2]) is dict or not may_fill(args[2].value):
        return None
    cx.unguarded("looks characters up in a table that may fill itself")
    table = _Table(cx.callback(cx.get_attr(args[2], "__getitem__").value))
    return cx.native(function, VALUE.using(2, KEEP), (*args[:2], const(table, "table")), {})


class _Table:
    def __init__(self, look_up: Any) -> None:
        self.look_up = look_up

    def __getitem__(self, key: int) -> object:
        return self.look_up(key)


_RULES: Table = {
    "_codecs": {
        " ".join(f"{codec}_encode {codec}_decode" for codec in _CODECS.split()): VALUE,
        "utf_16_ex_decode utf_32_ex_decode readbuffer_encode charmap_build": VALUE,
        "encode decode": pure(trusts=CODECS),
        "lookup lookup_error": observes(result=Result.ANY, trusts=CODECS),
        "register unregister register_error _unregister_error": barrier(
            "changes the registry of codecs"
        ),
    },
    "_multibytecodec.MultibyteCodec": {"encode decode": value(KEEP)},
    "binascii": {
        "a2b_base64 a2b_hex a2b_qp a2b_uu b2a_base64 b2a_hex b2a_qp b2a_uu crc32 crc_hqx hexlify "
        "unhexlify": VALUE
    },
    **alike("unicodedata unicodedata.UCD", _UNICODE),
}

_STATIC = Static(
    rules={"base64": {"b64decode b64encode urlsafe_b64decode urlsafe_b64encode": VALUE}}
)

LIBRARY = Library(rules=_RULES, models=models, static=_STATIC)
