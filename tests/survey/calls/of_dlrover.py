from dlrover.trainer.torch.elastic.sampler import ElasticDistributedSampler

sampler = ElasticDistributedSampler(dataset=list(range(100)))
sampler.set_epoch(0)
list(sampler)
