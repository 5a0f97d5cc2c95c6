"""Make a sampler's own text safe to print."""

import sys

from ..redaction import redacted


def visible(text: object) -> str:
    """Remove secrets, and escape the characters that could move a cursor or break an XML file."""
    characters = redacted(str(text))
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in characters)


def complain(*problems: object) -> None:
    for problem in problems:
        print(f"samplercheck: {visible(problem)}", file=sys.stderr)
