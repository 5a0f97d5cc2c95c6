"""Put the figures of a watched feed in words."""

from collections.abc import Iterator
from typing import Any

from ..judges.wording import plural
from .results import SubjectReport

MOST_SHARES = 10  # labels, whose shares are listed
MOST_RANKS = 8  # whose steps are listed one by one


def as_lines(subjects: list[SubjectReport]) -> Iterator[str]:
    width = max((len(subject.name) for subject in subjects), default=0)
    for subject in subjects:
        if subject.figures:
            yield f"{subject.name:<{width}}  {subject.role:<10}  {extent(subject)}"
            yield "  " + "   ".join(f"{label} {text}" for label, text in described(subject.figures).items())
            for name, shares in (subject.figures["shares"] or {}).items():
                if len(shares) <= MOST_SHARES:
                    yield f"  {name}: " + "   ".join(
                        f"{label} {share:.1%}" for label, share in shares.items()
                    )


def extent(subject: SubjectReport) -> str:
    figures = subject.figures or {}
    unsized = "a stream" if figures["seen_by_index"] is None else "data of unknown size"
    rows = unsized if figures["rows"] is None else plural(figures["rows"], "row")
    workers = f" \N{MULTIPLICATION SIGN} {plural(figures['workers'], 'worker')}" if figures["workers"] else ""
    count = figures["epochs"]
    passes = (
        plural(count, "epoch")
        if subject.role == "training"
        else f"{count:,} pass{'' if count == 1 else 'es'}"
    )
    attempts = f" in {figures['attempts']:,} attempts" if figures["attempts"] > 1 else ""
    return f"{rows}, {plural(figures['ranks'], 'rank')}{workers}, {passes}{attempts}"


def described(figures: dict[str, Any]) -> dict[str, str]:
    """Word the figures of one epoch, and the whole run's wait for data."""
    steps = figures["steps"]
    listed = ", ".join(f"{count:,}" for count in steps)
    if len(steps) > MOST_RANKS:
        listed = f"{steps[0]:,} each" if len(set(steps)) == 1 else f"{min(steps):,} to {max(steps):,}"
    words = {"seen": f"{figures['seen']:,}"}
    if figures["seen_by_index"] not in (None, figures["seen"]):
        words["by index"] = f"{figures['seen_by_index']:,}"
    if figures["never_seen"] is not None:
        words["never seen" if figures["is_whole"] else "not reached"] = f"{figures['never_seen']:,}"
    words |= {"repeated": f"{figures['repeated']:,}", "steps": listed}
    if figures["waited"] is not None:
        words["waited for data"] = f"{figures['waited']:.0%} of the time"
    return words
