"""From the words of `sideeffect trace` to a loaded module, a callable and its arguments."""

import ast
import importlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import BuiltinMethodType, MethodWrapperType, ModuleType
from typing import Any, NamedTuple

from sideeffect.interpreter.language.calls import descriptor_of
from sideeffect.interpreter.settings import Limits
from sideeffect.tracer import Tracer

_EXAMPLE = "such as 'add(cart, 7)'"
COMMAND = "<call>"
_STAYING = ("__main__", "encodings", "sideeffect")
_BOUND_IN_C = (BuiltinMethodType, MethodWrapperType)


class UsageError(Exception):
    """The command cannot be carried out. The message is one line."""


class Call(NamedTuple):
    """`spellings` has the text of the callee, and then of each positional argument."""

    function: Callable[..., object]
    args: tuple[object, ...]
    kwargs: dict[str, object]
    spellings: list[str]


def parse_call(text: str) -> ast.Call:
    try:
        expression = ast.parse(text.strip(), COMMAND, "eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        why = error.msg if isinstance(error, SyntaxError) else str(error) or "it is too complex"
        raise UsageError(f"{text!r} is not a call {_EXAMPLE}: {why}") from None
    call = expression.value if isinstance(expression, ast.Await) else expression
    if not isinstance(call, ast.Call):
        raise UsageError(f"{text!r} is not a call {_EXAMPLE}")
    return call


def evaluate(call: ast.Call, module: ModuleType) -> Call:
    """Evaluate the callee and the arguments, for real, in the module's namespace."""

    def value_of(expression: ast.expr, what: str) -> Any:
        with reported(f"cannot evaluate {what}"):
            tree = ast.fix_missing_locations(ast.Expression(expression))
            return eval(compile(tree, COMMAND, "eval", dont_inherit=True), vars(module))

    name = ast.unparse(call.func)
    function = value_of(call.func, name)
    if not callable(function):
        raise UsageError(f"{name} is not callable: its type is {type(function).__name__}")
    gather = ast.parse("lambda *args, **kwargs: (args, kwargs)", mode="eval").body
    args, kwargs = value_of(ast.Call(gather, call.args, call.keywords), "the arguments")
    starred = any(isinstance(arg, ast.Starred) for arg in call.args)
    spellings = [] if starred else list(map(ast.unparse, call.args))
    if isinstance(call.func, ast.Attribute) and type(function) in _BOUND_IN_C:
        if (descriptor := descriptor_of(function)) is not None:  # so that its object has a name
            function, args = descriptor, (function.__self__, *args)
            spellings.insert(0, ast.unparse(call.func.value))
    return Call(function, args, kwargs, [name, *spellings])


def tracer_of(text: str, names: Mapping[str, object]) -> Tracer:
    with reported("cannot evaluate --tracer"):
        space = {"Tracer": Tracer, "Limits": Limits, **names}
        tracer = eval(text, space | _modules_in(text, space))
    if not isinstance(tracer, Tracer):
        raise UsageError(f"--tracer must give a sideeffect.Tracer, not {type(tracer).__name__}")
    return tracer


def _modules_in(text: str, space: dict[str, object]) -> dict[str, ModuleType]:
    """Import the modules that an expression names, as a hint's `os.write` does, if need be."""
    found = {}
    for node in ast.walk(ast.parse(text.strip(), COMMAND, "eval")):
        if isinstance(node, ast.Attribute):
            name = ast.unparse(node.value)
            first = name.partition(".")[0]
            # After `from time import time`, the hint's `time.sleep` still means the module's.
            is_bound = first in space and (name != first or hasattr(space[first], node.attr))
            if not is_bound and all(map(str.isidentifier, name.split("."))):
                with suppress(ImportError):
                    importlib.import_module(name)
                    found[first] = sys.modules[first]
    return found


@contextmanager
def loaded(target: str) -> Iterator[ModuleType]:
    """A file or a module, with `sys.path` and `sys.argv` as a script would find them."""
    path, argv = sys.path[:], sys.argv
    sys.argv = [target]
    try:
        sys.path.insert(0, os.getcwd())
        is_name = all(map(str.isidentifier, target.split("."))) and not target.endswith(".py")
        if is_name and not os.path.isfile(target):
            with giving_way(os.getcwd()):
                yield _import(target)
        else:
            folder = Path(os.path.abspath(target)).parent
            with nullcontext() if (folder / "__init__.py").is_file() else giving_way(str(folder)):
                yield _run_file(target)
    finally:
        sys.path[:], sys.argv = path, argv


@contextmanager
def giving_way(folder: str) -> Iterator[None]:
    """Let the folder's `json.py` be the target's `json`, though we have imported our own."""
    shadowed = {name for name in list(sys.modules) if _is_shadowed(name, folder)}

    def take_out() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in shadowed]
        return {name: sys.modules.pop(name) for name in names}

    ours = take_out()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(ours)


def _is_shadowed(name: str, folder: str) -> bool:
    spec = getattr(sys.modules[name], "__spec__", None)
    if "." in name or name in _STAYING or spec is None or not spec.has_location:
        return False  # a built-in or frozen module comes before any file
    found = PathFinder.find_spec(name, [folder])
    return found is not None and found.origin not in (None, spec.origin)


def _import(name: str) -> ModuleType:
    if name == "__main__":
        raise UsageError("give the file's name, __main__.py, so that its main block does not run")
    with reported(f"cannot load {name}"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    raise UsageError(f"no such file or module: {name}")


def _run_file(target: str) -> ModuleType:
    file = Path(os.path.abspath(target))
    try:
        source = file.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {target}: {error.strerror}") from None
    with reported(f"cannot load {target}"):
        code = compile(source, str(file), "exec", dont_inherit=True)
        root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
        while root.name.isidentifier() and (root / "__init__.py").is_file():
            root, parts = root.parent, [root.name, *parts]
        sys.path.insert(0, str(root))
        name = ".".join(parts)
        if root != file.parent and file.suffix == ".py" and all(map(str.isidentifier, parts)):
            if _is_free(parts[0], root):  # in a package, whose relative imports must work
                return importlib.import_module(name)
        sys.path.insert(0, str(file.parent))
        name = file.stem
        while name in sys.modules or name == "__main__":
            name += "_"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(file)
        exec(code, vars(module))
    return module


def _is_free(package: str, root: Path) -> bool:
    """Whether importing the name gives the package in `root`, and not one that is loaded."""
    known = sys.modules.get(package)
    return known is None or str(root / package) in getattr(known, "__path__", ())


@contextmanager
def reported(what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        ours = (__file__, importlib.__file__, "<")
        places = [(at.filename, at.lineno) for at in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "<", error.lineno))
            why = f"{type(error).__name__}: {error.msg}"
        else:
            why = " ".join(traceback.format_exception_only(error)[0].split())
        file, line = next((at for at in reversed(places) if not at[0].startswith(ours)), ("", 0))
        if line:
            file = file.removeprefix(os.path.join(os.getcwd(), ""))
            what = f"{what}:{line}" if what.endswith(f" {file}") else f"{what}: {file}:{line}"
        raise UsageError(f"{what}: {why}") from None
