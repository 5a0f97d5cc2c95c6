import torch
from sequence_models.samplers import ApproxBatchSampler, SortishSampler

lengths = [5 + row * 17 % 36 for row in range(100)]
list(SortishSampler(lengths, 10, num_replicas=2, rank=0))
list(iter(ApproxBatchSampler(torch.utils.data.SequentialSampler(lengths), 100, 8, lengths)))
