from ignite.distributed import auto

from samplercheck.invariants import subject

DistributedProxySampler = subject(auto.DistributedProxySampler)
