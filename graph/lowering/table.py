"""The table from the running CPython's opcodes to the functions that lower them."""

import sys
from collections.abc import Callable
from opcode import opmap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sideeffect.graph.lowering.builder import Builder

MINOR: int = sys.version_info.minor

Lowerer = Callable[["Builder", int], None]

LOWERERS: list[Lowerer | None] = [None] * 256

REFUSED = frozenset(
    {
        # The interpreter's own: `co_code` never shows them.
        "CACHE",
        "RESERVED",
        "ENTER_EXECUTOR",
        "EXIT_INIT_CHECK",
        "INTERPRETER_EXIT",
        # Only at the interactive prompt.
        "PRINT_EXPR",
        # The compiler emits these only where another opcode's function consumes them.
        "CLEANUP_THROW",
        "END_FOR",
        "END_SEND",
        "SET_FUNCTION_ATTRIBUTE",
    }
)
"""Opcodes that become `Refuse`, as do the `INSTRUMENTED_` ones."""


def lowers(*opnames: str, since: int = 11, until: int = 14) -> Callable[[Lowerer], Lowerer]:
    """Register a function for those of `opnames` that exist, on CPython 3.since to 3.until."""

    def register(lowerer: Lowerer) -> Lowerer:
        if since <= MINOR <= until:
            for name in opnames:
                if opmap.get(name, 256) < 256:
                    LOWERERS[opmap[name]] = lowerer
        return lowerer

    return register


def opcodes(*opnames: str) -> frozenset[int]:
    """The numbers of those of `opnames` that the running CPython has."""
    return frozenset(opmap[name] for name in opnames if name in opmap)
