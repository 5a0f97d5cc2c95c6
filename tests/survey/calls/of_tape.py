from tape.utils._sampler import BucketBatchSampler, SortedSampler
from torch.utils.data import RandomSampler


def residues(protein):
    return len(protein[0])


proteins = [("A" * (10 + row * 37 % 101), row % 2) for row in range(100)]
list(SortedSampler(proteins, residues, indices=list(range(0, 100, 2))))
list(BucketBatchSampler(RandomSampler(proteins), 8, False, residues, proteins))
