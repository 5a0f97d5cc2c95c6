from collie.interactions.datasets import Interactions
from collie.interactions.samplers import ApproximateNegativeSampler

users, items = [row % 10 for row in range(100)], [row % 47 for row in range(100)]
clicks = Interactions(users=users, items=items, num_negative_samples=2, seed=42)
list(ApproximateNegativeSampler(interactions=clicks, batch_size=8, shuffle=True, seed=clicks.seed))
