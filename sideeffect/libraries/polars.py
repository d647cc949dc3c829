"""polars, as a picture sees it: frames and series by their names and values.

A clone shares its memory and copies on write, so to save one costs nothing.
"""

from collections.abc import Iterator
from sys import modules
from typing import Any

from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import preview
from sideeffect.rules import Library
from sideeffect.rules.looks import (
    Change,
    Content,
    Look,
    UnseenError,
    listed,
    paired_columns,
    values_changed,
)


def _frame(target: object) -> Any:
    inner = object.__getattribute__(target, "_df").clone()
    frame = modules["polars"].DataFrame._from_pydf(inner)
    if modules["polars"].Object in frame.dtypes:
        raise UnseenError  # to compare them would run their own code
    return frame


def _series(target: object) -> Any:
    series = modules["polars"].Series._from_pyseries(object.__getattribute__(target, "_s").clone())
    if series.dtype == modules["polars"].Object:
        raise UnseenError
    return series


def _listed(series: Any) -> str:
    return listed(series, preview)


def _value_changes(step: str, old: Any, new: Any) -> Iterator[Change]:
    if old.dtype != new.dtype:
        yield Change(step, old, new, (f"{old.dtype} {_listed(old)}", f"{new.dtype} {_listed(new)}"))
    elif len(old) != len(new):
        yield Change(step, old, new, ("", f"{len(old):,} -> {len(new):,} values"))
    elif not old.equals(new):
        moved = old.ne_missing(new).arg_true()
        at = moved[0]
        then, now = (preview(each.slice(at, 1).to_list()[0]) for each in (old, new))
        texts = values_changed(len(moved), len(new), "value", f"[{at}] {then} -> {now}")
        yield Change(step, old, new, texts)


def _series_changes(then: Any, now: Any) -> Iterator[Change]:
    if then.name != now.name:
        yield Change(".name", then.name, now.name)
    yield from _value_changes("", then, now)


def _frame_changes(then: Any, now: Any) -> Iterator[Change]:
    olds, news = (dict(zip(f.columns, f.get_columns(), strict=True)) for f in (then, now))
    relabelled, columns = paired_columns(olds, news, lambda *pair: any(_value_changes("", *pair)))
    if relabelled:
        yield Change(".columns", then.columns, now.columns)
    if then.height != now.height:
        yield Change("", then, now, ("", f"{then.height:,} -> {now.height:,} rows"))
    for name, old, new in columns:
        step = f"[{name!r}]"
        if old is MISSING or new is MISSING:
            was, is_now = (
                preview(each) if each is MISSING else _listed(each) for each in (old, new)
            )
            yield Change(step, old, new, (was, is_now))
        elif then.height == now.height:
            yield from _value_changes(step, old, new)


def _look(field: str, save: Any, changes: Any) -> Look:
    def put(target: object, saved: Any) -> None:
        object.__setattr__(target, field, getattr(saved, field).clone())

    def size(target: object) -> int:
        return int(object.__getattribute__(target, field).estimated_size())

    return Look(Content(save, changes, put, size=size), covers=field)


LIBRARY = Library(
    looks={
        "polars.dataframe.frame.DataFrame": _look("_df", _frame, _frame_changes),
        "polars.series.series.Series": _look("_s", _series, _series_changes),
        # A plan and an expression never change: each method makes a new one.
        "polars.lazyframe.frame.LazyFrame": Look(covers="_ldf"),
        "polars.expr.expr.Expr": Look(covers="_pyexpr"),
    }
)
