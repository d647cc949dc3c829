"""The JSON report. docs/reports.md describes it, and `VERSION` rises if a field changes meaning."""

import json
from collections.abc import Sequence

from sideeffect.graph.diagnostics import CaptureError
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import full_name
from sideeffect.record.effects import Effect
from sideeffect.report.listing import disassemble
from sideeffect.report.summary import Summary
from sideeffect.view import CaptureView, View, Viewable, WatchView, unfinished_body, view_of

VERSION = 1


def to_json(
    subject: Viewable[View] | CaptureError,
    *,
    net: bool = False,
    passes: bool = False,
    graph: bool = False,
    restore: bool = False,
) -> str:
    """One JSON object, in ASCII. Each option adds the field of its name."""
    if isinstance(subject, CaptureError):
        # Not an empty list of effects, which a careless reader would take for a pure call.
        diagnostics = [diagnostic.as_json() for diagnostic in subject.diagnostics]
        refusal = {"outcome": "refused", "effects": None, "diagnostics": diagnostics}
        return json.dumps({"version": VERSION, **refusal})
    view = view_of(subject)
    report = _call(view)
    if not isinstance(view, CaptureView):
        if passes or graph or restore:
            raise ValueError("only a capture has passes, a value graph and restore code")
        return json.dumps(report | ({"net": report["effects"]} if net else {}))
    if net:
        report["net"] = _effects(view.net_effects)
    if passes:
        report["passes"] = [
            {"name": s.name, "nodes_removed": s.nodes_removed, "writes_removed": s.writes_removed}
            for s in view.pipeline().steps
        ]
    if graph:
        report["graph"] = str(view.graph)
    if restore:
        report["restore"] = list(map(str, disassemble(view)))
    return json.dumps(report)


def _call(view: View) -> dict[str, object]:
    """The fields that no option turns off."""
    summary = Summary(view)
    return {
        "version": VERSION,
        "outcome": "raised" if view.raised else "returned",
        "function": view.name,
        "location": _place(summary.location),
        "value": summary.show(view.value),
        "type": full_name(type(view.value)),
        "counts": summary.counts,
        "effects": _effects(view.effects),
        "unseen": list(view.unseen) if isinstance(view, WatchView) else [],
        "body_not_run": bool(unfinished_body(view)),
    }


def _place(at: Location | None) -> dict[str, object] | None:
    if at is None or not at.line:
        return None
    return {"file": at.file, "line": at.line, "column": at.column, "function": at.function}


def _effects(effects: Sequence[Effect]) -> list[dict[str, object]]:
    return [
        {
            "number": number,
            "kind": effect.kind.value,
            "target": effect.target,
            "old": None if effect.old is MISSING and effect.old_text != "?" else effect.old_text,
            "new": None if effect.new is MISSING else effect.new_text,
            "cache_fill": effect.cache_fill,
            "location": _place(effect.location),
            "stack": [_place(call) for call in effect.stack if call.line],
        }
        for number, effect in enumerate(effects, 1)
    ]
