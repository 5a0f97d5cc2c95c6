"""Run `samplercheck rows`, which prints the rows of a kept trace as CSV."""

import csv
import re
import sys
from argparse import Namespace
from itertools import repeat
from pathlib import Path

from ..errors import CannotCheck
from ..history.listing import COLUMNS, Query, listed
from ..reports.text import complain
from ..trace.reading import TraceReader

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")


def rows(arguments: Namespace) -> int:
    wanted = arguments.row
    by_number = _span("row", wanted) if wanted and re.fullmatch(r"\s*\d*\s*:?\s*\d*\s*", wanted) else None
    query = Query(_span("step", arguments.step), _span("update", arguments.update), by_number, wanted)
    run = TraceReader(Path(arguments.trace), checks_rows=False).read()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    try:
        writer.writerow(COLUMNS)
        for place, ids in listed(run, query):
            cells = (repeat(_as_text(cell)) for cell in place)
            writer.writerows(zip(*cells, map(_as_text, ids), strict=False))
        sys.stdout.flush()
    except BrokenPipeError:  # as when `head` has had enough
        return 0
    complain(*run.damage)
    return 2 if run.damage else 0


def _span(flag: str, text: str | None) -> range | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"(\d+)|(\d*):(\d*)", text.replace(" ", ""))):
        raise CannotCheck(f"--{flag} takes a number from 0, or A:B, and not {text!r}")
    one, start, stop = found.groups()
    span = range(int(one), int(one) + 1) if one else range(int(start or 0), int(stop or 2**62))
    if not span:
        raise CannotCheck(f"--{flag} {text} is empty, since B itself is left out")
    return span


def _as_text(cell: object) -> object:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA) else cell
