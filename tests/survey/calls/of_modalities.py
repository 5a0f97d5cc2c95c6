from modalities.dataloader.samplers import ResumableDistributedSampler

options = {"epoch": 0, "shuffle": True, "seed": 42, "drop_last": True, "skip_num_global_samples": 0}
list(ResumableDistributedSampler(list(range(100)), rank=0, num_replicas=2, **options))
