"""Pins, against changes that are known to be there."""

import json
import subprocess
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from evolving import Evolving
from outcomes import failed, results
from planted.elastic import SavesItsOwnSteps

from samplercheck.invariants import CannotCheck, run
from samplercheck.invariants.roles.codec import STATES
from samplercheck.invariants.roles.values import state_source

HERE = Path(__file__).parent
SAMPLE = HERE / "samples/pin_format_1.json"
BOTH = ["pinned-order", "pinned-resume"]


@pytest.fixture
def pin(project):
    return project.write(".samplercheck/pins/evolving.Evolving.json", SAMPLE.read_text())


@pytest.mark.parametrize("commit", ["", "refactors"])
def test_a_pin_of_format_1_holds_where_nothing_changed(pin, monkeypatch, commit):
    monkeypatch.setenv("COMMIT", commit)
    found = results(run(Evolving, only=BOTH))
    assert [(each.status, each.cases) for each in found.values()] == [("passed", 28), ("passed", 6)]


@pytest.mark.parametrize(
    ("commit", "invariant", "words"),
    [
        ("reseeds", "pinned-order", "were pinned"),
        ("changes late rows", "pinned-order", "the first difference from the pin is in steps"),
        ("renames a key", "pinned-resume", "KeyError: 'position'"),
        ("forgets old states", "pinned-resume", "resumed from the pinned state of step"),
    ],
)
def test_a_change_fails_one_invariant_and_its_script_shows_it(
    pin, project, monkeypatch, commit, invariant, words
):
    monkeypatch.setenv("COMMIT", commit)
    report = run(Evolving, only=BOTH)
    assert list(failed(report)) == [invariant]
    assert words in failed(report)[invariant]
    script = project.write("script.py", results(report)[invariant].reproducer)
    statuses = [project.python(script, COMMIT=each, PYTHONPATH=str(HERE)).returncode for each in (commit, "")]
    assert statuses == [1, 0]


def test_a_finding_names_a_library_that_changed(pin, monkeypatch):
    record = json.loads(pin.read_text())
    pin.write_text(json.dumps(record | {"versions": {"numpy": "1.2.3"}}))
    monkeypatch.setenv("COMMIT", "reseeds")
    assert f"numpy {np.__version__} in place of 1.2.3" in failed(run(Evolving, only=BOTH))["pinned-order"]


@pytest.mark.slow
def test_pinning_is_stable_and_says_what_changed(project, command, monkeypatch):
    subprocess.run(["git", "init", "--quiet"], check=True)
    project.write(".gitignore", ".samplercheck/")
    path = project.folder / ".samplercheck/pins/evolving.Evolving.json"
    status, output = command("pin", "evolving:Evolving", "--jobs=1")
    assert (status, "git add --force .samplercheck/pins/evolving.Evolving.json" in output) == (2, True)
    first = path.read_bytes()
    path.unlink()
    project.write(".gitignore", ".samplercheck/*.py")
    assert "git ignores" not in command("pin", "evolving:Evolving", "--jobs=1")[1]
    assert path.read_bytes() == first
    monkeypatch.setenv("COMMIT", "changes late rows")
    assert "the order changed in 10 of 28 cases" in command("pin", "evolving:Evolving", "--jobs=1")[1]
    assert not failed(run(Evolving, only=BOTH))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("commit", "status", "words"),
    [("unseeds", 2, "it is not reproducible"), ("saves an object", 0, "state['extra'] is a builtins.object")],
)
def test_what_cannot_be_pinned_is_named(project, command, monkeypatch, commit, status, words):
    monkeypatch.setenv("COMMIT", commit)
    ended, output = command("pin", "evolving:Evolving", "--jobs=1")
    assert (ended, words in output) == (status, True), output
    assert len(list(project.folder.glob(".samplercheck/pins/*"))) == (status == 0)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:900], "is damaged"),
        (lambda text: "<<<<<<< HEAD\n" + text, "is damaged"),
        (lambda text: text.replace('"digest": "', '"digest": "z', 1), "is not a pass"),
        (lambda text: text.replace("$tuple", "$pickle", 1), "is not a stored value"),
        (lambda text: text.replace('"format": 1', '"format": 3', 1), "has format 3"),
    ],
)
def test_a_damaged_pin_is_status_2_and_is_kept(pin, command, damage, words):
    pin.write_text(text := damage(pin.read_text()))
    with pytest.raises(CannotCheck, match=words):
        run(Evolving, only=BOTH)
    status, output = command("pin", "evolving:Evolving")
    assert (status, words in output, pin.read_text()) == (2, True, text)


def test_a_pin_whose_subject_is_gone_is_an_error(pin, project):
    for name in ("evolving:Renamed", "not_imported:Other"):
        project.write(
            f".samplercheck/pins/{name.replace(':', '.')}.json",
            pin.read_text().replace("evolving:Evolving", name),
        )
    with pytest.raises(CannotCheck, match="evolving:Renamed is gone") as caught:
        run(Evolving, only="pinned-order")
    assert "not_imported" not in str(caught.value)


def test_a_state_comes_back_from_json_with_its_types():
    state = {
        "tuple": (1, [2.5, None], b"\xff"),
        "keys": {3: {"$set": {1, 2}}, (1, 2): range(1, 9, 2)},
        "numpy": [np.arange(6, dtype=np.uint8).reshape(2, 3), np.float32(0.1), np.array([np.inf])],
        "generator": np.random.default_rng(0).bit_generator.state,
        "deque": deque([1]),
    }
    assert repr(STATES.decode(json.loads(json.dumps(STATES.encode(state), allow_nan=False)))) == repr(state)
    assert repr(eval(state_source(state))) == repr(state)


@pytest.mark.slow
def test_a_tensor_comes_back_from_json():
    import torch

    state = torch.Generator().manual_seed(3).get_state()
    again = STATES.decode(json.loads(json.dumps(STATES.encode(state))))
    again = eval(state_source(again))
    assert (again.dtype, again.tolist()) == (state.dtype, state.tolist())


def test_without_the_promise_a_note_says_what_another_number_of_ranks_would_do(project):
    report = run(SavesItsOwnSteps, "planted.elastic:Dealt", only=["elastic-resume", "length"])
    faulty, sound = (next(note for note in each.notes if "half way" in note) for each in report.subjects)
    assert ("it repeats" in faulty, "keeps its coverage" in sound) == (True, True)
    assert report.counts == {"skipped": 2, "passed": 2}
