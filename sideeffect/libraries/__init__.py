"""The descriptions that come with sideeffect: one module or folder for each library.

A description imports only `sideeffect.rules`, `sideeffect.graph` and other descriptions. It never
imports a library that a program might not use.
"""

import os

from sideeffect.rules.catalog import Catalog, Source, in_modules, installed

_STANDARD = """
    builtins.looks process
    builtins.buffers builtins.containers builtins.iterators builtins.objects builtins.scalars
    array ast asyncio codecs collections compression contextvars copy csv cython dataclasses
    datetime decimal elementtree enum functools gettext hashlib heapq io io_finalizer itertools
    json linecache logging math operator os pathlib pickle pprint queue random re socket sqlite3
    statistics string struct sys system threading time tkinter typing urllib weakref
"""
"""Always loaded: CPython has objects of these whether or not their modules are in `sys.modules`."""

_ON_POSIX = ["files"] if os.name == "posix" else []

_PACKAGES = """
    lxml
    click
    django
    jax
    jinja2
    markupsafe
    networkx
    numpy
    pandas
    PIL
    polars
    pydantic
    requests
    rpds
    starlette
    torch
    werkzeug
    scipy
    sklearn
    sqlalchemy
    yaml
"""
"""Each is loaded once the package of its name has been imported."""


def sources() -> list[Source]:
    """Ours, and then those that other packages supply."""
    names = (*_STANDARD.split(), *_ON_POSIX)
    standard: dict[str, str | None] = {f"{__name__}.{name}": None for name in names}
    packages = {f"{__name__}.{name}": name for name in _PACKAGES.split()}
    packages |= {f"{__name__}.f2py": "numpy", f"{__name__}.mock": "unittest.mock"}
    return [*in_modules(standard | packages), *installed()]


CATALOG = Catalog(sources)
