from lightning_fabric.utilities import distributed

from samplercheck.invariants import subject

DistributedSamplerWrapper = subject(distributed.DistributedSamplerWrapper)
