from boxmot.reid.datasets.base import ReIDSample
from boxmot.reid.datasets.sampler import PKSampler, SourceBalancedPKSampler, parse_source_balance

crops = [
    ReIDSample(f"{person}_{shot}.jpg", person, shot % 3, "street" if person < 11 else "mall")
    for person in range(18)
    for shot in range(3 + person % 6)
]
list(PKSampler(crops, p=4, k=4, seed=42, steps_per_epoch=0, camera_aware=False))
list(SourceBalancedPKSampler(crops, parse_source_balance("street:2,4;mall:2,4"), seed=42))
