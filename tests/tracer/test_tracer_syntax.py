"""Syntax that only some of the supported CPythons have. Each source defines `f`."""

import pytest
from differential import as_cpython

SOURCES = {
    "inlined comprehensions": """
log = []
def f():
    x = "outer"
    try:
        [log.append(x) or 1 / x for x in (1, 0)]
    except ZeroDivisionError:
        log.append(x)
    return [lambda: y for y in range(2)][0](), [sorted(locals())[-1:] for z in "a"]
""",
    "type parameters": """
log = []
def bound():
    log.append("evaluated")
    return int
def f():
    class Stack[T: bound(), *Ts, **P](list[T]):
        def push[U](self, item: U) -> U:
            self.append(item)
    type Pair[V] = tuple[V, bound()]
    Stack().push(1)
    names = [parameter.__name__ for parameter in Stack.push.__type_params__]
    return Stack.__type_params__[0].__bound__, str(Pair.__value__), names
""",
    "defaults of type parameters": """
def f():
    def first[T = int](items: list[T]): pass
    return first.__type_params__[0].__default__
""",
    "annotations": """
log = []
def noted(value):
    log.append(value)
    return value
def f():
    def g(a: noted(1)) -> noted(2): pass
    class C:
        x: noted(3)
        if log is None:
            y: noted(4)
    log.append("defined")
    return g.__annotations__, C.__annotations__, g.__annotations__
""",
    "annotations of an older function": """
log = []
def g(a: log.append(1) or [2]): pass
def f():
    return g.__annotations__
""",
    "template strings": """
log = []
def f():
    text = t"{log.append(1)!r:>{len(log)}} and {log=}"
    return text.strings, [(i.value, i.expression, i.format_spec) for i in text.interpolations]
""",
    "except without parentheses": """
def f():
    try:
        {}[1]
    except ValueError, KeyError:
        return "caught"
""",
    "calls that the compiler inlines": """
log = []
def f():
    found = any(log.append(x) or x for x in (0, 1, 2)), all(x for x in log), tuple(x for x in log)
    return found, (lambda any: any(x for x in log))(list)
""",
    "super in all its forms": """
class A:
    def name(self): return ["a"]
    @classmethod
    def make(cls): return cls.__name__
class B(A):
    def name(self): return super().name() + [super(B, self).name for _ in "x"][0]()
    @classmethod
    def make(cls): return super().make(), super().__class__
def f():
    return B().name(), B.make()
""",
    "closing gives a value": """
def steps():
    try:
        yield
    except GeneratorExit:
        return "closed"
def f():
    generator = steps()
    next(generator)
    return generator.close()
""",
    "a throw in parts": """
import warnings
def steps():
    try:
        yield
    except KeyError as error:
        yield error
def f():
    generator = steps()
    next(generator)
    with warnings.catch_warnings(record=True, action="always") as heard:
        return generator.throw(KeyError, "value"), [each.category for each in heard]
""",
    "three operands of pow": """
class Right:
    def __rpow__(self, other, modulus=None): return other, modulus
def f():
    try:
        return pow(2, Right(), 5)
    except TypeError as error:
        return error
""",
    "the variables of a frame": """
import sys
def peek():
    return dict(sys._getframe(1).f_locals)
def f():
    x = 1
    return peek()
""",
}


@pytest.mark.parametrize("name", SOURCES)
def test_syntax(name):
    try:
        code = compile(SOURCES[name], name, "exec")
    except SyntaxError:
        pytest.skip("this CPython lacks the syntax")

    def case():
        space = {"__name__": __name__}
        exec(code, space)
        function, log = space["f"], space.get("log")
        return lambda: (function(), log)

    as_cpython(case)()
