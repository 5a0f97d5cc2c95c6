"""However a run ends, its reports are this run's and its exit status is true."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

FILES = ("--json=r.json", "--junit=r.xml", "--html=r.html")
SAMPLERS = """
import os, time

class Long:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return iter(range(self.n))

    def __len__(self):
        return self.n + 1

class Waits(Long):
    def __len__(self):
        return self.n

    def state_dict(self):
        os.mkdir("waiting")
        time.sleep(1000)

    def load_state_dict(self, state):
        pass
"""


@pytest.fixture(autouse=True)
def stale_reports(project):
    project.write("lib.py", SAMPLERS)
    for name in ("r.json", "r.xml", "r.html"):
        project.write(name, "green")


def reported(text):
    """The JSON report, once all three are seen to hold the text."""
    assert text in ElementTree.parse("r.xml").find(".//error").text
    assert text in Path("r.html").read_text("utf-8")
    return json.loads(Path("r.json").read_text())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check broken", "does not import"),
        ("check lib --jobs=0", "jobs must be"),
        ("check lib --seed=x", "invalid int value"),
        ("check lib --procesess", "unknown argument"),
        ("chekc lib", "unknown command"),
        ("fuzz lib --time=0", "time must be"),
    ],
)
def test_a_check_that_cannot_start_rewrites_its_reports(project, command, arguments, message):
    project.write("broken.py", "import nothing_like_it")
    assert command(*arguments.split(), *FILES)[0] == 2
    report = reported(message)
    assert (report["exit_status"], message in report["errors"][0]) == (2, True)


def test_a_wrong_table_still_has_its_reports_rewritten(project, command):
    project.write(
        "pyproject.toml", "[tool.samplercheck]\njson='r.json'\nJUnit='r.xml'\nhtml='r.html'\nsede=1"
    )
    assert command("check")[0] == 2
    assert reported("unknown key")["exit_status"] == 2


def test_an_interrupt_while_importing_rewrites_the_reports(project, command):
    project.write("slow.py", "raise KeyboardInterrupt")
    assert command("check", "slow", *FILES)[0] == 130
    assert reported("partial")["partial"] is True


@pytest.mark.parametrize("name", ["lib.py", "case.json"])
def test_a_target_after_a_report_flag_is_not_overwritten(project, command, name):
    project.write("case.json", (Path(__file__).parent / "samples/case_format_1.json").read_text())
    before = Path(name).read_text()
    status, output = command("check", "--json", name)
    assert (status, "a file of its own" in output, Path(name).read_text()) == (2, True, before)


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_check_reports_what_it_has(project, sent):
    gate = project.start(
        "check", "lib:Long", "lib:Waits", "--only=length,resume", "--jobs=1", "--timeout=500", *FILES
    )
    while not Path("waiting").exists():
        assert gate.poll() is None
        time.sleep(0.05)
    gate.send_signal(sent)
    gate.send_signal(signal.SIGTERM)  # as `timeout` and CI runners do
    output, _ = gate.communicate()
    assert (gate.returncode, "FAILED length  lib:Long" in output, "\nPARTIAL " in output) == (
        130,
        True,
        True,
    ), output
    report = reported("partial")
    assert (report["partial"], report["exit_status"]) == (True, 130)
    long, waits = (each["results"] for each in report["subjects"])
    assert [each["status"] for each in long + waits] == ["failed", "skipped", "passed", "skipped"]
    assert "interrupted" in waits[1]["message"]


@pytest.mark.slow
def test_a_signal_that_lands_in_a_finaliser_is_not_lost(project):
    source = """
        import signal, time

        class Dropped:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)

        Dropped()
        for _ in range(600):
            time.sleep(0.1)
    """
    project.write("unlucky.py", source)
    done = project.samplercheck("check", "unlucky")
    assert (done.returncode, "Traceback" in done.stderr) == (130, False), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("arguments", "status"), [("list", 0), ("check lib:Long --only=length --jobs=1", 1)])
def test_a_reader_that_leaves_changes_nothing(arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "samplercheck.invariants", *arguments.split()]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, "Error" in done.stderr) == (status, False), done.stderr
