from mmgen.datasets.samplers.distributed_sampler import DistributedSampler

list(DistributedSampler(list(range(100)), 2, 0, shuffle=True, samples_per_gpu=4, seed=2021))
