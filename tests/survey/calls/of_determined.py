from itertools import islice

from determined.pytorch.samplers import RepeatBatchSampler, RepeatSampler
from torch.utils.data import BatchSampler, SequentialSampler

rows = SequentialSampler(range(100))
list(islice(RepeatSampler(rows), 300))
list(islice(RepeatBatchSampler(BatchSampler(rows, 8, drop_last=False)), 39))
