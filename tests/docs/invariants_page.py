"""Run this to rewrite docs/invariants.md from the invariants."""

from pathlib import Path

from samplercheck.invariants.rules.registry import INVARIANTS

PAGE = Path(__file__).parents[2] / "docs/invariants.md"
HEAD = """\
# The invariants

<!-- Written by tests/docs/invariants_page.py. -->

An invariant that does not apply to a subject is skipped, with the reason. Strict clauses apply under
`strict=True`. Any finding can be waived with `known=`, and any configuration left out with `assume=`.
"""
# Each family, by its first invariant.
FAMILIES = {
    "no-aliasing": "Ownership",
    "reproducible": "Randomness",
    "completes": "One pass",
    "mask-mid-pass": "Lifecycle",
    "reachable": "Over many passes",
    "memory-growth": "Scale",
}


def page():
    parts = [HEAD]
    for each in (each for each in INVARIANTS.values() if each.is_builtin):
        declarations = [f"`{k}={v!r}`".replace("'", '"') for one in each.permits for k, v in one.items()]
        parts += [f"## {FAMILIES[each.id]}\n"] if each.id in FAMILIES else []
        parts.append(
            f"### {each.id}\n\n{each.holds}\n\n"
            f"- **Why it matters:** {each.why}.\n"
            f"- **Usual cause and fix:** {each.fix}\n"
            f"- **Permitted by:** {each.permitted_by or ', '.join(declarations) or 'no promise'}.\n"
        )
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
