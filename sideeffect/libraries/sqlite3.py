"""`sqlite3` and `dbm`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import Table, barrier, pure
from sideeffect.rules.vocabulary import HOLDS, MEASURES, PEEK, VIEWS, alike

_DATABASE = barrier("uses a database")


_RULES: Table = {
    **alike("_sqlite3 sqlite3.Connection sqlite3.Cursor sqlite3.Blob _dbm _gdbm", {"*": _DATABASE}),
    "sqlite3.Row": {
        "__new__": HOLDS,
        "__getitem__": pure(PEEK),
        "__len__ keys": MEASURES,
        "__iter__": VIEWS,
    },
}

LIBRARY = Library(
    rules=_RULES,
    static=Static(acts_outside=dict.fromkeys(_RULES, "*")),
    deferrable={"sqlite3.Connection": "commit"},
    for_result={
        "_sqlite3": "connect",
        "sqlite3.Connection": "cursor blobopen",
        "sqlite3.Cursor": "fetchone fetchmany fetchall __next__",
        "_dbm": "open",
        "_gdbm": "open",
    },
)
