from pytorch_metric_learning.samplers import m_per_class_sampler

from samplercheck.invariants import subject

MPerClassSampler = subject(
    m_per_class_sampler.MPerClassSampler,
    params={"m": [1, 2], "length_before_new_iter": [7, 48]},
    known={
        "length": "a pass is never shorter than m rows of every class",
        "reseed": "it shuffles its list of classes in place, so a pass depends on the ones before",
    },
)
