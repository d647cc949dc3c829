"""`zlib`, `bz2` and `lzma`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OUTPUT, VALUE, Table
from sideeffect.rules.vocabulary import IGNORES, KEEP, PEEK, alike, builds, changes, value

_RULES: Table = {
    "zlib": {"adler32 crc32 compress decompress": VALUE, "compressobj decompressobj": builds()},
    **alike(
        "Compress Decompress _ZlibDecompressor",
        {
            "__new__": builds(KEEP),
            "compress decompress flush": changes(),
            "copy __copy__ __deepcopy__": value(PEEK, KEEP),
        },
        "zlib.",
    ),
    **alike(
        "_bz2.BZ2Compressor _bz2.BZ2Decompressor _lzma.LZMACompressor _lzma.LZMADecompressor",
        {
            "__new__": builds(KEEP),
            "__init__ compress decompress flush": changes(),
            "__reduce__": IGNORES,
        },
    ),
}

LIBRARY = Library(
    rules=_RULES,
    static=Static(
        rules=alike("bz2 gzip lzma", {"open": OUTPUT}), common_methods={"decompress": changes()}
    ),
)
