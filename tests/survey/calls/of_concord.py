import torch
from concord.model.sampler import ConcordSampler

domains = torch.tensor([0] * 70 + [1] * 50 + [2] * 35)
options = {"p_intra_knn": 0.0, "p_intra_domain": 1.0, "domain_minibatch_strategy": "proportional"}
list(
    ConcordSampler(
        batch_size=16, domain_ids=domains, neighborhood=None, device=torch.device("cpu"), **options
    )
)
