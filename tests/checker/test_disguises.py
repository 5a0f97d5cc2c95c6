"""No verdict follows from words: not from an unused parameter, a docstring, or the name of one that acts.

CI tries a seeded sample of the planted faults and their twins. With `--seeds 2` or more, it tries them all.
"""

import inspect
import random

import pytest
from brief import shorten
from outcomes import results
from planted.catalogue import every_fault

from samplercheck.invariants import run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]

UNUSED = {
    "warmup_epochs": 0,
    "pad_token_id": 0,
    "max_buffer_size": 100,
    "log_events": None,
    "consumed_tokens": 0,
    "tensor_parallel": 2,
    "keep_going": True,
    "oversample_ratio": 0.5,
    "name": "train",
    "round_up": False,
}
DOCSTRINGS = ["Unlike InfiniteSampler, it ends.", "Repeats rows for ever, and drops the tail.", ""]
RENAMED = {"seed": "zork", "num_repeats": "blip", "n_tasks": "frob", "drop_last": "quux"}
# A name that is ignored promised something, and nonsense promises nothing.
PROMISED_BY = {
    "seed": {"seed-matters", "reproducible", "falsy-seed", "global-rng"},
    "drop_last": {"switches", "well-formed", "equal-steps"},
    "num_repeats": {"switches"},
}
IN_CI = 16
FAULTS = [each for each in every_fault() if not each.processes]


def disguised(factory, fault, rng):
    signature = inspect.signature(factory, eval_str=True)
    own = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    if len(own) < len(signature.parameters):
        return factory
    kept = {name for name, invariants in PROMISED_BY.items() if fault.invariant in invariants}
    renamed = {
        k: v for k, v in RENAMED.items() if k not in kept and k not in fault.promises.get("params", ())
    }
    old_names = {new: old for old, new in renamed.items()}
    unused = {
        name: UNUSED[name] for name in rng.sample(sorted(UNUSED.keys() - signature.parameters.keys()), 2)
    }
    parameters = [each.replace(name=renamed.get(each.name, each.name)) for each in own]
    parameters += [inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=v) for k, v in unused.items()]

    def translated(arguments):
        return {old_names.get(name, name): value for name, value in arguments.items() if name not in unused}

    if not inspect.isclass(factory):

        def build(**arguments):
            return factory(**translated(arguments))

        build.__signature__, build.__doc__ = signature.replace(parameters=parameters), rng.choice(DOCSTRINGS)
        return build

    def __init__(self, **arguments):
        factory.__init__(self, **translated(arguments))

    __init__.__signature__ = inspect.Signature([inspect.Parameter("self", 0), *parameters])
    return type(factory.__name__, (factory,), {"__init__": __init__, "__doc__": rng.choice(DOCSTRINGS)})


def pytest_generate_tests(metafunc):
    faults = FAULTS if metafunc.config.getoption("seeds") > 1 else random.Random(0).sample(FAULTS, IN_CI)
    if "fault" in metafunc.fixturenames:
        metafunc.parametrize("fault", faults, ids=lambda fault: f"{fault.invariant}-{fault.name}")


@pytest.mark.whole_search
def test_a_disguise_changes_no_verdict(fault, seed, monkeypatch):
    statuses = []
    for factory in (fault.factory, fault.twin):
        if factory is fault.twin:
            shorten(monkeypatch.setattr)
        subject = disguised(factory, fault, random.Random(f"{seed} {fault.name}"))
        report = run(subject, only=fault.invariant, seed=seed, **fault.promises)
        statuses.append(results(report)[fault.invariant].status)
    assert statuses == ["failed", "passed"], report
