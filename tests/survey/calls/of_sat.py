from sat.data_utils.samplers import DistributedSequentialSampler, RandomSampler

shuffled = RandomSampler(list(range(100)))
shuffled.set_epoch(0)
list(shuffled)
list(DistributedSequentialSampler(100, train_iters=12, batch_size=8, rank=0, world_size=2))
