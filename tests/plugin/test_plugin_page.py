"""The output on the plugin's page is what its commands print."""

import re

from plugin_runs import ROOT, run_pytest, write


def test_the_page_shows_real_output(tmp_path):
    page = (ROOT / "docs" / "pytest.md").read_text("utf-8")
    files = dict(re.findall(r"^`(\w+)\.py`\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    write(tmp_path, **files)
    shown = re.findall(r"^\$ pytest ([^\n]*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(shown) == 3
    for options, output in shown:
        assert output in run_pytest(tmp_path, *options.split()).output
