"""Dry runs of SQLAlchemy's helpers, PyYAML and MarkupSafe, and of a package declared by hand."""

import io
import sys

import pytest
from contained_checks import holds
from library_checks import refusal

import sideeffect


@pytest.fixture
def orm():
    sa, orm = pytest.importorskip("sqlalchemy"), pytest.importorskip("sqlalchemy.orm")

    class Base(orm.DeclarativeBase):
        pass

    class Account(Base):
        __tablename__ = "account"
        id = orm.mapped_column(sa.Integer, primary_key=True)

    str(sa.select(Account).where(Account.id > 0))  # sets the mapper up
    yield sa, orm.Session, Account
    Base.registry.dispose()


@pytest.mark.parametrize("kind", ["OrderedSet", "IdentitySet"])
def test_sqlalchemys_sets_keep_their_order(kind):
    cls = getattr(pytest.importorskip("sqlalchemy.util"), kind)

    def change(members):
        members.add(0)
        members.difference_update([3])
        members |= cls([7])
        return list(members), 1 in members

    assert holds(change, lambda: (cls([3, 2, 1]),), list)


def test_an_object_is_added_to_a_session(orm):
    _, session, account = orm
    assert holds(lambda s: s.add(account(id=1)), lambda: (session(),), lambda s: len(s.new))


@pytest.mark.parametrize("engine", [sideeffect.capture, sideeffect.watch])
def test_what_a_table_memoizes_is_a_cache_fill(engine):
    sa = pytest.importorskip("sqlalchemy")
    table = sa.Table("t", sa.MetaData(), sa.Column("a", sa.Integer))
    effects = engine(lambda t: str(sa.select(t).where(t.c.a > 1)), table).effects
    assert {effect.cache_fill for effect in effects if effect.target.startswith("t.")} == {True}


def test_a_statement_is_built_and_none_is_run(orm):
    sa, session, account = orm
    holds(lambda: str(sa.select(account).where(account.id > 3)))
    engine = sa.create_engine("sqlite://")
    assert refusal(lambda: session(engine).scalar(sa.text("select 1"))).stack
    engine.dispose()


@pytest.fixture
def yaml():
    yaml = pytest.importorskip("yaml")
    if not yaml.__with_libyaml__:
        pytest.skip("this PyYAML has no C code")
    return yaml


def test_yaml_reads_and_writes_the_callers_streams(yaml):
    def convert(source, target):
        yaml.dump(yaml.load(source, yaml.CSafeLoader), target, yaml.CSafeDumper)

    def make():
        return io.StringIO("a: [1, 2.5]"), io.StringIO()

    assert len(holds(convert, make, lambda *both: [(s.getvalue(), s.tell()) for s in both])) == 2


def test_yaml_writes_a_file_at_the_commit_and_never_to_a_standard_stream(yaml, tmp_path):
    def save(path):
        with path.open("w") as file:
            yaml.dump({"a": 1}, file, yaml.CSafeDumper)

    capture = sideeffect.capture(save, path := tmp_path / "a.yaml")
    assert not path.exists()
    capture.commit()
    assert path.read_text() == "a: 1\n"
    assert refusal(lambda: yaml.dump(1, sys.stdout, yaml.CSafeDumper)).code.name == "OPAQUE_STORE"


def test_markupsafe_escapes():
    markupsafe = pytest.importorskip("markupsafe")
    assert holds(lambda out: out.append(markupsafe.Markup("<b>{}</b>").format("<")), lambda: ([],))


def test_the_hint_of_a_refusal_covers_a_whole_package():
    shapely = pytest.importorskip("shapely")

    def nearest(points, found):
        found.append(int(shapely.STRtree(points).nearest(shapely.Point(4, 4).buffer(1))))

    points, found = [shapely.Point(0, 0), shapely.Point(5, 5)], []
    first = refusal(nearest, points, found)
    assert str(first).startswith(
        f"{__file__}:{nearest.__code__.co_firstlineno + 1}: NO_RULE: in sh"
    )
    assert 'Tracer(rules={"shapely": "contained"})' in first.hint
    assert "sideeffect.watch" in first.hint
    capture = sideeffect.Tracer(rules={"shapely": "contained"}).capture(nearest, points, found)
    assert found == []
    capture.commit()
    assert found == [1]
