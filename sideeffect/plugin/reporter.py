"""The hooks that gather the findings of xdist's workers, and show and write the findings."""

import json
import warnings
from collections.abc import Generator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pytest

from sideeffect.graph.preview import printable
from sideeffect.plugin.findings import Findings
from sideeffect.plugin.options import Options
from sideeffect.plugin.summary import leak_lines, title, why_lines

_VERSION = 1
_KEY = "sideeffect"


class Reporter:
    """A worker hands its findings over as JSON, which can hold any text of the user's."""

    def __init__(self, config: pytest.Config, options: Options, findings: Findings) -> None:
        self._config = config
        self._options = options
        self._findings = findings

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: object) -> None:
        if sent := getattr(node, "workeroutput", {}).pop(_KEY, None):
            self._findings.merge(Findings(**json.loads(sent)))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, Any]:
        result = yield
        if (output := getattr(self._config, "workeroutput", None)) is not None:
            output[_KEY] = json.dumps(asdict(self._findings))
            return result
        for fault in self._findings.faults:
            self._warn(f"sideeffect met a fault of its own, and may have missed leaks ({fault})")
        if self._options.json is not None:
            self._write(self._options.json)
        return result

    def _warn(self, text: str) -> None:
        """Not by `warnings.warn`, which the project's filters may turn into an error."""
        message = warnings.WarningMessage(
            pytest.PytestWarning(text), pytest.PytestWarning, __file__, 0
        )
        self._config.hook.pytest_warning_recorded.call_historic(
            kwargs={"warning_message": message, "when": "runtest", "nodeid": "", "location": None}
        )

    def _write(self, file: Path) -> None:
        text = json.dumps({"version": _VERSION, **asdict(self._findings)}, indent=2)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{text}\n", "utf-8")
        except OSError as error:
            self._warn(f"--sideeffect-json: {file} could not be written: {error.strerror}")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        findings, options, out = self._findings, self._options, terminalreporter
        if not (findings.tests or findings.faults):
            return
        if options.mode is not None:
            out.section(title(findings))
            for line in leak_lines(findings, self._config.get_verbosity() > 0):
                out.line(line)
        if options.why is not None:
            out.section(f"sideeffect: why {printable(options.why)} fails")
            for line in why_lines(findings):
                out.line(line)
        if findings.faults:
            out.line("sideeffect did not watch every test: see the warnings", yellow=True)
