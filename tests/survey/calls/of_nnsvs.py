from itertools import pairwise

from nnsvs.train_util import ShuffleBatchSampler

by_length = sorted(range(100), key=lambda song: song * 37 % 101)
ends = [0, 16, 30, 42, 52, 61, 69, 76, 82, 87, 92, 96, 100]
list(ShuffleBatchSampler([by_length[start:end] for start, end in pairwise(ends)]))
