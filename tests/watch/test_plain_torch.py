"""Real loaders and real ranks under the recorder: faults, and the correct designs that look like them."""

import ast
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.version import Version

from samplercheck.invariants.trace import layout
from samplercheck.invariants.trace.reading import read

pytestmark = pytest.mark.slow
NEEDS_FSDP2 = pytest.mark.skipif(Version(version("torch")) < Version("2.6"), reason="FSDP2 needs a GPU there")
RANKS = {"one": 1, "two": 2, "four": 4}


def scenarios(mark):
    """Gives each function with this mark, with its ranks and the mark's arguments.

    Importing would import torch.
    """
    return [
        pytest.param(
            f"{path.stem}:{function.name}",
            RANKS[function.name.partition("_")[0]],
            [argument.value for argument in function.decorator_list[0].args],
            id=function.name,
            marks=[NEEDS_FSDP2] if "on_a_mesh" in ast.unparse(function) else [],
        )
        for path in sorted((Path(__file__).parent / "scenarios").glob("plain_*.py"))
        for function in ast.parse(path.read_text()).body
        if isinstance(function, ast.FunctionDef) and function.name.partition("_")[0] in RANKS
        if function.decorator_list[0].func.id == mark
    ]


@pytest.mark.parametrize(("scenario", "ranks", "expected"), scenarios("gives"))
def test_a_sound_design_gets_its_statuses_and_each_question_a_line_that_settles_it(
    watch, scenario, ranks, expected
):
    run = watch(scenario, ranks, fails="_fails_" in scenario)
    assert [run.summary] == expected
    assert run.findings == {}
    lines = [r.question["if intended"] for s in run.subjects for r in s.results if r.status == "undecided"]
    if lines:
        settled = run.judged_under("\n".join(lines))
        assert (settled.findings, settled.questions) == ({}, {})


@pytest.mark.parametrize(("scenario", "ranks", "expected"), scenarios("finds"))
def test_a_fault_is_found_and_nothing_else(watch, scenario, ranks, expected):
    run, (invariant, words) = watch(scenario, ranks, fails="fails" in scenario), expected
    assert (list(run.findings), run.questions) == ([invariant], {})
    assert words in run.findings[invariant]


@pytest.mark.parametrize(
    ("scenario", "judged", "suspected"),
    [
        ("plain_faults:two_no_set_epoch", 0.9, {"epochs"}),
        ("plain_steps:two_one_iterator_with_one_order", 0.3, {"epochs"}),
        ("plain_steps:two_shuffle_apart_in_one_middle_epoch", 0.4, {"coverage"}),
        ("plain_steps:two_shuffle_apart_in_one_middle_epoch", 0.9, set()),
        ("plain_sound:two_defaults", 0.5, set()),
    ],
)
def test_a_look_at_the_new_steps_shows_their_faults_and_no_older_ones(watch, scenario, judged, suspected):
    assert watch(scenario, 2).suspected_since(judged) == suspected


def test_watching_changes_no_weight_and_says_what_it_compared(watch):
    on, off = (watch("plain_sound:two_defaults", 2, is_on=each) for each in (True, False))
    assert on.results == off.results
    assert on.result("coverage").message == "720 rows by index, on 2 ranks"
    assert on.subjects[0].figures["steps"] == [15, 15]


@pytest.mark.parametrize(
    ("scenario", "promises", "invariant", "words"),
    [
        (
            "plain_steps:one_loses_rows_under_names_that_would_excuse_it",
            'coverage = "exact"',
            "coverage",
            "75 of 250",
        ),
        ("plain_unlearnt:one_collate_keeps_half", 'coverage = "exact"', "coverage", "128 of 256 rows"),
        ("plain_sound:one_curriculum", 'order = "shuffled"', "epochs", "have one order"),
        (
            "plain_steps:one_sources_in_proportion",
            'shares = "balanced"',
            "mixing",
            "25.0% of the rows, where 50.0%",
        ),
    ],
)
def test_a_promise_makes_a_finding(watch, scenario, promises, invariant, words):
    assert (
        words in watch(scenario).judged_under(f"[tool.samplercheck.promises]\n{promises}").findings[invariant]
    )


def test_figures_follow_the_content_where_a_row_is_substituted(watch):
    figures = watch("plain_steps:one_row_stands_in_for_missing_files").subjects[0].figures
    assert [figures[name] for name in ("seen", "seen_by_index", "never_seen", "repeated")] == [
        200,
        250,
        50,
        50,
    ]


def test_a_row_that_collate_drops_is_not_seen_and_not_listed(watch, command):
    run = watch("plain_unlearnt:one_quarter_of_the_files_is_unreadable")
    assert [run.subjects[0].figures[name] for name in ("seen", "never_seen", "repeated")] == [192, 64, 0]
    lines = command("rows", str(run.trace))[1].splitlines()[1:]
    assert {int(line.rpartition(",")[2]) for line in lines} == {row for row in range(256) if row % 4}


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


def test_what_a_run_could_not_show_is_said(watch, command):
    cut = watch("plain_sound:one_curriculum", limits=(0, 1))
    assert "before any evaluation was seen" in command("watch", "--trace", str(cut.trace))[1]
    divided = watch("plain_sound:two_divides_each_batch_after_the_loader", 2)
    assert "an overlap of those would not be seen" in divided.subjects[0].notes[0]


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
    assert (second.status("resume"), second.questions) == ("passed", {})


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


@pytest.mark.parametrize(("step", "status"), [(47, "passed"), (40, "failed")])
def test_a_resume_may_cut_its_batches_in_halves(watch, step, status):
    first = watch("plain_resuming:in_smaller_parts", first=0, stop=47)
    run = watch("plain_resuming:in_smaller_parts", resumes=first, first=step, stop=100)
    assert run.status("resume") == status


def test_a_resume_on_data_that_is_made_up_anew_is_not_passed(watch):
    first = watch("plain_resuming:train", save_at=32, stop_at=32, data_seed=1)
    run = watch("plain_resuming:train", resumes=first, data_seed=2)
    assert "no row in common" in run.questions["resume"]


def test_a_checkpoint_from_elsewhere_is_said_to_be_unplaced(watch):
    other = watch("plain_resuming:train", save_at=3, stop_at=3)
    watch("plain_resuming:train", save_at=40, stop_at=40)
    run = watch("plain_resuming:train", resumes=other)
    assert run.findings == {}
    assert "could not be placed" in run.questions["resume"]


def test_two_runs_are_compared_step_by_step(watch):
    first = watch("plain_sound:two_defaults", 2)
    assert watch("plain_sound:two_defaults", 2, same_as=first).status("reproducible") == "passed"
    first = watch("plain_sound:two_own_sampler_with_replacement", 2)
    second = watch("plain_sound:two_own_sampler_with_replacement", 2, same_as=first)
    assert "first differ at step 0 of epoch 0 on rank 0" in second.findings["reproducible"]


def test_a_kill_loses_nothing_that_a_device_had_answered(watch):
    (process,) = read(watch("plain_device:killed", fails=True).trace).recordings
    calls = process.entries[process.entries["kind"] == layout.CALL][:-1]
    assert len(calls) == 32
    assert calls["first"].all() and calls["value"].all()
