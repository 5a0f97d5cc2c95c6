import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import pytest
from watched_frameworks import frameworks_path, sources_path

from samplercheck.invariants.config import pyproject
from samplercheck.invariants.config.feeds import FeedTables
from samplercheck.invariants.trace.reading import read
from samplercheck.invariants.trace.recordings import Launch
from samplercheck.invariants.watch import launching
from samplercheck.invariants.watch.judging import Judging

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

    @property
    def questions(self):
        return {r.invariant: r.message for s in self.subjects for r in s.results if r.status == "undecided"}

    @property
    def summary(self):
        """The first letter of each feed's role, then one for each of its results, as in "t:ppsss e:psp".

        A capital S is a skip that is printed, since the rule applies and could not be judged.
        """
        return " ".join(
            f"{s.role[0]}:{''.join('S' if r.is_blind else r.status[0] for r in s.results)}"
            for s in self.subjects
        )

    def judged_under(self, text):
        """Judges the trace again, with this text as the project's pyproject.toml."""
        (self.trace.parent / "pyproject.toml").write_text(text)
        tables = pyproject.find(self.trace.parent).feed_tables()
        return replace(self, subjects=Judging(read(self.trace), tables=tables).subjects())

    def suspected_since(self, share):
        """The invariants that fail at a look which has judged this share of each process's entries before."""
        run = read(self.trace)
        since = {process.path: int(share * len(process.entries)) for process in run.recordings}
        subjects = Judging(run, is_running=True, since=since).subjects()
        return {r.invariant for s in subjects for r in s.results if r.faults}

    def result(self, invariant):
        return next(r for s in self.subjects for r in s.results if r.invariant == invariant)

    def status(self, invariant):
        return self.result(invariant).status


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
def frameworks_server():
    yield from serving(frameworks_path())


@pytest.fixture(scope="session")
def libraries_server(pytestconfig):
    yield from serving(sources_path(pytestconfig.getoption("all_releases")))


@pytest.fixture
def watch(request, tmp_path):
    """Runs a function of scenarios/, and judges its trace."""
    numbers = count()

    def run(
        scenario,
        ranks=1,
        *,
        resumes=None,
        same_as=None,
        appends=None,
        limits=(0, 0),
        fails=False,
        is_on=True,
        promises=None,
        **options,
    ):
        server = request.getfixturevalue(f"{re.match('[a-z]+', scenario)[0]}_server")
        trace = appends.trace if appends else tmp_path / f"trace{next(numbers)}"
        tables = FeedTables.of(tmp_path, {}, {"": promises or {}})
        stem = launching.begin(trace, launch := Launch(None, *limits, is_appended=True))
        others = {"resumes": resumes and read(resumes.trace), "same_as": same_as and read(same_as.trace)}
        variables = launching.environment(
            stem, list(filter(None, others.values())), promises=tables.for_the_recorder()
        )
        asked = {"scenario": scenario, "world_size": ranks, "options": options, "folder": str(tmp_path)}
        print(json.dumps(asked | {"variables": variables if is_on else {}}), file=server.stdin, flush=True)
        answer = json.loads(server.stdout.readline())
        launching.end(stem, launch, max(map(abs, answer["statuses"])))
        assert fails or not any(answer["statuses"]), "\n".join(map(str, answer["results"]))
        recorded = read(trace)
        assert fails or not recorded.damage
        assert [where for process in recorded.recordings for where in process.unread] == []
        subjects = Judging(recorded, tables=tables, **others).subjects()
        return Watched(trace, answer["statuses"], answer["results"], subjects)

    return run
