"""Put an audit's figures in words, for the terminal and the page."""

from typing import Any

from .results import SubjectReport

MOST_SHARES = 5
SHARE_FOR_A_NOTE = 0.01  # This share of the rows, lost or repeated, deserves a note though it is allowed.


def described(figures: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """Give each figure that has a value as text, with what it means."""
    fewest, most, rows = figures["min_steps"], figures["max_steps"], max(1, figures["rows"])
    shown = {
        "rows": (f"{figures['rows']:,}", "in the data"),
        "yielded": (f"{figures['yielded']:,}", "over all ranks"),
    }
    if figures["lost"] is not None:
        shown["lost"] = f"{figures['lost']:,}", f"never yielded, {figures['lost'] / rows:.2%} of the rows"
        shown["repeated"] = f"{figures['repeated']:,}", "yields beyond a row's first"
    shown["steps"] = (
        (f"{most:,}", "on every rank") if fewest == most else (f"{fewest:,} to {most:,}", "over the ranks")
    )
    for key, form, meaning in (
        ("padding", ".1%", "of the padded tokens"),
        ("straggling", ".3f", "times the mean rank's tokens, on the busiest rank of a step"),
        ("order_correlation", "z.3f", "of position and row; 0 is shuffled, 1 is in order"),
        ("same_batch_again", ".2%", "of batch-mates meet again in the next epoch"),
    ):
        if figures[key] is not None:
            shown[key.replace("_", " ")] = format(figures[key], form), meaning
    return shown


def note_on_remainders(subject: SubjectReport) -> str | None:
    """Say so where `coverage` allows a sampler to lose or repeat many rows."""
    statuses = {result.invariant: result.status for result in subject.results}
    if not subject.figures or statuses.get("coverage") != "passed":
        return None
    lost, repeated, n_rows = (subject.figures[key] for key in ("lost", "repeated", "rows"))
    is_meant = subject.contract["coverage"]["value"] == "subset" or subject.contract["repeats"]["value"] != 1
    if is_meant or max(lost, repeated) <= SHARE_FOR_A_NOTE * n_rows:
        return None
    return (
        f"it loses {lost:,} rows and repeats {repeated:,}, which coverage allows as the remainders "
        'of its ranks, batches and buckets; coverage="exact" allows none'
    )


def largest_shares(figures: dict[str, Any], count: int) -> list[tuple[str, dict[str, float]]]:
    """Give so many of the largest shares, or all of them in their own order where they fit."""
    shares = list((figures["shares"] or {}).items())
    return shares if len(shares) <= count else sorted(shares, key=lambda pair: -max(pair[1].values()))[:count]


def as_lines(figures: dict[str, Any]) -> list[str]:
    lines = [f"  {name:<18}{value:>14}  {meaning}" for name, (value, meaning) in described(figures).items()]
    for label, share in largest_shares(figures, MOST_SHARES):
        name = f"share of {label!r}" if not label.isdigit() else f"share of {label}"
        lines.append(f"  {name:<24}{share['draws']:>8.1%}  of the draws, and {share['data']:.1%} of the data")
    if (n_more := len(figures["shares"] or ()) - MOST_SHARES) > 0:
        lines.append(f"  and {n_more:,} more shares, which --json lists")
    return lines
