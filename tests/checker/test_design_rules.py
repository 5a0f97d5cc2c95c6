"""Rules that keep every verdict in the judges, held against the source.

The two that need a run, on traces and on one verdict for a fault, are in tests/real/test_one_verdict.py.
"""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "invariants"
WORDS = {"message", "reason", "because", "damage", "evidence", "note", "why"}  # names for text that we wrote
TEXT_METHODS = {
    "startswith",
    "endswith",
    "partition",
    "rpartition",
    "split",
    "removeprefix",
    "find",
    "replace",
}


def name_of(node):
    return getattr(node, "id", None) or getattr(node, "attr", "")


def is_call_of(node, *names):
    if not isinstance(node, ast.Call):
        return False
    return name_of(node.func.value if isinstance(node.func, ast.Subscript) else node.func) in names


def is_literal_text(node):
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def makes_a_verdict(node):
    return is_call_of(node, "Violation", "Undecided", "Unmet")


def makes_a_finding(node):
    return is_call_of(node, "Finding")


def rewords(node):
    return is_call_of(node, "replace") and any(keyword.arg == "message" for keyword in node.keywords)


def builds_a_contract(node):
    is_changed = (
        is_call_of(node, "replace") and node.args and "contract" in ast.unparse(node.args[0]).split(".")[-1]
    )
    return is_changed or is_call_of(node, "Contract", "RunContract", "Term", "declaring")


def parses_a_message(node):
    match node:
        case ast.Call(ast.Attribute(ast.Name("re")), arguments):
            return any(name_of(argument) in WORDS for argument in arguments)
        case ast.Call(ast.Attribute(_, "search" | "match" | "fullmatch"), [text]):
            return name_of(text) in WORDS
        case ast.Call(ast.Attribute(text, method)):
            return method in TEXT_METHODS and name_of(text) in WORDS
        case ast.Compare(left, [_], [right]):
            sides = [part for side in (left, right) for part in getattr(side, "elts", [side])]
            is_a_phrase = any(is_literal_text(side) and ast.unparse(side) != "''" for side in sides)
            return is_a_phrase and any(name_of(side) in WORDS for side in sides)
    return False


def files_where(test):
    trees = {
        path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text()) for path in SOURCE.rglob("*.py")
    }
    return {file for file, tree in trees.items() if any(map(test, ast.walk(tree)))}


def outside(files, *folders):
    return {file for file in files if not file.startswith(folders)}


def test_only_judges_and_scenarios_make_a_violation():
    assert outside(files_where(makes_a_verdict), "judges/", "scenarios/") == {"probe/probe.py"}
    assert files_where(makes_a_finding) == {
        "loops/findings.py",  # from a judge's violation
        "search/worker/runner.py",  # from a scenario's violation, or a crash
        "loops/examination.py",  # from a crash
        "search/messages.py",  # from a stall
    }


def test_nobody_rewords_a_violation():
    assert outside(files_where(rewords), "judges/", "reports/") == {
        "search/worker/runner.py",  # words a crash
        "survey/failures.py",  # words a crash
        "search/worker/stalls.py",  # words a stall
        "search/parent/privacy.py",  # takes a real call's data out
    }


def test_only_the_contract_folder_builds_a_contract():
    assert outside(files_where(builds_a_contract), "contract/") == set()


def test_nobody_parses_our_own_messages():
    assert files_where(parses_a_message) == {
        "survey/failures.py",  # reads the text of the sampler's own errors
        "search/worker/trials.py",  # groups the sampler's own refusals, by their text without its figures
        # These three only word a message for display, and decide nothing.
        "search/worker/severity.py",
        "scenarios/judging.py",
        "reports/wording.py",
    }


@pytest.mark.parametrize(
    ("test", "code"),
    [
        (makes_a_verdict, "verdicts.Violation('lost rows')"),
        (rewords, "replace(answer, message='milder')"),
        (builds_a_contract, "replace(self.contract, coverage=loose)"),
        (builds_a_contract, "Term[str]('any')"),
        (parses_a_message, "'itself' in violation.message"),
        (parses_a_message, "answer.reason.startswith('it has')"),
        (parses_a_message, "re.search('lost', finding.message)"),
        (parses_a_message, "(result.invariant, result.message) == ('epochs', 'it does not shuffle')"),
    ],
)
def test_a_breach_would_be_seen(test, code):
    assert any(map(test, ast.walk(ast.parse(code))))
