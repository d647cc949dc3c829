"""Writes bytecode for the running CPython, and hides how the versions differ."""

from sideeffect.codegen.emitter.assembler import Label
from sideeffect.codegen.emitter.emitter import Emitter, is_constant
from sideeffect.codegen.emitter.parameters import Parameters

__all__ = ["Emitter", "Label", "Parameters", "is_constant"]
