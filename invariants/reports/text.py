"""A sampler's text stays text."""


def visible(text: object) -> str:
    """With escapes in place of the characters that could move a cursor or break an XML file."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in str(text))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
