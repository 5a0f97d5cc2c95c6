"""Released libraries, through the files in examples/.

With --all-releases, each gets the whole gate. Without, the light ones get the invariants that they break.
"""

import json
from pathlib import Path

import pytest
from installing import ROOT, fails_an_assertion, python_for
from releases import RELEASES, successor

pytestmark = pytest.mark.slow


def checked(python, *arguments, may_fail):
    done = python("-m", "samplercheck.invariants", "check", *arguments, "--json=report.json")
    assert done.returncode == 0 or (may_fail and done.returncode == 1), done.stdout + done.stderr
    return {
        (subject["name"].rpartition(":")[2], row["invariant"]): row
        for subject in json.loads(Path("report.json").read_text())["subjects"]
        for row in subject["results"]
    }


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.requirement)
def test_the_findings_are_these_and_their_scripts_show_them(release, project, request, record_property):
    is_whole = request.config.getoption("all_releases")
    if not (release.is_light or is_whole):
        pytest.skip("it runs with --all-releases")
    python, later = python_for(release.requirement), successor(release)
    example = ROOT / "examples" / f"{release.example}_subjects.py"
    parts = [
        [f"{example}:{name}", f"--only={','.join(ids.split())}"] for name, ids in release.findings.items()
    ]
    rows = {}
    for arguments in [[example]] if is_whole else parts:
        rows |= checked(python, *arguments, may_fail=bool(later))
    found = {key: row for key, row in rows.items() if row["status"] in ("failed", "known")}
    assert found.keys() == release.expected, {key: row["message"] for key, row in found.items()}
    assert later or not [key for key, row in rows.items() if row["stale"]]

    for (subject, invariant), row in found.items():
        script = project.write("script.py", row["reproducer"])
        assert fails_an_assertion(python(script)), row["reproducer"]
        is_fixed = later and (subject, invariant) not in later.expected
        if is_fixed and subject not in release.reshaped:
            again = python_for(later.requirement)(script)
            assert again.returncode == 0, again.stderr + row["reproducer"]
        record_property(
            "finding", [release.requirement, subject, invariant, row["case"], is_fixed and later.requirement]
        )
    if is_whole:
        record_property("subjects", [release.requirement, sorted({subject for subject, _ in rows})])
