"""The command line. Exit status 1 is a regression or a failed benchmark; 2, nothing could be measured."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from samplercheck.invariants.benchmarks.hook import SIZE_VARIABLE
from samplercheck.invariants.benchmarks.repository import Repository
from samplercheck.invariants.benchmarks.running import AsvRunner
from samplercheck.invariants.benchmarks.suite import Suite
from samplercheck.invariants.cli import exit_status
from samplercheck.invariants.errors import CannotCheck

from . import audit, fuzzing, peers, real_data, speed, watch
from .running import ROOT, CannotMeasure

REPEATED = {
    "speed": (speed.measure, "time the gate beside importing torch"),
    "fuzz": (fuzzing.find_and_replay, "fuzz for faults that check misses"),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="benchmarks/run", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    sized = argparse.ArgumentParser(add_help=False)
    sized.add_argument("--small", action="store_true", help="at most 100,000 rows")
    chosen = argparse.ArgumentParser(add_help=False, parents=[sized])
    chosen.add_argument("--bench", metavar="REGEX", help="only the benchmarks whose names match")

    commands.add_parser("suite", parents=[chosen], help="measure the working tree")
    compare = commands.add_parser("compare", parents=[chosen], help="fail on a memory regression")
    compare.add_argument("base", help="the commit to compare against")
    compare.add_argument("head", nargs="?", default="HEAD", help="the commit to judge (default: HEAD)")
    site = commands.add_parser("site", parents=[chosen], help="measure some commits and publish asv's site")
    site.add_argument("range", help="commits as git rev-list takes them, such as HEAD~3..HEAD")
    beside = commands.add_parser("peers", parents=[sized], help="measure the reference beside its peers")
    beside.add_argument("--plot", type=Path, metavar="FILE", help="where to draw the plot")
    audited = commands.add_parser("audit", help="measure audit beside a plain loop over the same passes")
    audited.add_argument("--rows", type=int, default=1_300_000, metavar="N")
    audited.add_argument("--ranks", type=int, default=64, metavar="N")
    audited.add_argument("--epochs", type=int, default=2, metavar="N")
    watched = commands.add_parser("watch", help="measure what watch costs in the loop, on disk and to judge")
    watched.add_argument("--rows", type=int, default=200_000_000, metavar="N")
    watched.add_argument("--ranks", type=int, default=1024, metavar="N")
    real = commands.add_parser("real", help="measure a check of real data beside one plain pass")
    real.add_argument("--rows", type=int, default=50_000, metavar="N")
    for name, (_, purpose) in REPEATED.items():
        repeated = commands.add_parser(name, help=purpose)
        repeated.add_argument(
            "--runs", type=int, choices=range(1, 101), default=3 if name == "speed" else 10, metavar="N"
        )

    given = parser.parse_args()
    try:
        if given.command in REPEATED:
            return REPEATED[given.command][0](given.runs)
        if given.command == "peers":
            return peers.measure_and_draw(given.small, given.plot)
        if given.command == "audit":
            return audit.measure(given.rows, given.ranks, given.epochs)
        if given.command == "watch":
            return watch.measure(given.rows, given.ranks)
        if given.command == "real":
            return real_data.measure(given.rows)
        if given.command == "suite":
            return run_suite(given.small, given.bench)
        os.chdir(ROOT)
        os.environ[SIZE_VARIABLE] = "small" if given.small else "full"
        commits = [given.base, given.head] if given.command == "compare" else [given.range]
        return exit_status(
            ["bench", given.command, *commits, *[f"--bench={given.bench}"] * bool(given.bench)]
        )
    except (CannotMeasure, CannotCheck) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


def run_suite(small: bool, pattern: str | None) -> int:
    if not (suite := Suite.nearest(Repository.around(ROOT), ROOT)):
        raise CannotMeasure(f"{ROOT} has no asv.conf.json")
    runner = AsvRunner(suite, small, [pattern] if pattern else [])
    # The working tree is no commit, so its results stay out of the site's.
    with tempfile.TemporaryDirectory() as results:
        run = runner.measure(suite.working_tree, Path(results), lambda line: print(line, end="", flush=True))
    return int(not run.succeeded)


if __name__ == "__main__":
    sys.exit(main())
