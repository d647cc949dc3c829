"""How a picture sees the objects of the interpreter, and the C types of the standard library."""

from collections.abc import Iterator, Sequence
from gc import get_referents
from itertools import chain, compress
from operator import ne
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

from sideeffect.graph.preview import full_name, mro_of, preview
from sideeffect.libraries.functools.lru_state import Entry, Filler, parts_of, python_function
from sideeffect.rules import Library
from sideeffect.rules.looks import Change, Content, Look, UnseenError, drawn, named
from sideeffect.rules.names import c_base, is_c_type


def _c_class(value: object) -> Any:
    return next(base for base in mro_of(type(value)) if is_c_type(base))


def _same(then: Sequence[object], now: Sequence[object]) -> bool:
    return len(then) == len(now) and all(
        old is new or (type(old) is type(new) and type(old) in (int, str, range) and old == new)
        for old, new in zip(then, now, strict=True)
    )


# Iterators


class _Position(NamedTuple):
    """What an iterator is over, and what it would tell `pickle` of how far it has come."""

    sources: Sequence[object]
    state: tuple[object, ...]


def _position(iterator: object) -> _Position:
    _, sources, *state = _c_class(iterator).__reduce__(iterator)
    return _Position(sources, tuple(state))


def _advanced(then: _Position, now: _Position) -> Iterator[Change]:
    spent = not (then.state or now.state)  # then each look gives a new empty sequence
    if not spent and not (_same(then.sources, now.sources) and _same(then.state, now.state)):
        yield Change("", then.state, now.state, ("", "advanced"))


def _can_rewind(iterator: object, saved: _Position) -> bool:
    """One that has ended has let go of its sequence."""
    state = _position(iterator).state
    return len(saved.state) == 1 == len(state) and type(state[0]) is type(saved.state[0]) is int


_OVER_A_SEQUENCE = Content(
    _position,
    _advanced,
    lambda iterator, saved: _c_class(iterator).__setstate__(iterator, saved.state[0]),
    _can_rewind,
    held=lambda saved: saved.sources,
)


def _counter(method: str, noun: str) -> Content:
    """For a type that shows all of its state by one C method."""

    def changes(then: object, now: object) -> Iterator[Change]:
        if then != now:
            yield Change("", then, now, ("", f"{noun}: {preview(then)} -> {preview(now)}"))

    return Content(lambda target: getattr(_c_class(target), method)(target), changes)


_BY_WHAT_IS_LEFT = Look(_counter("__length_hint__", "items left"), refers=True)


class _Progress(NamedTuple):
    """Where a generator has stopped, or None if it has ended, and what it holds there."""

    offset: int | None
    held: Sequence[object]


def _progress_of(prefix: str) -> Content:
    def save(generator: Any) -> _Progress:
        if getattr(generator, f"{prefix}_running"):
            raise UnseenError
        frame = getattr(generator, f"{prefix}_frame")
        if frame is None:
            return _Progress(None, ())
        skipped = (FrameType, CodeType, FunctionType)
        inside = get_referents(generator)
        return _Progress(frame.f_lasti, [each for each in inside if type(each) not in skipped])

    def changes(then: _Progress, now: _Progress) -> Iterator[Change]:
        if then.offset != now.offset or not _same(then.held, now.held):
            yield Change("", None, None, ("", "used up" if now.offset is None else "advanced"))

    return Content(save, changes, held=lambda saved: saved.held)


# Caches and locks


class _Cached(NamedTuple):
    """The least recently used come first. `addresses` pairs them whatever their order."""

    keys: list[object]
    results: list[object]
    addresses: dict[int, int]

    def entries(self) -> list[Entry]:
        return list(zip(self.keys, self.results, strict=True))


def _cached(wrapper: object) -> _Cached:
    table, _, _, links = parts_of(wrapper)
    flat = links or list(chain.from_iterable(table.items()))
    keys, results = flat[::2], flat[1::2]
    return _Cached(keys, results, dict(zip(map(id, keys), map(id, results), strict=True)))


def _filled(then: _Cached, now: _Cached) -> Iterator[Change]:
    if then.addresses != now.addresses:
        old, new = then.entries(), now.entries()
        is_new = map(ne, map(then.addresses.get, now.addresses), now.addresses.values())
        gained = next(compress(new, is_new), None)
        example = f": {preview(gained[0])} gives {preview(gained[1])}" if gained else ""
        yield Change("", old, new, ("", f"{len(old):,} -> {len(new):,} cached results{example}"))


def _refill(wrapper: Any, saved: _Cached) -> None:
    typed = vars(wrapper)["cache_parameters"]()["typed"] if saved.keys else False
    Filler(wrapper, parts_of(wrapper), typed).rebuild(saved.entries(), 0, 0)


_LRU = Content(
    _cached,
    _filled,
    _refill,
    lambda wrapper, saved: (
        not saved.keys or python_function(parts_of(wrapper).function) is not None
    ),
    kept_in=lambda wrapper: parts_of(wrapper).table,
    size=lambda wrapper: 64 * len(parts_of(wrapper).table),
    held=lambda saved: saved.results,
    step=lambda saved, at: f"({preview(saved.keys[at]).removeprefix('(').rstrip(',)')})",
    is_cache=True,
)


def _locking(then: bool, now: bool) -> Iterator[Change]:
    if then != now:
        yield Change("", then, now, ("locked", "unlocked") if then else ("unlocked", "locked"))


_LOCK = Content(
    lambda lock: _c_class(lock).__repr__(lock).startswith("<locked"),
    _locking,
    lambda lock, locked: lock.acquire(blocking=False) if locked else lock.release(),
    lambda lock, _: full_name(type(lock)) == "_thread.lock",
    kept_in=lambda lock: lock,
)


# Streams and digests


def _stream(name: str) -> Content:
    def save(stream: Any) -> tuple[object, int] | None:
        base = c_base(stream, name)
        return None if base.closed.__get__(stream) else (base.getvalue(stream), base.tell(stream))

    def changes(then: Any, now: Any) -> Iterator[Change]:
        if then is None or now is None:
            if then is not now:
                yield Change(".closed", then is None, now is None)
        elif then[0] != now[0]:
            yield Change("", then[0], now[0])
        elif then[1] != now[1]:
            yield Change("", then[1], now[1], ("", f"position {then[1]:,} -> {now[1]:,}"))

    def put(stream: Any, saved: Any) -> None:
        base = c_base(stream, name)
        if saved is None:
            base.close(stream)
        elif type(saved[0]) is str:
            is_closed = base.closed.__get__(stream)
            newline = "\n" if is_closed else base.__getstate__(stream)[1]
            base.__init__(stream)
            base.__setstate__(stream, (saved[0], newline, saved[1], None))
        else:
            base.__init__(stream, saved[0])
            base.seek(stream, saved[1])

    return Content(save, changes, put)


def _count(counter: object) -> str:
    """Its text would show a subclass of a number by that class's own code."""
    if any(type(each) not in (int, float, type) for each in get_referents(counter)):
        raise UnseenError
    return str(c_base(counter, "itertools.count").__repr__(counter))


def _differs(then: object, now: object) -> Iterator[Change]:
    if then != now:
        yield Change("", then, now, (str(then), str(now)))


def _children(then: list[object], now: list[object]) -> Iterator[Change]:
    if not _same(then, now):
        yield Change("", then, now, ("", f"children changed: {len(then):,} -> {len(now):,}"))


_CHILDREN = Content(
    lambda element: _c_class(element).__getitem__(element, slice(None)),
    _children,
    lambda element, saved: _c_class(element).__setitem__(element, slice(None), saved),
    held=lambda saved: saved,
    step=lambda _, index: f"[{index}]",
)
_DRAWS = Content(
    lambda generator: _c_class(generator).getstate(generator),
    drawn,
    lambda generator, state: _c_class(generator).setstate(generator, state),
    kept_in=lambda generator: generator,
)
_UNCHANGING = Look()
_REFERS = Look(refers=True)
_WEAK = Look(item_holders="data", covers="_dirty_len _iterating _pending_removals")
_LOOKS = {
    **named(
        "int float complex str bytes range code getset_descriptor member_descriptor "
        "method_descriptor wrapper_descriptor classmethod_descriptor frame traceback PyCapsule "
        "moduledef",
        _UNCHANGING,
        "builtins.",
    ),
    **named(
        "method method-wrapper builtin_function_or_method builtin_method mappingproxy dict_keys "
        "dict_values dict_items odict_keys odict_values odict_items super slice instancemethod "
        "map filter zip managedbuffer",
        _REFERS,
        "builtins.",
    ),
    "builtins.enumerate": _REFERS,
    # `singledispatch` gives its function a way to its cache.
    "builtins.function": Look(
        fields="__code__ __defaults__ __kwdefaults__ __closure__", caches="_clear_cache"
    ),
    "builtins.cell": Look(fields="cell_contents"),
    "builtins.property": Look(fields="fget fset fdel"),
    **named("staticmethod classmethod", Look(fields="__func__"), "builtins."),
    "builtins.BaseException": Look(fields="args __cause__"),
    **named(
        "OSError StopIteration SystemExit ImportError AttributeError NameError SyntaxError "
        "UnicodeEncodeError UnicodeDecodeError BaseExceptionGroup",
        _UNCHANGING,
        "builtins.",
    ),
    **named(
        "list_iterator list_reverseiterator tuple_iterator str_iterator str_ascii_iterator "
        "bytes_iterator bytearray_iterator iterator reversed",
        Look(_OVER_A_SEQUENCE),
        "builtins.",
    ),
    **named(
        "range_iterator longrange_iterator set_iterator dict_keyiterator dict_valueiterator "
        "dict_itemiterator dict_reversekeyiterator dict_reversevalueiterator "
        "dict_reverseitemiterator",
        _BY_WHAT_IS_LEFT,
        "builtins.",
    ),
    "builtins.generator": Look(_progress_of("gi")),
    "builtins.coroutine": Look(_progress_of("cr")),
    "builtins.async_generator": Look(_progress_of("ag")),
    "collections._deque_iterator": _BY_WHAT_IS_LEFT,
    "collections._tuplegetter": _UNCHANGING,
    "collections.defaultdict": Look(fields="default_factory"),
    **named("UserDict UserList", Look(item_holders="data"), "collections."),
    "itertools.count": Look(Content(_count, _differs)),
    "functools.partial": Look(fields="func args keywords"),
    "functools._lru_cache_wrapper": Look(_LRU),
    "_io.StringIO": Look(_stream("_io.StringIO")),
    "_io.BytesIO": Look(_stream("_io.BytesIO")),
    **named("_thread.lock _thread.RLock", Look(_LOCK)),
    "_thread._local": _UNCHANGING,
    "_hashlib.HASH": Look(_counter("hexdigest", "digest")),
    "xml.etree.ElementTree.Element": Look(_CHILDREN, fields="tag attrib text tail"),
    "_random.Random": Look(_DRAWS),
    **named("WeakKeyDictionary WeakValueDictionary", _WEAK, "weakref."),
    "_weakrefset.WeakSet": _WEAK,
    **named("CookieJar CookiePolicy", Look(caches="_now"), "http.cookiejar."),
    "enum.Enum": Look(caches="_inverted_"),
    "pathlib.PurePath": Look(
        caches="_str _hash _pparts _cached_cparts _drv _root _tail_cached _str_normcase_cached "
        "_parts_normcase_cached _lines_cached _info"
    ),
    **named(
        "weakref.ReferenceType weakref.ProxyType weakref.CallableProxyType weakref.KeyedRef "
        "types.GenericAlias types.UnionType types.SimpleNamespace typing.* _typing.* "
        "_abc._abc_data _contextvars.ContextVar _contextvars.Token zoneinfo.ZoneInfo "
        "operator.itemgetter operator.attrgetter operator.methodcaller _json.* _csv.Dialect "
        "cython.function pybind11.function_record functools.KeyWrapper posix.DirEntry",
        _UNCHANGING,
    ),
    "_sitebuiltins._Printer": Look(caches="_Printer__lines _Printer__linecnt"),
    # These lead into all of a test run or of a notebook's kernel, which never rest.
    **named(
        "_pytest.config.Config _pytest.nodes.Node _pytest.fixtures.FixtureRequest "
        "_pytest.fixtures.FixtureManager IPython.core.interactiveshell.InteractiveShell",
        Look(closed=True),
    ),
    "_frozen_importlib.ModuleSpec": Look(covers="__dict__"),
}

LIBRARY = Library(looks=_LOOKS)
