"""Functions that do what only an instruction can: make the objects of PEP 695's syntax."""

from functools import cache
from types import FunctionType

from bytecode.instr import Intrinsic1Op, Intrinsic2Op

from sideeffect.codegen.emitter.emitter import Emitter
from sideeffect.codegen.emitter.parameters import Parameters


class _IntrinsicEmitter(Emitter):
    def intrinsic(self, name: str, count: int) -> None:
        """`arguments -- result`"""
        numbers = Intrinsic1Op if count == 1 else Intrinsic2Op
        self._emit(f"CALL_INTRINSIC_{count}", int(numbers[f"INTRINSIC_{name}"]))


@cache
def intrinsic_function(name: str, count: int) -> FunctionType:
    """CPython's `INTRINSIC_<name>`, as a function of `count` arguments, which it does not check."""
    parameters = ("first", "second")[:count]
    code = _IntrinsicEmitter(name.lower(), __file__, Parameters(positional=parameters))
    for parameter in parameters:
        code.load_local(parameter)
    code.intrinsic(name, count)
    code.return_()
    return FunctionType(code.assemble(), globals())
