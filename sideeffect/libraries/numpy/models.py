"""NumPy's calls. Its Python functions are traced, and the memory that C writes is saved first."""

from collections.abc import Callable
from gc import get_referents
from sys import getrefcount, modules
from types import FunctionType
from typing import Any

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import ATOMS, NONE, Node, const
from sideeffect.graph.preview import full_name, mro_of, name_of_type
from sideeffect.libraries.builtins.buffers import refuse_if_resized
from sideeffect.libraries.files.streams import is_own_stream
from sideeffect.libraries.numpy import errors, stand_ins
from sideeffect.libraries.numpy.rules import DISPATCHER, MULTIARRAY, PRINTS, UFUNC, ufunc_rule
from sideeffect.libraries.numpy.states import rely_on_layout
from sideeffect.rules import Action, Args, Context, Kwargs, Models
from sideeffect.rules.helpers import quiet
from sideeffect.rules.keywords import in_any_form
from sideeffect.rules.names import c_base
from sideeffect.rules.vocabulary import ABCS, CALL, CODECS, IGNORES, KEEP, READ, builds, changes

models = Models()
_ONE_VIEW = 3
"""The references to a base that one view has: that, a box, and `getrefcount`'s argument."""


@models.of(MULTIARRAY, "fromfile _load_from_filelike")
@models.of("numpy.ndarray", "tofile")
def _use_file(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    """Only on a file that the call has opened. Given a name, C code would open the real one."""
    writes = function.__name__ == "tofile"
    if len(args) <= writes or not is_own_stream(cx, args[writes].value):
        return None
    if any(type(node.value) is dict for node in kwargs.values()):  # converters, which C calls
        return None
    uses = (READ, KEEP) if writes else (KEEP,)
    rule = builds(*uses, trusts=(*ABCS, *CODECS, "numpy.*"), converters=CALL)
    return cx.native(function, rule, args, kwargs)


@models.override("numpy.lib._datasource", "_FileOpeners._load")
def _load_openers(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node:
    return quiet(cx, function, args, kwargs)


@models.of("numpy.*", "*", guardable=True)
def _call(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node | None:
    kind = full_name(type(function))
    if kind == DISPATCHER:
        _refuse_overrides(cx, (*args, *kwargs.values()))
        if type(function._implementation) is FunctionType:
            return cx.call(const(function._implementation), args, kwargs)
    rule, name = cx.registry.rule_for(function), cx.registry.name_of(function) or ("", "")
    if rule is None and kind == UFUNC and _calls_python(cx, function):
        rule = ufunc_rule(function.nin, function.nout)
    if rule is None or rule.action not in _RUN or name[1] == "__next__":
        return None
    if name == ("numpy.flatiter", "__getitem__") and cx.is_old(args[0].value):
        cx.refuse(
            Code.FOREIGN_ITERATOR,
            "indexing would rewind a `flatiter` that was made before the call",
            "Pass the array, and take `.flat` in the call.",
        )
    if name[0] == "numpy.nditer" and name[1] in ("__new__", "__init__"):
        flags = (*args[2:], kwargs.get("op_flags", NONE))
        if any(_allows_writes(node.value) for node in flags):
            cx.refuse(Code.OPAQUE_STORE, "an `nditer` may write through buffers of its own")
    if "out" in kwargs and cx.type_of(kwargs["out"]) is tuple:
        outputs = cx.elements(kwargs.pop("out"))
        if len(outputs) == 1:
            kwargs["out"] = outputs[0]
        elif kind == UFUNC and len(args) == function.nin:
            args = (*args, *outputs)
        else:
            cx.refuse(Code.NO_RULE, f"`{'.'.join(name)}` is not modelled with this `out`")
    for node in (*args, *kwargs.values()):
        if issubclass(type(node.value), modules["numpy"].ndarray):
            rely_on_layout(cx, node)
    refuse_if_resized(cx, function, *args, **kwargs)
    if rule.sharper is not None:
        rule = rule.sharper([node.value for node in args])
    rule = in_any_form(rule, function) if kwargs and rule.misses_any(kwargs) else rule
    result = errors.call_numpy(cx, function, rule, args, kwargs)
    if not cx.is_old(result.value):
        _adopt_bases(cx, result.value)
    return result


_RUN = (Action.PURE, Action.OBSERVES, Action.MUTATES)


def _allows_writes(flags: object) -> bool:
    if isinstance(flags, list | tuple):
        return any(map(_allows_writes, flags))
    return isinstance(flags, str | bytes) and "write" in str(flags)


def _calls_python(cx: Context, ufunc: object) -> bool:
    """Whether the tracer will see the calls that a ufunc from `frompyfunc` makes."""
    callables = [item for item in get_referents(ufunc) if callable(item)]
    traced = (FunctionType, type(cx.callback(ufunc)))
    return bool(callables) and all(type(item) in traced for item in callables)


@models.override(
    "numpy._core.arrayprint numpy.core.arrayprint",
    "_array_repr_implementation _array_str_implementation array2string",
)
def _print(cx: Context, function: Node, args: Args, kwargs: Kwargs) -> Node | None:
    """These write only to their own guard against recursion, and are slow to trace."""
    if "formatter" in kwargs:
        return None
    return cx.untraced(function, PRINTS, args, kwargs)


def _adopt_bases(cx: Context, result: object) -> None:
    """The collector cannot see the base of a view, which is new if nothing else holds it."""
    if any(full_name(base) == "numpy.ndarray" for base in mro_of(type(result))):
        box = [c_base(result, "numpy.ndarray").base.__get__(result)]
        if full_name(type(box[0])) == "numpy.ndarray" and getrefcount(box[0]) == _ONE_VIEW:
            cx.adopt(box[0])


def _refuse_overrides(cx: Context, nodes: tuple[Node, ...]) -> None:
    for node in nodes:
        sequence = cx.type_of(node) in (list, tuple)
        for value in node.value if sequence else (node.value,):
            if type(value) in ATOMS:
                continue
            hook = cx.special(type(value), "__array_function__")
            home = None if hook is None else getattr(hook.value, "__objclass__", object)
            if home is not None and full_name(home) != "numpy.ndarray":
                cx.refuse(
                    Code.UNTRACED_CALLBACK,
                    f"a {name_of_type(type(value))} takes over NumPy's functions "
                    "through `__array_function__`",
                    "Convert it with `numpy.asarray` first.",
                )


@models.of("numpy.random", "seed ranf sample")
def _on_shared_state(
    cx: Context, function: Callable[..., object], /, *args: Node, **kwargs: Node
) -> Node:
    """The module's other functions are this object's bound methods already."""
    shared = const(modules["numpy.random.mtrand"]._rand, "numpy.random")
    name = "seed" if function.__name__ == "seed" else "random_sample"
    return cx.call(cx.get_attr(shared, name), args, kwargs)


@models.of(UFUNC, "__call__", guardable=True)
def _call_ufunc(cx: Context, _: object, ufunc: Node, /, *args: Node, **kwargs: Node) -> Node:
    """As `__array_ufunc__` does, by `getattr(ufunc, method)`."""
    return cx.call(ufunc, args, kwargs)


@models.of("numpy.ndarray", "setflags")
def _set_flags(
    cx: Context, function: Any, array: Node, /, *args: Node, **kwargs: Node
) -> Node | None:
    """A view has flags of its own. Of an array that owns its memory, `writeable` is saved."""
    if cx.registry.is_view(array.value):
        is_frozen = not function.__objclass__.flags.__get__(array.value).writeable
        changes_nothing = is_frozen and not args and kwargs.get("write", NONE).value is False
        if cx.is_old(array.value) and not (changes_nothing and len(kwargs) == 1):
            return None
        return cx.native(function, IGNORES, (array, *args), kwargs)
    others = (*args[1:], *(node for name, node in kwargs.items() if name != "write"))
    owns_memory = function.__objclass__.flags.__get__(array.value).owndata
    if owns_memory and all(node.value is None for node in others):
        return cx.native(function, changes(), (array, *args), kwargs)
    return None


@models.of(MULTIARRAY, "_wrapfunc _wrapit", guardable=True)
def _call_as_method(cx: Context, function: Any, /, *args: Node, **kwargs: Node) -> Node:
    body = stand_ins.call_on_array if function.__name__ == "_wrapit" else stand_ins.call_method
    return cx.call(cx.stand_in(body), (const(function.__self__._array_converter), *args), kwargs)


models.stand_in("numpy._DTypeMeta", "__instancecheck__")(stand_ins.is_of_dtype_class)
models.of(MULTIARRAY, "geterrobj")(errors.get_settings)
models.of(MULTIARRAY, "seterrobj")(errors.set_settings)
