from ppasr.data_utils.sampler import SortagradBatchSampler, SortagradDistributedBatchSampler

clips, options = list(range(100)), {"batch_size": 8, "sortagrad": True, "drop_last": True, "shuffle": True}
list(SortagradDistributedBatchSampler(clips, num_replicas=2, rank=0, **options))
list(SortagradBatchSampler(clips, **options))
