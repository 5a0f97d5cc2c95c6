from dizoo.image_classification.data.sampler import DistributedSampler

list(DistributedSampler(list(range(100)), world_size=2, rank=0))
