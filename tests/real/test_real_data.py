"""The whole check on pipelines whose items carry no index."""

import json
import math
import textwrap
from pathlib import Path

import pytest
import real_pipelines as pipelines
from scripts import MOST_LINES, assert_one_statement_a_line
from torch.utils.data import DataLoader, IterableDataset

from samplercheck.invariants import CannotCheck, run
from samplercheck.invariants.loops import examination
from samplercheck.invariants.loops.examination import Examination

pytestmark = pytest.mark.slow
SOURCE = Path(pipelines.__file__).read_text()


def results(factory, **keywords):
    (subject,) = run(factory, max_items=1000, **keywords).subjects
    return {each.invariant: each for each in subject.results}


def failed(found):
    return {name: each.message for name, each in found.items() if each.status == "failed"}


@pytest.mark.parametrize("factory", pipelines.SOUND, ids=lambda each: each.__name__)
def test_a_sound_pipeline_has_no_finding(factory):
    found = results(factory)
    assert failed(found) == {}
    is_drawn = factory in (pipelines.weighted, pipelines.endless)
    assert found["coverage"].status == ("skipped" if is_drawn else "passed")
    assert found["resume"].status == ("passed" if factory is pipelines.Resumable else "skipped")


@pytest.mark.parametrize("factory", pipelines.FAULTY, ids=lambda each: each.__name__)
def test_a_fault_is_named_and_its_script_shows_it(factory, project):
    (invariant, words), found = pipelines.FAULTY[factory], results(factory)
    assert list(failed(found)) == [invariant]
    assert words in found[invariant].message
    script = found[invariant].reproducer
    assert len(script.splitlines()) <= MOST_LINES
    assert_one_statement_a_line(script)
    project.imported = ("torch",)  # in a process of its own, since it may set a rank and join a group
    done = project.python(project.write("script.py", script))
    assert (done.returncode, "AssertionError" in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize(
    ("factory", "invariant", "status"),
    [
        (pipelines.filtered_at_random, "coverage", "skipped"),
        (pipelines.drawn_pairs, "coverage", "skipped"),
        (pipelines.many_drawn_pairs, "coverage", "skipped"),
        (pipelines.skip_grams, "coverage", "skipped"),
        (pipelines.thinned_in_time_order, "mixing", "skipped"),
        (pipelines.fixed_draws, "coverage", "undecided"),
        (pipelines.thinned_in_every_worker, "coverage", "undecided"),
        (pipelines.never_empties_its_buffer, "coverage", "undecided"),
        (pipelines.cropped_in_order, "epochs", "skipped"),
        (pipelines.tiles_in_order, "epochs", "skipped"),
        (pipelines.endless_generator, "epochs", "skipped"),
        (pipelines.repeated, "epochs", "passed"),
        (pipelines.masked_with_one_seed, "independent-draws", "undecided"),
    ],
    ids=lambda each: getattr(each, "__name__", each),
)
def test_what_only_looks_like_a_fault_is_not_accused(factory, invariant, status):
    found = results(factory)
    assert not failed(found)
    assert found[invariant].status == status


def test_an_epoch_behind_a_wrapper_is_asked_about_and_the_line_settles_it():
    asked = results(pipelines.Doubled, only="epochs")["epochs"]
    method = "loader.sampler.set_epoch(epoch)"
    assert (asked.status, asked.question["if intended"]) == (
        "undecided",
        f'subject(..., next_epoch="{method}")',
    )
    assert results(pipelines.Doubled, only="epochs", next_epoch=method)["epochs"].status == "passed"


def test_an_item_with_no_fingerprint_is_refused_with_the_way_out():
    with pytest.raises(CannotCheck, match=r"objects of type lock.*rows=lambda"):
        run(pipelines.unreadable)
    found = results(pipelines.unreadable, rows=lambda batch: [each.locked() for each in batch])
    assert found["coverage"].status == "passed"


def test_a_loader_that_a_library_leaves_whole_on_each_rank_is_said_to_be_judged_on_one(command, project):
    project.write("library.py", "import os\ndef size(): return int(os.environ.get('WORLD_SIZE', 1))")
    project.write("mine.py", f"{SOURCE}\nimport library\ndef asks(): return library.size() and plain()")
    status, output = command("check", "mine:asks", "--only=coverage")
    assert (status, "so it is judged on one" in output) == (0, True), output


def test_only_the_pipelines_own_call_for_its_rank_counts(command, project):
    project.write("mine.py", SOURCE)
    status, output = command("check", "mine:plain", "--only=coverage")
    assert (status, "two ranks" in output) == (0, False), output
    project.write(
        "torch/examples/ignores_rank.py",
        f"{SOURCE}\nimport os\ndef asks(): return os.environ.get('WORLD_SIZE', '1') and plain()",
    )
    status, output = command("check", "torch/examples/ignores_rank.py:asks", "--only=coverage")
    assert (status, "103 repeats" in output) == (1, True), output


@pytest.mark.parametrize(
    ("factory", "status", "words"),
    [
        (pipelines.long_and_sharded, "passed", "120,000 rows, by index"),
        (pipelines.long_with_no_sampler, "failed", "120,000 repeats"),
        (pipelines.long_and_sharded_twice, "failed", "60,000 of 120,000 rows never drawn"),
    ],
)
def test_a_pass_too_long_to_load_is_judged_on_all_its_indices(factory, status, words):
    (found,) = run(factory, only="coverage").subjects[0].results
    assert (found.status, words in found.message) == (status, True), found.message


def long_stream(n_rows, n_splits):
    class Lines(IterableDataset):
        def __init__(self, rank, world_size):
            self.share = slice(rank, None, world_size**n_splits)

        def __iter__(self):
            return (f"line {row}" for row in range(n_rows)[self.share])

    return lambda rank, world_size: DataLoader(Lines(rank, world_size), 8)


@pytest.mark.parametrize(
    ("n_rows", "n_splits", "status", "words"),
    [
        (600, 1, "passed", "the same 600 rows"),
        (600, 2, "failed", "of 600 rows never drawn"),
        (6000, 2, "undecided", "--max-items sets the limit"),
    ],
)
def test_a_long_stream_is_read_whole_if_it_ends_soon(monkeypatch, n_rows, n_splits, status, words):
    monkeypatch.setattr(examination, "MOST_ROWS", 100)
    monkeypatch.setattr(examination, "MOST_STREAMED", 1000)
    (found,) = run(long_stream(n_rows, n_splits), only="coverage").subjects[0].results
    assert (found.status, words in found.message) == (status, True), found.message


def test_the_time_that_judging_takes_is_no_hang(monkeypatch):
    judged = Examination._judged

    def noting_the_deadline(self, schedule):
        assert schedule.runs.journal.deadline == math.inf
        return judged(self, schedule)

    monkeypatch.setattr(Examination, "_judged", noting_the_deadline)
    assert results(pipelines.plain, only="coverage")["coverage"].status == "passed"


def test_it_says_how_many_passes_it_takes_and_keeps_to_that(command, project):
    counted = """
        class Counted(Pictures):
            def __getitem__(self, at):
                with open("loads", "a") as file:
                    file.write(".")
                return super().__getitem__(at)

        def counted(rank, world_size, num_workers, seed):
            return distributed(Counted(global_noise, [*range(N)] * 5), rank, world_size, num_workers, seed)
    """
    project.write("mine.py", SOURCE + textwrap.dedent(counted))
    status, output = command("check", "mine:counted")
    assert (status, "in up to 9 passes of about 520 rows" in output) == (0, True), output
    assert Path("loads").stat().st_size <= 9 * 520


def test_an_audit_counts_real_rows(command, project):
    project.write("mine.py", SOURCE)
    sets = ("--set", "world_size=4", "--set", "num_workers=1", "--json", "r.json", "--html", "r.html")
    assert command("audit", "mine:augmented", *sets)[0] == 0
    figures = json.loads(Path("r.json").read_text())["subjects"][0]["figures"]
    assert [figures[key] for key in ("rows", "yielded", "min_steps")] == [103, 96, 3]
    assert command("audit", "mine:equal_lines", *sets)[0] == 0
    figures = json.loads(Path("r.json").read_text())["subjects"][0]["figures"]
    assert [figures[key] for key in ("rows", "lost", "repeated")] == [120, 0, 0]
    status, output = command("audit", "mine:copied_into_workers", "--set", "num_workers=3")
    assert (status, "206 repeats" in output) == (1, True), output


def test_an_audit_gives_no_figure_that_it_could_not_see(command, project):
    project.write("mine.py", SOURCE)
    sets = ("--set", "world_size=2", "--json", "r.json", "--html", "r.html")
    assert command("audit", "mine:drawn_pairs", *sets)[0] == 0
    figures = json.loads(Path("r.json").read_text())["subjects"][0]["figures"]
    unseen = [figures[key] for key in ("lost", "repeated", "order_correlation", "same_batch_again")]
    assert (figures["yielded"], unseen) == (206, [None] * 4)
    assert "Row against position" not in Path("r.html").read_text()


@pytest.mark.parametrize(("n_kept", "status"), [(100, 2), (2, 0)])
def test_an_audit_on_ranks_asks_about_rows_that_stay_in_buffers(command, project, n_kept, status):
    on_ranks = """
        def on_ranks(rank, world_size, num_workers):
            return DataLoader(NeverEmptiesItsBuffer(rank, world_size, %d), 1, num_workers=num_workers)
    """
    project.write("mine.py", SOURCE + textwrap.dedent(on_ranks % n_kept))
    found, output = command("audit", "mine:on_ranks", "--set", "world_size=2", "--set", "num_workers=2")
    assert (found, "never emptied" in output) == (status, bool(status)), output


def test_a_pin_guards_the_order_and_the_state_of_real_rows(command, project):
    def check_with(old, new):
        project.write(name := "mine.py", SOURCE.replace(old, new))
        done = project.samplercheck("check", f"{name}:Resumable", "--only=pinned-order,pinned-resume")
        return done.returncode, done.stdout

    project.write("mine.py", SOURCE)
    status, output = command("pin", "mine.py:Resumable")
    assert (status, "1 state" in output) == (0, True), output
    assert ".png" not in next(Path(".samplercheck/pins").iterdir()).read_text()
    assert command("check", "mine.py:Resumable", "--only=pinned-order,pinned-resume")[0] == 0
    status, output = check_with('"position"', '"place"')
    assert (status, "FAILED pinned-resume" in output, "FAILED pinned-order" in output) == (1, True, False)
    status, output = check_with("Random(str(key))", "Random(str(key) + '!')")
    assert (status, "FAILED pinned-order" in output) == (1, True)


def test_a_pin_of_a_loader_with_no_state_passes_until_its_data_changes(command, project):
    project.write("mine.py", SOURCE)
    assert command("pin", "mine.py:plain")[0] == 0
    status, output = command("check", "mine.py:plain")
    assert status == 0, output
    project.write("mine.py", SOURCE.replace("N = 103", "N = 90"))
    done = project.samplercheck("check", "mine.py:plain", "--only=pinned-order")
    assert (done.returncode, "Its data has changed" in done.stdout) == (1, True), done.stdout


@pytest.mark.parametrize(
    "sample", sorted(Path(__file__).parent.glob("pins_format_*/*")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_released_pin_of_real_rows_still_compares(sample, project):
    project.write(f".samplercheck/pins/{sample.name}", sample.read_text())
    report = run(getattr(pipelines, sample.stem.partition(".")[2]), only="pinned-order,pinned-resume")
    has_state = '"states"' in sample.read_text()
    statuses = [result.status for result in report.subjects[0].results]
    assert statuses == ["passed", "passed" if has_state else "skipped"], report


NUMBERS = """
import torch
from torch.utils.data import DataLoader

def make_loader(seed):
    return DataLoader(range(40), 8, shuffle=True, generator=torch.Generator().manual_seed(seed))
"""


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("", "", 0, "2 passed"),
        ("(seed))", "(seed + 1))", 1, "FAILED pinned-order"),
        ("range(40)", "[f'row {at}' for at in range(40)]", 2, "samplercheck pin fixed"),
    ],
    ids=["same", "another order", "no row numbers"],
)
def test_a_pin_of_row_numbers_guards_a_loader_that_takes_no_size(command, project, old, new, status, words):
    pin = Path(__file__).with_name("sizeless_pin_format_1.json").read_text()
    project.write(".samplercheck/pins/fixed.make_loader.json", pin)
    project.write("fixed.py", NUMBERS.replace(old, new))
    ended, output = command("check", "fixed:make_loader", "--only=coverage,pinned-order")
    assert (ended, words in output) == (status, True), output


def test_a_users_invariant_judges_a_loader_of_row_numbers_that_takes_no_size(project):
    own = """
        from samplercheck.invariants import invariant

        @invariant("six-steps", why="the schedule has six")
        def six_steps(probe):
            probe.expect(probe.build().full_pass().count() == 6, "it has fewer")
    """
    project.write("fixed.py", NUMBERS + textwrap.dedent(own))
    project.imported = ("torch",)
    done = project.samplercheck("check", "fixed:make_loader", "--only=coverage,six-steps")
    assert (done.returncode, "FAILED six-steps" in done.stdout) == (1, True), done.stdout + done.stderr
