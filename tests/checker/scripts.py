"""Running a finding's script, and what every script must be."""

import ast
import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

from samplercheck.invariants.runtime.processes import openmp_runtimes, use_one_thread

MOST_LINES = 60  # most scripts have about half as many


class Ending(NamedTuple):
    status: int
    output: str

    @property
    def is_assertion(self):
        return self.status == 1 and self.output.splitlines()[-1].startswith("AssertionError")


def run_script(text, forgets="planted", **variables):
    """In a fork, which has torch already. The modules under `forgets` are imported again."""
    script, log, runtimes = Path("script.py").absolute(), Path("script.log"), openmp_runtimes()
    script.write_text(text, encoding="utf-8")

    def child():
        sys.stdout = sys.stderr = log.open("w", buffering=1, encoding="utf-8")
        use_one_thread(runtimes)
        os.environ.update(variables)
        sys.argv, sys.path[:0] = [str(script)], [str(script.parent)]
        for name in [each for each in sys.modules if each.partition(".")[0] == forgets]:
            del sys.modules[name]
        runpy.run_path(str(script), run_name="__main__")

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return Ending(process.exitcode, log.read_text(encoding="utf-8"))


def assert_one_statement_a_line(text):
    starts = [
        node.lineno for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt | ast.ExceptHandler)
    ]
    assert len(starts) == len(set(starts)), text


def assert_short_and_plain(text):
    lines, nodes = text.splitlines(), list(ast.walk(ast.parse(text)))
    assert len(lines) <= MOST_LINES, text
    assert_one_statement_a_line(text)
    assert max(map(len, lines)) <= 110, text
    assert sum(isinstance(each, ast.Assert) for each in nodes) == 1, text
    assert any(isinstance(each, ast.Name) and each.id == "print" for each in nodes), text
    imports = [ast.unparse(each) for each in nodes if isinstance(each, ast.Import | ast.ImportFrom)]
    assert [each for each in imports if "samplercheck" in each or "hypothesis" in each] == [], text
