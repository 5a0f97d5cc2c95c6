"""The command line's grammar. The commands are imported only once it has been read."""

import argparse
import os
import re
import sys
import traceback
from contextlib import suppress
from difflib import get_close_matches
from typing import NoReturn

from ..config.settings import Settings
from ..errors import CannotCheck, unknown
from ..reports.text import complain
from . import console

_TARGETS = """\
a TARGET is one of:
  mylib:MySampler           a class, factory or subject in a module
  tests/subjects.py:name    the same, in a file
  tests/subjects.py         every subject in a file or module, or else every sampler class
  .samplercheck/CASE.json   for check: replay that saved case, and nothing else

With none, the targets under [tool.samplercheck] in pyproject.toml are used.

exit status: 0 all held or is known, 1 a finding, 2 the check could not be made, 130 interrupted"""
_COMMANDS = {
    "check": "check samplers, the same way every time",
    "fuzz": "search for longer, with fresh seeds and far larger cases",
    "list": "list the invariants",
    "init": "write a starter test file for a sampler",
    "pin": "write down orders and states, for check to hold later commits to",
    "audit": "run one real configuration, and say what it will see",
    "bench": "track memory and time from commit to commit",
}


def main() -> NoReturn:
    console.take_over()
    status = exit_status(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)  # a target's threads or exit hooks must not hold up or change the verdict


def exit_status(argv: list[str]) -> int:
    try:
        if argv[:1] == ["bench"]:
            from ..benchmarks.cli import bench_command

            return bench_command(argv[1:])
        if argv[:1] == ["pin"]:
            from .pin_grammar import pin_command

            return pin_command(argv[1:])
        if argv[:1] == ["audit"]:
            from .audit_grammar import audit_command

            return audit_command(argv[1:])
        arguments = _parsed(argv)
        from . import commands

        status: int = getattr(commands, f"{arguments.command}_command")(arguments)
    except CannotCheck as error:
        complain(error)
        return _without_a_report(argv, str(error))
    except KeyboardInterrupt:
        complain("interrupted")
        return _without_a_report(argv, None)
    except Exception:
        traceback.print_exc()
        return _without_a_report(argv, f"the check itself failed:\n{traceback.format_exc()}")
    return status


def _without_a_report(argv: list[str], error: str | None) -> int:
    """Rewrites the reports that were asked for, or the last run's would pass for this one's."""
    # The command line may be the very thing that is wrong, so only these flags are read from it.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in ("--json", "--junit", "--html"):
        parser.add_argument(flag, nargs="?")
    flags, is_gate = vars(parser.parse_known_args(argv)[0]), argv[:1] in (["check"], ["fuzz"])
    if is_gate or (any(flags.values()) and argv[0] != "bench"):
        try:
            from .delivery import deliver_failure

            deliver_failure(error, flags, is_gate)
        except (Exception, KeyboardInterrupt) as other:  # it must not change the exit status
            complain(f"the reports could not be rewritten: {other!r}")
    return 130 if error is None else 2  # 1 would claim a finding


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise CannotCheck(message)


def _parsed(argv: list[str]) -> argparse.Namespace:
    if argv and not argv[0].startswith("-") and argv[0] not in _COMMANDS:
        if ":" in argv[0] or "." in argv[0]:
            raise CannotCheck(f"a command comes first: samplercheck check {argv[0]}")
        raise unknown("command", argv[0], _COMMANDS)
    parser = _Parser("samplercheck", description="Find the faults of a training-data sampler.")
    parser.add_argument("--version", action="store_true", help="show the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    made = {
        name: commands.add_parser(
            name,
            help=purpose,
            description=purpose,
            epilog=_TARGETS if name in ("check", "fuzz") else None,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,  # or a new flag could break a shortened old one
        )
        for name, purpose in _COMMANDS.items()
    }
    _add_options(made["check"], "0")
    _add_options(made["fuzz"], "a fresh one")
    made["fuzz"].add_argument(
        "--time", type=float, default=60, metavar="SECONDS", help="how long (default: 60)"
    )
    made["list"].add_argument(
        "targets", nargs="*", metavar="TARGET", help="also list the invariants it defines"
    )
    made["init"].add_argument("target", metavar="TARGET", help="a class or factory, such as mylib:MySampler")
    if not argv or argv[0] not in made:
        if parser.parse_args(argv).version:
            return argparse.Namespace(command="version")
        parser.error(f"give a command: {', '.join(_COMMANDS)}")
    command = made[argv[0]]
    arguments, rest = command.parse_known_intermixed_args(argv[1:], argparse.Namespace(command=argv[0]))
    if rest:
        flags = re.findall(r"--([\w-]+)", command.format_help())
        typed = rest[0].partition("=")[0].lstrip("-").lower()
        guess = next((f"--{each}" for each in get_close_matches(typed, flags, cutoff=0.7)), None)
        raise CannotCheck(f"unknown argument {rest[0]!r}" + (f"; did you mean {guess!r}?" if guess else ""))
    return arguments


def _add_options(parser: argparse.ArgumentParser, seed: str) -> None:
    add, usual = parser.add_argument, Settings
    add("targets", nargs="*", metavar="TARGET")
    add("--reference", action="store_true", help="the bundled samplers")
    add("--inner", metavar="TARGET", help="the sampler that a wrapper is given")
    add("--only", action="append", metavar="A,B", help="only these invariants")
    add(
        "--fail-on",
        metavar="SEVERITY",
        help="edge: any finding fails (default); fault: only one that shows at ordinary sizes",
    )
    add("--seed", type=int, metavar="N", help=f"the seed of the search (default: {seed})")
    add("--jobs", type=int, metavar="N", help="processes at once (default: one a core)")
    add("--processes", action="store_true", default=None, help="also use real ranks and DataLoader workers")
    add(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help=f"limit on each call in a case (default: {usual.timeout})",
    )
    add("--max-items", type=int, metavar="N", help=f"limit on one pass (default: {usual.max_items})")
    add("--max-memory", type=int, metavar="MB", help=f"limit on added memory (default: {usual.max_memory})")
    add("-v", "--verbose", action="store_true", help="also list what passed, what was skipped and why")
    add("--json", metavar="FILE", help="write a JSON report")
    add("--junit", metavar="FILE", help="write a JUnit XML report")
    add("--html", metavar="FILE", help="write an HTML page")
