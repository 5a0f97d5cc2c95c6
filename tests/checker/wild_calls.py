"""Samplers in the styles that released libraries use, each with one call and its model-labelled verdict."""

import itertools
import math
import random
from collections import defaultdict

import numpy as np

CALLS = []


def called(*arguments, fails="", asks="", **named):
    """Record a call of the class, with the invariants that it breaks and those that must stay open."""

    def record(kind):
        CALLS.append((kind, lambda: kind(*arguments, **named), set(fails.split()), set(asks.split())))
        return kind

    return record


class Corpus:
    """It has 120 rows, which differ in length, class, speaker, orientation and clip."""

    def __init__(self, n=120):
        self.frames = [20 + row * 37 % 181 for row in range(n)]
        self.targets = [(0, 0, 0, 1, 1, 2)[row % 6] for row in range(n)]
        self.flag = np.array([row % 3 == 0 for row in range(n)], np.uint8)
        self.records = [{"speaker": f"s{row * row % 23}", "clip": row // 7} for row in range(n)]

    def __len__(self):
        return len(self.frames)

    def __getitem__(self, row):
        return self.records[row]


CORPUS = Corpus()


def grouped(keys):
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        groups[key].append(row)
    return list(groups.values())


def speakers(dataset):
    return grouped(record["speaker"] for record in dataset.records)


def clips(dataset):
    return grouped(record["clip"] for record in dataset.records)


def cut(rows, size, drop_last=False):
    stop = len(rows) - len(rows) % size if drop_last else len(rows)
    return [rows[at : at + size] for at in range(0, stop, size)]


def padded(items, multiple):
    return list(itertools.islice(itertools.cycle(items), len(items) + -len(items) % multiple))


class Planned:
    """A subclass plans the steps of an epoch from a seed and the epoch, and len() counts them."""

    seed = epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.plan(random.Random(f"{self.seed} {self.epoch}")))

    def __len__(self):
        return sum(1 for _ in self)


def mixed(rng, rows):
    return rng.sample(list(rows), len(rows))


@called(CORPUS, 4, num_replicas=2, rank=0)
class OrientationGroups(Planned):
    def __init__(self, dataset, samples_per_gpu=1, num_replicas=1, rank=0, seed=0):
        self.groups, self.size = grouped(dataset.flag), samples_per_gpu
        self.ranks, self.rank, self.seed = num_replicas, rank, seed

    def plan(self, rng):
        rows = [row for group in self.groups for row in padded(mixed(rng, group), self.size * self.ranks)]
        batches = mixed(rng, cut(rows, self.size))
        share = len(batches) // self.ranks
        return [row for batch in batches[self.rank * share :][:share] for row in batch]


@called(CORPUS, 4, [32, 80, 130, 180], num_replicas=2, rank=0)
class BucketsWithinBounds(Planned):
    """Rows outside the outer bounds are left out, and each bucket is padded to whole steps."""

    def __init__(self, dataset, batch_size, boundaries, num_replicas=1, rank=0, shuffle=True):
        self.buckets = [
            [row for row, frames in enumerate(dataset.frames) if low < frames <= high]
            for low, high in itertools.pairwise(boundaries)
        ]
        self.size, self.ranks, self.rank, self.shuffle = batch_size, num_replicas, rank, shuffle

    def plan(self, rng):
        order = (lambda rows: mixed(rng, rows)) if self.shuffle else list
        shares = (
            padded(order(rows), self.size * self.ranks)[self.rank :: self.ranks] for rows in self.buckets
        )
        return order([batch for rows in shares for batch in cut(rows, self.size)])


@called(CORPUS, 600, seed=1)
class FrameBudget(Planned):
    def __init__(self, dataset, max_frames, drop_last=False, seed=0):
        self.frames, self.budget, self.drop_last, self.seed = dataset.frames, max_frames, drop_last, seed

    def is_full(self, batch, row):
        return sum(self.frames[one] for one in (*batch, row)) > self.budget

    def packed(self, rows):
        batches = [[]]
        for row in rows:
            batches += [[]] if batches[-1] and self.is_full(batches[-1], row) else []
            batches[-1].append(row)
        return batches[:-1] if self.drop_last else batches

    def plan(self, rng):
        return self.packed(mixed(rng, range(len(self.frames))))


@called(CORPUS, 600, fails="batch-composition")
class OverrunsItsBudget(FrameBudget):
    def is_full(self, batch, row):
        return sum(self.frames[one] for one in batch) >= self.budget


@called(CORPUS, 600)
class PaddedFrameBudget(FrameBudget):
    def is_full(self, batch, row):
        return max(self.frames[one] for one in (*batch, row)) * (len(batch) + 1) > self.budget


@called(CORPUS, 600, fails="reachable")
class SortsAndDropsItsLongest(FrameBudget):
    def plan(self, rng):
        return mixed(rng, self.packed(sorted(range(len(self.frames)), key=self.frames.__getitem__)))


@called(CORPUS, 600, fails="coverage")
class NeverYieldsItsLastBatch(FrameBudget):
    def __init__(self, dataset, max_frames, seed=0):
        super().__init__(dataset, max_frames, True, seed)

    plan = SortsAndDropsItsLongest.plan


@called(CORPUS, 180)
class SkipsRowsAboveItsBudget(FrameBudget):
    def plan(self, rng):
        return self.packed(mixed(rng, [row for row, size in enumerate(self.frames) if size <= self.budget]))


@called(CORPUS, 8, min_frames=40, max_length=170)
class FiltersByLength(Planned):
    def __init__(self, dataset, batch_size, min_frames=0, max_length=1000, seed=0):
        self.rows = [row for row, size in enumerate(dataset.frames) if min_frames <= size <= max_length]
        self.size, self.seed = batch_size, seed

    def plan(self, rng):
        return cut(mixed(rng, self.rows), self.size)


@called(CORPUS, 8, 50)
class DrawsFromBuckets(Planned):
    def __init__(self, dataset, batch_size, bucket_width, seed=0):
        self.buckets, self.size, self.seed = self.sorted_into(dataset.frames, bucket_width), batch_size, seed

    def sorted_into(self, frames, width):
        return grouped((size - 1) // width for size in frames)

    def plan(self, rng):
        return [rng.choices(rng.choice(self.buckets), k=self.size) for _ in range(120 // self.size)]


@called(CORPUS, 8, 60, asks="reachable")
class HasNoBucketForItsLongest(DrawsFromBuckets):
    def sorted_into(self, frames, width):
        numbers = range(max(frames) // width)
        return [[row for row, size in enumerate(frames) if size // width == at] for at in numbers]


@called(CORPUS, 8, 2)
class SpeakersTimesUtterances(Planned):
    """It ends when too few speakers have rows left."""

    def __init__(self, data_source, batch_size, num_instances, seed=0):
        if batch_size % num_instances or batch_size // num_instances > len(speakers(data_source)):
            raise ValueError("the batch size does not fit")
        self.groups, self.k, self.p = speakers(data_source), num_instances, batch_size // num_instances
        self.seed = seed

    def plan(self, rng):
        left, rows = [cut(mixed(rng, group), self.k, True) for group in self.groups], []
        while len(left := [parts for parts in left if parts]) >= self.p:
            rows += [row for parts in rng.sample(left, self.p) for row in parts.pop()]
        return rows


@called(CORPUS, 4)
class EachSpeakerOnce:
    def __init__(self, data_source, num_instances=4):
        self.groups, self.k = speakers(data_source), num_instances

    def __len__(self):
        return len(self.groups) * self.k

    def __iter__(self):
        for at in np.random.permutation(len(self.groups)):
            rows = self.groups[at]
            yield from np.random.choice(rows, self.k, replace=len(rows) < self.k).tolist()


@called(CORPUS.targets, 10, 2, 5)
class Episodes:
    def __init__(self, label, n_batch, n_cls, n_per):
        self.groups, self.steps, self.ways, self.shots = grouped(label), n_batch, n_cls, n_per

    def __len__(self):
        return self.steps

    def __iter__(self):
        for _ in range(self.steps):
            classes = random.sample(self.groups, self.ways)
            yield np.array([random.sample(rows, self.shots) for rows in classes]).T.reshape(-1)


@called(CORPUS)
class InverseFrequency:
    def __init__(self, dataset, indices=None, num_samples=None):
        self.rows = list(range(len(dataset))) if indices is None else indices
        self.draws = len(self.rows) if num_samples is None else num_samples
        self.weights = [1 / dataset.targets.count(dataset.targets[row]) for row in self.rows]

    def __len__(self):
        return self.draws

    def __iter__(self):
        return iter(random.choices(self.rows, self.weights, k=self.draws))


@called(CORPUS.targets, 12)
class Stratified(Planned):
    """Its batches keep the shares of the classes, and so hold about as many rows as it is told."""

    def __init__(self, y, batch_size, seed=0):
        self.groups, self.steps, self.seed = grouped(y), max(1, len(y) // batch_size), seed

    def plan(self, rng):
        rows = [row for group in self.groups for row in mixed(rng, group)]
        return [rows[at :: self.steps] for at in range(self.steps)]


@called(list(range(24)), list(range(24, 120)), 8, 6)
class TwoStreams:
    def __init__(self, primary_indices, secondary_indices, batch_size, secondary_batch_size):
        self.first, self.second, self.size = primary_indices, secondary_indices, secondary_batch_size
        self.own = batch_size - secondary_batch_size
        assert len(self.first) >= self.own > 0 and len(self.second) >= self.size > 0

    def __len__(self):
        return len(self.first) // self.own

    def __iter__(self):
        others = (row for _ in itertools.count() for row in mixed(random, self.second))
        for batch in cut(mixed(random, self.first), self.own, True):
            yield (*batch, *itertools.islice(others, self.size))


@called(CORPUS, 2)
class SomeFramesOfEachClip:
    def __init__(self, video_clips, max_clips_per_video):
        self.clips, self.most = clips(video_clips), max_clips_per_video

    def __len__(self):
        return sum(min(len(rows), self.most) for rows in self.clips)

    def __iter__(self):
        return iter(mixed(random, [row for rows in self.clips for row in mixed(random, rows)[: self.most]]))


@called(CORPUS, 3)
class EvenlySpacedFrames(SomeFramesOfEachClip):
    def __iter__(self):
        for rows in self.clips:
            yield from (rows[int(at)] for at in np.linspace(0, len(rows) - 1, min(len(rows), self.most)))


@called(CORPUS, asks="coverage")
class FirstFrameOfEachClip:
    def __init__(self, dataset):
        self.rows = [rows[0] for rows in clips(dataset)]

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(self.rows)


@called(CORPUS, num_replicas=2, rank=0)
class WholeClipsOnEachRank(Planned):
    """Each rank repeats its own rows until it has as many as the largest share."""

    def __init__(self, dataset, num_replicas, rank, seed=0):
        rows = clips(dataset)
        shares = [list(itertools.chain(*rows[at::num_replicas])) for at in range(num_replicas)]
        self.rows, self.steps, self.seed = shares[rank], max(map(len, shares)), seed

    def plan(self, rng):
        return padded(mixed(rng, self.rows), self.steps)


@called(CORPUS, num_replicas=2, rank=0, fails="coverage")
class EveryRankRepeatsClips(WholeClipsOnEachRank):
    def __init__(self, dataset, num_replicas, rank, seed=0):
        super().__init__(dataset, num_replicas, rank, seed)
        self.steps += 4 * (num_replicas - 1)


@called(CORPUS, num_replicas=2, rank=0, asks="equal-steps")
class UnpaddedForEvaluation(Planned):
    def __init__(self, dataset, num_replicas=1, rank=0, shuffle=False, seed=0):
        self.n, self.ranks, self.rank, self.shuffle, self.seed = (
            len(dataset),
            num_replicas,
            rank,
            shuffle,
            seed,
        )

    def plan(self, rng):
        return (mixed(rng, range(self.n)) if self.shuffle else range(self.n))[self.rank :: self.ranks]


@called(CORPUS, num_replicas=2, rank=0, shuffle=True, asks="equal-steps")
class UnpaddedAndToldToShuffle(UnpaddedForEvaluation):
    pass


@called(CORPUS, num_replicas=2, rank=0, fails="equal-steps")
class UnpaddedForTraining(UnpaddedForEvaluation):
    def __init__(self, dataset, num_replicas=1, rank=0, shuffle=True, seed=0):
        super().__init__(dataset, num_replicas, rank, shuffle, seed)


@called(CORPUS, 2, 0, asks="equal-steps")
class PadsIfAsked(Planned):
    def __init__(self, dataset, num_replicas, rank, even=False, seed=0):
        self.n, self.ranks, self.rank, self.even, self.seed = len(dataset), num_replicas, rank, even, seed

    def plan(self, rng):
        return padded(mixed(rng, range(self.n)), self.ranks if self.even else 1)[self.rank :: self.ranks]


@called(CORPUS, 8, 2, 0)
class EvensRanksByDropping(Planned):
    def __init__(self, dataset, batch_size, world_size, rank, shuffle=True, seed=0):
        self.frames, self.size, self.ranks, self.rank = dataset.frames, batch_size, world_size, rank
        self.shuffle, self.seed = shuffle, seed

    def plan(self, rng):
        batches = cut(sorted(range(len(self.frames)), key=self.frames.__getitem__), self.size)
        batches = mixed(rng, batches) if self.shuffle else batches
        return batches[self.rank :: self.ranks][: len(batches) // self.ranks]


@called(CORPUS, 8, 2, 0, shuffle=False, fails="coverage")
class DropsRowsOfAnEvaluation(EvensRanksByDropping):
    pass


@called(CORPUS, 8, 2, 0)
class ContiguousForPrediction:
    def __init__(self, dataset, batch_size, num_replicas, rank):
        self.rows = padded(range(len(dataset)), batch_size * num_replicas)
        self.share, self.rank = len(self.rows) // num_replicas, rank

    def __len__(self):
        return self.share

    def __iter__(self):
        return iter(self.rows[self.rank * self.share :][: self.share])


@called(CORPUS, 40, 4, 2, 0, fails="global-rng")
class GivenIterations:
    """One pass is the whole run."""

    def __init__(self, dataset, total_iter, batch_size, world_size, rank, last_iter=-1, seed=0):
        np.random.seed(seed)
        share = total_iter * batch_size
        rows = np.random.permutation(np.resize(np.arange(len(dataset)), share * world_size))
        self.rows = rows[rank * share :][:share][(last_iter + 1) * batch_size :].tolist()

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(self.rows)


@called(CORPUS, 2, 0)
class RepeatedAugmentation(Planned):
    def __init__(self, dataset, num_replicas, rank, shuffle=True, repetitions=3, seed=0):
        self.n, self.ranks, self.rank, self.seed = len(dataset), num_replicas, rank, seed
        self.shuffle, self.copies = shuffle, repetitions

    def plan(self, rng):
        rows = np.repeat(mixed(rng, range(self.n)) if self.shuffle else range(self.n), self.copies).tolist()
        return padded(rows, self.ranks)[self.rank :: self.ranks][: self.n // self.ranks]


@called(CORPUS, rank=0, num_replicas=2)
class EndlessWithSwaps:
    def __init__(self, dataset, rank=0, num_replicas=1, shuffle=True, seed=0, window_size=0.5):
        self.n, self.rank, self.ranks, self.seed = len(dataset), rank, num_replicas, seed
        self.shuffle, self.window = shuffle, round(len(dataset) * window_size)

    def __iter__(self):
        rng = random.Random(self.seed)
        order = mixed(rng, range(self.n)) if self.shuffle else list(range(self.n))
        for step in itertools.count():
            at = step % self.n
            if step % self.ranks == self.rank:
                yield order[at]
            if self.shuffle and self.window > 1:
                other = (at - rng.randrange(self.window)) % self.n
                order[at], order[other] = order[other], order[at]


@called(cut(list(range(50)), 4), 30)
class ForSomeIterations:
    def __init__(self, batch_sampler, num_iterations, start_iter=0):
        self.batches, self.stop, self.start = batch_sampler, num_iterations, start_iter

    def __len__(self):
        return self.stop

    def __iter__(self):
        if not len(self.batches):
            raise ValueError("no batch")
        laps = itertools.chain.from_iterable(itertools.repeat(self.batches))
        return itertools.islice(laps, self.stop - self.start)


@called(range(50), 4, False)
class BatchesWithAScale:
    def __init__(self, sampler, batch_size, drop_last, scales=(320, 416, 512)):
        self.sampler, self.size, self.drop_last, self.scales = sampler, batch_size, drop_last, scales

    def __len__(self):
        return len(cut(range(len(self.sampler)), self.size, self.drop_last))

    def __iter__(self):
        for batch in cut(list(self.sampler), self.size, self.drop_last):
            scale = random.choice(self.scales)
            yield [(scale, scale, row) for row in batch]


@called(CORPUS, 8, 0.5)
class LargerBatchesOfShortRows(Planned):
    def __init__(self, dataset, batch_size, ratio=0, seed=0):
        self.buckets, self.size, self.seed = grouped(size // 50 for size in dataset.frames), batch_size, seed
        self.factors = [max(1, int(ratio * 250 / dataset.frames[rows[0]])) for rows in self.buckets]

    def plan(self, rng):
        pairs = zip(self.buckets, self.factors, strict=True)
        return mixed(rng, [batch for rows, k in pairs for batch in cut(mixed(rng, rows), k * self.size)])


@called(CORPUS, 8, 0.5, fails="well-formed")
class OneRowTooMany(LargerBatchesOfShortRows):
    def __init__(self, dataset, batch_size, ratio=0, seed=0):
        super().__init__(dataset, batch_size + 1, ratio, seed)


@called(CORPUS, 4)
class PairsOfEachRow(Planned):
    """Its batch size counts anchors, and each comes with a row of its class."""

    def __init__(self, dataset, batch_size, seed=0):
        self.targets, self.size, self.seed = dataset.targets, batch_size, seed

    def plan(self, rng):
        groups = grouped(self.targets)
        batches = cut(mixed(rng, range(len(self.targets))), self.size, True)
        return [batch + [rng.choice(groups[self.targets[row]]) for row in batch] for batch in batches]


@called([range(40), range(70)], 4)
class TakesTurns(Planned):
    """Each batch is of one source, and the shorter source goes round again."""

    def __init__(self, datasets, batch_size, seed=0):
        self.sizes, self.size, self.seed = list(map(len, datasets)), batch_size, seed

    def plan(self, rng):
        longest = math.ceil(max(self.sizes) / self.size) * self.size
        starts = itertools.accumulate([0, *self.sizes])
        sources = [
            mixed(rng, range(start, start + size)) for start, size in zip(starts, self.sizes, strict=False)
        ]
        turns = zip(*(cut(padded(rows, longest), self.size) for rows in sources), strict=True)
        return [batch for turn in turns for batch in turn]


@called([range(40), range(60)], num_replicas=2, rank=0)
class RanksForEachSource(Planned):
    def __init__(self, datasets, num_replicas, rank, seed=0):
        self.sizes, self.each, self.seed = list(map(len, datasets)), math.ceil(num_replicas / 2), seed
        self.source, self.rank = divmod(rank, self.each)

    def plan(self, rng):
        start = sum(self.sizes[: self.source])
        rows = mixed(rng, range(start, start + self.sizes[self.source]))
        return rows[self.rank :: self.each][: min(self.sizes) // self.each]


@called(range(1000), num_samples=64)
class AtMost:
    def __init__(self, sampler, num_samples=None):
        self.sampler, self.most = sampler, num_samples

    def __len__(self):
        return min(len(self.sampler), self.most or len(self.sampler))

    def __iter__(self):
        return itertools.islice(self.sampler, self.most)


@called(range(50), num_samples=64, fails="num-samples")
class AskedForMoreAndCaps(AtMost):
    pass


@called(40, 60)
class OneChunk:
    def __init__(self, num_samples, start=0):
        self.rows = range(start, start + num_samples)

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(self.rows)


@called(CORPUS, 8)
class SeededByItsEpoch(Planned):
    def __init__(self, dataset, batch_size):
        self.n, self.size = len(dataset), batch_size

    def plan(self, rng):
        return cut(mixed(rng, range(self.n)), self.size)


@called(CORPUS, 24, fails="length")
class StartsLateAndCountsAll:
    def __init__(self, dataset, start_idx=0):
        self.n, self.start = len(dataset), start_idx

    def __len__(self):
        return self.n

    def __iter__(self):
        yield from range(self.start, self.n)
        self.start = 0


@called(CORPUS, 24)
class StartsLateAndCountsTheRest(StartsLateAndCountsAll):
    def __len__(self):
        return max(0, self.n - self.start)


@called(CORPUS)
class KnowsWhenItRuns(Planned):
    """`running` is its own state, which only a copy of it is given."""

    def __init__(self, dataset, shuffle=True, seed=0, running=False):
        self.n, self.shuffle, self.seed, self.running = len(dataset), shuffle, seed, running
        self.rows = range(self.n + running)

    def __len__(self):
        return self.n

    def plan(self, rng):
        self.running = True
        yield from mixed(rng, self.rows) if self.shuffle else self.rows
        self.running = False


@called(CORPUS)
class InOrderWhateverItsParentTakes(KnowsWhenItRuns):
    def __init__(self, dataset, **kwargs):
        super().__init__(dataset, **kwargs)

    def plan(self, rng):
        return range(self.n)


@called(CORPUS, shuffle=True, fails="switches seed-matters")
class ToldToShuffleAndDoesNot(InOrderWhateverItsParentTakes):
    pass


@called({f"utt{row}": size for row, size in enumerate(CORPUS.frames)}, 8)
class SortedKeys:
    """Its batches hold names, and the remainder is spread over them."""

    def __init__(self, shapes, batch_size, drop_last=False):
        keys, steps = sorted(shapes, key=shapes.get), max(1, len(shapes) // batch_size)
        spread = [keys[at * len(keys) // steps : (at + 1) * len(keys) // steps] for at in range(steps)]
        self.batches = list(map(tuple, cut(keys, batch_size, True) if drop_last else spread))

    def __len__(self):
        return len(self.batches)

    def __iter__(self):
        return iter(self.batches)


@called(CORPUS, 8)
class NoSpeakerTwice(Planned):
    def __init__(self, dataset, batch_size, drop_last=False, seed=0):
        self.keys = [record["speaker"] for record in dataset.records]
        self.size, self.drop_last, self.seed = batch_size, drop_last, seed

    def plan(self, rng):
        left, batches = mixed(rng, range(len(self.keys))), []
        while left:
            batch = list({self.keys[row]: row for row in left}.values())[: self.size]
            left = [row for row in left if row not in batch]
            batches += [batch] if len(batch) == self.size or not self.drop_last else []
        return batches


@called(CORPUS, 4, drop_last=True)
class BatchesOfOneSpeaker(Planned):
    def __init__(self, dataset, batch_size, drop_last=False, seed=0):
        self.groups, self.size, self.drop_last, self.seed = speakers(dataset), batch_size, drop_last, seed

    def plan(self, rng):
        parts = (cut(mixed(rng, rows), self.size, self.drop_last) for rows in self.groups)
        return mixed(rng, list(itertools.chain(*parts)))


@called(CORPUS, 4)
class FullBatchesOfOneClass(BatchesOfOneSpeaker):
    def __init__(self, dataset, batch_size, seed=0):
        self.groups, self.size, self.drop_last, self.seed = grouped(dataset.targets), batch_size, True, seed


@called(CORPUS, 3, 2)
class WindowsWithinClips(Planned):
    def __init__(self, dataset, n_frames, stride, seed=0):
        starts = [row for rows in clips(dataset) for row in rows[: len(rows) - n_frames + 1 : stride]]
        self.windows, self.seed = [tuple(range(start, start + n_frames)) for start in starts], seed

    def plan(self, rng):
        return mixed(rng, self.windows)


@called(CORPUS, 0.3)
class Curriculum(Planned):
    """It begins with the shortest rows, and takes more in each epoch."""

    def __init__(self, dataset, start_fraction=0.3, seed=0):
        self.order = sorted(range(len(dataset)), key=dataset.frames.__getitem__)
        self.first, self.seed = start_fraction, seed

    def plan(self, rng):
        return mixed(rng, self.order[: int(len(self.order) * min(1, self.first + self.epoch / 10))])


@called(CORPUS, 0.25)
class NegativesUndersampled(Planned):
    def __init__(self, dataset, negative_ratio, seed=0):
        self.negatives, *others = grouped(dataset.targets)
        self.positives, self.ratio, self.seed = list(itertools.chain(*others)), negative_ratio, seed

    def plan(self, rng):
        kept = mixed(rng, self.negatives)[: int(self.ratio * len(self.positives))]
        return mixed(rng, self.positives + kept)


@called(CORPUS, 8, 4, fails="length")
class SortedWithinPools:
    """Each pool ends on a short batch, which len() does not count."""

    def __init__(self, dataset, batch_size, pool_factor=100):
        self.frames, self.size, self.pool = dataset.frames, batch_size, 10 * pool_factor + 1

    def __len__(self):
        return math.ceil(len(self.frames) / self.size)

    def __iter__(self):
        for rows in cut(mixed(random, range(len(self.frames))), self.pool):
            yield from mixed(random, cut(sorted(rows, key=self.frames.__getitem__), self.size))


@called(CORPUS, 8)
class SortishOnRanks(Planned):
    def __init__(self, dataset, batch_size, num_replicas=1, rank=0, add_extra_examples=True, seed=0):
        self.frames, self.size, self.ranks, self.rank = dataset.frames, batch_size, num_replicas, rank
        self.pads, self.seed = add_extra_examples, seed

    def plan(self, rng):
        rows = padded(range(len(self.frames)), self.ranks if self.pads else 1)[self.rank :: self.ranks]
        pools = cut(mixed(rng, rows), 5 * self.size)
        return [row for pool in pools for row in sorted(pool, key=self.frames.__getitem__)]


@called(np.array(CORPUS.targets) > 0)
class RowsOfAMask:
    def __init__(self, mask):
        self.rows = np.flatnonzero(mask).tolist()

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(mixed(random, self.rows))


@called(CORPUS, 50)
class MiniEpochs:
    """Each pass goes on with one shuffle of all rows."""

    def __init__(self, data_source, epoch_size):
        self.n, self.size, self.left = len(data_source), epoch_size, []

    def __len__(self):
        return self.size

    def __iter__(self):
        rows = mixed(random, range(self.n))
        return iter(padded(rows, self.size)[: self.size])


@called(CORPUS, 12)
class EqualRowsOfEachClass:
    """The classes must divide its batch size."""

    def __init__(self, dataset, batch_size):
        self.groups = grouped(dataset.targets)
        self.each, self.steps = batch_size // len(self.groups), len(dataset) // batch_size

    def __len__(self):
        return self.steps

    def __iter__(self):
        for _ in range(self.steps):
            yield [row for rows in self.groups for row in random.sample(rows, self.each)]


@called(CORPUS.targets, 12)
class EqualRowsOfEachLabel(EqualRowsOfEachClass):
    def __init__(self, labels, batch_size):
        self.groups = grouped(labels)
        self.each = batch_size // len(self.groups)
        self.steps = min(map(len, self.groups)) // self.each


@called(CORPUS, 8)
class PairsOfOneSpeaker:
    def __init__(self, dataset, batch_size):
        self.groups, self.size = [rows for rows in speakers(dataset) if rows[1:]], batch_size

    def __len__(self):
        return 10 * self.size

    def __iter__(self):
        for _ in range(10):
            for rows in random.sample(self.groups, self.size // 2):
                yield from random.sample(rows, 2)


@called(CORPUS, 4, 10)
class SomeBatches:
    """Its num_samples counts batches."""

    def __init__(self, dataset, batch_size, num_samples):
        self.n, self.size, self.steps = len(dataset), batch_size, num_samples

    def __len__(self):
        return self.steps

    def __iter__(self):
        return (random.choices(range(self.n), k=self.size) for _ in range(self.steps))


@called(CORPUS, num_samples=3)
class SomeViewsOfEachRow(Planned):
    def __init__(self, data_source, num_samples=2, seed=0):
        self.n, self.views, self.seed = len(data_source), num_samples, seed

    def plan(self, rng):
        return [row for row in mixed(rng, range(self.n)) for _ in range(self.views)]


@called(CORPUS, 300)
class OverlongEpoch:
    def __init__(self, dataset, length):
        self.n, self.length = len(dataset), length

    def __len__(self):
        return self.length

    def __iter__(self):
        return (random.randrange(self.n) for _ in range(self.length))


@called(CORPUS, 10)
class StartsOfWindows:
    def __init__(self, data_source, seq_len, shuffle=True):
        self.rows, self.shuffle = range(max(0, len(data_source) - seq_len + 1)), shuffle

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(mixed(random, self.rows) if self.shuffle else self.rows)


@called(CORPUS, 3)
class StartsWithinClips(StartsOfWindows):
    def __init__(self, dataset, horizon, shuffle=True):
        self.rows = [row for rows in clips(dataset) for row in rows[: max(0, len(rows) - horizon + 1)]]
        self.shuffle = shuffle


@called(Corpus(119), 1, 2)
class WithoutTheEdgesOfClips(StartsOfWindows):
    def __init__(self, dataset, drop_first=0, drop_final=0, shuffle=True):
        self.rows = [row for rows in clips(dataset) for row in rows[drop_first : len(rows) - drop_final]]
        self.shuffle = shuffle


@called(CORPUS, 4, asks="coverage")
class ParallelStreams:
    """Each place of a batch reads on through a part of the rows, as for a recurrent model."""

    def __init__(self, data_source, batch_size):
        self.size, self.steps = batch_size, len(data_source) // batch_size

    def __len__(self):
        return self.steps

    def __iter__(self):
        return ([step + at * self.steps for at in range(self.size)] for step in range(self.steps))


@called(CORPUS, 8)
class AlwaysFullBatches(Planned):
    def __init__(self, dataset, batch_size, shuffle=True, seed=0):
        self.n, self.size, self.shuffle, self.seed = len(dataset), batch_size, shuffle, seed

    def plan(self, rng):
        return cut(padded(mixed(rng, range(self.n)) if self.shuffle else range(self.n), self.size), self.size)


@called(CORPUS, 8)
class NoBatchOfOneRow(AlwaysFullBatches):
    """A last batch of one row would break batch norm."""

    def plan(self, rng):
        batches = cut(mixed(rng, range(self.n)) if self.shuffle else list(range(self.n)), self.size)
        return batches[:-1] if len(batches[-1]) == 1 < self.size else batches


@called(CORPUS, 8)
class FillsEachSpeakersBatch(BatchesOfOneSpeaker):
    def __init__(self, dataset, batch_size, seed=0):
        super().__init__(dataset, batch_size, False, seed)

    def plan(self, rng):
        return mixed(rng, [padded(batch, self.size) for batch in super().plan(rng)])


@called(CORPUS, 16, 2, 0)
class SplitsEachGlobalBatch(Planned):
    def __init__(self, dataset, batch_size, num_replicas, rank, seed=0):
        if batch_size % num_replicas:
            raise ValueError("the ranks must divide the batch size")
        self.n, self.size, self.ranks, self.rank = len(dataset), batch_size, num_replicas, rank
        self.seed = seed

    def plan(self, rng):
        return [batch[self.rank :: self.ranks] for batch in cut(mixed(rng, range(self.n)), self.size, True)]


@called(CORPUS, 600, 2, 0)
class BudgetOnRanks(FrameBudget):
    """It repeats batches until the ranks have equally many."""

    def __init__(self, dataset, max_frames, num_replicas, rank, seed=0):
        super().__init__(dataset, max_frames, False, seed)
        self.ranks, self.rank = num_replicas, rank

    def plan(self, rng):
        return padded(super().plan(rng), self.ranks)[self.rank :: self.ranks]


@called(CORPUS, 600, 2, 0)
class BudgetOnRanksDrops(BudgetOnRanks):
    def plan(self, rng):
        batches = FrameBudget.plan(self, rng)
        return batches[self.rank : len(batches) - len(batches) % self.ranks : self.ranks]


@called(CORPUS, 600, 2, 0, fails="equal-steps")
class PacksAfterItShards(BudgetOnRanks):
    def plan(self, rng):
        return self.packed(padded(mixed(rng, range(len(self.frames))), self.ranks)[self.rank :: self.ranks])


@called(CORPUS, 2, 0)
class WeightedOnRanks(Planned):
    def __init__(self, dataset, num_replicas, rank, replacement=True, seed=0):
        self.weights = np.array([1 / dataset.targets.count(label) for label in dataset.targets])
        self.ranks, self.rank, self.replacement, self.seed = num_replicas, rank, replacement, seed

    def plan(self, rng):
        n, generator = len(self.weights), np.random.default_rng(rng.getrandbits(32))
        rows = generator.choice(n, n, self.replacement, self.weights / self.weights.sum()).tolist()
        return padded(rows, self.ranks)[self.rank :: self.ranks]


@called(CORPUS, 2, 0)
class RepeatFactors(Planned):
    """A rare class's rows come more often, and a fraction is rounded by chance."""

    def __init__(self, dataset, num_replicas, rank, shuffle=True, seed=0):
        self.factors = [(1, 1.2, 1.7)[label] for label in dataset.targets]
        self.ranks, self.rank, self.shuffle, self.seed = num_replicas, rank, shuffle, seed

    def plan(self, rng):
        rows = [row for row, times in enumerate(self.factors) for _ in range(int(times + rng.random()))]
        return padded(mixed(rng, rows) if self.shuffle else rows, self.ranks)[self.rank :: self.ranks]


@called(CORPUS, "upsampling")
class ClassesUpOrDown:
    def __init__(self, dataset, mode="downsampling", shuffle=True):
        self.groups, self.shuffle = grouped(dataset.targets), shuffle
        self.each = (max if mode == "upsampling" else min)(map(len, self.groups))

    def __len__(self):
        return self.each * len(self.groups)

    def __iter__(self):
        rows = [row for rows in self.groups for row in padded(mixed(random, rows), self.each)[: self.each]]
        return iter(mixed(random, rows) if self.shuffle else rows)


@called(CORPUS, 4, oversample=False)
class OversamplesIfAsked(Planned):
    def __init__(self, dataset, batch_size, oversample=False, seed=0):
        self.groups, self.size, self.oversample = grouped(dataset.targets), batch_size, oversample
        self.seed = seed

    def plan(self, rng):
        each = max(map(len, self.groups)) if self.oversample else 1
        return cut(mixed(rng, [row for rows in self.groups for row in padded(rows, each)]), self.size)


@called([3, 17, 5, 40, 41, 90, 7, 64, 12, 33], 4)
class BatchesOfASplit(Planned):
    def __init__(self, train_ids, batch_size, drop_last=False, seed=0):
        self.rows, self.size, self.drop_last, self.seed = train_ids, batch_size, drop_last, seed

    def plan(self, rng):
        return cut(mixed(rng, self.rows), self.size, self.drop_last)


@called(Corpus(7), 2, num_replicas=2, rank=1)
class OnSevenRows(OrientationGroups):
    pass


@called(CORPUS, [0, 2])
class OfSomeClasses(StartsOfWindows):
    def __init__(self, dataset, wanted, shuffle=True):
        self.rows = [row for row, label in enumerate(dataset.targets) if label in wanted]
        self.shuffle = shuffle


@called(CORPUS, asks="coverage")
class ForgetsItsLastClass(OfSomeClasses):
    def __init__(self, dataset, shuffle=True):
        super().__init__(dataset, range(max(dataset.targets)), shuffle)


@called(CORPUS, 8, fails="reachable", asks="coverage")
class SortsAndCutsItsTail(Planned):
    def __init__(self, dataset, batch_size, seed=0):
        self.frames, self.size, self.seed = dataset.frames, batch_size, seed

    def plan(self, rng):
        return mixed(rng, cut(sorted(range(len(self.frames)), key=self.frames.__getitem__), self.size, True))


@called(CORPUS, 6)
class AnchorsWithTheirPartners:
    def __init__(self, dataset, n_triplets):
        self.groups, self.count = grouped(dataset.targets), n_triplets

    def __len__(self):
        return self.count

    def __iter__(self):
        for _ in range(self.count):
            own, other = random.sample(self.groups, 2)
            yield (*random.sample(own, 2), random.choice(other))


@called(CORPUS, 8, fails="abandoned-pass")
class EndlessWithBuffers:
    """A pass that is left keeps its group's buffer full, and that group never comes again."""

    def __init__(self, dataset, batch_size, seed=0):
        self.flag, self.size, self.buffers = dataset.flag, batch_size, ([], [])
        rng = random.Random(seed)
        self.rows = (row for _ in itertools.count() for row in mixed(rng, range(len(dataset))))

    def __iter__(self):
        for row in self.rows:
            (buffer := self.buffers[self.flag[row]]).append(row)
            if len(buffer) == self.size:
                yield from buffer[:]
                buffer.clear()


@called(CORPUS)
class SourcesInRandomTurns(Planned):
    """Its mode picks the sources at random also unshuffled, and a switch repeats the smaller one."""

    def __init__(self, dataset, shuffle=True, mode="random", refill=False, seed=0):
        assert mode == "random"
        self.n, self.shuffle, self.refill, self.seed = len(dataset.frames), shuffle, refill, seed

    def plan(self, rng):
        sources = [list(range(self.n // 3)), list(range(self.n // 3, self.n))]
        sources = [mixed(rng, rows) if self.shuffle else rows for rows in sources]
        sources[0] *= 1 + self.refill
        return [
            sources[source].pop(0) for source in mixed(rng, [0] * len(sources[0]) + [1] * len(sources[1]))
        ]


@called(CORPUS.targets, fails="switches")
class IgnoresReplacement(Planned):
    def __init__(self, labels, replacement=True, seed=0):
        self.classes, self.replacement, self.seed = grouped(labels), replacement, seed

    def drawn(self, rng, rows):
        return [rows[int(rng.random() * len(rows))] for _ in range(40)]

    def plan(self, rng):
        return mixed(rng, [row for rows in self.classes for row in self.drawn(rng, rows)])


@called(CORPUS.targets)
class ReplacesOnlyInSmallClasses(IgnoresReplacement):
    def drawn(self, rng, rows):
        return super().drawn(rng, rows) if self.replacement or len(rows) < 40 else mixed(rng, rows)[:40]


@called(CORPUS, fails="epochs")
class ShuffledOnceForEvaluation(Planned):
    def __init__(self, dataset, seed=0):
        self.n, self.seed = len(dataset), seed

    def plan(self, rng):
        return mixed(random.Random(self.seed), range(self.n))


@called(CORPUS, CORPUS.frames[1:3], asks="coverage")
class LosesTheEdgesOfItsBuckets(Planned):
    def __init__(self, dataset, edges, seed=0):
        spans = list(itertools.pairwise([0, *edges, 1000]))
        self.rows = [row for low, high in spans for row, n in enumerate(dataset.frames) if low < n < high]
        self.seed = seed

    def plan(self, rng):
        return mixed(rng, self.rows)


@called(CORPUS)
class Undersampled(Planned):
    def __init__(self, dataset, times=2, seed=0):
        first, second, self.rare = grouped(dataset.targets)
        self.common = first + second
        self.count, self.seed = times * len(self.rare), seed

    def chosen(self, rng):
        return mixed(rng, self.common)[: self.count]

    def plan(self, rng):
        return mixed(rng, self.rare + self.chosen(rng))


@called(CORPUS, asks="reachable")
class UndersampledBeforeTheShuffle(Undersampled):
    def chosen(self, rng):
        return mixed(random.Random(0), self.common)[: self.count]


@called(CORPUS, asks="reachable")
class OversamplesAllButTheFirstOfEachClass(Planned):
    def __init__(self, dataset, seed=0):
        self.classes, self.seed = [rows[1:] for rows in grouped(dataset.targets)], seed

    def plan(self, rng):
        return mixed(
            rng, [row for rows in self.classes for row in rows + rng.choices(rows, k=60 - len(rows))]
        )


@called(CORPUS, 3)
class DrawsTheStartsOfWindows(Planned):
    def __init__(self, dataset, width, seed=0):
        self.starts, self.seed = (
            [row for rows in clips(dataset) for row in rows[: len(rows) - width + 1]],
            seed,
        )

    def plan(self, rng):
        return rng.choices(self.starts, k=200)


@called(CORPUS, asks="reachable")
class DrawsFromTwoOfThreeClasses(Planned):
    def __init__(self, dataset, seed=0):
        self.rows, self.seed = [row for row, label in enumerate(dataset.targets) if label != 1], seed

    def plan(self, rng):
        return rng.choices(self.rows, k=200)


@called(CORPUS)
class GrowsToAllRows(Planned):
    def __init__(self, dataset, seed=0):
        self.rows, self.seed = sorted(range(len(dataset)), key=dataset.frames.__getitem__), seed

    def plan(self, rng):
        return mixed(rng, self.rows[: 40 + 20 * self.epoch])


@called(CORPUS, 600, fails="batch-composition")
class PadsToItsShortestRow(Planned):
    def __init__(self, dataset, max_tokens, seed=0):
        self.frames, self.max_tokens, self.seed = dataset.frames, max_tokens, seed

    def plan(self, rng):
        batches = [[]]
        for row in sorted(range(len(self.frames)), key=self.frames.__getitem__, reverse=True):
            if (len(batches[-1]) + 1) * self.frames[row] > self.max_tokens:
                batches.append([])
            batches[-1].append(row)
        return mixed(rng, batches)


@called(GrowsToAllRows(CORPUS), CORPUS, fails="epochs")
class KeepsTheEpochFromItsSampler(Planned):
    def __init__(self, sampler, dataset):
        self.sampler, self.frames = sampler, dataset.frames

    def plan(self, _):
        return sorted(range(len(self.frames)), key=self.frames.__getitem__) if list(self.sampler) else []


@called(GrowsToAllRows(CORPUS), CORPUS)
class PassesTheEpochToItsSampler(KeepsTheEpochFromItsSampler):
    def set_epoch(self, epoch):
        self.sampler.set_epoch(epoch)


@called(CORPUS)
class DrawsAClassAndAPlaceInIt(Planned):
    def __init__(self, dataset, seed=0):
        self.sizes, self.seed = list(map(len, grouped(dataset.targets))), seed

    def plan(self, rng):
        return [(label, (rng.randrange(self.sizes[label]),)) for label in rng.choices(range(3), k=120)]


@called(CORPUS, fails="coverage")
class GivesAScaleToRowsOfItsFirstQuarter(Planned):
    def __init__(self, dataset, seed=0):
        self.n, self.seed = len(dataset.frames), seed

    def plan(self, rng):
        return [(row // 4, rng.choice([160, 192, 224, 256])) for row in mixed(rng, range(self.n))]


@called(CORPUS, fails="coverage")
class OverlapsItsBucketsIfAsked(Planned):
    def __init__(self, dataset, bucketed=False, seed=0):
        self.n, self.bucketed, self.seed = len(dataset.frames), bucketed, seed

    def plan(self, rng):
        rows = mixed(rng, range(self.n))
        return [row for at in range(0, self.n, 8) for row in rows[at : at + 8 + self.bucketed]]


@called(CORPUS, 8, shuffle=False, name="val", fails="switches")
class HasANameAndAlwaysShufflesItsBatches(Planned):
    def __init__(self, dataset, batch_size, shuffle=True, seed=0, name="train"):
        self.n, self.size, self.shuffle, self.seed = len(dataset.frames), batch_size, shuffle, seed
        self.name = name

    def plan(self, rng):
        return mixed(rng, cut(mixed(rng, range(self.n)) if self.shuffle else list(range(self.n)), self.size))


@called(CORPUS, asks="coverage")
class TwoViews:
    def __init__(self, dataset, seed=0):
        self.rows, self.seed, self.epoch = [*itertools.chain(*speakers(dataset))] * 2, seed, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        return iter(random.Random(f"{self.seed} {self.epoch}").sample(self.rows, len(self.rows)))


@called(CORPUS, fails="coverage length")
class TwiceItsLength(TwoViews):
    def __len__(self):
        return len(self.rows) // 2


@called(CORPUS, fails="reseed")
class StretchesOfOneStream:
    def __init__(self, dataset):
        rows = [*itertools.chain(*speakers(dataset))]
        self.stream = (row for _ in itertools.count() for row in random.sample(rows, len(rows)))

    def __len__(self):
        return 100

    def __iter__(self):
        return itertools.islice(self.stream, 100)


@called(CORPUS, fails="abandoned-pass independent-passes")
class GoesOnAndEndsShort:
    def __init__(self, dataset):
        self.rows, self.at = [*itertools.chain(*speakers(dataset))], 0

    def __len__(self):
        return len(self.rows)

    def __iter__(self):
        while self.at < len(self.rows):
            self.at += 1
            yield self.rows[self.at - 1]
        self.at = 0


@called(CORPUS, two_views=True, asks="coverage")
class TwoViewsIfAsked(TwoViews):
    def __init__(self, dataset, two_views=False, seed=0):
        super().__init__(dataset, seed)
        self.rows = self.rows if two_views else self.rows[: len(dataset)]


@called(CORPUS)
class ToldItsStep(TwoViewsIfAsked):
    def state_dict(self, step):
        return {"epoch": self.epoch, "step": step}

    def load_state_dict(self, state):
        self.epoch = state["epoch"]
