"""Reported faults of streams, loaders and mixtures, with nothing declared."""

import json
from pathlib import Path

import pytest
from installing import fails_an_assertion, python_for

pytestmark = pytest.mark.slow
SOURCE = Path(__file__).with_name("reported.py")
# The pipeline, its invariant, the library, a release with the fault, and one without.
REPORTED = [
    ("shuffled_in_lasting_workers", "epochs", "datasets", "2.20.0", "2.21.0"),
    ("mixture_in_workers", "independent-draws", "datasets", "3.5.1", "4.5.0"),
    ("mixture_of_every_row", "coverage", "datasets", "4.5.0", "4.8.4"),
    ("mapped_stream", "resume", "datasets", "4.8.4", None),
    ("shuffled_in_windows", "resume", "grain", "0.2.15", "0.2.16"),
    ("prepared_loader", "resume", "accelerate", "1.14.0", None),
    ("chunked_loader", "length", "litdata", "0.2.29", "0.2.78"),
]


def checked(python, target, invariant, command="samplercheck.invariants"):
    done = python("-m", command, "check", target, f"--only={invariant}", "--json=r.json")
    assert done.returncode < 2, done.stdout + done.stderr
    (subject,) = json.loads(Path("r.json").read_text())["subjects"]
    (row,) = subject["results"]
    return row


@pytest.mark.parametrize(("pipeline", "invariant", "library", "broken", "mended"), REPORTED)
def test_it_is_named_on_its_broken_release_alone(
    pipeline, invariant, library, broken, mended, project, request, monkeypatch
):
    if not request.config.getoption("all_releases"):
        pytest.skip("it runs with --all-releases")
    # Imported at the top, the library is loaded once and not in every worker.
    project.write("pipelines.py", f"import {library}\n{SOURCE.read_text()}")
    monkeypatch.setenv("LITDATA_DISABLE_VERSION_CHECK", "1")
    old = python_for(f"{library}=={broken}")
    row = checked(old, f"pipelines:{pipeline}", invariant)
    assert row["status"] == "failed"
    script = project.write("script.py", row["reproducer"])
    assert fails_an_assertion(old(script))
    if mended:
        new = python_for(f"{library}=={mended}")
        assert checked(new, f"pipelines:{pipeline}", invariant)["status"] == "passed"
        assert new(script).returncode == 0


STATEFUL = """
from torchdata.stateful_dataloader import StatefulDataLoader
from samplercheck.reference import ElasticSampler

def sound(n, batch_size, seed, num_workers):
    sampler = ElasticSampler(range(n), 1, 0, seed=seed)
    return StatefulDataLoader(range(n), batch_size, sampler=sampler, num_workers=num_workers)

def counted_in_a_copy(n, seed):
    from planted.streams import WorkersDivideThePosition
    return WorkersDivideThePosition(n, seed, 0, 1)
"""


def test_the_state_of_each_worker_is_judged_by_a_real_stateful_loader(project):
    project.write("stateful.py", f"import sys\nsys.path.append({str(SOURCE.parents[1])!r})\n{STATEFUL}")
    python = python_for("torchdata==0.11.0")
    assert checked(python, "stateful:sound", "resume", "brief")["status"] == "passed"
    script = checked(python, "stateful:counted_in_a_copy", "resume")["reproducer"]
    assert "import StatefulDataLoader" in script
    assert fails_an_assertion(python(project.write("script.py", script)))
