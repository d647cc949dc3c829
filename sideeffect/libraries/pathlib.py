"""`pathlib`, with `fnmatch`, `glob`, `shutil` and `tempfile`."""

from sideeffect.graph.nodes import Node
from sideeffect.graph.preview import full_name
from sideeffect.rules import Args, Context, Kwargs, Library, Models, Static, Use
from sideeffect.rules.helpers import quiet
from sideeffect.rules.rule import OBSERVES, OUTPUT, VALUE
from sideeffect.rules.vocabulary import builds

models = Models()
_FILL_SLOTS = (
    "__str__ __hash__ parts drive root _tail _cparts _raw_path _load_parts _str_normcase "
    "_parts_normcase _lines"
)


@models.override("pathlib pathlib._local", " ".join(f"PurePath.{n}" for n in _FILL_SLOTS.split()))
def _fill_slots(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """A path never changes, but works out its parts on first use. Printing it between a dry run
    and its commit must not make that stale."""
    if not args or not cx.is_old(args[0].value):
        return None
    if full_name(cx.type_of(args[0])).startswith("pathlib."):  # a subclass may have other slots
        cx.log_as_cache(args[0])
    return quiet(cx, function, args, kwargs)


_NEW_PATHS = "__truediv__ __rtruediv__ joinpath parent relative_to with_name with_stem with_suffix"

_STATIC = Static(
    rules={
        "pathlib.PurePath": {
            _NEW_PATHS: VALUE,
            "__new__ __init__ __bytes__ __str__ __repr__ __fspath__ __hash__ __eq__ __lt__ __le__ "
            "__gt__ __ge__ as_posix is_absolute is_relative_to match name parents parts stem "
            "suffix suffixes": VALUE,
        },
        "pathlib.Path": {
            "__new__ __init__ exists is_dir is_file resolve absolute stat": VALUE,
            "cwd expanduser glob home is_symlink iterdir readlink rglob": OBSERVES,
            "read_text read_bytes write_text write_bytes mkdir rename replace rmdir touch "
            "unlink": OUTPUT,
        },
        "glob": {"glob iglob": OBSERVES},
        "shutil": {
            "get_terminal_size which": OBSERVES,
            "copy copy2 copyfile copymode copystat copytree move rmtree": OUTPUT._replace(
                named=dict.fromkeys(("copy_function", "ignore", "onerror", "onexc"), Use.CALL)
            ),
        },
        "tempfile": {
            "gettempdir": OBSERVES,
            "mkdtemp mkstemp NamedTemporaryFile TemporaryFile": OUTPUT,
        },
        "tempfile.TemporaryDirectory": {"__init__ __exit__ cleanup": OUTPUT, "__enter__": VALUE},
        "fnmatch": {"fnmatch fnmatchcase translate": VALUE, "filter": builds(Use.CONSUME)},
    },
    keep_class={
        "pathlib.PurePath": _NEW_PATHS,
        "pathlib.Path": "absolute expanduser readlink resolve",
    },
    common_types="pathlib.Path",
    vague_methods="absolute cwd exists glob home rename resolve stat touch",
)

LIBRARY = Library(models=models, static=_STATIC, aliases={"pathlib._local": "pathlib"})
