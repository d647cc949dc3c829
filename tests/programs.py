"""Hypothesis strategies for whole programs, and worlds to run them in.

A program is the source of a module with a function `main`. Two worlds made from one program
are alike and share nothing, so one can be run by CPython and the other by what is under test::

    @given(programs())
    def test_something(program):
        plain, other = World(program), World(program)
        plain.call(plain.main)
        other.call(something(other.main))
        assert_same(plain.picture(), other.picture())
"""

import contextlib
import io
import re
import textwrap
import types
import warnings

from hypothesis import strategies as st

from conformance.snapshot import first_difference, snapshot
from program_grammar import CHANGES, COMPOUND, METHODS, PARAMETERS, PRELUDE, STATEMENTS, TERMS

HOME = "generated_program"
_PRELUDE = compile(PRELUDE, "<prelude>", "exec")
_FRAME = "global G, H, LOG\nnonlocal cell\nt, v, fuel = 0, 1, 3"
_SIMPLE_KINDS = ["store", "store", "store", "method", "method", "method", *STATEMENTS]
_MAX_TERM_DEPTH = 3


class Program(str):
    """Source that runs after `program_grammar.PRELUDE`."""

    __slots__ = ()

    def _repr_pretty_(self, printer, cycle):
        printer.text(f'Program("""\n{self}""")')


def _indent(text):
    return textwrap.indent(text, "    ")


class _Writer:
    """Fills in the grammar. A function may only call those that were written before it."""

    def __init__(self, draw):
        self.draw = draw
        self.callees = {"call": ["note($atom)"], "generator": ["iter([$atom])"]}

    def pick(self, choices):
        return choices[self.draw(st.integers(0, len(choices) - 1))]

    def fill(self, template, depth=0):
        def term(match):
            name = match[1]
            if name in ("block", "loop"):
                return match[0]
            choices = self.callees.get(name) or TERMS[name]
            if depth >= _MAX_TERM_DEPTH and name in ("int", "test", "items"):
                choices = choices[:1]
            return self.fill(self.pick(choices), depth + 1)

        return re.sub(r"\$(\w+)", term, template)

    def method_call(self):
        owner, kind = self.pick(list(METHODS))
        name, arguments = self.pick(METHODS[owner, kind]).split("(", 1)
        unbound = f"{kind}.{name}({owner}, {arguments}"
        if kind == "dict":  # Its methods would break an OrderedDict.
            unbound = f"it = {owner}\nif type(it) is not collections.OrderedDict:\n    " + (
                f"dict.{name}(it, {arguments}"
            )
        forms = [
            f"{owner}.{name}({arguments}",
            unbound,
            f"method = {owner}.{name}\nmethod({arguments}",
        ]
        return self.pick(forms)

    def statement(self, nesting, in_loop):
        kinds = _SIMPLE_KINDS + ["call"] * 2 + ["jump"] * in_loop + ["compound"] * 4 * nesting
        kind = self.pick(kinds)
        if kind == "compound":

            def inner(match):
                block = self.block(nesting - 1, 3, in_loop or match[2] == "loop")
                return textwrap.indent(block, match[1])

            return re.sub(r"( +)\$(block|loop)", inner, self.fill(self.pick(COMPOUND)))
        if kind == "jump":
            return self.fill(f"if $test:\n    {self.pick(['break', 'continue'])}")
        if kind == "call":
            return self.fill("t = $call")
        return self.fill(self.method_call() if kind == "method" else self.pick(STATEMENTS[kind]))

    def block(self, nesting, longest, in_loop=False):
        count = self.draw(st.integers(1, longest))
        return "\n".join(self.statement(nesting, in_loop) for _ in range(count))

    def function(self, name, *parts):
        return f"def {name}({PARAMETERS}):\n" + _indent("\n".join([_FRAME, *parts]))

    def helper(self, name):
        # What a helper gives back is used as a number.
        body = re.sub(r"return .*", "return t", self.block(1, 3))
        if self.draw(st.booleans()):
            steps = "\n".join([self.fill("yield $int"), body, self.fill("yield from $items")])
            text = self.function(name, f"try:\n{_indent(steps)}\nfinally:\n    LOG.append(400)")
            self.callees["generator"] += [f"{name}($arguments)"] * 2
            self.callees["call"] += [f"sum({name}($arguments))", f"next({name}($arguments))"]
        else:
            text = self.function(name, body, self.fill("return $int"))
            self.callees["call"] += [f"{name}($arguments)"] * 2
        return text


@st.composite
def changes(draw):
    """A statement for `World.change`."""
    writer = _Writer(draw)
    return writer.fill(writer.pick(CHANGES))


@st.composite
def programs(draw, min_helpers=0):
    writer = _Writer(draw)
    helpers = [writer.helper(f"helper{i}") for i in range(draw(st.integers(min_helpers, 2)))]
    call = [writer.fill(f"t = {writer.callees['call'][-1]}")] if helpers else []
    body = [writer.block(2, 3), *call, writer.block(2, 3), writer.fill("return $result")]
    main = writer.function("main", *body)
    setter = "def set_cell(value):\n    nonlocal cell\n    cell = value"
    inside = "\n".join(["cell = 0", setter, *helpers, main, "return main, set_cell"])
    set_up = draw(st.lists(changes(), max_size=3))
    lines = [f"def make():\n{_indent(inside)}", "main, set_cell = make()"]
    return Program("\n".join([*lines, *map(_tolerant, set_up)]) + "\n")


def _tolerant(change):
    """One change can make a later one fail, which it then does in every world alike."""
    return f"with contextlib.suppress(Exception): {change}"


class World:
    """A fresh copy of a program's module, whose globals also hold the arguments for `main`."""

    def __init__(self, program):
        self.module = types.ModuleType(HOME)
        exec(_PRELUDE, vars(self.module))
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            exec(compile(program, "<program>", "exec"), vars(self.module))
        self.main = self.module.main
        self.outcomes = []
        self.stdout = io.StringIO()

    @property
    def arguments(self):
        return [vars(self.module)[name] for name in PARAMETERS.split(", ")]

    def change(self, statement):
        exec(_tolerant(statement), vars(self.module))

    def printing(self):
        """A context in which output goes to this world."""
        return contextlib.redirect_stdout(self.stdout)

    def call(self, fn):
        """Call `fn` with the arguments, and keep what it returns or raises."""
        with self.printing():
            try:
                self.outcomes.append(("returned", fn(*self.arguments)))
            except Exception as error:
                self.outcomes.append(("raised", error))

    def state(self):
        """All that the program can reach: values, types, order and aliasing."""
        return snapshot(self.module, HOME)

    def picture(self):
        """The state, with the outcomes of all calls and the output."""
        roots = (tuple(self.outcomes), self.module)
        output = re.sub(" at 0x[0-9a-f]+", "", self.stdout.getvalue())
        return ("world", snapshot(roots, HOME), ("stdout", output))


def assert_same(expected, got):
    __tracebackhide__ = True
    if expected != got:
        raise AssertionError(first_difference(expected, got))
