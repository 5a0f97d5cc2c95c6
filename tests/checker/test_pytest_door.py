"""One item for each subject and invariant, with the same verdicts however pytest is spread."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.slow

TESTS = """
from planted.sound_index import Shuffled
from samplercheck.invariants import parametrize_with_invariants

class Long(Shuffled):
    def __len__(self):
        return self.n + 1

class Waived(Long):
    pass

@parametrize_with_invariants(Shuffled, Long, Waived, assume=lambda case: case.n < 5)
def test_samplers(invariant):
    invariant()
"""
CONFIG = """
[tool.samplercheck]
only = ["length", "resume"]
known.Waived = { length = "counts a header" }
"""
VERDICTS = {
    "Shuffled-length": None,
    "Long-length": "failure",
    "Waived-length": "pytest.xfail",
    **{f"{name}-resume": "pytest.skip" for name in ("Shuffled", "Long", "Waived")},
}
GATEWAY = """
import socket
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("thread")
with socket.create_server(("127.0.0.1", 0)) as server:
    print(server.getsockname()[1], flush=True)
    socketserver.startserver(server)
"""


@pytest.fixture
def verdicts(project):
    project.write("test_mine.py", TESTS)
    project.write("pyproject.toml", CONFIG)

    def run(*arguments):
        done = project.python("-m", "pytest", "--junitxml=r.xml", *arguments)
        assert done.returncode == 1, done.stdout + done.stderr
        assert "len() is 2, but a pass yields 1 item" in done.stdout
        return {
            case.get("name").split("[")[1].split("]")[0]: next((c.get("type", c.tag) for c in case), None)
            for case in ElementTree.parse("r.xml").iter("testcase")
        }

    return run


@pytest.mark.parametrize("arguments", [[], ["-n2"], ["-n2", "--dist=loadgroup"]], ids=str)
def test_on_one_machine(verdicts, arguments):
    assert verdicts(*arguments) == VERDICTS


def test_through_an_execnet_gateway_on_loopback(verdicts, project):
    server = subprocess.Popen(
        [sys.executable, "-c", GATEWAY], env=project.variables, stdout=subprocess.PIPE, text=True
    )
    try:
        gateway = f"socket=127.0.0.1:{int(server.stdout.readline())}//chdir={project.folder}"
        assert verdicts("--dist=loadgroup", "--tx", gateway, "--tx", "popen") == VERDICTS
    finally:
        server.kill()
        server.communicate()
