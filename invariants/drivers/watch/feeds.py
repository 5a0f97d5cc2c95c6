"""From the passes of many processes to feeds: which trained, and which belong to one epoch."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import layout
from .recordings import Facts, RecordedPass, Recording, Run

Epoch = list[RecordedPass]  # one pass for each rank that made one
TRAINING, EVALUATION = "training", "evaluation"


@dataclass(eq=False)
class Fit:
    """What one feed gave one model. A sweep or a cross-validation has several."""

    job: list[Recording]
    number: int
    epochs: list[Epoch]
    others: list[RecordedPass] = field(default_factory=list)  # of a training feed: peeks, skips and scoring

    @property
    def facts(self) -> Facts:
        return self.epochs[0][0].facts

    @property
    def passes(self) -> list[RecordedPass]:
        return [each for ranks in self.epochs for each in ranks]

    @property
    def is_all_there(self) -> bool:
        """Not so where another machine wrote its trace elsewhere."""
        return len(self.job) >= self.job[0].placement.world_size

    def is_all_in(self, epoch: Epoch) -> bool:
        """Whether the ranks that made no pass have gone on without one. Otherwise theirs may be to come."""
        absent = [each for each in self.job if all(each is not one.process for one in epoch)]
        last = int(epoch[0].steps["backwards"].max(initial=0))
        return self.is_all_there and all(each.has_exited or each.backwards > last + 1 for each in absent)


@dataclass(eq=False)
class Feed:
    name: str
    role: str
    fits: list[Fit]

    @property
    def facts(self) -> Facts:
        return self.fits[0].facts


def feeds_of(run: Run) -> list[Feed]:
    found: dict[tuple[Any, ...], list[Fit]] = {}
    for job in _jobs(run.recordings):
        grouped: dict[tuple[Any, ...], dict[Any, Epoch]] = defaultdict(lambda: defaultdict(list))
        others: dict[tuple[Any, ...], list[RecordedPass]] = defaultdict(list)
        _mark_training(job)
        all_train = all(any(each.is_training for each in recording.passes) for recording in job)
        for recording in job:
            _sort_into(recording, grouped, others, all_train)
        for (*key, number), epochs in grouped.items():
            fit = Fit(job, number, [epochs[each] for each in sorted(epochs)], others[(*key, number)])
            found.setdefault(tuple(key), []).append(fit)
    feeds, names = [], Counter[str]()
    for (line, _, dataset, role), fits in sorted(found.items(), key=lambda each: each[0][3] != TRAINING):
        names[name := f"{line} {dataset}"] += 1
        feeds.append(Feed(name if names[name] == 1 else f"{name} #{names[name]}", role, fits))
    return feeds


def successions(feeds: list[Feed]) -> list[Feed]:
    """The training feeds, each with any that takes over from it, as after a broken epoch's rest."""
    joined: list[Feed] = []
    for feed in feeds:
        last = joined[-1].fits[-1] if joined else None
        if last and feed.role == TRAINING and _takes_over(feed.fits[0], last):
            fit = replace(
                last, epochs=last.epochs + feed.fits[0].epochs, others=last.others + feed.fits[0].others
            )
            joined[-1] = replace(joined[-1], fits=[*joined[-1].fits[:-1], fit, *feed.fits[1:]])
        elif feed.role == TRAINING:
            joined.append(feed)
    return joined


def _takes_over(fit: Fit, earlier: Fit) -> bool:
    last = earlier.epochs[-1][0]
    is_alike = fit.job is earlier.job and (fit.number, fit.facts.dataset) == (
        earlier.number,
        last.facts.dataset,
    )
    return is_alike and not earlier.epochs[1:] and fit.epochs[0][0].tick > last.steps["tick"].max()


def _jobs(recordings: list[Recording]) -> list[list[Recording]]:
    """The ranks that ran together. A command may start several jobs, and torchrun may restart one."""
    jobs: dict[Any, list[Recording]] = defaultdict(list)
    starts = Counter[tuple[int, ...]]()
    for each in recordings:
        place = each.placement
        starts[key := (place.job, place.world_size, place.rank)] += 1
        jobs[(*key[:2], starts[key])].append(each)
    return [sorted(job, key=lambda each: each.placement.rank) for job in jobs.values()]


def _key(one: RecordedPass) -> tuple[str, int, str]:
    return one.facts.line, one.facts.callers, one.facts.dataset


def _data(one: RecordedPass) -> tuple[Any, ...]:
    facts = one.facts
    return *_key(one), facts.subset, facts.held, str([each[1:] for each in facts.bases])


def _sort_into(recording: Recording, grouped: Any, others: Any, all_train: bool) -> None:
    """Where one rank reads the training data for all, the others cannot count its epochs."""
    fits = {fit: number for number, fit in enumerate(sorted({each.fit for each in recording.passes}))}
    trained_on = {_data(each) for each in recording.passes if each.is_training}
    epochs, counts = _without_trials(recording), Counter[Any]()
    n_epochs, lengths = 0, {len(each.steps) for each in epochs} | {each.length for each in epochs}
    for each in recording.passes:
        if each in epochs:
            key = (*_key(each), TRAINING, fits[each.fit])
            grouped[key][counts[key]].append(each)
            counts[key] += 1
            n_epochs += 1
        elif _data(each) in trained_on and not _is_another_loader(each, lengths):
            others[(*_key(each), TRAINING, fits[each.fit])].append(each)
        elif len(each.steps):
            key = (*_key(each), EVALUATION, fits[each.fit])
            time = n_epochs if all_train else 0
            grouped[key][time, counts[key, time]].append(each)
            counts[key, time] += 1


def _is_another_loader(one: RecordedPass, lengths: set[int | None]) -> bool:
    """One line may build two loaders of one dataset, or of two streams that show no size, as Trainer does."""
    is_whole = one.ending == "finished" and len(one.steps) > 0
    return is_whole and len(one.steps) not in lengths and bool(one.backwards)


def _without_trials(recording: Recording) -> set[RecordedPass]:
    """Trying a step on a batch or two, or searching for a learning rate, is no epoch."""
    by_feed: dict[Any, list[RecordedPass]] = defaultdict(list)
    for each in recording.passes:
        if each.is_training:
            by_feed[_key(each), each.fit].append(each)
    kept = set()
    for passes in by_feed.values():
        longest = max(len(each.steps) for each in passes)
        kept |= {each for each in passes if each.ending != "left" or 2 * len(each.steps) > longest}
        kept.add(passes[-1])
        if recording.loads and len(passes[0].steps) > 2:  # the rest of a broken epoch may be short
            kept.add(passes[0])
    return kept


def _lacks_grad(one: RecordedPass) -> bool:
    return bool(2 * np.count_nonzero(one.steps["flags"] & layout.WITHOUT_GRAD) > len(one.loaded))


def _mark_training(job: list[Recording]) -> None:
    """A pass trains if backward passes follow its batches."""
    for recording in job:
        _credit(recording)
    passes = [each for recording in job for each in recording.passes]
    for each in passes:
        each.is_training = _trains_throughout(each)
    trainers = {_data(each) for each in passes if each.is_training}
    for each in passes:
        # A backward pass after the last batch alone may be of an earlier batch, or another rank's.
        n_backwards, n_steps = int(each.credits.sum()), len(each.loaded)
        if n_backwards and n_steps and not _lacks_grad(each) and not each.is_training:
            is_one_step = n_steps <= 2 and (n_backwards <= 8 or not each.end)
            each.is_training = _data(each) in trainers or (
                not trainers and (is_one_step or each.facts.shuffles)
            )
        if each.facts.framework == "watched" and not each.process.backwards:  # it may not train with torch
            each.is_training = each.facts.shuffles


def _credit(recording: Recording) -> None:
    passes = recording.passes
    if not passes:
        return
    ticks, counts = (np.concatenate([each.asks(name) for each in passes]) for name in ("tick", "backwards"))
    order, credits = np.argsort(ticks, kind="stable"), np.zeros(len(ticks), np.int64)
    credits[order] = np.diff(counts[order], append=recording.backwards)
    at = 0
    for each in passes:
        each.credits = credits[at : at + len(each.loaded) + bool(each.end)]
        at += len(each.credits)


def _trains_throughout(one: RecordedPass) -> bool:
    n_steps = len(one.loaded)
    direct = np.count_nonzero(one.credits[: max(0, n_steps - 1)])
    if _lacks_grad(one):
        return bool(direct >= max(3, n_steps / 2))
    # Where two loaders are zipped, the backward pass directly follows only the second one's batch.
    return bool(direct or np.count_nonzero(np.diff(one.asks("backwards"))) >= max(2, n_steps / 2))
