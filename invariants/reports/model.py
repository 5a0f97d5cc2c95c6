"""The report that users are given."""

import json
from dataclasses import asdict
from typing import Any

from .results import Outcome, Result
from .terminal import as_text

FORMAT = 1


class Report(Outcome):
    def to_json(self) -> str:
        subjects = [asdict(each) | {"results": list(map(_row, each.results))} for each in self.subjects]
        summary = {"exit_status": self.exit_status, "seed": self.seed, "seconds": round(self.seconds, 2)}
        data = {"format": FORMAT, **summary, "errors": self.errors, "notes": self.notes, "subjects": subjects}
        return json.dumps(data, indent=1) + "\n"

    def __str__(self) -> str:
        return as_text(self)


def _row(result: Result) -> dict[str, Any]:
    row: dict[str, Any] = asdict(result)
    row |= {"case": result.case, "reproducer": result.reproducer, "stale": result.stale}
    faults = [
        {k: v for k, v in each.items() if k not in ("picture", "case_text")} for each in row.pop("faults")
    ]
    first = faults[0] if faults else {"frames": [], "if_intended": ""}
    return {k: v for k, v in row.items() if k not in ("why", "fix")} | first | {"more": faults[1:]}
