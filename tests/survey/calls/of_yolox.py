from itertools import islice

from yolox.data.samplers import InfiniteSampler, YoloBatchSampler

images = InfiniteSampler(100, seed=0)
list(islice(images, 200))
list(islice(YoloBatchSampler(sampler=images, batch_size=8, drop_last=False, mosaic=True), 25))
