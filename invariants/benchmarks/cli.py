"""The grammar of `samplercheck bench`. The commands, which need asv, are imported once it has been read."""

import argparse
import re
from importlib.util import find_spec

from ..cli.grammar import parsed
from ..errors import CannotCheck, unknown

_COMMANDS = {
    "init": "write asv.conf.json and a suite that is ready to run",
    "compare": "fail if a change makes a sampler need more memory, or more time",
    "site": "measure a range of commits, and build the dashboard",
}
_STATUS = "exit status: 0 no regression, 1 a regression or a failed benchmark, 2 nothing could be measured"


def bench_command(argv: list[str]) -> int:
    arguments = _parsed(argv)
    if missing := [name for name in ("asv", "psutil") if not find_spec(name)]:
        raise CannotCheck(
            f"bench needs {' and '.join(missing)}; install samplercheck with its `bench` extra, "
            f"or run: pip install {' '.join(missing)}"
        )
    from . import commands

    status: int = getattr(commands, f"{arguments.command}_command")(arguments)
    return status


def _parsed(argv: list[str]) -> argparse.Namespace:
    if argv and not argv[0].startswith("-") and argv[0] not in _COMMANDS:
        raise unknown("bench command", argv[0], _COMMANDS)
    parser = argparse.ArgumentParser(
        "samplercheck bench", description="Track the memory and time of samplers, with asv.", epilog=_STATUS
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    made = {
        name: commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        for name, purpose in _COMMANDS.items()
    }
    made["init"].add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="such as mylib:MySampler (default: the targets under [tool.samplercheck])",
    )
    add = made["compare"].add_argument
    add("base", metavar="BASE", help="the commit to compare against")
    add("head", metavar="HEAD", nargs="?", help="the commit to judge (default: the working tree)")
    add("--max-memory", type=_share, default="10%", metavar="PERCENT", help="allowed growth (default: 10%%)")
    add("--max-time", type=_share, metavar="PERCENT", help="allowed slowdown (default: time is not judged)")
    add("--markdown", metavar="FILE", help="also write the table as Markdown")
    add = made["site"].add_argument
    add("range", metavar="RANGE", help="commits as git rev-list takes them, such as HEAD~5..HEAD")
    add("--machine", type=_name, metavar="NAME", help="file the results under this name, not the host's")
    for name in ("compare", "site"):
        made[name].epilog = _STATUS
        add = made[name].add_argument
        add("--bench", type=_pattern, action="append", metavar="REGEX", help="only benchmarks that match")
        add("--small", action="store_true", help="at most 100,000 rows")
    if not argv or argv[0] not in made:
        return parser.parse_args(argv)
    return parsed(made[argv[0]], argv[1:], argparse.Namespace(command=argv[0]))


def _share(text: str) -> float:
    # Without the sign, 0.1 or 1.1 could be a share, a factor or a percentage.
    if not re.fullmatch(r"\d+(\.\d+)? ?%", text.strip()):
        raise argparse.ArgumentTypeError(f"give a percentage with its sign, such as 10%, not {text!r}")
    return float(text.strip()[:-1]) / 100


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _name(text: str) -> str:
    # asv makes a folder of it, and has a key "version" beside the machines.
    if not re.fullmatch(r"\w[\w.-]*", text) or text == "version":
        raise argparse.ArgumentTypeError(
            f"give a name of letters, digits and dashes, such as ci, not {text!r}"
        )
    return text
