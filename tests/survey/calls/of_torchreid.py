from torchreid.reid.data.sampler import RandomDatasetSampler, RandomDomainSampler

# A path, a person, a camera and a dataset for each image.
images = [(f"{row}.jpg", row % 20, row % 7 % 4, row % 11 % 3) for row in range(200)]
RandomDomainSampler(images, 8, 2)
RandomDatasetSampler(images, 8, 2)
