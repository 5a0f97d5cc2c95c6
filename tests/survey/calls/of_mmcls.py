from mmcls.datasets.samplers import DistributedSampler, RepeatAugSampler

list(DistributedSampler(list(range(100)), num_replicas=2, rank=0, shuffle=True, round_up=True, seed=1))
list(RepeatAugSampler(list(range(600)), num_replicas=2, rank=0, shuffle=True, seed=1))
