"""`tkinter`. A widget hands all its work to a Tcl interpreter, which it keeps as `tk`."""

from sideeffect.rules import Library, Static
from sideeffect.rules.rule import OUTPUT, VALUE

_COMMANDS = (
    "call createcommand deletecommand eval evalfile globalgetvar globalsetvar globalunsetvar "
    "getvar setvar unsetvar"
)

LIBRARY = Library(
    static=Static(
        rules={
            # It runs start-up files from the user's home folder, which are no part of a program.
            "tkinter.Tk": {"readprofile": OUTPUT},
            "_tkinter": {"_flatten": VALUE, "create": OUTPUT},
            "_tkinter.tkapp": {
                _COMMANDS: OUTPUT,
                "getboolean getdouble getint split splitlist wantobjects": VALUE,
            },
        },
        named_outputs={"tk": "_tkinter.tkapp"},
    )
)
