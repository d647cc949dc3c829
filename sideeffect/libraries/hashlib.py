"""`hashlib` and `hmac`. A copy of an old hash is updated, and the commit updates the real one."""

from collections.abc import Callable
from typing import Any

from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.rules import Context, Library, Log, Models, Static
from sideeffect.rules.rule import OBSERVES, VALUE, Table
from sideeffect.rules.vocabulary import KEEP, MEASURES, alike, changes, value

models = Models()
_HASH = {"__new__": value(KEEP), "update": changes(), "copy digest hexdigest": MEASURES}
_SHA = "sha1 sha224 sha256 sha384 sha512"
_SHA3 = "sha3_224 sha3_256 sha3_384 sha3_512 shake_128 shake_256"
HASHES = (
    "_hashlib.HASH _hashlib.HASHXOF _hashlib.HMAC _hmac.HMAC _md5.md5 _sha1.sha1 _sha2.SHA224Type "
    "_sha2.SHA256Type _sha2.SHA384Type _sha2.SHA512Type _blake2.blake2b _blake2.blake2s "
) + " ".join(f"_sha3.{name}" for name in _SHA3.split())

_USES = value(KEEP)
_SHAKE_BYTES = 32
"""How much to read of a digest that has no fixed size, to tell whether it has changed."""


class HashLog(Log):
    __slots__ = ("twin",)

    def __init__(self, target: Any, node: Node, old: bool) -> None:
        super().__init__(target, node, old)
        self.twin = target.copy()

    def observe(self) -> list[object]:
        return [
            self.target.digest() if self.target.digest_size else self.target.digest(_SHAKE_BYTES)
        ]


@models.of(HASHES, "update copy digest hexdigest")
def _use(
    cx: Context, function: Callable[..., object], hashed: Node, /, *args: Node, **kwargs: Node
) -> Node | None:
    if not cx.is_old(hashed.value):
        return None
    log = cx.own_log(HashLog, hashed)
    result = cx.native(function, _USES, (cx.foreign(log.twin, "copy", hashed), *args), kwargs)
    if function.__name__ != "update":
        return result
    [data] = (cx.native(_contents, value(), (node,), {}) for node in (*args, *kwargs.values()))
    cx.forbid_undo("the call updated a hash, which cannot be undone")
    cx.record_call(log, (const(function), hashed, data), (function, hashed.value, data.value), 0)
    return NONE


def _contents(data: Any) -> bytes:
    with memoryview(data) as view:
        return view.tobytes()


_RULES: Table = {
    "_hashlib": {
        " ".join(f"openssl_{name}" for name in f"md5 {_SHA} {_SHA3}".split()): VALUE,
        "new hmac_new hmac_digest compare_digest pbkdf2_hmac scrypt": VALUE,
        "get_fips_mode": OBSERVES,
    },
    "_md5": {"md5": VALUE},
    **alike("_sha1 _sha2", {_SHA: VALUE}),
    **alike(HASHES, _HASH),
}

_STATIC = Static(
    rules={"hmac": {"new digest": value(rest=KEEP)}},
    result_types="_hashlib.HASH",
)

LIBRARY = Library(
    rules=_RULES,
    models=models,
    aliases={
        "_sha256": "_sha2",
        "_sha256.sha224": "_sha2.SHA224Type",
        "_sha256.sha256": "_sha2.SHA256Type",
        "_sha512": "_sha2",
        "_sha512.sha384": "_sha2.SHA384Type",
        "_sha512.sha512": "_sha2.SHA512Type",
    },
    static=_STATIC,
)
