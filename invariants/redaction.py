"""Keep the environment's secrets out of everything that is printed or written."""

import json
import os
import re
from functools import lru_cache

SHORTEST_SECRET = 8  # A shorter value, such as "true", stands in other text by chance.
SHORTEST_END, LONGEST_END = 4, 300  # of a secret that was cut short
_SECRET_NAME = re.compile(
    r"(?i)(^|_)(\w*token|secret|(api)?key|\w*pass(word|wd)|pass|pat|auth|credential)s?(_|$)"
)
_SECRET_FIELD = re.compile(r"(?i)token$|secret|passw|credential|(api|access|private)_?key")
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def redacted(text: str) -> str:
    """Put *** in place of each secret, since a sampler's own error message may quote one."""
    if len(text) >= SHORTEST_SECRET:
        for secret in _secrets(tuple(os.environ.items())):
            text = text.replace(secret, "***")
            text = _without_ends(text, secret) if "..." in text else text
    return text


def _without_ends(text: str, secret: str) -> str:
    """Hide a long secret where only its start and its end are shown, with dots between."""
    for length in range(min(len(secret), LONGEST_END), SHORTEST_END - 1, -1):
        text = text.replace(f"{secret[:length]}...", "***...").replace(f"...{secret[-length:]}", "...***")
    return text


def is_secret_field(name: object, value: object) -> bool:
    is_text = isinstance(name, str) and isinstance(value, str) and len(value) >= SHORTEST_SECRET
    return is_text and bool(_SECRET_FIELD.search(str(name)))


def is_from_environment(text: str) -> bool:
    return len(text) >= SHORTEST_SECRET and (text in os.environ.values() or redacted(text) != text)


@lru_cache(maxsize=1)
def _secrets(variables: tuple[tuple[str, str], ...]) -> list[str]:
    """List the secrets as they are, and as Python and JSON escape them.

    The longest come first, since one may hold another.
    """
    values = [value for name, value in variables if _SECRET_NAME.search(name)]
    values += [password for _, value in variables for password in _URL_PASSWORD.findall(value)]
    long_ones = [each for each in values if len(each) >= SHORTEST_SECRET and not each.isdecimal()]
    forms = {form for each in long_ones for form in (each, repr(each)[1:-1], json.dumps(each)[1:-1])}
    return sorted(forms, key=len, reverse=True)
