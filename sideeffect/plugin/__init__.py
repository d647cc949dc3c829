"""The pytest plugin, which names the state that each test leaves changed.

`_sideeffect_pytest` declares the options, and imports this only if one of them is given.
"""

import pytest

from sideeffect.plugin.findings import Findings
from sideeffect.plugin.options import read_options
from sideeffect.plugin.reporter import Reporter
from sideeffect.plugin.watcher import Watcher

__all__ = ["register"]


def register(config: pytest.Config) -> None:
    """Add the plugin's hooks to a run of pytest."""
    options, findings = read_options(config), Findings()
    watcher = Watcher(config, options, findings)
    config.pluginmanager.register(watcher, "sideeffect-watcher")
    config.pluginmanager.register(Reporter(config, options, findings), "sideeffect-reporter")
    if options.lines:
        from sideeffect.plugin.locator import Locator

        config.pluginmanager.register(Locator(watcher, options), "sideeffect-lines")
    if options.why is not None:
        from sideeffect.plugin.why import Inquiry

        config.pluginmanager.register(Inquiry(watcher, options.why, findings), "sideeffect-why")
