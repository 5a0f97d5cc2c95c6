from monai import data

from samplercheck.invariants import subject

DistributedSampler = subject(
    data.DistributedSampler,
    known={"completes": "drop_last with even_divisible=False miscounts a rank's rows"},
)
DistributedWeightedRandomSampler = subject(
    data.DistributedWeightedRandomSampler,
    equal_steps=lambda case: case.even_divisible,
    known={
        "completes": "it crashes where drop_last leaves a rank no rows, or miscounts them",
        "epochs": "the generator that it is given goes on from pass to pass, whatever the epoch",
    },
)
