"""Run the gate with no configuration on released samplers, and compare its findings with the labels."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "field"))

import summary
from cache import installed
from called_1_to_3 import CALLED_1, CALLED_2, CALLED_3
from called_4 import CALLED_4
from called_5 import CALLED_5
from called_6 import CALLED_6
from called_7 import CALLED_7
from called_8 import CALLED_8
from called_9 import CALLED_9
from called_10 import CALLED_10
from called_11 import CALLED_11
from checking import REPORTS, check
from corpus import STUDIED, SURVEYED

GROUPS = {
    "surveyed": SURVEYED,
    "studied": STUDIED,
    "called-1": CALLED_1,
    "called-2": CALLED_2,
    "called-3": CALLED_3,
    "called-4": CALLED_4,
    "called-5": CALLED_5,
    "called-6": CALLED_6,
    "called-7": CALLED_7,
    "called-8": CALLED_8,
    "called-9": CALLED_9,
    "called-10": CALLED_10,
    "called-11": CALLED_11,
}


def main():
    parser = argparse.ArgumentParser(prog="python tests/survey", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a group, package, class or module:Class")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="classes at once (default: 1)")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    corpus = [
        (group, package, target)
        for group, packages in GROUPS.items()
        for package in packages
        for target in package.targets
    ]
    if unknown := set(options.names).difference(*(_names(*each) for each in corpus)):
        parser.error(f"not in the corpus: {', '.join(sorted(unknown))}")
    chosen = [each for each in corpus if not options.names or _names(*each) & set(options.names)]

    agreed = True
    for group in GROUPS:
        if members := [(package, target) for own, package, target in chosen if own == group]:
            print(f"{group}\n\n{summary.HEADER}", flush=True)
            rows = _survey(members, options.jobs)
            print(f"\n{summary.counts(rows)}\n")
            agreed &= all(summary.agrees(outcome) for _, outcome in rows)
    if not options.names:
        print(summary.exclusions())
    print(f"Reports are in {REPORTS}")
    return 0 if agreed else 1


def _names(group, package, target):
    return {group, package.name, target, target.partition(":")[2]}


def _survey(members, jobs):
    cores_each = max(1, (os.cpu_count() or 1) // jobs)

    def examine(member):
        package, target = member
        return package, check(target, installed(package.pin), cores_each, package.call)

    rows = []
    with ThreadPoolExecutor(jobs) as pool:
        for package, outcome in pool.map(examine, members):
            print(summary.row(package, outcome), flush=True)
            rows.append((package, outcome))
    return rows


if __name__ == "__main__":
    sys.exit(main())
