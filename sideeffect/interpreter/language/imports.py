"""Imports. A module that is not loaded yet is imported for real: that is reported, and stays."""

import builtins
import sys
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.nodes import NONE, Node, Op, Write, const
from sideeffect.interpreter.frames import Frame
from sideeffect.interpreter.language import names
from sideeffect.interpreter.language.iteration import drain
from sideeffect.interpreter.memory import DONE
from sideeffect.interpreter.process.turns import idle_locks
from sideeffect.libraries.files.session import Files
from sideeffect.record.intrusions import ImportWatch
from sideeffect.rules import Args, Kwargs, Library, Models
from sideeffect.rules.rule import EVERYTHING, Use, pure
from sideeffect.rules.stubs import unpatched

if TYPE_CHECKING:
    from sideeffect.interpreter.machine import Machine

models = Models()

_IMPORTS = pure(rest=Use.KEEP, trusts=EVERYTHING)
_IMPORT = const(builtins.__import__)
_MODULES = const(sys.modules, "sys.modules")


def import_name(m: "Machine", frame: Frame, name: str, fromlist: Node, level: Node) -> Node:
    function = names.find_builtin(m, frame, "__import__")
    if function is None:
        raise m.error(ImportError, "__import__ not found")
    if m.pin(function) is _IMPORT.value and m.pin(level) == 0:
        if (loaded := _loaded(m, name, m.pin(fromlist))) is not None:
            return loaded
    return m.call(function, (const(name), frame.globals, frame.namespace or NONE, fromlist, level))


def _loaded(m: "Machine", name: str, fromlist: tuple[str, ...] | None) -> Node | None:
    """What the import gives, if that only takes looking it up."""
    module = m.dict_item(_MODULES, const(name))
    if module is None or m.type_of(module) is not ModuleType:
        return None
    if not fromlist:
        return m.dict_item(_MODULES, const(name.partition(".")[0]))
    space = vars(module.value)
    return module if all(m.load(Op.ATTR, module, space, item) for item in fromlist) else None


@models.of("builtins", "__import__")
def _import(m: "Machine", function: object, /, *args: Node, **kwargs: Node) -> Node:
    return m.native(_from_this_line(m), _IMPORTS, (const(function), *args), kwargs)


_CALLS = compile("lambda function, /, *a, **k: function(*a, **k)", __file__, "eval").co_consts[0]


def _from_this_line(m: "Machine") -> FunctionType:
    """A caller that looks like the program, for a module that warns its importer as it loads."""
    code = _CALLS.replace(co_filename=m.at.file, co_firstlineno=max(1, m.at.line))
    return FunctionType(code, m.frame.globals.value if m.frame else {})


@models.override("importlib._bootstrap _frozen_importlib", "_find_and_load")
def _find_and_load(m: "Machine", function: Node, args: Args, kwargs: Kwargs) -> Node:
    m.unguarded("imports a module")
    if args[0].value in sys.modules and (module := m.dict_item(_MODULES, args[0])) is not None:
        if module.value is not None:
            return module
    return m.native(unpatched(function.value), _IMPORTS, args, kwargs)


class _Watches(list[ImportWatch]):
    """Of the imports that are running."""


def before_import(m: "Machine") -> None:
    """A module's code may write to what the call has written, and take the locks that it took."""
    journal = m.record.journal
    journal.is_exposed = True
    if journal.holds is not None:
        for hold in idle_locks(journal.holds):
            hold.let_go()
        m.state(_Watches).append(ImportWatch(m.record))


def report_imports(m: "Machine") -> None:
    """List the first of the imports that a native call made; the rest came with it."""
    name = next((name for name in m.imported if name in sys.modules), None)
    is_new = name is not None and name not in m.retry_state.imported
    if name is not None and is_new:
        m.retry_state.imported[name] = (m.at, m.site)
    watches = m.state(_Watches)
    while watches:
        if watches.pop().settle():
            m.retry_state.entangled = m.diagnose(
                Code.NOT_RESTORABLE,
                f"importing `{name}` changes an object that the call has written to, and then the "
                "dry run has to start again, which would put the two changes in another order",
                "Import the module before the traced function is called.",
            )
    log = m.record.logs.get(id(sys.modules))
    if log is not None and (again := log.saved.keys() & sys.modules.keys() & {*m.imported}):
        m.refuse(
            Code.NOT_RESTORABLE,
            f"`{min(again)}` is imported after the call has taken it out of sys.modules",
            "Import it again outside the traced function.",
        )
    m.state(Files).check_import(m, m.imported)
    m.imported.clear()
    if m.budget is not None:
        m.budget.pardon()
    if name is not None and is_new:
        m.write(import_effect(m, name))
    m.forget_shapes()
    if m.settings.catalog.is_behind():
        m.retry(Code.NO_RULE, "a package is imported whose description has not been loaded")


def import_effect(m: "Machine", name: str) -> Write:
    at, site = m.retry_state.imported[name]
    return Write(Op.MUTATE, (_IMPORT, const(name)), (), at, site, _MODULES, 0, traits=DONE)


def import_from(m: "Machine", module: Node, name: str) -> Node:
    found = m.find_attr(module, name)
    if found is None and (package := m.find_attr(module, "__name__")) is not None:
        if type(m.pin(package)) is str:
            found = m.dict_item(_MODULES, const(f"{package.value}.{name}"))
    return found or m.fail(_import_from_natively, module, const(name))


def _import_from_natively(module: object, name: str) -> None:
    space = {"__builtins__": {"__import__": lambda *_: module}}
    exec(compile(f"from module import {name}", __file__, "exec"), space)


def import_star(m: "Machine", frame: Frame, module: Node) -> Node:
    listed = m.find_attr(module, "__all__")
    for node in drain(m, listed or m.get_attr(module, "__dict__")):
        name = m.pin(node)
        if type(name) is not str:
            raise m.error(TypeError, "an item of __all__ must be str")
        if listed is not None or not name.startswith("_"):
            names.store_name(m, frame, name, m.get_attr(module, name))
    return NONE


LIBRARY = Library(models=models)
