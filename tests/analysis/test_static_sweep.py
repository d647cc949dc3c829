"""Each callable that the analyser judges by a rule or a model, against real calls of it."""

import types
import warnings

import pytest
from call_forms import Sweep

import sideeffect
from sideeffect.analysis.source.entities import Class, Function
from sideeffect.analysis.source.program import Program
from sideeffect.analysis.source.values import Bound
from sideeffect.libraries import CATALOG

pytestmark = pytest.mark.sideeffect_allow("sweep._made", "sweep.space")

MODULES = (
    "array base64 binascii bisect cmath codecs collections copy csv dataclasses datetime decimal "
    "fnmatch fractions functools hashlib heapq itertools json math operator posixpath pprint re "
    "statistics struct textwrap urllib.parse zlib"
)
BUILTINS = (
    "abs all any ascii bool bytearray bytes complex dict divmod enumerate filter float format "
    "frozenset getattr hash int iter len list map max memoryview min next range repr reversed "
    "round set slice sorted str sum tuple zip"
)
RECEIVERS = (
    "[3, 1]",
    "(3, 1)",
    "{1: 2}",
    "{1: 2}.keys()",
    "{1, 2}",
    "frozenset({1})",
    "'{a}%(a)s'",
    "b'ab'",
    "bytearray(b'ab')",
    "int",
    "array.array('i', [1])",
    "collections.Counter('a')",
    "collections.OrderedDict(a=1)",
    "collections.defaultdict(list)",
    "collections.deque([1])",
    "io.BytesIO(b'ab')",
    "io.StringIO('ab')",
    "itertools.chain",
    "random.Random(1)",
    "re.compile('a')",
    "struct.Struct('i')",
)
LEFT_OUT = (
    "codecs.register codecs.register_error codecs.unregister csv.field_size_limit "
    "csv.register_dialect csv.unregister_dialect decimal.setcontext "
    "dataclasses.GenericAlias functools.GenericAlias"
)
"""They would change this process, or are only imported by the module."""
NUMPY_CALLS = (
    "np.add(x, 1, x)",
    "np.add(x, 1, out=x)",
    "np.add(x, 1, out=(x,))",
    "np.divmod(x, 2, out=(None, x))",
    "np.add.at(x, 0, 1)",
    "np.add.accumulate(x, out=(x,))",
    "np.copyto(x, 0)",
    "np.copyto(dst=x, src=0)",
    "np.putmask(x, x > 0, 0)",
    "np.concatenate([np.ones(2)], out=x)",
    "np.cumsum(np.ones(2), out=x)",
    "np.ones(2).clip(0, 1, x)",
    "np.ones(2).round(out=x)",
    "np.random.default_rng(0).random(out=x)",
    "np.random.default_rng(0).permuted(np.ones(2), out=x)",
)
"""Written out, as NumPy can crash on a mix of arguments that makes no sense."""


@pytest.fixture(scope="module")
def sweep():
    return Sweep()


def is_ruled(thing):
    program = Program(CATALOG.complete(), lambda *_: ())
    atom = program.live.value(thing, program.lost)[0]
    atom = atom.function if type(atom) is Bound else atom
    return atom.is_native if type(atom) is Class else type(atom) is not Function


def ruled_in(sweep, owner):
    thing = eval(owner, sweep.space)
    is_module = type(thing) is types.ModuleType
    names = [name for name in dir(thing) if not (is_module and name[0] == "_")]
    names = [
        n for n in names if n not in dir(object) or (n == "__init__" and type(thing) is not type)
    ]
    callees = [f"{owner}.{name}" for name in names if callable(getattr(thing, name))]
    return [c for c in callees if c not in LEFT_OUT.split() and is_ruled(eval(c, sweep.space))]


def falsely_pure(sweep, callees):
    """The calls that change something and are judged pure, and how many were judged."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        sources = [source for callee in callees for source in sweep.changing_calls(callee)]
    wrong = []
    for source in sources:
        exec(source, sweep.space)
        if sideeffect.analyze(sweep.space["swept"]).verdict == "pure":
            wrong.append(source)
    return wrong, len(sources)


@pytest.mark.parametrize("owners", [MODULES.split(), RECEIVERS], ids=["functions", "methods"])
def test_no_call_that_changes_an_argument_is_pure(sweep, owners):
    callees = [callee for owner in owners for callee in ruled_in(sweep, owner)]
    wrong, count = falsely_pure(sweep, callees)
    assert not wrong, "\n".join(wrong)
    assert count > 200


def test_nor_is_one_of_a_builtin(sweep):
    wrong, count = falsely_pure(sweep, BUILTINS.split())
    assert not wrong, "\n".join(wrong)
    assert count > 80


@pytest.mark.parametrize("call", NUMPY_CALLS)
def test_nor_is_one_of_numpy(call):
    np = pytest.importorskip("numpy")
    space, given = {"np": np}, np.array([3.0, 5.0])
    exec(f"def swept(x: np.ndarray): {call}", space)
    space["swept"](given)
    assert given.tolist() != [3.0, 5.0]
    assert sideeffect.analyze(space["swept"]).verdict != "pure"


@pytest.mark.parametrize("maker", ["default_rng(0)", "RandomState(0)"])
def test_drawing_from_a_numpy_generator_changes_it(maker):
    np = pytest.importorskip("numpy")
    space = {"np": np}
    exec(f"RNG = np.random.{maker}\nsaved, Kind = RNG.normal, type(RNG)", space)
    exec("def f(): return RNG.normal(0, 1)\ndef g(): return saved()", space)
    exec("def h(rng: Kind): return rng.normal(size=2)\ndef k(): np.random.rand()", space)
    targets = [[each.target for each in sideeffect.analyze(space[name]).effects] for name in "fgh"]
    assert targets == [["RNG"], ["RNG"], ["rng"]]
    assert sideeffect.analyze(space["k"]).verdict != "pure"
