"""PyYAML. Its parser and emitter in C use only the text or the stream that they are given."""

from sideeffect.rules import Contained, Library, Versions
from sideeffect.rules.looks import Look

LIBRARY = Library(
    contained={"yaml._yaml": Contained()},
    versions={"yaml": Versions("6.0", "6.0")},
    looks={"yaml._yaml.Mark": Look()},
)
