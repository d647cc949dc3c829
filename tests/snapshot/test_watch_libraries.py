"""Arrays, frames, tensors, images and trees are compared by content, on the real libraries."""

import io

import pytest

from sideeffect import watch, watching
from sideeffect.testing import assert_unchanged


def undone(statement, x, **names):
    """The changes that a statement makes to `x`, all of which an undo must take back."""
    with watching(x=x) as both:
        run = watch(lambda x: exec(statement, {**names, "x": x}), x)
        assert run.exception is None
        run.undo()
    assert [
        str(each) for each in both.effects if each.target.startswith("x") and not each.cache_fill
    ] == []
    assert [target for target in run.unseen if target.startswith("x")] == []
    return [
        str(each) for each in run.effects if each.target.startswith("x") and not each.cache_fill
    ]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x['a'].sum(), x['o'].copy()", []),
        ("x['a'][1, 0] = 7", ["x['a']: 1 of 4 values changed: [1, 0] nan -> 7.0"]),
        ("x['a'].flags.writeable = False", ["x['a'].flags.writeable: True -> False"]),
        ("x['a'].resize(4, refcheck=False)", ["x['a'].shape: (2, 2) -> (4,)"]),
        ("x['o'][0].append(1)", ["x['o'][0]: [] -> [1]"]),
        ("x['o'][1] = 'b'", ["x['o']: 1 of 2 values changed: [1] None -> 'b'"]),
        ("x['view'][1] = 9", ["x['view']: 1 of 3 values changed: [1] 2 -> 9"]),
        ("x['rng'].random()", ["x['rng']: drawn from or seeded"]),
    ],
)
def test_numpy(statement, expected):
    np = pytest.importorskip("numpy")
    arrays = {"a": np.array([[1, 2], [np.nan, 4]]), "o": np.array([[], None], object)}
    more = {"view": np.arange(6)[::2], "rng": np.random.default_rng(1)}
    assert undone(statement, arrays | more) == expected


def test_numpys_global_generator():
    np = pytest.importorskip("numpy")
    run = watch(np.random.rand)
    run.undo()
    assert [effect.target for effect in run.effects] == ["numpy.random.get_state()"]
    assert np.random.rand() == run.result


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x.groupby('city')['price'].sum(), x.describe(), x.loc[1], repr(x), x.city.str[0]", []),
        (
            "x.fillna({'price': 0.0}, inplace=True)",
            ["x['price']: 1 of 3 values changed: [1] nan -> 0.0"],
        ),
        ("x.loc[0, 'city'] = 'Bern'", ["x['city']: 1 of 3 values changed: [0] 'Oslo' -> 'Bern'"]),
        ("x.loc[2, 'n'] = None", ["x['n']: 1 of 3 values changed: [2] 3 -> <NA>"]),
        ("x['total'] = 1", ["x['total']: <unset> -> [1, 1, 1]"]),
        ("del x['price']", ["x['price']: [1.0, nan, 3.0] -> <unset>"]),
        ("x['n'] = x['n'].astype(float)", ["x['n']: Int64 [1, 2, 3] -> float64 [1.0, 2.0, 3.0]"]),
        (
            "x.rename(columns={'n': 'm'}, inplace=True)",
            ["x.columns: ['city', 'price', 'n', 'tags'] -> ['city', 'price', 'm', 'tags']"],
        ),
        ("x.dropna(inplace=True)", ["x.index: 3 -> 2 rows: [0, 2]"]),
        ("x.index.name = 'id'", ["x.index.name: None -> 'id'"]),
        ("x['tags'][1].append('a')", ["x['tags'].iloc[1]: [] -> ['a']"]),
        ("x.attrs['unit'] = 'EUR'", ["x._attrs['unit']: <unset> -> 'EUR'"]),
    ],
)
def test_pandas(statement, expected):
    pd = pytest.importorskip("pandas")
    columns = {"city": ["Oslo", "Rome", "Rome"], "price": [1.0, None, 3.0]}
    frame = pd.DataFrame({**columns, "n": pd.array([1, 2, 3]), "tags": [[], [], []]})
    assert undone(statement, frame) == expected


def test_a_series_of_dates_or_categories():
    pd = pytest.importorskip("pandas")
    days = pd.Series(pd.to_datetime(["2024-01-01", None]))
    (text,) = undone("x.ffill(inplace=True)", days)
    assert text == "x: 1 of 2 values changed: [1] NaT -> 2024-01-01 00:00:00"
    kinds = pd.Series(["a", "b"], dtype="category")
    assert undone("x[0] = 'b'", kinds) == ["x: 1 of 2 values changed: [0] 'a' -> 'b'"]


def test_a_torch_module_changes_its_buffers_only_in_training():
    torch = pytest.importorskip("torch")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.bn = torch.nn.BatchNorm1d(2)

        def forward(self, x):
            return self.bn(x)

    model, x = Net(), torch.tensor([[1.0, 2.0], [3.0, 5.0]])
    run = watch(lambda model, x: model(x), model, x)
    assert {effect.target for effect in run.effects} == {
        "model.bn.running_mean",
        "model.bn.running_var",
        "model.bn.num_batches_tracked",
    }
    run.undo()
    assert model.bn.running_mean.tolist() == [0, 0]
    assert assert_unchanged(model.eval(), x).shape == (2, 2)
    assert undone("x(v).sum().backward()", model, v=x) == [
        "x.bn.weight.grad: None -> <tensor float32[2]>",
        "x.bn.bias.grad: None -> <tensor float32[2]>",
    ]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x.sum(), x + 1", []),
        ("x[1] = 7", ["x: 1 of 2 values changed: [1] nan -> 7"]),
        ("x.unsqueeze_(0)", ["x: <tensor float32[2]> -> <tensor float32[1, 2]>"]),
        ("x.requires_grad_()", ["x.requires_grad: False -> True"]),
    ],
)
def test_torch(statement, expected):
    torch = pytest.importorskip("torch")
    assert undone(statement, torch.tensor([1.0, float("nan")])) == expected


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x.sort('a'), x.rechunk()", []),
        ("x[1, 'a'] = 7", ["x['a']: 1 of 2 values changed: [1] 2 -> 7"]),
        ("x.drop_in_place('b')", ["x['b']: [nan, None] -> <unset>"]),
        ("x.columns = ['a', 'c']", ["x.columns: ['a', 'b'] -> ['a', 'c']"]),
        ("x.extend(x.clone())", ["x: 2 -> 4 rows"]),
    ],
)
def test_polars(statement, expected):
    pl = pytest.importorskip("polars")
    assert undone(statement, pl.DataFrame({"a": [1, 2], "b": [float("nan"), None]})) == expected


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x.resize((2, 2)), x.tobytes()", []),
        (
            "x.putpixel((1, 2), (9, 0, 0))",
            ["x: 1 of 16 pixels changed: (1, 2) (0, 0, 0) -> (9, 0, 0)"],
        ),
        ("x.thumbnail((2, 2))", ["x.size: (4, 4) -> (2, 2)"]),
        ("x.putalpha(1)", ["x.mode: 'RGB' -> 'RGBA'"]),
    ],
)
def test_pillow(statement, expected):
    image = pytest.importorskip("PIL.Image")
    assert undone(statement, image.new("RGB", (4, 4))) == expected


def test_an_image_that_has_not_been_read_is_unseen():
    image = pytest.importorskip("PIL.Image")
    image.new("L", (2, 2)).save(file := io.BytesIO(), "PNG")
    run = watch(lambda x: x.putpixel((0, 0), 1), image.open(file))
    assert run.unseen[0] == "x"


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x.xpath('//a'), x.findall('b')", []),
        ("x[0].set('id', '2')", ["x[0].attrib['id']: '1' -> '2'"]),
        ("x[2].text = 'd'", ["x[2].text: 'c' -> 'd'"]),
        ("x.makeelement('out').append(x[0])", ["x: children [<a>, <b>, <!...>] -> [<b>, <!...>]"]),
    ],
)
def test_lxml(statement, expected):
    etree = pytest.importorskip("lxml.etree")
    root = etree.fromstring(markup := b'<r><a id="1"/>tail<b/><!--c--></r>')
    assert (undone(statement, root), etree.tostring(root)) == (expected, markup)
