"""Find out whether a subject belongs in DataLoader workers, and whether simulated ones will do."""

from typing import Any

from ..cases.case import Case
from ..probe.probe import Probe
from ..runtime.passes import rows_of
from ..runtime.processes import starting_by
from ..runtime.torch_private import set_worker_info
from .surveyor import FIRST_ITEMS, Surveyor, TrialRun, endless_from

SPLITS = "it splits its rows by get_worker_info(), so it is a stream"
DOES_NOT_SPLIT = (
    "it asks get_worker_info(), but a worker would yield a whole pass, so it is taken for a sampler and "
    "not run in workers; if it is a stream, derive it from IterableDataset"
)
MOST_FOR_A_SHARE = 0.75  # of a whole pass: one of two workers gets half, and the draws may vary by chance


def splits_by_worker(surveyor: Surveyor, seen: list[TrialRun]) -> bool:
    """Say whether a worker yields only a share of a pass, or crashes in the attempt.

    A DataLoader keeps its sampler in the main process, and a sampler may ask only to log or to seed.
    """
    trial, passes = max(seen, key=lambda trial: len(trial.items)), list[list[Any]]()

    def alone_and_in_workers(probe: Probe) -> None:
        for worker in (None, 0, 1):
            set_worker_info(None)
            sampler = probe.build()
            if worker is not None:
                probe.record.run(f"act_as_worker({worker}, 2)")
            passes.append(rows_of(sampler.open().take(endless_from(probe.case)).value))

    verdict = surveyor.verdict(alone_and_in_workers, Case(trial.case.config, surveyor.binding), trial.recipe)
    set_worker_info(None)
    if verdict.finding:
        return bool(passes)
    # Passes with no end are cut to one length, and differ in how many distinct rows they hold.
    sizes = [[len(rows) for rows in passes], [len(set(rows)) for rows in passes]]
    return any(share < MOST_FOR_A_SHARE * counts[0] for counts in sizes for share in counts[1:])


def with_faithful_workers(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Use real workers throughout if simulated ones give other items, as they do for a DataPipe."""
    is_a_stream = surveyor.offers and surveyor.offers.protocol.runs_in_workers
    if not is_a_stream or surveyor.binding.learned.real_workers:
        return surveyor
    real = surveyor.learning(real_workers=True)
    recipes = [*surveyor.recipes(4, "roomy"), max(seen, key=lambda trial: len(trial.items)).recipe]
    for case, recipe in surveyor.cases(recipe | {"num_workers": 2} for recipe in recipes):
        # Real workers go first, since simulated ones may change what is in this process.
        with starting_by("fork"):
            in_real = Case(case.config, real.binding)
            first, again = (real.steps(in_real, recipe, most=FIRST_ITEMS) for _ in range(2))
        if first == again != surveyor.steps(case, recipe, most=FIRST_ITEMS):
            return real
        if first:
            break
    return surveyor
