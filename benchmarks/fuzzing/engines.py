"""One search for a narrow fault, plain or steered by atheris. It prints CPU seconds, and cases a second."""

import importlib
import os
import sys
import tempfile
import time
from random import Random
from typing import Any

import hypothesis

from samplercheck.invariants.cases import generated
from samplercheck.invariants.cases.space import Recipe
from samplercheck.invariants.engine.judge import Judge
from samplercheck.invariants.engine.survey import Survey, survey
from samplercheck.invariants.probe.journal import Journal
from samplercheck.invariants.rules.registry import selected
from samplercheck.invariants.settings import Settings
from samplercheck.invariants.subjects.binding import bind
from samplercheck.invariants.subjects.declaration import as_subject

NARROW = "benchmarks.fuzzing.narrow"


def search(engine: str, fault: str, seed: int, seconds: float) -> None:
    if engine == "atheris":
        import atheris

        with atheris.instrument_imports(include=[NARROW]):
            importlib.import_module(NARROW)
    binding, journal = bind(as_subject(getattr(importlib.import_module(NARROW), fault))), Journal(10)
    surveyed = survey(binding, Settings(), journal, set())
    assert isinstance(surveyed, Survey)
    space = surveyed.space(binding, seed)
    judge = Judge(surveyed.bench(binding, journal), Settings(), frozenset())
    group = selected("completes,well-formed,length,coverage,equal-steps")
    began, n_cases = time.process_time(), 0
    is_wanted = generated.mostly_fresh(space, Random(seed))

    @hypothesis.seed(seed)
    @generated.settings(10**9, shrink=False)
    @hypothesis.given(generated.recipes(space, generated.WIDE))
    def visit(recipe: Recipe) -> None:
        nonlocal n_cases
        if engine == "plain" and not is_wanted(recipe):
            return
        n_cases += 1
        case = space.case(recipe)
        found = case and any(judge.attempt(each, case, recipe).finding for each in group)
        if (spent := time.process_time() - began) > seconds or found:
            print(spent if found else "inf", n_cases / spent, flush=True)
            os._exit(0)

    if engine == "atheris":
        test: Any = visit
        # Hypothesis rejects the few bytes that libFuzzer starts with, unless length control is off.
        flags = [f"-seed={seed + 1}", "-use_value_profile=1", "-len_control=0", "-max_len=128"]
        atheris.Setup(["atheris", *flags], test.hypothesis.fuzz_one_input)
        atheris.Fuzz()
    else:
        visit()


if __name__ == "__main__":
    generated.stand_alone(tempfile.gettempdir())
    search(sys.argv[1], sys.argv[2], int(sys.argv[3]), float(sys.argv[4]))
