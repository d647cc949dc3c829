"""How a picture sees pandas 2 and 3: frames and series by their labels and values."""

from collections import Counter
from collections.abc import Iterator
from sys import modules
from typing import Any

from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import DESCRIBED, full_name, instance_dict, preview
from sideeffect.libraries.numpy import looks as arrays
from sideeffect.rules.looks import (
    Change,
    Content,
    Look,
    UnseenError,
    listed,
    paired_columns,
    values_changed,
)

_COLUMN_COST = 1000
"""The bytes that take as long to compare as it takes to get at one column."""
_Label = tuple[str, int]
"""A column's label as text, and how many columns before it have the same."""


def _manager(target: object) -> Any:
    """The blocks and axes behind a frame or a series, past anything that a subclass overrides."""
    return object.__getattribute__(target, "_mgr")


def _save(target: object) -> Any:
    manager = _manager(target)
    for block in manager.blocks:
        if not full_name(type(block.values)).startswith(("numpy.", "pandas.")):
            raise UnseenError  # to copy it would run another package's code
    return manager.copy(deep=True)


def _put(target: object, saved: Any) -> None:
    """New blocks, as other frames may have come to share the present ones."""
    object.__setattr__(target, "_mgr", saved.copy(deep=True))
    object.__getattribute__(target, "__dict__").get("_item_cache", {}).clear()


def _columns(manager: Any) -> list[Any]:
    if manager.ndim == 1:
        return [manager.blocks[0].values]
    return list(map(manager.iget_values, range(len(manager.axes[0]))))


def _is_numpy(values: object) -> bool:
    return full_name(type(values)) == "numpy.ndarray"


def _differing(old: Any, new: Any) -> Any:
    """The positions at which two columns of one length and type differ."""
    if not _is_numpy(old) and _is_numpy(getattr(old, "_ndarray", None)):
        old, new = old._ndarray, new._ndarray
    if _is_numpy(old):
        if old.tobytes() == new.tobytes():  # of objects, their addresses
            return []
        return arrays.differing(arrays.save(old), arrays.save(new))
    if old.equals(new):
        return []
    numpy = modules["numpy"]
    was_missing, is_missing = (numpy.asarray(each.isna()) for each in (old, new))
    both = numpy.flatnonzero(~(was_missing | is_missing))
    unlike = was_missing != is_missing
    unlike[both] = numpy.asarray(old[both] != new[both], bool)
    return numpy.flatnonzero(unlike)


def _shown(value: Any) -> str:
    name = full_name(type(value))
    if name.startswith("pandas.") and not hasattr(type(value), "__len__"):
        return str(value)
    return preview(value.item() if name.startswith("numpy.") and not value.shape else value)


def _listed(values: Any) -> str:
    return listed(values, _shown)


def _series(values: Any, manager: Any) -> Any:
    return modules["pandas"].Series(values, manager.axes[-1], values.dtype, copy=True)


def _value_changes(step: str, old: Any, new: Any, then: Any, now: Any) -> Iterator[Change]:
    if len(old) != len(new):
        return  # which the index tells of
    if old.dtype != new.dtype or not _same_categories(old.dtype, new.dtype):
        texts = f"{old.dtype} {_listed(old)}", f"{new.dtype} {_listed(new)}"
    elif len(moved := _differing(old, new)):
        at = int(moved[0])
        first = f"[{_shown(now.axes[-1][at])}] {_shown(old[at])} -> {_shown(new[at])}"
        texts = values_changed(len(moved), len(new), "value", first)
    else:
        return
    yield Change(step, _series(old, then), _series(new, now), texts)


def _same_categories(old: Any, new: Any) -> bool:
    """Two types are equal even if their categories are in another order."""
    return old is new or old.name != "category" or bool(old.categories.equals(new.categories))


def _same_labels(old: Any, new: Any) -> bool:
    return bool(old.dtype == new.dtype and old.equals(new))


def _axis_changes(step: str, old: Any, new: Any, labels: bool = True) -> Iterator[Change]:
    if labels and not _same_labels(old, new):
        texts = _listed(old), _listed(new)
        if len(old) != len(new):
            texts = "", f"{len(old):,} -> {len(new):,} rows: {texts[1]}"
        elif old.dtype != new.dtype:
            texts = f"{old.dtype} {texts[0]}", f"{new.dtype} {texts[1]}"
        yield Change(step, old, new, texts)
    elif getattr(old, "freq", None) != getattr(new, "freq", None):
        yield Change(f"{step}.freq", old.freq, new.freq, (str(old.freq), str(new.freq)))
    if preview(list(old.names)) != preview(list(new.names)):
        if old.nlevels == new.nlevels == 1:
            yield Change(f"{step}.name", old.name, new.name)
        else:
            yield Change(f"{step}.names", list(old.names), list(new.names))


def _labels(manager: Any) -> list[_Label]:
    seen: Counter[str] = Counter()
    labels = []
    for text in map(_shown, manager.axes[0]):
        labels.append((text, seen[text]))
        seen[text] += 1
    return labels


def _frame_changes(then: Any, now: Any) -> Iterator[Change]:
    yield from _axis_changes(".index", then.axes[1], now.axes[1])
    olds, news = (dict(zip(_labels(each), _columns(each), strict=True)) for each in (then, now))
    relabelled, columns = paired_columns(
        olds, news, lambda old, new: any(_value_changes("", old, new, then, now))
    )
    is_retyped = list(olds) == list(news) and then.axes[0].dtype != now.axes[0].dtype
    yield from _axis_changes(".columns", then.axes[0], now.axes[0], relabelled or is_retyped)
    for (label, _), old, new in columns:
        step = f"[{label}]"
        if old is MISSING:
            yield Change(step, old, _series(new, now), (preview(old), _listed(new)))
        elif new is MISSING:
            yield Change(step, _series(old, then), new, (_listed(old), preview(new)))
        else:
            yield from _value_changes(step, old, new, then, now)


def _series_changes(then: Any, now: Any) -> Iterator[Change]:
    yield from _axis_changes(".index", then.axes[0], now.axes[0])
    yield from _value_changes("", _columns(then)[0], _columns(now)[0], then, now)


def _changes(then: Any, now: Any) -> Iterator[Change]:
    return _series_changes(then, now) if then.ndim == 1 else _frame_changes(then, now)


def _of_objects(manager: Any) -> list[tuple[int, Any]]:
    """The columns whose cells may be lists and the like, each with its position."""
    columns = enumerate(_columns(manager))
    return [
        (at, values) for at, values in columns if _is_numpy(values) and values.dtype.kind == "O"
    ]


def _cell(manager: Any, index: int) -> str:
    column, row = divmod(index, len(manager.axes[-1]))
    if manager.ndim == 1:
        return f".iloc[{row}]"
    return f"[{_shown(manager.axes[0][_of_objects(manager)[column][0]])}].iloc[{row}]"


def _size(target: object) -> int:
    manager = _manager(target)
    width = len(manager.axes[0]) if manager.ndim == 2 else 1
    return _COLUMN_COST * width + 8 * width * len(manager.axes[-1])


def _length(index: object) -> int:
    """From its parts: a preview is made during a trace too, where pandas' code must not run."""
    space = instance_dict(index) or {}
    if "_range" in space:
        return len(space["_range"])
    values = list.__getitem__(space["_codes"], 0) if "_codes" in space else space["_data"]
    inner = instance_dict(values) or {}
    values = inner.get("_pa_array", inner.get("_data", values))
    return len(values if _is_numpy(values) or "_pa_array" in inner else values._ndarray)


def _outline(target: object) -> str:
    *columns, rows = map(_length, _manager(target).axes)
    return " x ".join(f"{count:,}" for count in (rows, *columns))


DESCRIBED["pandas.core.generic.NDFrame"] = _outline

_FRAME = Content(
    _save,
    _changes,
    _put,
    matches=lambda target, saved: not any(_changes(saved, _manager(target))),
    size=_size,
    held=lambda saved: [cell for _, values in _of_objects(saved) for cell in values.tolist()],
    step=_cell,
)

CONTENTS = {
    "pandas.core.generic.NDFrame": Look(
        _FRAME, covers="_mgr _item_cache _cacher _is_copy _cache str dt cat plot sparse"
    ),
    "pandas.Timedelta": Look(caches="_days _seconds _microseconds"),
    "pandas.core.base.PandasObject": Look(caches="_cache"),
}
