"""Watch real training code, healthy and with one fault, and compare the verdicts with those expected."""

import argparse
import sys
from pathlib import Path

sys.path += [str(Path(__file__).parents[1] / folder) for folder in ("field", "watch")]

import scoring
from cache import CACHE
from corpus import SCRIPTS
from running import watch

RUNS = CACHE / "scripts"


def main(scripts):
    parser = argparse.ArgumentParser(prog="python tests/scripts", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a script, or NAME-healthy or NAME-fault")
    parser.add_argument("--traces", type=Path, default=RUNS / "traces", metavar="DIR", help="keep them there")
    options = parser.parse_args()
    runs = {
        f"{script.name}-{'fault' if faulty else 'healthy'}": (script, faulty)
        for script in scripts
        for faulty in (False, True)
    }
    if unknown := set(options.names).difference(runs, (script.name for script in scripts)):
        parser.error(f"not in the corpus: {', '.join(sorted(unknown))}")

    healthy, faults = [], []
    for name, (script, faulty) in runs.items():
        if not options.names or {name, script.name}.intersection(options.names):
            report = watch(script, faulty, RUNS / name, options.traces.absolute() / name)
            print(scoring.row(script, faulty, report), flush=True)
            (faults if faulty else healthy).append(scoring.outcome(script, faulty, report))
    print(f"\n{scoring.score(healthy, faults)}\nEach run's files and output are in {RUNS}")
    return 0 if scoring.meets_targets(healthy, faults) else 1


if __name__ == "__main__":
    sys.exit(main(SCRIPTS))
