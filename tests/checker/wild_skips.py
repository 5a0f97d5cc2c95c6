"""Samplers that skip rows for what their data holds, with twins that lose other rows too."""

import math
import random

import numpy as np
from wild_calls import CORPUS, Corpus, Planned, called, grouped, mixed

MARKED = Corpus()
MARKED.targets = [255 if row % 11 == 3 else row % 4 for row in range(120)]
MARKED.boxes = [[(0, 9)] * (row * 7 % 6) for row in range(120)]
MARKED.graphs = [None if row % 17 == 5 else {"atoms": 5 + row * 13 % 35} for row in range(120)]
MARKED.labels = [[-100, -100 if row % 9 == 4 else row] for row in range(120)]
MARKED.voxels = [0 if row % 13 == 2 else 50 + row * 31 % 700 for row in range(120)]
MARKED.scores = np.array([math.nan if row % 19 == 7 else row * 43 % 100 / 100 for row in range(120)])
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

    def plan(self, rng):
        batches = [[]]
        for row in mixed(rng, range(len(self.frames))):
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
