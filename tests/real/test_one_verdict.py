"""One fault has one verdict through every command, or is undecided where a run cannot know the intent."""

import csv
import json
import sys
from pathlib import Path

import four_ways
import numpy as np
import pytest
from scripts import run_script

from samplercheck.invariants import run
from samplercheck.invariants.cli import audit

pytestmark = pytest.mark.slow

# Each fault has its invariant, and its status in check, audit, real data and watch.
FAULTS = {
    "RanksShuffleDifferently": ("coverage", "failed failed failed failed"),
    "RankInTheKey": ("coverage", "failed failed failed failed"),
    "IgnoresItsRank": ("coverage", "failed failed failed failed"),
    # A DataLoader may be meant to read a part of its dataset, or to oversample.
    "LosesRows": ("coverage", "failed failed undecided undecided"),
    "RepeatsRows": ("coverage", "failed failed undecided undecided"),
    "SeededWithoutEpoch": ("epochs", "failed failed failed failed"),
    "SeedTimesEpoch": ("epochs", "failed failed failed failed"),
    "StuckWithAnAttribute": ("epochs", "failed failed failed failed"),
    "ShufflesAndNeverPads": ("equal-steps", "failed failed failed failed"),
    # Generated cases have no real labels.
    "ShufflesInASmallBuffer": ("mixing", "skipped failed failed failed"),
    "OneClassRunsDry": ("mixing", "skipped failed failed failed"),
}
STATUSES = {"failed": 1, "undecided": 2}


@pytest.fixture
def commands(project, command):
    """Gives the arguments of each command for one sampler."""
    project.write("labels.json", json.dumps(four_ways.LABELS))

    def arguments_for(name):
        ranks = ["rank, world_size" if four_ways.n_ranks(name) > 1 else ""] * 2
        factory = "from four_ways import loader_of\ndef make({}): return loader_of({!r}, {})"
        project.write("mine.py", factory.format(ranks[0], name, ranks[1]))
        values = four_ways.arguments(name, world_size=four_ways.n_ranks(name))
        settings = [f"--set={key}={value}" for key, value in values.items() if "rank" not in key]
        return {
            "audit": ["audit", f"four_ways:{name}", *settings, "--set=labels=@labels.json"],
            "real data": ["check", "mine:make"],
            "watch": ["watch", "--trace=trace", "--", sys.executable, four_ways.__file__, name],
        }

    return arguments_for


@pytest.fixture
def report_of(command, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))

    def ran(arguments):
        status, _ = command(arguments[0], "--json=report.json", *arguments[1:])
        (subject,) = json.loads(Path("report.json").read_text())["subjects"]
        return status, subject, {result["invariant"]: result for result in subject["results"]}

    return ran


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_has_one_verdict(name, commands, report_of):
    invariant, expected = FAULTS[name]
    (checked, *_) = run(f"four_ways:{name}", only=[invariant, "completes"]).subjects
    found = [next(result.status for result in checked.results if result.invariant == invariant)]
    for way, arguments in commands(name).items():
        status, _, results = report_of(arguments)
        found.append(results[invariant]["status"])
        assert status == STATUSES.get(found[-1]), (way, results[invariant])
        if way != "watch" and found[-1] == "failed":
            ending = run_script(results[invariant]["reproducer"], forgets="nothing")
            assert ending.is_assertion, ending.output
    assert found == expected.split()


@pytest.mark.parametrize("name", ["Shuffled", "Sharded", "Batches"])
def test_a_sound_twin_passes_in_each_and_says_what_was_compared(name, commands, report_of):
    for way, arguments in commands(name).items():
        status, _, results = report_of(arguments)
        judged = [results[invariant] for invariant in ("coverage", "epochs", "mixing")]
        assert (status, [result["status"] for result in judged]) == (0, ["passed"] * 3), (way, judged)
        assert all(result["message"] for result in judged), (way, judged)


@pytest.mark.parametrize("way", ["audit", "real data"])
def test_the_contract_that_is_reported_is_the_one_that_was_judged(way, commands, report_of):
    _, subject, results = report_of(commands("RanksShuffleDifferently")[way])
    assert f'coverage is not "{subject["contract"]["coverage"]["value"]}"' in results["coverage"]["message"]


def passes_of(name):
    """What a plain loop gets, by rank and epoch."""
    found = {}
    for rank in range(four_ways.n_ranks(name)):
        sampler = four_ways.sampler_of(four_ways.loader_of(name, rank, four_ways.n_ranks(name)))
        for epoch in range(four_ways.EPOCHS):
            sampler.set_epoch(epoch)
            found[rank, epoch] = np.hstack(list(sampler)).tolist()
    return found


@pytest.mark.parametrize("name", ["ShufflesAndNeverPads", "RepeatsRows"])
def test_a_trace_holds_only_what_happened(name, commands, command, monkeypatch):
    traces, figures_of = [], audit.figures_of
    monkeypatch.setattr(audit, "figures_of", lambda *given: traces.append(given[0]) or figures_of(*given))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    arguments = commands(name)
    command(*arguments["audit"])
    command("audit", "mine:make", *["--set=world_size=2"] * (four_ways.n_ranks(name) > 1))
    held = [{(one.rank, one.epoch): one.rows.tolist() for one in trace.passes} for trace in traces]
    command(*arguments["watch"])
    held.append({})
    for row in csv.DictReader(command("rows", "trace")[1].splitlines()):
        held[-1].setdefault((int(row["rank"]), int(row["epoch"])), []).append(int(row["row"]))
    assert held == [passes_of(name)] * 3
