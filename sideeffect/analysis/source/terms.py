"""Reading what a module, class or function body binds, as symbolic terms.

This is how the analyser learns of imports, classes, decorators, defaults and annotations
without running anything, and without a second parse of the source.
"""

from collections.abc import Callable
from inspect import CO_OPTIMIZED
from types import CodeType
from typing import Any

from sideeffect.graph import instructions as ins


class Term:
    """An expression. Terms are compared by identity.

    ========  ==========================  ==============================================
    kind      value                       parts
    ========  ==========================  ==============================================
    const     the constant
    live      an object of this process
    global    name
    variable  name of a local or cell
    param     name
    import    (module, level, top only)
    attr      name                        owner
    item                                  owner, key
    call      keyword names               callee, arguments
    build     type                        items
    binary    operator                    left, right
    function  (code, line)                defaults, kwdefaults, annotations, annotate
    class     keyword names               body (a function), name, bases, keyword values
    either                                alternatives
    opaque
    ========  ==========================  ==============================================
    """

    __slots__ = ("kind", "parts", "value")

    def __init__(self, kind: str, value: Any = None, parts: tuple["Term", ...] = ()) -> None:
        self.kind = kind
        self.value = value
        self.parts = parts

    def single(self) -> "Term":
        """The term itself, seen through choices that have one alternative."""
        term = self
        while term.kind == "either" and len(term.parts) == 1:
            term = term.parts[0]
        return term


OPAQUE = Term("opaque")
_BUILD_CLASS = Term("opaque")

Bindings = dict[str, list[Term]]


class Body:
    """What one code object binds."""

    def __init__(self) -> None:
        self.names: Bindings = {}
        self.outer: Bindings = {}
        """Stores to `global` and `nonlocal` names."""
        self.fields: Bindings = {}
        """Stores to attributes of the first parameter."""
        self.field_lines: dict[str, int] = {}
        """The line of the first store to each of the `fields`."""
        self.patches: dict[Term, Bindings] = {}
        """Stores to attributes of something that this body defines."""
        self.annotations: dict[str, Term] = {}
        self.definitions: dict[Term, Term] = {}
        """Each function and class, and what its decorators make of it."""
        self.stars: list[Term] = []
        self.collected: dict[Term, list[Term]] = {}
        """The items that a comprehension or a long display adds to what a `build` term made."""
        self.result = OPAQUE
        """What the last `return` gives."""
        self.results: list[Term] = []

    def held_by(self, display: Term) -> list[Term]:
        """The items of a display or a comprehension; of a dict, its values."""
        if display.kind != "build":
            return [OPAQUE]
        written = display.parts[1::2] if display.value is dict else display.parts
        return [*written, *self.collected.get(display, ())]


Lower = Callable[[CodeType], ins.Routine]


def parameters(code: CodeType) -> tuple[str, ...]:
    """Positional names, keyword-only names, then those of `*args` and `**kwargs`."""
    count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags >> 2 & 3).bit_count()
    return code.co_varnames[:count]


def pairs(term: Term) -> dict[str, Term]:
    """The entries of a dict display, or of a flat tuple of names and values."""
    parts = elements(term)
    keys = parts[::2]
    return {k.value: v for k, v in zip(keys, parts[1::2], strict=False) if k.kind == "const"}


def elements(term: Term) -> tuple[Term, ...]:
    if term.kind == "const" and type(term.value) is tuple:
        return tuple([Term("const", item) for item in term.value])
    return term.parts if term.kind == "build" else ()


def read(code: CodeType, lower: Lower) -> Body:
    return _Reader(code, lower, None).run()


class _Reader:
    """One pass in instruction order. Only temporaries are followed; variables stay symbolic."""

    def __init__(self, code: CodeType, lower: Lower, arguments: tuple[Term, ...] | None) -> None:
        self.code, self.lower = code, lower
        self.routine = routine = lower(code)
        self.body = Body()
        self.terms = [OPAQUE] * routine.size
        for register, constant in routine.constants.items():
            self.terms[register] = Term("const", constant)
        self.variables = 0
        if arguments is None:
            self.variables = len(routine.names)
            self.terms[: self.variables] = [Term("variable", name) for name in routine.names]
            self.body.names = {name: [Term("param", name)] for name in parameters(code)}
        else:
            self.terms[: len(arguments)] = arguments
        self.defined: dict[Term, Term] = {}
        self.certain = True

    def run(self) -> Body:
        terms = self.terms
        joins: dict[int, list[list[Term]]] = {}
        falls, straight = True, True
        for index, op in enumerate(self.routine.instructions):
            if index in joins:
                states = joins.pop(index) + ([terms] if falls else [])
                for slot in op.live:
                    options = tuple(dict.fromkeys([state[slot] for state in states]))
                    terms[slot] = options[0] if len(options) == 1 else Term("either", None, options)
            elif not falls:
                straight = False  # a handler
                for slot in op.live:
                    terms[slot] = OPAQUE
            self.certain = straight and not joins and op.handler is None
            kind = type(op)
            step = _STEPS.get(kind)
            term = step(self, op) if step else None
            if kind is ins.Unpack:
                for dst in op.dsts:  # type: ignore[attr-defined]
                    self.assign(dst, OPAQUE)
            elif kind not in _KEEP_THEIR_DST and hasattr(op, "dst"):
                self.assign(op.dst, term or OPAQUE)
            if getattr(op, "target", 0) > index:
                joins.setdefault(op.target, []).append(terms.copy())  # type: ignore[attr-defined]
            falls = kind not in _ENDS
        return self.body

    def assign(self, register: int, term: Term) -> None:
        if register >= self.variables:
            self.terms[register] = term
        else:
            name = self.routine.names[register]
            bindings = self.body.outer if name in self.code.co_freevars else self.body.names
            bindings.setdefault(name, []).append(term)

    def of(self, *registers: int | None) -> tuple[Term, ...]:
        return tuple([OPAQUE if each is None else self.terms[each] for each in registers])

    def define(self, term: Term) -> Term:
        self.body.definitions[term] = self.defined[term] = term
        return term

    def load_name(self, op: ins.LoadName) -> Term:
        known = self.body.names.get(op.name)
        if known and not self.code.co_flags & CO_OPTIMIZED:
            return Term("either", None, tuple(known))
        return Term("global" if op.cell is None else "variable", op.name)

    def store_name(self, op: ins.StoreName) -> None:
        if self.certain:
            self.body.names[op.name] = []
        self.body.names.setdefault(op.name, []).append(self.terms[op.src])

    def store_global(self, op: ins.StoreGlobal) -> None:
        bindings = self.body.names if self.code.co_name == "<module>" else self.body.outer
        bindings.setdefault(op.name, []).append(self.terms[op.src])

    def store_attr(self, op: ins.StoreAttr) -> None:
        owner = self.terms[op.owner].single()
        if owner in self.defined:
            bindings = self.body.patches.setdefault(self.defined[owner], {})
        elif owner.kind == "variable" and (owner.value,) == parameters(self.code)[:1]:
            bindings = self.body.fields
            self.body.field_lines.setdefault(op.name, op.location.line)
        else:
            return
        bindings.setdefault(op.name, []).append(self.terms[op.src])

    def store_item(self, op: ins.StoreItem) -> None:
        owner, key, term = self.of(op.owner, op.key, op.src)
        annotates = self.code.co_name == "__annotate__" or owner.value == "__annotations__"
        if annotates and key.kind == "const":
            self.body.annotations[key.value] = term

    def swap(self, op: ins.Swap) -> None:
        self.terms[op.first], self.terms[op.second] = self.of(op.second, op.first)

    def import_(self, op: ins.Import) -> Term:
        fromlist, level = self.of(op.fromlist, op.level)
        return Term("import", (op.name, level.value, fromlist.value is None))

    def make_function(self, op: ins.MakeFunction) -> Term:
        parts = self.of(op.defaults, op.kwdefaults, op.annotations, op.annotate)
        term = Term("function", (op.code, op.location.line), parts)
        is_def = op.code.co_flags & CO_OPTIMIZED and op.code.co_name != "__annotate__"
        return self.define(term) if is_def and op.code.co_name[0] != "<" else term

    def call(self, op: ins.Call) -> Term:
        callee, *args = parts = self.of(op.callee, *op.args)
        if callee is _BUILD_CLASS:
            return self.define(Term("class", op.names, tuple(args)))
        if callee.kind == "function" and callee.value[0].co_name.startswith("<generic "):
            inner = _Reader(callee.value[0], self.lower, tuple(args)).run()
            for definition in inner.definitions:
                self.define(definition)
            return inner.result
        term = Term("call", op.names, parts)
        if len(args) == 1 and args[0] in self.defined:
            original = self.defined[term] = self.defined[args[0]]
            self.body.definitions[original] = term
        return term

    def call_star(self, op: ins.CallStar) -> Term:
        callee, args = self.of(op.callee, op.args)
        if callee is _BUILD_CLASS and args.parts:
            return self.define(Term("class", (), (*args.parts[:2], OPAQUE)))
        return Term("call", (), (callee, OPAQUE, OPAQUE))

    def intrinsic(self, op: ins.Intrinsic) -> Term:
        args = self.of(*op.args)
        if op.name == "import_star":
            self.body.stars.append(args[0])
        elif op.name.startswith(("type_", "set_type_default")):
            # Lazy bounds, defaults and alias values are functions that nobody wrote with `def`.
            for lazy in (*args, *args[0].parts):
                self.body.definitions.pop(lazy, None)
        if op.name in ("set_type_params", "list_to_tuple"):
            return args[0] if op.name == "set_type_params" else Term("build", tuple, args[0].parts)
        if op.name == "subscript_generic":
            return Term("live", object)
        return _BUILD_CLASS if op.name == "build_class" else OPAQUE

    def return_(self, op: ins.Return) -> None:
        self.body.result = self.terms[op.src]
        self.body.results.append(self.body.result)

    def collect(self, op: ins.Collect) -> None:
        item = self.terms[op.items[op.how == "put"]]
        is_bulk = op.how in ("extend", "union", "update", "merge")
        added = self.body.held_by(item) if is_bulk else [item]
        self.body.collected.setdefault(self.terms[op.into], []).extend(added)


_ENDS = frozenset({ins.Jump, ins.Return, ins.Raise, ins.Reraise, ins.Refuse})
_KEEP_THEIR_DST = frozenset({ins.MakeCell, ins.Clear})
_STEPS: dict[type, Callable[[_Reader, Any], Term | None]] = {
    ins.Move: lambda r, op: r.terms[op.src],
    ins.Swap: _Reader.swap,
    ins.LoadCell: lambda r, op: Term("variable", r.routine.names[op.cell]),
    ins.StoreCell: lambda r, op: r.assign(op.cell, r.terms[op.src]),
    ins.LoadGlobal: lambda r, op: Term("global", op.name),
    ins.StoreGlobal: _Reader.store_global,
    ins.LoadName: _Reader.load_name,
    ins.StoreName: _Reader.store_name,
    ins.Import: _Reader.import_,
    ins.ImportFrom: lambda r, op: Term("attr", op.name, r.of(op.module)),
    ins.LoadAttr: lambda r, op: Term("attr", op.name, r.of(op.owner)),
    ins.StoreAttr: _Reader.store_attr,
    ins.LoadItem: lambda r, op: Term("item", None, r.of(op.owner, op.key)),
    ins.StoreItem: _Reader.store_item,
    ins.Binary: lambda r, op: Term("binary", op.operator, r.of(op.left, op.right)),
    ins.Build: lambda r, op: Term("build", op.kind, r.of(*op.items)),
    ins.Collect: _Reader.collect,
    ins.Format: lambda r, op: Term("build", str),
    ins.MakeFunction: _Reader.make_function,
    ins.Call: _Reader.call,
    ins.CallStar: _Reader.call_star,
    ins.Intrinsic: _Reader.intrinsic,
    ins.Return: _Reader.return_,
}
