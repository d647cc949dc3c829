"""`codecs`, `binascii` and `unicodedata`."""

from sideeffect.rules import Library, Result, Static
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

LIBRARY = Library(rules=_RULES, static=_STATIC)
