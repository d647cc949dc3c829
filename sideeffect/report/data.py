"""The JSON report. docs/reports.md describes it, and `VERSION` rises if a field changes meaning."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sideeffect.graph.diagnostics import CaptureError
from sideeffect.graph.location import Location
from sideeffect.graph.nodes import MISSING
from sideeffect.graph.preview import full_name
from sideeffect.record.effects import Effect
from sideeffect.report.listing import disassemble
from sideeffect.report.summary import Summary

if TYPE_CHECKING:
    from sideeffect.dryrun import Capture

VERSION = 1


def to_json(
    subject: "Capture[Any] | CaptureError",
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
    summary = Summary(subject)
    raises, value = subject.graph.raises, subject.graph.outputs[0].value
    report: dict[str, object] = {
        "version": VERSION,
        "outcome": "raised" if raises else "returned",
        "function": subject.graph.name,
        "location": _place(summary.location),
        "value": summary.show(value),
        "type": full_name(type(value)),
        "counts": summary.counts,
        "effects": _effects(subject.effects),
    }
    if net:
        report["net"] = _effects(subject._net_effects)
    if passes:
        report["passes"] = [
            {"name": s.name, "nodes_removed": s.nodes_removed, "writes_removed": s.writes_removed}
            for s in subject._pipeline.steps
        ]
    if graph:
        report["graph"] = str(subject.graph)
    if restore:
        report["restore"] = list(map(str, disassemble(subject)))
    return json.dumps(report)


def _place(at: Location) -> dict[str, object] | None:
    if not at.line:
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
            "location": _place(effect.location),
            "stack": [_place(call) for call in effect.stack if call.line],
        }
        for number, effect in enumerate(effects, 1)
    ]
