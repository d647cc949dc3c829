"""A call's effects as a table, JSON, DOT or a page. None of them runs the program's code."""

from sideeffect.report.data import to_json
from sideeffect.report.dot import to_dot
from sideeffect.report.page import notebook, to_html
from sideeffect.report.text import table

__all__ = ["notebook", "table", "to_dot", "to_html", "to_json"]
