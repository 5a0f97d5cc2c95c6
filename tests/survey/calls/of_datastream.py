from datastream import Dataset, Datastream


def stream(rows):
    return Datastream(Dataset.from_subscriptable(list(rows)))


list(Datastream.merge([(stream(range(70)), 2), (stream(range(70, 100)), 1)]).sampler)
list(stream(range(50)).multi_sample(2).sampler)
