"""Subjects that take files or dicts."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from samplercheck.invariants import CannotCheck, run

pytestmark = pytest.mark.slow


def lines(files, rank, world_size):
    for path in files[rank::world_size]:
        yield from Path(path).read_text().splitlines()


def whole_shards_only(shard_paths, rank, world_size):
    count = len(shard_paths) // world_size
    for path in shard_paths[rank * count : (rank + 1) * count]:
        yield from map(json.loads, Path(path).read_text().splitlines())


def arrays(data_dir: Path):
    for path in sorted(data_dir.glob("*.npy")):
        yield from np.load(path).tolist()


def members(urls):
    for url in urls:
        with tarfile.open(url) as tar:
            yield from ({"txt": tar.extractfile(each).read()} for each in tar)


def by_class(class_to_indices):
    for rows in class_to_indices.values():
        yield from rows


def named_sources(datasets):
    for rows in datasets.values():
        yield from rows


def coverage(factory):
    return run(factory, only="coverage").subjects[0].results[0]


@pytest.mark.parametrize("factory", [by_class, named_sources])
def test_dicts_are_made(factory):
    assert coverage(factory).status == "passed"


@pytest.mark.parametrize(("factory", "suffix"), [(lines, "txt"), (arrays, "npy"), (members, "tar")])
def test_the_files_that_it_reads_are_made_and_their_rows_are_known(factory, suffix):
    (subject,) = run(factory, only="global-rng").subjects
    assert subject.results[0].status == "passed"
    assert f"gets temporary .{suffix} files" in subject.inferred[0]


def test_a_finding_has_a_script_that_makes_its_files(project):
    found = coverage(whole_shards_only)
    assert "never drawn" in found.message
    with pytest.raises(AssertionError):
        exec(found.reproducer, {"__name__": "__main__"})


def pictures(root, rank, world_size):
    yield from sorted(Path(root, "train").iterdir())[rank::world_size]


def test_other_files_are_asked_for():
    with pytest.raises(CannotCheck) as raised:
        coverage(pictures)
    assert "pictures -- pytest" in str(raised.value) and 'params={"root": [...]}' in str(raised.value)
