"""`pickle`. Dumping stays in C. Loading calls whatever the data names, so it is traced."""

from gc import get_referents
from sys import modules
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, const
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary.callbacks import expect
from sideeffect.interpreter.boundary.callees import model
from sideeffect.interpreter.boundary.reads import GENERATORS
from sideeffect.interpreter.language.exceptions import TRACEBACK
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.shapes import is_subclass
from sideeffect.interpreter.signals import Thrown
from sideeffect.rules.vocabulary import CALL, CODECS, COPYREG, KEEP, value

_DUMPS = value(KEEP, trusts=(*COPYREG, *CODECS), obj=KEEP, buffer_callback=CALL)
_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__getnewargs__", "__getnewargs_ex__")


def _read_deeply(m: Machine, node: Node) -> None:
    """Pickling reads the attributes of ordinary instances too, which other C code does not."""
    pending, seen = [node.value], set()
    while pending:
        item = pending.pop()
        kind = type(item)
        if kind in ATOMS or id(item) in seen or kind is FunctionType or kind is ModuleType:
            continue
        seen.add(id(item))
        if is_subclass(kind, type):
            continue
        holder, shape = m.foreign(item, "pickled", node), m.shape(kind)
        m.read_all(holder)
        for name in _HOOKS:
            hook = (m.lookup(shape, name) or NONE).value
            expect(m, hook)
            if type(hook) in METHOD_TYPES:
                m.resolve(hook).require(m)
        if (space := m.space_of(holder, shape)) is not None:
            m.attribute_log(Op.ATTR, holder, space).whole = True
        for _, members, fixed in shape.bases:
            for name, slot in () if fixed else list(members.items()):
                if type(slot) is MemberDescriptorType:
                    m.load_member(holder, slot, name)
        if not m.is_c_iterator(item) and kind not in GENERATORS:
            pending += get_referents(item)
        if m.fuel < 0:
            m.refill_step_budget()


@model("_pickle", "dumps")
def _dumps(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    _read_deeply(m, args[0] if args else kwargs.get("obj", NONE))
    return m.native(function, _DUMPS, args, kwargs)


@model("_pickle", "dump")
def _dump(m: Machine, _: Any, /, obj: Node, file: Node, *args: Node, **kwargs: Node) -> Node:
    write = m.find_attr(file, "write")
    if write is None:
        raise m.error(TypeError, "file must have a 'write' attribute")
    m.call(write, (_dumps(m, modules["_pickle"].dumps, obj, *args, **kwargs),))
    return NONE


@model("_pickle", "loads load")
def _load(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    if "pickle" not in modules:
        return None
    space = vars(modules["pickle"])
    try:
        return m.call(const(space[f"_{function.__name__}"]), args, kwargs)
    except Thrown as thrown:
        last = TRACEBACK.__get__(thrown.node.value)
        while last is not None and last.tb_next is not None:
            last = last.tb_next
        if last is not None and last.tb_frame.f_globals is not space:
            raise
    m.refuse(Code.NO_RULE, "the data cannot be unpickled, and only C code could word the error")


@model("ast.AST", "__deepcopy__")
def _deep_copy(m: Machine, _: Any, tree: Node, memo: Node, /) -> Node | None:
    """What `copy.deepcopy` would do if the type had no such method."""
    if "copy" not in modules:
        return None
    recipe = m.elements(m.call(m.get_attr(tree, "__reduce__")))
    return m.call(const(modules["copy"]._reconstruct), (tree, memo, *recipe))
