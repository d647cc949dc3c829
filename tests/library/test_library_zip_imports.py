"""An import reads the real disk, so it cannot see an archive that a dry run has written."""

import importlib
import os
import zipfile

import pytest

from sideeffect import CaptureError, capture


def test_an_import_from_an_archive_of_the_call_is_refused(tmp_path, monkeypatch):
    archive = tmp_path / "plugins.zip"
    monkeypatch.syspath_prepend(archive)

    def fn():
        with zipfile.ZipFile(archive, "w") as plugins:
            plugins.writestr("zipped_plugin.py", "")
        return importlib.import_module("zipped_plugin")

    with pytest.raises(CaptureError, match="an import would not see"):
        capture(fn)
    assert os.listdir(tmp_path) == []
