"""Finding the inputs that a subject takes, where the usual ones do not work."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from typing import Any

from ...plain.inputs import StandInRows
from ...roles import ROLES
from ...roles.data import AS_ROWS
from ...roles.datasets import ITEMS, offer
from ...roles.options import SEED_FORMS
from ...subjects.guesses import LARGER_COUNTS, SMALL_COUNTS, guesses
from ..stopwatch import Stopwatch
from .glances import Glance, Glancer
from .judge import Verdict

SECONDS_TO_FIT = 20
ASKS_GROUP = "it asks torch.distributed for its rank, so each rank runs in a simulated process group"
ASKS_ENVIRONMENT = "it reads RANK and WORLD_SIZE from the environment, so they are set for each rank"
_NO_GROUP = re.compile(
    r"(?i)(process.group|distributed).*initiali[sz]|initiali[sz].*(process.group|distributed)"
)


def fitted(glancer: Glancer) -> tuple[Glancer, list[Glance], list[Verdict]]:
    """The first binding under which it yields something, or else the nearest, with its failures."""
    watch = Stopwatch()
    while True:
        seen, failures = _tried(glancer)
        if any(each.items for each in seen):
            return glancer, seen, []
        reasons = "\n".join(each.finding.message if each.finding else each.reason for each in failures)
        if watch.seconds < SECONDS_TO_FIT and (asked := _asked_for(glancer, reasons)):
            glancer = asked
            continue
        for other in _alternatives(glancer, reasons) if failures else ():
            if watch.seconds < SECONDS_TO_FIT and (worked := glances_with_items(other)):
                return other, worked, []
        return glancer, seen, failures


def glances_with_items(glancer: Glancer) -> list[Glance]:
    return [each for each in _tried(glancer)[0] if each.items]


def _tried(glancer: Glancer) -> tuple[list[Glance], list[Verdict]]:
    failures: list[Verdict] = []
    recipes = [*glancer.recipes(10, "workers"), *glancer.recipes(8, "even"), *glancer.recipes(12, "roomy")]
    return list(islice(glancer.glances(recipes, failures), 6)), failures


def _asked_for(glancer: Glancer, reasons: str) -> Glancer | None:
    """With one more thing that it is plainly looking for."""
    binding, learned = glancer.binding, glancer.binding.learned
    if (
        not (learned.group or binding.promises.process_group)
        and _NO_GROUP.search(reasons)
        and find_spec("torch")
    ):
        return glancer.learning(ASKS_GROUP, group=True)
    if not learned.environment and re.search(r"KeyError: '((LOCAL_)?RANK|WORLD_SIZE)'", reasons):
        return glancer.learning(ASKS_ENVIRONMENT, environment=True)
    if not binding.takes(AS_ROWS):
        return None
    asked: list[str] = []

    class Listening(StandInRows):
        def __getattr__(self, name: str) -> Any:
            asked.append(name)
            raise AttributeError(name)

    offered = learned.attributes or ()
    _tried(replace(glancer.learning(attributes=offered), names={"StandInRows": Listening}))
    for name in asked:
        if (found := offer(name)) and name not in offered:
            note = f"it reads dataset.{name}, which is filled from {found[0]}"
            return glancer.learning(note, attributes=(*offered, name))
    return None


def _alternatives(glancer: Glancer, reasons: str) -> Iterator[Glancer]:
    binding, has_torch = glancer.binding, "torch" in sys.modules
    if any(ROLES[key].containers[1:] for key in binding.roles):
        for container in ("array", *(["tensor"] if has_torch else [])):
            yield glancer.learning(f"it takes no lists, so it is given {container}s", container=container)
    if "num_workers" in binding.roles - binding.fixed:
        options = {each.name: [2, 1] for each in binding.by_key.get("num_workers", ())}
        yield glancer.learning("it needs workers", options={**binding.learned.options, **options})
    # It may need one of several optional parameters, and says which.
    for each in binding.unexplained:
        if (
            each.key is None
            and each.name in reasons
            and (values := guesses(each.name, each.parameter.annotation))
        ):
            yield glancer.learning(options={**binding.learned.options, each.name: values})
    for each in binding.parameters:
        if each.source == "guessed" and each.options == SMALL_COUNTS:
            yield glancer.learning(options={**binding.learned.options, each.name: LARGER_COUNTS})
    if binding.takes(AS_ROWS):
        for items in (each for each in ITEMS if has_torch or not re.search("Concat|tensor", each)):
            yield glancer.learning(f"it looks into its dataset, which holds {items}", items=items)
    for form in SEED_FORMS if "seed" in binding.roles else ():
        yield glancer.learning(f"its seed is given as {form}", seed_form=form)
