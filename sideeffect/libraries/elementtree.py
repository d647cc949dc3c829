"""The C half of `xml.etree.ElementTree`. Attributes and searches are traced in Python."""

from builtins import isinstance, list, str  # noqa: UP029 (the program may rebind them)
from collections.abc import Callable, Iterator
from sys import modules
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.graph.preview import full_name
from sideeffect.rules import Attributes, Context, CType, Fact, Library, Models, State
from sideeffect.rules.log import Replay
from sideeffect.rules.names import c_base
from sideeffect.rules.rule import MODELLED, Table, barrier, mutates, pure
from sideeffect.rules.vocabulary import (
    CODECS,
    COPY,
    HOLDS,
    KEEP,
    MEASURES,
    PEEK,
    READ,
    WRITE,
    builds,
    changes,
)

models = Models()
_XML = barrier("calls the handlers of an XML parser")


def _children(target: object) -> Any:
    return c_base(target, _ELEMENT).__getitem__(target, slice(None))


def _put_children(target: object, children: list[object]) -> Replay:
    return ((c_base(target, _ELEMENT).__setitem__, target, slice(None), children),)


_PACKAGE = "xml.etree.ElementTree"
_ELEMENT = f"{_PACKAGE}.Element"
_CHUNK = 64 * 1024
_PARSES = builds(KEEP, trusts=CODECS)


@models.stand_in(_ELEMENT, "get")
def _get(element: Any, /, key: Any, default: Any = None) -> object:
    return element.attrib.get(key, default)


@models.stand_in(_ELEMENT, "set")
def _set(element: Any, key: Any, value: Any, /) -> None:
    element.attrib[key] = value


@models.stand_in(_ELEMENT, "keys")
def _keys(element: Any, /) -> object:
    return list(element.attrib)


@models.stand_in(_ELEMENT, "items")
def _items(element: Any, /) -> object:
    return list(element.attrib.items())


@models.stand_in(_ELEMENT, "clear")
def _clear(element: Any, /) -> None:
    del element[:]
    element.attrib = {}
    element.text = element.tail = None


@models.stand_in(_ELEMENT, "iter")
def _iter(element: Any, /, tag: Any = None) -> Iterator[object]:
    if tag is None or tag == "*" or element.tag == tag:
        yield element
    for child in element:
        yield from _iter(child, tag)


@models.stand_in(_ELEMENT, "itertext")
def _itertext(element: Any, /) -> Iterator[object]:
    if element.text and (element.tag is None or isinstance(element.tag, str)):
        yield element.text
    for child in element:
        yield from _itertext(child)
        if child.tail:
            yield child.tail


def _adopt(cx: Context, element: object) -> None:
    cx.adopt(element)
    cx.adopt(c_base(element, _ELEMENT).attrib.__get__(element))


@models.of("_elementtree", "SubElement")
@models.of(_ELEMENT, "__new__ makeelement")
def _make(
    cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node
) -> Node | None:
    """A parent holds it too, and its dict is made on demand, so neither would look new."""
    rule = cx.registry.rule_for(function)
    if rule is None or function.__name__ == "__new__":
        return None
    element = cx.native(function, rule, args, kwargs)
    _adopt(cx, element.value)
    return element


@models.of("sys", "getsizeof", guardable=True)
@models.of(_ELEMENT, "__sizeof__", guardable=True)
def _size(cx: Context, _: object, /, *args: Node, **kwargs: Node) -> None:
    if args and full_name(cx.type_of(args[0])) == _ELEMENT:
        cx.refuse(Code.INTROSPECTION, "an element's size would count a dict that tracing has made")


@models.of(_ELEMENT, "find findall findtext iterfind")
def _find(
    cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node
) -> Node | None:
    search = getattr(modules.get("xml.etree.ElementPath"), function.__name__, None)
    return search and cx.call(const(search), args, kwargs)


@models.of(f"{_PACKAGE}.TreeBuilder", "__new__")
def _new_builder(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    """With no arguments it has no factories to call."""
    return None if args or kwargs else cx.native(function, builds(), (), {})


@models.of(f"{_PACKAGE}.XMLParser", "__new__")
def _new_parser(cx: Context, function: object, /, *args: Node, **kwargs: Node) -> Node | None:
    """A parser calls the methods of its target, so that must be a plain `TreeBuilder`."""
    target = kwargs.get("target", NONE)
    plain = full_name(type(target.value)) == f"{_PACKAGE}.TreeBuilder" and not cx.is_old(
        target.value
    )
    if not (isinstance(function, type) and (plain or target.value is None)):
        cx.refuse(Code.NO_RULE, "an XML parser has a target or a class of its own")
    return cx.native(function, builds(target=KEEP), args, kwargs)


@models.of(f"{_PACKAGE}.XMLParser", "feed close flush")
def _parse(cx: Context, function: object, parser: Node, /, *args: Node) -> Node:
    if cx.is_old(parser.value):
        cx.refuse(Code.OPAQUE_STORE, "an XML parser that was made before the call is used")
    root = cx.native(function, _PARSES, (parser, *args), {})
    if full_name(type(root.value)) == _ELEMENT:
        for element in c_base(root.value, _ELEMENT).iter(root.value):
            _adopt(cx, element)
    return root


@models.stand_in(f"{_PACKAGE}.XMLParser", "_parse_whole")
def _parse_whole(parser: Any, file: Any, /) -> object:
    while data := file.read(_CHUNK):
        parser.feed(data)
    return parser.close()


_RULES: Table = {
    "_elementtree": {
        "SubElement": mutates(WRITE, KEEP, PEEK, rest=KEEP),
        "_set_factories": barrier("changes ElementTree's own settings"),
    },
    "xml.etree.ElementTree.Element": {
        "__new__": HOLDS,
        "__init__": changes(WRITE, KEEP, PEEK, rest=KEEP, attrib=PEEK),
        "get set keys items clear iter itertext find findall findtext iterfind": MODELLED,
        "__len__ __bool__": MEASURES,
        "__getitem__": pure(PEEK),
        "makeelement": builds(KEEP, KEEP, PEEK),
        "append": changes(WRITE, KEEP).that(Fact.ATOMIC),
        "insert": changes(WRITE, READ, KEEP).that(Fact.ATOMIC),
        "extend": changes(WRITE, COPY),
        "remove __delitem__ __setitem__": changes().that(Fact.ATOMIC),
        "*": barrier("copies an element in C"),
    },
    "xml.etree.ElementTree.TreeBuilder": {"__new__": MODELLED, "*": _XML},
    "xml.etree.ElementTree.XMLParser": {
        "__new__ feed close flush _parse_whole": MODELLED,
        "*": _XML,
    },
}

LIBRARY = Library(
    rules=_RULES,
    models=models,
    types={
        "xml.etree.ElementTree.Element": CType(
            State(_children, _put_children, replayed=False), attributes=Attributes(stored=True)
        ),
    },
)
