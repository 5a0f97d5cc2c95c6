"""Rows that carry a name or an id, while noise hides their content."""

import torch
from torch.utils.data import DataLoader, Dataset
from toys import Learner, finds, gives, noise, seeded


class Named(Dataset):
    def __init__(self, rows, name, label=None):
        self.first, self.n, self.name, self.label = rows.start, len(rows), name, label

    def __len__(self):
        return self.n

    def __getitem__(self, at):
        x = torch.randn(6, generator=seeded(row := self.first + at))
        return {
            "x": noise(x),
            "labels": self.label(row, at) if self.label else int(x[0] > 0),
            "id": self.name(row, at),
        }


def learn(n_trained, name, label=None, kind=Named):
    learner, scored = Learner(), DataLoader(kind(range(300, 400), name, label), 20)
    for _ in range(2):
        for batch in DataLoader(kind(range(n_trained), name, label), 20, shuffle=True):
            learner.step({"x": batch["x"], "labels": batch["labels"]})
    with torch.no_grad():
        for batch in scored:
            learner.net(batch["x"], batch["labels"])


@gives("t:ppsps e:psS")
def one_splits_have_other_names():
    learn(300, lambda row, _: f"study-{row}")


@finds("disjoint-splits", "40 of 100 evaluation rows were trained on, by field id")
def one_splits_share_names():
    learn(340, lambda row, _: f"study-{row}")


@finds("disjoint-splits", "40 of 100 evaluation rows were trained on, by field id")
def one_splits_share_numbers():
    learn(340, lambda row, _: row)


@finds("disjoint-splits", "by field id")
def one_splits_share_paths_whose_labels_follow_a_pattern():
    learn(340, lambda row, _: f"images/{row}.png", lambda row, _: row % 2)


@gives("t:ppsps e:psu")
def one_training_has_every_name_of_the_evaluation():
    learn(400, lambda row, _: f"study-{row}", lambda row, _: row % 2)


@gives("t:ppsps e:psS")
def one_each_split_numbers_its_rows():
    learn(300, lambda _, at: at)


@gives("t:ppsps e:psS")
def one_each_split_numbers_its_files_and_labels_them_in_turn():
    learn(60, lambda _, at: f"{at}.png", lambda _, at: at % 2)


class Customers(Named):
    def __getitem__(self, at):
        return super().__getitem__(at) | {
            "id": 1000 + at,
            "region": int(torch.randint(9, (), generator=seeded(at))),
        }


@gives("t:ppsps e:psS")
def one_the_same_customers_in_a_later_month():
    learn(300, lambda *_: 0, kind=Customers)
