"""Run this to rewrite docs/invariants.md from the invariants."""

from pathlib import Path

from samplercheck.invariants.judges.splits import disjoint_splits
from samplercheck.invariants.scenarios.registry import INVARIANTS

PAGE = Path(__file__).parents[2] / "docs/invariants.md"
HEAD = """\
# The invariants

<!-- Written by tests/docs/invariants_page.py. -->

Look up the rule that a finding names. The finding itself gives the usual cause and fix.
`samplercheck list` prints the rules, and `--only length,coverage` runs some.

The *global generators* are those of `random`, numpy and torch. "Strict" clauses apply only under
`strict=True`. "Permitted by" names the [promises](subjects.md#promises) that allow the behaviour,
and `known=` waives any finding. `mixing` needs [real data](real-data.md) or [a watched run](watch.md).
"""
# Each family, by its first invariant.
FAMILIES = {
    "no-aliasing": "Ownership",
    "reproducible": "Randomness",
    "completes": "One pass",
    "mask-mid-pass": "Lifecycle",
    "reachable": "Over many passes",
    "memory-growth": "Scale",
    "elastic-resume": "Across restarts and commits",
}


def families():
    found = {}
    for each in (each for each in INVARIANTS.values() if each.is_builtin):
        if each.id in FAMILIES:
            members = found.setdefault(FAMILIES[each.id], [])
        members.append(each)
    return found


def entry(rule, permitted_by=""):
    text = f"### {rule.id}\n\n{rule.holds}\n\n*Why:* {rule.why}."
    return text + (f" *Permitted by* {permitted_by}.\n" if permitted_by else "\n")


def permitted_by(invariant):
    promises = [pair for permit in invariant.permits for pair in permit.items() if pair != ("strict", False)]
    written = ", ".join(f"`{name}={value!r}`".replace("'", '"') for name, value in promises)
    return invariant.permitted_by.replace("`strict=False` for the strict clause", "").strip("; ") or written


def page():
    parts = [HEAD]
    for family, members in families().items():
        parts += [f"## {family}\n", *(entry(member, permitted_by(member)) for member in members)]
    return "\n".join([*parts, "## Under `watch` only\n", entry(disjoint_splits)])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
