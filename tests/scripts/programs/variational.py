"""Pyro's variational inference, which has an optimizer for each parameter."""

import pyro
import torch
from pyro.distributions import Normal
from torch.utils.data import DataLoader

x, encoder, decoder = torch.randn(800, 10), torch.nn.Linear(10, 2), torch.nn.Linear(2, 10)


def model(rows):
    pyro.module("decoder", decoder)
    with pyro.plate("rows", len(rows)):
        code = pyro.sample("code", Normal(torch.zeros(len(rows), 2), 1).to_event(1))
        pyro.sample("row", Normal(decoder(code), 1).to_event(1), obs=rows)


def guide(rows):
    pyro.module("encoder", encoder)
    with pyro.plate("rows", len(rows)):
        pyro.sample("code", Normal(encoder(rows), 1).to_event(1))


inference = pyro.infer.SVI(model, guide, pyro.optim.Adam({"lr": 0.01}), pyro.infer.Trace_ELBO())
loader = DataLoader(x[:600], 16, shuffle=True)
held_out = DataLoader(x[600:], 16)
for _ in range(3):
    for batch in loader:
        inference.step(batch)
    for batch in held_out:
        inference.evaluate_loss(batch)
