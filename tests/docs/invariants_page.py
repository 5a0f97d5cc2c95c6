"""Run this to rewrite docs/invariants.md from the invariants."""

from pathlib import Path

from samplercheck.invariants.drivers.scenarios.registry import INVARIANTS

PAGE = Path(__file__).parents[2] / "docs/invariants.md"
HEAD = """\
# The invariants

<!-- Written by tests/docs/invariants_page.py. -->

An invariant is a rule that a correct sampler keeps. Look up here the one that a finding names.
`samplercheck list` prints them all, and `--only length,coverage` runs some. `watch` has one more,
[`disjoint-splits`](watch.md).

A *row* is one item of the dataset, named by its index. A *pass* is one iteration over the sampler, usually
an epoch, and a *step* is one index or batch of it. The *global generators* are the default random generators
of `random`, numpy and torch.

An invariant that does not apply is skipped, and `-v` gives the reason. Clauses marked "Strict" apply only
under `strict=True`. "Permitted by" names the [declarations](subjects.md#promises) that allow the behaviour.
Any finding can also be waived with `known=`, and any configuration left out with `assume=`.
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
            members = found[FAMILIES[each.id]] = []
        members.append(each)
    return found


def entry(invariant):
    declarations = [f"`{k}={v!r}`".replace("'", '"') for one in invariant.permits for k, v in one.items()]
    permitted_by = invariant.permitted_by or ", ".join(declarations)
    return (
        f"### {invariant.id}\n\n{invariant.holds}\n\n"
        f"- **Why it matters:** {invariant.why}.\n"
        f"- **Usual cause and fix:** {invariant.fix}\n"
    ) + (f"- **Permitted by:** {permitted_by}.\n" if permitted_by else "")


def page():
    contents, parts = "| family | invariants |\n| --- | --- |\n", []
    for family, members in families().items():
        contents += f"| {family} | {', '.join(f'[`{each.id}`](#{each.id})' for each in members)} |\n"
        parts += [f"## {family}\n", *map(entry, members)]
    return "\n".join([HEAD, contents, *parts])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
