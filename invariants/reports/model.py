"""The report that users are given."""

import json
from dataclasses import asdict
from typing import Any

from ..redaction import redacted
from .results import Outcome, Result
from .terminal import as_text

FORMAT = 1
_FOR_DISPLAY = ("picture", "case_text", "ordinary_text", "share", "also")
_NO_FAULT = {
    "frames": (),
    "if_intended": "",
    "promise": "",
    "severity": None,
    "ordinary_case": None,
    "damage": "",
    "cause": "",
    "caused_by": None,
}


class Report(Outcome):
    def to_json(self) -> str:
        subjects = [
            asdict(subject) | {"results": list(map(_row, subject.results))} for subject in self.subjects
        ]
        summary: dict[str, Any] = {
            "exit_status": self.exit_status,
            "seed": self.seed,
            "seconds": round(self.seconds, 2),
        }
        summary |= {"partial": self.partial, "fail_on": self.fail_on}
        data = {"format": FORMAT, **summary, "errors": self.errors, "notes": self.notes, "subjects": subjects}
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
