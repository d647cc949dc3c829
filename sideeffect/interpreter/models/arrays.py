"""NumPy. Its Python functions are traced, and record/states.py saves the memory that is written."""

from gc import get_referents
from sys import getrefcount, modules
from types import FunctionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.graph.preview import full_name, name_of_type
from sideeffect.interpreter.boundary.callbacks import Trampoline
from sideeffect.interpreter.boundary.callees import model, override
from sideeffect.interpreter.boundary.reads import c_bases
from sideeffect.interpreter.language.attributes import bind_function
from sideeffect.interpreter.language.calls import Args, Kwargs
from sideeffect.interpreter.machine import Machine
from sideeffect.interpreter.models.buffers import refuse_if_resized
from sideeffect.interpreter.models.support import as_any_type, is_old
from sideeffect.interpreter.process.patches import unpatched
from sideeffect.record.states import c_base
from sideeffect.rules import Action
from sideeffect.rules.arrays import PRINTS
from sideeffect.rules.index import ufunc_rule
from sideeffect.rules.names import DISPATCHER, UFUNC


@model("numpy.*", "*", guardable=True)
def _call(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    kind = full_name(type(function))
    if kind == DISPATCHER:
        _refuse_overrides(m, (*args, *kwargs.values()))
        if type(function._implementation) is FunctionType:
            return m.call(const(function._implementation), args, kwargs)
    callee = m.resolve(function)
    rule, name = callee.rule, callee.name or ("", "")
    if rule is None and kind == UFUNC and _calls_python(function):
        rule = ufunc_rule("", function.nin, function.nout)
    if rule is None or rule.action not in _RUN or name[1] == "__next__":
        return as_any_type(m, function, args, kwargs)
    if name == ("numpy.flatiter", "__getitem__") and is_old(m, args[0].value):
        m.refuse_iterator(args[0].value)  # indexing rewinds it
    if name[0] == "numpy.nditer" and name[1] in ("__new__", "__init__"):
        flags = (*args[2:], kwargs.get("op_flags", NONE))
        if any(_allows_writes(node.value) for node in flags):
            m.refuse(Code.OPAQUE_STORE, "an `nditer` may write through buffers of its own")
    if "out" in kwargs and m.type_of(kwargs["out"]) is tuple:
        outputs = m.elements(kwargs.pop("out"))
        if len(outputs) == 1:
            kwargs["out"] = outputs[0]
        elif kind == UFUNC and len(args) == function.nin:
            args = (*args, *outputs)
        else:
            m.refuse(Code.NO_RULE, f"`{callee}` is not modelled with this `out`")
    if name[1] == "__new__" and not isinstance(function, type) and args:
        m.check_finalizer(args[0])
    refuse_if_resized(m, function, *args, **kwargs)
    result = m.native(function, rule, args, kwargs)
    if not is_old(m, result.value):
        _adopt_bases(m, result.value)
    return result


_RUN = (Action.PURE, Action.OBSERVES, Action.MUTATES)


def _allows_writes(flags: object) -> bool:
    if isinstance(flags, list | tuple):
        return any(map(_allows_writes, flags))
    return isinstance(flags, str | bytes) and "write" in str(flags)


def _calls_python(ufunc: object) -> bool:
    """Of one from `frompyfunc`: whether its function is one whose calls the tracer will see."""
    callables = [item for item in get_referents(ufunc) if callable(item)]
    return bool(callables) and all(type(item) in (FunctionType, Trampoline) for item in callables)


@override(
    "numpy._core.arrayprint numpy.core.arrayprint",
    "_array_repr_implementation _array_str_implementation array2string",
)
def _print(m: Machine, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """These write only to their own guard against recursion, and are slow to trace."""
    if "formatter" in kwargs:
        return None
    return m.native(unpatched(m.pin(function)), PRINTS, args, kwargs)


def _adopt_bases(m: Machine, result: Any) -> None:
    """The collector cannot see the base of a view, which is new if nothing else holds it."""
    if "numpy.ndarray" in c_bases(m.shape(type(result))):
        box = [c_base(result, "numpy.ndarray").base.__get__(result)]
        if full_name(type(box[0])) == "numpy.ndarray" and getrefcount(box[0]) == 3:
            m.record.new[id(box[0])] = box[0]


def _refuse_overrides(m: Machine, nodes: tuple[Node, ...]) -> None:
    for node in nodes:
        sequence = m.type_of(node) in (list, tuple)
        for value in node.value if sequence else (node.value,):
            if type(value) in ATOMS:
                continue
            hook = m.lookup(m.shape(type(value)), "__array_function__")
            home = None if hook is None else getattr(hook.value, "__objclass__", object)
            if home is not None and full_name(home) != "numpy.ndarray":
                m.refuse(
                    Code.UNTRACED_CALLBACK,
                    f"a {name_of_type(type(value))} takes over NumPy's functions "
                    "through `__array_function__`",
                    "Convert it with `numpy.asarray` first.",
                )


@model("numpy.random", "seed ranf sample")
def _on_shared_state(m: Machine, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    """The module's other functions are this object's bound methods already."""
    shared = const(modules["numpy.random.mtrand"]._rand, "numpy.random")
    name = "seed" if function.__name__ == "seed" else "random_sample"
    return m.call(m.get_attr(shared, name), args, kwargs)


@model("cython.function", "__get__", guardable=True)
def _bind(m: Machine, _: Any, function: Node, owner: Node, cls: Node = NONE, /) -> Node:
    instance = None if m.type_of(owner) is type(None) else owner
    return bind_function(m, function, instance, None, "method")
