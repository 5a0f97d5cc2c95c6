"""Define the report that users are given."""

import json
from dataclasses import asdict
from typing import Any

from ..redaction import redacted
from .results import Outcome, Result
from .terminal import as_text

FORMAT = 1
_FOR_DISPLAY = ("picture", "case_text", "ordinary_text", "share", "also")
_NO_FAULT: dict[str, Any] = {"frames": (), "severity": None, "ordinary_case": None, "caused_by": None}
_NO_FAULT |= dict.fromkeys(("if_intended", "promise", "damage", "cause"), "")


class Report(Outcome):
    def to_json(self) -> str:
        data = {
            "format": FORMAT,
            "exit_status": self.exit_status,
            "seed": self.seed,
            "seconds": round(self.seconds, 2),
            **{name: getattr(self, name) for name in ("partial", "fail_on", "errors", "notes")},
            "subjects": [asdict(one) | {"results": list(map(_row, one.results))} for one in self.subjects],
        }
        return redacted(json.dumps(data, indent=1)) + "\n"

    def __str__(self) -> str:
        return as_text(self)


def _row(result: Result) -> dict[str, Any]:
    row: dict[str, Any] = asdict(result)
    row |= {"case": result.case, "reproducer": result.reproducer, "stale": result.stale}
    row["seconds"] = round(result.seconds, 3)
    faults = [{k: v for k, v in fault.items() if k not in _FOR_DISPLAY} for fault in row.pop("faults")]
    first = faults[0] if faults else _NO_FAULT
    return {k: v for k, v in row.items() if k != "why"} | first | {"more": faults[1:]}
