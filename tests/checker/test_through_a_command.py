"""`-- COMMAND`: the arguments come from the calls that the user's own test or script makes."""

import json
import re
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
PYTHON = sys.executable
ONLY = "--only=coverage,equal-steps"


@pytest.fixture
def script(project):
    """Writes the library and a script that uses it, and gives the end of a command line that runs that."""
    project.write("mylib.py", Path(__file__).with_name("libraries.py").read_text())

    def write(text):
        project.write("script.py", f"from mylib import *\n{text}")
        return "--", PYTHON, "script.py"

    return write


def written(project):
    files = (path for path in project.folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return "".join(path.read_text() for path in files if path.name not in ("mylib.py", "script.py"))


def test_a_test_file_gives_the_call_and_its_temporary_file(project, command):
    project.write(
        "mylib.py",
        """
        class Lines:
            def __init__(self, path, rank=0, world_size=1):
                if not path.exists():
                    raise ValueError("no such file")
                self.path, self.share = path, slice(rank, None, world_size + (world_size == 3))

            def __iter__(self):
                return iter(range(len(self.path.read_text()))[self.share])
        """,
    )
    project.write(
        "test_lines.py",
        """
        import pathlib, tempfile, pytest
        from mylib import Lines

        def test_a_missing_file():
            with pytest.raises(ValueError):
                Lines(pathlib.Path("missing"))

        def test_a_file():
            with tempfile.NamedTemporaryFile("w", prefix="zq81") as file:
                print("x" * 39, file=file, flush=True)
                assert len(list(Lines(pathlib.Path(file.name)))) == 40
        """,
    )
    pytest_command = PYTHON, "-m", "pytest", "-q", "--assert=plain", "-p", "no:hypothesispytest"
    status, output = command(
        "check", "mylib:Lines", "--only=coverage", "--json=r.json", "--", *pytest_command
    )
    assert status == 1, output
    assert "n=40 world_size=3" in output and "test_lines.py:12: path" in output
    assert "zq81" not in (project.folder / "r.json").read_text()


def test_with_no_target_each_own_sampler_is_checked(project, script, command):
    run = script("for _ in range(30): Recordings(Manifest(), 4), UnevenRanks(Manifest(), 4)")
    status, output = command("check", ONLY, "--json=r.json", *run)
    report = json.loads((project.folder / "r.json").read_text())
    assert status == 1, output
    assert [subject["name"] for subject in report["subjects"]] == ["mylib:Recordings", "mylib:UnevenRanks"]
    assert "zq81" not in written(project)


def test_a_declaration_holds_for_the_call(project, script, command):
    declared = "from mylib import *\nfrom samplercheck.invariants import subject\n"
    project.write("subjects.py", f"{declared}uneven = subject(UnevenRanks, equal_steps=False)")
    status, output = command("check", "subjects.py", ONLY, *script("UnevenRanks(Manifest(), 4)"))
    assert (status, "1 passed, 1 skipped" in output) == (0, True), output


def test_a_call_in_another_mode_is_checked_too_in_the_script_that_defines_the_class(project, command):
    project.write(
        "train.py",
        """
        class Sampler:
            def __init__(self, n, mode):
                self.rows = range(n - (mode == "fast"))

            def __iter__(self):
                return iter(self.rows)

        if __name__ == "__main__":
            Sampler(10, "careful"), Sampler(20, "careful"), Sampler(10, "fast")
        """,
    )
    status, output = command("check", "--only=coverage", "--", PYTHON, "train.py")
    assert status == 1
    assert "FAILED coverage  train:Sampler (call 2)" in output and "on 2 subjects" in output


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Recordings(Manifest(), 4); exit(3)", "the command failed, with status 3"),
        ("UnevenRanks(Manifest(), 4)", "the command never built mylib:Recordings"),
        ("Recordings(Manifest(0), 4)", "script.py:2 yields nothing"),
    ],
)
def test_a_command_that_gives_no_call_is_exit_2(script, command, text, cause):
    status, output = command("check", "mylib:Recordings", "--only=coverage", *script(text))
    assert (status, cause in output) == (2, True), output


def test_a_script_with_no_guard_runs_once_though_its_config_goes_to_another_interpreter(project, command):
    project.write(
        "mylib.py",
        """
        import random

        class Shuffled:
            def __init__(self, dataset, config):
                self.n, self.rng = len(dataset), random.Random(config.seed)

            def __iter__(self):
                return iter(self.rng.sample(range(self.n), self.n))
        """,
    )
    project.write(
        "train.py",
        """
        import dataclasses, mylib

        @dataclasses.dataclass
        class Config:
            seed: int = 0

        list(mylib.Shuffled(range(100), Config()))
        print("ran", file=open("runs.log", "a"))
        """,
    )
    status, output = command("check", "mylib:Shuffled", "--only=cross-process", "--", PYTHON, "train.py")
    assert (status, "1 passed" in output) == (0, True), output
    assert Path("runs.log").read_text() == "ran\n"


def test_a_command_that_is_missing_is_exit_2(script, command):
    assert "give a command after --" in command("check", "mylib:Recordings", "--")[1]
    status, output = command("check", "mylib:Recordings", "--", "./no-such-program")
    assert (status, "cannot be run" in output) == (2, True)


def test_a_pin_of_a_call_guards_its_order(project, script, command):
    run = script("Recordings(Manifest(), 4)")
    assert command("pin", "mylib:Recordings", *run)[0] == 0
    assert "zq81" not in written(project)
    library = project.folder / "mylib.py"
    library.write_text(library.read_text().replace("{self.seed} {self.epoch}", "{self.epoch}, {self.seed}"))
    status, output = command("check", "mylib:Recordings", "--only=pinned-order", *run)
    assert (status, "FAILED pinned-order" in output) == (1, True), output
    library.write_text(library.read_text().replace("batch_size", "rows_a_step"))
    output = command("check", "mylib:Recordings", "--only=pinned-order", *run)[1]
    assert "samplercheck pin mylib.py:Recordings -- COMMAND" in output


def test_a_case_that_fuzz_saves_holds_no_content_and_is_replayed(project, script, command):
    run = script("UnevenRanks(Manifest(), 4)")
    assert command("fuzz", "mylib:UnevenRanks", "--only=equal-steps", "--time=2", *run)[0] == 1
    (case,) = (project.folder / ".samplercheck").glob("*.json")
    assert "zq81" not in written(project)
    assert command("check", str(case), *run)[0] == 1


def test_init_writes_a_test_that_runs_the_command(project, script, command):
    status, output = command("init", *script("RanksShuffleApart(Manifest(), 4)"))
    assert status == 0, output
    project.write("pyproject.toml", '[tool.samplercheck]\nonly = ["coverage"]')
    done = project.python("-m", "pytest", "-q", "test_ranks_shuffle_apart_invariants.py")
    assert (done.returncode, "FAILED coverage" in done.stdout) == (1, True), done.stdout


ASKS_FOR_ITS_RANK = """
import torch.distributed as dist
from unittest.mock import patch

class Asks(Recordings):
    def __init__(self, manifest):
        super().__init__(manifest, 4, dist.get_rank(), dist.get_world_size())

if __name__ == "__main__":
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    with patch("torch.distributed.get_rank", return_value=1), patch.object(dist, "get_world_size", lambda: 2):
        Asks(Manifest())
    dist.barrier()
"""


def test_the_ranks_that_a_command_has_or_pretends_to_have_are_varied(script, command):
    status, output = command("check", ONLY, *script(ASKS_FOR_ITS_RANK))
    assert (status, "2 passed on 1 subject" in output) == (0, True), output


PREPARED = """
import random

class Late:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        {start}

    def attach(self, rows, skip=0):
        self.rows = list(range(skip, len(rows) - {lost}))
        self.reset()

    def reset(self):
        self.is_ready = True

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        {check}
        return iter(self.rng.sample(self.rows, len(self.rows)))
"""
UNPREPARED = {
    "empty": {"start": "self.rows = []", "check": ""},
    "crashes": {"start": "", "check": ""},
    "refuses": {"start": "self.is_ready = False", "check": "assert self.is_ready"},
}


@pytest.mark.parametrize("lost", [0, 1])
@pytest.mark.parametrize("unprepared", UNPREPARED)
def test_the_calls_that_prepare_a_sampler_are_made_in_each_case(project, command, unprepared, lost):
    project.write("late.py", PREPARED.format(lost=lost, **UNPREPARED[unprepared]))
    project.write("use.py", "from late import Late\nrows = Late(1)\nrows.attach(['zq81'] * 40)\nlist(rows)")
    status, output = command("check", "late:Late", "--only=completes,coverage", "--", PYTHON, "use.py")
    assert (status, output.count("FAILED coverage")) == (lost, lost), output
    assert "each case first calls attach, as" in output and "could not be checked" not in output
    for script in project.folder.glob(".samplercheck/*.py"):
        assert "zq81" not in script.read_text()
        assert "never drawn" in project.python(script).stderr


def test_a_call_that_leaves_the_sampler_as_it_is_is_not_made_again(project, command):
    saving = "\n    def save(self):\n        print(len(self), file=open('log', 'a'))\n"
    project.write("late.py", PREPARED.format(lost=0, **UNPREPARED["crashes"]) + saving)
    project.write(
        "use.py",
        """
        from late import Late

        def sample(raw):
            del raw
            yield from "ab"

        rows = Late(1)
        list(sample(0))
        rows.attach(range(40))
        rows.save()
        list(rows)
        """,
    )
    status, output = command("check", "late:Late", "--only=completes,coverage", "--", PYTHON, "use.py")
    assert (status, (project.folder / "log").read_text()) == (0, "40\n"), output


def test_a_method_may_take_what_the_constructor_left_at_its_default(project, command):
    source = PREPARED.format(lost=0, start="self.rows = rows", check="")
    project.write("late.py", source.replace("(self, seed)", "(self, seed, rows=None)"))
    project.write("use.py", "from late import Late\nrows = Late(1)\nrows.attach(range(40))\nlist(rows)")
    status, output = command("check", "late:Late", "--only=completes,coverage", "--", PYTHON, "use.py")
    assert (status, "each case first calls attach" in output) == (0, True), output


def test_a_sampler_that_one_method_prepares_twice_is_not_checked_by_halves(project, command):
    project.write("late.py", PREPARED.format(lost=0, **UNPREPARED["crashes"]))
    calls = "rows = Late(1)\nrows.attach(range(9))\nrows.attach(range(40))\nlist(rows)"
    project.write("use.py", f"from late import Late\n{calls}")
    status, output = command("check", "late:Late", "--only=completes", "--", PYTHON, "use.py")
    assert (status, "attach() at use.py:4" in output, "FAILED" in output) == (2, True, False), output


def test_a_sampler_that_crashes_and_is_never_prepared_is_a_finding(project, command):
    project.write("late.py", PREPARED.format(lost=0, **UNPREPARED["crashes"]))
    project.write("use.py", "from late import Late\nLate(1)")
    status, output = command("check", "late:Late", "--only=completes", "--", PYTHON, "use.py")
    assert (status, "FAILED completes" in output) == (1, True), output


def test_a_sampler_that_must_be_told_each_epoch_in_turn_is_not_accused(project, command):
    project.write(
        "turns.py",
        """
        import random

        class InTurn:
            def __init__(self, n, seed):
                self.n, self.seed, self.epoch, self.last = n, seed, None, None

            def begin(self, epoch):
                self.epoch = epoch

            def __iter__(self):
                assert self.epoch is not None and self.last in (None, self.epoch - 1)
                self.last = self.epoch
                return iter(random.Random(f"{self.seed} {self.epoch}").sample(range(self.n), self.n))
        """,
    )
    project.write("use.py", "from turns import InTurn\nrows = InTurn(40, 1)\nrows.begin(0)\nlist(rows)")
    only = "--only=completes,coverage,abandoned-pass,copies-independent"
    status, output = command("check", "turns:InTurn", "-v", only, "--", PYTHON, "use.py")
    assert (
        status == 0
        and "2 passed" in output
        and re.search(r"  coverage: \d+ cases, with up to [\d,]+ rows", output)
    ), output


def test_with_no_target_an_iterable_that_is_no_sampler_is_left_out(project, command):
    project.write(
        "mine.py",
        """
        class Tokens:
            def __init__(self, text):
                self.ids = [len(word) for word in text.split()]

            def __iter__(self):
                return iter(self.ids)

        class Order:
            def __init__(self, n):
                self.n = n

            def __iter__(self):
                return iter(range(self.n))
        """,
    )
    project.write("script.py", "from mine import *\nlist(Tokens('to be or not to be ' * 9)), list(Order(40))")
    status, output = command("check", "--only=coverage", "--", PYTHON, "script.py")
    assert (status, "mine:Order  1 passed" in output) == (0, True), output
    assert "does not look like a sampler" in output
