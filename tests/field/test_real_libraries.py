"""Real libraries over real files, with nothing declared."""

import json
from pathlib import Path

import pytest
import real_data
from installing import python_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("release", "sound", "faulty"),
    [
        ("webdataset==1.0.2", "tar_shards", "tar_shards_in_every_worker"),
        ("datasets==5.2.0", "tokenized", "tokenized_with_a_seed_for_each_rank"),
    ],
)
def test_only_the_faulty_pipeline_has_a_finding(release, sound, faulty, project, request):
    library = release.partition("=")[0]
    if library == "datasets" and not request.config.getoption("all_releases"):
        pytest.skip("it runs with --all-releases")
    project.write("mine.py", f"import {library}\n{Path(real_data.__file__).read_text()}")
    real_data.write_files()
    files = {each: each.read_bytes() for each in Path().glob("[0-9]*")}
    done = python_for(release)(
        "-m", "samplercheck.invariants", "check", f"mine:{sound}", f"mine:{faulty}", "--json=r.json"
    )
    failed = [
        [each["invariant"] for each in subject["results"] if each["status"] == "failed"]
        for subject in json.loads(Path("r.json").read_text())["subjects"]
    ]
    assert (done.returncode, failed) == (1, [[], ["coverage"]]), done.stdout
    assert files == {each: each.read_bytes() for each in Path().glob("[0-9]*")}
