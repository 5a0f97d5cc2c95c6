from masr.data_utils.sampler import DSElasticDistributedSampler, DSRandomSampler

data, options = list(range(100)), {"batch_size": 8, "sortagrad": True, "drop_last": True, "shuffle": True}
list(DSRandomSampler(data, **options))
list(DSElasticDistributedSampler(data, num_replicas=2, rank=0, **options))
