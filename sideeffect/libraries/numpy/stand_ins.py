"""Python that is traced in place of C code of NumPy 2.6. `convert` is its `_array_converter`."""

from typing import Any

_ABSENT = object()


def call_method(convert: Any, target: Any, name: str, /, *args: Any, **kwargs: Any) -> object:
    """`_wrapfunc`. A method that rejects these arguments counts as absent."""
    method: Any = getattr(target, name, _ABSENT)
    if method is _ABSENT:
        return call_on_array(convert, target, name, *args, **kwargs)
    try:
        return method(*args, **kwargs)
    except TypeError:
        return call_on_array(convert, target, name, *args, **kwargs)


def call_on_array(convert: Any, target: Any, name: str, /, *args: Any, **kwargs: Any) -> object:
    """`_wrapit`."""
    converted = convert(target)
    result = getattr(converted.as_arrays(subok=False)[0], name)(*args, **kwargs)
    return converted.wrap(result, to_scalar=False)


def is_of_dtype_class(cls: Any, value: object, /) -> object:
    return issubclass(type(value), cls)
