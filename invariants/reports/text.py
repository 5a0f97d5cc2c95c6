"""A sampler's text stays text."""

import sys

from ..redaction import redacted


def visible(text: object) -> str:
    """With no secret, and with escapes for the characters that could move a cursor or break an XML file."""
    characters = redacted(str(text))
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in characters)


def complain(*problems: object) -> None:
    for each in problems:
        print(f"samplercheck: {visible(each)}", file=sys.stderr)
