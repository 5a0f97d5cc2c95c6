"""The founding faults, with no configuration."""

import json
from pathlib import Path

import pytest
from installing import fails_an_assertion, python_for

pytestmark = pytest.mark.slow

FOUNDING = {"no-aliasing", "wrapped-unmodified", "falsy-seed", "mask-mid-pass"}
WRAPPED = "DistributedSampler --inner annbatch.samplers:RandomSampler"


@pytest.mark.parametrize(
    ("target", "fixed", "unfixed"),
    [
        ("RandomSampler", {"no-aliasing", "falsy-seed"}, {"mask-mid-pass"}),
        ("ClassSampler", {"no-aliasing", "falsy-seed", "mask-mid-pass"}, set()),
        (WRAPPED, {"no-aliasing", "falsy-seed", "wrapped-unmodified"}, set()),
    ],
    ids=["random", "class", "distributed"],
)
def test_faults_of_0_3_0_are_found_and_pass_on_0_3_1(target, fixed, unfixed, project):
    old, new = python_for("annbatch==0.3.0"), python_for("annbatch==0.3.1")

    def checked(python):
        arguments = [*f"annbatch.samplers:{target}".split(), f"--only={','.join(FOUNDING)}", "--json=r.json"]
        done = python("-m", "brief", "check", *arguments, "--jobs=1")
        assert done.returncode < 2, done.stdout + done.stderr
        (subject,) = json.loads(Path("r.json").read_text())["subjects"]
        return {row["invariant"]: row for row in subject["results"]}

    before, after = checked(old), checked(new)
    assert {name for name, row in before.items() if row["status"] == "failed"} == fixed | unfixed
    assert {name for name, row in after.items() if row["status"] == "failed"} == unfixed
    for name in fixed:
        assert after[name]["status"] == "passed"
        assert before[name]["case"]["n"] <= 4
        script = project.write("script.py", before[name]["reproducer"])
        assert fails_an_assertion(old(script))
        assert new(script).returncode == 0
