import json
import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest
from watched_frameworks import frameworks_path

from samplercheck.invariants.drivers.watch.judging import Judging
from samplercheck.invariants.drivers.watch.reading import read

HERE = Path(__file__).parent


@dataclass
class Watched:
    trace: Path
    statuses: list
    results: list
    subjects: list

    @property
    def findings(self):
        """Each message, by invariant. That of evaluation's `coverage` stands under "evaluation"."""
        return {
            "evaluation" if (s.role, r.invariant) == ("evaluation", "coverage") else r.invariant: (
                f"{r.message} {r.faults[0].cause}"
            )
            for s in self.subjects
            for r in s.results
            if r.faults
        }

    def status(self, invariant):
        return next(r.status for s in self.subjects for r in s.results if r.invariant == invariant)


def serving(paths):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [HERE / "scenarios", *paths]))}
    command = [sys.executable, "-W", "ignore", HERE / "scenario_server.py"]
    with subprocess.Popen(
        command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield process


@pytest.fixture(scope="session")
def plain_server():
    yield from serving([])


@pytest.fixture(scope="session")
def framework_server():
    yield from serving(frameworks_path())


@pytest.fixture
def watch(request, tmp_path):
    """Runs a function of scenarios/, and judges its trace."""
    numbers = count()

    def run(
        scenario, ranks=1, *, resumes=None, same_as=None, limits=(0, 0), fails=False, is_on=True, **options
    ):
        server = request.getfixturevalue(
            "plain_server" if scenario.startswith("plain") else "framework_server"
        )
        trace = tmp_path / f"trace{next(numbers)}"
        trace.mkdir()
        (trace / "launch-0.json").write_text('{"format": 1, "status": 0}')
        (trace / "launch-0.whole").touch()
        asked = {"scenario": scenario, "world_size": ranks, "options": options, "folder": str(tmp_path)}
        asked |= {"launch": is_on and str(trace / "launch-0"), "batches": limits[0], "epochs": limits[1]}
        print(json.dumps(asked), file=server.stdin, flush=True)
        answer = json.loads(server.stdout.readline())
        assert fails or not any(answer["statuses"]), "\n".join(map(str, answer["results"]))
        recorded = read(trace)
        assert fails or not recorded.damage
        others = {"resumes": resumes and read(resumes.trace), "same_as": same_as and read(same_as.trace)}
        return Watched(trace, answer["statuses"], answer["results"], Judging(recorded, **others).subjects())

    return run
