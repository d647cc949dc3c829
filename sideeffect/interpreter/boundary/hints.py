"""The hints of refused calls. A hint offers only rules that can be true, spelled to be pasted."""

from collections.abc import Sequence
from sys import modules, stdlib_module_names
from typing import TYPE_CHECKING, Any

from sideeffect.graph.nodes import ATOMS, Node
from sideeffect.graph.operators import ARITHMETIC
from sideeffect.rules.spelling import spelling_of

if TYPE_CHECKING:
    from sideeffect.interpreter.boundary.callees import Callee
    from sideeffect.interpreter.machine import Machine

_MOVE_IT = (
    "To see what the real call changes, use `sideeffect.watch`. For a dry run, make this call "
    "outside the traced function."
)
_WATCH_IT = "`sideeffect.watch` needs no rule: it makes the real call, and lists what changed."
_WRITERS = frozenset(
    "__init__ __setstate__ __setattr__ __delattr__ __setitem__ __delitem__ __set__ __delete__ "
    "__next__".split()
) | {f"__i{name}__" for name in ARITHMETIC.values()}
"""The special methods that exist to change their object."""


def _declaration(spelling: str, rule: str) -> str:
    return f"Tracer(rules={{{spelling}: {rule}}})"


def for_barrier(m: "Machine", callee: "Callee") -> str:
    if m.registry.is_deferrable(callee.name):
        if (spelling := spelling_of(callee.function)) is not None:
            line = _declaration(spelling, '"deferred"')
            return f"{_MOVE_IT} If nothing later in the call relies on it, put it off: {line}."
    return _MOVE_IT


def for_version(package: str) -> str:
    line = _declaration(f'"{package}"', '"contained"')
    return f"To take the description's word for this release too, say so: {line}. {_WATCH_IT}"


def for_opaque(callee: "Callee") -> str:
    """For contained code that can reach an object which no picture can see into."""
    if (spelling := spelling_of(callee.function)) is None or callee.name is None:
        return _MOVE_IT
    line = _declaration(spelling, '"pure"')
    return (
        f"Make that object inside the traced function. If this call changes nothing, say so: "
        f"{line}. {_WATCH_IT}"
    )


def for_no_rule(m: "Machine", callee: "Callee", args: Sequence[Node]) -> str:
    package, alone = callee.package, _for_one_callable(m, callee, args)
    if callee.rule is not None or package in stdlib_module_names or package not in modules:
        return _MOVE_IT if alone is None else f"{alone} {_WATCH_IT}"
    line = _declaration(f'"{package}"', '"contained"')
    whole = (
        f"If the C code of {package} changes only what its arguments reach, and does no input or "
        f"output, one declaration covers it all: {line}."
    )
    return "\n".join(
        filter(None, (whole, alone and f"For this callable alone: {alone}", _WATCH_IT))
    )


def _for_one_callable(m: "Machine", callee: "Callee", args: Sequence[Node]) -> str | None:
    function: Any = callee.function
    name = callee.name[1] if callee.name else ""
    if name == "__call__" and args:  # a rule for the type's method would cover every instance
        function, name, args = args[0].value, "", args[1:]
    spelling = spelling_of(function)
    if spelling is None or callee.rule is not None:
        return None
    if name == "__new__":
        line = _declaration(spelling, '"pure"')
        return f"If it only makes a new object, say so: {line}."
    offers = [] if name in _WRITERS else [("changes nothing", '"pure"')]
    position = next((at for at, node in enumerate(args) if _can_be_written(m, node)), None)
    if position == 0:
        offers.append(("changes only its first argument", '"mutates"'))
    elif position is not None and name not in _WRITERS:
        offers.append((f"changes only argument {position}, from 0", f'("mutates", {position})'))
    if not offers:
        return None
    (case, rule), *others = offers
    hint = f"If it {case}, say so: {_declaration(spelling, rule)}."
    hint += "".join(f" Write {rule} if it {case}." for case, rule in others)
    if not name.startswith("__"):
        hint += ' Write "deferred" if it is output and its result is not needed.'
    return hint


def _can_be_written(m: "Machine", node: Node) -> bool:
    """Whether a dry run could take a change to this argument back."""
    value = node.value
    if type(value) in ATOMS or type(value) in (tuple, frozenset):
        return False
    return not m.is_old(value) or m.log_of(node) is not None
