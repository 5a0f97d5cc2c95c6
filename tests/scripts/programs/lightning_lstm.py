"""Lightning's Trainer on two ranks, with the LSTM of its demos."""

import lightning
import torch
from lightning.pytorch.demos.lstm import SimpleLSTM
from torch.utils.data import DataLoader, TensorDataset, random_split


class LanguageModel(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = SimpleLSTM(vocab_size=100, ninp=16, nhid=16, nlayers=2)

    def training_step(self, batch):
        inputs, targets = batch
        scores, _ = self.model(inputs, self.model.init_hidden(len(inputs)))
        return torch.nn.functional.nll_loss(scores, targets.flatten())

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


tokens = torch.randint(100, (500, 33), generator=torch.Generator().manual_seed(0))
lightning.seed_everything(0)
training, validation = random_split(TensorDataset(tokens[:, :-1], tokens[:, 1:]), [400, 100])
trainer = lightning.Trainer(accelerator="cpu", devices=2, max_epochs=2, enable_progress_bar=False)
trainer.fit(LanguageModel(), DataLoader(training, 16, shuffle=True), DataLoader(validation, 16))
