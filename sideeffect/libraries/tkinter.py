"""`tkinter`. A widget hands all its work to a Tcl interpreter, which it keeps as `tk`."""

from sideeffect.rules import Library, Static, Use
from sideeffect.rules.rule import OUTPUT, VALUE

_COMMANDS = (
    "call createcommand deletecommand eval evalfile globalgetvar globalsetvar globalunsetvar "
    "getvar setvar unsetvar"
)

LIBRARY = Library(
    static=Static(
        rules={
            # It starts the interpreter, and runs start-up files that are no part of a program.
            "tkinter.Tk": {"__init__": OUTPUT._replace(uses=(Use.WRITE,))},
            "_tkinter": {"_flatten": VALUE, "create": OUTPUT},
            "_tkinter.tkapp": {
                _COMMANDS: OUTPUT,
                "getboolean getdouble getint split splitlist wantobjects": VALUE,
            },
        },
        named_outputs={"tk": "_tkinter.tkapp"},
    )
)
