"""Changes that a library takes back itself, or that only prepare it, are no effects."""

from types import SimpleNamespace
from unittest import mock

import pytest
from library_checks import agrees


def test_a_patch_that_ends_in_the_call():
    def read(table, options, seen):
        with mock.patch.dict(table, {"b": 2}), mock.patch.object(options, "debug", True):
            seen.append((table["b"], options.debug))

    effects = agrees(read, lambda: ({"a": 1}, SimpleNamespace(debug=False), []))
    assert effects == ["seen.append((2, True))"]


def test_a_patch_that_outlasts_the_call():
    effects = agrees(lambda table: mock.patch.dict(table, {"b": 2}).__enter__(), lambda: ({},))
    assert len(effects) == 1


def test_a_lazy_object_of_django():
    lazy = pytest.importorskip("django.utils.functional").SimpleLazyObject

    def make():
        return (lazy(list),)

    assert agrees(lambda items: len(items), make, lambda _: None) == []
    assert len(agrees(lambda items: items.append(1), make, lambda _: None)) == 1


def test_the_first_match_of_a_werkzeug_map():
    routing = pytest.importorskip("werkzeug.routing")

    def make():
        return (routing.Map([routing.Rule("/<int:n>", endpoint="show")]),)

    assert agrees(lambda urls: urls.bind("host").match("/3"), make, lambda urls: urls._remap) == []
