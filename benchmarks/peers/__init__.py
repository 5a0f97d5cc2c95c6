"""The reference beside other samplers, in one run."""

import json
import subprocess
from pathlib import Path

from ..running import ROOT, CannotMeasure
from .contests import CONTESTS, Figures
from .environments import python_with


def measure_and_draw(small: bool, plot: Path | None) -> int:
    # Here, since the peers' environments have no matplotlib or pandas.
    from .report import draw, table
    from .scaling import scaling_table

    pythons = {contest.library: python_with(contest.library) for contest in CONTESTS}
    figures: list[dict[str, Figures]] = []
    for index, contest in enumerate(CONTESTS):
        figures.append({})
        for entrant in contest.entrants:
            print(f"{contest.title}: {entrant}", flush=True)
            figures[-1][entrant] = _measured(pythons[contest.library], index, entrant, small)
    print(f"\n{table(figures, judged=not small)}\n\n{scaling_table()}")
    plot = plot or ROOT / (".asv/peers-small.png" if small else "docs/images/peers.png")
    draw(figures, plot)
    print(f"\nThe plot is in {plot}")
    return 0


def _measured(python: Path, contest: int, entrant: str, small: bool) -> Figures:
    """In a new process, so that no entrant inherits memory that another has freed."""
    command = [str(python), "-m", "benchmarks.peers.measuring", str(contest), entrant, str(int(small))]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise CannotMeasure(f"{entrant} failed with exit status {done.returncode}")
    return Figures(**json.loads(done.stdout))
