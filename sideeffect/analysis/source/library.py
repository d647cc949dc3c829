"""What the analyser knows of the standard library beyond the rule tables.

Those cover C callables. The functions here are written in Python, but fill private caches or
dispatch through tables, so their code would only give `unknown`.
"""

from __future__ import annotations

import re
from functools import cache

from sideeffect.analysis.source.entities import Function, Native
from sideeffect.analysis.source.stdlib import import_library
from sideeffect.analysis.source.values import words
from sideeffect.libraries import CATALOG
from sideeffect.rules import Action, Result, Rule, Use
from sideeffect.rules.rule import MODELLED, OUTPUT, barrier, mutates, pure

_VALUE = pure(result=Result.VALUE)
_READS = pure(rest=Use.CONSUME, result=Result.VALUE)
_CHANGES = mutates(result=Result.VALUE)
_PICKS = pure(Use.SHOW, Use.CONSUME, result=Result.CONTAINER, key=Use.CALL)
_COUNTS = mutates(Use.WRITE, Use.CONSUME, result=Result.VALUE)
_HOOKS = dict.fromkeys(
    ["cls", "default", "object_hook", "object_pairs_hook", "parse_float", "parse_int"], Use.CALL
)
_FACTORIES = dict.fromkeys(["dict_factory", "tuple_factory"], Use.CALL)
_LOGS = "debug info warning warn error exception critical fatal log"
_PATHS = (
    "abspath basename commonpath commonprefix dirname exists expanduser getmtime getsize isabs "
    "isdir isfile islink join normcase normpath realpath relpath split splitdrive splitext"
)
_PURE_PATHS = (
    "__new__ __init__ __bytes__ __truediv__ __rtruediv__ __str__ __repr__ __fspath__ __hash__ "
    "__eq__ __lt__ "
    "__le__ __gt__ __ge__ as_posix is_absolute is_relative_to joinpath match name parent parents "
    "parts relative_to stem suffix suffixes with_name with_stem with_suffix"
)

_TABLE: dict[str, dict[str, Rule]] = {
    "copy": {"copy deepcopy": MODELLED},
    "dataclasses": {
        "replace fields": MODELLED,
        "asdict astuple": _VALUE._replace(named=_FACTORIES),
        "is_dataclass": _VALUE,
    },
    "functools": {"cache lru_cache wraps update_wrapper": MODELLED},
    "typing": {"cast": MODELLED},
    "json": {
        "dumps loads": _VALUE._replace(named=_HOOKS),
        "dump": Rule(Action.MUTATES, (Use.SHOW, Use.WRITE), Use.SHOW, {**_HOOKS, "fp": Use.WRITE}),
        "load": _CHANGES._replace(named={**_HOOKS, "fp": Use.WRITE}),
    },
    "re": {
        "compile escape findall finditer fullmatch match search split": _VALUE,
        "sub subn": MODELLED,
    },
    "heapq": {"nlargest nsmallest": _PICKS},
    "collections.Counter": {
        "__init__ update subtract": _COUNTS,
        "__iadd__ __isub__ __ior__ __iand__": mutates(),
        "__delitem__": _CHANGES,
        "most_common elements copy __add__ __sub__ __or__ __and__": pure(result=Result.CONTAINER),
        "total __repr__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__": _VALUE,
    },
    "logging": {_LOGS: OUTPUT, "getLogger": MODELLED},
    "logging.Logger": {_LOGS: OUTPUT, "isEnabledFor getEffectiveLevel __repr__": _VALUE},
    "pprint": {"pformat": _VALUE, "pprint pp": MODELLED},
    "posixpath": {_PATHS: _VALUE},
    "ntpath": {_PATHS: _VALUE},
    "genericpath": {_PATHS: _VALUE},
    "os": {"getenv": MODELLED},
    "os._fscodec.<locals>": {"fsdecode fsencode": _VALUE},
    "os._Environ": {
        "__getitem__ __iter__ __len__ __repr__ copy": _VALUE,
        "__setitem__ __delitem__": MODELLED,
    },
    "pathlib.PurePath": {_PURE_PATHS: _VALUE},
    "pathlib.Path": {
        "__new__ __init__ exists is_dir is_file resolve absolute stat": _VALUE,
        "read_text read_bytes": barrier("opens a file"),
        "write_text write_bytes mkdir rename replace rmdir touch unlink": OUTPUT,
    },
    "fnmatch": {"fnmatch fnmatchcase": _VALUE},
    "statistics": {
        "fmean mean pstdev pvariance stdev variance": _READS,
        "median median_high median_low": MODELLED,
    },
    "textwrap": {"dedent fill shorten wrap": _VALUE},
    "urllib.parse": {
        "quote quote_plus unquote urljoin urlparse urlsplit": _VALUE,
        "urlencode": _VALUE._replace(named={"quote_via": Use.CALL}),
    },
    "base64": {"b64decode b64encode urlsafe_b64decode urlsafe_b64encode": _VALUE},
    "random.Random": {
        "randint randrange uniform gauss seed": _CHANGES,
        "choice choices sample shuffle": MODELLED,
    },
    "enum.Enum": {"__repr__ __str__ __format__ __hash__": _VALUE},
    "enum.EnumType": {"__iter__ __getitem__ __contains__ __len__": pure()},
}
RULES = {
    f"{owner}.{name}": rule
    for owner, rows in _TABLE.items()
    for names, rule in rows.items()
    for name in names.split()
}

_NEW_PATHS = (
    "PurePath.__truediv__ PurePath.__rtruediv__ PurePath.joinpath PurePath.parent "
    "PurePath.relative_to PurePath.with_name PurePath.with_stem PurePath.with_suffix "
    "Path.absolute Path.resolve"
)
GIVE_THEIR_LIKE = frozenset([f"pathlib.{name}" for name in _NEW_PATHS.split()])
"""Methods whose result is of their receiver's class."""

RETURNS = {
    "re.compile": ("re", "Pattern"),
    "logging.getLogger": ("logging", "Logger"),
    "threading.Lock": ("_thread", "LockType"),
    "threading.RLock": ("_thread", "RLock"),
}
"""The class of what some factories give, for globals and attributes that are set from them."""


_DUCKS = (
    "builtins.dict builtins.list builtins.set collections.deque collections.OrderedDict "
    "builtins.str builtins.bytes builtins.int builtins.float re.Match re.Pattern "
    "datetime.datetime datetime.date datetime.timedelta"
)
_NATIVE_DUCKS = ("decimal.Decimal", "_hashlib.HASH", "_io.StringIO", "builtins.BaseException")
_STREAM_METHODS = "write writelines flush close read readline readlines seek truncate"
_OTHER_DUCKS = {
    **dict.fromkeys(_STREAM_METHODS.split(), _CHANGES),
    "most_common": RULES["collections.Counter.most_common"],
    "subtract": _COUNTS,
    "quantize": _VALUE,
}
_NOT_TELLING = frozenset({"now", "today", "scanner", "time", "date", "start", "end", "expand"})

GENERATOR_METHODS = words("send throw close __next__ __iter__ __enter__ __exit__")
"""Of generators, and of what `contextmanager` makes of them."""

ARITY = {
    "get": (1, 2),
    "join": (1, 1),
    "replace": (2, 3),
    "count": (1, 3),
    "index": (1, 3),
    "find": (1, 3),
    "center": (1, 2),
    "translate": (1, 1),
    **dict.fromkeys(["copy", "keys", "values", "items", "lower", "upper", "title"], (0, 0)),
}
"""Positional arguments of the builtin methods whose names are also in other use: `queue.get()`."""


def stand_in(function: Function) -> Function | Native:
    """What callers see of a function: itself, or our rule for it."""
    if function.module.is_library:
        name = f"{function.module.name.removesuffix('._local')}.{function.name}"
        if rule := _VALUE if function.module.name == "fractions" else RULES.get(name):
            return Native(name, rule, binds=not name.endswith("__new__"))
    return function


@cache
def duck(name: str, is_native: bool) -> Native | None:
    """The builtin method that a method of this name is taken to be, on an unknown class."""
    if name in _OTHER_DUCKS:
        return Native(name, _OTHER_DUCKS[name], binds=True)
    if name in _NOT_TELLING and not is_native:
        return None
    for owner in (*_DUCKS.split(), *(_NATIVE_DUCKS if is_native else ())):
        if (
            _defines(owner, name)
            and (rule := CATALOG.complete().rule_named(owner, name)) is not None
        ):
            return Native(f"{owner}.{name}", rule, binds=True)
    return None


def as_logger(receiver: str, name: str) -> Native | None:
    """The logger's method that this is, if the receiver is named like one: `self._log.info`."""
    is_logger = re.split(r"[._]", receiver.lower())[-1] in ("log", "logger")
    if is_logger and name in _LOGS.split():
        return Native(f"logging.Logger.{name}", OUTPUT, binds=True)
    return None


def _defines(owner: str, name: str) -> bool:
    """A table may have a rule for `*`, so only the class can tell which methods there are."""
    module, _, title = owner.rpartition(".")
    cls = getattr(import_library(module), title, object)
    return callable(vars(cls).get(name))
