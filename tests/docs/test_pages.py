"""The docs against the product. test_examples.py runs the commands that they show."""

import re
from dataclasses import fields
from pathlib import Path

import hypothesis
import invariants_page
import pytest
import roles_table
from releases import RELEASES, successor

from samplercheck.invariants.cli.parser import root_parser
from samplercheck.invariants.config.settings import OPTIONS
from samplercheck.invariants.probe.protocols import PROTOCOLS
from samplercheck.invariants.roles import role
from samplercheck.invariants.scenarios.registry import INVARIANTS
from samplercheck.invariants.subjects.promises import Promises

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(name):
    return re.findall(r"```python\n(.*?)```", text_of(name), re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("writer", [invariants_page, roles_table], ids=lambda writer: writer.__name__)
def test_a_generated_page_is_current(writer):
    assert writer.PAGE.read_text("utf-8") == writer.page(), f"run: python tests/docs/{writer.__name__}.py"


def test_every_invariant_says_why_and_how_to_fix_it():
    assert all(each.why and each.fix for each in INVARIANTS.values() if each.is_builtin)


def test_every_role_protocol_promise_and_option_is_documented():
    names = [*roles_table.ROLES, *(each.name for each in PROTOCOLS)]
    assert [name for name in names if f"\n| `{name}` |" not in text_of("subjects.md")] == []
    assert [
        each.name for each in fields(Promises) if f"| `{each.name}` |" not in text_of("subjects.md")
    ] == []
    assert [name for name in OPTIONS if f"`{name.replace('_', '-')}`" not in text_of("gate.md")] == []


def test_the_readme_names_every_command_and_page():
    readme = PAGES[0].read_text("utf-8")
    assert [name for name in root_parser().commands if f"| [`{name}" not in readme] == []
    assert [path.name for path in PAGES[1:] if f"](docs/{path.name}) |" not in readme] == []


def test_every_stored_format_is_listed_with_its_sample():
    listed = re.findall(r"`(tests/\S+_format_\d+\.\w+)`", text_of("development.md"))
    assert {ROOT / each for each in listed} == set(ROOT.glob("tests/**/*_format_[0-9]*.*"))


def test_the_field_page_has_the_findings_of_the_pinned_releases():
    rows = re.findall(r"^\| (\S+) (\d\S+) \| (.*?) \|", text_of("accuracy.md"), re.MULTILINE)
    shown = {
        (f"{name}=={version}", sampler, invariant)
        for name, version, cell in rows
        for samplers, invariants in (part.split(": ") for part in cell.split("; "))
        for sampler in samplers.split(", ")
        for invariant in re.findall(r"`(.*?)`", invariants)
    }
    assert shown == {
        (each.requirement, *finding)
        for each in RELEASES
        for finding in each.expected - getattr(successor(each), "expected", set())
    }


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists()
        assert not heading or heading in anchors(target)


def test_ci_runs_the_readmes_test_command():
    (command,) = [line for line in PAGES[0].read_text("utf-8").splitlines() if "bin/pytest" in line]
    assert f"{command} || exit" in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize("code", examples("reference.md"), ids=lambda code: "example")
def test_the_references_examples_run(code, capsys):
    exec(code, {})
    assert f"{code}```\n```text\n{capsys.readouterr().out}```" in text_of("reference.md")


def test_the_example_of_a_role_is_one():
    exec(examples("development.md")[0], names := dict(vars(role)))
    assert list(names["WINDOW"].names) == ["window_size"]


def test_the_example_of_the_strategies_passes():
    exec(examples("fuzzing.md")[-1], names := {})
    hypothesis.seed(0)(names["test_a_batch_has_one_class"])()
