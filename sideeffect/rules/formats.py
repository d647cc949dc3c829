"""Text and binary formats: `re`, `json`, `csv`, `struct`, codecs, compression and hashes."""

from sideeffect.rules.rule import MODELLED, OBSERVES, VALUE, Result, Table, barrier, mutates, pure
from sideeffect.rules.vocabulary import (
    CALL,
    CODECS,
    COPY,
    HOLDS,
    IGNORES,
    IMPORTS,
    KEEP,
    LAZY_READ,
    MEASURES,
    PEEK,
    READ,
    REGEX,
    WRITE,
    alike,
    builds,
    changes,
    observes,
    value,
)

_XML = barrier("calls the handlers of an XML parser")
_IMMUTABLE = pure(rest=KEEP)
_CODECS = (
    "ascii charmap escape latin_1 raw_unicode_escape unicode_escape utf_7 utf_8 utf_16 utf_16_be "
    "utf_16_le utf_32 utf_32_be utf_32_le"
)
_UNICODE = {
    "bidirectional category combining decomposition east_asian_width is_normalized lookup "
    "mirrored normalize": VALUE,
    "decimal digit name numeric": pure(),  # They may return their default.
}
_HASH = {"__new__": value(KEEP), "update": changes(), "copy digest hexdigest": MEASURES}
_SHA = "sha1 sha224 sha256 sha384 sha512"
_SHA3 = "sha3_224 sha3_256 sha3_384 sha3_512 shake_128 shake_256"
HASHES = (
    "_hashlib.HASH _hashlib.HASHXOF _hashlib.HMAC _hmac.HMAC _md5.md5 _sha1.sha1 _sha2.SHA224Type "
    "_sha2.SHA256Type _sha2.SHA384Type _sha2.SHA512Type _blake2.blake2b _blake2.blake2s "
) + " ".join(f"_sha3.{name}" for name in _SHA3.split())

TABLE: Table = {
    "_sre": {
        "compile template": builds(),
        "ascii_iscased ascii_tolower unicode_iscased unicode_tolower getcodesize": VALUE,
    },
    "re.Pattern": {
        "match fullmatch search finditer scanner": builds(KEEP),
        "findall split": value(KEEP),
        "sub subn": value(KEEP, CALL, repl=CALL, trusts=(*REGEX, *IMPORTS)),
        "__copy__ __deepcopy__": _IMMUTABLE,
    },
    "re.Match": {
        "start end span group __getitem__": MEASURES,
        "groups groupdict": builds(PEEK, rest=KEEP),
        "expand": value(PEEK, trusts=(*REGEX, *IMPORTS)),
        "__copy__ __deepcopy__": _IMMUTABLE,
    },
    "_sre.SRE_Scanner": {"match search": mutates(result=Result.CONTAINER)},
    "_string": {"formatter_field_name_split formatter_parser": VALUE},
    "_json": {
        "encode_basestring encode_basestring_ascii": VALUE,
        "scanstring": value(trusts=("json.decoder", *IMPORTS)),
    },
    "_json.Scanner": {"__new__": builds(KEEP)},
    "_json.Encoder": {
        "__new__": builds(KEEP, KEEP, CALL, CALL, markers=KEEP, default=CALL, encoder=CALL)
    },
    "_csv": {
        "reader": builds(LAZY_READ),
        "writer": MODELLED,
        "get_dialect list_dialects": OBSERVES,
        "register_dialect unregister_dialect field_size_limit": MODELLED,
    },
    "_csv.writer": {"writerow writerows": MODELLED},
    "_csv.Dialect": {"__new__": value(KEEP), "__reduce__ __reduce_ex__": IGNORES},
    "_struct": {
        "calcsize pack unpack unpack_from _clearcache": VALUE,
        "iter_unpack": builds(),
        "pack_into": changes(READ, WRITE),
    },
    "_struct.Struct": {
        "__new__": HOLDS,
        "__init__": changes(),
        "pack unpack unpack_from": value(KEEP),
        "iter_unpack": builds(KEEP),
        "pack_into": changes(KEEP, WRITE),
    },
    "_pickle": {"dump dumps load loads": MODELLED},
    "marshal": {
        "dumps loads": VALUE,
        "dump": barrier("writes to a file"),
        "load": barrier("reads from a file"),
    },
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
    "_hashlib": {
        " ".join(f"openssl_{name}" for name in f"md5 {_SHA} {_SHA3}".split()): VALUE,
        "new hmac_new hmac_digest compare_digest pbkdf2_hmac scrypt": VALUE,
        "get_fips_mode": OBSERVES,
    },
    "_md5": {"md5": VALUE},
    **alike("_sha1 _sha2", {_SHA: VALUE}),
    **alike(HASHES, _HASH),
    **alike(
        "_bz2.BZ2Compressor _bz2.BZ2Decompressor _lzma.LZMACompressor _lzma.LZMADecompressor",
        {
            "__new__": builds(KEEP),
            "__init__ compress decompress flush": changes(),
            "__reduce__": IGNORES,
        },
    ),
    "_elementtree": {
        "SubElement": mutates(WRITE, KEEP, PEEK, rest=KEEP),
        "_set_factories": barrier("changes ElementTree's own settings"),
    },
    "xml.etree.ElementTree.Element": {
        "__new__": HOLDS,
        "__init__": changes(WRITE, KEEP, PEEK, rest=KEEP, attrib=PEEK),
        "get set keys items clear iter itertext find findall findtext iterfind": MODELLED,
        "__len__ __bool__": MEASURES,
        "__getitem__": pure(PEEK),
        "makeelement": builds(KEEP, KEEP, PEEK),
        "append": changes(WRITE, KEEP),
        "insert": changes(WRITE, READ, KEEP),
        "extend": changes(WRITE, COPY),
        "remove __delitem__ __setitem__": changes(),
        "*": barrier("copies an element in C"),
    },
    "xml.etree.ElementTree.TreeBuilder": {"__new__": MODELLED, "*": _XML},
    "xml.etree.ElementTree.XMLParser": {"__new__ feed close flush": MODELLED, "*": _XML},
    "markupsafe._speedups": {"_escape_inner": VALUE},
    "_stat": {
        "S_IFMT S_IMODE S_ISBLK S_ISCHR S_ISDIR S_ISDOOR S_ISFIFO S_ISLNK S_ISPORT S_ISREG "
        "S_ISSOCK S_ISWHT filemode": VALUE
    },
}
