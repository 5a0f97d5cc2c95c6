from mmflow.datasets.samplers.distributed_sampler import DistributedSampler, MixedBatchDistributedSampler

list(DistributedSampler(list(range(100)), 2, 0, shuffle=True, seed=0))
datasets = [list(range(40)), list(range(60))]
list(MixedBatchDistributedSampler(datasets, sample_ratio=[0.5, 0.5], num_replicas=2, rank=0, seed=0))
