"""The part of a library's description that only the static analyser reads."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from sideeffect.rules.rule import Rule, Table


class Static(NamedTuple):
    """What the analyser cannot learn by reading code. A string may list names, with spaces between.

    The last six fields are for an object of unknown class, whose methods are judged by name.
    """

    rules: Table = MappingProxyType({})
    """Rules that the analyser takes at their word, and that the tracer ignores.

    They suit Python functions that fill private caches or dispatch through tables, whose code would
    only give `unknown`. The name `*` under a module is every other Python function and method in
    it. For a C callable, such a rule replaces the tracer's.
    """
    acts_outside: Mapping[str, str] = MappingProxyType({})
    """By owners, the C callables that act on files, sockets or the process, and run no callback.

    Where the rule of one is a barrier or a model, the analyser lists a call as output. `*` is
    every name.
    """

    factories: Mapping[str, str] = MappingProxyType({})
    """From a callable's dotted name to that of its result's class, for the globals and attributes
    that are set from it."""
    give_iterators: str = ""
    """The dotted names of callables with a rule whose result is used up by a loop over it."""
    keep_class: Mapping[str, str] = MappingProxyType({})
    """By class, the methods whose rule gives a `VALUE` that is of the receiver's class."""
    dereferences: str = ""
    """Standard modules in which an unknown callee that is given nothing is a weak reference."""

    common_methods: Mapping[str, Rule] = MappingProxyType({})
    """Method names that are taken to mean the same on any object."""
    common_types: str = ""
    """C types so common that a method with the name of one of theirs is taken to act like it.
    Of two types with such a method, the earlier counts."""
    result_types: str = ""
    """As `common_types`, but only for an object that C code has returned."""
    vague_methods: str = ""
    """Methods of the `common_types` whose names say too little, unless C code made the object."""
    telling_keywords: Mapping[str, str] = MappingProxyType({})
    """By a C method's dotted name, its keywords. A call by that name with only those is of it."""
    named_outputs: Mapping[str, str] = MappingProxyType({})
    """From the last word of a variable's name (`log`) to a class, whose methods with a rule the
    variable is taken to have."""
