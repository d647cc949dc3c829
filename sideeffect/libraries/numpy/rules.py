"""What NumPy's C callables do."""

from functools import cache

from sideeffect.graph.preview import ATOM_IDS, full_name, mro_of
from sideeffect.rules import Action, Fact, Result, Rule, Use
from sideeffect.rules.choosers import at
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, Table, barrier
from sideeffect.rules.vocabulary import (
    ARITHMETIC,
    BITWISE,
    BUFFER,
    CALL,
    CONSUME,
    CONVERSIONS,
    HOLDS,
    IGNORES,
    IMPORTS,
    ITERATOR,
    KEEP,
    MEASURES,
    PEEK,
    READ,
    SHOW,
    VIEWS,
    WRITE,
    alike,
)

UFUNC = "numpy.ufunc"
DISPATCHER = "numpy._ArrayFunctionDispatcher"
MULTIARRAY = "numpy._core._multiarray_umath"

# Reductions, printing and the parsing of dtypes are finished in NumPy's own Python code.
_NUMPY = ("numpy._core*", "numpy.core*", "numpy.exceptions", "contextlib", "ast", *IMPORTS)


def _reads(*uses: Use, result: Result = Result.ANY, **named: Use) -> Rule:
    """By default the result may be a view, or hold the objects of an array of objects."""
    return Rule(Action.PURE, uses, READ, named, result, _NUMPY)


def _writes(*uses: Use, **named: Use) -> Rule:
    return Rule(Action.MUTATES, uses or (WRITE,), READ, named, Result.ANY, _NUMPY)


def _out(position: int) -> Rule:
    """Writes only to `out`, which may be given by keyword or at this position."""
    return _writes(*[READ] * position, WRITE, out=WRITE)


def _converts_as_it_goes(source: object) -> bool:
    """Whether storing it can fail at one item, with those before it already written."""
    names = {*map(full_name, mro_of(type(source)))}
    if "numpy.ndarray" in names:
        return c_base(source, "numpy.ndarray").dtype.__get__(source).kind in "OSTUV"
    return id(type(source)) not in ATOM_IDS and "numpy.generic" not in names


_STORES = _writes().that(Fact.ATOMIC).unless(at(2, _converts_as_it_goes), _writes())
_VALUE = _reads(result=Result.VALUE)
_NEW = _reads(result=Result.CONTAINER)
PRINTS = _reads(SHOW, result=Result.VALUE)
_FILE = barrier("uses a file")
_SETTINGS = barrier("changes NumPy's own settings")
_COMPARISONS = "__eq__ __ne__ __lt__ __le__ __gt__ __ge__"
_OPERATORS = f"{ARITHMETIC} {BITWISE} {_COMPARISONS} __matmul__ __rmatmul__"
_METHODS = {
    _OPERATORS: _NEW,
    f"{CONVERSIONS} __bool__ tobytes tostring": _VALUE,
    "__repr__ __str__ __format__": PRINTS,
    "argsort argpartition copy flatten nonzero repeat searchsorted tolist __copy__ __reduce__ "
    "__reduce_ex__": _NEW,
    "astype ravel reshape __array__ __array_wrap__ __array_prepare__": _reads(),
    "__getitem__ item diagonal getfield newbyteorder squeeze swapaxes to_device transpose view "
    "__array_namespace__ __array_finalize__ __dlpack__ __dlpack_device__": _reads(PEEK),
    "dumps": _VALUE,
    "__deepcopy__": _reads(READ, PEEK),  # Python code copies the items of an array of objects.
    "conj conjugate": _out(1),
    "argmax argmin max min ptp round dot": _out(2),
    "all any": _writes(READ, READ, WRITE, WRITE, out=WRITE),  # Before 2.6, `dtype` is second.
    "clip compress cumprod cumsum mean prod std sum take var": _out(3),
    "trace": _out(5),
    "choose": _writes(READ, out=WRITE),  # Every positional argument is a choice.
    "byteswap": _writes(),
    "fill itemset put setfield __setstate__": _writes(),
    "resize setflags _set_dtype _set_shape": _writes().that(Fact.RESHAPES),
    "__setitem__ __delitem__": _STORES,
    "sort partition": _writes(Use.REORDER),
    "dump tofile": _FILE,
    **BUFFER,
}
_SCALAR = {
    **_METHODS,
    "__new__": _reads(KEEP),
    "as_integer_ratio bit_count is_integer __len__": _VALUE,
}
_KINDS = (
    "Bool Int8 Int16 Int32 Int64 LongLong UInt8 UInt16 UInt32 UInt64 ULongLong Float16 Float32 "
    "Float64 LongDouble Complex64 Complex128 CLongDouble DateTime64 TimeDelta64 Bytes Str String "
    "Void Object"
)
_DTYPE = {
    "__new__": _reads(KEEP),
    "__getitem__ __len__ __mul__ __rmul__ newbyteorder __reduce__": _VALUE,
    f"{_COMPARISONS} __repr__ __str__": PRINTS,
    "__setstate__": _writes(),
}
_RANDOM = ("numpy*", "abc", "contextlib", "random", *IMPORTS)
_SEEDS = Rule(Action.OBSERVES, trusts=_RANDOM)
_DRAWS = Rule(Action.MUTATES, (WRITE,), named={"out": WRITE}, trusts=_RANDOM)
_SHUFFLES = _DRAWS._replace(uses=(WRITE, WRITE), named={"x": WRITE, "out": WRITE})
_DISTRIBUTIONS = (
    "beta binomial bytes chisquare choice dirichlet exponential f gamma geometric gumbel "
    "hypergeometric laplace logistic lognormal logseries multinomial multivariate_normal "
    "negative_binomial noncentral_chisquare noncentral_f normal pareto permutation poisson power "
    "rayleigh standard_cauchy standard_t triangular uniform vonmises wald weibull zipf"
)
_SEEDED = {"__new__": HOLDS, "__init__": _DRAWS, "__getstate__ __reduce__": _SEEDS, "*": _SETTINGS}


@cache
def ufunc_rule(inputs: int, outputs: int) -> Rule:
    """An output may be absent or None, and `out=` may be a tuple of them."""
    return _writes(*[READ] * inputs, *[WRITE] * outputs, out=WRITE)


RULES: Table = {
    "numpy.random": {"default_rng": _SEEDS, "seed ranf sample": MODELLED},
    "numpy.random.Generator": {
        **_SEEDED,
        f"{_DISTRIBUTIONS} integers multivariate_hypergeometric permuted": _DRAWS,
        "random standard_normal": _DRAWS._replace(uses=(WRITE, READ, READ, WRITE)),
        "standard_exponential standard_gamma": _DRAWS._replace(uses=(WRITE, *[READ] * 3, WRITE)),
        "shuffle": _SHUFFLES,
    },
    "numpy.random.RandomState": {
        **_SEEDED,
        f"{_DISTRIBUTIONS} rand randint randn random random_sample seed set_state "
        "standard_exponential standard_gamma standard_normal tomaxint": _DRAWS,
        "get_state": _SEEDS,
        "shuffle": _SHUFFLES,
    },
    **alike("MT19937 PCG64 PCG64DXSM Philox SFC64 SeedSequence", _SEEDED, "numpy.random."),
    "numpy.ndarray": {
        **_METHODS,
        "__new__": _reads(KEEP),
        "__len__": MEASURES,
        "__iter__": VIEWS,
        "__contains__": _VALUE,
        "__iadd__ __isub__ __imul__ __itruediv__ __ifloordiv__ __imod__ __ipow__ __imatmul__ "
        "__iand__ __ior__ __ixor__ __ilshift__ __irshift__": _writes(),
        "__array_function__ __array_ufunc__": barrier("calls what it is given"),
    },
    **alike(
        "generic number integer signedinteger unsignedinteger inexact floating complexfloating "
        "flexible character bool int8 int16 int32 int64 longlong intc uint8 uint16 uint32 uint64 "
        "ulonglong uintc float16 float32 float64 longdouble complex64 complex128 clongdouble "
        "datetime64 timedelta64 bytes_ str_",
        _SCALAR,
        "numpy.",
    ),
    "numpy.void": _SCALAR,
    "numpy.fft._pocketfft_internal": {"execute": _NEW},
    "numpy.dtype": _DTYPE,
    "numpy._DTypeMeta": {
        "__instancecheck__": MODELLED,
        "__subclasscheck__": IGNORES,
        "*": _SETTINGS,
    },
    **{f"numpy.dtypes.{kind}DType": _DTYPE for kind in _KINDS.split()},
    "numpy.flatiter": {
        **ITERATOR,
        "__len__": IGNORES,
        "copy __array__ __getitem__": _reads(PEEK),
        "__setitem__ __delitem__": _STORES,
    },
    "numpy.broadcast": {**ITERATOR, "__new__": _reads(KEEP), "reset": _writes()},
    # Its model admits only an iterator that reads.
    "numpy.nditer": {
        "__new__": HOLDS,
        "__init__": _reads(KEEP),
        "__iter__ __enter__ __len__ __getitem__": _reads(KEEP),
        "__next__ iternext reset close __exit__": _writes(),
        "*": barrier("can write to arrays through buffers of its own"),
    },
    "numpy.busdaycalendar": {"__new__": HOLDS, "__init__": _writes()},
    "numpy._core.multiarray.flagsobj": {
        "__new__": HOLDS,
        "__getitem__": MEASURES,
        "__setitem__ __delitem__": barrier("changes the flags of an array"),
    },
    f"{MULTIARRAY}._array_converter": {
        "__new__": _reads(KEEP),
        "as_arrays result_type wrap __getitem__ __len__": _reads(),
    },
    DISPATCHER: {"__new__ __reduce__": HOLDS},
    UFUNC: {
        "at": _writes(KEEP, WRITE),
        "reduce accumulate": _writes(KEEP, READ, READ, READ, WRITE, out=WRITE),
        "reduceat": _writes(KEEP, READ, READ, READ, READ, WRITE, out=WRITE),
        "outer": _writes(KEEP, out=WRITE),
        "resolve_dtypes": _VALUE,
        "_get_strided_loop _resolve_dtypes_and_context": barrier("hands out raw memory"),
    },
    MULTIARRAY: {
        "array asarray asanyarray ascontiguousarray asfortranarray frombuffer scalar "
        "_discover_array_parameters _get_implementing_args": _reads(),
        "arange zeros fromstring bincount can_cast compare_chararrays correlate correlate2 "
        "count_nonzero datetime_as_string datetime_data dragon4_positional dragon4_scientific "
        "format_longfloat interp interp_complex lexsort min_scalar_type normalize_axis_index "
        "packbits unpackbits promote_types ravel_multi_index unravel_index result_type "
        "get_handler_name get_handler_version _get_ndarray_c_version _monotonicity "
        "_finfo_get_realdtype _is_view_safe_cast issubdtype": _VALUE,
        "empty empty_like _reconstruct": _VALUE,
        "may_share_memory shares_memory": _reads(PEEK, PEEK, result=Result.VALUE),
        "inner vdot where _unique_hash _vec_string fastCopyAndTranspose": _NEW,
        "fromiter": _reads(CONSUME, iter=CONSUME, result=Result.CONTAINER),
        "frompyfunc": _reads(CALL, result=Result.CONTAINER),
        "concatenate dot": _out(2),
        "is_busday": _out(4),
        "busday_count": _out(5),
        "busday_offset": _out(6),
        "c_einsum": _writes(READ, out=WRITE),
        "copyto": _writes(WRITE, dst=WRITE),
        "putmask": _writes(WRITE, a=WRITE),
        "_place": _writes(WRITE, input=WRITE),
        "_populate_finfo_constants": _writes(),
        "_make_extobj": Rule(Action.OBSERVES, named={"call": KEEP}),
        "_get_extobj_dict geterrobj _get_promotion_state": Rule(Action.OBSERVES),
        "seterrobj _wrapfunc _wrapit": MODELLED,
        "fromfile _load_from_filelike": _FILE,
        "from_dlpack nested_iters": barrier("shares memory in a way that cannot be followed"),
        "_set_madvise_hugepage _set_numpy_warn_if_no_mem_policy _set_promotion_state "
        "set_datetimeparse_function set_legacy_print_mode set_numeric_ops set_string_function "
        "set_typeDict add_docstring _add_newdoc_ufunc": _SETTINGS,
        "*": barrier("reaches into NumPy's own state"),
    },
}
