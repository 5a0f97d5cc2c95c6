"""The gate assumes little of its machine, and of the libraries beside it."""

import json
import os
import re
import sys
import tomllib
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
from cache import ROOT, Pin, installed
from outcomes import failed, results

from samplercheck.invariants import run
from samplercheck.invariants.cases import generated
from samplercheck.invariants.cases.case import Config
from samplercheck.invariants.probe import stopwatch
from samplercheck.invariants.runtime.torch_private import COLLECTIVE_OPERATORS
from samplercheck.invariants.scripts.frames import ONE_THREAD, in_a_child
from samplercheck.invariants.search import pool
from samplercheck.invariants.search.parent import plan

COLLECTIVES = """
import json
import torch, torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.nn.functional as differentiable

def into(call, w=1):
    out = torch.zeros(w, dtype=torch.long)
    call(out)
    return out

def objects(call, w=1):
    out = [None] * w
    call(out)
    return out

def kinds(w):
    x, many, group = torch.tensor([7]), torch.full((w,), 7), dist.group.WORLD
    return {
        "broadcast": lambda: dist.broadcast(x, 0) or x,
        "all_reduce": lambda: dist.all_reduce(x) or x,
        "reduce": lambda: dist.reduce(x, 0) or x,
        "all_gather": lambda: into(lambda out: dist.all_gather(list(out.split(1)), x), w),
        "all_gather_into_tensor": lambda: into(lambda out: dist.all_gather_into_tensor(out, x), w),
        "gather": lambda: into(lambda out: dist.gather(x, list(out.split(1))), w),
        "scatter": lambda: into(lambda out: dist.scatter(out, [x] * w)),
        "reduce_scatter": lambda: into(lambda out: dist.reduce_scatter(out, [x] * w)),
        "reduce_scatter_tensor": lambda: into(lambda out: dist.reduce_scatter_tensor(out, many)),
        "all_to_all": lambda: into(lambda out: dist.all_to_all(list(out.split(1)), [x] * w), w),
        "all_to_all_single": lambda: into(lambda out: dist.all_to_all_single(out, many), w),
        "broadcast_object_list": lambda: dist.broadcast_object_list(seeds := [7]) or seeds,
        "all_gather_object": lambda: objects(lambda out: dist.all_gather_object(out, 7), w),
        "gather_object": lambda: objects(lambda out: dist.gather_object(7, out), w),
        "scatter_object_list": lambda: objects(lambda out: dist.scatter_object_list(out, [7] * w)),
        "functional broadcast": lambda: functional.broadcast(x, 0, group),
        "functional all_reduce": lambda: functional.all_reduce(x, "sum", group),
        "functional all_gather": lambda: functional.all_gather_tensor(x, 0, group),
        "functional reduce_scatter": lambda: functional.reduce_scatter_tensor(many, "sum", 0, group),
        "functional all_to_all": lambda: functional.all_to_all_single(many, None, None, group),
        "functional, with autograd": lambda: functional.all_to_all_single_autograd(many, None, None, group),
        "an overload": lambda: torch.ops._c10d_functional.all_reduce.default(x, "sum", group.group_name),
        "differentiable": lambda: differentiable.all_gather(x),
        "in a subgroup": lambda: dist.broadcast(x, 0, dist.new_group()) or x,
        "in a gloo subgroup": lambda: dist.broadcast(x, 0, dist.new_group(backend="gloo")) or x,
    }

def between_two():
    x = torch.tensor([7])
    return {
        "send": lambda: dist.send(x, 1),
        "recv": lambda: dist.recv(x, 1),
        "recv from any": lambda: dist.recv(x),
        "isend": lambda: dist.isend(x, 1),
        "batch_isend_irecv": lambda: dist.batch_isend_irecv([dist.P2POp(dist.irecv, x, 1)]),
        "send_object_list": lambda: dist.send_object_list([7], 1),
        "recv_object_list": lambda: dist.recv_object_list([None], 1),
    }

from samplercheck.invariants.probe.collectives import NeedsRealRanks, join_group

def outcome(call):
    try:
        return str([int(each) for each in call()])
    except NeedsRealRanks:
        return "stopped"

join_group(0, 1)
alone = {name: outcome(kinds(1)[name]) for name in kinds(1)}
join_group(0, 2)
dist.barrier()
dist.monitored_barrier()
together = {name: outcome(call) for name, call in (kinds(2) | between_two()).items()}
print(json.dumps([alone, together, torch._C._dispatch_get_all_op_names()]))
"""


@pytest.mark.slow
def test_a_simulated_group_stops_every_collective_unless_it_has_one_rank(project):
    done = project.python(project.write("kinds.py", COLLECTIVES))
    assert done.returncode == 0, done.stderr
    alone, together, operators = json.loads(done.stdout)
    assert set(alone.values()) == {"[7]"}, alone
    assert set(together.values()) == {"stopped"}, together
    listed = {f"{space}::{name}" for space, names in COLLECTIVE_OPERATORS.items() for name in names}
    functional = {each for each in operators if each.startswith("_c10d_functional")}
    assert {each for each in functional - listed if "::_" not in each} == {"_c10d_functional::wait_tensor"}


CLUSTERED = """
import os, numpy as np
from sklearn.cluster import KMeans
from samplercheck.invariants import subject

def fit():
    KMeans(2, n_init=1, max_iter=2).fit(np.arange(2000.0).reshape(-1, 2))

fit()

@subject(assume=lambda case: case.n < 5)
def clustered(n):
    fit()
    return range(n)
"""
IN_A_SCRIPT = f"""
{os.linesep.join(ONE_THREAD)}
import multiprocessing
from contextlib import suppress
from clustered import fit
{in_a_child("fit()", "it hangs", 20, None, has_workers=False)}
"""


@pytest.mark.slow
def test_openmp_may_be_used_before_the_fork(project):
    folder = installed(Pin("scikit-learn==1.7.2", ("joblib==1.5.2", "threadpoolctl==3.6.0")))
    project.variables["PYTHONPATH"] += f"{os.pathsep}{folder}"
    project.variables["OMP_NUM_THREADS"] = "2"
    project.write("clustered.py", CLUSTERED)
    done = project.samplercheck("check", "clustered.py", "--only=completes", "--jobs=1")
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr
    assert project.python("-c", IN_A_SCRIPT).returncode == 0


def hide(monkeypatch, prefix):
    usual = Path.open

    def opened(path, *args, **kwargs):
        if str(path).startswith(prefix):
            raise FileNotFoundError(path)
        return usual(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", opened)


def sound(n):
    return range(n)


def dies(n):
    return os._exit(3) if n == 3 else range(n)


@pytest.mark.parametrize("missing", ["/proc/self/clear_refs", "/proc/"])
def test_a_sound_sampler_passes_without(missing, project, monkeypatch):
    hide(monkeypatch, missing)
    report = run(sound, only="completes,memory-growth", jobs=1)
    assert [each.status for each in results(report).values()] == ["passed", "passed"], report
    assert ("max-memory cannot stop" in str(report)) == (missing == "/proc/")


def test_a_death_is_seen_without_what_macos_lacks(project, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.delattr("fcntl.F_SETSIG", raising=False)
    monkeypatch.setattr(stopwatch, "_SCHEDULING", str(project.folder / "{}"))
    hide(monkeypatch, "/proc/")
    assert results(run(sound, only="completes", jobs=1))["completes"].status == "passed"
    assert failed(run(dies, only="completes", jobs=1)) == {"completes": "it ends its process, with status 3"}


def test_a_search_that_stalls_again_and_again_is_given_up(project, monkeypatch):
    def work(runner, *_):
        with open("attempts", "a") as attempts:
            attempts.write("x")
        runner.setup.journal.begin("completes", Config({"n": 3}), {"n": 3})  # a size that is then avoided
        os._exit(3)

    monkeypatch.setattr(plan, "Trials", work)
    assert run(sound, only="reproducible", jobs=1).exit_status == 1
    assert len(Path("attempts").read_text()) == 2 * (1 + plan.MOST_RETRIES)  # its search, and its try-out


def test_torchs_private_names_stand_in_one_light_module(project):
    private = re.compile(r"\btorch[\w.]*\._[a-zA-Z]|\b(c10d|dist|loaders)\._[a-zA-Z]")
    files = [each.name for each in (ROOT / "invariants").rglob("*.py") if private.search(each.read_text())]
    assert files == ["torch_private.py"]
    code = "import sys, samplercheck.invariants.runtime.torch_private; print(*sys.modules)"
    loaded = set(project.python("-c", code).stdout.split())
    assert "samplercheck" in loaded and not loaded & {"torch", "numpy", "hypothesis"}


AS_ON_WINDOWS = """
import os, signal, sys
import hypothesis, numpy  # they choose by the real platform
for name in ("fcntl", "resource", "termios", "pwd", "grp"):
    sys.modules[name] = None
for name in "fork register_at_fork waitid killpg setpgid setpgrp sched_getaffinity WNOHANG O_ASYNC".split():
    vars(os).pop(name, None)
for name in "SIGKILL SIGALRM SIGCHLD SIGPIPE SIGHUP pthread_sigmask alarm setitimer".split():
    delattr(signal, name)
from samplercheck.invariants.cli import main
main()
"""


@pytest.mark.parametrize("command", ["check", "fuzz"])
def test_windows_is_told_of_wsl_before_a_target_is_imported(project, command):
    project.write("unix.py", "import fcntl")
    done = project.python("-c", AS_ON_WINDOWS, command, "unix.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.endswith("on Windows, use WSL\n") and done.stderr.count("\n") == 1


@pytest.mark.parametrize("gone", ["nothing", "the collection", "the function", "the module"])
def test_a_private_name_of_hypothesis_that_has_gone_costs_a_note(gone, project, monkeypatch):
    providers = SimpleNamespace(_local_constants=set(), _get_local_constants=lambda: set())
    vars(providers).pop(
        {"the collection": "_local_constants", "the function": "_get_local_constants"}.get(gone), None
    )
    # Hypothesis itself keeps the real module, as a release that had renamed these would keep working.
    found = (lambda name: import_module(f"{name}_moved")) if gone == "the module" else lambda _: providers
    monkeypatch.setattr(generated, "import_module", found)
    report = run(sound, only="length", jobs=1)
    assert results(report)["length"].status == "passed"
    assert any("the same seed may give other cases" in note for note in report.notes) == (gone != "nothing")


OLDEST = Pin(
    "numpy==1.26.0",
    (
        "scipy==1.11.1",  # 1.11.0 was withdrawn
        "cloudpickle==3.0.0",
        "hypothesis==6.135.0",
        "attrs==22.2.0",
        "jinja2==3.1.0",
        "rich==13.0.0",
        "commonmark==0.9.1",
        "threadpoolctl==3.1.0",
    ),
)
ON_THE_OLDEST = """
import sys, numpy, pytest, scipy
from planted.many_passes import SquaresWeights
from planted.one_pass import CountsFromOne, Shuffled
from samplercheck.reference import ElasticSampler
from samplercheck.invariants import run
from samplercheck.invariants.reports.page import as_html
from samplercheck.invariants.reports.terminal import as_text

assert (numpy.__version__, scipy.__version__) == ("1.26.0", "1.11.1")
for fault, invariant in (CountsFromOne, "well-formed"), (SquaresWeights, "distribution"):
    report = run(fault, only=invariant, jobs=1)
    assert f"FAILED {invariant}" in as_text(report, {}) and invariant in as_html(report), report
report = run(Shuffled, jobs=1)
assert (report.exit_status, report.notes) == (0, []), report
huge = ElasticSampler(range(2**60 + 2), 1, 0, shuffle=False)
huge.load_state_dict(huge.state_dict() | {"position": 2**60})
assert list(iter(huge)) == [2**60, 2**60 + 1]
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="numpy 1.26 has no build for it")
def test_the_oldest_releases_find_faults_and_give_the_stored_orders(project):
    project.variables["PYTHONPATH"] += os.pathsep + str(installed(OLDEST))
    names = ("elastic_resuming", "resuming", "high_rows")
    tests = [ROOT / f"tests/reference/test_reference_{each}.py" for each in names]
    done = project.python("-c", ON_THE_OLDEST, *tests)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_oldest_releases_tested_are_the_floors():
    floors = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = (OLDEST.requirement, *OLDEST.imports)
    assert [
        each for each in floors if not any(pin.startswith(f"{each.replace('>=', '==')}.") for pin in pins)
    ] == []


@pytest.mark.parametrize(
    ("queued", "is_overdue"),
    [({0: 5}, True), ({0: 6, 1: 9, 2: 9}, True), ({0: 35}, False), ({0: 5, 1: 30}, False)],
)
def test_waiting_for_a_core_is_no_part_of_a_call(queued, is_overdue, monkeypatch):
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=lambda: 25))
    readings = iter([{0: 5}, queued])
    monkeypatch.setattr(pool, "queued_in_family", lambda _: next(readings))
    worker = pool._Worker(None, 0, SimpleNamespace(deadline=10), None, 0)
    assert [worker.is_overdue() for _ in range(3)] == [False, False, is_overdue]
