"""Find the inputs that a subject takes, where the usual ones do not work."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from typing import Any

from ..errors import CannotCheck
from ..roles import ROLES
from ..roles.containers import suffixes_for
from ..roles.data import AS_ROWS
from ..roles.datasets import ITEMS, offer
from ..roles.mixtures import AS_SOURCES
from ..roles.options import AS_BATCH_SAMPLER, AS_GENERATOR, AS_RNG, SEED_FORMS
from ..runtime.inputs import StandInRows
from ..runtime.launchers import LAUNCHER_VARIABLES, forget_rank
from ..runtime.passes import read_rows, rows_of
from ..search.worker.runner import Verdict
from ..subjects.advice import to_paste
from ..subjects.guesses import LARGER_COUNTS, SMALL_COUNTS
from ..subjects.signature import source_text
from .surveyor import Surveyor, TrialRun, listening

ASKS_GROUP = "it asks torch.distributed for its rank, so each rank runs in a simulated process group"
ASKS_ENVIRONMENT = "it reads its rank from the environment, so it gets the variables of torchrun and SLURM"
TAKES_STREAMS = "it takes no lists, so its data is given as an IterableDataset"
_ONLY_STREAMS = re.compile(r"(<class '|[\w.]+\[)?[\w.]*(IterableDataset|IterDataPipe)(\[[^|]*)?('>|\])?")
_NO_GROUP = re.compile(
    r"(?i)(process.group|distributed).*initiali[sz]|initiali[sz].*(process.group|distributed)"
)
Fitted = tuple[Surveyor, list[TrialRun], list[Verdict]]  # with the cases that ran, and those that failed


def fitted(surveyor: Surveyor) -> Fitted:
    """Give the first binding under which it yields something, or else the nearest, with its failures."""
    return _with_files(surveyor) if surveyor.binding.file_parameters else _fitted(surveyor)


def _with_files(surveyor: Surveyor) -> Fitted:
    binding, first = surveyor.binding, ""
    for suffix in suffixes_for(source_text(binding.subject.factory)):
        if suffix != "pt" or "torch" in sys.modules:
            note = f"{binding.file_parameters[0].path} gets temporary .{suffix} files, which hold the rows"
            found = _fitted(surveyor.learning(note, suffix=suffix))
            if any(trial.items for trial in found[1]):
                return found
            first = first or _reasons(found[2][:1]) or "it yields nothing"
    raise CannotCheck(
        f"it reads none of the files that were made for {binding.file_parameters[0].path} ({first}). "
        + to_paste(binding.subject, binding.file_parameters)
    )


def _fitted(surveyor: Surveyor) -> Fitted:
    surveyor = _with_annotated_streams(surveyor)
    while True:
        seen, failures = _tried(surveyor)
        if any(trial.items for trial in seen):
            return _with_fitting_seed(surveyor, seen, failures) or (surveyor, seen, [])
        reasons = _reasons(failures)
        if asked := _asked_for(surveyor, reasons):
            surveyor = asked
            continue
        for other in _alternatives(surveyor, reasons) if failures else ():
            if worked := runs_with_items(other):
                return other, worked, []
        return _with_a_dataset(surveyor) or (surveyor, seen, failures)


def _with_fitting_seed(surveyor: Surveyor, seen: list[TrialRun], failures: list[Verdict]) -> Fitted | None:
    """Give the seed in other ways where cases fail, since a name such as `rng` only suggests one."""
    binding, others = surveyor.binding, list[Surveyor]()
    # It may reject a generator beside its own seed.
    if is_never_seeded := failures and not any("seed" in trial.case.config.given for trial in seen):
        spare = [one for one in binding.own_parameters("seed") if one.form in (AS_RNG, AS_GENERATOR)]
        if 0 < len(spare) < len(binding.own_parameters("seed")):
            note = f"it does not run when it is given {spare[0].path}, so that is left out"
            others.append(surveyor.learning(note, renamed={spare[0].name: None}))
    if (is_never_seeded or any(verdict.finding for verdict in failures)) and binding.takes(
        AS_RNG, AS_GENERATOR
    ):
        others += _with_other_seeds(surveyor)
    for other in others:
        seen, failures = _tried(other)
        is_seeded = "seed" not in other.binding.roles or any("seed" in one.case.config.given for one in seen)
        if is_seeded and any(one.items for one in seen) and not any(one.finding for one in failures):
            return other, seen, []
    return None


def _with_other_seeds(surveyor: Surveyor) -> Iterator[Surveyor]:
    for name, form in SEED_FORMS.items() if "seed" in surveyor.binding.roles else ():
        if not form.needs or form.needs in sys.modules:
            yield surveyor.learning(f"its seed is given as {name}", seed_form=name)


def _with_annotated_streams(surveyor: Surveyor) -> Surveyor:
    data = [parameter for parameter in surveyor.binding.parameters if parameter.form in (AS_ROWS, AS_SOURCES)]
    texts = [str(parameter.parameter.annotation) for parameter in data]
    if texts and "torch" in sys.modules and all(map(_ONLY_STREAMS.fullmatch, texts)):
        return surveyor.learning(TAKES_STREAMS, streams="whole")
    return surveyor


def _with_a_dataset(surveyor: Surveyor) -> Fitted | None:
    """Try each parameter of which nothing is known as the dataset, and see if its rows come out."""
    binding = surveyor.binding
    # A name such as `episodes` was taken for a count, and may as well hold them.
    unknown = [one for one in binding.parameters if one.is_unknown or one.options == SMALL_COUNTS]
    for parameter in [] if binding.has_size else unknown:
        note = f"{parameter.path} is read as the dataset, since its rows are what comes out"
        other, seen, _ = fitted(surveyor.learning(note, renamed={parameter.name: "dataset"}))
        if any(trial.items for trial in seen) and all(map(_stays_within_rows, seen)):
            return other, seen, []
    return None


def _stays_within_rows(trial: TrialRun) -> bool:
    rows = rows_of([read_rows(item) for item in trial.items])
    return all(0 <= row < trial.case.n for row in rows if type(row) is int)


def _reasons(failures: list[Verdict]) -> str:
    return "\n".join(verdict.finding.message if verdict.finding else verdict.reason for verdict in failures)


def runs_with_items(surveyor: Surveyor) -> list[TrialRun]:
    return [trial for trial in _tried(surveyor)[0] if trial.items]


def _tried(surveyor: Surveyor) -> tuple[list[TrialRun], list[Verdict]]:
    failures: list[Verdict] = []
    recipes = [*surveyor.recipes(10, "workers"), *surveyor.recipes(8, "even"), *surveyor.recipes(12, "roomy")]
    if not any(surveyor.cases(recipes)):
        recipes = surveyor.recipes(30)  # small ones, which are all that `assume=` admits
    if surveyor.binding.example:  # its data may not be enough for several ranks
        recipes.sort(key=lambda recipe: recipe.get("world_size") != 1)
    return list(islice(surveyor.trial_runs(recipes, failures), 6)), failures


def _asked_for(surveyor: Surveyor, reasons: str) -> Surveyor | None:
    """Give the subject one more thing that its errors show it to lack, such as a process group."""
    binding, learned = surveyor.binding, surveyor.binding.learned
    has_group = learned.group or binding.promises.process_group
    if not has_group and _NO_GROUP.search(reasons) and find_spec("torch"):
        return surveyor.learning(ASKS_GROUP, group=True)
    if not learned.environment:
        with listening(*LAUNCHER_VARIABLES) as read:
            _tried(surveyor)
        ranked = surveyor.learning(ASKS_ENVIRONMENT, environment=True)
        commonest = max(lines := reasons.splitlines(), key=lines.count, default="")
        if read and commonest not in _reasons(_tried(ranked)[1]):
            return ranked
        forget_rank()
    if not binding.takes(AS_ROWS):
        return None
    asked: list[str] = []

    class Listening(StandInRows):
        def __getattr__(self, name: str) -> Any:
            asked.append(name)
            raise AttributeError(name)

    offered = learned.attributes or ()
    _tried(replace(surveyor.learning(attributes=offered), names={"StandInRows": Listening}))
    for name in asked:
        if (found := offer(name)) and name not in offered:
            note = f"it reads dataset.{name}, which is filled from {found[0]}"
            return surveyor.learning(note, attributes=(*offered, name))
    return None


def _alternatives(surveyor: Surveyor, reasons: str) -> Iterator[Surveyor]:
    binding, has_torch = surveyor.binding, "torch" in sys.modules
    if any(ROLES[key].containers[1:] for key in binding.roles):
        for container in ("array", *(["tensor"] if has_torch else [])):
            yield surveyor.learning(f"it takes no lists, so it is given {container}s", container=container)
    if re.search(r"no attribute '(items|keys|values)'", reasons) and binding.roles & {"labels", "sizes"}:
        yield surveyor.learning("it takes no lists, so it is given dicts", takes_dicts=True)
    if binding.takes(AS_BATCH_SAMPLER) and not binding.inner and has_torch:
        note = "it looks into the batch sampler that it wraps, so it is given torch's"
        yield surveyor.learning(note, needs_torch_batch_sampler=True)
    if binding.has_parameter("samplers"):
        yield surveyor.learning("its samplers yield batches", renamed={"samplers": "batch_samplers"})
    for parameter in binding.parameters:
        if parameter.source == "guessed" and parameter.options == SMALL_COUNTS:
            yield surveyor.trying({parameter.name: LARGER_COUNTS})
    if binding.takes(AS_ROWS, AS_SOURCES) and has_torch and not binding.learned.streams:
        yield surveyor.learning(TAKES_STREAMS, streams="whole")
    if binding.takes(AS_ROWS):
        for items in (items_key for items_key in ITEMS if has_torch or "Concat" not in items_key):
            yield surveyor.learning(f"it looks into its dataset, which holds {items}", items=items)
    yield from _with_other_seeds(surveyor)
