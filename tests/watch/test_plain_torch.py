"""Real loaders and real ranks under the recorder: faults, and the correct designs that look like them."""

import ast
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
RANKS = {"one": 1, "two": 2, "four": 4}


def scenarios(module):
    """Read, and not imported, since that would import torch."""
    tree = ast.parse((Path(__file__).parent / "scenarios" / f"{module}.py").read_text())
    functions = [each for each in tree.body if isinstance(each, ast.FunctionDef)]
    return {each.name: each for each in functions if each.name.partition("_")[0] in RANKS}


@pytest.mark.parametrize("name", scenarios("plain_sound"))
def test_a_sound_design_raises_no_alarm(watch, name):
    run = watch(f"plain_sound:{name}", RANKS[name.partition("_")[0]])
    assert run.findings == {}
    assert run.subjects[0].role == ("evaluation" if name == "one_odd_indices" else "training")


@pytest.mark.parametrize(
    ("name", "function"), scenarios("plain_faults").items(), ids=scenarios("plain_faults")
)
def test_a_fault_is_found_and_nothing_else(watch, name, function):
    invariant, words = (each.value for each in function.decorator_list[0].args)
    findings = watch(f"plain_faults:{name}", RANKS[name.partition("_")[0]], fails="fails" in name).findings
    assert list(findings) == [invariant]
    assert words in findings[invariant]


def test_watching_changes_no_weight_and_tells_the_roles(watch):
    on, off = (watch("plain_sound:two_defaults", 2, is_on=each) for each in (True, False))
    assert on.results == off.results
    assert [each.role for each in on.subjects] == ["training", "evaluation", "evaluation"]
    assert {result.status for result in on.subjects[0].results} == {"passed"}
    assert on.subjects[0].figures["steps"] == [15, 15]


def test_a_leak_among_many_equal_rows_is_given_as_a_figure(watch):
    run = watch("plain_sound:one_many_equal_rows_on_both_sides")
    assert "distinct evaluation rows equal a training row" in run.subjects[1].notes[0]


def test_a_dry_run_judges_whole_epochs_from_a_few_batches(watch):
    run = watch("plain_faults:two_subset_sharded_again", 2, limits=(2, 0))
    assert list(run.findings) == ["coverage"]
    assert run.subjects[0].figures["steps"] == [8, 8]
    assert list(watch("plain_faults:two_fails_as_a_rank_runs_dry", 2, limits=(3, 0)).findings) == [
        "equal-steps"
    ]


@pytest.mark.parametrize("batches", [0, 2])
def test_a_limit_on_epochs_lets_the_last_be_evaluated(watch, batches):
    run = watch("plain_faults:one_split_again_each_epoch", limits=(batches, 2))
    assert [each.figures["epochs"] for each in run.subjects] == [2, 2]


RIGHT_RESUMES = [
    (2, {"save_at": 21, "stop_at": 21}),
    (2, {"save_at": 21, "stop_at": 25, "form": "copied"}),
    (2, {"save_at": 16, "stop_at": 16, "form": "json"}),
    (2, {"save_at": 31, "stop_at": None}),
    (1, {"save_at": 40, "stop_at": 40, "form": "pickle"}),
    (2, {"save_at": 20, "stop_at": 20, "accumulates": 4}),
    (2, {"save_at": 21, "stop_at": 21, "feed": "stream"}),
    (2, {"save_at": 16, "stop_at": 16, "feed": "stream"}),
    (2, {"save_at": 21, "stop_at": 21, "feed": "weights"}),
    (2, {"save_at": 21, "stop_at": 21, "feed": "rest"}),
]


@pytest.mark.parametrize(("ranks", "options"), RIGHT_RESUMES, ids=str)
def test_a_right_resume_passes(watch, ranks, options):
    first = watch("plain_resuming:train", ranks, fails=options.get("form") == "pickle", **options)
    second = watch(
        "plain_resuming:train", ranks, resumes=first, **options | {"save_at": None, "stop_at": None}
    )
    assert first.findings == second.findings == {}
    assert second.status("resume") == "passed"
    assert not any("could not be placed" in note for note in second.subjects[0].notes)


WRONG_RESUMES = {
    "restart": "starts that epoch again",
    "early": "goes on after step 4",
    "late": "where 11 were left",
    "next epoch": "where 11 were left",
    "from zero": "another order",
    "sticks": "the next epoch has 170 rows",
    "skips an epoch": "the next epoch has 0 rows",
}


def test_wrong_resumes_fail(watch):
    first = watch("plain_resuming:train", 2, save_at=21, stop_at=21)
    for fault, words in WRONG_RESUMES.items():
        findings = watch("plain_resuming:train", 2, resumes=first, fault=fault).findings
        assert list(findings) == ["resume"], fault
        assert words in findings["resume"]


@pytest.mark.parametrize("feed", ["stream", "weights"])
def test_a_restart_shows_without_indices_or_with_replacement(watch, feed):
    first = watch("plain_resuming:train", save_at=40, stop_at=40, feed=feed)
    assert (
        "again" in watch("plain_resuming:train", resumes=first, fault="restart", feed=feed).findings["resume"]
    )


def test_a_resume_on_data_that_is_made_up_anew_is_not_passed(watch):
    first = watch("plain_resuming:train", save_at=32, stop_at=32, data_seed=1)
    run = watch("plain_resuming:train", resumes=first, data_seed=2)
    assert (run.status("resume"), "no row in common" in run.subjects[0].notes[0]) == ("skipped", True)


def test_a_checkpoint_from_elsewhere_is_said_to_be_unplaced(watch):
    other = watch("plain_resuming:train", save_at=3, stop_at=3)
    watch("plain_resuming:train", save_at=40, stop_at=40)
    run = watch("plain_resuming:train", resumes=other)
    assert run.findings == {}
    assert "could not be placed" in run.subjects[0].notes[0]


def test_two_runs_are_compared_step_by_step(watch):
    first = watch("plain_sound:two_defaults", 2)
    assert watch("plain_sound:two_defaults", 2, same_as=first).status("reproducible") == "passed"
    first = watch("plain_sound:two_own_sampler_with_replacement", 2)
    second = watch("plain_sound:two_own_sampler_with_replacement", 2, same_as=first)
    assert "first differ at step 0 of epoch 0 on rank 0" in second.findings["reproducible"]
