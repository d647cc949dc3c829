"""`assert_pure` and `assert_effects`."""

import asyncio
import contextlib
import functools
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sideeffect
from sideeffect.testing import assert_effects, assert_pure


class Store:
    def __init__(self):
        self.cache, self.rows, self.hits = {}, [0], 0

    def get(self, key):
        self.cache[key] = self.rows[0] = 1
        self.hits += 1
        return key

    def stream(self):
        yield 1
        self.hits += 1

    __call__ = stream


def test_a_pure_call_gives_its_result():
    assert assert_pure(sorted, [1, 2], reverse=True) == [2, 1]


def test_only_the_offending_effects_are_listed():
    store = Store()
    with pytest.raises(AssertionError) as failure:
        assert_effects(store.get, "k", only=["self.cache*", "self.rows[0]"])
    head, _, row = str(failure.value).splitlines()
    assert head == "get has 1 effect outside ['self.cache*', 'self.rows[0]']"
    assert row.startswith("3 ") and row.endswith("self.hits  0 -> 1")
    assert vars(store) == vars(Store())


@pytest.mark.parametrize("only", [["self.*"], "*", ("self.cache['k']", "*[*]", "self.hits")])
def test_allowed_effects(only):
    assert assert_effects(Store().get, "k", only=only) == "k"


@pytest.mark.parametrize("only", [[], ["self"], ["self.cache", "self.rows", "self.hits"]])
def test_a_pattern_matches_the_whole_target(only):
    with pytest.raises(AssertionError):
        assert_effects(Store().get, "k", only=only)


@pytest.mark.parametrize("options", [{"only": None}, {"only": [1]}, {"only": [], "tracer": 1}])
def test_bad_options(options):
    with pytest.raises(TypeError, match=r"only takes|must be a sideeffect\.Tracer"):
        assert_effects(len, [], **options)


def test_output_is_an_effect(capsys):
    with pytest.raises(AssertionError, match=r"sys\.stdout"):
        assert_pure(print, "x")
    assert capsys.readouterr().out == ""


def test_a_refusal_is_a_failure(tmp_path):
    def make():
        os.mkfifo(tmp_path / "new")

    with pytest.raises(AssertionError, match=r"(?s)cannot be known.*BARRIER"):
        assert_effects(make, only=["*"])
    assert_effects(make, only=["*"], tracer=sideeffect.Tracer(rules={os.mkfifo: "deferred"}))
    assert not (tmp_path / "new").exists()


def test_a_call_that_raises():
    def take(xs, index):
        xs.extend(xs[:index])
        raise KeyError(index)

    with pytest.raises(TypeError, match="missing"):
        assert_pure(take)
    with pytest.raises(KeyError):
        assert_effects(take, [1], 1, only=["xs"])
    with pytest.raises(AssertionError, match=r"then it raised KeyError\(1\)") as failure:
        assert_pure(take, [1], 1)
    assert type(failure.value.__cause__) is KeyError


def generator(xs):
    yield 1
    xs.append(1)


async def coroutine(xs):
    await asyncio.sleep(0)
    xs.append(1)
    return [1]


async def asynchronous_generator(xs):
    yield 1
    xs.append(1)


@contextlib.contextmanager
def manager(xs):
    yield [1]
    xs.append(1)


@contextlib.asynccontextmanager
async def asynchronous_manager(xs):
    yield [1]
    xs.append(1)


def expression(xs):
    return (xs.append(n) or n for n in [1])


def mapping(xs):
    return map(lambda n: xs.append(n) or n, [1])


@pytest.mark.parametrize(
    "fn",
    [
        generator,
        coroutine,
        asynchronous_generator,
        manager,
        asynchronous_manager,
        expression,
        mapping,
    ],
)
def test_a_lazy_body_does_not_pass_unseen(fn):
    xs = []
    with pytest.raises(AssertionError, match=rf"(?s){fn.__name__} is not pure.*xs\.append\(1\)"):
        assert_pure(fn, xs)
    assert assert_effects(fn, xs, only=["xs"]) == [1]
    assert xs == []


@pytest.mark.parametrize("fn", [Store().stream, Store(), functools.partial(Store.stream, Store())])
def test_a_bound_generator_keeps_its_names(fn):
    assert assert_effects(fn, only=["self.hits"]) == [1]


def test_an_endless_generator_fails_with_a_hint():
    def naturals():
        yield from itertools.count()

    with pytest.raises(AssertionError, match="endless"):
        assert_pure(naturals, tracer=sideeffect.Tracer(limits=sideeffect.Limits(steps=1000)))
    assert assert_pure(lambda: itertools.islice(naturals(), 2)) == [0, 1]


def test_a_refusal_in_a_generator_names_only_the_users_file():
    def remove():
        yield os.system("true")

    with pytest.raises(AssertionError) as failure:
        assert_pure(remove)
    assert set(re.findall(r"\w+\.py", str(failure.value))) == {"test_assertions.py"}


def test_a_coroutine_that_waits_is_a_failure():
    class Pending:
        def __await__(self):
            yield self

    async def wait():
        await Pending()

    with pytest.raises(AssertionError, match="event loop"):
        assert_pure(wait)


def test_a_first_import_is_let_pass(tmp_path, monkeypatch):
    (tmp_path / "freshly_imported.py").write_text("N = 3")
    monkeypatch.syspath_prepend(tmp_path)

    def load():
        import freshly_imported

        return freshly_imported.N

    assert assert_pure(load) == 3
    del sys.modules["freshly_imported"]


@given(st.lists(st.integers(), min_size=1))
def test_inside_given(xs):
    def median(xs):
        xs.sort()
        return xs[len(xs) // 2]

    before = xs.copy()
    assert assert_effects(median, xs, only=["xs"]) == assert_pure(lambda: median(xs[:]))
    assert xs == before


def test_pytest_shows_no_frame_of_ours(tmp_path):
    (tmp_path / "test_user.py").write_text(
        "from sideeffect.testing import assert_pure\n"
        "def test_effect(): assert_pure(lambda xs: xs.append(7), [])\n"
        "def test_error(): assert_pure(lambda: 1 / 0)\n"
    )
    root = Path(sideeffect.__file__).parent.parent
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--tb=short", "-p", "no:hypothesispytest"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(root)},
        capture_output=True,
        text=True,
    )
    assert "2 failed" in done.stdout and "xs.append(7)" in done.stdout
    frames = [line for line in done.stdout.splitlines() if ": in " in line]
    assert frames and all(line.startswith("test_user.py") for line in frames), done.stdout


def test_a_callable_that_returns_nothing_new_is_asked_for_no_attribute():
    asked = []

    class Proxy:
        def __getattr__(self, name):
            asked.append(name)
            raise AttributeError(name)

        def __call__(self):
            return None

    assert assert_pure(Proxy()) is None
    assert asked == []
