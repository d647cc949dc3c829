"""What a description tells a picture: how to look at a type's instances, and at the process."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sideeffect.graph.nodes import MISSING


class Change(NamedTuple):
    """One difference between two saved contents, as the library's users would put it."""

    step: str
    """What follows the object's path, such as `['price']` or `.columns`. It may be empty."""
    old: object
    new: object
    texts: tuple[str, str] | None = None
    """In place of previews of `old` and `new`. If the first is empty, the second is the whole
    story, as in `1 of 3 values changed`."""


class UnseenError(Exception):
    """Raised by `Content.save` for an instance that cannot be looked into."""


class Content(NamedTuple):
    """How to compare instances by what they hold. No function here may run the program's code."""

    save: Callable[[Any], Any]
    """Gives a copy of what an instance holds, in any form that the other functions take."""
    changes: Callable[[Any, Any], Iterable[Change]]
    """From an earlier and a later copy. It gives nothing if they are alike."""
    put: Callable[[Any, Any], object] | None = None
    """Gives an instance the contents of a copy, and leaves the copy as it is."""
    can_put: Callable[[Any, Any], bool] | None = None
    """Whether `put` would work, where it does not always."""
    matches: Callable[[Any, Any], bool] | None = None
    """A quick test that an instance is still as a copy has it. It may say no when in doubt."""
    kept_in: Callable[[Any], object] | None = None
    """For a quicker test still: the object, which may be the instance, whose own bytes every change
    writes. It is the same throughout an instance's life. A dict will do if every change stores."""
    size: Callable[[Any], int] | None = None
    """About how many bytes a copy of an instance takes, where that can be many."""
    held: Callable[[Any], Sequence[object]] | None = None
    """The objects in a copy that the picture should go on to."""
    step: Callable[[Any, int], str] | None = None
    """What follows the instance's path to give the object at an index of `held`."""
    is_cache: bool = False
    """Whether every change is a cache fill."""


class Look(NamedTuple):
    """How a picture sees the instances of a class and its subclasses. Strings list names.

    A picture compares any object's class, slots and `__dict__` without being told. What else a C
    type keeps is unseen unless it has a `Look` or a `State`. So `Look()` says that there is nothing
    else, or that it never changes. The key `package.*` gives a look to all C types of a package.
    """

    content: Content | None = None
    fields: str = ""
    """Attributes that C code keeps, and that give the same object each time, as a slot does."""
    refers: bool = False
    """Whether to go on to all that the garbage collector says an instance refers to."""
    covers: str = ""
    """Attributes to pass over, as `content` stands for them or they are only bookkeeping."""
    caches: str = ""
    """Attributes in which any change, at any depth, is a cache fill."""
    attribute_dicts: str = ""
    """Attributes that hold dicts whose keys users know as attributes of the instance."""
    item_holders: str = ""
    """Attributes that hold containers whose items users know as items of the instance."""
    closed: bool = False
    """Whether to stay out of an instance, and report it as unseen."""


def named(names: str, look: Look, prefix: str = "") -> dict[str, Look]:
    """One look for each of some space-separated classes."""
    return {prefix + name: look for name in names.split()}


class Setting(NamedTuple):
    """Some state of the process that is read through functions, and compared by value."""

    read: Callable[[], Mapping[Any, object]]
    """Gives each part's value by a key. A tuple is compared item by item."""
    target: Callable[[Any], str]
    """An expression for the part with a key, such as `os.environ['MODE']`."""
    put: Callable[[Any, Any], object] | None = None
    """Gives the part with a key a value, which is `MISSING` to remove it."""
    can_put: Callable[[Any, Any], bool] | None = None
    counts: Callable[[Any, Any, Any], bool] | None = None
    """Given a key, an old and a new value: whether that is a change. By default it is."""
    is_routine: Callable[[Any, Any], bool] = lambda old, new: False
    """Whether a change is one of ordinary use, like a draw of random numbers, and so is no leak."""
    absent: Callable[[Any], object] = lambda _: MISSING
    """The value of a part that `read` leaves out."""
    texts: Callable[[Any, Any], tuple[str, str]] | None = None
    """As `Change.texts`, from an old and a new value."""
    covers: Callable[[], Iterable[object]] = tuple
    """The objects that hold this state, which a picture then stays out of."""
    sources: Callable[[], Iterable[object]] | None = None
    """For a quicker check than `read`. That must give what it gave before whenever this gives the
    same objects, and the items of each dict or list and the own bytes of any other are the same."""
    whole: str = ""
    """A target that all of its own are or start with. Where that is ignored, it is never read."""
    followed: bool = False
    """Whether the picture goes on to what the values reach."""
    per_thread: bool = False
    outside: bool = False
    """Whether a change is to something other than memory, so that an undo leaves it."""


def single(
    target: str, read: Callable[[], object], put: Callable[[Any], object], **more: Any
) -> Setting:
    """A setting that has one part."""
    return Setting(lambda: {target: read()}, str, lambda _, value: put(value), whole=target, **more)


def values_changed(count: int, total: int, noun: str, first: str = "") -> tuple[str, str]:
    """The texts for a change to some of many values. `first` shows one of them."""
    more = ", ..." if count > 1 else ""
    text = f"{count:,} of {total:,} {noun}{'s' * (total != 1)} changed"
    return "", f"{text}: {first}{more}" if first else text


def listed(values: Any, show: Callable[[Any], str], most: int = 6) -> str:
    """The first few of some values, in brackets, and how many more there are."""
    more = [f"... {len(values) - most:,} more"] * (len(values) > most)
    return f"[{', '.join([*map(show, values[:most]), *more])}]"


def paired_columns(
    olds: Mapping[Any, Any], news: Mapping[Any, Any], differ: Callable[[Any, Any], bool]
) -> tuple[bool, list[tuple[Any, Any, Any]]]:
    """Whether a table's columns were renamed or moved, and each label with its old and new column.

    A column that one side lacks is `MISSING`. It was renamed if only its label has changed.
    """
    places = zip(olds, news, strict=False)
    renamed = [(old, new) for old, new in places if old != new] if len(olds) == len(news) else []
    if renamed and not any(differ(olds[old], news[new]) for old, new in renamed):
        return True, list(zip(news, olds.values(), news.values(), strict=True))
    is_moved = [name for name in olds if name in news] != [name for name in news if name in olds]
    pairs = [(name, olds.get(name, MISSING), news.get(name, MISSING)) for name in {**olds, **news}]
    return is_moved, pairs


def another_state(old: object, new: object) -> tuple[str, str]:
    """The texts for a generator of random numbers."""
    return "", "drawn from or seeded"


def drawn(then: object, now: object) -> list[Change]:
    """The changes of a generator of random numbers, whose saved states are plain values."""
    return [] if then == now else [Change("", then, now, another_state(then, now))]


def was_there(key: object, old: object, new: object) -> bool:
    """As `Setting.counts`, for state that a module makes as it is imported."""
    return old is not MISSING
