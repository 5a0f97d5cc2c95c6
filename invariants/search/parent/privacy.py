"""Keep the content of a real call's arguments out of findings, and so out of reports and scripts."""

from dataclasses import replace

from ...scenarios.registry import INVARIANTS
from ...subjects.binding import Binding
from ...subjects.masking import masked
from ..messages import Finding

# These show an item as it was yielded, where the others show only its rows.
_QUOTE_ITEMS = ("no-aliasing", "index-iter-agree")
_QUOTE_NOTHING = ("equal-steps", "memory-growth", "global-rng", "inputs-unmodified")


def without_content(
    finding: Finding, binding: Binding, rows_are_numbered: bool, is_of_a_loop: bool
) -> Finding:
    """Give the finding with a message that holds no data.

    `rows_are_numbered` is false where rows are quoted.
    """
    if not binding.keeps_objects or finding.invariant in _QUOTE_NOTHING:
        return finding
    quotes_items = finding.found_by in _QUOTE_ITEMS and bool(binding.learned.reader or binding.promises.rows)
    if finding.kind != "violation":
        message, damage = masked(finding.message, binding), masked(finding.damage, binding)
    elif quotes_items or binding.promises.rows or not rows_are_numbered:
        # A judge's damage is only figures. A search may have made it from the message.
        damage = finding.damage if finding.share or is_of_a_loop else ""
        message = damage or f"this does not hold: {INVARIANTS[finding.invariant].holds}"
    else:
        return finding
    lines = [line.replace(repr(finding.message), repr(message)) for line in finding.lines]
    return replace(finding, message=message, damage=damage, lines=lines)
