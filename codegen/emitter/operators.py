"""Asks the running CPython's compiler how it encodes an operator."""

import dis
from functools import lru_cache


def _compiled(statement: str, *opnames: str) -> tuple[str, int]:
    for instruction in dis.get_instructions(compile(statement, "<operator>", "exec")):
        if instruction.opname in opnames:
            return instruction.opname, instruction.arg or 0
    raise ValueError(f"{statement!r} does not hold the right kind of operator")


@lru_cache
def binary(operator: str) -> tuple[str, int]:
    return _compiled(f"a {operator} b", "BINARY_OP")


@lru_cache
def comparison(operator: str) -> tuple[str, int]:
    return _compiled(f"a {operator} b", "COMPARE_OP")


@lru_cache
def subscript() -> tuple[str, int]:
    return _compiled("a[b]", "BINARY_SUBSCR", "BINARY_OP")
