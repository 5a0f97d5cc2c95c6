"""The suite that docs/benchmarks.md gives, in another project and under asv itself."""

import json
import re
import subprocess
from pathlib import Path

import pytest

DOCS = (Path(__file__).parents[2] / "docs/benchmarks.md").read_text()
SUITE = re.search(r"```python\n# benchmarks/samplers.py\n(.*?)```", DOCS, re.DOTALL)[1]
pytestmark = pytest.mark.slow
SUBJECTS = """
import numpy as np
from samplercheck.invariants import subject

@subject(coverage="any")
def balanced(labels, seed):
    return memoryview(np.random.default_rng(seed).permutation(len(labels)))
"""


@pytest.fixture
def asv_run(tmp_path, python_in, monkeypatch):
    project = tmp_path / "project"
    (project / "benchmarks").mkdir(parents=True)
    (project / "benchmarks/__init__.py").touch()
    (project / "mylib").mkdir()
    (project / "mylib/subjects.py").write_text(SUBJECTS)
    config = {"version": 1, "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
    (project / "asv.conf.json").write_text(json.dumps(config | {"launch_method": "forkserver"}))
    for command in ("init -q", "-c user.name=a -c user.email=a@example.com commit -qm start --allow-empty"):
        subprocess.run(["git", *command.split()], cwd=project, check=True)
    monkeypatch.setenv("ASV_PYTHONPATH", str(project))
    python_in(project, "asv", "machine", "--yes")

    def run(suite):
        (project / "benchmarks/samplers.py").write_text(suite)
        done = python_in(project, "asv", "run", "--python=same", "--show-stderr", "--set-commit-hash=HEAD")
        stored = [json.loads(file.read_text()) for file in project.glob("results/*/*-existing*.json")]
        return done, {name: row[0] for each in stored for name, row in each["results"].items()}

    return run


def test_five_lines_give_every_workload(asv_run):
    done, results = asv_run(SUITE)
    assert done.returncode == 0, done.stdout
    assert len([line for line in SUITE.splitlines() if line]) <= 5
    measures = ("peak_bytes", "retained_bytes", "build_seconds", "first_batch_seconds", "pass_seconds")
    assert set(results) == {f"samplers.Balanced.track_{each}" for each in measures}
    # Two numbers of categories in three layouts, and 8 bytes for each of 100,000 rows.
    assert results["samplers.Balanced.track_retained_bytes"] == pytest.approx([800_000] * 6, rel=0.01)


def test_a_misspelt_hook_stops_asv(asv_run):
    done, results = asv_run(SUITE.replace("subject =", "subjcet ="))
    assert done.returncode != 0
    assert "did you mean 'subject'?" in done.stdout
    assert not results
