"""GPyTorch's sparse Gaussian process, whose modules are called in a way of their own."""

import gpytorch
import torch
from gpytorch import variational
from torch.utils.data import DataLoader, TensorDataset


class Process(gpytorch.models.ApproximateGP):
    def __init__(self, points):
        prior = variational.CholeskyVariationalDistribution(len(points))
        super().__init__(variational.VariationalStrategy(self, points, prior))
        self.mean, self.kernel = gpytorch.means.ConstantMean(), gpytorch.kernels.RBFKernel()

    def forward(self, rows):
        return gpytorch.distributions.MultivariateNormal(self.mean(rows), self.kernel(rows))


x = torch.randn(800, 6)
model, likelihood = Process(x[:16].clone()), gpytorch.likelihoods.GaussianLikelihood()
bound = gpytorch.mlls.VariationalELBO(likelihood, model, 600)
optimizer = torch.optim.Adam(bound.parameters(), 0.01)
loader = DataLoader(TensorDataset(x[:600], x[:600].sum(1)), 16, shuffle=True)
for _ in range(3):
    for rows, targets in loader:
        optimizer.zero_grad()
        (-bound(model(rows), targets)).backward()
        optimizer.step()
model.eval()
with torch.no_grad():
    for rows in DataLoader(x[600:], 16):
        model(rows)
