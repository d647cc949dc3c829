"""The tracer as `jit` runs it: calls of C code, iteration, errors and output, under guards."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import StringIO, TextIOWrapper
from types import FunctionType, MethodWrapperType, SimpleNamespace
from typing import Any, NoReturn

from sideeffect.compiler import runtime
from sideeffect.compiler.call_table import FOLLOWED, SUBSTITUTES, takes
from sideeffect.compiler.heap import Heap
from sideeffect.compiler.inert import Inspection
from sideeffect.compiler.keys import require_key
from sideeffect.compiler.mappings import DictPlace, MemberPlace
from sideeffect.compiler.natives import NativeCall
from sideeffect.compiler.places import Place
from sideeffect.compiler.runtime import CMethod, is_of
from sideeffect.compiler.sequences import ListPlace
from sideeffect.compiler.symbolic_calls.caller_iterators import OLD_ITERATORS, steps_of_old
from sideeffect.compiler.symbolic_calls.iterators import items_of, over_list
from sideeffect.graph.nodes import ATOMS, NONE, Node, Op, Write, const
from sideeffect.graph.preview import name_of_type
from sideeffect.graph.printer import METHOD_TYPES
from sideeffect.interpreter.boundary.callback_detection import FORBIDDEN, Disturbed
from sideeffect.interpreter.boundary.callbacks import guarded
from sideeffect.interpreter.boundary.callees import Callee
from sideeffect.interpreter.memory import LOCAL
from sideeffect.interpreter.settings import RetryState, Settings
from sideeffect.interpreter.signals import Thrown
from sideeffect.libraries.ipython import has_history_writer
from sideeffect.rules import Rule
from sideeffect.rules.rule import Use, pure

_KEEPS = pure(rest=Use.KEEP)
_STREAMS = ("stdout", "stderr", "__stdout__", "__stderr__")
_NEXT = const(next)
_REENTERED = ("cannot re-enter the tee iterator", "generator already executing")


class JitMachine(Heap):
    def __init__(
        self, settings: Settings, retry_state: RetryState, outer: BaseException | None
    ) -> None:
        super().__init__(settings, retry_state, outer)
        self.steppers: dict[Node, Iterator[Node] | None] = {}
        self.views: dict[Node, tuple[CMethod, Node]] = {}
        """For each view of a dict: the method that made it, and the dict."""
        self.forbidden: list[Place] = []

    def place(self, node: Node) -> Place:
        place = super().place(node)
        if place in self.forbidden:
            self.unguarded("uses a list while it is being sorted")
        return place

    # C code

    def native(
        self, function: Any, rule: Rule, args: Sequence[Node], kwargs: Mapping[str, Node]
    ) -> Node:
        self.spend(2)
        if args and args[0] in self.steppers and getattr(function, "__name__", "") == "__iter__":
            return args[0]
        follower = FOLLOWED.get(id(function))
        if follower is not None and takes(follower, args, kwargs):
            result: Node | None = follower.body(self, function, *args, **kwargs)
            if result is not None:
                return result
        return NativeCall(self, function, rule, args, kwargs).run()

    def resolve(self, function: Any) -> Callee:
        if (model := SUBSTITUTES.get(id(function))) is None:
            return super().resolve(function)
        return Callee(function, self.registry.resolve(function)._replace(models=(model,)))

    def natively(self, function: Any, *args: Node) -> Node:
        """A pure call that looks only at its arguments themselves."""
        return NativeCall(self, function, _KEEPS, args, {}).run()

    def evaluate(
        self,
        function: Any,
        inputs: Sequence[Node],
        keywords: tuple[str, ...] = (),
        trusts: tuple[str, ...] = (),
    ) -> tuple[list[Any], BaseException | None]:
        values = [node.value for node in inputs]
        split = len(values) - len(keywords)
        named = dict(zip(keywords, values[split:], strict=True))
        box, error = guarded(self, function, values[:split], named, trusts or FORBIDDEN)
        if isinstance(error, Disturbed):
            self.unguarded("calls C code that calls Python code")
        if error is not None:
            self.check_native_error(error)
        return box, error

    def in_order(
        self, callee: Node, args: Sequence[Node], keywords: tuple[str, ...], value: object
    ) -> Node:
        """A call that changes nothing old, but keeps its place among the others of its kind."""
        owner = args[0] if callee is _NEXT else callee
        call = (callee, *args)
        node = Write(Op.MUTATE, call, keywords, self.at, self.site, owner, id(owner), traits=LOCAL)
        node.value = value
        self.add_write(node)
        return node

    def has_written(self, start: int, own_too: bool = False) -> bool:
        """Whether the trace has changed an object since it was that long.

        One that it has made since then counts only with `own_too`.
        """
        recent = self.nodes[start:]
        own = set() if own_too else set(recent)
        return any(
            not (node.traits & LOCAL and (node.owner in own or node.inputs[0] is _NEXT))
            for node in recent
            if isinstance(node, Write)
        )

    def build_from(self, copier: Callable[[Any], Any], source: Node) -> Node:
        """A private copy of a container as it is now."""
        return self.note_new(self.make(copier, source))

    def current_view(self, view: Node) -> Node:
        function, mapping = self.views[view]
        return self.ask(function, self.place(mapping).view(), repeatable=False)

    def plain(self, node: Node) -> Node:
        return Inspection(self, node).guarded(copies_do=False)

    def forget_fields(self, node: Node) -> None:
        """C code is about to set up a new object, and may store in any of its attributes."""
        for place in self.places.values():
            if place.node.value is node.value and place is not self.places[id(node.value)]:
                place.forget()

    def dict_item(self, mapping: Node, key: Node) -> Node | None:
        if not require_key(self, key):
            return super().dict_item(mapping, key)
        return self.place_as(DictPlace, mapping).find(key)

    def compute_field(self, owner: Node, descriptor: Any) -> Node:
        return self.native(type(descriptor).__get__, _KEEPS, (const(descriptor), owner), {})

    def read_all(self, node: Node, iterates: bool = False) -> None:
        self.unguarded("lets C code call back")

    def from_c(self, value: object) -> Node:
        self.unguarded("lets C code call back")

    # Iteration

    def virtual(self, like: object, steps: Iterator[Node]) -> Node:
        """An iterator that has the type of `like`, and gives the nodes of `steps`."""
        node = self.foreign(like, "iterator")
        self.steppers[node] = steps
        return node

    def is_virtual(self, node: Node) -> bool:
        """Whether it is an iterator whose steps only the tracer can take."""
        is_old = self.type_of(node) in OLD_ITERATORS
        return is_old or node in self.steppers or id(node.value) in self.generators

    def iterates_natively(self, node: Node) -> bool:
        """Whether it is a container that C code can walk by itself."""
        shape = self.shape_of(node)
        start = self.lookup(shape, "__iter__")
        if start is None:
            return shape.fixed
        return type(start.value) in METHOD_TYPES and self.lookup(shape, "__next__") is None

    def items_for_c(self, node: Node) -> Iterator[Node]:
        """Iterate as C code does that may ask for a length first, and may not."""
        iterator = self.iterate(node)
        for sized in (node, iterator):
            shape, start = self.shape_of(sized), self.record.mark()
            for name in () if shape.fixed else ("__len__", "__length_hint__"):
                method = self.lookup(shape, name)
                if method is not None and type(method.value) not in METHOD_TYPES:
                    try:
                        size = self.call_special(method, sized)
                        is_size = self.test(self.compare(">=", size, const(0)))
                    except Thrown:
                        is_size = False
                    if not is_size or self.type_of(size) is not int or self.has_written(start):
                        self.unguarded(f"lets C code call a `{name}` that acts or fails")
        return items_of(self, iterator)

    def iterate_list(self, node: Node) -> Node:
        return self.virtual(iter([]), over_list(self, self.place_as(ListPlace, node)))

    def step(self, iterator: Node, function: Any) -> Node | None:
        if iterator not in self.steppers:
            iterator = self.place(iterator).node
            self.steppers.setdefault(iterator, steps_of_old(self, iterator))
        steps, self.steppers[iterator] = self.steppers[iterator], None
        if steps is None:
            self.unguarded("advances an iterator that has failed, or is running")
        try:
            item = next(steps, None)
        except Thrown as thrown:
            if self.is_a(thrown.node, StopIteration):
                self.unguarded("ends an iterator from its callback")
            raise
        except (RuntimeError, ValueError) as error:
            if str(error) not in _REENTERED:
                raise
            self.unguarded("advances an iterator that is running")
        if item is not None:
            self.steppers[iterator] = steps
        elif (
            type(iterator.value) in (map, zip, filter, enumerate)
            or type(iterator.value).__module__ == "itertools"
        ):
            self.steppers[iterator] = self._exhausted()
        else:
            self.steppers[iterator] = iter(())
        return item

    def _exhausted(self) -> Iterator[Node]:
        """Such an iterator asks its sources again, though it has ended."""
        self.unguarded("advances an iterator after its end")
        yield NONE

    def step_of(self, iterator: Node, value: object, *default: Node) -> Node:
        """A step of a real iterator that only generated code has."""
        return self.in_order(_NEXT, (iterator, *default), (), value)

    def unpack(self, node: Node, count: int, star: int | None) -> Sequence[Node]:
        if self.type_of(node) is list:
            node = self.build(tuple, self.elements(node))
        elif type(node.value) is dict:
            self.pin(self.place_as(DictPlace, node).size())
            if self.place(node).written:
                self.unguarded("unpacks a dict that it has changed")
        return super().unpack(node, count, star)

    # Errors

    def error(self, cls: type[BaseException], *args: object) -> Thrown:
        """The tracer words some messages itself, with the names of classes in them."""
        text = args[0] if args and type(args[0]) is str else ""
        for shape in list(self.shapes.values()):
            if name_of_type(shape.target) in text:
                self.pin(self.ask(name_of_type, const(shape.target)))
        return super().error(cls, *args)

    def raising(
        self, error: BaseException, function: Any, args: Sequence[Node], keywords: tuple[str, ...]
    ) -> Thrown:
        """Generated code makes the same call, and takes its exception."""
        if error.__cause__ is not None or error.__suppress_context__:
            self.unguarded("calls C code that raises a chain of exceptions")
        error.__context__ = None
        callee = const(function)
        if type(function) is FunctionType and type(self.callee.value) is FunctionType:
            callee = self.callee if function.__code__ is self.callee.value.__code__ else callee
        call = (const(runtime.raised_by), callee, *args)
        node = self.add(Op.CALL, error, call, keywords)
        self.type_of(node)
        return self.caught(error, self.note_new(node))

    def fail(self, function: Callable[..., Any], /, *args: Node, **kwargs: Node) -> NoReturn:
        """CPython is asked on the state before the segment, so that must fail in the same way."""
        given = (*args, *kwargs.values())
        if type(function) is MethodWrapperType:
            function, given = (
                getattr(type(function.__self__), function.__name__),
                (const(function.__self__), *given),
            )
        if self.class_stores and not all(type(node.value) in ATOMS for node in given):
            self.unguarded("fails after it has changed a class")
        if any(place.written and callable(place.value) for place in self.places.values()):
            self.unguarded("fails after it has changed a function")
        passed = [self._as_it_fails(node) for node in given]
        error = self.evaluate(function, passed, tuple(kwargs))[1]
        if error is None:
            self.unguarded("fails in a way that cannot be repeated")
        thrown = self.raising(error, function, passed, tuple(kwargs))
        for node, blank in zip(given, passed, strict=True):
            if blank is not node and getattr(error, "obj", None) is blank.value:
                self.note(thrown.node, AttributeError.__dict__["obj"], node)
        raise thrown

    def _as_it_fails(self, node: Node) -> Node:
        """An object that has lost an attribute is stood in for by one that has none."""
        shape = self.shape_of(node)
        space = None if is_of(node.value, type) else self.space_of(node, shape)
        for place in self.places.values():
            if place.written and not place.is_new and isinstance(place, DictPlace | MemberPlace):
                is_members = isinstance(place, MemberPlace) and place.value is node.value
                if (is_members or place.value is space) and (
                    place.direct or None in place.entries.values()
                ):
                    if type(node.value) is SimpleNamespace:
                        return self.make(SimpleNamespace)
                    if sum(fixed for _, _, fixed in shape.bases) > 1 or self.has_finalizer(
                        node.value
                    ):
                        self.unguarded("misses an attribute that it has deleted")
                    return self.make(object.__new__, const(shape.target))
        return node

    def outer_exception(self) -> Node:
        return self.once(Op.MAKE, self.outer, (const(sys.exception),), ())

    # Output

    def is_deferred_stream(self, node: Node) -> bool:
        if not super().is_deferred_stream(node):
            return False
        in_cell = has_history_writer(node.value) and self.test(self.ask(has_history_writer, node))
        for name in () if in_cell else ("write", "flush"):  # one in Python may do anything
            method = self.get_attr(node, name)
            if method.op is not Op.METHOD or type(method.inputs[0].value) not in METHOD_TYPES:
                return False
        space = self.namespace(vars(sys))
        name = next(name for name in _STREAMS if getattr(sys, name) is node.value)
        self.is_(node, self.once(Op.GLOBAL, node.value, (space,), name))
        place = self.place(node)
        if place.written and place.copy is not None:
            self.unguarded("writes to a standard stream in two ways")
        place.touch()
        place.written.setdefault("output", self.record.mark())
        return True

    def is_open(self, stream: Node) -> bool:
        for kind in (StringIO, TextIOWrapper):
            if is_of(stream.value, kind):
                return not self.test(self.ask(kind.closed.__get__, stream))
        return True

    def freeze(self, node: Node) -> Node:
        """An old object is as it should be when the restore gets to the call."""
        if self.type_of(node) not in ATOMS and not self.is_input(node):
            if not Inspection(self, node).is_immutable():
                self.unguarded("passes a deferred call an object that it has made")
        return node

    def write(self, write: Write) -> None:
        if write.op is not Op.OUTPUT:
            self.unguarded("changes something in a way that only a dry run can follow")
        self.add_write(write)
