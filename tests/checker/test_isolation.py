"""Nothing that a sampler does can hang the gate, end it or turn it green."""

import json
import signal
import time

import psutil
import pytest

pytestmark = pytest.mark.slow

SAMPLERS = """
import ctypes, itertools, os, signal, sys

class Sound:
    def __init__(self, n):
        self.n = n

    def __len__(self):
        return self.n

    def __iter__(self):
        yield from range(self.n)

class Wild(Sound):
    def __iter__(self):
        if self.n == 3:
            {}
        yield from range(self.n)
"""
BLOCK_SIGNALS = "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())"
LIMITS = ("--timeout=1", "--max-items=5000", "--max-memory=200")
MISDEEDS = {
    "spins": ("all(itertools.repeat(1))", "it hangs"),
    "hangs natively": (f"{BLOCK_SIGNALS}; ctypes.PyDLL(None).sleep(1000)", "it hangs"),
    "never stops": ("yield from itertools.repeat(0)", "still going after 5,000 items"),
    "eats memory": ("[bytearray(10**7) for _ in range(100)]", "more than 200 MB"),
    "segfaults": ("ctypes.string_at(0)", "signal 11"),
    "sys.exit": ("sys.exit(0)", "SystemExit"),
    "os._exit": ("os._exit(0)", "with status 0"),
    "interrupts": ("raise KeyboardInterrupt", "KeyboardInterrupt"),
    "floods": ("any(print('flood' * 1000) for _ in itertools.count())", "it hangs"),
}


def processes_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(folder)]


def left_behind(project):
    others = [each for each in processes_in(project.folder) if each != psutil.Process()]
    return [each for each in psutil.wait_procs(others, timeout=10)[1] if each.status() != "zombie"]


@pytest.mark.parametrize(("misdeed", "message"), MISDEEDS.values(), ids=MISDEEDS)
def test_a_misdeed_is_a_finding_and_other_subjects_still_run(project, misdeed, message):
    project.write("wild.py", SAMPLERS.format(misdeed))
    done = project.samplercheck("check", "wild", "--only=completes,length", "--json=r.json", *LIMITS)
    assert done.returncode == 1, done.stdout + done.stderr
    assert len(done.stdout + done.stderr) < 5000
    sound, wild = json.loads((project.folder / "r.json").read_text())["subjects"]
    assert [each["status"] for each in sound["results"]] == ["passed", "passed"]
    (finding,) = [each for each in wild["results"] if each["status"] == "failed"]
    assert (finding["invariant"], finding["case"]) == ("completes", {"n": 3})
    assert message in finding["message"]
    assert not left_behind(project)

    assert project.python(".samplercheck/Wild-completes.py").returncode == 1
    project.write("wild.py", SAMPLERS.format("pass"))
    assert project.python(".samplercheck/Wild-completes.py").returncode == 0


def test_a_death_is_reported_whatever_was_asked_for(project):
    project.write("wild.py", SAMPLERS.format("os._exit(0)"))
    assert "FAILED completes" in project.samplercheck("check", "wild:Wild", "--only=length").stdout


@pytest.mark.parametrize("line", ["os._exit(0)", "sys.exit(0)"])
def test_exiting_on_import_is_not_green(project, line):
    project.write("wild.py", SAMPLERS.format("pass") + line)
    done = project.samplercheck("check", "wild")
    assert done.returncode == 2
    assert "does not import" in done.stderr


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_gate_leaves_no_process_and_no_half_written_file(project, sent):
    project.write("wild.py", SAMPLERS.format(f"os.mkdir('hung'); {MISDEEDS['hangs natively'][0]}"))
    gate = project.start("check", "wild:Wild", "--only=length", "--timeout=100", "--json=r.json")
    while not (project.folder / "hung").exists():
        assert gate.poll() is None
        time.sleep(0.05)
    gate.send_signal(sent)
    output, _ = gate.communicate()
    assert gate.returncode == (-sent if sent == signal.SIGKILL else 130)
    assert "Traceback" not in output
    assert not left_behind(project)
    assert {each.name for each in project.folder.iterdir()} <= {"wild.py", "hung", "__pycache__", "r.json"}


RANKED = """
import os, time
import torch, torch.distributed as dist
from samplercheck.invariants import subject

@subject(process_group=True, coverage="exact", assume=lambda case: case.world_size < 3)
class Broadcasts:
    def __init__(self, n):
        self.n, self.rank, self.world = n, dist.get_rank(), dist.get_world_size()

    def __iter__(self):
        seed = torch.randint(2**31, ())
        {}
        order = torch.randperm(self.n, generator=torch.Generator().manual_seed(int(seed)))
        return iter(order[self.rank :: self.world].tolist())
"""
REAL_RANK_1 = "dist.get_backend() == 'gloo' and self.rank == 1"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("pass", 1, "FAILED coverage"),
        (f"os._exit(0) if {REAL_RANK_1} else dist.broadcast(seed, 0)", 1, "rank 1 failed: its process ended"),
        (f"time.sleep(1000) if {REAL_RANK_1} else dist.broadcast(seed, 0)", 1, "it hangs"),
    ],
    ids=["does not", "a rank dies", "a rank hangs"],
)
def test_real_ranks(project, line, status, message):
    project.write("ranked.py", RANKED.format(line))
    project.imported = ("torch",)
    done = project.samplercheck("check", "ranked", "--processes", "--only=completes,coverage", "--timeout=3")
    assert (done.returncode, message in done.stdout) == (status, True), done.stdout + done.stderr
    assert not left_behind(project)


HANGS_ELSEWHERE = """
import os, time
import torch

def rows(n):
    if os.environ.get("PYTHONHASHSEED") == "1":
        os.makedirs(f"ran-in-{os.getpid()}", exist_ok=True)
        time.sleep(1000)
    return range(n)
"""


def test_the_interpreter_that_starts_with_torch_is_used_and_ends_with_the_gate(project):
    project.write("lib.py", HANGS_ELSEWHERE)
    gate = project.start("check", "lib:rows", "--jobs=2")
    while not (ran := list(project.folder.glob("ran-in-*"))):
        assert gate.poll() is None, gate.communicate()
        time.sleep(0.05)
    interpreter = psutil.Process(int(ran[0].name.removeprefix("ran-in-")))
    template = interpreter.parents()[1]
    assert (template.ppid(), template.cmdline()) == (gate.pid, interpreter.cmdline())  # and no worker's
    gate.kill()
    gate.communicate()
    assert not left_behind(project)


SHARES_TORCH = """
import os, psutil, torch
from samplercheck.invariants import subject

def note():
    if os.environ.get("PYTHONHASHSEED") == "1":
        os.makedirs(f"template-{psutil.Process().parents()[1].pid}/{os.getpid()}", exist_ok=True)

@subject()
def one(n):
    return note() or range(n)

@subject()
def other(n):
    return note() or range(n)
"""


def test_subjects_share_the_import_of_torch_and_not_an_interpreter(project):
    project.write("lib.py", SHARES_TORCH)
    done = project.samplercheck("check", "lib", "--jobs=2")
    assert done.returncode == 0, done.stdout + done.stderr
    (template,) = project.folder.glob("template-*")
    assert len(list(template.iterdir())) == 2
    assert not left_behind(project)


def test_a_hang_that_a_plain_pass_does_not_meet_says_whose_calls_cause_it(project):
    text = """
    import threading

    class Locks:
        def __init__(self, n):
            self.n, self.lock = n, threading.Lock()

        def __iter__(self):
            self.lock.acquire()
            yield from range(self.n)
            self.lock.release()
    """
    done = project.samplercheck("check", project.write("locks.py", text), "--only=abandoned-pass", *LIMITS)
    assert "a plain pass runs through, and the calls of abandoned-pass do not" in done.stdout, done.stdout
    assert "FAILED abandoned-pass" in done.stdout and "FAILED completes" not in done.stdout


def test_the_script_of_a_hang_defines_the_function_that_an_invariant_calls(project):
    text = """
    import time

    from samplercheck.invariants import invariant

    class Sleeps(list):
        def __init__(self, n):
            super().__init__(range(n))

        def __iter__(self):
            return super().__iter__()

        def peek(self):
            time.sleep(1000)

    def peek(sampler):
        return sampler.peek()

    @invariant("peeks")
    def peeks(probe):
        "It can peek."
        probe.call(peek, probe.build().name)
    """
    project.write("sleeps.py", text)
    done = project.samplercheck("check", "sleeps.py:Sleeps", "--only=peeks", *LIMITS)
    assert "it hangs" in done.stdout, done.stdout
    (script,) = (project.folder / ".samplercheck").glob("*.py")
    assert "def peek(sampler):" in script.read_text()


def test_a_hang_in_many_cases_hides_no_other_fault(project):
    text = """
    class Spins:
        def __init__(self, n, is_even=False):
            self.n, self.is_even = n, is_even

        def __len__(self):
            return self.n - (self.n > 12)

        def __iter__(self):
            while self.is_even and 1 < self.n < 12:
                pass
            return iter(range(self.n))
    """
    done = project.samplercheck("check", project.write("spins.py", text), "--only=completes,length", *LIMITS)
    assert "FAILED completes" in done.stdout and "FAILED length" in done.stdout, done.stdout


def test_a_hang_in_the_first_runs_of_a_real_call_hides_no_other_fault(project):
    text = """
    from samplercheck.invariants import subject

    class Spins:
        def __init__(self, table, batch_size, shuffle=False):
            self.rows, self.batch_size = table["rows"], batch_size

        def __len__(self):
            return len(self.rows) + 1

        def __iter__(self):
            while self.batch_size < 8:
                pass
            return iter(self.rows)

    called = subject(Spins, example=lambda: Spins({"rows": list(range(40))}, 8))
    """
    project.write("spins.py", text)
    done = project.samplercheck("check", "spins:called", "--only=completes,length", *LIMITS)
    assert "FAILED completes" in done.stdout and "FAILED length" in done.stdout, done.stdout
