import contextvars
import decimal
import importlib
import sys
from decimal import Decimal

import pytest
from library_checks import agrees, refusal

import sideeffect
from sideeffect.graph.diagnostics import Code

pytestmark = pytest.mark.sideeffect_allow("ContextVar('variable')")  # Each test makes its own.


def variable(*value):
    made = contextvars.ContextVar("variable")
    for item in value:
        made.set(item)
    return (made,)


def value_of(variable, *_):
    return variable.get("empty")


@pytest.mark.parametrize("first", [(), (0,)])
def test_a_variable_is_set_by_the_commit(first):
    def fn(variable):
        variable.set(1)
        variable.set([variable.get()])

    assert agrees(fn, lambda: variable(*first), value_of) == [
        "variable.set(1)",
        "variable.set([1])",
    ]


@pytest.mark.parametrize("first", [(), (0,)])
def test_a_variable_that_is_reset_has_no_effect(first):
    def fn(variable):
        token = variable.set(1)
        variable.reset(token)
        seen = variable.get(None)
        variable.reset(token) if first else None
        return seen

    if first:
        capture = sideeffect.capture(fn, *variable(0))
        assert (type(capture.exception), capture.effects) == (RuntimeError, ())
    else:
        assert agrees(fn, variable, value_of) == []


def test_tokens_that_cross_the_calls_border():
    [full], [empty] = variable(0), variable()
    full.reset(sideeffect.capture(full.set, 1).commit())
    assert full.get() == 0
    assert refusal(full.reset, full.set(2)).code is Code.OPAQUE_STORE
    assert refusal(empty.set, 1).code is Code.NOT_RESTORABLE
    assert (value_of(full), value_of(empty)) == (2, "empty")


def test_running_in_another_context():
    def fn(variable, old):
        def work(n):
            variable.set(variable.get(0) + n)

        new = contextvars.copy_context()
        new.run(work, 1)
        old.run(work, n=2)
        return new[variable], old[variable], variable.get()

    agrees(
        fn,
        lambda: (*variable(5), contextvars.Context()),
        lambda variable, old: (variable.get(), list(old.values())),
    )


def fresh_context():
    decimal.setcontext(decimal.Context(prec=5))
    return ([Decimal("1.23456789"), Decimal(3)],)


def context_now(*_):
    return repr(decimal.getcontext())


@pytest.fixture
def _own_context():
    with decimal.localcontext():
        yield


def locally(numbers):
    with decimal.localcontext(prec=2) as context:
        context.traps[decimal.Overflow] = False
        return numbers[0] / numbers[1], context.flags[decimal.Inexact]


def by_name(numbers):
    context = decimal.getcontext()
    context.prec = 3
    total = context.add(*numbers)
    context.flags[decimal.Rounded] = False
    context.traps[decimal.Inexact] = True
    return total / 7


@pytest.mark.usefixtures("_own_context")
@pytest.mark.parametrize(
    ("fn", "count"),
    [
        (lambda numbers: sum(numbers), 0),
        (lambda numbers: numbers[0] / 0, 0),
        (lambda numbers: round(numbers[0], 2) < 1.5, 0),
        (locally, 0),
        (by_name, 4),
        (lambda _: decimal.setcontext(decimal.ExtendedContext) or Decimal(1) / 3, 1),
    ],
)
def test_the_decimal_context_changes_only_at_the_commit(fn, count):
    assert len(agrees(fn, fresh_context, context_now)) == count


@pytest.mark.usefixtures("_own_context")
def test_a_new_precision_is_stale_and_a_new_flag_is_not():
    [numbers] = fresh_context()
    first, second, third = (sideeffect.capture(sum, numbers) for _ in range(3))
    assert first.commit() == second.commit()
    decimal.getcontext().prec = 9
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        third.commit()


def test_a_second_copy_of_the_decimal_module(monkeypatch):
    monkeypatch.delitem(sys.modules, "_decimal")
    copy = importlib.import_module("_decimal")
    monkeypatch.undo()
    with copy.localcontext(copy.Context(prec=3)) as context:
        capture = sideeffect.capture(lambda: copy.Decimal(1) / 3)
        assert not context.flags[copy.Inexact]
        assert (str(capture.commit()), context.flags[copy.Inexact]) == ("0.333", True)
