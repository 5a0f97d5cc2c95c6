"""What the commands with a parser of their own share."""

import argparse
import re

from ..config.settings import OPTIONS
from ..errors import CannotCheck, nearest


def command_parser(name: str, purpose: str, epilog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"samplercheck {name}",
        description=purpose,
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(**dict.fromkeys((*OPTIONS, "json", "junit", "html", "reference")))
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="as for check (default: those of pyproject.toml)")
    add("--inner", metavar="TARGET", help="the sampler that a wrapper is given")
    add("--jobs", type=int, metavar="N", help="processes at once (default: one a core)")
    add("--timeout", type=float, metavar="SECONDS", help="limit on each call of the sampler's")
    add("--max-memory", type=int, metavar="MB", help="limit on the memory that a process adds")
    return parser


def parsed(
    parser: argparse.ArgumentParser, argv: list[str], into: argparse.Namespace | None = None
) -> argparse.Namespace:
    """An unknown flag is answered with the nearest one."""
    arguments, rest = parser.parse_known_intermixed_args(argv, into)
    if rest:
        guess = nearest(rest[0].partition("=")[0], re.findall(r"--[\w-]+", parser.format_usage()))
        raise CannotCheck(f"unknown argument {rest[0]!r}" + (f"; did you mean {guess!r}?" if guess else ""))
    return arguments
