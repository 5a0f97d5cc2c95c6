"""The docs against the product. docs/ci.md is followed in tests/installed."""

import re
from dataclasses import fields
from pathlib import Path

import hypothesis
import pytest
from invariants_page import PAGE, page
from releases import RELEASES, successor

from samplercheck.invariants.rules.registry import INVARIANTS
from samplercheck.invariants.settings import OPTIONS
from samplercheck.invariants.subjects.naming import NAMES
from samplercheck.invariants.subjects.promises import Promises

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(name):
    return re.findall(r"```python\n(.*?)```", text_of(name), re.DOTALL)


def test_the_page_of_invariants_is_current():
    assert PAGE.read_text("utf-8") == page(), "run: python tests/docs/invariants_page.py"
    assert all(each.why and each.fix for each in INVARIANTS.values())


def test_every_role_promise_and_option_is_documented():
    names = [*NAMES, *(each.name for each in fields(Promises))]
    assert [name for name in names if f"`{name}`" not in text_of("subjects.md")] == []
    assert [name for name in OPTIONS if f"`{name.replace('_', '-')}`" not in text_of("gate.md")] == []


def test_the_field_page_has_the_findings_of_the_pinned_releases():
    shown = re.findall(r"^\| (\S+) (\S+) \| (\w+) \| `([\w-]+)`", text_of("field.md"), re.MULTILINE)
    assert {(f"{name}=={version}", *rest) for name, version, *rest in shown} == {
        (each.requirement, *finding)
        for each in RELEASES
        for finding in each.expected - getattr(successor(each), "expected", set())
    }


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in target.read_text("utf-8").lower()


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for line in PAGES[0].read_text("utf-8").splitlines() if "bin/pytest" in line]
    assert f"{command} || exit" in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize("code", examples("reference.md"), ids=lambda code: "example")
def test_the_references_examples_run(code, capsys):
    exec(code, {})
    assert f"{code}```\n```text\n{capsys.readouterr().out}```" in text_of("reference.md")


def test_the_example_of_a_users_invariant_finds_an_odd_batch(project):
    project.write("mine.py", examples("subjects.md")[-1])
    done = project.samplercheck("check", "mine.py", "planted.sound_index:Batches", "--only=even-batches")
    assert "a batch is odd: [[0]]" in done.stdout, done.stderr
    assert project.samplercheck("check", "mine.py").returncode == 2


def test_the_example_of_the_strategies_passes():
    exec(examples("fuzzing.md")[0], names := {})
    hypothesis.seed(0)(names["test_a_batch_has_one_class"])()
