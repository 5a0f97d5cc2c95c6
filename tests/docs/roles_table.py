"""Run this to rewrite the table of roles in docs/subjects.md from their records."""

import re
from pathlib import Path

from samplercheck.invariants.roles import ROLES

PAGE = Path(__file__).parents[2] / "docs/subjects.md"
BETWEEN_COMMENTS = re.compile(r"(?<=up to the next comment\. -->\n).*?(?=<!--)", re.DOTALL)


def row(role):
    names = [f"`{name}`" + ("†" if name in role.vague else "") for name in role.names]
    return f"| `{role.key}` | {role.about} | {', '.join(names)} |\n"


def page():
    head = "| role | value | parameter names |\n| --- | --- | --- |\n"
    table = f"\n{head}{''.join(map(row, ROLES.values()))}\n"
    return BETWEEN_COMMENTS.sub(lambda _: table, PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
