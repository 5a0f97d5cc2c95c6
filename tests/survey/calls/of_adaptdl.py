from adaptdl.torch.data import ElasticSampler

sampler = ElasticSampler(list(range(100)), shuffle=True)
sampler.set_epoch(0, index=0)
list(sampler)
