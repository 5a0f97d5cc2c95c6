from audiotools.data.datasets import ResumableDistributedSampler, ResumableSequentialSampler

clips = list(range(100))
list(ResumableDistributedSampler(clips, 24, num_replicas=2, rank=0))
list(ResumableSequentialSampler(clips, 24))
