"""rpds, the persistent collections under `jsonschema`. No method changes one."""

from sideeffect.rules import Contained, Library
from sideeffect.rules.looks import Look

LIBRARY = Library(contained={"rpds": Contained()}, looks={"rpds.*": Look()})
