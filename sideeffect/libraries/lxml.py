"""lxml, as a picture sees it: an element by all that is under it, and by its parent."""

from collections.abc import Iterator
from sys import modules
from typing import Any, NamedTuple

from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import preview
from sideeffect.rules import Library
from sideeffect.rules.looks import Change, Content, Look, listed, named


class _Node(NamedTuple):
    """What one element holds. While a Python object for an element lives, lxml gives no other."""

    element: Any
    tag: object
    attributes: list[tuple[str, str]]
    text: str | None
    tail: str | None
    children: list[Any]


class _Tree(NamedTuple):
    """`nodes` has the top element first, and each by its `id`."""

    nodes: dict[int, _Node]
    parent: Any
    position: int
    markup: bytes


def _base() -> Any:
    return modules["lxml.etree"]._Element


def _text_only() -> Any:
    """The base of comments, processing instructions and entities."""
    return modules["lxml.etree"]._Comment.__base__


def _node(element: Any) -> _Node:
    base = _base()
    if issubclass(type(element), _text_only()):
        text = _text_only().text.__get__(element)
        return _Node(element, None, [], text, base.tail.__get__(element), [])
    tag, text, tail = (field.__get__(element) for field in (base.tag, base.text, base.tail))
    return _Node(element, tag, base.items(element), text, tail, list(base.iterchildren(element)))


def _markup(element: object) -> bytes:
    return bytes(modules["lxml.etree"].tostring(element))


def _save(element: object) -> _Tree:
    base = _base()
    parent = base.getparent(element)
    nodes = {id(each): _node(each) for each in base.iter(element)}
    position = 0 if parent is None else base.index(parent, element)
    return _Tree(nodes, parent, position, _markup(element))


def _name(element: object) -> str:
    if element is None:
        return "None"
    tag = _node(element).tag
    return f"<{tag}>" if type(tag) is str else "<!...>"


def _has_other_children(old: _Node, new: _Node) -> bool:
    return list(map(id, old.children)) != list(map(id, new.children))


def _node_changes(path: str, old: _Node, new: _Node) -> Iterator[Change]:
    for field in ("tag", "text", "tail"):
        if getattr(old, field) != getattr(new, field):
            yield Change(f"{path}.{field}", getattr(old, field), getattr(new, field))
    before, after = dict(old.attributes), dict(new.attributes)
    for key in before | after if before != after else ():
        if before.get(key) != after.get(key):
            step = f"{path}.attrib[{preview(key)}]"
            yield Change(step, before.get(key, MISSING), after.get(key, MISSING))
    if _has_other_children(old, new):
        text = f"children {listed(old.children, _name)} -> {listed(new.children, _name)}"
        yield Change(path, old.children, new.children, ("", text))


def _changes(then: _Tree, now: _Tree) -> Iterator[Change]:
    """An element goes by the indexes that led to it before."""
    if then.parent is not now.parent:
        yield Change(
            ".getparent()", then.parent, now.parent, (_name(then.parent), _name(now.parent))
        )
    paths, is_alike = {next(iter(then.nodes)): ""}, True
    for key, old in then.nodes.items():
        path = paths.pop(key)
        paths.update((id(child), f"{path}[{at}]") for at, child in enumerate(old.children))
        for change in _node_changes(path, old, now.nodes[key]) if key in now.nodes else ():
            is_alike = False
            yield change
    if is_alike and then.parent is now.parent and then.markup != now.markup:
        yield Change("", then.markup, now.markup)  # namespaces, or the order of attributes


def _put(element: object, saved: _Tree) -> None:
    base = _base()
    if base.getparent(element) is not saved.parent:
        if saved.parent is None:
            base.remove(base.getparent(element), element)
        else:
            base.insert(saved.parent, saved.position, element)
    for old in saved.nodes.values():
        each = old.element
        if _has_other_children(old, now := _node(each)):
            base.__setitem__(each, slice(None), old.children)
        if old.tag != now.tag:
            base.tag.__set__(each, old.tag)
        if old.attributes != now.attributes:
            base.attrib.__get__(each).clear()
            base.attrib.__get__(each).update(old.attributes)
        if old.text != now.text:
            (base if old.tag else _text_only()).text.__set__(each, old.text)
        if old.tail != now.tail:
            base.tail.__set__(each, old.tail)


_ELEMENT = Content(
    _save, _changes, _put, size=lambda element: 1000 * sum(1 for _ in _base().iter(element))
)
_DOCUMENT = Content(
    lambda tree: modules["lxml.etree"]._ElementTree.getroot(tree),
    lambda then, now: (
        [Change(".getroot()", then, now, (_name(then), _name(now)))] * (then is not now)
    ),
    lambda tree, root: modules["lxml.etree"]._ElementTree._setroot(tree, root),
    held=lambda root: [root],
    step=lambda *_: ".getroot()",
)

LIBRARY = Library(
    looks={
        "lxml.etree._Element": Look(_ELEMENT),
        "lxml.etree._ElementTree": Look(_DOCUMENT),
        **named("QName XPath _XPathEvaluatorBase CDATA", Look(), "lxml.etree."),
    }
)
