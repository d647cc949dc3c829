"""One watch from start to end: the picture, the real call, and the comparison."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from sys import _getframe
from types import FrameType, FunctionType, MethodType, TracebackType
from typing import NamedTuple, TypeVar

from sideeffect.graph.location import CallStack, Location
from sideeffect.interpreter.roots import location_of, name_of_callable
from sideeffect.rules.catalog import Catalog
from sideeffect.snapshot import Origin, Picture, Root, Scope
from sideeffect.snapshot.lines import Lines
from sideeffect.snapshot.outside import Outside
from sideeffect.snapshot.scope import is_ours
from sideeffect.watched.effects import effect_of_act, effect_of_difference
from sideeffect.watched.result import Findings, Watch, conclude
from sideeffect.watched.roots import Reach, reach_of_call

R = TypeVar("R")
_TRACEBACK = vars(BaseException)["__traceback__"]


class Options(NamedTuple):
    """`modules` are watched beside the code's own package."""

    catalog: Catalog
    limit: int
    modules: tuple[str, ...] = ()


class _Session:
    def __init__(
        self, options: Options, reach: Reach, file: str, running: FrameType | None = None
    ) -> None:
        package = reach.package
        own = [package] if package and not is_ours(package) else []
        registry, scope = options.catalog.registry(), Scope([*own, *options.modules])
        picture = Picture(registry, scope, options.limit, process=True, home=reach.module)
        home = [] if reach.home is None else [Root("", reach.home, Origin.GLOBALS)]
        is_named = Scope(options.modules).names(reach.module or "")
        picture.add_sparingly(
            [*reach.arguments, *reach.variables],
            home,
            picture.module_roots(),
            space={} if is_named else reach.home or {},
            running=[] if running is None else [running.f_code],
        )
        self._picture = picture
        self.lines = Lines(picture, file, running)
        self.outside = Outside(self._mark)

    def _mark(self, frame: FrameType) -> tuple[int, CallStack]:
        return self.lines.checks, self.lines.stack_at(frame)

    def findings(self, run: object) -> Findings:
        """That a block's result has been given a name is no effect."""
        differences = [each for each in self.lines.differences() if each.delta.new is not run]
        order = self.lines.order
        effects = [(order[each], effect_of_difference(each)) for each in differences if each.listed]
        effects += [(act.order, effect_of_act(act)) for act in self.outside.acts()]
        effects.sort(key=lambda numbered: numbered[0])
        unseen = sorted(self._picture.unseen(), key=lambda each: each.root.origin)
        registry = self._picture.registry
        vars(self).clear()  # as a traceback may keep the session, and the picture must go now
        return Findings(
            tuple(effect for _, effect in effects),
            differences,
            tuple(each.target for each in unseen),
            tuple(each.target for each in unseen if each.root.origin is Origin.ARGUMENT),
            registry,
        )


def watch_call(
    options: Options,
    function: Callable[..., R],
    args: Sequence[object],
    kwargs: Mapping[str, object],
    finish: Callable[[R], object] | None = None,
) -> Watch[R]:
    """`finish` goes on with what the call returns, and gives the result."""
    run: Watch[R] = Watch(name_of_callable(function), at := location_of(function))
    session = _Session(options, reach_of_call(function, args, kwargs), at.file)
    called = function.__func__ if type(function) is MethodType else function
    session.lines.entry = called.__code__ if type(called) is FunctionType else None
    try:
        with session.outside, session.lines:
            result = function(*args, **kwargs)
            run.result = result if finish is None else finish(result)  # type: ignore[assignment]
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        _TRACEBACK.__set__(error, _TRACEBACK.__get__(error).tb_next)
        run.exception = error
    conclude(run, session.findings(run))
    return run


class Block:
    """The context manager that `watching` gives."""

    def __init__(self, options: Options, named: Mapping[str, object]) -> None:
        self._options = options
        self._named = named
        self._open: tuple[Watch[None], _Session, ExitStack] | None = None

    def __enter__(self) -> Watch[None]:
        if self._open is not None:
            raise RuntimeError("this block is being watched already; call `watching` again")
        frame = _getframe(1)
        code = frame.f_code
        at = Location(code.co_filename, frame.f_lineno or 0, function=code.co_qualname)
        reach = Reach([Root(*item) for item in self._named.items()], [], frame.f_globals)
        run: Watch[None] = Watch("block", at, is_block=True)
        session, stack = _Session(self._options, reach, at.file, frame), ExitStack()
        self._open = run, session, stack
        stack.enter_context(session.outside)
        stack.enter_context(session.lines)
        return run

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        assert self._open is not None
        (run, session, stack), self._open = self._open, None
        stack.close()
        run.exception = error
        conclude(run, session.findings(run))
