from mmselfsup.datasets.samplers.deepcluster_sampler import DeepClusterSampler

list(DeepClusterSampler(list(range(100)), shuffle=True, replace=True))
