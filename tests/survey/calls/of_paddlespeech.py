from paddlespeech.audiotools.data import datasets
from paddlespeech.audiotools.ml import accelerator

clips, ranks = list(range(100)), {"num_replicas": 2, "rank": 0}
# Neither distributed class can be built with a start_idx.
list(datasets.ResumableDistributedSampler(clips, batch_size=8, **ranks))
list(datasets.ResumableSequentialSampler(clips, start_idx=24))
list(
    accelerator.ResumableDistributedSampler(clips, None, batch_size=8, shuffle=True, drop_last=False, **ranks)
)
