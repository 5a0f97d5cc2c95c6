"""The whole gate on the streams, loaders and mixtures in examples/."""

import json
from pathlib import Path

import pytest
from installing import ROOT, fails_an_assertion, python_for

pytestmark = pytest.mark.slow
EXAMPLES = {
    "datasets": "datasets==5.2.0",
    "webdataset": "webdataset==1.0.2",
    "litdata": "litdata==0.2.78",
    "grain": "grain==0.2.19",
    "torchdata_nodes": "torchdata==0.11.0",
}


@pytest.mark.parametrize("library", EXAMPLES)
def test_it_has_only_its_known_findings_and_their_scripts_show_them(library, project, request):
    if not request.config.getoption("all_releases"):
        pytest.skip("it runs with --all-releases")
    python, example = python_for(EXAMPLES[library]), ROOT / "examples" / f"{library}_subjects.py"
    done = python("-m", "samplercheck.invariants", "check", example, "--json=report.json")
    assert done.returncode == 0, done.stdout + done.stderr
    for subject in json.loads(Path("report.json").read_text())["subjects"]:
        rows = {row["invariant"]: row for row in subject["results"]}
        assert rows["coverage"]["status"] == "passed", done.stdout
        for row in (each for each in rows.values() if each["known"]):
            assert row["status"] == "known", done.stdout
            assert fails_an_assertion(python(project.write("script.py", row["reproducer"])))
