"""`atomic`."""

import contextlib
import inspect
import os
import traceback

import pytest

import sideeffect
from sideeffect import atomic
from sideeffect.testing import assert_effects


class Bank:
    opened = 0

    def __init__(self):
        self.money, self.log = {"a": 10, "b": 0}, []

    @atomic
    def move(self, source: str, to: str, *, amount: int = 4) -> int:
        """Move money."""
        self.log.append(amount)
        self.log.sort(key=abs)
        print("moving")
        self.money[source] -= amount
        self.money[to] += amount
        return self.money[source]

    @atomic
    def move_all(self, targets, forgiving=False):
        for to in targets:
            try:
                self.move("a", to)
            except KeyError:
                if not forgiving:
                    raise

    @atomic
    @classmethod
    def open(cls, divisor):
        cls.opened += 1
        return 1 / divisor

    @atomic
    @staticmethod
    def push(xs):
        xs.append(1)


def test_a_call_that_returns_is_committed(capsys):
    bank = Bank()
    assert bank.move("a", "b", amount=3) == 7
    assert vars(bank) == {"money": {"a": 7, "b": 3}, "log": [3]}
    assert capsys.readouterr().out == "moving\n"


def test_a_call_that_raises_changes_nothing(capsys):
    bank = Bank()
    with pytest.raises(KeyError, match="nobody") as failure:
        bank.move("a", "nobody")
    assert vars(bank) == vars(Bank())
    assert capsys.readouterr().out == ""
    assert traceback.extract_tb(failure.tb)[-1].line == "self.money[to] += amount"


def test_the_signature_is_kept():
    assert (
        str(inspect.signature(Bank().move)) == "(source: str, to: str, *, amount: int = 4) -> int"
    )
    assert (Bank.move.__qualname__, Bank.move.__doc__) == ("Bank.move", "Move money.")


def test_class_and_static_methods(monkeypatch):
    monkeypatch.setattr(Bank, "opened", 0)
    with pytest.raises(ZeroDivisionError):
        Bank.open(0)
    assert (Bank().open(1), Bank.opened) == (1, 1)
    Bank().push(xs := [])
    assert xs == [1]


def test_an_inner_call_joins_the_outer_one():
    bank = Bank()
    with pytest.raises(KeyError):
        bank.move_all(["b", "nobody"])
    assert vars(bank) == vars(Bank())
    bank.move_all(["b", "b"])
    assert bank.money == {"a": 2, "b": 8}


def test_an_inner_failure_that_is_caught_is_taken_back_alone():
    bank, expected = Bank(), Bank()
    bank.move_all(["b", "nobody"], forgiving=True)
    expected.move_all(["b"], forgiving=True)
    assert vars(bank) == vars(expected) != vars(Bank())


def test_a_failure_that_c_code_swallows_is_taken_back():
    class Lazy:
        @property
        @atomic
        def value(self):
            self.tried = True
            raise AttributeError

    capture = sideeffect.capture(hasattr, Lazy(), "value")
    assert (capture.result, capture.effects) == (False, ())


def test_a_capture_of_an_atomic_call(capsys):
    bank = Bank()
    assert assert_effects(bank.move, "a", "b", only=["self.money*", "self.log", "sys.stdout"]) == 6
    capture = sideeffect.capture(bank.move, "a", "nobody")
    assert capture.effects == ()
    with pytest.raises(KeyError):
        capture.commit()
    assert vars(bank) == vars(Bank())
    assert capsys.readouterr().out == ""


def test_a_refusal_changes_nothing_and_a_rule_defers(tmp_path):
    def make(log, count):
        log.append(1)
        os.mkfifo(str(tmp_path / "new"))
        return 1 / count

    log = []
    with pytest.raises(sideeffect.CaptureError):
        atomic(make)(log, 1)
    deferring = atomic(tracer=sideeffect.Tracer(rules={os.mkfifo: "deferred"}))(make)
    with pytest.raises(ZeroDivisionError):
        deferring(log, 0)
    assert (log, os.listdir(tmp_path)) == ([], [])
    deferring(log, 1)
    assert (log, os.listdir(tmp_path)) == ([1], ["new"])


def test_an_exception_keeps_its_context():
    @atomic
    def convert():
        try:
            {}[0]
        except KeyError:
            raise ValueError  # noqa: B904

    with pytest.raises(ValueError) as failure:
        try:
            raise OSError
        except OSError:
            convert()
    assert type(failure.value.__context__) is KeyError
    assert type(failure.value.__context__.__context__) is OSError


def generator():
    yield


async def coroutine():
    pass


async def asynchronous_generator():
    yield


@pytest.mark.parametrize("fn", [generator, asynchronous_generator])
def test_a_lazy_function_is_refused(fn):
    with pytest.raises(TypeError, match=f"{fn.__name__} cannot be atomic"):
        atomic(fn)


def test_a_lazy_function_behind_a_decorator_is_refused_when_called():
    with pytest.raises(TypeError, match="context manager"):
        atomic(contextlib.contextmanager(generator))()


@pytest.mark.parametrize("wrong", [Bank, property(len), 3])
def test_what_is_no_function_is_refused(wrong):
    with pytest.raises(TypeError, match="for a function or a method"):
        atomic(wrong)
