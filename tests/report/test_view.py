"""The view that reports have of a result."""

import dataclasses

import pytest

import sideeffect
from sideeffect import report
from sideeffect.view import View, view_of


def restock(shelf):
    box = []
    box.append("tea")
    shelf["box"] = box
    shelf["count"] += 1
    shelf["count"] += 1
    return box


@pytest.fixture
def capture():
    return sideeffect.capture(restock, {"count": 0})


def test_it_tells_new_objects_from_old_ones():
    shelf = {"count": 0}
    view = view_of(sideeffect.capture(restock, shelf))
    assert (view.is_new(view.value), view.is_new(shelf)) == (True, False)
    assert (len(view.writes), len(view.effects), len(view.net_effects)) == (4, 3, 2)


def test_it_cannot_be_changed_and_keeps_its_stage(capture):
    before = view_of(capture)
    with pytest.raises(dataclasses.FrozenInstanceError):
        before.stage = "committed"
    capture.commit()
    assert (before.stage, view_of(capture).stage) == ("fresh", "committed")


def test_the_table_needs_no_graph_and_no_restore_code(capture):
    class Bare:
        def _view(self):
            whole = view_of(capture)
            return View(*(getattr(whole, field.name) for field in dataclasses.fields(View)))

    assert "shelf['count']" in report.table(Bare())
    assert report.table(Bare()) == str(capture)
