"""The pytest plugin, which names the state that each test leaves changed.

`_sideeffect_pytest` declares the options, and imports this only if one of them is given.
"""

import pytest

from sideeffect.plugin.findings import Findings
from sideeffect.plugin.options import read_options
from sideeffect.plugin.reporter import Reporter
from sideeffect.plugin.watcher import Watcher
from sideeffect.plugin.why import Inquiry

__all__ = ["register"]


def register(config: pytest.Config) -> None:
    """Add the plugin's hooks to a run of pytest."""
    options, findings = read_options(config), Findings()
    watcher = Watcher(config, options, findings)
    config.pluginmanager.register(watcher, "sideeffect-watcher")
    config.pluginmanager.register(Reporter(config, options, findings), "sideeffect-reporter")
    if options.why is not None:
        config.pluginmanager.register(Inquiry(watcher, options.why, findings), "sideeffect-why")
