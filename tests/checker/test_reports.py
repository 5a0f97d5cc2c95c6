"""Every form of the report, with a sampler whose text would break a careless one."""

import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow

NASTY = '<script>alert(1)</script> [bold]]]> "\'{0}""" \x1b[2J\x00\r\ud800\nFAILED forged'
SAMPLERS = f"""
class Nasty:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        yield 0
        if self.n == 2:
            raise KeyError_({NASTY!r})
        yield from range(1, self.n)

class KeyError_(Exception):
    pass

class Lossy:
    def __init__(self, n, rank, world_size):
        self.rows = [row if row != 2 else 0 for row in range(n)][rank::world_size]

    def __iter__(self):
        return iter(self.rows)
"""


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    (folder / "lib.py").write_text(SAMPLERS, encoding="utf-8")
    check = [sys.executable, "-m", "samplercheck.invariants", "check", "lib", "-v"]
    flags = (
        "--only=completes,coverage,resume",
        "--json=out/r.json",
        "--junit=out/r.xml",
        "--html=out/r.html",
    )
    done = subprocess.run([*check, *flags], cwd=folder, capture_output=True)
    assert done.returncode == 1, done.stderr
    return folder, (done.stdout + done.stderr).decode()  # text=True would hide a carriage return


@pytest.fixture
def output(one_run, project):
    folder, text = one_run
    shutil.copytree(folder, project.folder, dirs_exist_ok=True)
    return text


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_terminal_shows_each_finding_as_plain_text(output):
    assert "<script>alert(1)</script> [bold]]]>" in output
    assert all(each.isprintable() or each == "\n" for each in output)
    titles = [line for line in output.splitlines() if line.startswith("FAILED")]
    assert titles == ["FAILED coverage  lib:Lossy", "FAILED completes  lib:Nasty"]
    for line in (
        "smallest case  n=2",
        "why it matters",
        "python .samplercheck/Nasty-completes.py",
    ):
        assert line in output
    assert 'if intended    subject(..., coverage="any")' in output
    assert "resume: it has no state_dict" in output


def test_a_crash_shows_only_the_samplers_frames(output):
    frames = [line for line in output.splitlines() if "File " in line]
    assert len(frames) == 1
    assert 'lib.py", line 9, in __iter__' in frames[0]


def test_the_script_keeps_text_as_text(output, project):
    done = project.python(".samplercheck/Nasty-completes.py")
    assert done.returncode == 1
    assert "\nAssertionError: lib.KeyError_: <script>" in done.stderr


def shape(value):
    """Every field's path, with the type of its value."""
    if isinstance(value, dict):
        return {(key, *path) for key, each in value.items() for path in shape(each)}
    return set().union(*map(shape, value)) if isinstance(value, list) and value else {(type(value).__name__,)}


def test_json_has_every_field_of_format_1(output):
    report = json.loads(Path("out/r.json").read_text())
    sample = json.loads((Path(__file__).parent / "samples/report_format_1.json").read_text())
    assert report["format"] == 1
    assert shape(sample) <= shape(report)
    statuses = [[each["status"] for each in subject["results"]] for subject in report["subjects"]]
    assert statuses == [["failed", "passed", "skipped"], ["passed", "failed", "skipped"]]


JUNIT_SCHEMA = {  # the attributes and the children that an element may have
    "testsuites": ("name time tests failures errors", "testsuite"),
    "testsuite": ("name time tests failures errors skipped", "properties testcase system-out"),
    "properties": ("", "property"),
    "property": ("name value", ""),
    "testcase": ("name time classname", "skipped error failure system-out"),
    **dict.fromkeys(("skipped", "error", "failure"), ("type message", "")),
}


def test_junit_keeps_to_the_schema_and_counts(output):
    root = ElementTree.parse("out/r.xml").getroot()
    assert [root.get(each) for each in ("tests", "failures", "errors")] == ["6", "2", "0"]
    assert [each.get("skipped") for each in root] == ["1", "1"]
    for element in root.iter():
        attributes, children = JUNIT_SCHEMA.get(element.tag, ("", ""))
        assert set(element.attrib) <= set(attributes.split())
        assert {each.tag for each in element} <= set(children.split())
    assert "<script>alert(1)</script> [bold]]]>" in root.find(".//failure").get("message")


def test_the_page_stands_alone_and_marks_lost_and_repeated_rows(output):
    page = Page(Path("out/r.html").read_text("utf-8"))
    assert "<script>alert(1)</script>" in page.text
    assert not [tag for tag, _ in page.tags if tag in ("script", "link", "img")]
    marks = [each.get("class") for tag, each in page.tags if tag == "td"]
    assert marks[-3:] == ["repeated", "once", "lost"]
    links = {each["href"] for tag, each in page.tags if tag == "a"}
    assert set() < links <= {f"#{each.get('id')}" for _, each in page.tags}


def test_a_report_that_cannot_be_written_is_refused_before_the_run(project, command):
    project.write("lib.py", SAMPLERS)
    status, text = command("check", "lib", "--json=lib.py/r.json")
    assert status == 2
    assert "json report cannot be written" in text
