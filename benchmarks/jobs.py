"""Everyday jobs, as multiples of a plain call."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from timing import best_times, seconds

import sideeffect


def _clean(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        row["name"] = row["name"].strip().title()
        row["email"] = row["email"].lower()
        row["age"] = 0 if row.get("age") is None else int(row["age"])


def _rows() -> list[dict[str, Any]]:
    return [
        {
            "name": f"  user {n} ",
            "email": f"U{n}@Example.org",
            "age": str(n % 90) if n % 5 else None,
        }
        for n in range(100_000)
    ]


def _document(yaml: Any) -> str:
    records = [
        {"id": n, "name": f"user {n}", "tags": ["a", "b"], "score": n / 3} for n in range(200)
    ]
    return str(yaml.safe_dump(records))


class _Account:
    def __init__(self) -> None:
        self.balance = 10**9
        self.history: list[tuple[str, int]] = []


class _Bank:
    def __init__(self) -> None:
        self.accounts = {"ann": _Account(), "bob": _Account()}
        self.transfers = 0

    def transfer(self, payer: str, payee: str, amount: int) -> int:
        source, target = self.accounts[payer], self.accounts[payee]
        if source.balance < amount:
            raise ValueError(f"{payer} has too little")
        source.balance -= amount
        target.balance += amount
        source.history.append((payee, -amount))
        target.history.append((payer, amount))
        self.transfers += 1
        return source.balance


def _under_capture(job: Callable[[Any], object], make: Callable[[], object]) -> str:
    """The plain call is short, so it takes more rounds to find its best."""
    ways = (*[job] * 5, partial(sideeffect.capture, job))
    table = [[seconds(way, (make(),)) for way in ways] for _ in range(3)]
    plain, ours = min(min(row[:-1]) for row in table), min(row[-1] for row in table)
    return f"{ours / plain:.0f} ({ours:.1f} s)"


def measure() -> Iterator[tuple[str, str]]:
    ways = (_Bank.transfer, sideeffect.atomic(_Bank.transfer))
    plain, ours = best_times(*((way, (_Bank(), "ann", "bob", 5)) for way in ways))
    yield "atomic on a small service method", f"{ours / plain:.0f} ({ours * 1e6:.0f} us)"
    yield "cleaning 100,000 dicts, under capture", _under_capture(_clean, _rows)
    if importlib.util.find_spec("yaml") is not None:
        yaml = importlib.import_module("yaml")
        figure = _under_capture(yaml.safe_load, partial(_document, yaml))
        yield "loading 200 YAML records, under capture", figure
