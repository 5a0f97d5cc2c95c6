from gluonnlp.data.sampler import FixedBucketSampler, SortedBucketSampler, SortedSampler, SplitSampler

lengths = [1 + row * 37 % 59 for row in range(100)]
list(SortedSampler(lengths))
list(FixedBucketSampler(lengths, 8, num_buckets=4, ratio=0.5, shuffle=True))
list(SortedBucketSampler(lengths, 8, mult=4, shuffle=True))
list(SplitSampler(100, num_parts=3, part_index=0))
