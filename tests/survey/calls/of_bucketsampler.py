from bucketsampler.torch.sampler import BucketBatchSampler

buckets = [(0, 1, 0, 2, 1, 0, 0)[row % 7] for row in range(100)]
sampler = BucketBatchSampler(buckets, batch_size=4, num_replicas=2, rank=0)
sampler.set_epoch(0)
list(sampler)
