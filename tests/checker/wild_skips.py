"""Samplers that skip rows for what their data holds, with twins that lose other rows too."""

import math
import random

import numpy as np
from wild_calls import CORPUS, Corpus, Planned, called, clips, cut, grouped, mixed, padded

MARKED = Corpus()
MARKED.targets = [255 if row % 11 == 3 else row % 4 for row in range(120)]
MARKED.boxes = [[(0, 9)] * (row * 7 % 6) for row in range(120)]
MARKED.graphs = [None if row % 17 == 5 else {"atoms": 5 + row * 13 % 35} for row in range(120)]
MARKED.labels = [[-100, -100 if row % 9 == 4 else row] for row in range(120)]
MARKED.voxels = [0 if row % 13 == 2 else 50 + row * 31 % 700 for row in range(120)]
MARKED.scores = np.array([math.nan if row % 19 == 7 else row * 43 % 100 / 100 for row in range(120)])
MARKED.chances = [float(row * 7 % 4) for row in range(120)]
MARKED.people = [row // 10 if row % 10 else 100 + row for row in range(120)]


class Skips(Planned):
    def __init__(self, dataset, seed=0):
        self.rows, self.seed = [row for row in range(120) if self.keeps(dataset, row)], seed

    def plan(self, rng):
        return mixed(rng, self.rows)


def skipping(name, keeps):
    """Record a sampler with this rule, and a twin that also loses its last rows."""
    sound = called(MARKED)(type(f"Skips{name}", (Skips,), {"keeps": staticmethod(keeps)}))
    short = {"plan": lambda self, rng: mixed(rng, self.rows[:-4])}
    faulty = called(MARKED, fails="coverage")(type(f"Skips{name}AndItsLastRows", (sound,), short))
    globals().update({sound.__name__: sound, faulty.__name__: faulty})


skipping("AnIgnoredLabel", lambda data, row: data.targets[row] != 255)
skipping("ImagesWithNoBox", lambda data, row: data.boxes[row])
skipping("MissingRecords", lambda data, row: data.graphs[row])
skipping("MaskedAnswers", lambda data, row: max(data.labels[row]) >= 0)
skipping("EmptyVolumes", lambda data, row: data.voxels[row])
skipping("UnknownScores", lambda data, row: not math.isnan(data.scores[row]))
skipping("PeopleWithOneImage", lambda data, row: data.people.count(data.people[row]) > 1)


@called(MARKED, 0.25)
class DrawsAboveAThreshold(Planned):
    def __init__(self, dataset, least_score, seed=0):
        self.rows, self.seed = np.flatnonzero(dataset.scores >= least_score).tolist(), seed

    def plan(self, rng):
        return rng.choices(self.rows, k=100)


@called(CORPUS, [3, 17, 44, 90])
class DrawsAllButTheRowsThatAreListed(DrawsAboveAThreshold):
    def __init__(self, dataset, exclude, seed=0):
        self.rows, self.seed = [row for row in range(len(dataset.frames)) if row not in exclude], seed


@called(MARKED)
class DrawsFourOfEachLargerClass(Planned):
    def __init__(self, dataset, seed=0):
        self.classes, self.seed = [rows for rows in grouped(dataset.people) if len(rows) >= 4], seed

    def plan(self, rng):
        return [row for rows in mixed(rng, self.classes) for row in rng.sample(rows, 4)]


@called(MARKED, asks="reachable")
class DrawsTheFirstRowsOfEachLargerClass(DrawsFourOfEachLargerClass):
    def plan(self, rng):
        return [row for rows in mixed(rng, self.classes) for row in rng.sample(rows[:5], 4)]


@called(CORPUS, 600, fails="coverage")
class LosesTheRowThatOverflows(Planned):
    def __init__(self, dataset, max_tokens, seed=0):
        self.frames, self.max_tokens, self.seed = dataset.frames, max_tokens, seed

    def order(self, rng):
        return mixed(rng, range(len(self.frames)))

    def plan(self, rng):
        batches = [[]]
        for row in self.order(rng):
            if sum(self.frames[one] for one in [*batches[-1], row]) > self.max_tokens:
                batches.append([])
            else:
                batches[-1].append(row)
        return list(filter(None, batches))


@called(CORPUS, fails="coverage")
class SeedsEachBatchAlike(Planned):
    def __init__(self, dataset, seed=0):
        self.n, self.seed = len(dataset.frames), seed

    def plan(self, rng):
        seed = rng.random()
        return [random.Random(seed).sample(range(self.n), 10) for _ in range(self.n // 10)]


@called(CORPUS, "2020-01-20", "2020-04-01", asks="coverage")
class KeepsARangeOfDates(Skips):
    def __init__(self, dataset, start, end, seed=0):
        days = np.datetime64("2020-01-01") + np.arange(len(dataset.frames))
        self.rows = np.flatnonzero((np.datetime64(start) <= days) & (days < np.datetime64(end))).tolist()
        self.seed = seed


@called(CORPUS, {"filter": {"least": 60, "classes": [0, 2]}})
class FiltersByItsConfig(Skips):
    def __init__(self, dataset, config, seed=0):
        least, classes = config["filter"].values()
        pairs = enumerate(zip(dataset.frames, dataset.targets, strict=True))
        self.rows, self.seed = [row for row, (n, label) in pairs if n >= least and label in classes], seed


@called({"from": np.array([0, 25, 41, 70]), "to": np.array([25, 41, 70, 96])}, 3)
class LeavesTheLastFramesOfEachEpisode(Skips):
    def __init__(self, episodes, n_last_frames=0, seed=0):
        spans = zip(episodes["from"].tolist(), episodes["to"].tolist(), strict=True)
        self.rows, self.seed = (
            [row for start, end in spans for row in range(start, end - n_last_frames)],
            seed,
        )


@called(CORPUS, 2, 2)
class LeavesAMarginAtBothEndsOfEachClip(Skips):
    def __init__(self, dataset, context_length, horizon, seed=0):
        self.rows = [row for rows in clips(dataset) for row in rows[context_length : len(rows) - horizon]]
        self.seed = seed


@called(CORPUS, 900, fails="coverage")
class SortsAndLosesTheRowThatOverflows(LosesTheRowThatOverflows):
    def order(self, rng):
        return sorted(super().order(rng), key=lambda row: self.frames[row] // 40)


@called(MARKED, asks="reachable")
class DrawsByChancesThatLookLikeClasses(Planned):
    def __init__(self, dataset, seed=0):
        self.chances, self.seed = dataset.chances, seed

    def plan(self, rng):
        return rng.choices(range(120), self.chances, k=120)


@called(CORPUS)
class DrawsEpisodesOfThreeClips(Planned):
    n_unreached = 0

    def __init__(self, dataset, seed=0):
        self.clips, self.seed = clips(dataset)[:17], seed
        self.clips[-1].append(119)

    def plan(self, rng):
        chosen = (rng.sample(self.clips[self.n_unreached :], 3) for _ in range(20))
        return [[row for rows in some for row in rng.sample(rows, 4)] for some in chosen]


@called(CORPUS, asks="reachable")
class NeverDrawsItsFirstClip(DrawsEpisodesOfThreeClips):
    n_unreached = 1


@called(CORPUS, 0, 4)
class DrawsFromTheClipsOfItsRank(Planned):
    def __init__(self, dataset, rank, world_size, seed=0):
        self.clips, self.rank, self.world_size, self.seed = clips(dataset), rank, world_size, seed

    def evened(self, rng):
        return padded(mixed(rng, self.clips), self.world_size)

    def plan(self, rng):
        return [rng.choices(rows, k=4) for rows in self.evened(rng)][self.rank :: self.world_size]


@called(CORPUS, 0, 4, asks="reachable")
class CutsItsClipsBeforeItShuffles(DrawsFromTheClipsOfItsRank):
    def evened(self, rng):
        return mixed(rng, self.clips[: len(self.clips) - len(self.clips) % self.world_size])


@called(CORPUS, 10)
class DrawsSoManyBatches(Planned):
    def __init__(self, dataset, n_batches, seed=0):
        self.n, self.n_batches, self.seed = len(dataset.frames), n_batches, seed

    def plan(self, rng):
        return [rng.choices(range(self.n), k=16) for _ in range(self.n_batches)]


@called(CORPUS, 10, fails="coverage")
class DrawsOneBatchSoManyTimes(DrawsSoManyBatches):
    def plan(self, rng):
        return super().plan(rng)[:1] * self.n_batches


@called(CORPUS, 8, asks="coverage")
class ThrowsAwayASecondRowOfASpeaker(Planned):
    def __init__(self, dataset, batch_size, seed=0):
        self.records, self.batch_size, self.seed = dataset.records, batch_size, seed

    def plan(self, rng):
        batches = cut(mixed(rng, range(len(self.records))), self.batch_size)
        return [list({self.records[row]["speaker"]: row for row in batch}.values()) for batch in batches]


@called(CORPUS, 8, asks="coverage")
class FiltersByAWord(Planned):
    def __init__(self, dataset, batch_size, drop_last=False, seed=0):
        self.rows = [row for row, record in enumerate(dataset.records) if "3" not in record["speaker"]]
        self.batch_size, self.drop_last, self.seed = batch_size, drop_last, seed

    def plan(self, rng):
        return cut(mixed(rng, self.rows), self.batch_size, self.drop_last)


@called(CORPUS, 8, fails="coverage")
class FiltersByAWordAndAlwaysDropsATail(FiltersByAWord):
    def plan(self, rng):
        return cut(mixed(rng, self.rows), self.batch_size, True)


@called(grouped(MARKED.people), rng=3)
class DrawsPairsFromListsOfRowsBySeed:
    def __init__(self, people, rng=None):
        if not isinstance(rng, int | None):
            raise TypeError("rng is a number")
        self.people, self.rng = [rows for rows in people if len(rows) > 1], random.Random(rng)

    def __iter__(self):
        return iter([self.rng.sample(self.rng.choice(self.people), 2) for _ in range(200)])


@called(CORPUS, mixes=True, seed=1)
class ShufflesScatteredBagsIfTold(Planned):
    def __init__(self, dataset, mixes=False, seed=0):
        self.bags, self.mixes, self.seed = (
            grouped(row**3 % 31 for row in range(len(dataset.frames))),
            mixes,
            seed,
        )

    def plan(self, rng):
        return mixed(rng, self.bags) if self.mixes else self.bags


@called(CORPUS, 8, drop_last=False, fails="coverage")
class DropsTheTailOfEachClassWhateverItIsTold(Planned):
    def __init__(self, dataset, rows_a_step, drop_last=True, seed=0):
        self.classes, self.size, self.seed = grouped(dataset.targets), rows_a_step, seed

    def plan(self, rng):
        return mixed(
            rng, [batch for rows in self.classes for batch in cut(mixed(rng, rows), self.size, True)]
        )


@called(CORPUS, 0, 2, shuffle=False, asks="equal-steps")
class UnpaddedAndCalledInOrder(Planned):
    def __init__(self, dataset, rank, world_size, shuffle=True, seed=0):
        self.rows, self.share = range(len(dataset.frames)), slice(rank, None, world_size)
        self.shuffle, self.seed = shuffle, seed

    def plan(self, rng):
        return (mixed(rng, self.rows) if self.shuffle else list(self.rows))[self.share]


class Sampler(Planned):
    def plan(self, rng):
        return mixed(rng, range(120))


@called(CORPUS, Sampler(), fails="epochs")
class KeepsTheEpochFromASamplerOfAnyName:
    def __init__(self, dataset, underlying):
        self.underlying = underlying

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.underlying)


@called(CORPUS, rank=0, n_readers=2, num_replicas=1)
class NamesItsRepeatsAsReplicas(Planned):
    def __init__(self, dataset, rank, n_readers, num_replicas, seed=0):
        self.n, self.share, self.seed = len(dataset.frames), slice(rank, None, n_readers), seed
        self.n_readers, self.copies = n_readers, num_replicas

    def plan(self, rng):
        rows = padded(mixed(rng, range(self.n)), self.n_readers)[self.share]
        return [row for row in rows for _ in range(self.copies)]


@called(CORPUS, rank=0, stride=2, num_replicas=1, fails="coverage")
class TakesAStrideAndNoShare(Planned):
    def __init__(self, dataset, rank, stride, num_replicas, seed=0):
        self.rows, self.seed = range(0, len(dataset.frames), stride), seed

    def plan(self, rng):
        return mixed(rng, self.rows)


@called(CORPUS, 8, drop_last=True)
class MayKeepEachClassInOrder(Planned):
    def __init__(self, dataset, batch_size, drop_last=False, mixes_classes=True, seed=0):
        self.classes, self.seed = grouped(dataset.targets), seed
        self.batch_size, self.drop_last, self.mixes = batch_size, drop_last, mixes_classes

    def plan(self, rng):
        classes = [mixed(rng, rows) if self.mixes else rows for rows in self.classes]
        return mixed(rng, [batch for rows in classes for batch in cut(rows, self.batch_size, self.drop_last)])


@called(CORPUS)
class ShufflesByTheGlobalGeneratorWhenItIsToldTheEpoch:
    def __init__(self, dataset):
        self.n = len(dataset.frames)
        self.set_epoch(0)

    def set_epoch(self, epoch):
        self.order = mixed(random, range(self.n))

    def __iter__(self):
        return iter(self.order)


@called(CORPUS, 4, 0, 2)
class SkipsBucketsThatFillNoGlobalBatch(Planned):
    def __init__(self, dataset, batch_size, rank, world_size, seed=0):
        step, self.share, self.seed = batch_size * world_size, slice(rank, None, world_size), seed
        buckets = cut(range(len(dataset.frames)), 57)
        self.buckets, self.step = [rows for rows in buckets if len(rows) >= step], step

    def plan(self, rng):
        return [rng.sample(rng.choice(self.buckets), self.step)[self.share] for _ in range(20)]


@called(CORPUS, 1, fails="seed-matters epochs")
class ShufflesEachClassByAConstant(Planned):
    def __init__(self, dataset, seed, by_class=True):
        self.classes, self.by_class, self.seed = grouped(dataset.targets), by_class, seed

    def plan(self, rng):
        by_class = [row for rows in self.classes for row in mixed(random.Random(0), rows)]
        return by_class if self.by_class else mixed(rng, by_class)


@called(CORPUS, seed=1)
class KeepsScatteredBagsInOrderAsItIsCalled(ShufflesScatteredBagsIfTold):
    pass


@called(CORPUS, rank=0, world_size=1, gpus_per_node=2, fails="coverage equal-steps")
class DividesAmongTheRanksOfOneNode(Planned):
    def __init__(self, dataset, rank, world_size, gpus_per_node, seed=0):
        self.n, self.share, self.seed = len(dataset), slice(rank % gpus_per_node, None, gpus_per_node), seed

    def plan(self, rng):
        return mixed(rng, range(self.n))[self.share]


WITH_BASE_CLASSES = Corpus()
WITH_BASE_CLASSES.base = [0, 2]


@called(WITH_BASE_CLASSES)
class DrawsFromTheClassesThatItsDatasetLists(Planned):
    def __init__(self, dataset, seed=0):
        self.rows, self.seed = [row for row, y in enumerate(dataset.targets) if y in dataset.base], seed

    def plan(self, rng):
        return rng.choices(self.rows, k=200)


@called(CORPUS, 4)
class GivesEachAnchorRandomNegatives(Planned):
    def __init__(self, dataset, batch_size, seed=0):
        self.rows, self.n_negatives, self.seed = range(len(dataset.frames)), batch_size - 1, seed

    def plan(self, rng):
        return [[row, *rng.sample(self.rows, self.n_negatives)] for row in mixed(rng, self.rows)]


@called(CORPUS, asks="coverage")
class FiltersWithNoLength:
    def __init__(self, dataset, seed=0):
        self.rows = [row for row, record in enumerate(dataset.records) if "3" not in record["speaker"]]
        self.rng = random.Random(seed)

    def __iter__(self):
        return iter(mixed(self.rng, self.rows))


@called(CORPUS, asks="reachable")
class DrawsSeldomAndNeverItsLastRows(Planned):
    def __init__(self, dataset, seed=0):
        self.weights, self.seed = [1 + 2 * target for target in dataset.targets][:-15], seed

    def plan(self, rng):
        return rng.choices(range(len(self.weights)), self.weights, k=100)


@called(range(120), 4, 4, num_replicas=2, rank=0)
class PadsToWholeUpdates(Planned):
    def __init__(self, dataset, batch_size, accumulates, num_replicas, rank, seed=0):
        self.n, self.update, self.seed = len(dataset), batch_size * accumulates * num_replicas, seed
        self.share = slice(rank, None, num_replicas)

    def plan(self, rng):
        return padded(mixed(rng, range(self.n)), self.update)[self.share]


@called(range(60, 120), num_replicas=2, rank=0)
class ShardsTheWrapped:
    def __init__(self, sampler, num_replicas, rank):
        self.sampler, self.n_ranks, self.rank = sampler, num_replicas, rank

    def __iter__(self):
        return iter(padded(self.rows(), self.n_ranks)[self.rank :: self.n_ranks])

    def rows(self):
        return list(self.sampler)


@called(range(60, 120), num_replicas=2, rank=0, fails="well-formed")
class ShardsThePositionsOfTheWrapped(ShardsTheWrapped):
    def rows(self):
        return range(len(self.sampler))


@called(cut(list(range(120)), 8), fails="length")
class SkipsOneBatchTooMany:
    def __init__(self, batch_sampler, skip_batches=0):
        self.batches, self.skip = batch_sampler, skip_batches

    def __iter__(self):
        return iter(list(self.batches)[self.skip + bool(self.skip) :])

    def __len__(self):
        return max(0, len(self.batches) - self.skip)


@called(cut(list(range(120)), 8), fails="length")
class SkipsOnlyInItsLength(SkipsOneBatchTooMany):
    def __iter__(self):
        return iter(self.batches)
