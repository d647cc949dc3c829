"""Writing the files of a project that a test scans."""

import textwrap
from pathlib import Path


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(textwrap.dedent(content).encode() if type(content) is str else content)
