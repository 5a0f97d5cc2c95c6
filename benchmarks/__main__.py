"""The command line. Exit status 1 is a regression or a failed benchmark; 2, nothing could be measured."""

import argparse
import sys
from pathlib import Path

from . import comparing, fuzzing, history, peers, speed
from .running import CannotMeasure, Selection, run_working_tree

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
    for name, (_, purpose) in REPEATED.items():
        repeated = commands.add_parser(name, help=purpose)
        repeated.add_argument("--runs", type=int, choices=range(1, 101), default=10, metavar="N")

    given = parser.parse_args()
    try:
        if given.command in REPEATED:
            return REPEATED[given.command][0](given.runs)
        if given.command == "peers":
            return peers.measure_and_draw(given.small, given.plot)
        selection = Selection(given.small, given.bench)
        if given.command == "compare":
            return comparing.compare(given.base, given.head, selection)
        if given.command == "site":
            return history.publish(given.range, selection)
        return run_working_tree(selection)
    except CannotMeasure as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
