"""Write a watched run as one HTML page that needs no other file.

A row's colour says where it came in the first epoch. So that epoch is a smooth ramp, a fresh shuffle is
noise, and whatever repeats it shows the ramp again.
"""

from typing import Any

import numpy as np

from ..judges.mixing import mixes_of
from ..judges.runs.due import n_due
from ..trace.counting import count_rows
from ..trace.feeds import FeedPass, FeedTrace
from ..trace.model import Numbers, Pass, Trace
from . import watch_words
from .html import render
from .results import Outcome

MOST_EPOCHS, MOST_RANKS = 8, 8
MOST_STEPS, MOST_PLACES = 64, 8  # that are drawn of a pass, and of a batch
COLOURS, BINS = 32, 250
MOST_LABELS, MIX_PARTS = 8, 16  # that are drawn of a mix, the last standing for all others; and of an epoch


def as_html(report: Outcome, feeds: list[list[FeedTrace]], attempts: list[dict[str, Any]]) -> str:
    """Render the page. `feeds` has the traces of each subject, one for each model and attempt."""
    drawings = [_drawing(traces) for traces in feeds]
    return render(
        "watch.html", report=report, drawings=drawings, attempts=attempts, words=watch_words, colours=COLOURS
    )


def _drawing(traces: list[FeedTrace]) -> dict[str, Any]:
    epochs = [ranks for trace in traces for ranks in trace.by_epoch()]
    numbers = {id(ranks): number for number, ranks in enumerate(epochs)}
    starts = np.cumsum([len(trace.by_epoch()) for trace in traces[:-1]]).tolist()
    shown = epochs if len(epochs) <= MOST_EPOCHS else epochs[: MOST_EPOCHS - 2] + epochs[-2:]
    ranks = sorted({feed_pass.rank for ranks in epochs for feed_pass in ranks})
    # A sanity check may come before the first whole pass.
    first = max(epochs[:2], key=lambda passes: all(feed_pass.is_finished for feed_pass in passes))
    order = np.concatenate([feed_pass.rows for feed_pass in first if feed_pass.rank in ranks[:MOST_RANKS]])
    known, places = np.unique(order, return_index=True)
    shades = np.argsort(np.argsort(places)) * COLOURS // max(1, len(known))
    longest = max(1, *(feed_pass.steps for passes in shown for feed_pass in passes))
    steps = np.unique(np.linspace(0, longest - 1, MOST_STEPS).astype(int))
    seen: dict[bytes, tuple[Pass, int]] = {}
    return {
        "ranks": ranks[:MOST_RANKS],
        "is_abridged": len(shown) < len(epochs) or len(ranks) > MOST_RANKS,
        "mix": _mix(epochs),
        "width": len(steps),
        "height": min(MOST_PLACES, max(feed_pass.rows_before(1) for feed_pass in first)) or 1,
        "epochs": [
            {
                "number": numbers[id(passes)],
                "starts_anew": numbers[id(passes)] in starts,
                "is_whole": all(feed_pass.is_finished for feed_pass in passes),
                "passes": {
                    feed_pass.rank: _panel(feed_pass, numbers[id(passes)], steps, known, shades, seen)
                    for feed_pass in passes
                    if feed_pass.rank in ranks[:MOST_RANKS]
                },
                "strip": _strip(traces[0], passes),
            }
            for passes in shown
        ],
    }


def _panel(
    feed_pass: Pass,
    number: int,
    steps: Numbers,
    known: Numbers,
    shades: Numbers,
    seen: dict[bytes, tuple[Pass, int]],
) -> dict[str, Any]:
    sizes = np.ones(feed_pass.steps, int) if feed_pass.sizes is None else feed_pass.sizes
    starts = np.cumsum(sizes) - sizes
    paths: dict[int, str] = {}
    for x, step in enumerate(steps[steps < feed_pass.steps].tolist()):
        rows = feed_pass.rows[starts[step] :][: min(MOST_PLACES, sizes[step])]
        for y, (row, at) in enumerate(zip(rows, np.searchsorted(known, rows), strict=True)):
            shade = int(shades[at]) if at < len(known) and known[at] == row else -1
            paths[shade] = paths.get(shade, "") + f"M{x} {y}h1v1h-1z"
    twin, its_number = seen.setdefault(feed_pass.rows[:32].tobytes(), (feed_pass, number))
    is_copy = twin is not feed_pass and len(feed_pass.rows) > 1 and twin.first_difference(feed_pass) is None
    same = f"rank {twin.rank}" if its_number == number else f"epoch {its_number}"
    return {
        "paths": paths,
        "steps": feed_pass.steps,
        "ending": feed_pass.ending,
        "twin": same if is_copy else None,
    }


def _mix(epochs: list[list[FeedPass]]) -> dict[str, Any] | None:
    """Give a band for each label, whose height is its share of each part of each epoch."""
    chosen = epochs[:: -(-len(epochs) // (2 * MOST_EPOCHS))]
    mixes = [mix for ranks in chosen if (mix := next(mixes_of(ranks), None))]
    if not mixes:
        return None
    parts = [
        dict(zip(mix.labels, shares.tolist(), strict=True))
        for mix in mixes
        for shares in mix.parts(min(MIX_PARTS, len(mix.counts)))
    ]
    labels = sorted(mixes[0].shares, key=mixes[0].shares.__getitem__, reverse=True)[: MOST_LABELS - 1]
    heights = np.array([[part.get(label, 0) for label in labels] for part in parts])
    if (rest := 1 - heights.sum(1)).max() > 1e-6:
        labels, heights = [*labels, "others"], np.column_stack([heights, rest])
    tops = np.cumsum(heights, axis=1) - heights
    bands = [
        {
            "label": label,
            "share": heights[:, at].mean(),
            "path": "".join(f"M{x} {tops[x, at]:.3f}h1v{heights[x, at]:.3f}h-1z" for x in range(len(parts))),
        }
        for at, label in enumerate(labels)
    ]
    ends = np.cumsum([min(MIX_PARTS, len(mix.counts)) for mix in mixes])[:-1].tolist()
    return {"name": mixes[0].name, "bands": bands, "width": len(parts), "ends": ends}


def _strip(trace: Trace, passes: list[FeedPass]) -> dict[str, Any]:
    """Draw the rows in order, in bins, each with the shares that never came and that came again."""
    got = np.minimum(count_rows(passes, trace.expected).got, 2).astype(np.uint8)
    totals = np.bincount(got, minlength=3)
    totals[0] = max(0, (n_due(passes) or 0) - totals[1:].sum())
    parts = np.array_split(got, min(BINS, len(got)) or 1)
    bins = [np.bincount(part, minlength=3) / len(part) for part in parts if len(part)]
    return {
        "width": len(bins) or 1,
        "lost": "".join(f"M{x} 1h1v-{_visible(lost)}h-1z" for x, (lost, _, _) in enumerate(bins) if lost),
        "repeated": "".join(
            f"M{x} 0h1v{_visible(again)}h-1z" for x, (_, _, again) in enumerate(bins) if again
        ),
        "totals": totals.tolist(),
    }


def _visible(share: float) -> str:
    return f"{max(share, 0.15):.2f}"
