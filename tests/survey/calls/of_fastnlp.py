from fastNLP.core.samplers import reproducible_sampler, unrepeated_sampler

data = list(range(100))
list(reproducible_sampler.RandomSampler(data))
list(reproducible_sampler.SequentialSampler(data))
list(unrepeated_sampler.UnrepeatedRandomSampler(data, shuffle=True))
list(unrepeated_sampler.UnrepeatedSortedSampler(data, length=[3 + row * 7 % 31 for row in data]))
list(unrepeated_sampler.UnrepeatedSequentialSampler(data))
