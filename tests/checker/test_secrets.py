"""No output holds a value from the user's globals, closures or environment."""

import base64
import reprlib
import runpy
import sys
from pathlib import Path

import pytest
from outcomes import failed, results

from samplercheck.invariants import run
from samplercheck.invariants.redaction import redacted
from samplercheck.invariants.reports.junit import as_junit
from samplercheck.invariants.reports.page import as_html
from samplercheck.invariants.roles.codec import STATES

SECRET = "made-up-123"
MODULE = """
import os
from dataclasses import dataclass

from hypothesis import strategies as st
from samplercheck.invariants import subject

TOKEN = "-".join(["made", "up", "123"])


@dataclass
class Client:
    token: str


@dataclass
class Size:
    width: int


class Short:
    def __init__(self, n, client=None):
        self.n = n

    def __iter__(self):
        return iter(range(self.n - 1))


def with_token(token, order=lambda n: range(n - 1)):
    class Rows:
        def __init__(self, n, seed=0):
            self.n, self.token = n, token

        def __iter__(self):
            return iter(order(self.n))

    return Rows


class Quotes:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        yield {}[os.environ["DEMO_TOKEN"]]


@dataclass
class Config:
    n: int
    mode: str = "plain"
    token: str = TOKEN


def configured(config: Config):
    return range(config.n - (config.token == TOKEN))


Made = with_token(TOKEN)
TARGETS = {
    "local class in a variable": Made,
    "lambda with a global": lambda n: with_token(TOKEN)(n),
    "default of a config": configured,
    "local class": with_token(TOKEN),
    "lambda with a closure": (lambda token: lambda n: Short(n, token))(TOKEN),
    "listed object": subject(Short, params={"client": [Client(TOKEN)]}),
    "drawn object": subject(Short, params={"client": st.builds(Client, st.just(TOKEN))}),
    "drawn numbers": subject(Short, params={"client": st.builds(Size, st.integers(0, 3))}),
    "listed variable": subject(Short, params={"client": [os.environ.get("DEMO_TOKEN")]}),
}
"""


@pytest.fixture
def module(project, monkeypatch, request):
    if "variable" in request.node.name or "message" in request.node.name:
        monkeypatch.setenv("DEMO_TOKEN", SECRET)
    project.write("private.py", MODULE)
    sys.path.insert(0, str(project.folder))
    return __import__("private")


def assert_no_secret(report):
    text = "".join([str(report), report.to_json(), as_junit(report), as_html(report)])
    forms = [SECRET, SECRET.encode().hex()]
    forms += [base64.b64encode(SECRET[at:].encode()).decode()[:8] for at in range(3)]
    assert [each for each in forms if each in text] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "ending"),
    [
        ("local class in a variable", "AssertionError"),
        ("lambda with a global", "AssertionError"),
        ("drawn numbers", "AssertionError"),
        ("local class", "needs the class with_token.<locals>.Rows of private.py"),
        ("lambda with a closure", "needs the function"),
        ("default of a config", "needs the default of config.token"),
        ("listed object", "needs the list that was given for client_options"),
        ("drawn object", "needs the Client that a strategy under params made"),
        ("listed variable", "needs the list"),
    ],
)
def test_a_script_imports_its_objects_or_says_what_to_fill_in(project, module, kind, ending):
    report = run(module.TARGETS[kind], only="coverage")
    assert_no_secret(report)
    with pytest.raises((AssertionError, SystemExit)) as caught:
        runpy.run_path(
            str(project.write("script.py", results(report)["coverage"].reproducer)), None, "__main__"
        )
    assert ending in f"{caught.typename}: {caught.value}"


@pytest.mark.slow
def test_a_message_of_the_samplers_is_redacted(module):
    report = run(module.Quotes, only="completes")
    assert failed(report)["completes"].startswith("KeyError: '***'")
    assert_no_secret(report)


@pytest.mark.slow
def test_other_interpreters_are_sent_the_subject_privately(module):
    def by_hash(n):
        return sorted(range(n), key=lambda row: hash(str(row)))

    report = run(module.with_token(SECRET, by_hash), only="cross-process")
    assert "two interpreters" in failed(report)["cross-process"]
    assert_no_secret(report)


@pytest.mark.slow
def test_a_function_of_an_own_invariant_is_not_copied(project):
    project.write(
        "main.py",
        """
        from samplercheck.invariants import check, invariant

        TOKEN = "-".join(["made", "up", "123"])

        class Rows:
            def __init__(self, n):
                self.n, self.token = n, TOKEN

            def __iter__(self):
                return iter(range(self.n))

        @invariant("signed")
        def signed(probe):
            \"""Every pass is signed.\"""
            probe.expect(probe.call(lambda rows: TOKEN in rows, probe.build().full_pass()), "unsigned")

        check(Rows, only="signed")
        """,
    )
    done = project.python("main.py")
    (script,) = (each.read_text() for each in Path(".samplercheck").glob("*.py"))
    assert "FAILED signed" in done.stderr
    assert (script.count("= fill_in("), SECRET in script + done.stderr, "pickle" in script) == (
        2,
        False,
        False,
    )


def test_the_ends_of_a_secret_that_was_cut_short_are_redacted(monkeypatch):
    monkeypatch.setenv("STORE_TOKEN", token := "made-up-" + "123" * 20)
    assert redacted(reprlib.repr(token)) == "'***...***'"
    assert redacted(f"?s={token}"[:20] + "...") == "?s=***..."


def test_a_state_with_a_secret_field_is_not_stored():
    assert STATES.encode({"last_key": SECRET, "n_tokens": 3}) == {"last_key": SECRET, "n_tokens": 3}
    with pytest.raises(TypeError, match="api_key"):
        STATES.encode({"client": {"api_key": SECRET}})
