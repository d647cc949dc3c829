"""`compile`, which takes the `__future__` imports of the code that calls it."""

import __future__

from operator import index

from sideeffect.graph.nodes import Node, const
from sideeffect.interpreter.frames import program_frame
from sideeffect.interpreter.machine import Machine
from sideeffect.rules import Library, Models
from sideeffect.rules.vocabulary import CODECS, value

models = Models()

_FUTURES = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag
_PARAMETERS = ("source", "filename", "mode", "flags", "dont_inherit", "optimize")


@models.of("builtins", "compile")
def _compile(m: Machine, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    frame = program_frame(m)
    inherited = 0 if frame is None else frame.program.code.co_flags & _FUTURES
    named = dict(zip(_PARAMETERS, args, strict=False))
    if not inherited or len(args) > len(named) or named.keys() & kwargs.keys():
        return None
    named |= kwargs
    if "dont_inherit" in named and m.truth(named["dont_inherit"]):
        return None
    flags = m.call(const(index), (named.get("flags", const(0)),))
    named["flags"] = m.binary("|", flags, const(inherited))
    return m.native(function, value(trusts=CODECS), (), named)


LIBRARY = Library(models=models)
