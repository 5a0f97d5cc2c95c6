from annbatch import samplers

from samplercheck.invariants import subject

MASK = {"mask-mid-pass": "a mask that is assigned during a pass is accepted and ignored"}
COPY = {"lifecycle": "a copy made during a pass takes that pass for its own, and refuses a new mask for ever"}
TAIL = "with replacement or num_samples, a last window that is short is mishandled"

SequentialSampler = subject(samplers.SequentialSampler, known=MASK)
RandomSampler = subject(
    samplers.RandomSampler, known=MASK | dict.fromkeys(["completes", "length", "num-samples"], TAIL)
)
ClassSampler = subject(samplers.ClassSampler, batches="one_class", known=COPY)
WeightedClassSampler = subject(samplers.WeightedClassSampler, known=COPY)
DistributedSampler = subject(
    samplers.DistributedSampler,
    inner=samplers.SequentialSampler,
    coverage="dropped",
    known={
        "well-formed": "its shard replaces the mask of the wrapped sampler",
        "lifecycle": "the first of two open passes to end takes the shard's mask off",
    },
)
