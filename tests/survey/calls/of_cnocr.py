from cnocr.dataset import BucketSampler

list(BucketSampler(list(range(100)), bucket_size=32))
