"""`pathlib`, with `fnmatch`, `glob`, `shutil` and `tempfile`."""

from sideeffect.rules import Library, Static, Use
from sideeffect.rules.rule import OBSERVES, OUTPUT, VALUE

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
        "tempfile": {"gettempdir": OBSERVES, "mkdtemp mkstemp": OUTPUT},
        "fnmatch": {"fnmatch fnmatchcase": VALUE},
    },
    keep_class={"pathlib.PurePath": _NEW_PATHS, "pathlib.Path": "absolute resolve"},
)

LIBRARY = Library(static=_STATIC, aliases={"pathlib._local": "pathlib"})
