"""Fixtures for running `sideeffect scan` in a project that a test writes."""

import json

import pytest

from sideeffect.cli import main


@pytest.fixture
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scan(capsys, in_a_project):
    def run(*arguments):
        status = main(["scan", *arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def verdicts(scan):
    def run(*arguments):
        functions = json.loads(scan("--format=json", *arguments)[1])["functions"]
        return {f"{each['file']}:{each['qualname']}": each["verdict"] for each in functions}

    return run
