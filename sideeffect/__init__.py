"""Know exactly what a function changes."""

import os as _os

if not _os.path.isdir(_os.path.join(__path__[0], "graph")):
    # In a checkout, `graph` and `codegen` stand beside this package instead of inside it.
    __path__.append(_os.path.dirname(__path__[0]))
