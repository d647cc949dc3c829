"""What a model may do. The tracer implements it, and a library's description sees no more."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from types import WrapperDescriptorType
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

from sideeffect.graph.diagnostics import Code
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import Node, Write
from sideeffect.rules.holds import Holds
from sideeffect.rules.log import Log
from sideeffect.rules.rule import Rule

if TYPE_CHECKING:
    from sideeffect.rules.registry import Registry

Args = Sequence[Node]
Kwargs = Mapping[str, Node]
T = TypeVar("T")
L = TypeVar("L", bound=Log)


class Thrown(BaseException):
    """The traced program raises `node`. If it only passes it on, the traceback does not grow."""

    def __init__(self, node: Node, passed_on: bool = False) -> None:
        self.node = node
        self.passed_on = passed_on


class Escort(Protocol):
    """Goes along with one call of C code that may call the program back."""

    def pause(self, values: Iterable[object], /) -> None:
        """The C code has stopped, to call the program with these values or to return one."""

    def resume(self, values: Iterable[object], /) -> None:
        """The C code is about to go on, with what the program has returned to it."""


class Operations(Protocol):
    """Python's operations, on nodes. Each is traced, and under `jit` guarded."""

    def type_of(self, node: Node, /) -> Any: ...

    def pin(self, node: Node, /) -> Any:
        """The value, which the trace now depends on."""

    def truth(self, node: Node, /) -> bool: ...

    def compare(self, symbol: str, left: Node, right: Node, /) -> Node: ...

    def call(self, callee: Node, args: Args = ..., kwargs: Kwargs = ..., /) -> Node: ...

    def get_attr(self, owner: Node, name: str, /) -> Node: ...

    def find_attr(self, owner: Node, name: str, /) -> Node | None:
        """Look an attribute up as Python does. Gives None where that raises AttributeError."""

    def field(self, owner: Node, name: str, /) -> Node:
        """An attribute of a C type that is fixed when the object is made."""

    def special(self, cls: type, name: str, /) -> Node | None:
        """A name in a class or its bases, as it is stored there."""

    def plain_attribute(
        self, slot: WrapperDescriptorType, owner: Node, name: Node, /, *value: Node
    ) -> Node:
        """Do for a C type's `__getattribute__` or `__setattr__` what `object`'s would."""

    def elements(self, node: Node, /) -> Sequence[Node]:
        """The items of an exact tuple or list."""

    def each(self, iterable: Node, /) -> Iterator[Node]:
        """The items of any iterable, one at a time."""

    def trace(self, function: Node, args: Args, kwargs: Kwargs, /) -> Node:
        """For an override: trace the function that it has taken over."""

    def stand_in(self, function: Callable[..., object], /) -> Node:
        """The node to call for Python that stands in for C. Its file is left out of stacks."""

    def caller_globals(self) -> Mapping[str, object]:
        """Those of the traced function that is making the call."""


class Boundary(Protocol):
    """Calling C code, and being called back by it."""

    @property
    def registry(self) -> "Registry": ...

    def native(self, function: object, rule: Rule, args: Args, kwargs: Kwargs, /) -> Node:
        """Really call something, as a rule allows. Python code that it calls is traced."""

    def native_escorted(
        self, escort: Escort, function: object, rule: Rule, args: Args, kwargs: Kwargs, /
    ) -> Node:
        """As `native`. The escort may use this context whenever it is called."""

    def untraced(self, function: Node, rule: Rule, args: Args, kwargs: Kwargs, /) -> Node:
        """Really call a Python function, as a rule allows, without tracing its body."""

    def foreign(self, value: object, what: str, /, *inputs: Node) -> Node:
        """A node for a value that the model has computed itself."""

    def to_c(self, node: Node, /) -> None:
        """Note an object that C code will keep, so that `from_c` finds its node again."""

    def from_c(self, value: object, /) -> Node: ...

    def callback(self, function: object, /) -> Callable[..., object]:
        """What to give C code in place of a callable, so that each call of it is traced."""

    def reenter(self, work: Callable[[], T], /) -> T:
        """Trace some work from inside a `native` call."""

    def expect(self, cls: type, /, *names: str) -> None:
        """Get ready for C code to call these methods of a class, which saves a retry."""

    def expect_call(self, function: object, /) -> None:
        """As `expect`, for a function that C code holds. Anything else is ignored."""

    def read_deeply(self, node: Node, hooks: Sequence[str], /) -> None:
        """Get ready for C code to read an object, its attributes and theirs, and to call hooks."""

    def is_deferred_stream(self, stream: Node, /) -> bool:
        """Whether this is a standard stream, so that writing to it is output."""

    def write_to_stream(self, method: Node, args: Args, kwargs: Kwargs, /) -> Node:
        """Put off a call of a text stream's `write` or `flush` until the commit."""


class Recording(Protocol):
    """Writes that a model makes itself: a log undoes each, and a recorded call commits it."""

    def is_old(self, value: object, /) -> bool:
        """Whether an object existed before the call, or may have."""

    def adopt(self, value: object, /) -> None:
        """Declare that the call made this object, so that changing it is no effect."""

    def share(self, node: Node, title: Callable[[], str] | None = ..., /) -> None:
        """Declare that a hidden cache or registry holds this, so that changing it is an effect.

        `title` gives the name that effects know it by, such as `get_settings()`.
        """

    @property
    def new_objects(self) -> Mapping[int, object]:
        """By `id`, in the order of their making."""

    @property
    def writes(self) -> Sequence[Write]: ...

    @property
    def kept_locks(self) -> Holds:
        """The locks that are kept until the call's writes have been taken back or committed."""

    def log_of(self, node: Node, /) -> Log | None:
        """The log of an object's contents, started now if need be. None if it can have none."""

    def logged(self, value: object, /) -> Log | None:
        """The log of an object's contents, if the call has touched those."""

    def attach(self, value: object, log: Log, /) -> None:
        """Make `log` that of an object's contents."""

    def log_as_cache(self, mapping: Node, /) -> None:
        """Log a dict so that what others put into it does not make a commit stale."""

    def keep(self, log: Log, /) -> None:
        """Have a log undone with the rest, and checked before a commit."""

    def own_log(self, kind: Callable[[Any, Node, bool], L], node: Node, /) -> L:
        """The log of this kind for an object, which is made and kept at its first use."""

    def record_call(
        self, log: Log, shown: Args, replay: Sequence[object], traits: int = ..., /
    ) -> Write:
        """Record a change to `log.target`: listed as the call `shown`, committed by `replay`.

        It is not listed unless `traits` is given without `QUIET`.
        """

    def record_output(
        self, owner: Node, text: str, replay: Sequence[object] = ..., traits: int = ..., /
    ) -> Write:
        """Record output that is listed as `text`. With no `replay`, quiet writes carry it out."""

    def commit_first(self, write: Write, /) -> None:
        """For `at_end`: have the commit start with this write, as it is the likeliest to fail."""

    def quietly(self) -> AbstractContextManager[None]:
        """What is written meanwhile is undone and replayed, but not listed as an effect."""

    def tell(
        self, listener: Node, trace: Callable[[], object], defer: Callable[[], object], /
    ) -> bool:
        """Tell a log handler or the like, now or at the commit. True if that has any effect."""

    def between_changes(self) -> None:
        """Say that no object of the library is half changed, unless by the user's present line.

        Objects whose `Look` has a content are then compared, to list their changes line by line.
        """

    def forbid_undo(self, message: str, /) -> None:
        """Say why `undo()` could not take the commit back."""


class Lifetimes(Protocol):
    """The deaths of new objects. The graph keeps those, so CPython cannot tell of them."""

    def finalizes(self, node: Node, /) -> None:
        """Trace the `__del__` of a new object of a C type when CPython would run it.

        Instances of classes that are written in Python need no such word.
        """

    def weak_callback(self, callback: Node, /) -> Node:
        """What to give a weak reference for a callback, which must not run before a commit."""

    def refers_weakly(self, reference: Node, referent: Node, /) -> None:
        """Note a weak reference that has just been made."""

    def has_died(self, value: object, /) -> bool:
        """Whether CPython would have freed the referent of a weak reference by now."""


class Context(Operations, Boundary, Recording, Lifetimes, Protocol):
    """The first argument of every model."""

    at: Location
    """The program's line that is running. A refusal names it."""

    @property
    def file_limit(self) -> int:
        """`Limits.files`."""

    def state(self, kind: Callable[[], T], /) -> T:
        """This run's one instance of a class, for a library to keep its own state in.

        A savepoint starts with none, or with what the instance's `fork()` gives if it has that.
        """

    def learnt(self, kind: Callable[[], T], /) -> T:
        """The one instance of a class that all attempts at this call share: it survives `retry`."""

    def at_end(self, check: Callable[[], None], /) -> None:
        """Run this when the call has ended, before its writes are undone. It may refuse."""

    def outliving(self, objects: Iterable[object], /) -> set[int]:
        """For `at_end`: the ids of those new objects that can be reached after the call."""

    def in_use(self, objects: Iterable[object], /, *, by_callers: bool = ...) -> set[int]:
        """The ids of those objects that CPython may not have freed by now. `by_callers` leaves out
        what only the running function, or an expression that is half evaluated, can reach."""

    def unguarded(self, what: str, /) -> None:
        """What follows looks at values directly. Under `jit` it is a break, as "it `what`"."""

    def error(self, kind: type[BaseException], /, *args: object) -> BaseException:
        """What to raise, for the program to get this exception."""

    def fail(self, function: Callable[..., object], /, *args: Node, **kwargs: Node) -> NoReturn:
        """Make a call that is bound to fail, for CPython to word the program's error."""

    def refuse(self, code: Code, message: str, hint: str = ..., /) -> NoReturn: ...

    def retry(self, code: Code, message: str, /) -> NoReturn:
        """Undo everything and start the call again. If that never helps, this is the refusal."""


class Warned:
    """State that counts the warnings that the call has issued so far."""

    count = 0
