"""Real DataLoader workers that misbehave are findings, and leave no process and no shared memory."""

import json
import random
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from outcomes import results
from test_isolation import BLOCK_SIGNALS, left_behind

from samplercheck.invariants import run
from samplercheck.invariants.runtime.processes import starting_by
from samplercheck.invariants.runtime.workers import simulating_plain_loaders

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it reads /dev/shm")]

LOADER = """
import ctypes, multiprocessing, os, signal, time
from multiprocessing import shared_memory
import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info
from samplercheck.invariants import subject

def note(name):
    with open({ledger!r}, "a") as ledger:
        print(name.lstrip("/"), file=ledger)

class Rows(Dataset):
    def __init__(self, n):
        self.n, self.reads = n, multiprocessing.get_context("spawn").Value("i")
        self.block = shared_memory.SharedMemory(create=True, size=64)
        self.table = torch.arange(n).share_memory_()
        note(self.block.name)
        note("sem." + self.reads.get_lock()._semlock.name.lstrip("/"))
        if torch.multiprocessing.get_sharing_strategy() == "file_system":
            note(self.table.untyped_storage()._share_filename_cpu_()[1].decode())

    def __len__(self):
        return self.n

    def __getitem__(self, row):
        if get_worker_info() and row == 2:
            {misdeed}
        return self.table[row]

torch.multiprocessing.set_sharing_strategy({sharing!r})

@subject(params={{"num_workers": [1], "batch_size": [2]}}, assume=lambda case: case.n in {sizes})
def make_loader(n, batch_size, num_workers):
    return DataLoader(
        Rows(n), batch_size, num_workers=num_workers, persistent_workers=True,
        multiprocessing_context={context!r}
    )
"""
HANG = f"{BLOCK_SIGNALS}; ctypes.PyDLL(None).sleep(1000)"
MISDEEDS = {
    "hangs": (HANG, "it hangs"),
    "segfaults": ("ctypes.string_at(0)", "DataLoader worker"),
    "is killed": ("os.kill(os.getpid(), signal.SIGKILL)", "DataLoader worker"),
}


def write_loader(project, misdeed, context="fork", sharing="file_descriptor", sizes=(1, 3)):
    ledger = str(project.folder / "ledger")
    text = LOADER.format(misdeed=misdeed, context=context, sharing=sharing, sizes=sizes, ledger=ledger)
    project.write("train.py", text)
    project.imported = ("torch",)


def shared_memory_left(project):
    """Of what this loader made. Trackers unlink it just after its users have ended."""
    made = [Path("/dev/shm", name) for name in (project.folder / "ledger").read_text().split()]
    assert made
    for _ in range(200):
        if not (left := [each for each in made if each.exists()]):
            break
        time.sleep(0.05)
    return left


@pytest.mark.parametrize(("misdeed", "message"), MISDEEDS.values(), ids=MISDEEDS)
def test_a_workers_misdeed_is_a_finding(project, command, misdeed, message):
    write_loader(project, misdeed)
    status, output = command(
        "check", "train.py", "--only=completes", "--jobs=1", "--timeout=2", "--json=r.json"
    )
    assert status == 1, output
    ((finding,),) = [each["results"] for each in json.loads(Path("r.json").read_text())["subjects"]]
    assert (finding["invariant"], finding["case"]["n"]) == ("completes", 3)
    assert message in finding["message"]
    script = project.python(".samplercheck/make_loader-completes.py")
    assert (script.returncode, "\nAssertionError" in script.stderr) == (1, True), script.stderr
    assert not left_behind(project)
    assert not shared_memory_left(project)


DIES_UNWATCHED = """
import os, signal
from torch.utils.data import DataLoader

def sampler(n):
    unread = iter(DataLoader(range(9), num_workers=1))
    (worker,) = unread._workers
    os.kill(worker.pid, signal.SIGKILL)
    os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
    return range(n)
"""


def test_a_death_is_raised_only_in_the_loader_that_waits_for_it(project):
    project.write("train.py", DIES_UNWATCHED)
    report = run("train.py:sampler", only="completes", jobs=1, assume=lambda case: case.n < 3)
    assert results(report)["completes"].status == "passed", report


def test_a_worker_may_print(project, command):
    write_loader(project, "print('reading', flush=True)")
    status, output = command("check", "train.py", "--only=completes", "--jobs=1")
    assert (status, "1 passed" in output) == (0, True), output
    assert not left_behind(project)
    assert not shared_memory_left(project)


@pytest.mark.parametrize(
    ("sent", "context", "sharing", "hangs"),
    [
        (signal.SIGINT, "fork", "file_system", 2),  # the second is the shrinker's, a worker's worker
        (signal.SIGKILL, "spawn", "file_descriptor", 1),
    ],
)
def test_stopping_the_gate_while_a_worker_hangs(project, sent, context, sharing, hangs):
    write_loader(
        project, f"os.mkdir(f'hung-{{os.getpid()}}'); {HANG}", context, sharing, sizes=(1, *range(18, 33))
    )
    timeout = 2 if hangs > 1 else 100
    gate = project.start("check", "train.py", "--only=completes", "--jobs=1", f"--timeout={timeout}")
    while len(list(project.folder.glob("hung-*"))) < hangs:
        assert gate.poll() is None, gate.communicate()
        time.sleep(0.05)
    gate.send_signal(sent)
    assert "Traceback" not in gate.communicate()[0]
    assert not left_behind(project)
    assert not shared_memory_left(project)


IN_A_CYCLE = """
from torch.utils.data import DataLoader

def make_loader(n):
    loader = DataLoader(range(n), num_workers=4, persistent_workers=True)
    loader.owner = loader
    return loader
"""


def test_a_loader_that_only_the_collector_frees_does_not_hang(project):
    project.write("train.py", IN_A_CYCLE)
    report = run("train.py:make_loader", only="abandoned-pass", timeout=8, assume=lambda case: case.n == 5)
    assert [(each.invariant, each.status) for each in report.subjects[0].results] == [
        ("abandoned-pass", "passed")
    ]


NOT_FORKED = """
import multiprocessing
from torch.utils.data import IterableDataset, get_worker_info

multiprocessing.set_start_method("forkserver", force=True)

class Sound:
    def __init__(self, n):
        self.n, self.transform = n, int

    def __iter__(self):
        worker = get_worker_info()
        return map(self.transform, range(worker.id, self.n, worker.num_workers) if worker else range(self.n))

class HoldsALambda(Sound, IterableDataset):
    def __init__(self, n):
        self.n, self.transform = n, lambda row: row
"""


def test_where_workers_are_not_forked_a_stream_must_bear_pickling(project):
    project.write("train.py", NOT_FORKED)
    project.samplercheck("check", "train:Sound", "train:HoldsALambda", "--only=completes", "--json=r.json")
    sound, other = (each["results"][0] for each in json.loads(Path("r.json").read_text())["subjects"])
    assert (sound["status"], other["status"]) == ("passed", "failed")
    assert "pickle" in other["cause"]
    assert not left_behind(project)


ONLY_IN_REAL_WORKERS = """
import multiprocessing
from torch.utils.data import IterableDataset, get_worker_info

class Rows(IterableDataset):
    def __init__(self, n):
        self.n, self.epoch = n, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        if self.epoch and multiprocessing.current_process().daemon:
            multiprocessing.Process().start()
        worker = get_worker_info()
        return iter(range(worker.id, self.n, worker.num_workers) if worker else range(self.n))
"""


def test_real_workers_decide_a_case_that_passes_in_simulated_ones(project):
    project.write("train.py", ONLY_IN_REAL_WORKERS)
    result = results(run("train.py:Rows", only="completes", jobs=1))["completes"]
    assert (result.status, "daemonic" in result.message) == ("failed", True)


PLAIN_LOADER = """
import os, random
from torch.utils.data import DataLoader, get_worker_info

class Rows:
    def __init__(self, n):
        self.n = n

    def __len__(self):
        return self.n

    def __getitem__(self, row):
        worker = get_worker_info()
        if worker:
            open(f"by-{{os.getpid()}}", "w").close()
        return {}

def make_loader(n, batch_size, num_workers):
    return DataLoader(Rows(n), batch_size, num_workers=num_workers)
"""


@pytest.mark.whole_search
def test_a_plain_loader_starts_real_workers_for_its_first_cases_only(project):
    project.write("lib.py", PLAIN_LOADER.format("row"))
    assert run("lib:make_loader", only="coverage").counts == {"passed": 1}
    assert 12 <= len(list(project.folder.glob("by-*"))) <= 40  # its thirty cases would start 140


@pytest.mark.whole_search
def test_a_fault_of_few_cases_is_found_in_a_loaders_simulated_workers(project):
    project.write("lib.py", PLAIN_LOADER.format("0 if worker and worker.id == 3 and self.n % 2 else row"))
    found = results(run("lib:make_loader", only="coverage"))["coverage"]
    assert (found.status, found.case["num_workers"]) == ("failed", 4)


@pytest.mark.parametrize("options", [{"batch_size": 3, "shuffle": True}, {"batch_size": None}])
def test_simulated_workers_of_a_loader_give_what_real_ones_give(options):
    import torch
    from torch.utils.data import DataLoader, get_worker_info

    class Noisy(list):
        def __getitem__(self, row):
            self.n_read = getattr(self, "n_read", 0) + 1
            draws = random.randrange(99), np.random.randint(99), int(torch.randint(99, ()))
            return torch.tensor([row, get_worker_info().id, self.n_read, *draws])

    def two_epochs():
        torch.manual_seed(0)
        loader = DataLoader(Noisy(range(20)), num_workers=2, **options)
        return [batch.tolist() for _ in range(2) for batch in loader]

    with starting_by("fork"):
        real = two_epochs()
    with simulating_plain_loaders() as simulated:
        assert two_epochs() == real
    assert len(simulated) == 2
