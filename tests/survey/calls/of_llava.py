from llava.train.llava_trainer import LengthGroupedSampler

# A negative length marks a row with no image.
lengths = [(5 + row * 37 % 101) * (1 if row % 3 else -1) for row in range(100)]
list(LengthGroupedSampler(4, world_size=2, lengths=lengths, group_by_modality=True))
