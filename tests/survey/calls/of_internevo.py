from internlm.data.tokenized.batch_sampler import DataParallelSampler, StaticBatchSampler

list(DataParallelSampler(list(range(100)), shuffle=True, drop_last=True))
options = {"batch_size": 4, "rampup_batch_size": "", "micro_bsz": 2, "seed": 1024, "drop_last": True}
list(StaticBatchSampler([list(range(60)), list(range(40))], data_rank=0, data_world_size=2, **options))
