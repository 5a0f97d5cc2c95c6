"""One HTML page that needs no other file."""

from collections import Counter
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from . import wording
from .results import Outcome
from .text import plural, visible


def as_html(report: Outcome) -> str:
    environment = Environment(
        autoescape=True, finalize=visible, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    invariants = dict.fromkeys(result.invariant for each in report.subjects for result in each.results)
    return template.render(report=report, invariants=invariants, wording=wording, plural=plural, drawn=_drawn)


def _drawn(picture: dict[str, Any]) -> list[dict[str, Any]]:
    """A column for each row: how often each rank drew it, and whether it was lost or repeated."""
    ranks = [Counter(each) for each in picture["ranks"]]
    columns = []
    for row in sorted(set(picture["rows"]).union(*ranks)):
        counts = [each[row] for each in ranks]
        columns.append(
            {"row": row, "counts": counts, "mark": {0: "lost", 1: "once"}.get(sum(counts), "repeated")}
        )
    return columns
