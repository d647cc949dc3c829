"""Dry run, commit and undo agree with the plain call, on the real pydantic."""

import collections
import contextlib
import datetime
import itertools
import typing

import pytest
from library_checks import agrees, refusal

import sideeffect

pydantic = pytest.importorskip("pydantic")

SHARED = []


class Address(pydantic.BaseModel):
    city: str
    lines: list[str] = []
    _seen: list = pydantic.PrivateAttr(default_factory=list)

    @pydantic.model_validator(mode="after")
    def tidy(self):
        self.city = self.city.title()
        self.lines.append(self.city)
        self._seen.append(1)
        return self


class User(pydantic.BaseModel, validate_assignment=True):
    name: str
    age: int = 0
    tags: list[str] = []
    home: Address | None = None
    born: datetime.date | None = None


class Legacy(pydantic.BaseModel):
    name: str

    @pydantic.model_validator(mode="before")
    @classmethod
    def rename(cls, data):
        data["name"] = data.pop("login")
        return data


class Shift(pydantic.BaseModel, validate_assignment=True):
    start: int
    end: int

    @pydantic.model_validator(mode="after")
    def in_order(self):
        object.__setattr__(self, "end", abs(self.end))
        if self.start > self.end:
            raise ValueError("ends before it starts")
        return self


class Wrapped(pydantic.BaseModel, validate_assignment=True, extra="allow"):
    size: int

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def around(cls, data, handler):
        return handler(data)

    @pydantic.field_serializer("size", mode="wrap")
    def doubled(self, size, handler):
        return handler(size * 2)


class Anything(pydantic.BaseModel):
    given: typing.Any = None
    made: typing.Any = pydantic.Field(default_factory=lambda: SHARED, validate_default=True)

    @pydantic.field_validator("given", "made")
    @classmethod
    def mark(cls, items):
        items.append("marked")
        return items


@pydantic.dataclasses.dataclass(config={"validate_assignment": True})
class Point:
    x: int
    y: int = 0


@pydantic.dataclasses.dataclass(slots=True, config={"validate_assignment": True})
class Slotted:
    x: int


class Numbers(pydantic.RootModel[list[int]], validate_assignment=True):
    pass


def data():
    return ({"name": "a", "age": "3", "home": {"city": "oslo"}, "born": "2020-01-02"},)


def user():
    return (User(**data()[0]),)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: User(**data),
        lambda data: User.model_validate(data).model_dump(),
        lambda data: User.model_validate_json(User(**data).model_dump_json()),
        lambda data: pydantic.TypeAdapter(dict[str, typing.Any]).validate_python(data),
        lambda data: Wrapped(size="2", **data).model_dump(),
        lambda data: Point(data["age"]),
        lambda data: User(age="old"),
    ],
)
def test_building_and_dumping_have_no_effects(call):
    with contextlib.suppress(pydantic.ValidationError):
        call(*data())  # fills the caches of typing and abc
    assert agrees(call, data) == []


def test_the_result_of_a_dry_run_has_what_its_validators_did():
    made = sideeffect.capture(lambda data: User(**data), *data()).result
    assert (made.home.city, made.home.lines, made.home._seen) == ("Oslo", ["Oslo"], [1])


def test_dumping_an_existing_model_has_no_effects():
    assert agrees(lambda user: (user.model_dump(), user.model_dump_json()), user) == []


def test_a_validator_that_edits_its_input():
    effects = agrees(lambda data: Legacy.model_validate(data), lambda: ({"login": "a"},))
    assert effects == ["data.pop('login')", "data['name']: <unset> -> 'a'"]


def test_a_validated_assignment_reads_as_an_assignment():
    def assign(user):
        user.age = "41"
        user.tags = ("x",)
        return user.age

    assert len(agrees(assign, user)) == 3  # `tags` also joins the fields that are set
    capture = sideeffect.capture(assign, *user())
    assert [(e.target, e.old, e.new) for e in capture.effects[:2]] == [
        ("user.age", 3, 41),
        ("user.tags", [], ["x"]),
    ]


@pytest.mark.parametrize(
    ("make", "name", "new"),
    [
        (lambda: Shift(start=1, end=2), "end", -5),
        (lambda: Shift(start=1, end=2), "start", 7),
        (lambda: Wrapped(size=1, other=2), "size", "5"),
        (lambda: Wrapped(size=1), "other", [1]),
        (lambda: Point(1), "y", "5"),
        (lambda: Slotted(1), "x", "5"),
        (lambda: Numbers([1]), "root", ["5"]),
    ],
)
def test_assignments(make, name, new):
    def assign(model):
        before = getattr(model, name, None)
        setattr(model, name, new)
        return before, getattr(model, name)

    assert agrees(assign, lambda: (make(),))
    assert agrees(lambda: assign(make())) == []


def test_atomic_takes_back_an_assignment_that_a_validator_rejects():
    shift = Shift(start=9, end=17)
    with pytest.raises(pydantic.ValidationError):
        sideeffect.atomic(lambda: setattr(shift, "start", 29))()
    assert shift.start == 9


def test_initialising_an_existing_model_again():
    assert agrees(lambda user: user.__init__(name="b"), user)


def test_existing_objects_that_pass_through_rust_stay_existing():
    given = []
    capture = sideeffect.capture(lambda given: Anything(given=given), given)
    assert (given, SHARED, len(capture.effects)) == ([], [], 2)


def test_a_commit_is_stale_once_the_input_has_changed():
    (given,) = data()
    capture = sideeffect.capture(User.model_validate, given)
    given["home"]["city"] = "bergen"
    with pytest.raises(sideeffect.CaptureError, match="changed"):
        capture.commit()


def test_a_default_dict_that_an_alias_path_fills():
    class Deep(pydantic.BaseModel):
        x: typing.Any = pydantic.Field(None, validation_alias=pydantic.AliasPath("a", "b"))

    agrees(Deep.model_validate, lambda: ({"a": collections.defaultdict(list)},))


def test_c_code_that_rust_would_run_unseen_is_refused():
    counter = itertools.count()

    class Counted(pydantic.BaseModel):
        number: int = pydantic.Field(default_factory=counter.__next__)

    assert "count.__next__" in refusal(Counted).message
    tags = iter(["a"])
    assert "list_iterator" in refusal(lambda: User(name="a", tags=tags)).message
    assert (next(counter), next(tags)) == (0, "a")
