from metatrain.utils.data.samplers import MaxAtomDistributedBatchSampler


class Structures:
    def __init__(self, atoms):
        self.atoms = atoms

    def __len__(self):
        return len(self.atoms)

    def get_num_atoms(self, row):
        return self.atoms[row]


list(MaxAtomDistributedBatchSampler(Structures([3] * 21), max_atoms=9, num_replicas=4, rank=0, shuffle=False))
