"""Dry runs of pandas."""

import io
import warnings

import pytest
from contained_checks import as_watched, holds
from library_checks import refusal

import sideeffect

pd = pytest.importorskip("pandas")
np = pytest.importorskip("numpy")


def frame():
    data = {"city": ["Oslo", "Rome", "Rome"], "price": [1.0, None, 3.0], "n": [1, 2, 3]}
    return (pd.DataFrame(data),)


def shown(*values):
    return [(value.to_csv(), str(value.dtypes)) for value in values]


def add_column(df):
    df["total"] = df["price"] * df["n"]


def set_cell(df):
    df.loc[0, "n"] = 7


def fill(df):
    df.fillna({"price": 0.0}, inplace=True)


def rename(df):
    df.columns = [name.upper() for name in df.columns]


def replace_index(df):
    df.index = df["n"]


def drop_column(df):
    del df["city"]


def add_row(df):
    df.loc[3] = ["Bern", 2.0, 4]


@pytest.mark.parametrize(
    "change", [add_column, set_cell, fill, rename, replace_index, drop_column, add_row]
)
def test_a_change_to_a_frame(change):
    holds(change, frame, shown)
    assert as_watched(change, frame)


@pytest.mark.parametrize(
    "read",
    [
        lambda df: df.groupby("city")["n"].sum(),
        lambda df: df.iloc[:2].assign(n=0).sort_values("price"),
        lambda df: df["city"].map(str.upper).astype("category"),
        lambda df: pd.Series(
            [df.assign(day=pd.Timestamp(0), n=df["n"].astype("Int8")).to_json(date_format="iso")]
        ),
        lambda df: pd.Series([repr(df)]),
        lambda df: df.merge(df, on="n", how="right", sort=True),
        lambda df: np.isnan(df["price"].astype("Float64")),
        lambda df: df["n"].rolling(2).mean(),
        lambda df: df.set_index(pd.date_range("2024-01-31", periods=3, freq="ME")),
        lambda df: pd.read_csv(io.StringIO(df.to_csv())),
    ],
)
def test_what_only_reads_has_no_effect(read):
    assert holds(lambda df: shown(read(df)), frame, shown) == []


def test_each_change_is_listed_at_its_own_line():
    def steps(df):
        df["total"] = 0
        df.loc[1, "total"] = 5
        df.index.name = "row"

    effects = sideeffect.capture(steps, *frame()).effects
    first = steps.__code__.co_firstlineno
    assert [(effect.target, effect.location.line - first) for effect in effects] == [
        ("df['total']", 1),
        ("df['total']", 2),
        ("df.index.name", 3),
    ]


def test_the_effects_of_a_mapped_function_are_listed():
    seen = []
    capture = sideeffect.capture(lambda df: df["n"].map(lambda n: seen.append(n)), *frame())
    assert (seen, len(capture.effects)) == ([], 3)
    capture.commit()
    assert seen == [1, 2, 3]


def test_looking_at_a_frame_makes_nothing_stale():
    (df,), (expected,) = frame(), frame()
    capture = sideeffect.capture(add_column, df)
    str(df), df.dtypes
    capture.commit()
    add_column(expected)
    assert shown(df, df["total"]) == shown(expected, expected["total"])
    capture.undo()
    assert shown(df, df["n"]) == shown(*frame(), frame()[0]["n"])


def test_a_view_taken_since_makes_a_write_in_place_stale():
    (df,) = frame()
    capture = sideeffect.capture(set_cell, df)
    column = df["n"]
    with pytest.raises(sideeffect.CaptureError, match="STALE"):
        capture.commit()
    assert column.tolist() == [1, 2, 3]


@pytest.mark.parametrize("keeps", [False, True])
def test_copy_on_write_copies_just_when_it_would(keeps):
    def write(values):
        df = pd.DataFrame(values, copy=False)
        column = df[0]
        if not keeps:
            del column
        df.iloc[0, 0] = 9.0
        return df[0].tolist(), column.tolist() if keeps else None

    assert bool(holds(write, lambda: (np.zeros((2, 2)),))) is not keeps


def test_a_write_to_the_result_of_a_dry_run_leaves_the_frame_alone():
    (df,) = frame()
    column = sideeffect.capture(lambda: df["n"]).result
    column.iloc[0] = 9
    assert df["n"].tolist() == [1, 2, 3]


def test_a_chained_assignment_warns_and_no_other_does():
    def chained(df):
        df["n"][0] = 5
        column = df["n"]
        column[0] = 6

    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        sideeffect.capture(chained, *frame()).commit()
    line = chained.__code__.co_firstlineno + 1
    assert [(w.category, w.lineno) for w in warned] == [(pd.errors.ChainedAssignmentError, line)]


def test_csv_files_are_read_and_written_at_the_commit(tmp_path):
    source, target = tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text("a,b\n1,x\n2,y\n")

    def double():
        df = pd.read_csv(source)
        df.assign(a=df["a"] * 2).to_csv(target, index=False)
        return pd.read_csv(target)["a"].tolist()

    capture = sideeffect.capture(double)
    assert (capture.result, target.exists()) == ([2, 4], False)
    capture.commit()
    assert target.read_text() == "a,b\n2,x\n4,y\n"
    capture.undo()
    assert not target.exists()


def test_a_file_that_the_caller_opened_is_not_read(tmp_path):
    (path := tmp_path / "in.csv").write_text("a\n1\n")
    with path.open() as file:
        assert "TextIOWrapper" in refusal(pd.read_csv, file).message
        assert file.tell() == 0


def test_another_release_is_refused_unless_the_user_vouches_for_it(monkeypatch):
    monkeypatch.setattr(pd, "__version__", "9.0.0")
    found = refusal(add_column, *frame())
    assert "this is pandas 9.0.0" in found.message
    assert 'Tracer(rules={"pandas": "contained"})' in found.hint
    tracer = sideeffect.Tracer(rules={"pandas": "contained"})
    assert [effect.target for effect in tracer.capture(add_column, *frame()).effects] == [
        "df['total']"
    ]
