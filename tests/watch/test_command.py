"""`samplercheck watch` as users run it. Most scripts here use `watched`, and so need no torch."""

import json
import re
import shutil
import signal
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from watched_frameworks import frameworks_path

from samplercheck import watched
from samplercheck.invariants.cli import exit_status

ROOT = Path(__file__).parents[2]
SAMPLE = Path(__file__).parent / "samples/trace_format_1.zip"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
LOOP = """
import random, sys
from samplercheck import watched

def batches(seed):
    rows = [f"private row {at}" for at in range(100)]
    random.Random(seed).shuffle(rows)
    yield from (rows[at : at + 10] for at in range(0, 100, 10))

for epoch in range(3):
    for batch in watched(batches(epoch if "--fixed" in sys.argv else 0)):
        pass
print("done", flush=True)
"""


@pytest.fixture
def sample(project):
    zipfile.ZipFile(SAMPLE).extractall(project.folder)


def judged(*arguments):
    status = exit_status(["watch", "--json", "report.json", *map(str, arguments)])
    return status, json.loads(Path("report.json").read_text())


def failed(report):
    results = (result for subject in report["subjects"] for result in subject["results"])
    return [each["invariant"] for each in results if each["status"] == "failed"]


def test_outside_watch_a_feed_is_given_back():
    assert watched(feed := [1, 2]) is feed


def test_every_report_shows_the_finding(sample, capsys):
    _, report = judged("--trace", "example", "--junit", "report.xml", "--html", "report.html")
    training, evaluation = report["subjects"]
    assert (training["role"], evaluation["role"]) == ("training", "evaluation")
    assert (
        training["figures"].items() >= {"rows": 1000, "seen": 1000, "repeated": 0, "steps": [16, 16]}.items()
    )
    assert training["contract"]["order"]["value"] == "shuffled"
    assert [each.get("type") for each in ElementTree.parse("report.xml").iter("failure")] == ["epochs"]
    assert Path("report.html").read_text().count("= epoch 0") == 4
    assert "FAILED epochs  examples/train.py:" in capsys.readouterr().out


def test_a_known_finding_passes(sample, project):
    project.write("pyproject.toml", '[tool.samplercheck.known."examples/train.py"]\nepochs = "meant"')
    assert judged("--trace", "example")[0] == 0


@pytest.mark.parametrize("damage", ["cut", "garbled", "foreign", "stopped", "subset"])
def test_what_is_whole_in_a_damaged_trace_is_judged(sample, damage):
    file = next(Path("example").glob("*.steps"))
    data = file.read_bytes()
    if damage in ("cut", "garbled"):
        file.write_bytes(data[:-700] + (bytes(700) if damage == "garbled" else b""))
    elif damage == "foreign":
        Path("example/other.steps").write_text("step 1")
    else:
        next(Path("example").glob("*.whole" if damage == "stopped" else "*.rows")).unlink()
    status, report = judged("--trace", "example")
    assert (status, failed(report), report["partial"]) == (1, ["epochs"], True)
    status, report = judged("--trace", "example", "--only", "coverage,equal-steps")
    assert status == 2
    assert re.search("torn|no recording|stopped early", report["errors"][0])


def test_a_run_that_is_still_going_raises_no_false_alarm_wherever_it_is_cut(sample):
    next(Path("example").glob("*.json")).write_text('{"format": 1, "status": null}')
    file = next(Path("example").glob("*.steps"))
    data = file.read_bytes()
    for length in range(0, len(data), len(data) // 12):
        file.write_bytes(data[:length])
        status, report = judged("--trace", "example")
        assert (status, failed(report)) == (1, ["epochs"]) or (status, failed(report)) == (2, []), length


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "give a command after --"),
        (["python", "train.py"], "the command comes after --"),
        (["--trace", "example", "--", "true"], "holds the trace of another run"),
        (["--trace", "."], "holds no trace"),
        (["--trace", "newer"], "has trace format 3"),
        (["--resumes", "nowhere", "--", "true"], "nowhere is no folder"),
        (["--only", "resume", "--", "true"], "--resumes DIR"),
        (["--only", "epoch", "--", "true"], "did you mean 'epochs'"),
        (["--batches", "0", "--", "true"], "must be 1 or more"),
        (["--", "no-such-program"], "cannot be run"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(sample, project, capsys, arguments, words):
    project.write("newer/launch-0-0.steps", "samplercheck trace 3\n")
    before = sorted(project.folder.rglob("*"))
    assert exit_status(["watch", *arguments]) == 2
    assert words in capsys.readouterr().err
    assert sorted(project.folder.rglob("*")) == before


def test_machines_share_a_folder_until_all_ranks_are_there(sample, capsys):
    next(Path("example").glob("*.json")).write_text('{"format": 1, "status": null}')
    assert exit_status(["watch", "--trace", "example", "--", "true"]) == 2
    assert "another run" in capsys.readouterr().err
    next(Path("example").glob("*.steps")).unlink()
    _, report = judged("--trace", "example", "--", "true")
    assert (failed(report), len(list(Path("example").glob("*.json")))) == (["epochs"], 2)
    assert "lacks some of the ranks" in report["errors"][0]


@pytest.mark.slow
def test_a_watched_loop_keeps_its_sitecustomize_and_leaves_no_secret(project, monkeypatch, capfd):
    project.write("own/sitecustomize.py", "print('own sitecustomize')")
    project.write("loop.py", LOOP)
    monkeypatch.setenv("PYTHONPATH", "own")
    monkeypatch.setenv("TOKEN", "private")
    status, report = judged("--trace", "kept", "--", sys.executable, "loop.py", "--json", "private")
    assert (status, failed(report)) == (1, ["epochs"])
    assert capfd.readouterr().out.startswith("own sitecustomize\ndone\n")
    assert not any(b"private" in each.read_bytes() for each in Path("kept").iterdir())
    assert judged("--", sys.executable, "loop.py", "--fixed")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("pass", "no feed was seen"),
        (LOOP + "sys.exit(3)", "failed with status 3"),
        ("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900))" + LOOP, "stopped early"),
    ],
    ids=["no feed", "failed", "full disk"],
)
def test_a_run_that_cannot_be_vouched_for_ends_with_status_2(project, script, words):
    done = project.samplercheck(
        "watch", "--", sys.executable, "-B", project.write("loop.py", script), "--fixed"
    )
    assert done.returncode == 2
    assert words in done.stdout
    assert script == "pass" or done.stdout.startswith("done\n")


HANGS = """
import time, torch, torch.distributed as dist
from torch.utils.data import DataLoader

dist.init_process_group("gloo")
weight = torch.ones(1, requires_grad=True)
for step, x in enumerate(DataLoader(torch.rand(40 + 4 * dist.get_rank(), 4), 4)):
    (weight * x).sum().backward()
    if step == 10:
        print("waiting", flush=True)
    dist.all_reduce(weight.grad)
print("waiting", flush=True)
time.sleep(600)
"""


@pytest.mark.slow
def test_a_run_that_hangs_and_is_interrupted_gets_its_finding(project):
    with project.start("watch", "--", *TORCHRUN, project.write("hangs.py", HANGS)) as process:
        output = ""
        while output.count("waiting") < 2 and process.poll() is None:
            output += process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        output += process.communicate()[0]
    assert process.returncode == 1
    assert "the ranks take [10, 11] steps" in output


@pytest.mark.slow
def test_the_readme_shows_what_its_example_gives(project):
    shutil.copytree(ROOT / "examples", "examples")
    page = (ROOT / "README.md").read_text("utf-8")
    shown = re.search(r"```text\n(.*?)```", page, re.DOTALL)[1]
    done = project.samplercheck("watch", "--", *TORCHRUN, "examples/train.py")
    assert done.returncode == 1
    assert re.search(".*".join(map(re.escape, shown.split("…"))), done.stdout, re.DOTALL), done.stdout


OWN_LAUNCHER = """
import lightning, torch
from torch.utils.data import DataLoader
from toys import Jitter, Net, Points

class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Net()

    def training_step(self, batch):
        return self.net(**batch)["loss"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

if __name__ == "__main__":
    trainer = lightning.Trainer(accelerator="cpu", devices=2, max_epochs=1, barebones=True)
    trainer.fit(Module(), DataLoader(Points(transform=Jitter()), 8, shuffle=True))
"""
SPAWNED = """
from torch.utils.data import DataLoader
from toys import Net, Points, Stream

if __name__ == "__main__":
    stream = Stream(Points(), by_worker=False)
    for batch in DataLoader(stream, 8, num_workers=2, multiprocessing_context="spawn"):
        Net()(**batch)["loss"].backward()
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "finding"),
    [(OWN_LAUNCHER, "independent-draws"), (SPAWNED, "coverage")],
    ids=["lightning", "spawn"],
)
def test_the_recorder_reaches_processes_that_the_script_starts(project, monkeypatch, script, finding):
    monkeypatch.setenv("PYTHONPATH", f"{Path(__file__).parent / 'scenarios'}:{frameworks_path()[0]}")
    status, report = judged("--", sys.executable, project.write("script.py", script))
    assert (status, failed(report), report["errors"]) == (1, [finding], [])


SPAWNS_RANKS = """
import os, torch, torch.distributed as dist
from torch.utils.data import DataLoader

def train(rank):
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.BatchNorm1d(2))
    for rows in DataLoader(torch.arange(40.0 + 8 * rank).view(-1, 2) + 100 * rank, 4):
        model(rows).sum().backward()
    os._exit(0)

if __name__ == "__main__":
    torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
"""


def test_a_spawned_rank_that_dies_in_a_collective_has_not_agreed_to_stop(project, command):
    project.write("train.py", SPAWNS_RANKS)
    status, output = command("watch", "--only=equal-steps", "--", sys.executable, "train.py")
    assert (status, "the ranks take [5, 6] steps" in output) == (1, True), output
