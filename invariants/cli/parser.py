"""Parse the arguments of every command. Nothing heavy is imported, so that --help is quick."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable
from difflib import get_close_matches
from typing import Any, NoReturn

from ..config.settings import Settings
from ..errors import CannotCheck, unknown

_TARGETS = """\
a TARGET is one of:
  mylib:MySampler           a class, factory or subject in a module
  tests/subjects.py:name    the same, in a file
  tests/subjects.py         every subject in a file or module, or else every sampler class
  .samplercheck/CASE.json   for check: replay that saved case, and nothing else

With none, the targets under [tool.samplercheck] in pyproject.toml are used.

-- COMMAND, at the end, runs a test or script and takes the arguments from its real calls:
  samplercheck check mylib:MySampler -- pytest tests/test_sampler.py
With no TARGET, every sampler of this project that it builds is checked.

exit status: 0 all held or is known, 1 a finding, 2 the check could not be made, 130 interrupted"""
_VALUES = """\
a VALUE is one of:
  32, True, [64, 128]    a Python literal
  @lengths.npy           a file: .npy, a JSON list, or one value on each line
  @mydata:train_set      any object in a module

exit status: 0 all held or is known, 1 a finding, 2 the audit could not be made"""
_WATCH = """\
samplercheck watch -- torchrun --nproc-per-node 2 train.py

exit status: 1 a finding; otherwise 2 for an open question, a command that failed or a trace that is
not whole, and else 0"""
_ROWS = """\
prints CSV with the columns feed,attempt,rank,epoch,step,update,row. A:B means from A up to, but not
including, B. Either end may be left out."""
_PIN_STATUS = "exit status: 0 every subject was pinned, 2 one could not be"
_BENCH_STATUS = (
    "exit status: 0 no regression, 1 a regression or a failed benchmark, 2 nothing could be measured"
)
_CLOSE_FLAG = 0.7  # flags are short, so difflib's usual 0.6 would suggest unrelated ones
_TAKE_A_COMMAND = ("check", "fuzz", "pin", "init")
_REPORTS = {"json": "a JSON report", "junit": "a JUnit XML report", "html": "an HTML page"}


class _Parser(ArgumentParser):
    """This parses one command, or a group of commands."""

    def __init__(self, prog: str, **options: Any) -> None:
        # With abbreviations, a new flag could break a shortened old one.
        super().__init__(prog, formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **options)
        self.commands: dict[str, _Parser] = {}

    def add_command(self, name: str, purpose: str, handler: str = "", epilog: str | None = None) -> "_Parser":
        """Add a command. `handler` names its function as module:name, to be imported only when it runs."""
        if not self.commands:
            self._group = self.add_subparsers(metavar="COMMAND")
        self.commands[name] = self._group.add_parser(name, help=purpose, description=purpose, epilog=epilog)
        self.commands[name].set_defaults(command=name, handler=handler)
        return self.commands[name]

    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise CannotCheck(message)


def parse(argv: list[str]) -> Namespace:
    # argparse lets flags stand between targets only in a parser without commands, so descend by hand.
    parser = root = root_parser()
    while parser.commands and argv and not argv[0].startswith("-"):
        if argv[0] in parser.commands:
            parser, argv = parser.commands[argv[0]], argv[1:]
        elif parser is root and (":" in argv[0] or "." in argv[0]):
            raise CannotCheck(f"a command comes first: samplercheck check {argv[0]}")
        else:
            raise unknown(" ".join([*parser.prog.split()[1:], "command"]), argv[0], parser.commands)
    if parser.commands:
        if getattr(parser.parse_args(argv), "version", False):
            return Namespace(handler="commands:version_command")
        parser.error(f"give a command: {', '.join(parser.commands)}")
    if parser is root.commands["watch"]:
        own, command = _split_at_dashes(argv)
        arguments, rest = parser.parse_known_args(own, Namespace(run=command))
        if rest and not rest[0].startswith("-"):
            raise CannotCheck(f"the command comes after --, as in: samplercheck watch -- {' '.join(rest)}")
    elif parser.get_default("command") in _TAKE_A_COMMAND and parser in root.commands.values():
        own, command = _split_at_dashes(argv)
        if "--" in argv and not command:
            raise CannotCheck("give a command after --, such as: -- pytest tests/test_sampler.py")
        arguments, rest = parser.parse_known_intermixed_args(own, Namespace(run=command))
    else:
        arguments, rest = parser.parse_known_intermixed_args(argv)
    if rest:
        flags = re.findall(r"--([\w-]+)", parser.format_help())
        close = get_close_matches(rest[0].partition("=")[0].lstrip("-").lower(), flags, cutoff=_CLOSE_FLAG)
        raise CannotCheck(
            f"unknown argument {rest[0]!r}" + (f"; did you mean '--{close[0]}'?" if close else "")
        )
    return arguments


def _split_at_dashes(argv: list[str]) -> tuple[list[str], list[str]]:
    """Split our arguments from the user's command after `--`, whose flags are not ours."""
    at = argv.index("--") if "--" in argv else len(argv)
    return argv[:at], argv[at + 1 :]


def report_flags(argv: list[str]) -> dict[str, str | None]:
    """Return the reports that a command line asks for, even where the rest of it is wrong."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    for kind in _REPORTS:
        parser.add_argument(f"--{kind}", nargs="?")
    return vars(parser.parse_known_args(_split_at_dashes(argv)[0])[0])


def root_parser() -> _Parser:
    root = _Parser("samplercheck", description="Find the faults of a training-data sampler.")
    root.add_argument("--version", action="store_true", help="show the version")
    command = root.add_command

    _add_watch(command("watch", "judge what a real training run is fed", "watch:watch", _WATCH))
    _add_rows(command("rows", "list the rows in a kept trace, step by step", "rows:rows", _ROWS))

    check = command("check", "check samplers, the same way every time", "commands:check_command", _TARGETS)
    _add_search(check, seed="0")

    purpose = "search for longer, with fresh seeds and far larger cases"
    fuzz = command("fuzz", purpose, "commands:fuzz_command", _TARGETS)
    _add_search(fuzz, seed="a fresh one")
    fuzz.add_argument("--time", type=float, default=60, metavar="SECONDS", help="how long (default: 60)")

    listing = command("list", "list the invariants", "commands:list_command")
    listing.add_argument("targets", nargs="*", metavar="TARGET", help="also list the invariants it defines")

    init = command("init", "write a starter test file for a sampler", "commands:init_command")
    init.usage = "%(prog)s TARGET\n       %(prog)s [TARGET] -- COMMAND"
    init.set_defaults(reference=False, inner=None)
    init.add_argument(
        "targets", nargs="*", metavar="TARGET", help="a class or factory, such as mylib:MySampler"
    )

    purpose = "write down orders and states, for check to hold later commits to"
    _add_targets(command("pin", purpose, "pin:pin_command", _PIN_STATUS))

    purpose = "run one real configuration, and say what it will see"
    _add_audit(command("audit", purpose, "audit:audit", _VALUES))
    _add_bench(command("bench", "track memory and time from commit to commit", epilog=_BENCH_STATUS))
    return root


def _add_targets(parser: _Parser, has_limits: bool = True) -> None:
    add = parser.add_argument
    seconds, megabytes = (Settings.timeout, Settings.max_memory) if has_limits else ("none", "none")
    parser.set_defaults(reference=False, run=[])
    add("targets", nargs="*", metavar="TARGET", help="the samplers (default: those of pyproject.toml)")
    add("--inner", metavar="TARGET", help="the sampler that a wrapper is given")
    add("--jobs", type=int, metavar="N", help="processes at once (default: one a core)")
    add("--timeout", type=float, metavar="SECONDS", help=f"limit on each call (default: {seconds})")
    add("--max-memory", type=int, metavar="MB", help=f"limit on added memory (default: {megabytes})")


def _add_reports(parser: _Parser, kinds: tuple[str, ...] = tuple(_REPORTS)) -> None:
    add = parser.add_argument
    add("--only", action="append", metavar="A,B", help="only these invariants")
    add("-v", "--verbose", action="store_true", help="also list what passed, what was skipped and why")
    for kind in kinds:
        add(f"--{kind}", metavar="FILE", help=f"write {_REPORTS[kind]}")


def _add_fail_on(parser: _Parser) -> None:
    meaning = "edge: any finding fails (default); fault: only one that shows at ordinary sizes"
    parser.add_argument("--fail-on", metavar="SEVERITY", help=meaning)


def _add_search(parser: _Parser, seed: str) -> None:
    add = parser.add_argument
    _add_targets(parser)
    add("--max-items", type=int, metavar="N", help=f"limit on one pass (default: {Settings.max_items})")
    add("--reference", action="store_true", help="the bundled samplers")
    add("--seed", type=int, metavar="N", help=f"the seed of the search (default: {seed})")
    add("--processes", action="store_true", default=None, help="also use real ranks and DataLoader workers")
    _add_fail_on(parser)
    _add_reports(parser)


def _add_watch(parser: _Parser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND\n       %(prog)s [OPTIONS] --trace DIR"
    add("--trace", metavar="DIR", help="keep the trace there; with no command, judge the one that is there")
    add("--append", action="store_true", help="add this launch to the job whose trace is in --trace")
    add("--resumes", metavar="DIR", help="this run goes on from a checkpoint of the run traced in DIR")
    add("--same-as", metavar="DIR", help="this run should see what the run traced in DIR saw")
    add("--epochs", type=_epochs, metavar="N", help="end the command after N training epochs")
    dry_run = "a dry run: load N batches a pass, and only draw the rest"
    add("--batches", type=_batches, metavar="N", help=dry_run)
    add("--stop-on-finding", action="store_true", help="end the command at the first finding")
    add("--keep-status", action="store_true", help="exit with the command's own status, whatever is found")
    _add_fail_on(parser)
    _add_reports(parser)


def _add_rows(parser: _Parser) -> None:
    add = parser.add_argument
    add("trace", metavar="DIR", help="a folder that `watch --trace` has written")
    add("--step", metavar="N", help="only this batch of each feed and rank, counted from 0; or A:B")
    add("--update", metavar="N", help="only the batches of this optimizer step, counted from 0; or A:B")
    add("--row", metavar="ID", help="only this row; or A:B")


def _add_audit(parser: _Parser) -> None:
    add = parser.add_argument
    _add_targets(parser, has_limits=False)
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="a parameter, or a role such as n")
    add("--epochs", type=_epochs, default=2, metavar="N", help="how many to run (default: 2)")
    _add_reports(parser, ("json", "html"))


def _add_bench(bench: _Parser) -> None:
    def command(name: str, purpose: str, epilog: str | None = _BENCH_STATUS) -> _Parser:
        return bench.add_command(name, purpose, "bench:bench_command", epilog)

    add = command("init", "write asv.conf.json and a suite that is ready to run", None).add_argument
    add("targets", nargs="*", metavar="TARGET", help="the samplers (default: those of pyproject.toml)")

    add = command("compare", "fail if a change makes a sampler need more memory, or more time").add_argument
    add("base", metavar="BASE", help="the commit to compare against")
    add("head", metavar="HEAD", nargs="?", help="the commit to judge (default: the working tree)")
    add("--max-memory", type=_share, default="10%", metavar="PERCENT", help="allowed growth (default: 10%%)")
    add("--max-time", type=_share, metavar="PERCENT", help="allowed slowdown (default: time is not judged)")
    add("--markdown", metavar="FILE", help="also write the table as Markdown")

    add = command("site", "measure a range of commits, and build the dashboard").add_argument
    add("range", metavar="RANGE", help="commits as git rev-list takes them, such as HEAD~5..HEAD")
    add("--machine", type=_machine, metavar="NAME", help="file the results under this name, not the host's")

    for name in ("compare", "site"):
        add = bench.commands[name].add_argument
        add("--bench", type=_pattern, action="append", metavar="REGEX", help="only benchmarks that match")
        add("--small", action="store_true", help="at most 100,000 rows")


def _at_least_one(what: str) -> Callable[[str], int]:
    def count(text: str) -> int:
        if not text.isdecimal() or int(text) < 1:
            raise ArgumentTypeError(f"{what} must be 1 or more, got {text}")
        return int(text)

    return count


_epochs, _batches = _at_least_one("epochs"), _at_least_one("batches")


def _share(text: str) -> float:
    # Without the sign, 0.1 or 1.1 could be a share, a factor or a percentage.
    if not re.fullmatch(r"\d+(\.\d+)? ?%", text.strip()):
        raise ArgumentTypeError(f"give a percentage with its sign, such as 10%, not {text!r}")
    return float(text.strip()[:-1]) / 100


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _machine(text: str) -> str:
    # asv makes a folder of it, and has a key "version" beside the machines.
    if not re.fullmatch(r"\w[\w.-]*", text) or text == "version":
        raise ArgumentTypeError(f"give a name of letters, digits and dashes, such as ci, not {text!r}")
    return text
