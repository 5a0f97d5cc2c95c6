"""The whole gate on released libraries, through the files in examples/."""

import json
from pathlib import Path

import pytest
from installing import ROOT, python_for
from releases import RELEASES, successor

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.requirement)
def test_the_findings_are_these_and_their_scripts_show_them(release, project, request, record_property):
    if not (release.is_light or request.config.getoption("all_releases")):
        pytest.skip("it runs with --all-releases")
    python, later = python_for(release.requirement), successor(release)
    example = ROOT / "examples" / f"{release.example}_subjects.py"
    done = python("-m", "samplercheck.invariants", "check", example, "--json=report.json")
    assert done.returncode == 0 or (later and done.returncode == 1), done.stdout + done.stderr
    rows = {
        (subject["name"].rpartition(":")[2], row["invariant"]): row
        for subject in json.loads(Path("report.json").read_text())["subjects"]
        for row in subject["results"]
    }
    found = {key: row for key, row in rows.items() if row["status"] in ("failed", "known")}
    assert found.keys() == release.expected, done.stdout
    assert later or not [key for key, row in rows.items() if row["stale"]]

    for (subject, invariant), row in found.items():
        script = project.write("script.py", row["reproducer"])
        assert "\nAssertionError" in python(script).stderr, row["reproducer"]
        is_fixed = later and (subject, invariant) not in later.expected
        if is_fixed and subject not in release.reshaped:
            again = python_for(later.requirement)(script)
            assert again.returncode == 0, again.stderr + row["reproducer"]
        record_property(
            "finding", [release.requirement, subject, invariant, row["case"], is_fixed and later.requirement]
        )
    record_property("subjects", [release.requirement, sorted({subject for subject, _ in rows})])
