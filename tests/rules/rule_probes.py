"""Calling a C callable for real, and listing where it strays from its rule."""

import contextlib
import gc
import itertools
import sys
import traceback
import warnings

from described import chooser_for, rule_for

from sideeffect.rules import Action, Result, Use

WRITES = {Use.WRITE, Use.REORDER}
ITERATES = {Use.COPY, Use.CONSUME, Use.PAIRS, Use.LAZY, Use.LAZY_READ, Use.LAZY_NESTED}
BLIND_TO_ITEMS = {Use.KEEP, Use.PEEK, Use.WRITE, Use.COPY, Use.LAZY}
RUN_NATIVELY = (Action.PURE, Action.MUTATES)


class Spy:
    """Notes what is done to it."""

    def __init__(self):
        self.seen = set()

    def __repr__(self):
        self.seen.add("read")
        return type(self).__name__

    def __hash__(self):
        self.seen.add("read")
        return 1

    def __eq__(self, other):
        self.seen.add("read")
        return self is other

    def __bool__(self):
        self.seen.add("read")
        return True

    __lt__ = __gt__ = __eq__


class Stream(Spy):
    def __init__(self):
        super().__init__()
        self.items = iter((1, 2))

    def __iter__(self):
        self.seen.add("iterated")
        return self

    def __next__(self):
        self.seen.add("iterated")
        return next(self.items)


class Function(Spy):
    def __call__(self, *arguments):
        self.seen.add("called")
        return 1


def state(thing):
    """Something that changes when the thing does."""
    if isinstance(thing, Spy | int | float | str | bytes | type | None):
        return None
    if type(thing) is list:
        return [*map(id, thing)]
    for reader in ("getstate", "getvalue", "tobytes", "digest"):
        if hasattr(thing, reader):
            try:
                return getattr(thing, reader)(), hasattr(thing, "tell") and thing.tell()
            except (ValueError, TypeError):
                return "closed"
    if hasattr(thing, "__length_hint__"):
        return thing.__length_hint__()
    if isinstance(thing, dict):
        return [*map(id, thing)], [*map(id, thing.values())]
    if isinstance(thing, set) or hasattr(thing, "popleft"):
        return [*map(id, thing)]
    return repr(thing)


def holds(result, thing):
    near = [result, *gc.get_referents(result)] if not isinstance(result, type) else []
    return any(item is thing for item in near)


def is_trusted(module, trusts):
    return any(module.startswith(t[:-1]) if t.endswith("*") else module == t for t in trusts)


@contextlib.contextmanager
def quiet():
    """A collection would run other tests' finalisers in the middle of a watched call."""
    gc.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        gc.enable()


def run(function, arguments, keywords):
    """The result (None if it raised), and the modules whose Python code ran."""
    modules = set()

    def note(frame, event, _):
        if event != "call" or frame.f_globals is globals():
            return
        # What an import runs is up to the installed finders, so no rule can list it.
        stack = (caller for caller, _ in traceback.walk_stack(frame.f_back))
        if not any("importlib._bootstrap" in caller.f_code.co_filename for caller in stack):
            modules.add(frame.f_globals.get("__name__"))

    previous = sys.getprofile()
    sys.setprofile(note)
    try:
        result = function(*arguments, **keywords)
    except Exception:
        result = None
    finally:
        sys.setprofile(previous)
    return result, modules


def faults(function, arguments, keywords=None, rule=None):
    """How one call strays from its rule."""
    keywords = keywords or {}
    if rule is None:
        choose = chooser_for(function)
        rule = choose(arguments) if choose else rule_for(function)
    if rule.action not in RUN_NATIVELY:
        return
    given = {**dict(enumerate(arguments)), **keywords}
    before = {key: state(thing) for key, thing in given.items()}
    inner = {
        key: thing[0]
        for key, thing in given.items()
        if type(thing) is list and thing and isinstance(thing[0], Spy)
    }
    result, modules = run(function, arguments, keywords)
    if hasattr(type(result), "__next__") and not any(result is thing for thing in given.values()):
        with contextlib.suppress(Exception):
            [*itertools.islice(result, 3)]
    for module in modules:
        if not is_trusted(module, rule.trusts):
            yield f"runs code of {module}"
    for key, thing in given.items():
        use = rule.use(key)
        seen = thing.seen if isinstance(thing, Spy) else ()
        if use not in WRITES and use not in ITERATES and state(thing) != before[key]:
            yield f"changes {key}"
        if use in ITERATES and not hasattr(thing, "__next__") and state(thing) != before[key]:
            yield f"changes {key}"
        if "iterated" in seen and use not in ITERATES:
            yield f"iterates {key}"
        if "called" in seen and use is not Use.CALL:
            yield f"calls {key}"
        if "read" in seen and use is Use.KEEP:
            yield f"reads {key}"
        if key in inner and inner[key].seen and use in BLIND_TO_ITEMS:
            yield f"reads the items of {key}"
        if type(thing) is list and rule.result is Result.VALUE and holds(result, thing):
            yield f"returns {key}"
        if type(thing) is list and rule.result is Result.CONTAINER and result is thing:
            yield f"returns {key}"
