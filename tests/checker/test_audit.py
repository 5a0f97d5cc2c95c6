"""`samplercheck audit`, against a few lines of numpy and against faults that are known to be there."""

import json
import random
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from audited import Dealer
from scipy.stats import spearmanr
from scripts import assert_short_and_plain

from samplercheck.invariants import CannotCheck, run
from samplercheck.invariants.loops.audit import ranks
from samplercheck.invariants.loops.audit.inputs import value_of
from samplercheck.invariants.reports import audit_figures

LENGTHS = np.random.default_rng(0).integers(1, 300, 6001)
DEALER = ["audited:Dealer", "lengths=@lengths.npy", "batch_size=8", "world_size=3"]


@pytest.fixture
def audit(project, command):
    np.save("lengths.npy", LENGTHS)

    def ran(target, *settings):
        flags = [each if each.startswith("--") else f"--set={each}" for each in settings]
        status, output = command("audit", target, "--jobs=1", "--json=audit.json", *flags)
        return status, json.loads(Path("audit.json").read_text())["subjects"][0] if status < 2 else output

    return ran


@pytest.mark.parametrize("fault", ["", "own seeds"])
def test_the_figures_are_those_of_numpy(audit, project, monkeypatch, fault):
    monkeypatch.setattr(ranks, "ROWS_IN_A_CHUNK", 300)
    monkeypatch.setattr(audit_figures, "BLOCK", 700)
    labels = np.random.default_rng(1).choice(["cat", "<script>dog</script>"], len(LENGTHS), p=[0.8, 0.2])
    project.write("labels.json", json.dumps(labels.tolist()))
    status, subject = audit(*DEALER, "labels=@labels.json", f"fault={fault!r}", "--html=audit.html")
    samplers = [Dealer(LENGTHS, 8, rank, 3, fault=fault) for rank in range(3)]
    first = [list(each) for each in samplers]
    rows = np.concatenate([batch for batches in first for batch in batches])
    padded = np.array([[LENGTHS[batch].max() * len(batch) for batch in batches] for batches in first])
    figures = subject["figures"]
    assert status == bool(fault)
    assert figures.pop("shares") == {
        name: pytest.approx({"data": np.mean(labels == name), "draws": np.mean(labels[rows] == name)})
        for name in set(labels.tolist())
    }
    for each in samplers:
        each.set_epoch(1)
    mates, later = (_mates(epoch) for epoch in (first, samplers))
    assert figures == pytest.approx(
        {
            "rows": len(LENGTHS),
            "yielded": len(rows),
            "lost": len(LENGTHS) - len(set(rows)),
            "repeated": len(rows) - len(set(rows)),
            "min_steps": padded.shape[1],
            "max_steps": padded.shape[1],
            "padding": 1 - LENGTHS[rows].sum() / padded.sum(),
            "straggling": np.mean(padded.max(0) / padded.mean(0)),
            "order_correlation": spearmanr(np.tile(np.arange(len(rows) // 3), 3), rows).statistic,
            "same_batch_again": len(mates & later) / len(mates),
        }
    )
    page = Path("audit.html").read_text()
    assert ("&lt;script&gt;dog" in page, "<script" in page, "src=" in page) == (True, False, False)
    assert page.count("<svg") == 3


def _mates(passes):
    """A row that is drawn again counts in its last batch."""
    batches = [batch for step in zip(*passes, strict=True) for batch in step]
    last = {row: at for at, batch in enumerate(batches) for row in batch}
    kept = (sorted({row for row in batch if last[row] == at}) for at, batch in enumerate(batches))
    return {pair for batch in kept for pair in combinations(batch, 2)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "invariant", "words"),
    [
        ([*DEALER, "fault='own seeds'"], "coverage", "of 6,001 rows"),
        ([*DEALER, "fault='length'"], "length", "len() is 252, but a pass yields 251"),
        ([*DEALER, "fault='stray'"], "well-formed", "on rank 1, row 6001"),
        ([*DEALER, "fault='large'"], "well-formed", "a batch has 9 rows"),
        ([*DEALER, "fault='crash'"], "completes", "IndexError"),
        (
            ["audited:Budget", DEALER[1], "max_tokens=900", "overfills=True"],
            "batch-composition",
            "budget of 900",
        ),
        ([*DEALER, "fault='one order'"], "epochs", "epochs 0 and 1 have one order"),
        (
            ["audited:Draws", "weights=@lengths.npy", "world_size=8"],
            "independent-draws",
            "ranks 0 and 1 both",
        ),
        (["audited:SameLength", *DEALER[1:]], "coverage", "of 6,001 rows"),
        (["audited:Evens", "dataset=@audited:TABLE"], "coverage", "25 of 50 rows never drawn"),
    ],
)
def test_a_fault_is_named_and_its_script_loads_the_same_values(audit, project, settings, invariant, words):
    status, subject = audit(*settings)
    result = next(each for each in subject["results"] if each["invariant"] == invariant)
    assert (status, result["status"]) == (1, "failed")
    assert words in result["message"]
    assert_short_and_plain(result["reproducer"])
    done = project.python(
        project.write("script.py", result["reproducer"]), PYTHONPATH=str(Path(__file__).parent)
    )
    assert "\nAssertionError" in done.stderr, done.stderr


def test_single_rows_are_cut_into_batches_as_a_loader_would(audit):
    status, subject = audit("samplercheck.reference:ElasticSampler", *DEALER[1:], "drop_last=True")
    assert (status, subject["figures"]["lost"], subject["figures"]["max_steps"]) == (0, 1, 250)


@pytest.mark.parametrize(
    "text",
    [
        "3\n10\n7\n",
        "length\n3\n10\n7",
        "\ufeff3\r\n10\r\n\r\n7\r\n\r\n",
        '\ufeff"Token count"\r\n3.0\r\n 1e1 \r\n"7",\r\n',
        "\n# lengths\n3.000000e+00\n10\n7\n",
    ],
)
def test_a_file_is_read_as_people_save_it(project, text):
    Path("values.csv").write_bytes(text.encode())
    assert repr(value_of("lengths", "@values.csv", "lengths").value) == "[3, 10, 7]"


@pytest.mark.parametrize(
    ("role", "text", "words"),
    [
        ("lengths", "length\n3\n\nten\n", "line 4: 'ten' is not a number"),
        ("lengths", '3\n""\n4\n', "line 2 has no value"),
        ("lengths", "nan\n3\n", "line 1"),
        ("lengths", "3\n1,024\n", "line 2 holds 2 values"),
        ("lengths", "0\n3\n", "line 1: 0 may be a header"),
        ("lengths", "3\n-1\n", r"lengths\[1\] is -1"),
        ("lengths", "\n", "holds no values"),
        ("labels", "animal\ncat\ncat\n", "line 1: 'animal' may be a header"),
    ],
)
def test_a_file_that_cannot_be_read_gives_the_cause(project, role, text, words):
    project.write("values.txt", text)
    with pytest.raises(CannotCheck, match=words):
        value_of(role, "@values.txt", role)


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_npy_file_is_never_unpickled(audit):
    np.save("lengths.npy", np.array([Touches()]))
    status, output = audit(*DEALER)
    assert (status, "never unpickled" in output, Path("unpickled").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["lengths=@lenghts.npy"], "there is no file lenghts.npy; did you mean 'lengths.npy'?"),
        ([*DEALER[1:], "labels=[0, 1]"], "lengths gives 6,001, labels gives 2"),
        (["batchsize=3"], "unknown parameter of Dealer 'batchsize'; did you mean 'batch_size'?"),
        (DEALER[1:2], "it needs batch_size"),
        (["world_size=1000000000"], "world_size is 1,000,000,000, and an audit takes up to 131,072"),
        (["--epochs=1000000000"], "--epochs is 1,000,000,000, and an audit takes up to"),
        (["n=1000000000000"], "n is 1,000,000,000,000, and an audit takes up to"),
        (["rank=1"], "every rank is run"),
        (["world_size=0"], "world_size must be a whole number above 0"),
        (["lengths=lengths.npy"], "for a file, write @lengths.npy"),
        (["lengths=@audited:NOTHING"], "has no attribute 'NOTHING'"),
    ],
)
def test_bad_input_is_status_2_with_its_cause(audit, settings, words):
    status, output = audit("audited:Dealer", *settings)
    assert (status, words in output) == (2, True), output


def test_real_data_under_params_points_to_audit(project):
    with pytest.raises(CannotCheck, match=r"1,300,000 values.*samplercheck audit TARGET --set lengths=@FILE"):
        run(Dealer, params={"lengths": [np.ones(1_300_000, int)], "world_size": [64]})


@pytest.mark.slow
def test_a_long_list_under_params_stays_out_of_the_script(project):
    text = """
    from audited import Budget
    from samplercheck.invariants import subject

    long = subject(Budget, params={"lengths": [[7] * 15_000], "max_tokens": [900], "overfills": [True]})
    """
    (result,) = run(project.write("long_lists.py", text), only="batch-composition").subjects[0].results
    assert (result.status, len(result.reproducer) < 12_000) == ("failed", True)
    done = project.python(
        project.write("script.py", result.reproducer), PYTHONPATH=str(Path(__file__).parent)
    )
    assert "\nAssertionError" in done.stderr, done.stderr


def test_small_cases_that_are_all_refused_do_not_fail_an_audit(audit, project):
    text = """
    def only_large(n, rank, world_size):
        if world_size > 1 and n < 50_000:
            raise ValueError("too few rows to share")
        return range(rank, n, world_size)
    """
    project.write("mine.py", text)
    status, subject = audit("mine:only_large", "n=50000", "world_size=2")
    assert status == 0, subject
    status, output = audit("mine:only_large", "n=500", "world_size=2")
    assert (status, "it refuses this configuration" in output) == (2, True), output


@pytest.mark.parametrize("sorts_first", [False, True])
def test_a_dropped_tail_must_have_other_rows_in_each_epoch_of_the_real_data(audit, project, sorts_first):
    text = (Path(__file__).parents[2] / "examples/length_buckets.py").read_text("utf-8")
    text = text.replace("// 64", "// 1024")  # so that no generated length is beyond the first bucket
    if not sorts_first:
        text = text.replace(
            "(len(self.lengths))", "(len(self.lengths))[: len(self) * self.batch_size * self.world_size]"
        )
    project.write("wide_buckets.py", text)
    np.save("lengths.npy", np.random.default_rng(0).lognormal(8, 0.8, 6001).astype(int))
    status, subject = audit("wide_buckets:Buckets", "lengths=@lengths.npy", "batch_size=32", "world_size=4")
    assert (status, subject["figures"]["lost"]) == (sorts_first, 113)
    assert ("cut after a sort" in json.dumps(subject["results"])) == sorts_first


def test_a_batch_that_is_dropped_twice_by_chance_is_no_tail_that_stays(audit, project):
    text = """
    import random

    class DropsABatch:
        def __init__(self, n, batch_size, rank, world_size):
            self.batches = [list(range(n))[at : at + batch_size] for at in range(0, n, batch_size)]
            self.rank, self.world_size, self.epoch = rank, world_size, 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __len__(self):
            return len(self.batches) // self.world_size

        def __iter__(self):
            batches = random.Random(SEED + self.epoch).sample(self.batches, len(self.batches))
            return iter(batches[self.rank : len(self) * self.world_size : self.world_size])
    """
    lasts = [random.Random(seed).sample(range(41), 41)[-1] for seed in range(1000)]
    seed = next(seed for seed in range(998) if lasts[seed] == lasts[seed + 1] != lasts[seed + 2])
    project.write("drops.py", text.replace("SEED", str(seed)))
    status, subject = audit("drops:DropsABatch", "n=328", "batch_size=8", "world_size=2")
    assert (status, subject["figures"]["lost"]) == (0, 8)
    assert "the same rows in 2 epochs" in str(subject["notes"])
