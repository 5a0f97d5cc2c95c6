from laia.data.unpadded_distributed_sampler import UnpaddedDistributedSampler

list(UnpaddedDistributedSampler(list(range(100)), num_replicas=2, rank=0, shuffle=False))
