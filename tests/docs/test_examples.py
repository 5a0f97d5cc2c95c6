"""The output that a page shows is what its commands print. docs/ci.md is followed in tests/installed."""

import re
from pathlib import Path

import pytest
from installing import python_for

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = ("gate", "subjects", "own-invariants", "streams", "fuzzing")


def text_of(name):
    return (ROOT / f"docs/{name}.md").read_text("utf-8")


def commands(page):
    """Each command's arguments, its exit status and its output."""
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for typed, shown in re.findall(r"^\$ samplercheck (.*)\n((?:[^$].*\n|\n)*)", block, re.MULTILINE):
            yield typed.partition("#")[0].split(), int(typed.endswith("# status 1")), shown


def write_files(project, page):
    for code, name in re.findall(r"```python\n(# (\S+\.py)\n.*?)```", page, re.DOTALL):
        project.write(name, code)
    for name, record in re.findall(r"`(\S+\.json)`:\n\n```json\n(.*?)```", page, re.DOTALL):
        project.write(name, record)


def without_pace(text):
    return re.sub(r"\([\d,]+ cases?\)|in [\d.]+ s", "", text)


def assert_prints(done, status, shown):
    pattern = ".*".join(map(re.escape, without_pace(shown).split("…")))
    assert done.returncode == status, done.stdout + done.stderr
    assert re.search(pattern, without_pace(done.stdout), re.DOTALL), done.stdout


@pytest.mark.parametrize(
    ("name", "arguments", "status", "shown"),
    [
        pytest.param(name, *each, id=f"{name}-{number}")
        for name in PAGES
        for number, each in enumerate(commands(text_of(name)))
    ],
)
def test_a_command_prints_what_is_shown(project, name, arguments, status, shown):
    write_files(project, text_of(name))
    project.imported = ("torch",) if name == "streams" else ()
    assert_prints(project.samplercheck(*arguments, "--jobs=1"), status, shown)


def test_the_readmes_findings_are_real(project):
    page = (ROOT / "README.md").read_text("utf-8")
    python = python_for("accelerate=={}".format(re.search(r"accelerate (\d[\d.]*\d)", page)[1]))
    write_files(project, page)
    examples = list(commands(page))
    assert len(examples) == 2
    for arguments, status, shown in examples:
        assert_prints(python("-m", "brief", *arguments, "--jobs=1"), status, shown)


def test_the_example_for_pytest_passes(project):
    write_files(project, text_of("subjects"))
    done = project.python("-m", "pytest", "-q", "test_samplers.py")
    assert "4 passed" in done.stdout, done.stdout + done.stderr
