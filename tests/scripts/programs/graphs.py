"""PyG's GCN, which classifies whole graphs."""

import torch
from torch_geometric import seed_everything
from torch_geometric.datasets import FakeDataset
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GCN, global_mean_pool

seed_everything(0)
dataset = FakeDataset(300, avg_num_nodes=12, avg_degree=3, num_channels=8, num_classes=3, task="graph")
dataset = dataset.shuffle()
training, test = dataset[:240], dataset[240:]
model = GCN(8, 16, 2, 3)
optimizer = torch.optim.Adam(model.parameters())
loader, held_out = DataLoader(training, 16, shuffle=True), DataLoader(test, 16)
for _ in range(3):
    model.train()
    for batch in loader:
        scores = global_mean_pool(model(batch.x, batch.edge_index), batch.batch)
        torch.nn.functional.cross_entropy(scores, batch.y).backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
    with torch.no_grad():
        for batch in held_out:
            model(batch.x, batch.edge_index)
