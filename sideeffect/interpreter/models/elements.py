"""The C half of `xml.etree.ElementTree`. Attributes and searches are traced in Python."""

from builtins import isinstance, list, str  # noqa: UP029 (the program may rebind them)
from collections.abc import Iterator
from sys import modules
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, const
from sideeffect.graph.preview import full_name
from sideeffect.interpreter.boundary.callees import model, stand_in
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.support import is_old
from sideeffect.record.states import c_base
from sideeffect.rules.vocabulary import CODECS, KEEP, builds

_PACKAGE = "xml.etree.ElementTree"
_ELEMENT = f"{_PACKAGE}.Element"
_PARSES = builds(KEEP, trusts=CODECS)


@stand_in(_ELEMENT, "get")
def _get(element: Any, /, key: Any, default: Any = None) -> Any:
    return element.attrib.get(key, default)


@stand_in(_ELEMENT, "set")
def _set(element: Any, key: Any, value: Any, /) -> None:
    element.attrib[key] = value


@stand_in(_ELEMENT, "keys")
def _keys(element: Any, /) -> Any:
    return list(element.attrib)


@stand_in(_ELEMENT, "items")
def _items(element: Any, /) -> Any:
    return list(element.attrib.items())


@stand_in(_ELEMENT, "clear")
def _clear(element: Any, /) -> None:
    del element[:]
    element.attrib = {}
    element.text = element.tail = None


@stand_in(_ELEMENT, "iter")
def _iter(element: Any, /, tag: Any = None) -> Iterator[Any]:
    if tag is None or tag == "*" or element.tag == tag:
        yield element
    for child in element:
        yield from _iter(child, tag)


@stand_in(_ELEMENT, "itertext")
def _itertext(element: Any, /) -> Iterator[Any]:
    if element.text and (element.tag is None or isinstance(element.tag, str)):
        yield element.text
    for child in element:
        yield from _itertext(child)
        if child.tail:
            yield child.tail


def _adopt(m: Machine, element: Any) -> None:
    attributes = c_base(element, _ELEMENT).attrib.__get__(element)
    m.record.new.update({id(element): element, id(attributes): attributes})


@model("_elementtree", "SubElement")
@model(_ELEMENT, "__new__ makeelement")
def _make(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """A parent holds it too, and its dict is made on demand, so neither would look new."""
    rule = m.resolve(function).rule
    if rule is None or function.__name__ == "__new__":
        return None
    element = m.native(function, rule, args, kwargs)
    _adopt(m, element.value)
    return element


@model("sys", "getsizeof", guardable=True)
@model(_ELEMENT, "__sizeof__", guardable=True)
def _size(m: Machine, _: Any, /, *args: Node, **kwargs: Node) -> None:
    if args and full_name(m.type_of(args[0])) == _ELEMENT:
        m.refuse(Code.INTROSPECTION, "an element's size would count a dict that tracing has made")


@model(_ELEMENT, "find findall findtext iterfind")
def _find(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    search = getattr(modules.get("xml.etree.ElementPath"), function.__name__, None)
    return search and m.call(const(search), args, kwargs)


@model(f"{_PACKAGE}.TreeBuilder", "__new__")
def _new_builder(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """With no arguments it has no factories to call."""
    return None if args or kwargs else m.native(function, builds(), (), {})


@model(f"{_PACKAGE}.XMLParser", "__new__")
def _new_parser(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """A parser calls the methods of its target, so that must be a plain `TreeBuilder`."""
    target = kwargs.get("target", NONE)
    plain = full_name(type(target.value)) == f"{_PACKAGE}.TreeBuilder" and not is_old(
        m, target.value
    )
    if not (isinstance(function, type) and (plain or target.value is None)):
        m.refuse(Code.NO_RULE, "an XML parser has a target or a class of its own")
    return m.native(function, builds(target=KEEP), args, kwargs)


@model(f"{_PACKAGE}.XMLParser", "feed close flush")
def _parse(m: Machine, function: Any, parser: Node, /, *args: Node) -> Node:
    if is_old(m, parser.value):
        m.refuse(Code.OPAQUE_STORE, "an XML parser that was made before the call is used")
    root = m.native(function, _PARSES, (parser, *args), {})
    if full_name(type(root.value)) == _ELEMENT:
        for element in c_base(root.value, _ELEMENT).iter(root.value):
            _adopt(m, element)
    return root
