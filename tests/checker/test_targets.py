"""What users type, and what they are told when it is wrong."""

import json
import shutil
from pathlib import Path

import pytest

from samplercheck.invariants.scenarios.registry import INVARIANTS

SAMPLERS = """
class BaseSampler:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        raise NotImplementedError

class InOrder(BaseSampler):
    def __iter__(self):
        return iter(range(self.n))

    def __len__(self):
        return self.n

class Long(InOrder):
    def __len__(self):
        return self.n + 1

class _Bucketed(InOrder):
    def __init__(self, n, boundaries):
        super().__init__(n + 0 * boundaries[0])

class _Refusing(InOrder):
    def __init__(self, n):
        raise ValueError("never happy")

instance = InOrder(3)
"""


@pytest.fixture(autouse=True)
def library(project):
    project.write("mylib.py", SAMPLERS)
    project.write("broken.py", "import nothing_like_it")


def statuses(path="r.json"):
    subjects = json.loads(Path(path).read_text())["subjects"]
    return {each["name"]: [result["status"] for result in each["results"]] for each in subjects}


@pytest.mark.parametrize("target", ["mylib:Long", "mylib.py:Long", "./mylib.py::Long", "mylib.Long"])
def test_ways_to_name_a_class(command, target):
    assert command("check", target, "--only", "Length")[0] == 1


@pytest.mark.slow
def test_a_module_gives_its_public_samplers_without_the_base_class(command):
    command("check", "mylib", "--only=length", "--json=r.json")
    assert statuses() == {"mylib:InOrder": ["passed"], "mylib:Long": ["failed"]}


def test_a_file_with_subjects_gives_only_those(project, command):
    project.write("sub/sibling.py", "from mylib import *")
    text = "from sibling import *\nfrom samplercheck.invariants import subject\nmine = subject(InOrder)"
    project.write("sub/subjects.py", text)
    assert command("check", "sub/subjects.py", "--only=No_Aliasing", "--json=r.json")[0] == 0
    assert statuses() == {"sub/subjects.py:mine": ["passed"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check", "no target"),
        ("chekc mylib", "did you mean 'check'?"),
        ("check mylbi", "did you mean 'mylib'?"),
        ("check mylbi.py", "did you mean 'mylib.py'?"),
        ("check mylib:InOder", "did you mean 'InOrder'?"),
        ("check mylib:Unlike", "choose from: BaseSampler, InOrder, Long"),
        ("check nothing.json", "no saved case at nothing.json"),
        ("check out/nothing.json", "out/nothing.json cannot be read: No such file"),
        ("check broken", "No module named 'nothing_like_it'"),
        ("check mylib:instance", "give its class"),
        ("check mylib:_Bucketed", 'params={"boundaries": [...]}'),
        ("check mylib:_Refusing", "refuses every configuration, most often with: ValueError: never happy"),
        ("check mylib:InOrder --only=lenght", "did you mean 'length'?"),
        ("check mylib:InOrder --only=resume", "nothing applied"),
        ("check mylib:InOrder --procesess", "did you mean '--processes'?"),
        ("check mylib:InOrder --jobs=0", "jobs must be a whole number from 1"),
        ("check mylib:InOrder --timeout=nan", "timeout must be a number of seconds"),
        ("fuzz mylib:InOrder --time=-1", "time must be a number of seconds"),
    ],
)
def test_a_check_that_cannot_be_made_is_status_2(command, arguments, message):
    status, output = command(*arguments.split())
    assert (status, message in output, "Traceback" in output) == (2, True, False), output


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('tragets = ["mylib"]', "did you mean 'targets'?"),
        ('targets = ["mylib"]\nknown = { lenght = "soon" }', "did you mean 'length'?"),
        ('targets = ["mylib"]\nknown.Lnog = { length = "soon" }', "did you mean 'mylib:Long'?"),
        ('targets = ["mylib"]\nknown = { length = "" }', "needs a reason"),
        ('targets = ["mylib"]\nknown = ["length"]', "known must be a table"),
        ("targets = [mylib]", "line 2"),
        ('seed = "1"', "seed must be a whole number"),
        ("format = 2", "this release reads format 1"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(project, command, table, message):
    project.write("pyproject.toml", f"[tool.samplercheck]\n{table}")
    status, output = command("check")
    assert (status, message in output, "Traceback" in output) == (2, True, False), output


@pytest.mark.parametrize("arguments", ["our_linecache.samplers", "zzlibs", "other.py", "mylib --quiet"])
def test_a_name_that_is_like_no_other_gets_no_guess(command, arguments):
    status, output = command("check", *arguments.split())
    assert (status, "did you mean" in output) == (2, False), output


@pytest.mark.slow
def test_a_src_layout_that_is_not_installed_is_told_what_works(project, command):
    project.write("src/ours/__init__.py", "")
    project.write("src/ours/samplers.py", SAMPLERS)
    status, output = command("check", "ours.samplers:Long")
    assert (status, "pip install -e ." in output) == (2, True), output
    assert command("check", output.split()[-1], "--only=length")[0] == 1


def test_a_mistyped_promise_is_named_with_its_line(project, command):
    project.write(
        "subjects.py", "from samplercheck.invariants import subject\nx = subject(list, coverge='any')"
    )
    status, output = command("check", "subjects.py")
    assert status == 2
    assert "did you mean 'coverage'?" in output
    assert "line 2" in output


@pytest.mark.slow
def test_configuration_of_format_1_holds_targets_options_and_known_findings(project, command, monkeypatch):
    shutil.copy(Path(__file__).parent / "samples/pyproject_format_1.toml", "pyproject.toml")
    monkeypatch.chdir(project.write("deep/down.txt", "").parent)
    status, output = command("check")
    assert status == 0, output
    assert statuses("../out/r.json") == {
        "mylib:InOrder": ["passed", "passed"],
        "mylib:Long": ["known", "passed"],
    }
    assert "known because  counts a header" in output
    assert "STALE coverage  mylib:InOrder" in output
    assert "seed 7" in output


@pytest.mark.parametrize("name", ["disjoint-splits", "Disjoint_Splits"])
def test_a_waiver_that_only_watch_needs_does_not_stop_a_check(command, name):
    Path("pyproject.toml").write_text(f'[tool.samplercheck.known]\n{name} = "on purpose"')
    assert command("check", "mylib:InOrder", "--only=coverage")[0] == 0


def test_list_gives_a_line_for_each_invariant(command):
    status, output = command("list")
    assert (status, [line.split()[0] for line in output.splitlines()]) == (
        0,
        [*INVARIANTS, "disjoint-splits"],
    )


@pytest.mark.slow
def test_init_asks_for_what_it_cannot_fill_and_overwrites_nothing(command):
    assert command("init", "mylib:_Bucketed")[0] == 0
    (file,) = Path().glob("test_*.py")
    status, output = command("check", file.name)
    assert status == 2
    assert "params['boundaries'] still holds" in output
    file.write_text("mine")
    assert command("init", "mylib:_Bucketed")[0] == 2
    assert file.read_text() == "mine"
